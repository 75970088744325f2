//! Calls to one API server.
//!
//! kube's own `Api` has no deadlines, retries for minutes and logs replies that it cannot decode.
//! This client keeps kube's transport and request builders, and does without those three.

mod kind;
mod listing;
mod token_file;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Method};
use http_body_util::{BodyExt, Limited};
use kube::api::{
    DeleteParams, GetParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::client::Body;
use kube::core::{ApiResource, DynamicObject, ListMeta, Request};
use kube::{Config, Resource};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::kind::Built;
pub use self::kind::{AnyMetadata, Kind};
pub(crate) use self::listing::Listing;
use self::token_file::TokenFile;
use crate::fence::Fence;
use crate::{ApiError, Fault, Key};

const DEADLINE: Duration = Duration::from_secs(10);
const PAGE_SIZE: u32 = 250;
const FIELD_MANAGER: &str = "lanyard";

/// Room for a page of the largest objects, and a bound on what a broken server can send.
const REPLY_LIMIT: usize = 384 << 20;

/// A client whose every call has a deadline, and whose changes to objects are conditional.
#[derive(Clone)]
pub struct Kube {
    client: kube::Client,
    token_file: Option<Arc<TokenFile>>,
    fence: Option<Fence>,
    impersonated: Option<HeaderValue>,
}

impl Kube {
    /// A client for the server and identity in `config`. No connection is made yet.
    pub fn new(mut config: Config) -> Result<Self, ApiError> {
        config.default_retry = false;
        let action = format!("set up a client for {}", config.cluster_url);
        let token_file = TokenFile::take_from(&mut config.auth_info)
            .map_err(|why| ApiError { action: action.clone(), fault: Fault::Malformed(why) })?;
        let client = kube::Client::try_from(config).map_err(|error| {
            let fault = match error {
                kube::Error::Auth(_) => Fault::of_transport(&error),
                other => Fault::Malformed(other.to_string()),
            };
            ApiError { action, fault }
        })?;
        Ok(Self { token_file: token_file.map(Arc::new), ..Self::from(client) })
    }

    /// The same client, refusing to write while `fence` is shut.
    pub fn fenced(self, fence: Option<Fence>) -> Self {
        Self { fence, ..self }
    }

    /// The same connection, acting as `user`.
    pub fn impersonating(&self, user: &str) -> Result<Self, ApiError> {
        let header = HeaderValue::from_str(user).map_err(|error| ApiError {
            action: format!("act as {user}"),
            fault: Fault::Malformed(error.to_string()),
        })?;
        Ok(Self { impersonated: Some(header), ..self.clone() })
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
        let mut objects = Vec::new();
        let listing = Listing::of::<K>(resource, &resource.version, namespace, labels);
        self.pages(&listing, |raw| {
            objects.push(decode(raw.get().as_bytes())?);
            Ok(())
        })
        .await?;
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
            .patch_subresource("status", &key.name, &patch_params(), &Patch::Merge(operations))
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
            &patch_params(),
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
        self.call(format!("get {path}"), plain_get(path)).await
    }

    /// Reads a path whose reply is not JSON, such as `/metrics` or `/readyz`.
    pub async fn get_bytes(&self, path: &str) -> Result<bytes::Bytes, ApiError> {
        let reply = self.exchange(plain_get(path)).await;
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

    /// Visits each object of a list, a page at a time, and returns the list's resource version.
    pub(crate) async fn pages(
        &self,
        listing: &Listing,
        mut visit: impl FnMut(&RawValue) -> Result<(), Fault>,
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct Page<'a> {
            metadata: ListMeta,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }

        let failed = |fault| listing.error("list", fault);
        let mut params = ListParams::default().limit(PAGE_SIZE);
        params.label_selector = listing.labels.clone();
        loop {
            let reply = self.exchange(listing.list(&params)).await.map_err(failed)?;
            let page: Page = decode(&reply).map_err(failed)?;
            page.items.into_iter().flatten().try_for_each(&mut visit).map_err(failed)?;
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(page.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Sends a request whose reply goes on arriving. Only its start has a deadline.
    pub(crate) async fn stream(&self, request: Built) -> Result<Body, Fault> {
        within_deadline(self.send(request)).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        action: String,
        request: Built,
    ) -> Result<T, ApiError> {
        let reply = self.exchange(request).await;
        reply.and_then(|reply| decode(&reply)).map_err(|fault| ApiError { action, fault })
    }

    async fn exchange(&self, request: Built) -> Result<bytes::Bytes, Fault> {
        within_deadline(async { collect(self.send(request).await?).await }).await
    }

    async fn send(&self, request: Built) -> Result<Body, Fault> {
        let mut request = request.map_err(|error| Fault::Malformed(error.to_string()))?;
        if let Some(file) = &self.token_file {
            request.headers_mut().insert(http::header::AUTHORIZATION, file.header(Instant::now()));
        }
        if let Some(user) = &self.impersonated {
            request.headers_mut().insert("Impersonate-User", user.clone());
        }
        if request.method() != Method::GET && self.fence.as_ref().is_some_and(Fence::is_shut) {
            return Err(Fault::NotLeader);
        }
        let sent = self.client.send(request.map(Body::from)).await;
        let response = sent.map_err(|error| Fault::of_transport(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        Err(Fault::of_reply(status.as_u16(), &collect(response.into_body()).await?))
    }
}

impl From<kube::Client> for Kube {
    fn from(client: kube::Client) -> Self {
        Self { client, token_file: None, fence: None, impersonated: None }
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

async fn collect(body: Body) -> Result<bytes::Bytes, Fault> {
    let collected = Limited::new(body, REPLY_LIMIT).collect().await;
    let broken = |error| Fault::Unreachable(format!("the API server's reply broke off: {error}"));
    Ok(collected.map_err(broken)?.to_bytes())
}

async fn within_deadline<T>(call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    tokio::time::timeout(DEADLINE, call).await.unwrap_or_else(|_| {
        let seconds = DEADLINE.as_secs();
        Err(Fault::Unreachable(format!("the API server did not answer within {seconds} s")))
    })
}
