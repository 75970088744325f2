//! HTTP on a thread of its own, so that it depends on no caller's runtime.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime;
use tokio::sync::Notify;

use super::reply::Reply;
use super::{State, api};

/// The listener and its connections, all closed by the time that a drop returns.
pub(super) struct Server {
    url: String,
    stop: Arc<Notify>,
    thread: Option<JoinHandle<()>>,
}

impl Server {
    pub(super) fn start(state: Arc<State>) -> Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .context("cannot listen on loopback")?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);

        let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        runtime.spawn(accept(listener, state));
        let stop = Arc::new(Notify::new());
        let stopped = stop.clone().notified_owned();
        let thread = thread::Builder::new()
            .name("connect".to_owned())
            .spawn(move || runtime.block_on(stopped))
            .context("cannot start the server's thread")?;
        Ok(Self { url, stop, thread: Some(thread) })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop.notify_one();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn accept(listener: TcpListener, state: Arc<State>) {
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream, state.clone()));
        }
    }
}

/// Serves one connection. Its errors are the client's to notice.
async fn serve(stream: TcpStream, state: Arc<State>) {
    let _ = stream.set_nodelay(true);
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
