//! The HTTP server that clients reach in place of moto.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue};
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::form_urlencoded;

use super::call::{Call, Input};
use super::fault::Faults;
use super::login::Logins;
use super::moto::Moto;
use super::wire::{Answer, Service};

/// What the server's thread shares with its owner.
pub(super) struct Front {
    pub(super) moto: Moto,
    pub(super) logins: Logins,
    pub(super) faults: Mutex<Faults>,
    pub(super) calls: Mutex<Vec<Call>>,
}

impl Front {
    pub(super) fn new(moto: Moto) -> Self {
        Self { moto, logins: Logins::default(), faults: Mutex::default(), calls: Mutex::default() }
    }

    /// Serves one connection. Its errors are the client's to notice.
    pub(super) async fn serve(self: Arc<Self>, stream: TcpStream) {
        let service = service_fn(|request| self.respond(request));
        let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    }

    async fn respond(
        &self,
        request: Request<Incoming>,
    ) -> Result<Response<Full<Bytes>>, Infallible> {
        let mut call = Call::default();
        let answer = self.answer(request, &mut call).await.unwrap_or_else(|error| {
            let message = format!("{error:#}");
            Answer::json_error(StatusCode::INTERNAL_SERVER_ERROR, "InternalFailure", &message)
        });
        call.succeeded = answer.status.is_success();
        self.calls.lock().push(call);

        let kind = if answer.is_xml() { "text/xml" } else { "application/x-amz-json-1.1" };
        let mut response = Response::new(Full::new(Bytes::from(answer.body)));
        *response.status_mut() = answer.status;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        Ok(response)
    }

    /// Answers a request, and describes it in `call`.
    async fn answer(&self, request: Request<Incoming>, call: &mut Call) -> Result<Answer> {
        let (request, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        if request.method != Method::POST || request.uri.path() != "/" {
            return Ok(refusal("UnknownOperationException", "Every call is a POST to /"));
        }
        match header(&request.headers, "x-amz-target") {
            Some(target) => self.read(target, &request.headers, body, call).await,
            None => self.log_in(&body, call).await,
        }
    }

    async fn log_in(&self, body: &[u8], call: &mut Call) -> Result<Answer> {
        let form: BTreeMap<String, String> = form_urlencoded::parse(body).into_owned().collect();
        call.operation = form.get("Action").cloned().unwrap_or_default();
        call.caller = form.get("RoleArn").cloned();
        let failure = self.faults.lock().of_login(call);
        match failure {
            Some(failure) => Ok(failure),
            None => self.logins.answer(&self.moto, &form).await,
        }
    }

    async fn read(
        &self,
        target: &str,
        headers: &HeaderMap,
        body: Bytes,
        call: &mut Call,
    ) -> Result<Answer> {
        let Some((service, operation)) = Service::of_target(target) else {
            return Ok(refusal("UnknownOperationException", "The sandbox has no such service"));
        };
        call.operation = operation.to_owned();
        let Ok(input) = serde_json::from_slice::<Input>(&body) else {
            return Ok(refusal("SerializationException", "The body does not fit the operation"));
        };
        call.names = input.names();
        call.decrypted = input.with_decryption;
        let Some(key_id) = access_key_id(headers) else {
            return Ok(refusal("MissingAuthenticationTokenException", "The call is not signed"));
        };
        let holder = self.logins.holders.lock().get(key_id).cloned();
        let ends = holder.as_ref().and_then(|holder| holder.ends);
        call.caller = holder.map(|holder| holder.arn);
        if ends.is_some_and(|ends| ends <= Instant::now()) {
            let message = "The security token included in the request is expired";
            return Ok(refusal("ExpiredTokenException", message));
        }

        let mut answer = self.moto.forward(headers.clone(), body).await?;
        if answer.is_xml() {
            return as_json(&answer);
        }
        // AWS says 400 for a missing secret, so a client must go by the error's type.
        if answer.status == StatusCode::NOT_FOUND {
            answer.status = StatusCode::BAD_REQUEST;
        }
        Ok(self.faults.lock().apply(service, call, &input, answer))
    }
}

/// A refusal by moto's checks, which is XML, as AWS's JSON services give it.
fn as_json(answer: &Answer) -> Result<Answer> {
    let code = match answer.element("Code")? {
        "SignatureDoesNotMatch" => "InvalidSignatureException",
        "InvalidClientTokenId" => "UnrecognizedClientException",
        "AccessDenied" => "AccessDeniedException",
        other => other,
    };
    Ok(refusal(code, answer.element("Message")?))
}

fn refusal(code: &str, message: &str) -> Answer {
    Answer::json_error(StatusCode::BAD_REQUEST, code, message)
}

fn access_key_id(headers: &HeaderMap) -> Option<&str> {
    let (_, credential) = header(headers, "authorization")?.split_once("Credential=")?;
    Some(credential.split_once('/')?.0)
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
