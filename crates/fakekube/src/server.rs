//! The server, and what a test can do to it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http::{Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use kube::Resource;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::objects::Objects;
use crate::request::{Address, Request, Verb};

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// One server. Its clones are the same one.
#[derive(Clone, Default)]
pub struct FakeKube(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    objects: Objects,
    network: Network,
    /// While watches are paused, the last version that they are told of.
    paused_at: Option<usize>,
    injected: Vec<(Verb, String, Injected)>,
    writes: Vec<Write>,
    requests: Vec<Asked>,
    bound: Bound,
    hung: BTreeSet<String>,
    /// Each open watch holds a clone, and ends when this is replaced.
    watches: Arc<()>,
}

/// Where clients may do everything. Elsewhere they may only ask for a review of their access.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Bound {
    /// As by a ClusterRoleBinding.
    #[default]
    Everywhere,
    /// As by a RoleBinding in each of these namespaces.
    In(BTreeSet<String>),
}

/// A request for objects, whatever came of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asked {
    /// What the client wanted.
    pub verb: Verb,
    /// Spelled as in a [`Write`].
    pub resource: String,
    /// Empty for all namespaces.
    pub namespace: String,
}

/// How the server can be reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    /// It answers.
    #[default]
    Up,
    /// Connections are refused, and open watches end.
    Down,
    /// New requests get no answer.
    Silent,
}

/// A failure of one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Injected {
    /// Nothing is changed, and the answer has this HTTP status.
    Status(u16),
    /// The request is carried out, and the connection breaks before the answer.
    LostReply,
}

/// A write that a client made, and that the server carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    /// How the client wrote.
    pub verb: Verb,
    /// The plural name, with the subresource if any, such as `syncedsecrets/status`.
    pub resource: String,
    /// As `namespace/name`.
    pub object: String,
}

#[expect(clippy::unwrap_used, reason = "an object that does not fit its own type is a broken test")]
impl FakeKube {
    /// A client of this server. It must be made inside a Tokio runtime.
    pub fn client(&self) -> kube::Client {
        let server = self.clone();
        kube::Client::new(
            tower::service_fn(move |request| server.clone().serve(request)),
            "default",
        )
    }

    /// Creates or overwrites `object`, with its status, as somebody else would.
    pub fn put<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned>(
        &self,
        object: &K,
    ) -> K {
        let meta = object.meta();
        let address = address::<K>(
            meta.namespace.as_deref().unwrap_or_default(),
            meta.name.as_ref().unwrap(),
        );
        serde_json::from_value(self.change(|state| state.objects.store(&address, json!(object))))
            .unwrap()
    }

    /// The stored object. The namespace of a cluster-scoped one is empty.
    pub fn get<K: Resource<DynamicType = ()> + DeserializeOwned>(
        &self,
        namespace: &str,
        name: &str,
    ) -> Option<K> {
        let state = self.0.state.lock();
        state
            .objects
            .get(&address::<K>(namespace, name))
            .map(|object| K::deserialize(object).unwrap())
    }

    /// Deletes an object as somebody else would, finalizers or not.
    pub fn remove<K: Resource<DynamicType = ()>>(&self, namespace: &str, name: &str) {
        self.change(|state| state.objects.remove(&address::<K>(namespace, name)));
    }

    /// Fails one request with this verb for `resource`, which is spelled as in a [`Write`]. Each call
    /// fails one more.
    pub fn fail_next(&self, verb: Verb, resource: &str, failure: Injected) {
        self.change(|state| state.injected.push((verb, resource.to_owned(), failure)));
    }

    /// Cuts the server off, or brings it back.
    pub fn set_network(&self, network: Network) {
        self.change(|state| state.network = network);
    }

    /// Changes where clients are bound. Open watches go on, as on a real server.
    pub fn bind(&self, bound: Bound) {
        self.change(|state| state.bound = bound);
    }

    /// Gives no answer to any later request in `namespace`.
    pub fn hang(&self, namespace: &str) {
        self.change(|state| state.hung.insert(namespace.to_owned()));
    }

    /// How many watches are open.
    pub fn open_watches(&self) -> usize {
        Arc::strong_count(&self.0.state.lock().watches) - 1
    }

    /// Ends the open watches, as their timeouts would.
    pub fn end_watches(&self) {
        self.change(|state| state.watches = Arc::default());
    }

    /// The clients' requests since the last call, in order.
    pub fn take_requests(&self) -> Vec<Asked> {
        std::mem::take(&mut self.0.state.lock().requests)
    }

    /// Holds back the events of all later changes, so that caches go stale.
    pub fn pause_watches(&self) {
        self.change(|state| state.paused_at = Some(state.objects.version()));
    }

