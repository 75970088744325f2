//! One HTTP/1.1 connection, for a server or a proxy that offers nothing better.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::header::HOST;
use http::{HeaderValue, Uri};
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{Connection, SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::wire::{Failure, Io, Request, Response, broke_off};
use crate::Fault;

#[derive(Clone)]
pub(super) struct Sender(Arc<Mutex<SendRequest<Full<Bytes>>>>);

/// What moves the connection's bytes. Dropping it closes the connection.
pub(super) struct Driver(Connection<TokioIo<Box<dyn Io>>, Full<Bytes>>);

pub(super) async fn start(io: Box<dyn Io>) -> Result<(Sender, Driver), Fault> {
    let started = handshake(TokioIo::new(io)).await;
    let (requests, connection) = started.map_err(|error| Fault::of_transport(&error))?;
    Ok((Sender(Arc::new(Mutex::new(requests))), Driver(connection)))
}

impl Sender {
    pub async fn send(self, mut request: Request) -> Result<Response, Failure> {
        let whole = std::mem::take(request.uri_mut());
        let host = whole.authority().and_then(|authority| authority.as_str().rsplit('@').next());
        if let Some(host) = host.and_then(|host| HeaderValue::from_str(host).ok()) {
            request.headers_mut().entry(HOST).or_insert(host);
        }
        *request.uri_mut() = whole.path_and_query().cloned().map(Uri::from).unwrap_or_default();

        let mut requests = self.0.lock().await;
        requests
            .ready()
            .await
            .map_err(|error| Failure::Unprocessed(Fault::of_transport(&error)))?;
        match requests.try_send_request(request.map(Full::new)).await {
            Ok(response) => Ok(response
                .map(|body| body.into_data_stream().map_err(|error| broke_off(&error)).boxed())),
            Err(mut failed) => Err(match failed.take_message() {
                Some(_unsent) => Failure::Unprocessed(Fault::of_transport(&failed.into_error())),
                None => Failure::Broken(Fault::of_transport(&failed.into_error())),
            }),
        }
    }
}

impl Driver {
    /// Runs until the connection ends. If that fails a request, the request says why.
    pub async fn run(self) {
        _ = self.0.await;
    }
}
