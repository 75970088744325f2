//! What any cloud's reply means. No I/O.

use lanyard_net::Reply;
use lanyard_runtime::{Problem, Reason};
use serde::Deserialize;

use crate::error::StoreError;

const CODE_LIMIT: usize = 64;

/// The JSON in `reply`. The parser's own message is dropped, since it may quote a value.
pub fn decode<'a, T: Deserialize<'a>>(reply: &'a Reply) -> Result<T, StoreError> {
    serde_json::from_slice(&reply.body).map_err(|_| unexpected(reply))
}

/// The error for a `reply` that says no more than its status.
pub fn unexpected(reply: &Reply) -> StoreError {
    let outage = |cause: String| Problem::new(Reason::SourceUnavailable, cause);
    match reply.status {
        429 => {
            let problem =
                Problem::new(Reason::RateLimited, "the store limits the rate of requests");
            StoreError::rate_limited(problem, reply.retry_after)
        }
        status @ 500.. => {
            StoreError::outage(outage(format!("the server fails with status {status}")))
        }
        status => {
            let cause = format!("the reply, with status {status}, is not one of this service");
            StoreError::outage(outage(cause).fix("check the endpoint, and any proxy before it"))
        }
    }
}

/// A cloud's code for an error, if it can be shown. Its messages are never shown: they hold request
/// IDs and times, which would change the status on every try, and may repeat a credential.
pub fn error_code(text: &str) -> &str {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain && (1..=CODE_LIMIT).contains(&text.len()) { text } else { "an unknown error" }
}
