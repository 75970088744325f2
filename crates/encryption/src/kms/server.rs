//! gRPC on the plugin's socket.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use prost::Message;
use tonic::Status;
use tonic::body::Body;
use tonic_prost::ProstCodec;

use super::error::Error;
use super::plugin::Plugin;
use super::socket::Socket;
use super::wire::{DECRYPT, ENCRYPT, STATUS};

/// The protocol allows 32 KiB of annotations and little else.
const REQUEST_LIMIT: usize = 64 << 10;
const ACCEPT_PAUSE: Duration = Duration::from_secs(1);

impl Plugin {
    /// Answers on `socket` and keeps the token alive, until `stop` ends.
    pub async fn serve(self, socket: Socket, stop: impl Future<Output = ()>) {
        let plugin = Arc::new(self);
        // The first status is for the log, which then shows a wrong setting at once.
        let serving = async {
            _ = tokio::join!(plugin.status(), plugin.keep_token_alive(), accept(&plugin, &socket));
        };
        tokio::select! { () = serving => {}, () = stop => {} }
        drop(socket);
        plugin.give_back_token().await;
    }
}

async fn accept(plugin: &Arc<Plugin>, socket: &Socket) {
    loop {
        match socket.accept().await {
            Ok(stream) => {
                let plugin = plugin.clone();
                let service =
                    hyper::service::service_fn(move |request| route(plugin.clone(), request));
                let builder = http2::Builder::new(TokioExecutor::new());
                tokio::spawn(builder.serve_connection(TokioIo::new(stream), service));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn route(
    plugin: Arc<Plugin>,
    request: http::Request<Incoming>,
) -> Result<http::Response<Body>, Infallible> {
    Ok(match request.uri().path() {
        STATUS => unary(request, |()| plugin.status()).await,
        ENCRYPT => unary(request, |message| plugin.encrypt(message)).await,
        DECRYPT => unary(request, |message| plugin.decrypt(message)).await,
        _ => Status::unimplemented("this plugin speaks KMS v2; set apiVersion: v2").into_http(),
    })
}

async fn unary<Q, R, F>(
    request: http::Request<Incoming>,
    answer: impl Fn(Q) -> F,
) -> http::Response<Body>
where
    Q: Message + Default + 'static,
    R: Message + 'static,
    F: Future<Output = Result<R, Error>>,
{
    let service = tower::service_fn(|request: tonic::Request<Q>| {
        let answer = answer(request.into_inner());
        async { answer.await.map(tonic::Response::new).map_err(Status::from) }
    });
    let grpc = tonic::server::Grpc::new(ProstCodec::<R, Q>::default());
    grpc.max_decoding_message_size(REQUEST_LIMIT).unary(service, request).await
}
