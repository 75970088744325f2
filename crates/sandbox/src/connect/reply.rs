//! HTTP responses.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use http_body_util::Full;
use serde::Serialize;

/// A response with its whole body.
pub(super) type Reply = Response<Full<Bytes>>;

/// Connect's form of an error.
#[derive(Serialize)]
pub(super) struct ErrorReply {
    status: u16,
    message: String,
}

impl ErrorReply {
    pub(super) fn new(status: u16, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }
}

impl From<ErrorReply> for Reply {
    fn from(refusal: ErrorReply) -> Self {
        with_status(refusal.status, json(to_json(&refusal)))
    }
}

/// A success.
pub(super) fn ok(content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

/// A success whose body is JSON already.
pub(super) fn json(body: impl Into<Bytes>) -> Reply {
    ok("application/json", body)
}

/// A success with an array of `elements`, which are JSON already.
pub(super) fn array(elements: impl Iterator<Item: AsRef<[u8]>>) -> Reply {
    let mut body = vec![b'['];
    for (index, element) in elements.enumerate() {
        if index > 0 {
            body.push(b',');
        }
        body.extend_from_slice(element.as_ref());
    }
    body.push(b']');
    json(body)
}

/// `reply` with another status, or 500 if HTTP has no room for that one.
pub(super) fn with_status(status: u16, mut reply: Reply) -> Reply {
    *reply.status_mut() = status.try_into().unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    reply
}

/// One of the stand-in's own types as JSON. They hold nothing that can fail to serialise.
pub(super) fn to_json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).unwrap_or_default().into()
}
