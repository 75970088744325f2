//! What a delegate's token says of itself. No I/O, and no check of its signature.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

/// The claims that a cloud compares with its trust settings. None of them is a secret.
#[derive(Deserialize)]
pub struct Claims {
    #[serde(rename = "iss")]
    issuer: String,
    #[serde(rename = "sub")]
    pub subject: String,
    /// Kubernetes always gives a list.
    #[serde(rename = "aud")]
    audiences: Vec<String>,
}

impl Claims {
    pub fn of(token: &SecretString) -> Option<Self> {
        let payload = token.expose_secret().split('.').nth(1)?;
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
    }
}

impl fmt::Display for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { issuer, subject, audiences } = self;
        write!(f, "issuer {issuer}, subject {subject} and audience {}", audiences.join(","))
    }
}
