//! A session as kube's own client, for other controllers.

use futures::TryStreamExt;
use http::header::UPGRADE;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube::client::Body;
use tower::BoxError;

use super::caller::{Caller, Transport};
use super::patience::Patience;
use super::session::Session;
use crate::Fault;

type AnyBody = UnsyncBoxBody<bytes::Bytes, BoxError>;

/// The client shares the session's credential and connections. Its calls have no deadlines.
impl From<Session> for kube::Client {
    fn from(session: Session) -> Self {
        Self::new(tower::service_fn(move |request| send(session.clone(), request)), "default")
    }
}

async fn send(
    session: Session,
    request: http::Request<Body>,
) -> Result<http::Response<AnyBody>, BoxError> {
    // `exec`, `attach` and `port-forward` take over an HTTP/1.1 connection.
    if request.headers().contains_key(UPGRADE) {
        let client = kube::Client::try_from(session.config().await?)?;
        let response = client.send(request).await?;
        return Ok(response.map(|body| body.map_err(BoxError::from).boxed_unsync()));
    }
    let (head, body) = request.into_parts();
    let request = http::Request::from_parts(head, body.collect_bytes().await?);
    match Caller::new(Transport::Session(session)).send(request, Patience::UNLIMITED).await {
        Ok(response) => Ok(response.map(|chunks| {
            let frames = chunks.map_ok(Frame::data).err_into::<BoxError>();
            StreamBody::new(frames).boxed_unsync()
        })),
        Err(Fault::Credential(problem)) => Err(problem.into()),
        Err(fault) => Err(fault.into()),
    }
}
