//! Why a call to an API server failed.

use std::error::Error;

use kube::core::Status;
use lanyard_api::Reason;

use crate::problem::{Problem, Retry};

/// A failed call. It never holds any part of an object's data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {action}: {fault}")]
pub struct ApiError {
    /// What was attempted, such as `get secrets team-a/db`.
    pub action: String,
    /// What went wrong.
    pub fault: Fault,
}

/// What went wrong with a call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// No answer came in time, or the server said that it cannot answer now.
    #[error("{0}")]
    Unreachable(String),
    /// There was no credential to send.
    #[error("{0}")]
    Credential(Problem),
    /// 401.
    #[error("the API server does not accept the credential")]
    Unauthenticated,
    /// 403.
    #[error("{0}")]
    Forbidden(String),
    /// 404 for the object, or for its namespace.
    #[error("{0}")]
    NotFound(String),
    /// 404 for the whole kind, which says nothing about any object.
    #[error("the API server does not serve this kind; install its CustomResourceDefinition")]
    NotServed,
    /// 409: the object exists already, or is no longer the one that was read.
    #[error("{0}")]
    Conflict(String),
    /// Any other refusal.
    #[error("{0}")]
    Rejected(String),
    /// The request or the reply does not have the expected shape.
    #[error("{0}")]
    Malformed(String),
    /// A write was held back because this process no longer holds the lease.
    #[error("this replica is not the leader")]
    NotLeader,
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        match error.fault {
            Fault::Forbidden(_) => Self::new(Reason::Forbidden, error),
            _ => Self::new(Reason::ApiError, error).retry(Retry::Backoff),
        }
    }
}

impl ApiError {
    /// Whether somebody else made, changed or deleted the object first. A reconcile tries again without
    /// a word.
    pub fn lost_race(&self) -> bool {
        matches!(self.fault, Fault::Conflict(_) | Fault::NotFound(_))
    }

    /// The same error with each of `secrets` blanked in the server's words. An admission policy or
    /// webhook can quote the object that it denies.
    pub fn redacting(mut self, secrets: impl IntoIterator<Item = String>) -> Self {
        if let Fault::Forbidden(message)
        | Fault::Rejected(message)
        | Fault::Conflict(message)
        | Fault::NotFound(message)
        | Fault::Unreachable(message) = &mut self.fault
        {
            // Blanking every `a` or `1` would hide the cause and no secret.
            let mut secrets: Vec<_> =
                secrets.into_iter().filter(|secret| secret.len() >= 4).collect();
            secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
            secrets.iter().for_each(|secret| *message = message.replace(secret, "[redacted]"));
        }
        self
    }
}

/// The result of a read, in which a kind that is not served has no objects.
pub fn unless_unserved<T: Default>(read: Result<T, ApiError>) -> Result<T, ApiError> {
    match read {
        Err(ApiError { fault: Fault::NotServed, .. }) => Ok(T::default()),
        other => other,
    }
}

/// Wrong usage that the parser of the command line cannot see by itself. It gives exit status 2.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

impl Fault {
    pub(crate) fn of_reply(code: u16, body: &[u8]) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) => Self::of_status(Status { code, ..status }),
            Err(_) => Self::of_status(Status { code, ..Status::default() }),
        }
    }

    pub(crate) fn of_status(status: Status) -> Self {
        let Status { code, message, reason, details, .. } = status;
        let message =
            if message.is_empty() { format!("the server answered {code}") } else { message };
        match code {
            401 => Self::Unauthenticated,
            403 => Self::Forbidden(message),
            404 if details.is_some_and(|details| !details.name.is_empty()) => {
                Self::NotFound(message)
            }
            404 => Self::NotServed,
            409 => Self::Conflict(message),
            // 410 is a list that has outlived its snapshot.
            408 | 410 | 429 | 502..=504 => Self::Unreachable(message),
            500 if reason == "ServerTimeout" || is_passing(&message) => Self::Unreachable(message),
            _ => Self::Rejected(message),
        }
    }

    pub(crate) fn of_transport(error: &(dyn Error + 'static)) -> Self {
        // A failed plugin's error quotes its output, which may be a credential.
        if matches!(error.downcast_ref(), Some(kube::Error::Auth(_))) {
            return Self::Rejected("the kubeconfig's credential could not be obtained".to_owned());
        }
        let mut cause = error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        if let Some(problem) = cause.downcast_ref::<Problem>() {
            return Self::Credential(problem.clone());
        }
        if let Some(fault) = cause.downcast_ref::<Self>() {
            return fault.clone();
        }
        Self::Unreachable(format!("the API server cannot be reached: {cause}"))
    }

    /// Serde's own message may quote a value, so only the position is kept.
    pub(crate) fn of_decoding(error: &serde_json::Error) -> Self {
        Self::Malformed(format!(
            "the object does not have the expected shape, near byte {} of its JSON",
            error.column()
        ))
    }
}

/// Whether a 500 is the storage's passing trouble, which the server hands on in etcd's words. Only the
/// start counts, since a failed webhook is a 500 too and may quote anything.
fn is_passing(message: &str) -> bool {
    const STARTS: [&str; 10] = [
        "etcdserver: leader changed",
        "etcdserver: no leader",
        "etcdserver: not leader",
        "etcdserver: request timed out",
        "etcdserver: server stopped",
        "etcdserver: too many requests",
        "rpc error: code = Unavailable",
        "rpc error: code = DeadlineExceeded",
        "context deadline exceeded",
        "resource quota evaluation timed out",
    ];
    let message = message.strip_prefix("Internal error occurred: ").unwrap_or(message);
    STARTS.iter().any(|start| message.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_election_in_etcd_passes_and_a_broken_webhook_does_not() {
        let fault = |message: &str| {
            Fault::of_reply(500, serde_json::json!({"message": message}).to_string().as_bytes())
        };
        for message in [
            "etcdserver: leader changed",
            "Internal error occurred: etcdserver: request timed out, possibly due to connection lost",
            "rpc error: code = Unavailable desc = error reading from server: EOF",
        ] {
            assert_eq!(fault(message), Fault::Unreachable(message.into()));
        }
        for message in [
            "etcdserver: mvcc: database space exceeded",
            "Internal error occurred: failed calling webhook \"a\": context deadline exceeded",
        ] {
            assert_eq!(fault(message), Fault::Rejected(message.into()));
        }
        assert!(matches!(Fault::of_reply(500, b"[-]etcd failed"), Fault::Rejected(_)));
    }

    #[test]
    fn a_missing_kind_is_not_taken_for_a_missing_object() {
        let object = br#"{"message":"gone","details":{"name":"db"}}"#;
        assert_eq!(Fault::of_reply(404, object), Fault::NotFound("gone".into()));
        assert_eq!(Fault::of_reply(404, br#"{"message":"no","details":{}}"#), Fault::NotServed);
        assert_eq!(Fault::of_reply(404, b"404 page not found"), Fault::NotServed);
    }

    #[test]
    fn a_decoding_fault_quotes_no_value() {
        let error = serde_json::from_str::<u8>(r#""hunter2""#).unwrap_err();
        assert!(error.to_string().contains("hunter2"));
        assert!(!Fault::of_decoding(&error).to_string().contains("hunter2"));
    }
}
