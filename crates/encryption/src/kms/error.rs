//! Why a call to the plugin failed.

use std::time::Duration;

use lanyard_vault::SessionError;
use tonic::Status;

/// A failed call. It holds no token, plaintext or ciphertext.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{}", describe(.0))]
    Vault(lanyard_vault::Error),
    #[error("cannot log in: {}", describe_login(.0))]
    Login(lanyard_vault::Error),
    #[error("{0}")]
    File(String),
    #[error("Vault did not answer within {0:?}")]
    TimedOut(Duration),
    #[error("the ciphertext is not from Vault's transit engine; another plugin wrote it")]
    Foreign,
    #[error("Vault does not decrypt to what it encrypted; check --vault-address")]
    Garbled,
}

impl From<SessionError<String>> for Error {
    fn from(error: SessionError<String>) -> Self {
        match error {
            SessionError::Credential(why) => Self::File(why),
            SessionError::Login(_, error) => Self::Login(error),
            SessionError::Call(error) => Self::Vault(error),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        use lanyard_vault::Error::{BadToken, Denied, Refused};
        let status = match error {
            Error::Foreign => Self::invalid_argument,
            Error::TimedOut(_) => Self::deadline_exceeded,
            Error::Vault(Denied | BadToken) => Self::permission_denied,
            Error::Vault(Refused(_)) => Self::failed_precondition,
            _ => Self::unavailable,
        };
        status(error.to_string())
    }
}

fn describe_login(error: &lanyard_vault::Error) -> String {
    match error {
        lanyard_vault::Error::Denied => "the role is locked out after failed logins, or no auth \
                                         method is mounted there; check --approle-mount"
            .into(),
        other => describe(other),
    }
}

/// Some of the client's messages speak of fields that only a `SecretSource` has.
fn describe(error: &lanyard_vault::Error) -> String {
    use lanyard_vault::Error::{NoMount, NoNamespace, NoSecret, RateLimited, Unsupported};
    match error {
        RateLimited(_) => "Vault limits the rate of requests; raise its quota".into(),
        NoNamespace => "Vault has no such namespace; check --vault-namespace".into(),
        NoMount | NoSecret | Unsupported => {
            "Vault has no such path; check --mount and --key".into()
        }
        other => other.to_string(),
    }
}
