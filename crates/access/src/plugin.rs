//! Lanyard's exec credential plugins, and what helps to set them up.
//!
//! A plugin is a new process for each call. It takes a request from its environment, and prints one
//! reply or one line of failure.

mod call;
mod choice;
mod identity;
mod nesting;
mod pod;
mod process;
mod secret;
mod token;
mod trust;
mod whoami;

use std::env;

use anyhow::{Context, Result};
pub use choice::{ExplicitLogin, IdentityOptions, IdentitySource};
use jiff::{SignedDuration, Timestamp};
use lanyard_runtime::command::Output;
pub use process::stock_command;
pub use token::HubTokenOptions;
pub use trust::{TrustOptions, parse_subject, parse_username_prefix, trust};
pub use whoami::{Whoami, whoami};

use self::call::PluginCall;
use self::identity::PluginIdentity;
use crate::exec::{ExecRequest, REQUEST_VARIABLE};
use crate::hub_identity::REQUIRE_PIN;
use crate::route::{HUB_TOKEN, KUBECONFIG_READER, Pinning, SECRET_READER};

/// How long a caller may keep a reply. It bounds how late a rotation is noticed, and stays well
/// above the last minute, in which kube-rs reruns a plugin for every request.
const REREAD: SignedDuration = SignedDuration::from_mins(5);

/// Where a plugin gets its credential.
pub enum CredentialPlugin {
    /// A token in a Secret on the hub.
    Secret,
    /// The user of a kubeconfig in a Secret on the hub.
    KubeconfigSecret {
        /// The namespaces, besides the identity's own, in which a profile may name that Secret.
        allow_namespaces: Vec<String>,
    },
    /// A new token of the hub's, for a cluster that trusts the hub.
    HubToken(HubTokenOptions),
}

/// The options of every plugin.
pub struct PluginOptions {
    /// Who the plugin is on the hub.
    pub identity: IdentityOptions,
    /// Whether a pin is needed, if a flag says.
    pub pinning: Option<Pinning>,
}

/// A plugin's whole report of a failure, which is one line.
#[derive(Debug, thiserror::Error)]
#[error("[{provider}] {reason}")]
pub struct PluginFailure {
    provider: &'static str,
    reason: String,
}

impl CredentialPlugin {
    /// Answers this process's request, with one line of `output`.
    pub async fn serve(
        &self,
        options: &PluginOptions,
        output: &dyn Output,
    ) -> Result<(), PluginFailure> {
        let failed = |error: anyhow::Error| PluginFailure {
            provider: self.provider(),
            // The reason may quote a profile or a server.
            reason: format!("{error:#}").replace(char::is_control, " "),
        };
        let identity = PluginIdentity::load(&options.identity).await.map_err(failed)?;
        let answer = async { anyhow::Ok(output.line(&self.reply(&identity, options).await?)?) };
        answer.await.map_err(|error| failed(identity.attribute(&error)))
    }

    async fn reply(&self, identity: &PluginIdentity, options: &PluginOptions) -> Result<String> {
        let request = request()?;
        let program = env::args_os().next().unwrap_or_default();
        let variable = env::var_os(REQUIRE_PIN).unwrap_or_default();
        let pinning = call::pinning(options.pinning, &program, &variable)?;
        let call = PluginCall { provider: self.provider(), identity, request: &request, pinning };
        let mut credential = match self {
            Self::Secret => secret::read(call, &[]).await,
            Self::KubeconfigSecret { allow_namespaces } => {
                secret::read(call, allow_namespaces).await
            }
            Self::HubToken(options) => token::mint(call, options).await,
        }?;
        let reread = Timestamp::now().checked_add(REREAD)?;
        credential.expires = Some(credential.expires.map_or(reread, |end| end.min(reread)));
        Ok(request.reply(&credential)?)
    }

    /// The name of the access provider that it serves.
    fn provider(&self) -> &'static str {
        match self {
            Self::Secret => SECRET_READER,
            Self::KubeconfigSecret { .. } => KUBECONFIG_READER,
            Self::HubToken(_) => HUB_TOKEN,
        }
    }
}

fn request() -> Result<ExecRequest> {
    let json = env::var_os(REQUEST_VARIABLE).with_context(|| {
        format!(
            "{REQUEST_VARIABLE} is not set; name this command in a kubeconfig or a provider file"
        )
    })?;
    Ok(ExecRequest::parse(json.to_str().unwrap_or_default())?)
}
