//! `lanyard credential whoami`: the identity that a plugin would use, as the hub sees it.

use std::fmt;

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use serde::Serialize;

use super::identity::{Identity, IdentityArgs, Source, list};
use crate::output::{self, Format};

/// The flags of `credential whoami`.
#[derive(clap::Args)]
pub struct WhoamiArgs {
    /// How to print
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    identity: IdentityArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    source: Source,
    reason: &'a str,
    also_present: &'a [Source],
    identity: &'a str,
    server: String,
    user: String,
    namespace: &'a str,
}

/// Prints the report.
pub async fn whoami(args: WhoamiArgs) -> Result<()> {
    let identity = args.identity.load().await?;
    let report = Report {
        source: identity.choice.source,
        reason: &identity.choice.reason,
        also_present: &identity.choice.others,
        identity: &identity.name,
        server: identity.server(),
        user: user(&identity).await.map_err(|error| identity.blame(&error))?,
        namespace: &identity.namespace,
    };
    Ok(match args.output {
        Format::Table => output::line(report),
        Format::Json => output::line(serde_json::to_string_pretty(&report)?),
    }?)
}

async fn user(identity: &Identity) -> Result<String> {
    let review = identity.connect()?.create(&SelfSubjectReview::default()).await?;
    review.status.and_then(|status| status.user_info?.username).context("the hub names no user")
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Source:        {}", self.source)?;
        writeln!(f, "Reason:        {}", self.reason)?;
        writeln!(f, "Also present:  {}", list(self.also_present))?;
        writeln!(f, "Identity:      {}", self.identity)?;
        writeln!(f, "Server:        {}", self.server)?;
        writeln!(f, "User:          {}", self.user)?;
        write!(f, "Namespace:     {}", self.namespace)
    }
}
