//! Calls to one API server.
//!
//! kube's own `Api` has no deadlines, retries for minutes and logs replies that it cannot decode, and
//! its transport opens a connection for each watch. This client keeps kube's request builders and its
//! reading of a kubeconfig.
//!
//! ```text
//! Kube -> caller -> session -> server -> pool -> http2 or http1 -> dial
//!         deadlines  a fresh   URL and   room for  one connection,  TCP, proxy
//!         repeats    credential headers  a stream  and its checks   and TLS
//! ```

mod caller;
mod dial;
mod gate;
mod heartbeat;
mod http1;
mod http2;
mod kind;
mod library;
mod listing;
mod page;
mod page_size;
mod patience;
mod plugin;
mod pool;
mod server;
mod session;
mod token_file;
mod wire;

use std::sync::Arc;

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use http::{HeaderValue, Method};
use kube::api::{
    DeleteParams, GetParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{ApiResource, DynamicObject, Request};
use kube::{Config, Resource};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use self::caller::{Caller, Transport};
use self::kind::Built;
pub use self::kind::{AnyMetadata, Kind};
pub(crate) use self::listing::Listing;
use self::patience::Patience;
use self::plugin::Plugin;
use self::server::{Lane, Server};
pub use self::session::{Login, Session};
pub(crate) use self::wire::Chunks;
use crate::fence::Fence;
use crate::{ApiError, Fault, Key};

const FIELD_MANAGER: &str = "lanyard";

/// The field manager of an operator's writes of status is this, and then its instance's name.
pub(crate) const STATUS_MANAGER_PREFIX: &str = "lanyard.dev/";

/// A client whose every call has a deadline, and whose changes to objects are conditional. Its clones
/// share its connections.
#[derive(Clone)]
pub struct Kube(Caller);

impl Kube {
    /// A client for the server and identity in `config`. An exec plugin is run, and no connection is
    /// made yet.
    pub fn new(mut config: Config) -> Result<Self, ApiError> {
        let action = format!("set up a client for {}", config.cluster_url);
        let made = match Plugin::take_from(&mut config.auth_info) {
            Some(plugin) => plugin.session(config).map(Self::from).map_err(Fault::Credential),
            None => Server::new(config).map(Self::to),
        };
        made.map_err(|fault| ApiError { action, fault })
    }

    /// The same client, whose writes are refused or cancelled once `fence` is shut.
    pub fn fenced(self, fence: Option<Fence>) -> Self {
        Self(Caller { fence, ..self.0 })
    }

    /// The same client, whose connections are opened without waiting for other servers'. This is for
    /// the operator's hub.
    pub fn urgent(self) -> Self {
        Self(Caller { lane: Lane::Urgent, ..self.0 })
    }

    /// The same client, whose writes of status name `instance` in the object's managed fields. An
    /// instance with a selector thus tells a status of its own from another's.
    pub fn reporting_as(self, instance: &str) -> Self {
        let status_manager = Some(format!("{STATUS_MANAGER_PREFIX}{instance}").into());
        Self(Caller { status_manager, ..self.0 })
    }

    /// The same connection, acting as `user`.
    pub fn impersonating(&self, user: &str) -> Result<Self, ApiError> {
        let header = HeaderValue::from_str(user).map_err(|error| ApiError {
            action: format!("act as {user}"),
            fault: Fault::Malformed(error.to_string()),
        })?;
        Ok(Self(Caller { impersonated: Some(header), ..self.0.clone() }))
    }

    /// Reads an object. `None` means that the server serves the kind and has no such object.
    pub async fn get<K: Kind>(&self, key: &Key) -> Result<Option<K>, ApiError> {
        self.get_as(&ApiResource::erase::<K>(&()), key).await
    }

    /// Reads all objects of a kind that match a label selector, in one namespace or in all.
    pub async fn list<K: Kind>(
        &self,
        namespace: Option<&str>,
        labels: &str,
    ) -> Result<Vec<K>, ApiError> {
        self.list_as(&ApiResource::erase::<K>(&()), namespace, labels).await
    }

    /// [`Kube::get`] for an object whose kind is known only at run time.
    pub async fn get_as<T: DeserializeOwned>(
        &self,
        resource: &ApiResource,
        key: &Key,
    ) -> Result<Option<T>, ApiError> {
        let request = requests(resource, key).get(&key.name, &GetParams::default());
        absent_as_none(self.call(format!("get {} {key}", resource.plural), request).await)
    }

    /// [`Kube::list`] for a kind that is known only at run time, and is read as a `K`.
    pub async fn list_as<K: Kind>(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
        labels: &str,
    ) -> Result<Vec<K>, ApiError> {
        let listing = Listing::of::<K>(resource, &resource.version, namespace, labels);
        let (objects, _) = self.pages(&listing, |json| decode(json).map(Some)).await?;
        Ok(objects)
    }

    /// Creates an object, unless one of its name exists.
    pub async fn create<K: Kind + Serialize>(&self, object: &K) -> Result<K, ApiError> {
        let key = Key::of(object);
        let request = encode(object)
            .and_then(|body| collection::<K>(key.scope()).create(&post_params(), body));
        self.call(action::<K>("create", &key), request).await
    }

    /// Replaces an object, unless it has changed since it was read.
    pub async fn replace<K: Kind + Serialize>(&self, object: &K) -> Result<K, ApiError> {
        let key = Key::of(object);
        let request = encode(object)
            .and_then(|body| collection::<K>(key.scope()).replace(&key.name, &post_params(), body));
        self.call(action::<K>("update", &key), request).await
    }

    /// Replaces a subresource, such as `approval`, unless the object has changed since it was read.
    pub async fn replace_part<K: Kind + Serialize>(
        &self,
        object: &K,
        subresource: &str,
    ) -> Result<K, ApiError> {
        let key = Key::of(object);
        let request = encode(object).and_then(|body| {
            let requests = collection::<K>(key.scope());
            requests.replace_subresource(subresource, &key.name, &post_params(), body)
        });
        self.call(format!("update {}/{subresource} {key}", K::plural(&())), request).await
    }

    /// Replaces the status of `object`, unless the object has changed since it was read.
    pub async fn replace_status<K: Kind>(
        &self,
        object: &K,
        status: &impl Serialize,
    ) -> Result<K, ApiError> {
        let key = Key::of(object);
        let operations = serde_json::json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": object.meta().resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let request = collection::<K>(key.scope())
            .patch_subresource(
                "status",
                &key.name,
                &self.status_params(),
                &Patch::Merge(operations),
            )
            .map(|mut request| {
                let json_patch = HeaderValue::from_static("application/json-patch+json");
                request.headers_mut().insert(http::header::CONTENT_TYPE, json_patch);
                request
            });
        self.call(action::<K>("write the status of", &key), request).await
    }

    /// Sets the conditions of an object that need not be decodable, unless it has changed since
    /// `meta` was read.
    pub async fn set_conditions<K: Kind>(
        &self,
        meta: &ObjectMeta,
        conditions: &[impl Serialize],
    ) -> Result<(), ApiError> {
        self.set_conditions_as(&ApiResource::erase::<K>(&()), meta, conditions).await
    }

    /// [`Kube::set_conditions`] for an object whose kind is known only at run time.
    pub async fn set_conditions_as(
        &self,
        resource: &ApiResource,
        meta: &ObjectMeta,
        conditions: &[impl Serialize],
    ) -> Result<(), ApiError> {
        let key = Key::in_metadata(meta);
        let read =
            ObjectMeta { resource_version: meta.resource_version.clone(), ..Default::default() };
        let changes = serde_json::json!({
            "metadata": read,
            "status": {"conditions": conditions},
        });
        let request = requests(resource, &key).patch_subresource(
            "status",
            &key.name,
            &self.status_params(),
            &Patch::Merge(changes),
        );
        let action = format!("write the status of {} {key}", resource.plural);
        self.call::<IgnoredAny>(action, request).await.map(drop)
    }

    /// Merges `changes` into `object`, unless the object has changed since it was read.
    pub async fn merge<K: Kind>(
        &self,
        object: &K,
        changes: serde_json::Value,
    ) -> Result<K, ApiError> {
        self.merge_as(&ApiResource::erase::<K>(&()), object.meta(), changes).await
    }

    /// [`Kube::merge`] for an object whose kind is known only at run time.
    pub async fn merge_as<T: DeserializeOwned>(
        &self,
        resource: &ApiResource,
        meta: &ObjectMeta,
        mut changes: serde_json::Value,
    ) -> Result<T, ApiError> {
        let key = Key::in_metadata(meta);
        let metadata = changes
            .as_object_mut()
            .map(|root| root.entry("metadata").or_insert(serde_json::json!({})));
        if let Some(serde_json::Value::Object(metadata)) = metadata {
            metadata.insert("resourceVersion".into(), meta.resource_version.clone().into());
        }
        let request =
            requests(resource, &key).patch(&key.name, &patch_params(), &Patch::Merge(changes));
        self.call(format!("patch {} {key}", resource.plural), request).await
    }

    /// Deletes `object`, unless it has changed since it was read. One that is gone is no error.
    pub async fn delete<K: Kind>(&self, object: &K) -> Result<(), ApiError> {
        let key = Key::of(object);
        let preconditions = Preconditions {
            uid: object.meta().uid.clone(),
            resource_version: object.meta().resource_version.clone(),
        };
        let params = DeleteParams::background().preconditions(preconditions);
        let request = collection::<K>(key.scope()).delete(&key.name, &params);
        absent_as_none::<IgnoredAny>(self.call(action::<K>("delete", &key), request).await)
            .map(drop)
    }

    /// Posts `body` to a subresource of the object of kind `K` at `key`.
    pub async fn post<K: Kind, B: Serialize + DeserializeOwned>(
        &self,
        key: &Key,
        subresource: &str,
        body: &B,
    ) -> Result<B, ApiError> {
        let request = encode(body).and_then(|body| {
            collection::<K>(key.scope()).create_subresource(
                subresource,
                &key.name,
                &post_params(),
                body,
            )
        });
        self.call(format!("create {}/{subresource} {key}", K::plural(&())), request).await
    }

    /// Applies an object on the server's side, taking over the fields that it sets.
    ///
    /// This is unconditional, and so for commands that a person runs, never for the operator.
    pub async fn apply<K: Kind + Serialize>(&self, object: &K) -> Result<K, ApiError> {
        self.apply_as(&ApiResource::erase::<K>(&()), &Key::of(object), object).await
    }

    /// [`Kube::apply`] for an object whose kind is known only at run time.
    pub async fn apply_as<T: DeserializeOwned>(
        &self,
        resource: &ApiResource,
        key: &Key,
        object: &impl Serialize,
    ) -> Result<T, ApiError> {
        let body = serde_json::to_value(object).map_err(kube::core::request::Error::SerializeBody);
        let request = body.and_then(|body| {
            requests(resource, key).patch(
                &key.name,
                &PatchParams::apply(FIELD_MANAGER).force(),
                &Patch::Apply(body),
            )
        });
        self.call(format!("apply {} {key}", resource.plural), request).await
    }

    /// Reads a path that is no object's, such as `/version`.
    pub async fn get_path<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        let reply = self.get_bytes(path).await?;
        decode(&reply).map_err(|fault| ApiError { action: format!("get {path}"), fault })
    }

    /// Reads a path whose reply is not JSON, such as `/metrics` or `/readyz`.
    pub async fn get_bytes(&self, path: &str) -> Result<Bytes, ApiError> {
        let reply = self.exchange(plain_get(path), Patience::PROBE).await;
        reply.map_err(|fault| ApiError { action: format!("get {path}"), fault })
    }

    /// Sees that a path such as `/readyz` answers with success.
    pub async fn touch(&self, path: &str) -> Result<(), ApiError> {
        self.get_bytes(path).await.map(drop)
    }

    /// Has the server read an object from etcd, past its cache. One that is gone is no error.
    pub async fn reread(&self, resource: &ApiResource, key: &Key) -> Result<(), ApiError> {
        let request = requests(resource, key).get_metadata(&key.name, &GetParams::default());
        let action = format!("get {} {key}", resource.plural);
        absent_as_none::<IgnoredAny>(self.call(action, request).await).map(drop)
    }

    /// Has the server store an object again, if it is still at `version` and not under the current
    /// key. One that is gone is no error.
    pub async fn rewrite(
        &self,
        resource: &ApiResource,
        key: &Key,
        version: &str,
    ) -> Result<(), ApiError> {
        let request =
            requests(resource, key).patch_metadata(&key.name, &patch_params(), &unchanged(version));
        let action = format!("rewrite {} {key}", resource.plural);
        absent_as_none::<IgnoredAny>(self.call(action, request).await).map(drop)
    }

    /// What [`Kube::rewrite`] would store, after admission and pruning. Nothing is stored.
    pub async fn preview_rewrite<T: DeserializeOwned>(
        &self,
        resource: &ApiResource,
        key: &Key,
        version: &str,
    ) -> Result<Option<T>, ApiError> {
        let params = patch_params().dry_run();
        let request = requests(resource, key).patch(&key.name, &params, &unchanged(version));
        absent_as_none(self.call(format!("rewrite {} {key}", resource.plural), request).await)
    }

    /// What `keep` makes of the JSON of each object of a list, and the list's resource version.
    pub(crate) async fn pages<T>(
        &self,
        listing: &Listing,
        keep: impl FnMut(&[u8]) -> Result<Option<T>, Fault>,
    ) -> Result<(Vec<T>, String), ApiError> {
        Box::pin(listing.read(&self.0, keep)).await.map_err(|fault| listing.error("list", fault))
    }

    /// Sends a request whose reply goes on arriving. Only its start has a deadline.
    pub(crate) async fn stream(&self, request: Built) -> Result<Chunks, Fault> {
        Ok(self.0.call(request, Patience::READ).boxed().await?.into_chunks())
    }

    /// The same client, on a connection that only the lease uses.
    pub(crate) fn for_lease(self) -> Self {
        Self(Caller { lane: Lane::Lease, ..self.0 })
    }

    /// Closes this client's connections, so that its next call gets a new one.
    pub(crate) fn disconnect(&self) {
        self.0.disconnect();
    }

    fn status_params(&self) -> PatchParams {
        let manager = self.0.status_manager.as_deref().unwrap_or(FIELD_MANAGER);
        PatchParams { field_manager: Some(manager.to_owned()), ..Default::default() }
    }

    fn to(server: Server) -> Self {
        Self(Caller::new(Transport::Server(Arc::new(server))))
    }

    async fn call<T: DeserializeOwned>(
        &self,
        action: String,
        request: Built,
    ) -> Result<T, ApiError> {
        let is_read = request.as_ref().is_ok_and(|request| request.method() == Method::GET);
        let patience = if is_read { Patience::READ } else { Patience::WRITE };
        let reply = self.exchange(request, patience).await;
        reply.and_then(|reply| decode(&reply)).map_err(|fault| ApiError { action, fault })
    }

    /// Boxed, so that each of the many tasks that may call is not as large as a call.
    fn exchange(&self, request: Built, patience: Patience) -> BoxFuture<'_, Result<Bytes, Fault>> {
        async move { self.0.call(request, patience).await?.collect().await }.boxed()
    }
}

