//! What a cloud must be told before it accepts a delegate's token. No I/O.

use lanyard_runtime::Key;
use lanyard_runtime::names::account_user;
use serde::Serialize;

/// The claims that a cloud compares with its trust settings.
#[derive(Clone, Debug)]
pub struct TrustedToken {
    /// The hub's issuer.
    pub issuer: String,
    /// The delegate.
    pub account: Key,
    /// The token's audience.
    pub audience: String,
}

impl TrustedToken {
    /// The token's subject.
    pub fn subject(&self) -> String {
        account_user(&self.account.namespace, &self.account.name)
    }
}

/// How to make a cloud accept a [`TrustedToken`].
#[derive(Clone, Debug, Default, Serialize)]
pub struct TrustSteps {
    /// The document that the steps send, for those who apply it with other tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<serde_json::Value>,
    /// The commands, in order.
    pub steps: Vec<TrustStep>,
    /// What else has to be true.
    pub notes: Vec<String>,
}

/// One command of a cloud's own tool.
#[derive(Clone, Debug, Serialize)]
pub struct TrustStep {
    /// What it does, and when it is needed.
    pub purpose: &'static str,
    /// The command, quoted for a shell.
    pub command: String,
}
