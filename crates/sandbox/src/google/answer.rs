//! Replies, and Google's two forms of an error.

use http::StatusCode;
use serde_json::{Value, json};

/// The body of a success, or a failure.
pub(super) type Answer = Result<Value, Failure>;

pub(super) struct Failure {
    pub(super) status: StatusCode,
    pub(super) body: Value,
}

impl Failure {
    /// The form of Google's APIs, with a `code` such as `NOT_FOUND`.
    pub(super) fn api(status: StatusCode, code: &str, message: &str) -> Self {
        let error = json!({"code": status.as_u16(), "message": message, "status": code});
        Self { status, body: json!({"error": error}) }
    }

    /// The form of OAuth, which the token endpoints use.
    pub(super) fn oauth(code: &str, description: &str) -> Self {
        let body = json!({"error": code, "error_description": description});
        Self { status: StatusCode::BAD_REQUEST, body }
    }

    pub(super) fn invalid(message: &str) -> Self {
        Self::api(StatusCode::BAD_REQUEST, "INVALID_ARGUMENT", message)
    }

    pub(super) fn not_found(message: &str) -> Self {
        Self::api(StatusCode::NOT_FOUND, "NOT_FOUND", message)
    }

    pub(super) fn precondition(message: &str) -> Self {
        Self::api(StatusCode::BAD_REQUEST, "FAILED_PRECONDITION", message)
    }

    /// A refusal whose `ErrorInfo` has this `reason`.
    pub(super) fn denied(reason: &str, message: &str) -> Self {
        let mut failure = Self::api(StatusCode::FORBIDDEN, "PERMISSION_DENIED", message);
        let kind = "type.googleapis.com/google.rpc.ErrorInfo";
        failure.body["error"]["details"] =
            json!([{"@type": kind, "reason": reason, "domain": "googleapis.com"}]);
        failure
    }

    pub(super) fn lacks(permission: &str) -> Self {
        let message =
            format!("Permission '{permission}' denied on resource (or it may not exist).");
        Self::denied("IAM_PERMISSION_DENIED", &message)
    }
}
