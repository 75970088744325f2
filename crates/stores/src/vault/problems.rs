//! What any call's failure means. No I/O.

use lanyard_runtime::{Problem, Reason};
use lanyard_vault::{Error, InvalidPath};

use crate::error::{StoreError, problem};

/// The error in the client's own words.
pub fn classify(error: Error) -> StoreError {
    let with_reason = |reason| problem(reason, error.cause(), error.fix());
    match &error {
        Error::Net(error) => error.clone().into(),
        Error::RateLimited(asked) => {
            StoreError::rate_limited(with_reason(Reason::RateLimited), *asked)
        }
        Error::Sealed | Error::Unavailable(_) | Error::NotVault(_) => {
            StoreError::outage(with_reason(Reason::SourceUnavailable))
        }
        Error::Denied
        | Error::BadToken
        | Error::NoRole
        | Error::NearLockout
        | Error::Refused(_) => with_reason(Reason::SourceDenied).into(),
        Error::NoSecret | Error::Deleted | Error::Destroyed => {
            with_reason(Reason::ItemNotFound).into()
        }
        Error::TooManyKeys | Error::TooManyNames => with_reason(Reason::LimitExceeded).into(),
        Error::NoMount
        | Error::NoNamespace
        | Error::Unsupported
        | Error::Leased
        | Error::VersionedMount => with_reason(Reason::InvalidSpec).into(),
    }
}

/// Adds the Vault `namespace` to the fix of a problem that a wrong one would explain as well.
pub fn or_namespace(fix: &str, namespace: Option<&str>) -> String {
    match namespace {
        Some(name) => format!("{fix}, or correct namespace if {name:?} is the wrong one"),
        None => fix.to_owned(),
    }
}

pub fn invalid_path(error: InvalidPath) -> Problem {
    Problem::new(Reason::InvalidSpec, error.cause()).fix(error.fix())
}
