//! What every plugin does: take a request, and print one reply or one line of failure.

use std::env;
use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use lanyard_access::Pinning;
use lanyard_access::consumer::REQUIRE_PIN;
use lanyard_access::credential::Credential;
use lanyard_access::exec::{REQUEST_VARIABLE, Request};
use lanyard_api::multicluster::Endpoint;

use super::identity::{Identity, IdentityArgs};
use crate::output;

/// How long a caller may keep a reply. It bounds how late a rotation is noticed, and stays well
/// above the last minute, in which kube-rs reruns a plugin for every request.
const REREAD: SignedDuration = SignedDuration::from_mins(5);

/// The flags of every plugin.
#[derive(clap::Args)]
pub struct PluginArgs {
    /// Release a credential that is not pinned to a server, to whichever server is named
    #[arg(long, conflicts_with = "require_pin")]
    allow_unpinned: bool,
    /// Require a pin under a stock plugin's file name too [env: LANYARD_REQUIRE_PIN=true]
    #[arg(long)]
    require_pin: bool,
    #[command(flatten)]
    identity: IdentityArgs,
}

/// One run of a plugin.
pub struct Call<'a> {
    /// The access provider that it stands for.
    pub provider: &'static str,
    /// Who it is on the hub.
    pub identity: &'a Identity,
    /// What it was asked.
    pub request: &'a Request,
    /// Whether the credential must be pinned.
    pub pinning: Pinning,
}

impl PluginArgs {
    /// A pin is required unless the flag, or a stock plugin's file name, waives it. The caller's
    /// `variable` can only require one.
    fn pinning(&self, program: &OsStr, variable: &OsStr) -> Result<Pinning> {
        let required = match variable.to_str() {
            Some("" | "false") => self.require_pin,
            Some("true") => true,
            _ => bail!("{REQUIRE_PIN} must be true or false"),
        };
        let waived = self.allow_unpinned || stock_command(program).is_some();
        Ok(if waived && !required { Pinning::Optional } else { Pinning::Required })
    }
}

impl Call<'_> {
    /// Where the credential will be sent.
    pub fn destination(&self) -> Result<&Endpoint> {
        let named = self.request.cluster.as_ref().filter(|it| !it.server.trim().is_empty());
        named.context("the request names no server; set provideClusterInfo to true")
    }
}

/// A plugin's whole report of a failure, which is one line.
#[derive(Debug, thiserror::Error)]
#[error("[{provider}] {reason}")]
pub struct Failure {
    provider: &'static str,
    reason: String,
}

impl Failure {
    fn new(provider: &'static str, error: &anyhow::Error) -> Self {
        // The reason may quote a profile or a server.
        Self { provider, reason: format!("{error:#}").replace(char::is_control, " ") }
    }
}

/// The subcommand of `credential` that `program` stands for, if it has a stock plugin's file name.
pub fn stock_command(program: &OsStr) -> Option<&'static str> {
    match Path::new(program).file_name()?.to_str()? {
        "secretreader-plugin" => Some("secret"),
        "kubeconfig-secretreader-plugin" => Some("kubeconfig-secret"),
        _ => None,
    }
}

/// Answers this process's request with what `find` gives.
pub async fn serve(
    provider: &'static str,
    args: &PluginArgs,
    find: impl AsyncFnOnce(Call<'_>) -> Result<Credential>,
) -> Result<()> {
    let failed = |error| Failure::new(provider, &error);
    let identity = args.identity.load().await.map_err(failed)?;
    let answer = async {
        let request = request()?;
        let program = env::args_os().next().unwrap_or_default();
        let pinning = args.pinning(&program, &env::var_os(REQUIRE_PIN).unwrap_or_default())?;
        let mut credential =
            find(Call { provider, identity: &identity, request: &request, pinning }).await?;
        let reread = Timestamp::now().checked_add(REREAD)?;
        credential.expires = Some(credential.expires.map_or(reread, |end| end.min(reread)));
        anyhow::Ok(output::line(request.reply(&credential)?)?)
    };
    Ok(answer.await.map_err(|error| failed(identity.blame(&error)))?)
}

fn request() -> Result<Request> {
    let json = env::var_os(REQUEST_VARIABLE).with_context(|| {
        format!(
            "{REQUEST_VARIABLE} is not set; name this command in a kubeconfig or a provider file"
        )
    })?;
    Ok(Request::parse(json.to_str().unwrap_or_default())?)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        plugin: PluginArgs,
    }

    #[test]
    fn a_pin_is_required_unless_it_is_waived() {
        use Pinning::{Optional, Required};
        for (line, variable, expected) in [
            ("lanyard", "", Some(Required)),
            ("lanyard", "false", Some(Required)),
            ("lanyard --require-pin", "", Some(Required)),
            ("lanyard --allow-unpinned", "", Some(Optional)),
            ("lanyard --allow-unpinned", "true", Some(Required)),
            ("lanyard --allow-unpinned", "yes", None),
            ("lanyard --allow-unpinned --require-pin", "", None),
            ("bin/secretreader-plugin", "", Some(Optional)),
            ("bin/secretreader-plugin", "true", Some(Required)),
            ("bin/secretreader-plugin --require-pin", "", Some(Required)),
        ] {
            let words = Vec::from_iter(line.split(' '));
            let pinning = Cli::try_parse_from(&words)
                .ok()
                .and_then(|it| it.plugin.pinning(words[0].as_ref(), variable.as_ref()).ok());
            assert!(pinning == expected, "{line} with {variable:?}");
        }
    }
}
