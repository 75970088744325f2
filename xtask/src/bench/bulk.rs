//! Reading and writing many objects.

use std::collections::HashMap;
use std::fmt::Debug;

use anyhow::{Context, Result};
use futures::{TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::{
    ApiResource, DynamicObject, GroupVersionKind, NamespaceResourceScope, Request, TypeMeta,
};
use kube::{Api, Client, Resource, ResourceExt};
use lanyard_runtime::{Key, Kind};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// How many requests are in flight.
pub const WIDTH: usize = 16;

/// A request that is ready to be sent.
pub type Write = http::Request<Vec<u8>>;

/// The requests for objects of kind `K` in `namespace`.
pub fn requests<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Request {
    Request::new(K::url_path(&(), namespace))
}

/// The request that creates `object`.
pub fn create<K: Resource<DynamicType = ()> + Serialize>(object: &K) -> Result<Write> {
    let requests = requests::<K>(object.meta().namespace.as_deref());
    Ok(requests.create(&PostParams::default(), serde_json::to_vec(object)?)?)
}

/// [`create`] for an object of any kind whose plural is regular.
pub fn create_any(object: &Value) -> Result<Write> {
    let kind = GroupVersionKind::try_from(TypeMeta::deserialize(object)?)?;
    let namespace = object["metadata"]["namespace"].as_str();
    let requests = Request::new(DynamicObject::url_path(&ApiResource::from_gvk(&kind), namespace));
    Ok(requests.create(&PostParams::default(), serde_json::to_vec(object)?)?)
}

/// The request that creates a Secret like the operator's `secret`, for `owner` and under its name.
pub fn create_like(secret: &Secret, owner: &impl Resource) -> Result<Write> {
    let mut metadata = ObjectMeta {
        labels: secret.meta().labels.clone(),
        annotations: secret.meta().annotations.clone(),
        owner_references: secret.meta().owner_references.clone(),
        ..Key::of(owner).metadata()
    };
    for reference in metadata.owner_references.iter_mut().flatten() {
        (reference.name, reference.uid) = (owner.name_any(), owner.uid().unwrap_or_default());
    }
    create(&Secret { metadata, ..secret.clone() })
}

/// The request that gives the object at `key` this `status`.
pub fn patch_status<K: Kind>(key: &Key, status: &impl Serialize) -> Result<Write> {
    let patch = Patch::Merge(json!({ "status": status }));
    let requests = requests::<K>(Some(&key.namespace));
    Ok(requests.patch_subresource("status", &key.name, &PatchParams::default(), &patch)?)
}

/// Every object of a kind.
pub async fn list<K: Kind + Clone + Debug>(client: &Client) -> Result<HashMap<Key, K>> {
    by_key(Api::all(client.clone())).await
}

/// Every object of a kind in `namespace`.
pub async fn list_in<K>(client: &Client, namespace: &str) -> Result<HashMap<Key, K>>
where
    K: Kind + Resource<Scope = NamespaceResourceScope> + Clone + Debug,
{
    by_key(Api::namespaced(client.clone(), namespace)).await
}

async fn by_key<K: Kind + Clone + Debug>(api: Api<K>) -> Result<HashMap<Key, K>> {
    let objects = api.list(&ListParams::default()).await?;
    Ok(objects.into_iter().map(|object| (Key::of(&object), object)).collect())
}

/// Sends `writes`, [`WIDTH`] at once. Replies are read but not parsed.
pub async fn send(client: &Client, writes: impl Iterator<Item = Result<Write>>) -> Result<()> {
    let send = async |write| {
        client.request_text(write).await.map(drop).context("the API server refused a write")
    };
    stream::iter(writes).try_for_each_concurrent(WIDTH, send).await
}
