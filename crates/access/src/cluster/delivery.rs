//! What the cluster commands need from the module that delivers Secrets, which this crate cannot
//! import.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_api::lanyard::{ClustersStatus, DeletionPolicy, FailingCluster};
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Key, Kube, Scope};

use crate::enrolment::RemotePermissions;

type Labels = BTreeMap<String, String>;

/// Whether an object selects the profile at a key, if that has these labels.
type Selection = Box<dyn Fn(&Key, &Labels) -> bool>;

/// The copies that an instance's records list, by the profile of their cluster.
pub type RecordedCopies = BTreeMap<Key, Vec<RecordedSecret>>;

/// The copies of one Secret on one cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct RecordedSecret {
    /// The object that asks for them.
    pub owner: Key,
    /// The Secret's name.
    pub name: String,
    /// The namespaces that are known by name to hold it.
    pub namespaces: BTreeSet<String>,
    /// Whether a namespace selector was used, so that any other namespace may hold it too.
    pub by_selector: bool,
}

impl RecordedSecret {
    /// Whether `copy` may be one of them.
    pub fn covers(&self, copy: &Key) -> bool {
        self.name == copy.name && (self.by_selector || self.namespaces.contains(&copy.namespace))
    }
}

/// The module that delivers copies of Secrets to clusters.
pub trait SecretDelivery {
    /// Why deleting the copies did not finish.
    type PurgeError: std::error::Error + Send + Sync + 'static;

    /// What it needs on a cluster.
    fn permissions(&self) -> RemotePermissions;

    /// What the instance with `scope` delivers. The `reader` notes whatever the user may not see.
    fn state(&self, reader: &HubReader, scope: &Scope) -> impl Future<Output = DeliveryState>;

    /// Lists the records of the instance whose ServiceAccount is `instance`, for all its clusters.
    fn recorded(
        &self,
        hub: &Kube,
        instance: &Key,
    ) -> impl Future<Output = Result<RecordedCopies, ApiError>>;

    /// The copies in those of `namespaces` that `remote` may search.
    fn find_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
        namespaces: &Namespaces,
    ) -> impl Future<Output = Result<BTreeSet<Key>, ApiError>>;

    /// Deletes the copies in `namespaces`, until none comes back.
    fn delete_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
        namespaces: &Namespaces,
    ) -> impl Future<Output = Result<PurgeOutcome, Self::PurgeError>>;

    /// Drops the cluster from the records. After a conflict, call it again.
    fn forget(&self, target: &PurgeTarget) -> impl Future<Output = Result<(), ApiError>>;
}

/// One instance's copies on one cluster.
pub struct PurgeTarget {
    /// The hub, which has the records.
    pub hub: Kube,
    /// The ID that the copies are marked with.
    pub hub_id: String,
    /// The instance's ServiceAccount.
    pub instance: Key,
    /// The cluster's profile.
    pub cluster: Key,
}

/// What a purge did.
#[derive(Debug, Default)]
pub struct PurgeOutcome {
    /// The copies that were deleted.
    pub deleted: BTreeSet<Key>,
    /// The namespaces in which the client may not manage Secrets.
    pub forbidden: BTreeSet<String>,
    /// The Secrets that have the instance's marks in a namespace to which no record says that they
    /// were delivered. They may be somebody's clones of a copy, so they are kept.
    pub unrecorded: BTreeSet<Key>,
}

/// What an instance is asked to deliver, and how that is going.
#[derive(Default)]
pub struct DeliveryState {
    /// The objects that ask for copies.
    pub owners: Vec<CopyOwner>,
    /// What delivering them takes.
    pub permissions: RemotePermissions,
}

/// A SyncedSecret, as far as it concerns clusters.
pub struct CopyOwner {
    /// Its copies go to the namespace of the same name, unless it asks for others.
    pub key: Key,
    /// The inventory in which it selects, if its spec names one.
    pub inventory: Option<String>,
    /// The operator's own decision, which takes grants into account.
    pub selects: Selection,
    /// What becomes of a copy that is no longer wanted.
    pub deletion_policy: DeletionPolicy,
    /// What the operator last reported.
    pub clusters: ClustersStatus,
}

impl CopyOwner {
    /// Whether it chooses its namespaces. Only then does the operator count its copies.
    pub(super) fn has_other_namespaces(&self) -> bool {
        self.clusters.copies.is_some()
    }
}

impl DeliveryState {
    /// The namespaces that must be bound on a cluster with `labels`. What an owner with other
    /// namespaces needs depends on grants and on the cluster, so only its status can tell.
    pub(super) fn needed_on(&self, cluster: &Key, labels: &Labels) -> BTreeSet<String> {
        let plain = self.owners.iter().filter(|owner| !owner.has_other_namespaces());
        let selecting = plain.filter(|owner| (owner.selects)(cluster, labels));
        selecting.map(|owner| owner.key.namespace.clone()).collect()
    }

    /// The namespaces from which something is delivered to a cluster with `labels`.
    pub fn namespaces_on(&self, cluster: &Key, labels: &Labels) -> BTreeSet<String> {
        let selecting = self.owners.iter().filter(|owner| (owner.selects)(cluster, labels));
        selecting.map(|owner| owner.key.namespace.clone()).collect()
    }

    /// Each owner that reports a failure on `cluster`, with that failure.
    pub(super) fn failing_on(&self, cluster: &Key) -> Vec<(&Key, &FailingCluster)> {
        // A status names a cluster without its inventory.
        let in_inventory = self.owners.iter().filter(|owner| {
            owner.inventory.as_ref().is_none_or(|inventory| *inventory == cluster.namespace)
        });
        let failures = in_inventory.flat_map(|owner| {
            owner.clusters.failing.iter().map(move |failure| (&owner.key, failure))
        });
        failures.filter(|(_, failure)| failure.name == cluster.name).collect()
    }
}

#[cfg(test)]
impl CopyOwner {
    /// `db` in `namespace`, which selects the label `env=prod` in the inventory `fleet`.
    pub(super) fn selecting_prod(namespace: &str, status: &serde_json::Value) -> Self {
        use serde::Deserialize;
        Self {
            key: Key::new(namespace, "db"),
            inventory: Some("fleet".to_owned()),
            selects: Box::new(|_, labels| labels.get("env").is_some_and(|env| env == "prod")),
            deletion_policy: Option::deserialize(&status["deletionPolicy"])
                .unwrap()
                .unwrap_or_default(),
            clusters: Option::deserialize(&status["clusters"]).unwrap().unwrap_or_default(),
        }
    }
}
