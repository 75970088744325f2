//! One call: its deadlines, its fence, and when it is sent again.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt};
use http::{HeaderValue, Method, StatusCode};
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep, timeout};

use super::kind::Built;
use super::patience::{LONGEST_REPLY, Patience, Pauses, Verdict};
use super::server::{Lane, Sending, Server};
use super::session::{Current, Session};
use super::wire::{Chunks, DEAD_AFTER, Failure, Request, Response, broke_off, silent};
use crate::Fault;
use crate::backoff::Backoff;
use crate::fence::Fence;

/// Room for a large server's metrics, and a bound on what a broken one can send. Lists are not
/// collected.
const REPLY_LIMIT: usize = 128 << 20;
const REFUSAL_LIMIT: usize = 8 << 20;

/// How often a request that the server turned away unread is sent again.
const MOST_UNPROCESSED: u32 = 5;

#[derive(Clone)]
pub(super) enum Transport {
    Server(Arc<Server>),
    Session(Session),
    /// Somebody else's client.
    Foreign(kube::Client),
}

#[derive(Clone)]
pub(super) struct Caller {
    pub transport: Transport,
    pub lane: Lane,
    pub fence: Option<Fence>,
    pub impersonated: Option<HeaderValue>,
    /// The field manager of writes of status, if that is not the usual one.
    pub status_manager: Option<Arc<str>>,
}

/// The body of a reply that is meant to end.
pub(super) struct Reply {
    chunks: Chunks,
    silence: Duration,
    started: Instant,
}

impl Caller {
    pub fn new(transport: Transport) -> Self {
        Self {
            transport,
            lane: Lane::Ordinary,
            fence: None,
            impersonated: None,
            status_manager: None,
        }
    }

    /// Sends a request, and returns the body if the server reports success.
    pub async fn call(&self, request: Built, patience: Patience) -> Result<Reply, Fault> {
        let mut request = request.map_err(|error| Fault::Malformed(error.to_string()))?;
        if let Some(pair) = patience.server_timeout {
            let joint = if request.uri().query().is_some() { '&' } else { '?' };
            let uri = format!("{}{joint}{pair}", request.uri()).parse::<http::Uri>();
            *request.uri_mut() = uri.map_err(|error| Fault::Malformed(error.to_string()))?;
        }
        if let Some(user) = &self.impersonated {
            request.headers_mut().insert("Impersonate-User", user.clone());
        }
        let response = self.send(request.map(Bytes::from), patience).await?;
        let status = response.status();
        let reply = Reply::new(response, patience);
        if status.is_success() {
            return Ok(reply);
        }
        Err(Fault::of_reply(status.as_u16(), &reply.collect_up_to(REFUSAL_LIMIT).await?))
    }

    /// Sends a request until it gets a reply that does not call for another try.
    pub async fn send(&self, request: Request, patience: Patience) -> Result<Response, Fault> {
        let fence = self.fence.as_ref().filter(|_| request.method() != Method::GET);
        let lapse = async {
            match fence {
                Some(fence) => fence.closed().await,
                None => pending().await,
            }
        };
        // A write may wait in a webhook for longer than the lease lasts. Dropping it cancels it. The
        // fence is looked at first, so that nothing is sent or repeated once it is shut.
        tokio::select! {
            biased;
            () = lapse => Err(Fault::NotLeader),
            sent = self.repeat(&request, patience) => sent,
        }
    }

    /// Closes this caller's connections, so that its next call gets a new one.
    pub fn disconnect(&self) {
        match &self.transport {
            Transport::Server(server) => server.disconnect(self.lane),
            Transport::Session(session) => session.disconnect(self.lane),
            Transport::Foreign(_) => {}
        }
    }

