//! What the stand-ins that speak HTTPS share.

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

/// Serves one connection, and gives `answer` each whole request. Errors are the client's to notice.
pub(crate) async fn serve(
    stream: TcpStream,
    tls: TlsAcceptor,
    answer: impl Fn(&Parts, Bytes) -> Response<Full<Bytes>>,
) {
    let Ok(stream) = tls.accept(stream).await else { return };
    let answer = &answer;
    let service = service_fn(move |request: Request<Incoming>| async move {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        Ok::<_, hyper::Error>(answer(&head, body))
    });
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
}
