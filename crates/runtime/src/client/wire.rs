//! What travels over a connection, and how that can fail.

use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::Fault;

/// How long a server may leave a new connection, or a check of an old one, unanswered.
pub(super) const DEAD_AFTER: Duration = Duration::from_secs(10);

/// How long a connection may be quiet before it is checked.
pub(super) const CHECK_AFTER: Duration = Duration::from_secs(15);

/// Its body is at hand, so that it can be sent again.
pub(super) type Request = http::Request<Bytes>;
pub(super) type Response = http::Response<Chunks>;

/// A reply's body as it arrives. Dropping it cancels the request.
pub(crate) type Chunks = BoxStream<'static, Result<Bytes, Fault>>;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Http1,
    Http2,
}

/// How many requests a connection takes at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Room {
    /// The server has yet to say.
    Unknown,
    Streams(usize),
    /// It finishes its requests, and takes no more.
    Closing,
}

/// Why a request got no reply.
#[derive(Debug)]
pub(super) enum Failure {
    /// The server is known not to have acted on it, so any request may be sent again.
    Unprocessed(Fault),
    /// The connection broke, perhaps after the server had acted.
    Broken(Fault),
    /// Another try at once would not help.
    Final(Fault),
}

pub(super) fn silent(waited: Duration) -> Fault {
    Fault::Unreachable(format!("the API server did not answer within {} s", waited.as_secs()))
}

pub(super) fn broke_off(error: &(dyn Error + 'static)) -> Fault {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    Fault::Unreachable(format!("the API server's reply broke off: {cause}"))
}

pub(super) fn is_watch(request: &Request) -> bool {
    request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "watch=true"))
}
