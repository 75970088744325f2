//! What a client asked for.

use std::collections::BTreeMap;

use url::form_urlencoded;

/// What a call is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// An access token, from Entra ID.
    Login,
    /// One page of the secrets.
    List,
    /// One version of a secret.
    Read,
}

/// A call that a client made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// What it was for.
    pub operation: Operation,
    /// The client ID that a login named, or whose valid access token was sent.
    pub caller: Option<String>,
    /// The secret that a read named, as it was written.
    pub name: Option<String>,
    /// Whether the status was a success.
    pub succeeded: bool,
}

/// The fields of a query or a form.
pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }
}
