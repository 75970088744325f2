//! `lanyard cluster list`.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::stream::{self, StreamExt, TryStreamExt};
use kube::ResourceExt;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Key;
use lanyard_runtime::command::Output;
use lanyard_runtime::inspect::HubReader;

use super::delivery::{DeliveryState, SecretDelivery};
use super::diagnosis::{self, InventoryCluster, Probing};
use super::hub::Hub;
use super::row::{ClusterList, ClusterRow};
use crate::advice::Advice;
use crate::manager::profile_of;
use crate::route::Route;

/// Each cluster of one `inventory` or of all, with whatever keeps Secrets from reaching it.
pub async fn list(
    hub: &Hub,
    delivery: &impl SecretDelivery,
    inventory: Option<String>,
    probing: Probing,
    output: &dyn Output,
) -> Result<ClusterList> {
    let only = inventory.map(|asked| hub.inventory(Some(asked))).transpose()?;
    let reader = HubReader::new(hub.kube.clone());
    let state = delivery.state(&reader, &hub.scope).await;
    if let Some(why) = reader.unseen().first() {
        output.warning(&format!("STATUS may miss what SyncedSecrets report: {why}"));
    }
    let is_asked = |key: &Key| only.as_ref().is_none_or(|only| *only == key.namespace);
    Ok(ClusterList(observe(hub, is_asked, &state, probing).await?))
}

async fn observe(
    hub: &Hub,
    is_asked: impl Fn(&Key) -> bool,
    state: &DeliveryState,
    probing: Probing,
) -> Result<Vec<ClusterRow>> {
    let advice = |profile: &Key| hub.advice(hub.entry(profile.clone()), None);
    let secrets = hub.credentials().await?;
    // A credential whose profile is missing still opens its cluster, so it is shown too.
    let orphans = secrets
        .iter()
        .filter_map(|secret| Some((profile_of(secret, &hub.scope.inventory)?, secret)));
    let mut rows = BTreeMap::from_iter(orphans.map(|(key, secret)| {
        (key.clone(), ClusterRow::orphan(key.clone(), secret, &advice(&key)))
    }));
    rows.retain(|key, _| is_asked(key));
    let labelled =
        BTreeMap::from_iter(secrets.into_iter().map(|secret| (secret.name_any(), secret)));

    let row = async |profile: &ClusterProfile| {
        let own =
            |route: Route| route.namespace(&hub.instance.namespace, &[]).map(drop).map(|()| route);
        let route = Route::of(profile).and_then(own);
        let secret = match &route {
            Ok(route) if labelled.contains_key(&route.credential) => {
                labelled.get(&route.credential).cloned()
            }
            Ok(route) => hub.secret_of(route).await?,
            Err(_) => None,
        };
        let credential = secret.as_ref().map(|secret| &secret.metadata);
        let cluster = InventoryCluster {
            profile,
            advice: Advice::new(hub.entry(Key::of(profile)), Some(profile), credential)
                .on_hub(hub.flags.clone()),
            access: route.clone().ok().zip(secret.as_ref()),
        };
        let row = ClusterRow::routed(&cluster, &route);
        anyhow::Ok((cluster.key(), row.diagnosed(cluster.diagnose(state, probing).await)))
    };
    let profiles = hub.profiles().await?;
    let asked = profiles.readable.iter().filter(|profile| is_asked(&Key::of(*profile)));
    let found: Vec<_> =
        stream::iter(asked).map(row).buffered(diagnosis::CONCURRENCY).try_collect().await?;
    rows.extend(found);
    let unreadable = profiles.unreadable.into_iter().filter(&is_asked);
    rows.extend(
        unreadable.map(|key| (key.clone(), ClusterRow::unreadable(key.clone(), &advice(&key)))),
    );
    Ok(rows.into_values().collect())
}