    /// Delivers the events that were held back.
    pub fn resume_watches(&self) {
        self.change(|state| state.paused_at = None);
    }

    /// The clients' writes since the last call, in order.
    pub fn take_writes(&self) -> Vec<Write> {
        self.change(|state| std::mem::take(&mut state.writes))
    }
}

impl FakeKube {
    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.0.state.lock());
        self.0.changed.notify_waiters();
        result
    }

    async fn serve(self, request: http::Request<kube::client::Body>) -> io::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let Some(request) = Request::parse(&head.method, &head.uri, &body) else {
            return self.reach("").await.map(|()| reply(StatusCode::OK, &json!({})));
        };
        let resource = Vec::from_iter(
            [&request.address.resource].into_iter().chain(&request.subresource).cloned(),
        )
        .join("/");
        let Address { namespace, name, .. } = request.address.clone();
        let asked =
            Asked { verb: request.verb, resource: resource.clone(), namespace: namespace.clone() };
        self.0.state.lock().requests.push(asked);
        self.reach(&namespace).await?;
        let injected = self.change(|state| {
            let index = state
                .injected
                .iter()
                .position(|(verb, name, _)| *verb == request.verb && *name == resource)?;
            Some(state.injected.remove(index).2)
        });
        let answer = match injected {
            Some(Injected::Status(code)) => {
                Err(StatusCode::from_u16(code).map_err(io::Error::other)?)
            }
            _ if resource == "selfsubjectaccessreviews" => return Ok(self.review(request.body)),
            _ if !self.is_bound_in(&namespace) => Err(StatusCode::FORBIDDEN),
            _ if request.verb == Verb::Watch => return Ok(Response::new(self.watch(request))),
            _ => self.change(|state| state.objects.answer(&request)),
        };
        if answer.is_ok() && !matches!(request.verb, Verb::Get | Verb::List) {
            let write =
                Write { verb: request.verb, resource, object: format!("{namespace}/{name}") };
            self.change(|state| state.writes.push(write));
        }
        match answer {
            _ if injected == Some(Injected::LostReply) => {
                Err(io::ErrorKind::ConnectionReset.into())
            }
            Ok(object) => Ok(reply(StatusCode::OK, &object)),
            Err(code) => {
                Ok(reply(code, &json!({"message": code.to_string(), "details": {"name": name}})))
            }
        }
    }

    async fn reach(&self, namespace: &str) -> io::Result<()> {
        let (network, is_hung) = {
            let state = self.0.state.lock();
            (state.network, state.hung.contains(namespace))
        };
        match network {
            Network::Up if !is_hung => Ok(()),
            Network::Down => Err(io::ErrorKind::ConnectionRefused.into()),
            Network::Up | Network::Silent => std::future::pending().await,
        }
    }

    fn is_bound_in(&self, namespace: &str) -> bool {
        match &self.0.state.lock().bound {
            Bound::Everywhere => true,
            Bound::In(namespaces) => namespaces.contains(namespace),
        }
    }

    fn review(&self, mut review: Value) -> Response<Body> {
        let namespace = review["spec"]["resourceAttributes"]["namespace"].as_str();
        review["status"] = json!({"allowed": self.is_bound_in(namespace.unwrap_or_default())});
        reply(StatusCode::CREATED, &review)
    }

    fn watch(self, request: Request) -> Body {
        let open = self.0.state.lock().watches.clone();
        let start = (self, request.version, request, open);
        let frames = futures::stream::unfold(start, |(server, seen, request, open)| async move {
            let (lines, seen) = server.next_events(&request, seen, &open).await?;
            Some((Ok(Frame::data(Bytes::from(lines))), (server, seen, request, open)))
        });
        StreamBody::new(frames).boxed_unsync()
    }

    /// Waits for events after the version `seen`, and returns them with the new version.
    async fn next_events(
        &self,
        watch: &Request,
        mut seen: usize,
        open: &Arc<()>,
    ) -> Option<(String, usize)> {
        loop {
            let changed = self.0.changed.notified();
            {
                let state = self.0.state.lock();
                if state.network == Network::Down || !Arc::ptr_eq(open, &state.watches) {
                    return None;
                }
                let until = state.paused_at.unwrap_or(state.objects.version());
                let lines = state.objects.events(watch, seen..until);
                if !lines.is_empty() {
                    return Some((lines, until));
                }
                seen = seen.max(until);
            }
            changed.await;
        }
    }
}

fn address<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> Address {
    Address { resource: K::plural(&()).into(), namespace: namespace.into(), name: name.into() }
}

fn reply(code: StatusCode, body: &Value) -> Response<Body> {
    let mut response = Response::new(Full::from(body.to_string()).boxed_unsync());
    *response.status_mut() = code;
    response
}
