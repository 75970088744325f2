//! HTTP responses, and the errors of both services.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use http::{Response, StatusCode};
use http_body_util::Full;
use serde::Serialize;
use serde_json::json;

use super::fault::Fault;

/// A response with its whole body.
pub(super) type Reply = Response<Full<Bytes>>;

/// Key Vault's form of an error.
pub(super) struct VaultError {
    status: u16,
    code: &'static str,
    inner: Option<&'static str>,
    message: &'static str,
    retry_after: Option<u32>,
}

impl VaultError {
    pub(super) fn new(status: u16, code: &'static str, message: &'static str) -> Self {
        Self { status, code, inner: None, message, retry_after: None }
    }

    pub(super) fn bad_parameter(message: &'static str) -> Self {
        Self::new(400, "BadParameter", message)
    }

    /// Only the `inner` code tells these apart.
    pub(super) fn forbidden(inner: &'static str, message: &'static str) -> Self {
        Self { inner: Some(inner), ..Self::new(403, "Forbidden", message) }
    }
}

impl From<Fault> for VaultError {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Denied => Self::forbidden("ForbiddenByRbac", "The caller has no role for this"),
            Fault::Firewall => Self::forbidden("ForbiddenByFirewall", "The address is not allowed"),
            Fault::Throttled { seconds } => Self {
                retry_after: Some(seconds),
                ..Self::new(429, "Throttled", "Send fewer requests")
            },
            Fault::Unavailable => Self::new(503, "ServiceUnavailable", "Try again later"),
        }
    }
}

impl From<VaultError> for Reply {
    fn from(VaultError { status, code, inner, message, retry_after }: VaultError) -> Self {
        let mut error = json!({"code": code, "message": traced(message)});
        if let Some(inner) = inner {
            error["innererror"] = json!({"code": inner});
        }
        with_status(status, retry_after, &json!({"error": error}))
    }
}

/// Entra ID's form of an error.
pub(super) struct LoginError {
    status: u16,
    error: &'static str,
    code: u32,
    message: &'static str,
    retry_after: Option<u32>,
}

impl LoginError {
    pub(super) fn new(status: u16, error: &'static str, code: u32, message: &'static str) -> Self {
        Self { status, error, code, message, retry_after: None }
    }

    pub(super) fn invalid_request(code: u32, message: &'static str) -> Self {
        Self::new(400, "invalid_request", code, message)
    }

    pub(super) fn invalid_client(code: u32, message: &'static str) -> Self {
        Self::new(401, "invalid_client", code, message)
    }
}

impl From<Fault> for LoginError {
    fn from(fault: Fault) -> Self {
        let busy = |status| Self::new(status, "temporarily_unavailable", 90033, "Try again later");
        match fault {
            Fault::Denied => Self::invalid_request(70021, "No federated credential matches"),
            Fault::Firewall => Self::new(400, "invalid_grant", 53003, "A policy blocks the login"),
            Fault::Throttled { seconds } => Self { retry_after: Some(seconds), ..busy(429) },
            Fault::Unavailable => busy(503),
        }
    }
}

impl From<LoginError> for Reply {
    fn from(LoginError { status, error, code, message, retry_after }: LoginError) -> Self {
        let description = format!("AADSTS{code}: {}", traced(message));
        let body = json!({"error": error, "error_description": description, "error_codes": [code]});
        with_status(status, retry_after, &body)
    }
}

/// A success.
pub(super) fn ok(body: &impl Serialize) -> Reply {
    with_status(200, None, body)
}

/// The stand-in's own types hold nothing that can fail to serialise.
fn with_status(status: u16, retry_after: Option<u32>, body: &impl Serialize) -> Reply {
    let body = Bytes::from(serde_json::to_vec(body).unwrap_or_default());
    let mut reply = Response::new(Full::new(body));
    *reply.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let json = HeaderValue::from_static("application/json; charset=utf-8");
    reply.headers_mut().insert(CONTENT_TYPE, json);
    if let Some(seconds) = retry_after {
        reply.headers_mut().insert(RETRY_AFTER, HeaderValue::from(seconds));
    }
    reply
}

/// Azure's messages differ on every try, which a client must not pass on to a status.
fn traced(message: &str) -> String {
    format!("{message}. Trace ID: {:016x}", fastrand::u64(..))
}
