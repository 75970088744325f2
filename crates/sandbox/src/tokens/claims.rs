//! What a token says.

use serde::{Deserialize, Serialize};

/// The claims that a cloud compares with its trust settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    /// The URL of the cluster's issuer.
    #[serde(rename = "iss")]
    pub issuer: String,
    /// The ServiceAccount, as [`subject`] writes it.
    #[serde(rename = "sub")]
    pub subject: String,
    /// Whom the token is for.
    #[serde(rename = "aud")]
    pub audiences: Vec<String>,
    /// When it ends, in seconds since 1970.
    #[serde(rename = "exp")]
    pub expires: i64,
}

/// The subject of a ServiceAccount's tokens.
pub fn subject(namespace: &str, service_account: &str) -> String {
    format!("system:serviceaccount:{namespace}:{service_account}")
}
