//! One HTTP/2 connection.
//!
//! It uses h2 itself, since hyper's client does not tell when the server's limit on streams arrives,
//! and cannot send a ping on demand.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use h2::client::{Builder, Connection, SendRequest};
use h2::{Ping, PingPong, Reason, RecvStream};
use http::header::CONTENT_LENGTH;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::wire::{
    CHECK_AFTER, Chunks, DEAD_AFTER, Failure, Io, Request, Response, Room, broke_off, silent,
};
use crate::Fault;

/// The most that one reply may have on its way or unread. That is 20 Mbit/s at a distance of 100 ms.
const STREAM_WINDOW: u32 = 256 << 10;

/// More than all streams together can fill, so that an unread one holds up no other. It takes no
/// memory by itself.
const CONNECTION_WINDOW: u32 = 1 << 30;

/// A bound on the memory of unread frames that are too small for the windows to count.
const SMALL_FRAME_BUDGET: usize = 4 << 20;

const HEADERS_LIMIT: u32 = 1 << 20;

/// Stands for the server's limit on streams until that arrives. No server can send this number.
const UNKNOWN_STREAMS: usize = usize::MAX - 1;

/// How long a request waits before its connection is checked, and how often the check looks.
const DOUBT_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Sender {
    requests: SendRequest<Bytes>,
    pulse: Arc<Pulse>,
}

/// What moves the connection's bytes. Dropping it closes the connection.
pub(super) struct Driver {
    connection: Connection<Heard, Bytes>,
    sender: Sender,
}

/// What is known of whether the server is still there.
struct Pulse {
    last_heard: Mutex<Instant>,
    doubted: Notify,
    /// Why the connection was given up.
    death: OnceLock<Fault>,
}

pub(super) async fn start(io: Box<dyn Io>) -> Result<(Sender, Driver), Fault> {
    let pulse = Arc::new(Pulse {
        last_heard: Mutex::new(Instant::now()),
        doubted: Notify::new(),
        death: OnceLock::new(),
    });
    let mut builder = Builder::new();
    builder
        .initial_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .data_frame_budget(SMALL_FRAME_BUDGET)
        .max_header_list_size(HEADERS_LIMIT)
        .initial_max_send_streams(UNKNOWN_STREAMS)
        .enable_push(false);
    let started = builder.handshake(Heard { io, pulse: pulse.clone() }).await;
    let (requests, connection) = started.map_err(|error| Fault::of_transport(&error))?;
    let sender = Sender { requests, pulse };
    Ok((sender.clone(), Driver { connection, sender }))
}

impl Sender {
    pub async fn send(mut self, request: Request) -> Result<Response, Failure> {
        let (mut head, body) = request.into_parts();
        if !body.is_empty() {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let sent = self.requests.send_request(http::Request::from_parts(head, ()), body.is_empty());
        let (mut reply, mut upload) =
            sent.map_err(|error| Failure::Unprocessed(Fault::of_transport(&error)))?;
        if !body.is_empty() {
            // If this fails, the reply says why.
            _ = upload.send_data(body, true);
        }
        let replied = match timeout(DOUBT_AFTER, &mut reply).await {
            Ok(replied) => replied,
            // A slow webhook deserves patience, and a dead server does not. A ping tells which.
            Err(_) => {
                self.pulse.doubted.notify_one();
                reply.await
            }
        };
        match replied {
            Ok(response) => Ok(response.map(|body| chunks(body, self.pulse))),
            Err(error) => Err(self.failure(&error)),
        }
    }

    fn failure(&self, error: &h2::Error) -> Failure {
        if let Some(death) = self.pulse.death.get() {
            return Failure::Final(death.clone());
        }
        // A GOAWAY fails only the streams after the last that the server will act on.
        let turned_away = error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM);
        if error.is_remote() && turned_away {
            Failure::Unprocessed(Fault::of_transport(error))
        } else {
            Failure::Broken(Fault::of_transport(error))
        }
    }
}

fn chunks(mut body: RecvStream, pulse: Arc<Pulse>) -> Chunks {
    let next = move |context: &mut Context<'_>| {
        Poll::Ready(match ready!(body.poll_data(context)) {
            Some(Ok(chunk)) => {
                _ = body.flow_control().release_capacity(chunk.len());
                Some(Ok(chunk))
            }
            // That is how a server ends a reply that it gave before it had read the whole request.
            Some(Err(error)) if error.is_reset() && error.reason() == Some(Reason::NO_ERROR) => {
                None
            }
            Some(Err(error)) => {
                Some(Err(pulse.death.get().cloned().unwrap_or_else(|| broke_off(&error))))
            }
            None => None,
        })
    };
    futures::stream::poll_fn(next).boxed()
}

impl Driver {
    /// Runs until the connection ends or is dead, and says why. `report` hears of each change of room.
    pub async fn run(mut self, report: impl Fn(Room)) -> Fault {
        let pulse = self.sender.pulse.clone();
        let mut pings = self.connection.ping_pong();
        let mut reported = Room::Unknown;
        let traffic = poll_fn(|context| {
            let ended = Pin::new(&mut self.connection).poll(context);
            let room = self.room(context);
            if std::mem::replace(&mut reported, room) != room {
                report(room);
            }
            ended
        });
        tokio::select! {
            biased;
            ended = traffic => match ended {
                Ok(()) => Fault::Unreachable("the API server closed the connection".to_owned()),
                Err(error) => Fault::of_transport(&error),
            },
            () = pulse.stops(pings.as_mut()) => pulse.death.get_or_init(|| silent(DEAD_AFTER)).clone(),
        }
    }

    fn room(&mut self, context: &mut Context<'_>) -> Room {
        let going_away = matches!(self.sender.requests.poll_ready(context), Poll::Ready(Err(_)));
        match self.connection.max_concurrent_send_streams() {
            UNKNOWN_STREAMS => Room::Unknown,
            _ if going_away => Room::Closing,
            // No further connection would be allowed more than none.
            streams => Room::Streams(streams.max(1)),
        }
    }
}

impl Pulse {
    /// Ends when the server has sent nothing at all for a while after a ping. Any byte will do, since
    /// on a slow link the ping's answer waits behind the replies.
    async fn stops(&self, mut pings: Option<&mut PingPong>) {
        'alive: loop {
            let heard = self.last_heard();
            tokio::select! {
                () = self.doubted.notified() => {}
                () = sleep_until(heard + CHECK_AFTER) => if self.last_heard() > heard { continue },
            }
            let asked = Instant::now();
            if let Some(pings) = &mut pings {
                // One ping may be out at a time. If the last still is, its answer serves as well.
                _ = poll_fn(|context| Poll::Ready(pings.poll_pong(context))).await;
                _ = pings.send_ping(Ping::opaque());
            }
            // In steps, so that a stall of our own thread uses up only one.
            for _ in 1..DEAD_AFTER.as_secs() / DOUBT_AFTER.as_secs() {
                sleep(DOUBT_AFTER).await;
                if self.last_heard() >= asked {
                    continue 'alive;
                }
            }
            return;
        }
    }

    fn last_heard(&self) -> Instant {
        *self.last_heard.lock()
    }
}

/// A connection that notes when it last received something.
struct Heard {
    io: Box<dyn Io>,
    pulse: Arc<Pulse>,
}

impl AsyncRead for Heard {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.io).poll_read(context, buffer))?;
        *self.pulse.last_heard.lock() = Instant::now();
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Heard {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(context)
    }
}
