//! Secrets, their copies and the workloads that use them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::{Api, ResourceExt};
use lanyard_api::lanyard::{REVISION, SecretSource, SyncedSecret};
use lanyard_api::onepassword::{LAST_RESTARTED, OnePasswordItem};
use lanyard_runtime::Key;

use crate::example::TEAM;
use crate::soak::conditions::ready;
use crate::soak::marker::{KEY, Marker};
use crate::soak::mistakes::{self, STEADY};
use crate::soak::model::{ClusterName, Model, PINNED, item_name};
use crate::soak::names::{GUEST, STRANGER};
use crate::soak::tenants::{APP, BORROWED, CONNECT, LOGIN, SPREAD};
use crate::soak::waves::STAGED;
use crate::soak::world::World;

/// Succeeds if each cluster has the Secrets that it should, and no others.
pub async fn check(world: &World<'_>, model: &Model) -> Result<()> {
    for site in ClusterName::ALL {
        check_values(world, model, site).await?;
        check_revisions(world, site).await?;
        check_restarts(world, model, site).await?;
    }
    for (item, _) in model.places.iter().enumerate().filter(|(_, selection)| selection.is_some()) {
        ready::<SyncedSecret>(world, TEAM, &item_name(item)).await?;
    }
    for name in [BORROWED, SPREAD].iter().filter(|_| model.withdrawn_at.is_none()) {
        ready::<SyncedSecret>(world, GUEST, name).await?;
    }
    for name in ["vault", CONNECT] {
        ready::<SecretSource>(world, TEAM, name).await?;
    }
    for name in [STEADY, STAGED] {
        ready::<SyncedSecret>(world, TEAM, name).await?;
    }
    ready::<OnePasswordItem>(world, TEAM, LOGIN.0).await
}

async fn check_values(world: &World<'_>, model: &Model, site: ClusterName) -> Result<()> {
    let mut wanted = wanted(model, site);
    for secret in Api::<Secret>::all(world.client(site)).list(&Default::default()).await? {
        let key = Key::of(&secret);
        if ![TEAM, STRANGER, GUEST].contains(&&*key.namespace) || key.name == CONNECT {
            continue;
        }
        let about = format!("Secret {key} on {}", site.name());
        let value = wanted.remove(&key).with_context(|| format!("{about} should be gone"))?;
        let data = secret.data.iter().flatten();
        let data =
            Vec::from_iter(data.map(|(key, value)| (&**key, String::from_utf8_lossy(&value.0))));
        if let Some(value) = value {
            ensure!(
                data == [(KEY, value.to_string().into())],
                "{about} holds {data:?}, not {value}"
            );
        }
    }
    ensure!(wanted.is_empty(), "{} lacks the Secrets {:?}", site.name(), wanted.keys());
    Ok(())
}

/// The Secrets of `site`. One with no value is kept from before a withdrawal, and the sentry
/// bounds what it holds.
fn wanted(model: &Model, site: ClusterName) -> BTreeMap<Key, Option<Marker>> {
    let latest = |owner, item| Some(Marker::new(owner, item, model.versions.items[item]));
    let if_granted = |owner| latest(owner, PINNED).filter(|_| model.withdrawn_at.is_none());
    let mut wanted = BTreeMap::from([
        (Key::new(GUEST, SPREAD), if_granted(GUEST)),
        (Key::new(TEAM, STEADY), Some(mistakes::value())),
        (Key::new(TEAM, STAGED), latest(TEAM, PINNED)),
    ]);
    for (item, selection) in model.places.iter().enumerate() {
        if selection.is_some_and(|selection| selection.covers(site)) {
            wanted.insert(Key::new(TEAM, item_name(item)), latest(TEAM, item));
        }
    }
    if site == ClusterName::Hub {
        wanted.extend([
            (Key::new(TEAM, LOGIN.0), latest(TEAM, LOGIN.1)),
            (Key::new(GUEST, BORROWED), if_granted(TEAM)),
            (Key::new(GUEST, SPREAD), latest(GUEST, PINNED)),
            (Key::new(STRANGER, SPREAD), latest(STRANGER, PINNED)),
        ]);
    }
    wanted
}

/// Each of the team's Secrets carries the revision of its SyncedSecret. One of another kind has none.
async fn check_revisions(world: &World<'_>, site: ClusterName) -> Result<()> {
    let owners = Api::<SyncedSecret>::namespaced(world.client(ClusterName::Hub), TEAM);
    let owners = owners.list(&Default::default()).await?;
    let secrets = Api::<Secret>::namespaced(world.client(site), TEAM);
    for secret in secrets.list(&Default::default()).await? {
        let name = secret.name_any();
        let owner = owners.iter().find(|owner| owner.name_any() == name);
        let wanted = owner.and_then(|owner| owner.status.as_ref()?.revisions.revision);
        let found = secret.annotations().get(REVISION).and_then(|text| text.parse::<u64>().ok());
        ensure!(
            found == wanted && found.is_some() == owner.is_some(),
            "Secret {TEAM}/{name} on {} has revision {found:?}, and its status {wanted:?}",
            site.name()
        );
    }
    Ok(())
}

/// The Deployment has restarted since the last change, and no more often than there were changes.
async fn check_restarts(world: &World<'_>, model: &Model, site: ClusterName) -> Result<()> {
    let about = format!("the Deployment on {}", site.name());
    let deployment = Api::<Deployment>::namespaced(world.client(site), TEAM).get(APP).await?;
    let restarts = deployment.metadata.generation.unwrap_or_default() - 1;
    let changes = model.versions.items[PINNED];
    ensure!(restarts <= changes.into(), "{about} restarted {restarts} times for {changes} changes");

    let template = deployment.spec.and_then(|spec| spec.template.metadata);
    let last = template.and_then(|metadata| metadata.annotations?.remove(LAST_RESTARTED));
    let (last, due) =
        (last.map(|time| time.parse::<Timestamp>()).transpose()?, world.rotated.get());
    ensure!(last >= due, "{about} last restarted at {last:?}, and its Secret changed at {due:?}");
    Ok(())
}
