//! The part of Kubernetes' API that the operator asks of a member cluster.
//!
//! Any namespace takes a Secret, though only those that were added are listed. None has a workload.
//! Whatever else is asked is refused and noted, so that the benchmark fails.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, StreamExt};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::member::Member;
use crate::object;
use crate::refusal::Refusal;
use crate::request::Options;
use crate::store::Store;

/// For a watch that asks for no end.
const LONGEST_WATCH: Duration = Duration::from_mins(30);

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

pub fn answer(member: &Member, head: &Parts, body: &[u8]) -> Reply {
    let mut reply = route(member, head, body).unwrap_or_else(|refusal| {
        if refusal == Refusal::Unsupported {
            member.traffic.lock().unsupported = Some(format!("{} {}", head.method, head.uri));
        }
        whole(refusal.code(), refusal.status(head.uri.path()).to_string())
    });
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}

fn route(member: &Member, head: &Parts, body: &[u8]) -> Result<Reply, Refusal> {
    let token = head.headers.get(AUTHORIZATION).map(HeaderValue::as_bytes);
    if token.and_then(|token| token.strip_prefix(b"Bearer "))
        != Some(member.identity.token.as_bytes())
    {
        return Err(Refusal::Unauthorized);
    }
    let segments = Vec::from_iter(head.uri.path().split('/').skip(1));
    match segments[..] {
        ["readyz" | "livez"] => return Ok(whole(StatusCode::OK, "ok")),
        ["version"] => return Ok(whole(StatusCode::OK, r#"{"gitVersion":"v1.34.0"}"#)),
        _ => member.traffic.lock().requests += 1,
    }
    let (group, rest) = match segments[..] {
        ["apis", "authorization.k8s.io", "v1", "selfsubjectaccessreviews"] => {
            return review(member, serde_json::from_slice(body)?);
        }
        ["api", "v1", ref rest @ ..] => ("", rest),
        ["apis", group, "v1", ref rest @ ..] => (group, rest),
        _ => return Err(Refusal::Unsupported),
    };
    let (namespace, rest) = match *rest {
        ["namespaces", namespace, ref rest @ ..] => (Some(namespace), rest),
        _ => (None, rest),
    };
    member.traffic.lock().writes += usize::from(head.method != Method::GET);
    if !member.allows(namespace) {
        return Err(Refusal::Forbidden);
    }
    let options = Options::of(head)?;
    match (&head.method, group, namespace, rest) {
        (&Method::GET, "", _, ["secrets"]) => list_or_watch(&member.secrets, namespace, &options),
        (&Method::GET, "", None, ["namespaces"]) => {
            list_or_watch(&member.namespaces, None, &options)
        }
        (&Method::GET, "", Some(name), []) => {
            let found = member.namespaces.lock().get(&(String::new(), name.to_owned()))?;
            Ok(whole(StatusCode::OK, found.bytes(options.form)?))
        }
        (&Method::POST, "", Some(namespace), ["secrets"]) => {
            let object: Value = serde_json::from_slice(body)?;
            let name = object["metadata"]["name"].as_str().ok_or(Refusal::Unsupported)?;
            let key = (namespace.to_owned(), name.to_owned());
            let created = member.secrets.lock().create(key, object)?;
            Ok(whole(StatusCode::CREATED, created.bytes(options.form)?))
        }
        (method, "", Some(namespace), ["secrets", name]) => {
            let (key, mut store) =
                ((namespace.to_owned(), (*name).to_owned()), member.secrets.lock());
            let body = || serde_json::from_slice::<Value>(body);
            let secret = match *method {
                Method::GET => store.get(&key),
                Method::PUT => store.replace(key, body()?),
                Method::PATCH if is_merge_patch(head) => {
                    let mut patched = store.get(&key)?.parsed()?;
                    object::merge(&mut patched, body()?);
                    store.replace(key, patched)
                }
                Method::DELETE => store.delete(key, &body()?["preconditions"]),
                _ => Err(Refusal::Unsupported),
            };
            Ok(whole(StatusCode::OK, secret?.bytes(options.form)?))
        }
        (&Method::GET, "apps", _, ["deployments" | "statefulsets" | "daemonsets"])
            if !options.is_watch =>
        {
            Ok(whole(StatusCode::OK, r#"{"metadata":{"resourceVersion":"1"},"items":[]}"#))
        }
        _ => Err(Refusal::Unsupported),
    }
}

fn list_or_watch(
    store: &Mutex<Store>,
    namespace: Option<&str>,
    options: &Options,
) -> Result<Reply, Refusal> {
    if !options.is_watch {
        return Ok(whole(StatusCode::OK, store.lock().list(namespace, options)?));
    }
    let mut lines = store.lock().watch(namespace, options)?;
    let lines = stream::poll_fn(move |context| lines.poll_recv(context));
    let lines = lines.take_until(sleep(options.timeout.unwrap_or(LONGEST_WATCH)));
    let frames = lines.map(|line| Ok(Frame::data(line)));
    Ok(Response::new(StreamBody::new(frames).boxed_unsync()))
}

fn review(member: &Member, mut review: Value) -> Result<Reply, Refusal> {
    let attributes = review["spec"].get("resourceAttributes").ok_or(Refusal::Unsupported)?;
    let allowed = member.allows(attributes["namespace"].as_str());
    review["status"] = json!({"allowed": allowed});
    Ok(whole(StatusCode::CREATED, review.to_string()))
}

fn is_merge_patch(head: &Parts) -> bool {
    head.headers.get(CONTENT_TYPE).is_some_and(|type_| type_ == "application/merge-patch+json")
}

fn whole(code: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).boxed_unsync());
    *reply.status_mut() = code;
    reply
}
