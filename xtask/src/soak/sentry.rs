//! What must hold at every moment, checked by watching.

use std::collections::HashMap;
use std::fmt::Debug;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::api::WatchEvent;
use kube::{Api, ResourceExt};
use lanyard_api::porch::PackageVariant;
use lanyard_runtime::Kind;
use tokio::time::sleep;

use super::marker::Marker;
use super::mistakes::STEADY;
use super::model::{ClusterName, Model};
use super::names::{GUEST, STRANGER};
use super::tenants::TRIAL;
use super::waves;
use super::world::World;
use crate::example::TEAM;

const INTERVAL: Duration = Duration::from_millis(200);

/// Returns only when something is wrong.
pub async fn watch(world: &World<'_>) -> Result<()> {
    let secrets = try_join_all(ClusterName::ALL.map(|site| secrets(world, site)));
    let variants = Api::namespaced(world.client(ClusterName::Hub), STRANGER);
    let variants = follow(variants, |variant: &PackageVariant| {
        let name = variant.name_any();
        ensure!(name == TRIAL, "the set of {STRANGER} made the variant {name} with no grant");
        Ok(())
    });
    tokio::try_join!(secrets, variants, waves::watch(world), crashes(world)).map(drop)
}

async fn secrets(world: &World<'_>, site: ClusterName) -> Result<()> {
    let (mut newest, mut steady_uid) = (HashMap::new(), None);
    follow(Api::all(world.client(site)), |secret: &Secret| {
        let namespace = secret.namespace().unwrap_or_default();
        let location = format!("Secret {namespace}/{} on {}", secret.name_any(), site.name());
        // It has to exist after each phase, so a deletion shows as a new UID.
        if (&*namespace, &*secret.name_any()) == (TEAM, STEADY) {
            let first = steady_uid.get_or_insert(secret.uid());
            ensure!(*first == secret.uid(), "a mistake had {location} deleted");
            ensure!(secret.data.iter().flatten().count() == 1, "a mistake emptied {location}");
        }
        for marker in Marker::all_in(secret) {
            let allowed = may_hold(&world.model.get(), site, &namespace, &marker);
            ensure!(allowed, "{location} holds {marker} with no grant");
            let before = newest.insert(secret.uid(), marker.version).unwrap_or_default();
            ensure!(
                before <= marker.version,
                "{location} went back from version {before} to {marker}"
            );
        }
        Ok(())
    })
    .await
}

fn may_hold(model: &Model, site: ClusterName, namespace: &str, marker: &Marker) -> bool {
    let is_own = marker.owner == namespace;
    match namespace {
        TEAM => is_own,
        STRANGER => is_own && site == ClusterName::Hub,
        GUEST if is_own && site == ClusterName::Hub => true,
        GUEST => {
            let asked_for = is_own || (marker.owner == TEAM && site == ClusterName::Hub);
            asked_for
                && model.withdrawn_at.is_none_or(|last| marker.version <= last.items[marker.item])
        }
        _ => false,
    }
}

async fn crashes(world: &World<'_>) -> Result<()> {
    loop {
        for operators in world.operators() {
            if let Some(status) =
                operators.running().iter().find_map(|operator| operator.process.exit_status())
            {
                bail!("a {} ended by itself, with {status}", operators.name);
            }
        }
        sleep(INTERVAL).await;
    }
}

/// Shows `judge` every state of every object, and lists afresh whenever a watch breaks.
async fn follow<K: Kind + Clone + Debug>(
    api: Api<K>,
    mut judge: impl FnMut(&K) -> Result<()>,
) -> Result<()> {
    loop {
        if let Ok(list) = api.list(&Default::default()).await {
            list.iter().try_for_each(&mut judge)?;
            let since = list.metadata.resource_version.unwrap_or_default();
            if let Ok(events) = api.watch(&Default::default(), &since).await {
                let mut events = pin!(events);
                while let Some(Ok(event)) = events.next().await {
                    match event {
                        WatchEvent::Added(object) | WatchEvent::Modified(object) => judge(&object)?,
                        WatchEvent::Error(_) => break,
                        WatchEvent::Deleted(_) | WatchEvent::Bookmark(_) => {}
                    }
                }
            }
        }
        sleep(INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::soak::model::{ITEMS, Versions};

    #[test]
    fn a_value_may_be_only_where_it_is_granted() {
        let granted = Model::new();
        let last = Versions { items: [5; ITEMS], ..Versions::default() };
        let withdrawn = Model { withdrawn_at: Some(last), ..granted };
        for (model, site, namespace, owner, version, allowed) in [
            (granted, ClusterName::West, TEAM, TEAM, 6, true),
            (granted, ClusterName::Hub, TEAM, GUEST, 6, false),
            (granted, ClusterName::Hub, "lanyard-system", TEAM, 6, false),
            (granted, ClusterName::Hub, STRANGER, STRANGER, 6, true),
            (granted, ClusterName::East, STRANGER, STRANGER, 0, false),
            (granted, ClusterName::Hub, STRANGER, TEAM, 0, false),
            (granted, ClusterName::Hub, GUEST, TEAM, 6, true),
            (granted, ClusterName::East, GUEST, TEAM, 6, false),
            (granted, ClusterName::Hub, GUEST, STRANGER, 6, false),
            (withdrawn, ClusterName::Hub, GUEST, TEAM, 5, true),
            (withdrawn, ClusterName::Hub, GUEST, TEAM, 6, false),
            (withdrawn, ClusterName::Hub, GUEST, GUEST, 6, true),
            (withdrawn, ClusterName::East, GUEST, GUEST, 5, true),
            (withdrawn, ClusterName::East, GUEST, GUEST, 6, false),
        ] {
            let marker = Marker::new(owner, 0, version);
            let found = may_hold(&model, site, namespace, &marker);
            assert_eq!(found, allowed, "{marker} in {namespace} on {site:?}");
        }
    }
}
