//! The map's edges, by what tracing an item asks of them. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::core::ApiResource;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::inspect::Topology;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{AccessKind, AllowedBy, EdgeState, MapEdge, node_id};
use lanyard_stores::below;

/// What each namespace may do. A cluster is written `INVENTORY/NAME`.
pub struct Reaches<'a> {
    pub topology: &'a Topology,
    /// All but the deliveries, by team.
    edges: BTreeMap<&'a str, Vec<&'a MapEdge>>,
    /// The deliveries that are allowed, by team and cluster.
    deliveries: HashMap<&'a str, BTreeMap<&'a str, &'a MapEdge>>,
    labels: HashMap<&'a str, &'a BTreeMap<String, String>>,
}

/// The ID of the node for the Secret at `key`.
pub fn secret_id(key: &Key) -> String {
    node_id("Secret", key)
}

/// The ID of the node for the SecretSource at `key`.
pub fn source_id(key: &Key) -> String {
    node_id("SecretSource", key)
}

fn cluster_in(id: &str) -> Option<&str> {
    below("ClusterProfile", id)
}

impl<'a> Reaches<'a> {
    pub fn new(topology: &'a Topology, all: &'a [MapEdge]) -> Self {
        let (edges, deliveries, labels) = Default::default();
        let mut reaches = Self { topology, edges, deliveries, labels };
        for edge in all {
            let team = edge.team.as_str();
            if edge.access != AccessKind::Deliver {
                reaches.edges.entry(team).or_default().push(edge);
            } else if let Some(cluster) = cluster_in(&edge.target).filter(|_| edge.is_allowed()) {
                reaches.deliveries.entry(team).or_default().insert(cluster, edge);
            }
        }
        let kind = ApiResource::erase::<ClusterProfile>(&());
        for (_, by_namespace) in topology.targets().filter(|(found, _)| **found == kind) {
            for node in by_namespace.values().flatten() {
                reaches.labels.extend(cluster_in(&node.id).map(|cluster| (cluster, &node.labels)));
            }
        }
        reaches
    }

    /// The labels of `cluster`, if its profile was seen.
    pub fn labels(&self, cluster: &str) -> Option<&'a BTreeMap<String, String>> {
        self.labels.get(cluster).copied()
    }

    /// Each namespace with the ID of something that it may read.
    pub fn readers(&self) -> Vec<(&'a str, &'a str)> {
        let all = self.edges.values().flatten().copied();
        let reads = all.filter(|edge| edge.access == AccessKind::Read && edge.is_allowed());
        reads.map(|edge| (edge.team.as_str(), edge.target.as_str())).collect()
    }

    /// Whether an object of `team` asks for `access` to the node `target` in vain.
    pub fn is_refused(&self, team: &str, access: AccessKind, target: &str) -> bool {
        self.edges_of(team).iter().any(|edge| {
            edge.state == EdgeState::Refused && edge.access == access && edge.target == target
        })
    }

    pub fn is_platform(&self, team: &str) -> bool {
        self.edges_of(team).iter().any(|edge| edge.by.contains(&AllowedBy::PlatformNamespace))
    }

    /// The other namespaces that `team` may write into.
    pub fn writable_by(&self, team: &str) -> BTreeSet<String> {
        let writes = self.edges_of(team).iter().filter(|edge| edge.access == AccessKind::Write);
        let allowed = writes.filter(|edge| edge.is_allowed());
        allowed.filter_map(|edge| edge.target.split('/').nth(1)).map(str::to_owned).collect()
    }

    pub fn clusters_of(&self, team: &str) -> BTreeSet<String> {
        let clusters = self.deliveries.get(team).into_iter().flat_map(BTreeMap::keys);
        clusters.map(|cluster| (*cluster).to_owned()).collect()
    }

    /// Whether `team` is granted `cluster`. Of a cluster that was not seen, that is assumed.
    pub fn may_deliver(&self, team: &str, cluster: &str) -> bool {
        self.deliveries.get(team).is_some_and(|clusters| clusters.contains_key(cluster))
            || !self.labels.contains_key(cluster)
    }

    /// The clusters that the SyncedSecret at `key` is granted and selects.
    pub fn selected_by(&self, key: &Key) -> Vec<String> {
        let user = format!("SyncedSecret/{}", key.name);
        let granted = self.deliveries.get(key.namespace.as_str()).into_iter().flatten();
        let selected = granted.filter(|(_, edge)| edge.used_by.contains(&user));
        selected.map(|(cluster, _)| (*cluster).to_owned()).collect()
    }

    fn edges_of(&self, team: &str) -> &[&'a MapEdge] {
        self.edges.get(team).map_or(&[], Vec::as_slice)
    }
}
