//! A SyncedSecret that takes the pinned item to east, then to west, and last to the hub.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lanyard_runtime::Key;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::marker::Marker;
use super::model::{ClusterName, PINNED, item_name};
use super::world::World;
use crate::example::{INVENTORY, TEAM};

/// Its name, and that of its Secrets. No workload uses them, and nobody edits them.
pub const STAGED: &str = "staged";

const INTERVAL: Duration = Duration::from_millis(500);

/// Each wave is one cluster, which so holds up the rest while it is away.
pub fn manifest() -> Value {
    let waves =
        ClusterName::REMOTE.map(|site| json!({"selector": {"matchLabels": {"site": site.name()}}}));
    let added = json!({"matchExpressions": [{"key": "site", "operator": "Exists"}]});
    let spec = json!({
        "from": [{"sourceRef": {"name": "vault"}, "path": item_name(PINNED)}],
        "clusters": {"namespace": INVENTORY, "selector": added},
        "rollout": {"waves": waves},
    });
    let metadata = Key::new(TEAM, STAGED).metadata();
    json!({"apiVersion": "lanyard.dev/v1alpha1", "kind": "SyncedSecret", "metadata": metadata, "spec": spec})
}

/// Returns only when a cluster has a value that one ahead of it has not had.
pub async fn watch(world: &World<'_>) -> Result<()> {
    loop {
        // Versions only rise, so a change between two reads cannot make a right order look wrong.
        let mut behind: Option<(ClusterName, u32)> = None;
        for site in [ClusterName::Hub, ClusterName::West, ClusterName::East] {
            let Some(version) = version_on(world, site).await else { continue };
            if let Some((later, seen)) = behind {
                let (later, ahead) = (later.name(), site.name());
                ensure!(seen <= version, "{later} got version {seen} of {STAGED} before {ahead}");
            }
            behind = Some((site, version));
        }
        sleep(INTERVAL).await;
    }
}

/// `None` if the cluster is away, or has no copy yet.
async fn version_on(world: &World<'_>, site: ClusterName) -> Option<u32> {
    let secret = Api::<Secret>::namespaced(world.client(site), TEAM).get(STAGED).await.ok()?;
    Marker::all_in(&secret).next().map(|marker| marker.version)
}
