//! A real HTTP server at the end of pipes in memory, so that tests of the transport can pause the clock.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use futures::{Stream, StreamExt};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use tokio::io::{copy_bidirectional, duplex};
use tokio::sync::watch;
use tokio::time::Instant;

use super::dial::Dial;
use super::gate::Gate;
use super::server::Server;
use super::wire::{Io, Protocol};

pub(super) type Head = http::request::Parts;

/// An error resets the stream with its reason.
pub(super) type Answer = Result<http::Response<UnsyncBoxBody<Bytes, h2::Error>>, h2::Error>;

type Handler = dyn Fn(Head, usize) -> BoxFuture<'static, Answer> + Send + Sync;

#[derive(Clone)]
pub(super) struct Fake(Arc<Shared>);

struct Shared {
    protocol: Protocol,
    streams: u32,
    handler: Box<Handler>,
    started: Instant,
    requests: Mutex<Vec<(Duration, String)>>,
    opened: Mutex<usize>,
    /// Each connection subscribes when it opens.
    silenced: watch::Sender<()>,
    sent_away: watch::Sender<()>,
}

impl Fake {
    /// `handler` also gets the number of earlier requests.
    pub fn new<F>(
        protocol: Protocol,
        streams: u32,
        handler: impl Fn(Head, usize) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self(Arc::new(Shared {
            protocol,
            streams,
            handler: Box::new(move |head, earlier| handler(head, earlier).boxed()),
            started: Instant::now(),
            requests: Mutex::default(),
            opened: Mutex::default(),
            silenced: watch::Sender::default(),
            sent_away: watch::Sender::default(),
        }))
    }

    pub fn dial(&self) -> Dial {
        let fake = self.clone();
        Arc::new(move || {
            let (near, far) = duplex(64 << 10);
            fake.accept(far);
            let io: Box<dyn Io> = Box::new(near);
            std::future::ready(Ok((io, fake.0.protocol))).boxed()
        })
    }

    pub fn accept(&self, mut client: impl Io + 'static) {
        *self.0.opened.lock() += 1;
        let (mut near, far) = duplex(64 << 10);
        let mut silenced = self.0.silenced.subscribe();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = silenced.changed() => pending().await,
                _ = copy_bidirectional(&mut client, &mut near) => {}
            }
        });
        let (shared, mut sent_away) = (self.0.clone(), self.0.sent_away.subscribe());
        let service = hyper::service::service_fn(move |request| shared.clone().answer(request));
        if self.0.protocol == Protocol::Http1 {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(far), service));
            return;
        }
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder.max_concurrent_streams(self.0.streams);
        let mut serving = Box::pin(builder.serve_connection(TokioIo::new(far), service));
        tokio::spawn(async move {
            tokio::select! {
                _ = &mut serving => return,
                _ = sent_away.changed() => {}
            }
            serving.as_mut().graceful_shutdown();
            _ = serving.await;
        });
    }

    /// The open connections carry nothing more, and do not close. New ones work.
    pub fn silence(&self) {
        self.0.silenced.send_replace(());
    }

    /// Sends GOAWAY on the open connections.
    pub fn send_away(&self) {
        self.0.sent_away.send_replace(());
    }

    pub fn opened(&self) -> usize {
        *self.0.opened.lock()
    }

    pub fn open(&self) -> usize {
        self.0.silenced.receiver_count()
    }

    /// The whole second at which each request arrived.
    pub fn times(&self) -> Vec<u64> {
        self.0.requests.lock().iter().map(|(at, _)| at.as_secs()).collect()
    }

    pub fn queries(&self) -> Vec<String> {
        self.0.requests.lock().iter().map(|(_, query)| query.clone()).collect()
    }
}

impl Shared {
    fn answer(self: Arc<Self>, request: http::Request<Incoming>) -> BoxFuture<'static, Answer> {
        let (head, body) = request.into_parts();
        let mut requests = self.requests.lock();
        requests.push((self.started.elapsed(), head.uri.query().unwrap_or_default().to_owned()));
        let answer = (self.handler)(head, requests.len() - 1);
        body.collect().then(|_| answer).boxed()
    }
}

/// A gate that no other test shares.
pub(super) fn gate() -> &'static Gate {
    Box::leak(Box::new(Gate::new()))
}

pub(super) fn server(dial: Dial, gate: &'static Gate) -> Server {
    let config = kube::Config::new("https://server.invalid".parse().unwrap());
    Server::behind(&config, dial, gate).unwrap()
}

pub(super) fn reply(status: u16, body: impl Into<Bytes>) -> Answer {
    let mut response = streamed(futures::stream::iter([Ok(body.into())]))?;
    *response.status_mut() = status.try_into().unwrap();
    Ok(response)
}

pub(super) fn streamed(
    chunks: impl Stream<Item = Result<Bytes, h2::Error>> + Send + 'static,
) -> Answer {
    let frames = chunks.map(|chunk| chunk.map(Frame::data));
    Ok(http::Response::new(StreamBody::new(frames).boxed_unsync()))
}
