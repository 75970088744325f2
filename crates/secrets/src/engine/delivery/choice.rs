//! The namespaces of one cluster that an owner asks for. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::core::{Selector, SelectorExt};
use lanyard_api::lanyard::RecordedNamespaces;

/// What Kubernetes reserves for its own namespaces.
const SYSTEM_PREFIX: &str = "kube-";

/// Clusters with the same grants share one.
#[derive(Debug, Default, PartialEq)]
pub struct NamespaceChoice {
    pub names: BTreeSet<String>,
    /// Named, and not granted there. A copy in one of these is neither updated nor removed.
    pub refused: BTreeSet<String>,
    pub selector: Option<Arc<NamespaceSelector>>,
}

#[derive(Debug, PartialEq)]
pub struct NamespaceSelector {
    pub labels: Selector,
    /// Lanyard's own namespaces, which never match.
    pub reserved: BTreeSet<String>,
}

impl NamespaceChoice {
    /// The choice of an owner in `namespace` that names no others.
    pub fn own(namespace: &str) -> Self {
        Self { names: [namespace.to_owned()].into(), ..Self::default() }
    }

    /// Makes `recorded` cover every namespace that this choice may write to.
    pub fn record_in(&self, recorded: &mut RecordedNamespaces) {
        if !self.names.is_subset(&recorded.names) {
            recorded.names.extend(self.names.iter().cloned());
        }
        recorded.any |= self.selector.is_some();
    }

    /// What is left of `recorded` once no unwanted copy is.
    pub fn narrow(&self, recorded: &RecordedNamespaces) -> RecordedNamespaces {
        let is_named = |name: &&String| self.names.contains(*name) || self.refused.contains(*name);
        let names = recorded.names.iter().filter(is_named).cloned().collect();
        RecordedNamespaces { names, any: self.selector.is_some() }
    }
}

impl NamespaceSelector {
    pub fn matches(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        !name.starts_with(SYSTEM_PREFIX)
            && !self.reserved.contains(name)
            && self.labels.matches(labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_that_matches_everything_leaves_out_the_system_and_lanyard() {
        let reserved = ["lanyard-system".to_owned()].into();
        let all = NamespaceSelector { labels: Selector::default(), reserved };
        let names = ["shop", "kubeflow", "kube-system", "kube-public", "lanyard-system"];
        let matched =
            Vec::from_iter(names.into_iter().filter(|name| all.matches(name, &[].into())));
        assert_eq!(matched, ["shop", "kubeflow"]);
    }
}
