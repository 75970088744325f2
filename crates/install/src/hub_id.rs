//! Keeping the hub ID for as long as anything is marked with it.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::module::{FoundIn, Modules};
use lanyard_runtime::{AnyMetadata, ApiError, Key, Kube, Scope, hub_id, unless_unserved};

use crate::server;

/// Refuses a `wanted` scope with another hub ID, unless the instance owns nothing. Returns the
/// Secret with the old ID, if that must go.
pub async fn check_change(
    modules: &Modules,
    hub: &Kube,
    installed: Option<&Scope>,
    wanted: &Scope,
) -> Result<Option<Secret>> {
    let (old, new) = match (hub_id::stored(hub, &wanted.namespace).await?, installed) {
        (Some(stored), _) => (stored.clone(), wanted.hub_id.clone().unwrap_or(stored)),
        (None, Some(installed)) => (hub_id(hub, installed).await?, hub_id(hub, wanted).await?),
        (None, None) => return Ok(None),
    };
    if old == new {
        return Ok(None);
    }
    if let Some(owned) = first_owned(modules, hub, installed.unwrap_or(wanted), &old).await? {
        bail!(
            "instance {} has the hub ID {old}, which marks what it owns, such as {owned}; with \
             {new} it would own none of that, so pass --hub-id {old}",
            wanted.name
        );
    }
    Ok(hub.get(&Key::new(&wanted.namespace, hub_id::SECRET)).await?)
}

/// Stores the hub ID of an instance that owns something, before its ServiceAccount is deleted.
pub async fn keep(modules: &Modules, hub: &Kube, installed: &Scope) -> Result<(), ApiError> {
    if hub_id::stored(hub, &installed.namespace).await?.is_none()
        && first_owned(modules, hub, installed, &hub_id(hub, installed).await?).await?.is_some()
    {
        hub_id::store(hub, installed).await?;
    }
    Ok(())
}

/// One of the objects that depend on the instance having the hub ID `id`. A module that no longer runs
/// may have left some.
async fn first_owned(
    modules: &Modules,
    hub: &Kube,
    scope: &Scope,
    id: &str,
) -> Result<Option<String>, ApiError> {
    let served = scope.served(&server::namespaces_for(hub, &[scope]).await?);
    for module in modules.all {
        for owned in module.owns {
            let namespace = (owned.found_in == FoundIn::OwnNamespace).then_some(&*scope.namespace);
            let listed = hub
                .list_as::<AnyMetadata>(&(owned.kind)(), namespace, &(owned.labels)(scope, id))
                .await;
            let counts = |key: &Key| {
                owned.found_in != FoundIn::WatchedNamespaces
                    || (scope.runs(module) && served.contains(&key.namespace))
            };
            if let Some(key) = unless_unserved(listed)?.iter().map(Key::of).find(counts) {
                return Ok(Some(format!("{} {key}", owned.noun)));
            }
        }
    }
    Ok(None)
}
