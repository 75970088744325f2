//! The HTTP server for probes and metrics.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::backoff::Backoff;
use crate::metrics::Metrics;
use crate::{Task, spawn};

const EXCHANGE_DEADLINE: Duration = Duration::from_secs(10);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

/// Serves `/healthz`, `/readyz` and `/metrics` until it is dropped.
pub struct Admin {
    address: SocketAddr,
    pages: Arc<Pages>,
    _server: Task,
}

struct Pages {
    metrics: Metrics,
    started: AtomicBool,
}

impl Admin {
    /// Starts serving. Port 0 picks a free one.
    pub async fn bind(address: SocketAddr, metrics: Metrics) -> std::io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let pages = Arc::new(Pages { metrics, started: AtomicBool::new(false) });
        Ok(Self {
            address: listener.local_addr()?,
            _server: spawn(serve(listener, pages.clone())),
            pages,
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Makes `/readyz` succeed.
    pub fn set_started(&self) {
        self.pages.started.store(true, Ordering::Relaxed);
    }
}

async fn serve(listener: TcpListener, pages: Arc<Pages>) {
    let mut exchanges = JoinSet::new();
    loop {
        while exchanges.try_join_next().is_some() {}
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Backoff::API.first).await;
            continue;
        };
        let pages = pages.clone();
        let service = service_fn(move |request: http::Request<_>| {
            std::future::ready(Ok::<_, Infallible>(pages.respond(request.uri().path())))
        });
        let exchange =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        exchanges.spawn(tokio::time::timeout(EXCHANGE_DEADLINE, exchange));
    }
}

impl Pages {
    fn respond(&self, path: &str) -> Response<String> {
        let (status, content_type, body) = match path {
            "/healthz" => (StatusCode::OK, PLAIN_TEXT, "ok\n".to_owned()),
            "/readyz" if self.started.load(Ordering::Relaxed) => {
                (StatusCode::OK, PLAIN_TEXT, self.readiness())
            }
            "/readyz" => {
                (StatusCode::SERVICE_UNAVAILABLE, PLAIN_TEXT, "waiting for the hub\n".to_owned())
            }
            "/metrics" => match self.metrics.encode() {
                Ok(text) => (StatusCode::OK, OPEN_METRICS, text),
                Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, PLAIN_TEXT, format!("{error}\n")),
            },
            _ => (
                StatusCode::NOT_FOUND,
                PLAIN_TEXT,
                "try /healthz, /readyz or /metrics\n".to_owned(),
            ),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
        response
    }

    /// A failing watch is listed but fails no probe: one namespace must not take down the rest.
    fn readiness(&self) -> String {
        let role = if self.metrics.is_leading() { "ok: leading\n" } else { "ok: standing by\n" };
        let failing = self.metrics.failing_watches().into_iter().map(|watch| {
            let or = |name: String, otherwise: &str| {
                if name.is_empty() { otherwise.to_owned() } else { name }
            };
            let (namespace, cluster) =
                (or(watch.namespace, "all namespaces"), or(watch.cluster, "the hub"));
            format!("cannot watch {} in {namespace} on {cluster}\n", watch.resource)
        });
        std::iter::once(role.to_owned()).chain(failing).collect()
    }
}
