//! The namespaces of one cluster, as selectors see them.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use k8s_openapi::api::core::v1::Namespace;
use kube::core::PartialObjectMeta;
use lanyard_authority::peers::is_peer_namespace;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::{Cache, CacheUnavailable, Change};

use super::choice::NamespaceSelector;
use crate::engine::interner::Interner;

type Labels = BTreeMap<String, String>;

/// A fleet's clusters mostly have the same namespaces. This is for the whole process, since a cache
/// takes a plain function.
static LABELS: LazyLock<Interner<Labels>> = LazyLock::new(Interner::default);

/// Keeps only labels, and leaves out peers' namespaces and those that are being deleted.
pub struct NamespaceWatch(Cache<PartialObjectMeta<Namespace>, Arc<Labels>>);

impl NamespaceWatch {
    /// `changed` is called whenever a selector may have another result.
    pub fn start(watch: Watch, changed: impl Fn() + Send + Sync + 'static) -> Self {
        let cache = Cache::keeping(watch, |found: PartialObjectMeta<Namespace>| {
            let namespace = Namespace { metadata: found.metadata, ..Namespace::default() };
            let is_open =
                namespace.metadata.deletion_timestamp.is_none() && !is_peer_namespace(&namespace);
            is_open.then(|| LABELS.share(namespace.metadata.labels.unwrap_or_default()))
        });
        cache.listen(move |change| {
            if !matches!(change, Change::Object { old, new, .. } if old == new) {
                changed();
            }
        });
        Self(cache)
    }

    pub fn matching(&self, selector: &NamespaceSelector) -> Result<Vec<String>, CacheUnavailable> {
        self.0.check("")?;
        let finder = self.0.finder();
        Ok(finder.find(|key, labels| selector.matches(&key.name, labels).then(|| key.name.clone())))
    }
}
