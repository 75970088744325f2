//! One HTTP connection, of either version.

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Response, Version};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::pki_types::ServerName;
use url::Host;

use crate::call::Call;
use crate::dial::Io;
use crate::error::{Error, root_cause};
use crate::tls::{FaultSlot, Tls, TlsFault};

/// The most calls on one HTTP/2 connection, unless the server allows fewer.
const STREAMS: usize = 100;

/// How much of a reply a server may send ahead. The connection's window has that much for every
/// stream, so that a reply which waits for room stalls no other.
const STREAM_WINDOW: u32 = 256 << 10;

/// A connection that has calls and has been silent this long gets a ping, and is closed unless that
/// is answered in time. The sum is below the limit on silence, so those calls can try another.
const PING_AFTER: Duration = Duration::from_secs(2);
const PING_LIMIT: Duration = Duration::from_secs(5);

/// The sending end of a connection. Its task ends when the last of these is dropped.
pub(crate) enum Connection {
    Exclusive(Exclusive),
    Shared(Arc<Shared>),
}

/// An HTTP/1.1 connection, which carries one call at a time.
pub(crate) struct Exclusive {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` without TLS.
    fault: Option<FaultSlot>,
}

/// An HTTP/2 connection. The pool has one reference to it, and each running call another.
pub(crate) struct Shared {
    sender: http2::SendRequest<Full<Bytes>>,
    fault: FaultSlot,
    streams: Arc<AtomicUsize>,
}

/// A call that got no reply.
pub(crate) enum Failure {
    /// The connection had ended, and the server saw nothing of the call.
    Unsent(Error),
    /// The server may have acted on the call.
    Lost(Error),
}

impl Connection {
    /// Starts HTTP over `io`, and before that TLS with `host`, if there is any.
    pub async fn start(io: Box<dyn Io>, host: &Host, tls: Option<&Tls>) -> Result<Self, Error> {
        let Some(tls) = tls else { return Self::exclusive(io, None).await };
        let fault = FaultSlot::default();
        let stream = tls.start(server_name(host)?, io, fault.clone()).await;
        let stream = stream.map_err(|error| describe(&error, Some(&fault)))?;
        if stream.speaks_http_2() {
            Self::shared(Box::new(stream), fault).await
        } else {
            Self::exclusive(Box::new(stream), Some(fault)).await
        }
    }

    async fn exclusive(io: Box<dyn Io>, fault: Option<FaultSlot>) -> Result<Self, Error> {
        let started = http1::handshake(TokioIo::new(io)).await;
        let (sender, driver) = started.map_err(|error| describe(&error, fault.as_ref()))?;
        tokio::spawn(driver);
        Ok(Self::Exclusive(Exclusive { sender, fault }))
    }

    async fn shared(io: Box<dyn Io>, fault: FaultSlot) -> Result<Self, Error> {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).initial_max_send_streams(STREAMS);
        builder.initial_stream_window_size(STREAM_WINDOW);
        builder.initial_connection_window_size(STREAM_WINDOW * STREAMS as u32);
        builder.keep_alive_interval(PING_AFTER).keep_alive_timeout(PING_LIMIT);
        let started = builder.handshake(TokioIo::new(io)).await;
        let (sender, mut driver) = started.map_err(|error| describe(&error, Some(&fault)))?;
        let streams = Arc::new(AtomicUsize::new(STREAMS));
        let allowed = streams.clone();
        tokio::spawn(poll_fn(move |cx| {
            allowed.store(driver.current_max_send_streams().min(STREAMS), Ordering::Relaxed);
            Pin::new(&mut driver).poll(cx)
        }));
        Ok(Self::Shared(Arc::new(Shared { sender, fault, streams })))
    }

    /// Sends `call`, and waits for the head of its reply.
    pub async fn send(&mut self, call: &Call) -> Result<Response<Incoming>, Failure> {
        let request = |version| call.to_request(version).map_err(Failure::Unsent);
        match self {
            Self::Exclusive(Exclusive { sender, fault }) => {
                let request = request(Version::HTTP_11)?;
                let ready = sender.ready().await;
                ready.map_err(|error| Failure::Unsent(describe(&error, fault.as_ref())))?;
                let sent = sender.try_send_request(request).await;
                sent.map_err(|error| failure(error, fault.as_ref()))
            }
            Self::Shared(shared) => {
                let request = request(Version::HTTP_2)?;
                let sent = shared.sender.clone().try_send_request(request).await;
                sent.map_err(|error| failure(error, Some(&shared.fault)))
            }
        }
    }
}

impl Exclusive {
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }
}

impl Shared {
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    /// Whether the server would take another call on it at once.
    pub fn has_room(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) <= self.streams.load(Ordering::Relaxed)
    }
}

fn server_name(host: &Host) -> Result<ServerName<'static>, Error> {
    match host {
        Host::Ipv4(ip) => Ok(IpAddr::from(*ip).into()),
        Host::Ipv6(ip) => Ok(IpAddr::from(*ip).into()),
        Host::Domain(name) => name.clone().try_into().map_err(|_| Error::Tls(TlsFault::WrongName)),
    }
}

fn failure<T>(mut error: TrySendError<T>, fault: Option<&FaultSlot>) -> Failure {
    let (unsent, error) = (error.take_message(), error.into_error());
    match (unsent, fault) {
        (Some(_), _) => Failure::Unsent(describe(&error, fault)),
        // Most TLS servers answer plain HTTP with an alert.
        (None, None) if error.is_parse() && !error.is_parse_too_large() => {
            Failure::Lost(Error::Tls(TlsFault::NotPlainHttp))
        }
        (None, _) => Failure::Lost(describe(&error, fault)),
    }
}

fn describe(error: &(dyn std::error::Error + 'static), fault: Option<&FaultSlot>) -> Error {
    match fault.and_then(|slot| slot.get()) {
        Some(fault) => Error::Tls(fault.clone()),
        None => Error::Unreachable(root_cause(error)),
    }
}
