//! The stand-in's HTTPS server. Google's SDK impersonates over nothing else.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::request::Parts;
use http::{Response, StatusCode};
use http_body_util::Full;
use parking_lot::Mutex;
use tokio_rustls::TlsAcceptor;

use super::project::Project;
use super::request::Request;
use crate::https;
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
            let project = project.clone();
            https::serve(stream, tls.clone(), move |head, body| {
                respond(&project, location, head, body)
            })
        })?;
        Ok(Self { url: format!("https://{}", listener.address()), _listener: listener })
    }

    pub(super) fn url(&self) -> &str {
        &self.url
    }
}

fn respond(
    project: &Mutex<Project>,
    location: Option<&'static str>,
    head: &Parts,
    body: Bytes,
) -> Response<Full<Bytes>> {
    let Some(request) = Request::parse(head, body) else {
        let page = "<!DOCTYPE html><title>Error 404 (Not Found)</title>".to_owned();
        return reply(StatusCode::NOT_FOUND, "text/html", page);
    };
    let answer = project.lock().serve(location, &request);
    let (status, body) = match answer {
        Ok(body) => (StatusCode::OK, body),
        Err(failure) => (failure.status, failure.body),
    };
    reply(status, "application/json", body.to_string())
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(Bytes::from(body)));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
