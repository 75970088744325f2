//! What an instance's SyncedSecrets ask of its clusters, and what the operator reports on them.

use std::rc::Rc;

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_access::cluster::{CopyOwner, DeliveryState};
use lanyard_access::enrolment::RemotePermissions;
use lanyard_access::restart_policy::WORKLOADS;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{ClusterSelection, ClustersStatus, DeletionPolicy, SyncedSecret};
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::permissions::rule;
use lanyard_runtime::{Key, Kind, Scope};
use serde::Deserialize;

use crate::flags::MODULE_NAME;
use crate::kinds::synced::selects_cluster;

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
}

impl Statuses {
    /// Reads what the user may. The `reader` notes the rest.
    pub async fn read(reader: &HubReader, scope: &Scope) -> Self {
        let mut found = Self { synced: watched(reader, scope).await, grants: Vec::new() };
        if found.synced.iter().any(|synced| synced.spec.clusters.is_some()) {
            for inventory in &scope.inventory {
                found.grants.extend(reader.list(Some(inventory)).await.unwrap_or_default());
            }
        }
        found
    }

    /// The same, in the form that the access module judges clusters by.
    pub fn delivery_state(&self) -> DeliveryState {
        let grants = Rc::<[_]>::from(self.grants.clone());
        let owner = |synced: &PartialSyncedSecret| {
            let (key, selection) = (Key::of(synced), synced.spec.clusters.clone());
            let (tenant, grants) = (key.namespace.clone(), grants.clone());
            CopyOwner {
                key,
                inventory: selection.as_ref().map(|selection| selection.namespace.clone()),
                selects: Box::new(move |cluster, labels| {
                    selection.as_ref().is_some_and(|selection| {
                        selects_cluster(&tenant, selection, cluster, labels, &grants)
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

/// What delivery and restarts need in a namespace of another cluster. A Namespace is read for its
/// auto-restart setting.
pub(crate) fn remote_permissions() -> RemotePermissions {
    let resources = Some(WORKLOADS.map(str::to_owned).into());
    let workloads = PolicyRule { resources, ..rule("apps", "", &["list", "patch"]) };
    RemotePermissions {
        delivery: vec![rule(
            "",
            "secrets",
            &["get", "list", "watch", "create", "update", "delete"],
        )],
        restarts: vec![workloads, rule("", "namespaces", &["get"])],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_gets_what_selects_it_and_is_granted_it() {
        // The rest of the spec is unreadable, which must not hide the selection.
        let synced = ["a", "ungranted"].map(|namespace| {
            let clusters =
                json!({"namespace": "fleet", "selector": {"matchLabels": {"env": "prod"}}});
            let metadata = json!({"name": "db", "namespace": namespace});
            json!({"metadata": metadata, "spec": {"from": 7, "clusters": clusters}})
        });
        let from = json!([{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": "a"}]);
        let to = json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"}]);
        let grant = json!({"metadata": {"namespace": "fleet"}, "spec": {"from": from, "to": to}});
        let statuses = Statuses {
            synced: serde_json::from_value(json!(synced)).unwrap(),
            grants: vec![serde_json::from_value(grant).unwrap()],
        };
        for (inventory, env, expected) in
            [("fleet", "prod", 1), ("fleet", "test", 0), ("lab", "prod", 0)]
        {
            let labels = [("env".to_owned(), env.to_owned())].into();
            let found =
                statuses.delivery_state().namespaces_on(&Key::new(inventory, "east"), &labels);
            assert_eq!(Vec::from_iter(found), ["a"][..expected], "{inventory} {env}");
        }
    }
}
