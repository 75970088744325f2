//! `lanyard credential whoami`: the identity that a plugin would use, as the hub sees it.

use std::fmt;

use anyhow::{Context, Result};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use serde::Serialize;

use super::choice::{IdentityOptions, IdentitySource, list};
use super::identity::PluginIdentity;

/// A plugin's identity, and why it is that one. The fields are the keys of the JSON output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Whoami {
    source: IdentitySource,
    reason: String,
    also_present: Vec<IdentitySource>,
    identity: String,
    server: String,
    user: String,
    namespace: String,
}

/// Asks the hub who a plugin with `options` would be.
pub async fn whoami(options: &IdentityOptions) -> Result<Whoami> {
    let identity = PluginIdentity::load(options).await?;
    Ok(Whoami {
        server: identity.server(),
        user: user(&identity).await.map_err(|error| identity.attribute(&error))?,
        source: identity.choice.source,
        reason: identity.choice.reason,
        also_present: identity.choice.others,
        identity: identity.name,
        namespace: identity.namespace,
    })
}

async fn user(identity: &PluginIdentity) -> Result<String> {
    let review = identity.connect()?.create(&SelfSubjectReview::default()).await?;
    review.status.and_then(|status| status.user_info?.username).context("the hub names no user")
}

impl fmt::Display for Whoami {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Source:        {}", self.source)?;
        writeln!(f, "Reason:        {}", self.reason)?;
        writeln!(f, "Also present:  {}", list(&self.also_present))?;
        writeln!(f, "Identity:      {}", self.identity)?;
        writeln!(f, "Server:        {}", self.server)?;
        writeln!(f, "User:          {}", self.user)?;
        write!(f, "Namespace:     {}", self.namespace)
    }
}