impl From<Session> for Kube {
    fn from(session: Session) -> Self {
        Self(Caller::new(Transport::Session(session)))
    }
}

impl From<kube::Client> for Kube {
    fn from(client: kube::Client) -> Self {
        Self(Caller::new(Transport::Foreign(client)))
    }
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(|error| Fault::of_decoding(&error))
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, kube::core::request::Error> {
    serde_json::to_vec(object).map_err(kube::core::request::Error::SerializeBody)
}

fn plain_get(path: &str) -> Built {
    http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest)
}

fn collection<K: Kind>(namespace: Option<&str>) -> Request {
    Request::new(K::url_path(&(), namespace))
}

fn requests(resource: &ApiResource, key: &Key) -> Request {
    Request::new(DynamicObject::url_path(resource, key.scope()))
}

fn action<K: Kind>(verb: &str, key: &Key) -> String {
    format!("{verb} {} {key}", K::plural(&()))
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() }
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..Default::default() }
}

/// A patch that changes nothing, and fails unless the object is at `version`.
fn unchanged(version: &str) -> Patch<serde_json::Value> {
    Patch::Merge(serde_json::json!({"metadata": {"resourceVersion": version}}))
}

fn absent_as_none<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(ApiError { fault: Fault::NotFound(_), .. }) => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
