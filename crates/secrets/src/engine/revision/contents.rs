//! The data of one revision.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::Key;

use crate::engine::composition::Composition;

/// One Secret for all, or one for each cluster.
#[derive(Clone, Default)]
pub struct Contents {
    shared: Option<Arc<Composition>>,
    by_cluster: BTreeMap<Key, Arc<Composition>>,
}

impl Contents {
    /// What `cluster` has, or with `None` what all have.
    pub fn get(&self, cluster: Option<&Key>) -> Option<&Arc<Composition>> {
        cluster.and_then(|cluster| self.by_cluster.get(cluster)).or(self.shared.as_ref())
    }

    pub fn set(&mut self, cluster: Option<&Key>, content: &Arc<Composition>) {
        match cluster {
            Some(cluster) => _ = self.by_cluster.insert(cluster.clone(), content.clone()),
            None => *self = Self { shared: Some(content.clone()), by_cluster: BTreeMap::new() },
        }
    }

    /// Keeps only what is for one of `clusters`, each of which has its own value from now on.
    pub fn split(&mut self, clusters: &[&Key]) {
        let kept =
            clusters.iter().filter_map(|&key| Some((key.clone(), self.get(Some(key))?.clone())));
        *self = Self { shared: None, by_cluster: kept.collect() };
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Composition>> {
        self.shared.iter().chain(self.by_cluster.values())
    }
}
