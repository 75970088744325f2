//! What one run of `cluster add` asks to change. Whatever it does not name stays.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The flags of `cluster add`.
#[derive(Clone, Debug, Default)]
pub struct EnrolmentRequest {
    /// Where the operator reaches the cluster.
    pub server: ServerChoice,
    /// Namespaces to bind.
    pub namespaces: BTreeSet<String>,
    /// Namespaces to unbind.
    pub remove_namespaces: BTreeSet<String>,
    /// Whether to bind the account in all namespaces.
    pub all_namespaces: Option<bool>,
    /// Labels to set.
    pub labels: BTreeMap<String, String>,
    /// The keys of labels to remove.
    pub remove_labels: BTreeSet<String>,
    /// Whether the account may restart workloads.
    pub allow_restarts: Option<bool>,
    /// Whether SyncedSecrets may take over Secrets that exist.
    pub allow_adoption: Option<bool>,
    /// The lifetime to ask tokens for.
    pub token_lifetime: Option<Duration>,
}

/// Which address the operator is to use.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ServerChoice {
    /// The stored one, or for a new cluster the kubeconfig's.
    #[default]
    Keep,
    /// The kubeconfig's.
    FromKubeconfig,
    /// This one.
    Given(String),
}

impl EnrolmentRequest {
    /// Whether it asks for any namespace, as it must for a new cluster.
    pub fn binds_any(&self) -> bool {
        self.all_namespaces == Some(true) || !self.namespaces.is_empty()
    }

    /// Sets and removes the labels that are named.
    pub fn relabel(&self, labels: &mut BTreeMap<String, String>) {
        labels.retain(|key, _| !self.remove_labels.contains(key));
        labels.extend(self.labels.clone());
    }

    /// The namespaces that are bound afterwards, if `bound` are now.
    pub fn rebind(&self, bound: impl IntoIterator<Item = String>) -> BTreeSet<String> {
        let all = bound.into_iter().chain(self.namespaces.clone());
        all.filter(|namespace| !self.remove_namespaces.contains(namespace)).collect()
    }
}
