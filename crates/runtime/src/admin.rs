//! The HTTP server for probes and metrics.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use crate::backoff::Backoff;
use crate::metrics::Metrics;
use crate::{Task, spawn};

const EXCHANGE_DEADLINE: Duration = Duration::from_secs(10);
const BACKLOG: u32 = 128;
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
    /// Starts serving. Port 0 picks a free one, and `[::]` is every address of both families.
    pub async fn bind(address: SocketAddr, metrics: Metrics) -> io::Result<Self> {
        let listener = listen(address, TcpSocket::new_v6).await?;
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

/// The kubelet probes the pod's own address, which may be of either family.
async fn listen(
    address: SocketAddr,
    ipv6_socket: fn() -> io::Result<TcpSocket>,
) -> io::Result<TcpListener> {
    if address.ip() != Ipv6Addr::UNSPECIFIED {
        return TcpListener::bind(address).await;
    }
    let both = ipv6_socket().and_then(|socket| {
        SockRef::from(&socket).set_only_v6(false)?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    });
    match both {
        // This machine has no IPv6.
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        listening => listening,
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

#[cfg(test)]
mod tests {
    use tokio::net::TcpStream;

    use super::*;

    const EVERY_ADDRESS: SocketAddr =
        SocketAddr::new(std::net::IpAddr::V6(Ipv6Addr::UNSPECIFIED), 0);

    #[tokio::test]
    async fn every_address_means_both_families() {
        let listener = listen(EVERY_ADDRESS, TcpSocket::new_v6).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
        if TcpListener::bind("[::1]:0").await.is_ok() {
            TcpStream::connect((Ipv6Addr::LOCALHOST, port)).await.unwrap();
        }
        let again = listen((Ipv6Addr::UNSPECIFIED, port).into(), TcpSocket::new_v6).await;
        assert_eq!(again.unwrap_err().kind(), io::ErrorKind::AddrInUse);
    }

    #[tokio::test]
    async fn a_machine_without_ipv6_listens_on_ipv4() {
        let listener = listen(EVERY_ADDRESS, || Err(io::ErrorKind::Unsupported.into())).await;
        assert_eq!(listener.unwrap().local_addr().unwrap().ip(), Ipv4Addr::UNSPECIFIED);
    }
}
