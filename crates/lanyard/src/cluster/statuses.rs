//! What an instance's SyncedSecrets ask of its clusters, and what the operator reports on them.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, StreamExt};
use kube::Resource;
use kube::api::ObjectMeta;
use kube::core::{Selector, SelectorExt};
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{
    ClusterSelection, ClustersStatus, DeletionPolicy, FailingCluster, SyncedSecret,
};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::onepassword::OnePasswordItem;
use lanyard_authority::{Coverage, Party};
use lanyard_runtime::scope::{Module, Namespaces};
use lanyard_runtime::{Key, Kind, Scope};
use serde::Deserialize;

use crate::survey::Survey;

/// How many namespaces are read at once.
const WIDTH: usize = 8;

/// As much of a SyncedSecret as is needed here, so that one with an unreadable spec is still seen.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = SyncedSecret)]
pub struct Synced {
    pub metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    pub status: Status,
}

/// The same of a OnePasswordItem.
#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = OnePasswordItem)]
pub struct Item {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Spec {
    clusters: Option<ClusterSelection>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    conditions: Vec<Condition>,
    pub deletion_policy: DeletionPolicy,
    pub clusters: ClustersStatus,
}

/// The SyncedSecrets of one instance, with the grants of its inventories.
#[derive(Default)]
pub struct Statuses {
    pub synced: Vec<Synced>,
    pub grants: Vec<ReferenceGrant>,
}

impl Statuses {
    /// Reads what the caller may. The survey notes the rest.
    pub async fn read(survey: &Survey, scope: &Scope) -> Self {
        let mut found = Self { synced: watched(survey, scope).await, grants: Vec::new() };
        if found.synced.iter().any(|it| it.spec.clusters.is_some()) {
            for inventory in &scope.inventory {
                found.grants.extend(survey.list(Some(inventory)).await.unwrap_or_default());
            }
        }
        found
    }

    /// Whether `synced` is granted the profile at `cluster`, and selects it if it has `labels`.
    pub fn selects(
        &self,
        synced: &Synced,
        cluster: &Key,
        labels: &BTreeMap<String, String>,
    ) -> bool {
        let selection = synced.spec.clusters.as_ref();
        let Some(selection) = selection.filter(|it| it.namespace == cluster.namespace) else {
            return false;
        };
        let (tenant, inventory) = (Key::of(synced).namespace, &cluster.namespace);
        let grants =
            self.grants.iter().filter(|it| it.metadata.namespace.as_ref() == Some(inventory));
        let (from, to) =
            (Party::of::<SyncedSecret>(&tenant), Party::of::<ClusterProfile>(inventory));
        Selector::try_from(selection.selector.clone().unwrap_or_default())
            .is_ok_and(|selector| selector.matches(labels))
            && (tenant == *inventory
                || Coverage::of(grants.map(|it| &it.spec), &from, &to).covers(&cluster.name))
    }

    /// The namespaces from which something is delivered to a cluster with `labels`.
    pub fn namespaces_on(
        &self,
        cluster: &Key,
        labels: &BTreeMap<String, String>,
    ) -> BTreeSet<String> {
        let selecting = self.synced.iter().filter(|it| self.selects(it, cluster, labels));
        selecting.map(|it| Key::of(it).namespace).collect()
    }

    /// Each SyncedSecret that reports a failure on `cluster`, with that failure.
    pub fn failing_on<'a>(
        &'a self,
        cluster: &'a Key,
    ) -> impl Iterator<Item = (Key, &'a FailingCluster)> {
        let there = self.synced.iter().filter(|it| {
            it.spec.clusters.as_ref().is_none_or(|it| it.namespace == cluster.namespace)
        });
        there.flat_map(move |synced| {
            let failing = synced.status.clusters.failing.iter();
            failing.filter(move |it| it.name == cluster.name).map(move |it| (Key::of(synced), it))
        })
    }
}

impl Status {
    /// The condition `Ready`, while it is false.
    pub fn not_ready(&self) -> Option<&Condition> {
        condition::find(&self.conditions, READY).filter(|it| it.status == ConditionStatus::False)
    }
}

/// The objects of one of the secrets module's kinds that the instance serves.
pub async fn watched<K: Kind>(survey: &Survey, scope: &Scope) -> Vec<K> {
    let places = match &scope.watch {
        _ if !scope.modules.contains(&Module::Secrets) => Vec::new(),
        Namespaces::All => vec![None],
        Namespaces::Only(listed) => listed.iter().map(|it| Some(it.as_str())).collect(),
    };
    let lists = stream::iter(places).map(|place| survey.list::<K>(place)).buffered(WIDTH);
    lists.flat_map(|list| stream::iter(list.unwrap_or_default())).collect().await
}

#[cfg(test)]
pub mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A SyncedSecret `db` in each namespace, which selects `env=prod`. Only `a` and `b` have a grant.
    pub fn statuses(namespaces: &[(&str, Value)]) -> Statuses {
        let synced = namespaces.iter().map(|(namespace, status)| {
            let clusters = json!({"namespace": "fleet", "selector": {"matchLabels": {"env": "prod"}}});
            let metadata = json!({"name": "db", "namespace": namespace});
            json!({"metadata": metadata, "spec": {"from": 7, "clusters": clusters}, "status": status})
        });
        let from = ["a", "b"]
            .map(|it| json!({"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": it}));
        let to = json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"}]);
        let grant = json!({"metadata": {"namespace": "fleet"}, "spec": {"from": from, "to": to}});
        Statuses {
            synced: synced.map(|it| serde_json::from_value(it).unwrap()).collect(),
            grants: vec![serde_json::from_value(grant).unwrap()],
        }
    }

    #[test]
    fn a_cluster_gets_what_selects_it_and_is_granted_it() {
        let statuses = statuses(&[("a", json!({})), ("ungranted", json!({}))]);
        for (inventory, env, expected) in
            [("fleet", "prod", 1), ("fleet", "test", 0), ("lab", "prod", 0)]
        {
            let labels = [("env".to_owned(), env.to_owned())].into();
            let found = statuses.namespaces_on(&Key::new(inventory, "east"), &labels);
            assert_eq!(Vec::from_iter(found), ["a"][..expected], "{inventory} {env}");
        }
    }
}
