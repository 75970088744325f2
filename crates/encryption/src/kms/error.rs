//! Why a call to the plugin failed.

use std::time::Duration;

use lanyard_vault::SessionError;
use tonic::Status;

/// A failed call. It holds no token, plaintext or ciphertext.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{}", describe(.0))]
    Vault(lanyard_vault::Error),
    #[error("cannot log in: {}", describe(.0))]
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
        use lanyard_vault::Error::{Denied, Refused};
        let status = match error {
            Error::Foreign => Self::invalid_argument,
            Error::TimedOut(_) => Self::deadline_exceeded,
            Error::Vault(Denied) => Self::permission_denied,
            Error::Vault(Refused(_)) => Self::failed_precondition,
            _ => Self::unavailable,
        };
        status(error.to_string())
    }
}

/// Some of the client's messages speak of fields that only a `SecretSource` has.
fn describe(error: &lanyard_vault::Error) -> String {
    use lanyard_vault::Error::{NoMount, NoSecret, RateLimited};
    match error {
        RateLimited(_) => "Vault limits the rate of requests; raise its quota".into(),
        NoMount | NoSecret => "Vault has no such path; check --mount and --key".into(),
        other => other.to_string(),
    }
}