    async fn repeat(&self, request: &Request, patience: Patience) -> Result<Response, Fault> {
        let mut pauses = Pauses::new(patience);
        let (mut unprocessed, mut broken, mut refused) = (0, 0, None);
        let is_read = request.method() == Method::GET;
        loop {
            let (sending, credential) = self.prepare(request.clone(), refused.as_ref()).await?;
            // By the clock, since the fence's timer has not yet fired in a process that was frozen.
            if !is_read && self.fence.as_ref().is_some_and(Fence::is_shut) {
                return Err(Fault::NotLeader);
            }
            let sent = timeout(patience.silence, sending).await;
            let response = match sent.map_err(|_| silent(patience.silence))? {
                Ok(response) => response,
                Err(Failure::Unprocessed(_)) if unprocessed < MOST_UNPROCESSED => {
                    if unprocessed > 0 {
                        sleep(Backoff::API.after(unprocessed)).await;
                    }
                    unprocessed += 1;
                    continue;
                }
                // A proxy may close a connection just as it is used.
                Err(Failure::Broken(_)) if is_read && broken == 0 => {
                    broken += 1;
                    continue;
                }
                Err(
                    Failure::Unprocessed(fault) | Failure::Broken(fault) | Failure::Final(fault),
                ) => {
                    return Err(fault);
                }
            };
            // A request that was not authenticated has had no effect, so any verb may be repeated.
            if response.status() == StatusCode::UNAUTHORIZED
                && refused.is_none()
                && credential.is_some()
            {
                refused = credential;
                continue;
            }
            match pauses.judge(response.status(), response.headers()) {
                Verdict::Accept => return Ok(response),
                Verdict::RepeatAfter(asked) => {
                    // Read to its end, which frees its stream or its connection.
                    _ = Reply::new(response, patience).collect_up_to(REFUSAL_LIMIT).await;
                    // Those who were refused together should not return together.
                    sleep(asked.mul_f64(1.0 + fastrand::f64() / 10.0)).await;
                }
                Verdict::GiveUpAfter(wait) => {
                    sleep(wait).await;
                    return Ok(response);
                }
            }
        }
    }

    /// Waits for a credential and a connection, each of which has a deadline of its own.
    async fn prepare(
        &self,
        request: Request,
        refused: Option<&Arc<Current>>,
    ) -> Result<(Sending, Option<Arc<Current>>), Fault> {
        match &self.transport {
            Transport::Server(server) => Ok((server.prepare(self.lane, request).await?, None)),
            Transport::Session(session) => {
                let current = session.current(refused).await.map_err(Fault::Credential)?;
                Ok((current.prepare(self.lane, request).await?, Some(current)))
            }
            Transport::Foreign(client) => Ok((send_through(client.clone(), request).boxed(), None)),
        }
    }
}

/// Such a client cannot tell a dead server from a slow one, so it gets the time of a dead one.
async fn send_through(client: kube::Client, request: Request) -> Result<Response, Failure> {
    let sent = timeout(DEAD_AFTER, client.send(request.map(Into::into))).await;
    let sent = sent.map_err(|_| Failure::Final(silent(DEAD_AFTER)))?;
    let response = sent.map_err(|error| Failure::Final(Fault::of_transport(&error)))?;
    Ok(response.map(|body| body.into_data_stream().map_err(|error| broke_off(&error)).boxed()))
}

impl Reply {
    fn new(response: Response, patience: Patience) -> Self {
        Self { chunks: response.into_body(), silence: patience.silence, started: Instant::now() }
    }

    /// The next piece, or `None` at the end. It lets the thread's other tasks run now and then.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        tokio::task::coop::consume_budget().await;
        if self.started.elapsed() > LONGEST_REPLY {
            let seconds = LONGEST_REPLY.as_secs();
            return Err(Fault::Unreachable(format!(
                "the API server's reply took over {seconds} s"
            )));
        }
        timeout(self.silence, self.chunks.try_next()).await.map_err(|_| silent(self.silence))?
    }

    pub async fn collect(self) -> Result<Bytes, Fault> {
        self.collect_up_to(REPLY_LIMIT).await
    }

    /// The rest with no deadline, for a watch.
    pub fn into_chunks(self) -> Chunks {
        self.chunks
    }

    async fn collect_up_to(mut self, limit: usize) -> Result<Bytes, Fault> {
        let mut whole = Vec::new();
        while let Some(chunk) = self.next().await? {
            if whole.len() + chunk.len() > limit {
                let message = format!("the reply is over the limit of {} MiB", limit >> 20);
                return Err(Fault::Malformed(message));
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }
}
