//! Why a call to etcd failed.

use tonic::{Code, Status};

use super::wire::VALUE_LIMIT;

/// Why a call failed. It never holds a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EtcdError {
    /// The revision asked for is gone.
    #[error("etcd has compacted the revision that was being read; try again")]
    Compacted,
    /// Anything else.
    #[error("{0}")]
    Other(String),
}

/// The ways in which a call fails that the etcd client tells apart.
#[derive(Debug, PartialEq)]
pub enum CallError {
    Compacted,
    FutureRevision,
    TooLarge,
    /// Worth another try, on a new connection.
    Transient(String),
    Permanent(String),
}

impl CallError {
    pub fn broken(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Transient(format!(
            "the connection to etcd broke ({}); check its address and the client certificate",
            root_cause(error)
        ))
    }
}

impl From<Status> for CallError {
    fn from(status: Status) -> Self {
        let message = status.message();
        // A status has a source only when it was made on our side, from a broken connection.
        let broken = std::error::Error::source(&status).is_some();
        match status.code() {
            Code::OutOfRange if message.contains("has been compacted") => Self::Compacted,
            Code::OutOfRange if message.contains("future revision") => Self::FutureRevision,
            Code::OutOfRange if message.contains("too large") => Self::TooLarge,
            Code::ResourceExhausted if message.contains("larger than max") => Self::TooLarge,
            _ if broken => Self::broken(&status),
            Code::Unavailable | Code::Cancelled | Code::Internal | Code::DeadlineExceeded => {
                Self::Transient(format!("etcd is unavailable: {message}"))
            }
            _ => Self::Permanent(format!("etcd refuses the call: {message}")),
        }
    }
}

impl From<CallError> for EtcdError {
    fn from(error: CallError) -> Self {
        Self::Other(match error {
            CallError::Compacted => return Self::Compacted,
            CallError::FutureRevision => "etcd has not reached that revision".into(),
            CallError::TooLarge => format!("a value in etcd is over {} MiB", VALUE_LIMIT >> 20),
            CallError::Transient(why) | CallError::Permanent(why) => why,
        })
    }
}

pub fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(deeper) = error.source() {
        error = deeper;
    }
    error.to_string()
}
