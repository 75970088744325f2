//! Keeping the hub ID for as long as anything is marked with it.

use anyhow::{Result, bail};
use k8s_openapi::api::core::v1::Secret;
use kube::core::PartialObjectMeta;
use lanyard_access::credential::CLUSTER_LABEL;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_api::porch::PackageVariant;
use lanyard_runtime::scope::Module;
use lanyard_runtime::{ApiError, Key, Kind, Kube, Scope, hub_id, unless_unserved};

/// Refuses a `wanted` scope with another hub ID, unless the instance owns nothing. Returns the
/// Secret with the old ID, if that must go.
pub async fn check_hub_id(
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
    if let Some(owned) = first_owned(hub, installed.unwrap_or(wanted), &old).await? {
        bail!(
            "instance {} has the hub ID {old}, which marks what it owns, such as {owned}; with \
             {new} it would own none of that, so pass --hub-id {old}",
            wanted.name
        );
    }
    Ok(hub.get(&Key::new(&wanted.namespace, hub_id::SECRET)).await?)
}

/// Stores the hub ID of an instance that owns something, before its ServiceAccount is deleted.
pub async fn keep_hub_id(hub: &Kube, installed: &Scope) -> Result<(), ApiError> {
    if hub_id::stored(hub, &installed.namespace).await?.is_none()
        && first_owned(hub, installed, &hub_id(hub, installed).await?).await?.is_some()
    {
        hub_id::store(hub, installed).await?;
    }
    Ok(())
}

/// One of the objects that depend on the instance having the hub ID `id`.
async fn first_owned(hub: &Kube, scope: &Scope, id: &str) -> Result<Option<String>, ApiError> {
    let (own, secrets) =
        (Some(&*scope.namespace), lanyard_secrets::owned_selector(id, &scope.name));
    let mut variants = keys::<PackageVariant>(hub, None, "").await?;
    variants.retain(|it| {
        scope.modules.contains(&Module::Packages) && scope.watch.contains(&it.namespace)
    });
    let kinds = [
        ("Secret", keys::<Secret>(hub, None, &secrets).await?),
        ("the cluster account behind Secret", keys::<Secret>(hub, own, CLUSTER_LABEL).await?),
        ("the copies in DeliveryRecord", keys::<DeliveryRecord>(hub, own, "").await?),
        ("the package of PackageVariant", variants),
    ];
    Ok(kinds.iter().find_map(|(kind, keys)| Some(format!("{kind} {}", keys.first()?))))
}

async fn keys<K>(hub: &Kube, namespace: Option<&str>, labels: &str) -> Result<Vec<Key>, ApiError>
where
    PartialObjectMeta<K>: Kind,
{
    let objects = unless_unserved(hub.list::<PartialObjectMeta<K>>(namespace, labels).await)?;
    Ok(objects.iter().map(Key::of).collect())
}
