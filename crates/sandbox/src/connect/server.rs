//! The stand-in's HTTP server.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::api;
use super::fault::Faults;
use super::reply::Reply;
use super::store::Store;
use crate::listener::Listener;

/// What the server's thread shares with its owner.
#[derive(Default)]
pub(super) struct State {
    pub(super) store: Mutex<Store>,
    pub(super) requests: Mutex<Vec<String>>,
    pub(super) faults: Faults,
}

/// A server on a free port, which stops when it is dropped.
pub(super) struct Server {
    url: String,
    _listener: Listener,
}

impl Server {
    pub(super) fn start(state: Arc<State>) -> Result<Self> {
        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        let listener =
            Listener::start("connect", any_port, move |stream| serve(stream, state.clone()))?;
        Ok(Self { url: format!("http://{}", listener.address()), _listener: listener })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }
}

/// Serves one connection. Its errors are the client's to notice.
async fn serve(stream: TcpStream, state: Arc<State>) {
    let service = service_fn(|request| respond(&state, request));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn respond(state: &State, request: Request<Incoming>) -> Result<Reply, Infallible> {
    let (request, _) = request.into_parts();
    state.requests.lock().push(request.uri.to_string());
    Ok(match state.faults.reply(request.uri.path()).await {
        Some(failure) => failure,
        None => api::answer(&state.store.lock(), &request).unwrap_or_else(Reply::from),
    })
}
