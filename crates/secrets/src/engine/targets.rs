//! The places that a request selects, each with its wave and its variant of the Secret. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::Key;

use super::per_cluster::ClusterFacts;
use super::request::SecretRequest;

pub struct Targets {
    /// The distinct variants. Unless each cluster has its own value, there is just `None`.
    pub variants: Vec<Option<Arc<ClusterFacts>>>,
    /// Empty if all clusters are treated alike.
    clusters: BTreeMap<Key, Target>,
    is_per_cluster: bool,
}

/// The default is for the hub, and for any cluster if all are treated alike.
#[derive(Clone, Copy, Default)]
pub struct Target {
    /// An index into [`Targets::variants`].
    pub variant: usize,
    /// `None` for a place that goes last.
    pub wave: Option<usize>,
}

impl Targets {
    pub fn of(
        request: &SecretRequest,
        selected: Option<&BTreeSet<Key>>,
        labels_of: impl Fn(&Key) -> BTreeMap<String, String>,
    ) -> Self {
        let is_per_cluster = request.is_per_cluster();
        let mut variants = if is_per_cluster { Vec::new() } else { vec![None] };
        let mut known = HashMap::new();
        let target = |cluster: &Key| {
            let labels = labels_of(cluster);
            let variant = is_per_cluster.then(|| {
                let facts = ClusterFacts::of(&request.cluster_fields, &cluster.name, &labels);
                *known.entry(Arc::new(facts)).or_insert_with_key(|facts| {
                    variants.push(Some(facts.clone()));
                    variants.len() - 1
                })
            });
            let wave = request.rollout().and_then(|plan| plan.wave_of(&labels));
            (cluster.clone(), Target { variant: variant.unwrap_or(0), wave })
        };
        let differing = selected.filter(|_| request.depends_on_labels()).into_iter().flatten();
        let clusters = differing.map(target).collect();
        Self { variants, clusters, is_per_cluster }
    }

    pub fn get(&self, cluster: &Key) -> Target {
        self.clusters.get(cluster).copied().unwrap_or_default()
    }

    /// Who has a value of its own, each with its variant: every cluster, or as `None` all together.
    pub fn holders(&self) -> Vec<(Option<&Key>, usize)> {
        if !self.is_per_cluster {
            return vec![(None, 0)];
        }
        self.clusters.iter().map(|(cluster, target)| (Some(cluster), target.variant)).collect()
    }
}
