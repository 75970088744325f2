//! A token, and the terms on which Vault granted it.

use std::time::Duration;

use lanyard_net::Client;
use secrecy::{ExposeSecret, SecretString};

/// What a call presents.
#[derive(Clone)]
pub struct Token {
    pub(crate) value: SecretString,
    /// The client that showed a certificate at the login. Vault wants the same one for a renewal,
    /// and a listener may want it for every call.
    pub(crate) client: Option<Client>,
    /// Whether each call spends one of a limited number of uses.
    pub(crate) has_limited_uses: bool,
}

/// What a login or a renewal grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    /// From the time of the call, or `None` if the token does not expire.
    pub lifetime: Option<Duration>,
    /// Whether a renewal can extend that.
    pub is_renewable: bool,
    /// How many calls the token could make when it was issued, if that is limited.
    pub uses: Option<u32>,
}

impl Token {
    pub(crate) fn new(value: SecretString) -> Self {
        Self { value, client: None, has_limited_uses: false }
    }

    /// Its value, for a caller that keeps it beyond this process.
    pub fn secret(&self) -> SecretString {
        self.value.clone()
    }
}

impl PartialEq for Token {
    fn eq(&self, other: &Self) -> bool {
        self.value.expose_secret() == other.value.expose_secret()
    }
}
