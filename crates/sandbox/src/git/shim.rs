//! What stands between a client and Git: TLS, faults, credentials and counting.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use anyhow::Result;
use http::header::{AUTHORIZATION, CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::backend::{self, GIT_PROTOCOL, Reply};
use super::{Access, GitRepository};

const INFO_REFS: &str = "/info/refs";
const UPLOAD_PACK: &str = "/git-upload-pack";
const RECEIVE_PACK: &str = "/git-receive-pack";

/// The body with which a client tries its credential before a large request.
const PROBE: &[u8] = b"0000";

/// What the server's thread shares with its owner.
pub(super) struct State {
    pub(super) repositories: Mutex<HashMap<String, GitRepository>>,
    pub(super) paused: watch::Sender<bool>,
    pub(super) tls: Option<TlsAcceptor>,
}

/// Serves one connection. Its errors are the client's to notice.
pub(super) async fn serve(stream: TcpStream, state: Arc<State>) {
    let Some(tls) = &state.tls else { return serve_http(stream, &state).await };
    if let Ok(stream) = tls.accept(stream).await {
        serve_http(stream, &state).await;
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin, state: &State) {
    let service = service_fn(|request| async move {
        let failed = |error| plain(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"));
        Ok::<_, Infallible>(respond(state, request).await.unwrap_or_else(failed))
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn respond(state: &State, request: Request<Incoming>) -> Result<Reply> {
    state.paused.subscribe().wait_for(|paused| !paused).await?;
    let (head, body) = request.into_parts();
    // Read even if it is refused, or the client might meet a reset instead of the refusal.
    let body = backend::read_body(&head, body).await?;
    let Some((repository, endpoint)) = route(state, head.uri.path()) else {
        return Ok(refusal(StatusCode::NOT_FOUND));
    };
    if let Some(reply) = intercept(&repository, endpoint, &head)? {
        return Ok(reply);
    }
    let mut gate = None;
    if body != PROBE {
        let state = &mut *repository.state.lock();
        let is_listing = body.get(4..).is_some_and(|line| line.starts_with(b"command=ls-refs"));
        match endpoint {
            RECEIVE_PACK => {
                state.counts.pushes += 1;
                gate = state.gate.take();
            }
            UPLOAD_PACK if is_listing => state.counts.listings += 1,
            UPLOAD_PACK => state.counts.fetches += 1,
            _ if !is_for_push(endpoint, &head) && !is_version_2(&head) => {
                state.counts.listings += 1
            }
            _ => {}
        }
    }
    // A task of its own, so that a push that has arrived goes on when its client dies.
    let work = tokio::spawn(async move {
        if let Some(gate) = &mut gate
            && !gate.pass().await
        {
            return Ok(refusal(StatusCode::SERVICE_UNAVAILABLE));
        }
        backend::answer(&repository, endpoint, &head, &body).await
    });
    work.await?
}

fn route(state: &State, path: &str) -> Option<(GitRepository, &'static str)> {
    [INFO_REFS, UPLOAD_PACK, RECEIVE_PACK].into_iter().find_map(|endpoint| {
        let name = path.strip_prefix('/')?.strip_suffix(endpoint)?;
        let name = name.strip_suffix(".git").unwrap_or(name);
        Some((state.repositories.lock().get(name)?.clone(), endpoint))
    })
}

/// The redirect or refusal that a request meets, if any.
fn intercept(repository: &GitRepository, endpoint: &str, head: &Parts) -> Result<Option<Reply>> {
    let mut state = repository.state.lock();
    state.counts.requests += 1;
    if let Some(url) = &state.redirect {
        let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let mut reply = refusal(StatusCode::TEMPORARY_REDIRECT);
        reply.headers_mut().insert(LOCATION, format!("{url}{endpoint}{query}").try_into()?);
        return Ok(Some(reply));
    }
    let needed = if is_for_push(endpoint, head) { Access::ReadWrite } else { Access::ReadOnly };
    Ok(state.credentials.check(head.headers.get(AUTHORIZATION), needed).err().map(refusal))
}

fn is_for_push(endpoint: &str, head: &Parts) -> bool {
    endpoint == RECEIVE_PACK || head.uri.query() == Some("service=git-receive-pack")
}

fn is_version_2(head: &Parts) -> bool {
    let protocol = head.headers.get(GIT_PROTOCOL).and_then(|value| value.to_str().ok());
    protocol.is_some_and(|protocol| protocol.split(':').any(|part| part == "version=2"))
}

fn refusal(status: StatusCode) -> Reply {
    let mut reply = plain(status, format!("{status}\n"));
    if status == StatusCode::UNAUTHORIZED {
        let challenge = HeaderValue::from_static(r#"Basic realm="git""#);
        reply.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    reply
}

fn plain(status: StatusCode, text: String) -> Reply {
    let mut reply = Reply::new(text.into());
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    reply
}
