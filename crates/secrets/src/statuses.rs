//! What an instance's SyncedSecrets ask of its clusters, and what the operator reports on them.

use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_access::cluster::{CopyOwner, DeliveryState};
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{
    ClusterGrant, ClusterSelection, ClustersStatus, DeletionPolicy, SyncedSecret,
};
use lanyard_authority::{ClusterAccess, Party};
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::{Key, Kind, Scope};
use serde::Deserialize;

use crate::engine::delivery::selection::selects_cluster;
use crate::flags::MODULE_NAME;
use crate::remote_permissions::remote_permissions;

/// As much of a SyncedSecret as is needed here, so that one with an unreadable spec is still seen.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SyncedSecret)]
pub struct PartialSyncedSecret {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: PartialSpec,
    /// Empty until the operator has reported.
    #[serde(default)]
    pub status: PartialStatus,
}

/// The status of an object of any kind that asks for a Secret.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SyncedSecret)]
pub struct WithStatus {
    metadata: ObjectMeta,
    /// Empty until the operator has reported.
    #[serde(default)]
    pub status: PartialStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct PartialSpec {
    clusters: Option<ClusterSelection>,
}

/// The status of either kind.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PartialStatus {
    conditions: Vec<Condition>,
    deletion_policy: DeletionPolicy,
    /// How its copies on other clusters are doing. A OnePasswordItem has none.
    pub clusters: ClustersStatus,
}

/// The SyncedSecrets of one instance, with the grants of its inventories.
#[derive(Default)]
pub struct Statuses {
    /// From every watched namespace that the user may read.
    pub synced: Vec<PartialSyncedSecret>,
    /// Read only if some SyncedSecret selects clusters.
    pub grants: Vec<ReferenceGrant>,
    /// Likewise.
    pub cluster_grants: Vec<ClusterGrant>,
}

impl Statuses {
    /// Reads what the user may. The `reader` notes the rest.
    pub async fn read(reader: &HubReader, scope: &Scope) -> Self {
        let mut found = Self { synced: watched(reader, scope).await, ..Self::default() };
        if found.synced.iter().any(|synced| synced.spec.clusters.is_some()) {
            for inventory in &scope.inventory {
                found.grants.extend(reader.list(Some(inventory)).await.unwrap_or_default());
                found.cluster_grants.extend(reader.list(Some(inventory)).await.unwrap_or_default());
            }
        }
        found
    }

    /// The same, in the form that the access module judges clusters by.
    pub fn delivery_state(&self) -> DeliveryState {
        let owner = |synced: &PartialSyncedSecret| {
            let key = Key::of(synced);
            let granted = synced.spec.clusters.clone().map(|selection| {
                let (from, place) =
                    (Party::of::<SyncedSecret>(&key.namespace), &selection.namespace);
                let access = ClusterAccess::of(&self.grants, &self.cluster_grants, &from, place);
                (selection, access)
            });
            CopyOwner {
                key,
                inventory: granted.as_ref().map(|(selection, _)| selection.namespace.clone()),
                selects: Box::new(move |cluster, labels| {
                    granted.as_ref().is_some_and(|(selection, access)| {
                        selects_cluster(selection, access, cluster, labels)
                    })
                }),
                deletion_policy: synced.status.deletion_policy,
                clusters: synced.status.clusters.clone(),
            }
        };
        DeliveryState {
            owners: self.synced.iter().map(owner).collect(),
            permissions: remote_permissions(),
        }
    }
}

impl PartialStatus {
    /// The condition `Ready`, while it is false.
    pub fn not_ready(&self) -> Option<&Condition> {
        condition::find(&self.conditions, READY)
            .filter(|ready| ready.status == ConditionStatus::False)
    }
}

/// The objects of one of this module's kinds that the instance serves.
pub async fn watched<K: Kind>(reader: &HubReader, scope: &Scope) -> Vec<K> {
    if scope.runs(MODULE_NAME) { reader.list_in(&scope.watch).await } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_gets_what_selects_it_and_is_granted_it() {
        // The rest of the spec is unreadable, which must not hide the selection.
        let synced = ["a", "b", "ungranted"].map(|namespace| {
            let clusters =
                json!({"namespace": "fleet", "selector": {"matchLabels": {"env": "prod"}}});
            let metadata = json!({"name": "db", "namespace": namespace});
            json!({"metadata": metadata, "spec": {"from": 7, "clusters": clusters}})
        });
        let from = json!([{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": "a"}]);
        let to = json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"}]);
        let grant = json!({"metadata": {"namespace": "fleet"}, "spec": {"from": from, "to": to}});
        let spec = json!({"namespaces": ["b"], "clusterSelector": {"matchLabels": {"pci": "no"}}});
        let by_label = json!({"metadata": {"namespace": "fleet"}, "spec": spec});
        let statuses = Statuses {
            synced: serde_json::from_value(json!(synced)).unwrap(),
            grants: vec![serde_json::from_value(grant).unwrap()],
            cluster_grants: vec![serde_json::from_value(by_label).unwrap()],
        };
        for (inventory, env, pci, expected) in [
            ("fleet", "prod", "no", 2),
            ("fleet", "prod", "yes", 1),
            ("fleet", "test", "no", 0),
            ("lab", "prod", "no", 0),
        ] {
            let labels = [("env", env), ("pci", pci)];
            let labels = labels.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
            let found =
                statuses.delivery_state().namespaces_on(&Key::new(inventory, "east"), &labels);
            assert_eq!(Vec::from_iter(found), ["a", "b"][..expected], "{inventory} {env} {pci}");
        }
    }
}
