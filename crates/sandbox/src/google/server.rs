//! The stand-in's HTTPS server. Google's SDK impersonates over nothing else.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::project::Project;
use super::request::Request;
use crate::listener::Listener;

/// One endpoint on a free port, which stops when it is dropped.
pub(super) struct Server {
    url: String,
    _listener: Listener,
}

impl Server {
    /// It serves the secrets of `location`, or else the global ones.
    pub(super) fn start(
        tls: TlsAcceptor,
        project: Arc<Mutex<Project>>,
        location: Option<&'static str>,
    ) -> Result<Self> {
        let any_port = (Ipv4Addr::LOCALHOST, 0).into();
        let listener = Listener::start("google", any_port, move |stream| {
            serve(stream, tls.clone(), project.clone(), location)
        })?;
        Ok(Self { url: format!("https://{}", listener.address()), _listener: listener })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }
}

/// Serves one connection. Its errors are the client's to notice.
async fn serve(
    stream: TcpStream,
    tls: TlsAcceptor,
    project: Arc<Mutex<Project>>,
    location: Option<&'static str>,
) {
    let Ok(stream) = tls.accept(stream).await else { return };
    let service = service_fn(|request| respond(&project, location, request));
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}

async fn respond(
    project: &Mutex<Project>,
    location: Option<&'static str>,
    request: http::Request<Incoming>,
) -> Result<Response<Full<Bytes>>, hyper::Error> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let Some(request) = Request::parse(&head, body) else {
        let page = "<!DOCTYPE html><title>Error 404 (Not Found)</title>".to_owned();
        return Ok(reply(StatusCode::NOT_FOUND, "text/html", page));
    };
    let answer = project.lock().serve(location, &request);
    let (status, body) = match answer {
        Ok(body) => (StatusCode::OK, body),
        Err(failure) => (failure.status, failure.body),
    };
    Ok(reply(status, "application/json", body.to_string()))
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(Bytes::from(body)));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
