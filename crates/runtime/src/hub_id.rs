//! The hub's ID, which marks the Secrets, accounts and packages that an instance owns.
//!
//! It is kept in a Secret of the instance's namespace, so that a backup of the cluster credentials
//! carries it to a rebuilt hub.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Namespace, Secret};

use crate::names::is_dns_label;
use crate::{ApiError, Fault, Key, Kube, Scope};

/// The name of the Secret.
pub const SECRET: &str = "lanyard-hub-id";

const DATA_KEY: &str = "id";
const ACTION: &str = "learn the hub's ID";

/// The hub's ID for an instance: the stored one, or else the configured one, or else the UID of
/// `kube-system`. A configured ID that differs from the stored one is a [`Fault::Conflict`].
pub async fn hub_id(hub: &Kube, scope: &Scope) -> Result<String, ApiError> {
    choose(hub, scope, stored(hub, &scope.namespace).await?).await
}

async fn choose(hub: &Kube, scope: &Scope, stored: Option<String>) -> Result<String, ApiError> {
    let namespace = &scope.namespace;
    match (stored, scope.hub_id.as_deref()) {
        (Some(stored), Some(configured)) if stored != configured => {
            Err(failure(Fault::Conflict(format!(
                "this instance has the hub ID {stored}, and with {configured} it would own none of \
                 its Secrets, cluster accounts and packages; use {stored} for --hub-id or hubId, \
                 or leave that setting out (Secret {namespace}/{SECRET} holds the ID)"
            ))))
        }
        (Some(stored), _) => Ok(stored),
        (None, Some(configured)) => Ok(configured.to_owned()),
        (None, None) => cluster_uid(hub).await,
    }
}

/// [`hub_id`], which is stored first if it is not yet.
pub async fn store(hub: &Kube, scope: &Scope) -> Result<String, ApiError> {
    let stored = stored(hub, &scope.namespace).await?;
    if stored.is_some() {
        return choose(hub, scope, stored).await;
    }
    let id = choose(hub, scope, None).await?;
    let secret = Secret {
        metadata: Key::new(&scope.namespace, SECRET).metadata(),
        data: Some([(DATA_KEY.to_owned(), ByteString(id.clone().into_bytes()))].into()),
        ..Default::default()
    };
    match hub.create(&secret).await {
        // Another replica was first.
        Err(ApiError { fault: Fault::Conflict(_), .. }) => hub_id(hub, scope).await,
        created => created.map(|_| id),
    }
}

/// The ID that is stored in `namespace`, if any.
pub async fn stored(hub: &Kube, namespace: &str) -> Result<Option<String>, ApiError> {
    let key = Key::new(namespace, SECRET);
    let Some(secret) = hub.get::<Secret>(&key).await? else { return Ok(None) };
    let bytes = secret.data.as_ref().and_then(|data| data.get(DATA_KEY));
    match bytes.and_then(|bytes| str::from_utf8(&bytes.0).ok()).map(str::trim) {
        Some(id) if is_dns_label(id) => Ok(Some(id.to_owned())),
        _ => Err(failure(Fault::Malformed(format!(
            "Secret {key} has no valid ID under the key {DATA_KEY}; restore it from a backup"
        )))),
    }
}

/// The UID of `kube-system`, which tells one cluster from another.
pub async fn cluster_uid(cluster: &Kube) -> Result<String, ApiError> {
    let namespace = cluster.get::<Namespace>(&Key::cluster_scoped("kube-system")).await?;
    namespace.and_then(|namespace| namespace.metadata.uid).ok_or_else(|| ApiError {
        action: "identify the cluster".to_owned(),
        fault: Fault::NotFound("there is no namespace kube-system".to_owned()),
    })
}

fn failure(fault: Fault) -> ApiError {
    ApiError { action: ACTION.to_owned(), fault }
}
