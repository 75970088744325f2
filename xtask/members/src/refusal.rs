//! Why a request fails.

use http::StatusCode;
use serde_json::{Value, json};

/// Named after the reasons of a Kubernetes `Status`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Unauthorized,
    Forbidden,
    NotFound,
    AlreadyExists,
    Conflict,
    Expired,
    /// The stand-in does not implement what was asked, or cannot parse it.
    Unsupported,
}

impl Refusal {
    pub fn code(self) -> StatusCode {
        match self {
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::AlreadyExists | Self::Conflict => StatusCode::CONFLICT,
            Self::Expired => StatusCode::GONE,
            Self::Unsupported => StatusCode::NOT_IMPLEMENTED,
        }
    }

    /// The body of the reply to a request for `path`.
    pub fn status(self, path: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Status",
            "status": "Failure",
            "reason": format!("{self:?}"),
            "message": format!("{path}: {self:?}"),
            "details": {"name": path.rsplit('/').next()},
            "code": self.code().as_u16(),
        })
    }
}

impl From<serde_json::Error> for Refusal {
    fn from(_: serde_json::Error) -> Self {
        Self::Unsupported
    }
}
