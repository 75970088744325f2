//! The credentials that Vault accepts.

use lanyard_runtime::digest::Digest;
use secrecy::{ExposeSecret, SecretString};

use crate::path::Path;

/// A credential for Vault.
#[derive(Clone)]
pub enum Auth {
    /// A token that somebody else has obtained.
    Token(SecretString),
    /// A login at the auth method that is mounted at this path.
    Login(Path, Login),
}

/// What an auth method is shown.
#[derive(Clone)]
pub enum Login {
    /// A signed token, for the `kubernetes` and `jwt` methods.
    Jwt {
        /// The Vault role.
        role: String,
        /// The signed token.
        jwt: SecretString,
    },
    /// The two halves of an AppRole.
    AppRole {
        /// The half that identifies the role.
        role_id: SecretString,
        /// The half that proves the right to it.
        secret_id: SecretString,
    },
    /// A TLS client certificate, for the `cert` method.
    Certificate {
        /// The Vault role, or `None` for any that matches.
        role: Option<String>,
        /// The certificate and its intermediates, in PEM.
        chain: String,
        /// Its private key, in PEM.
        key: SecretString,
    },
}

impl Auth {
    /// Tells credentials apart. A JWT is made anew for each login, so only its role counts.
    pub(crate) fn fingerprint(&self) -> Digest {
        let (mount, login) = match self {
            Self::Token(token) => return Digest::of_parts([token.expose_secret()]),
            Self::Login(mount, login) => (mount.as_str(), login),
        };
        match login {
            Login::Jwt { role, .. } => Digest::of_parts([mount, role]),
            Login::AppRole { role_id, secret_id } => {
                Digest::of_parts([mount, role_id.expose_secret(), secret_id.expose_secret()])
            }
            Login::Certificate { role, chain, key } => {
                let role = role.as_deref().unwrap_or_default();
                Digest::of_parts([mount, role, chain, key.expose_secret()])
            }
        }
    }
}

impl Login {
    /// The part that must never be shown.
    pub(crate) fn secret(&self) -> &SecretString {
        match self {
            Self::Jwt { jwt, .. } => jwt,
            Self::AppRole { secret_id, .. } => secret_id,
            Self::Certificate { key, .. } => key,
        }
    }

    /// The members of the request's body.
    pub(crate) fn members(&self) -> Vec<(&str, &str)> {
        match self {
            Self::Jwt { role, jwt } => vec![("role", role), ("jwt", jwt.expose_secret())],
            Self::AppRole { role_id, secret_id } => {
                vec![("role_id", role_id.expose_secret()), ("secret_id", secret_id.expose_secret())]
            }
            Self::Certificate { role, .. } => {
                Vec::from_iter(role.as_deref().map(|role| ("name", role)))
            }
        }
    }
}
