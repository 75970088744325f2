//! Ordinary mistakes, each of which is made to one SyncedSecret and must cost it nothing.

use anyhow::Result;
use kube::Api;
use kube::api::{Patch, PatchParams};
use kube::core::{ApiResource, DynamicObject};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_runtime::Key;
use serde_json::{Value, json};

use super::idempotent;
use super::marker::{KEY, Marker};
use super::model::{ClusterName, Mistake, PINNED};
use super::world::World;
use crate::example::{INVENTORY, TEAM};

/// The SyncedSecret, its item and its Secrets, which must never be deleted or lose their value.
pub const STEADY: &str = "steady";

/// A second profile for east.
const TWIN: &str = "east-renamed";

/// The one value of its item.
pub fn value() -> Marker {
    Marker::new(TEAM, PINNED, 0)
}

/// Makes `mistake`, and corrects every other. It can be repeated.
pub async fn make_only(world: &World<'_>, mistake: Option<Mistake>) -> Result<()> {
    let is = |wanted| mistake == Some(wanted);
    let hub = world.client(ClusterName::Hub);
    let pairs = if is(Mistake::EmptyItem) { json!({}) } else { json!({KEY: value().to_string()}) };
    world.servers.vault.put("secret", &format!("{TEAM}/{STEADY}"), &pairs).await?;

    let profiles = Api::<ClusterProfile>::namespaced(hub.clone(), INVENTORY);
    if is(Mistake::SecondProfile) {
        let east = profiles.get(ClusterName::East.name()).await?;
        let twin = json!({
            "apiVersion": "multicluster.x-k8s.io/v1alpha1",
            "kind": "ClusterProfile",
            "metadata": {"namespace": INVENTORY, "name": TWIN, "labels": {"tier": "prod"}},
            "spec": {"clusterManager": {"name": "git"}},
        });
        world.servers.hub.apply(&twin.to_string()).await?;
        let status = Patch::Merge(
            json!({"status": {"accessProviders": east.status.unwrap_or_default().access_providers}}),
        );
        profiles.patch_status(TWIN, &PatchParams::default(), &status).await?;
    }
    for (site, wrong) in
        [(ClusterName::East, Mistake::SecondProfile), (ClusterName::West, Mistake::Label)]
    {
        let labels =
            json!({"metadata": {"labels": {"tier": if is(wrong) { "old" } else { "prod" }}}});
        profiles.patch(site.name(), &PatchParams::default(), &Patch::Merge(labels)).await?;
    }
    if !is(Mistake::SecondProfile) {
        idempotent::delete(&profiles, TWIN).await?;
    }

    world
        .servers
        .hub
        .apply(&manifest(if is(Mistake::Selector) { "production" } else { "prod" }).to_string())
        .await?;
    if is(Mistake::Undecodable) {
        // The API server takes this for an integer, and passes it on as it is.
        let from =
            json!([{"sourceRef": {"name": "vault"}, "path": STEADY, "version": 1.000_000_000_1}]);
        let api = Api::<DynamicObject>::namespaced_with(
            hub,
            TEAM,
            &ApiResource::erase::<SyncedSecret>(&()),
        );
        api.patch(STEADY, &PatchParams::default(), &Patch::Merge(json!({"spec": {"from": from}})))
            .await?;
    }
    if is(Mistake::AddWithoutFlags) {
        let remote = format!(
            "--remote-kubeconfig={}",
            world.servers.kubeconfig(ClusterName::East).display()
        );
        let add = ["cluster", "add", ClusterName::East.name(), &remote, "--namespaces", TEAM];
        world.hub_operators.instance.admin(&add).await?.success()?;
    }
    Ok(())
}

fn manifest(tier: &str) -> Value {
    let spec = json!({
        "from": [{"sourceRef": {"name": "vault"}, "path": STEADY}],
        "target": {"removalDelay": "1h"},
        "clusters": {"namespace": INVENTORY, "selector": {"matchLabels": {"tier": tier}}},
    });
    let metadata = Key::new(TEAM, STEADY).metadata();
    json!({"apiVersion": "lanyard.dev/v1alpha1", "kind": "SyncedSecret", "metadata": metadata, "spec": spec})
}
