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
    /// Release no credential that is not pinned to a server [env: LANYARD_REQUIRE_PIN=true]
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
        let pinning = pinning(args)?;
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

fn pinning(args: &PluginArgs) -> Result<Pinning> {
    match env::var_os(REQUIRE_PIN).unwrap_or_default().to_str() {
        Some("" | "false") if !args.require_pin => Ok(Pinning::Optional),
        Some("" | "false" | "true") => Ok(Pinning::Required),
        _ => bail!("{REQUIRE_PIN} must be true or false"),
    }
}
