//! An instance's copies on a cluster: taking them off when it is removed, and finding those that
//! have no record.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::{ApiError, Fault, Key, Kube};
use tokio::time::sleep;

use crate::engine::delivery::{Destination, Records};
use crate::engine::writer::{Instance, Stamp};

/// An operator that has not let go of the cluster yet puts a copy back well within this time.
const QUIET: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 10;
const WIDTH: usize = 8;

/// The removal of one instance's copies from one cluster.
pub struct Purge {
    hub: Kube,
    instance: Instance,
    /// Where the instance keeps its records.
    namespace: String,
    cluster: Key,
}

/// What a purge did.
#[derive(Debug, Default)]
pub struct Purged {
    /// The copies that were deleted.
    pub deleted: BTreeSet<Key>,
    /// The namespaces in which the identity used may not manage Secrets.
    pub forbidden: BTreeSet<String>,
}

/// Why a purge did not finish.
#[derive(Debug, thiserror::Error)]
pub enum PurgeError {
    /// A call failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// Something goes on delivering.
    #[error("deleted copies keep coming back; stop the operator that delivers them")]
    PutBack,
}

impl Purge {
    /// For the instance whose ServiceAccount is `instance`, and the profile at `cluster`.
    pub fn new(hub: Kube, hub_id: &str, instance: &Key, cluster: Key) -> Self {
        let namespace = instance.namespace.clone();
        Self { hub, instance: Instance::new(hub_id, &instance.name), namespace, cluster }
    }

    /// The copies that the records list on the cluster.
    pub async fn recorded(&self) -> Result<BTreeSet<Key>, ApiError> {
        let mut copies = BTreeSet::new();
        for DeliveryRecord { spec, .. } in self.records().await? {
            let there = spec.copies.iter().filter(|it| Destination::of(it).cluster == self.cluster);
            copies.extend(there.map(|it| Key::new(&spec.synced_secret.namespace, &it.secret)));
        }
        Ok(copies)
    }

    /// Every profile under which the instance has recorded a copy.
    pub async fn recorded_clusters(&self) -> Result<BTreeSet<Key>, ApiError> {
        let copies = self.all_records().await?.into_iter().flat_map(|it| it.spec.copies);
        Ok(copies.map(|copy| Destination::of(&copy).cluster).collect())
    }

    /// The namespaces that hold copies, for a client that may list Secrets in all of them.
    pub async fn namespaces_with_copies(
        &self,
        remote: &Kube,
    ) -> Result<BTreeSet<String>, ApiError> {
        let marked =
            remote.list::<PartialObjectMeta<Secret>>(None, &self.instance.selector()).await?;
        Ok(marked.iter().filter_map(ResourceExt::namespace).collect())
    }

    /// The copies that [`Purge::delete_copies`] would delete.
    pub async fn find_copies(
        &self,
        remote: &Kube,
        bound: BTreeSet<String>,
    ) -> Result<BTreeSet<Key>, ApiError> {
        let mut found = BTreeSet::new();
        for namespace in self.with_recorded(bound).await? {
            match self.copies_in(remote, &namespace).await {
                Err(ApiError { fault: Fault::Forbidden(_), .. }) => {}
                copies => found.extend(copies?.iter().map(Key::of)),
            }
        }
        Ok(found)
    }

    /// Deletes the copies in the `bound` namespaces and in the recorded ones, until none returns.
    pub async fn delete_copies(
        &self,
        remote: &Kube,
        bound: BTreeSet<String>,
    ) -> Result<Purged, PurgeError> {
        let namespaces = self.with_recorded(bound).await?;
        let mut purged = Purged::default();
        for attempt in 0..ATTEMPTS {
            let mut found = Vec::new();
            for namespace in &namespaces {
                match self.sweep(remote, namespace).await {
                    Ok(copies) => found.extend(copies),
                    Err(ApiError { fault: Fault::Forbidden(_), .. }) => {
                        purged.forbidden.insert(namespace.clone());
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            // Even a first sweep that finds nothing may have overtaken a delivery.
            if found.is_empty() && attempt > 0 {
                return Ok(purged);
            }
            purged.deleted.extend(found);
            sleep(QUIET).await;
        }
        Err(PurgeError::PutBack)
    }

    /// Drops the cluster from the records. Its profile must be gone, or it is recorded again.
    ///
    /// A conflict means that the operator wrote a record meanwhile; call this again.
    pub async fn forget(&self) -> Result<(), ApiError> {
        for mut record in self.records().await? {
            record.spec.copies.retain(|copy| Destination::of(copy).cluster != self.cluster);
            if record.spec.copies.is_empty() {
                self.hub.delete(&record).await?;
            } else {
                self.hub.replace(&record).await?;
            }
        }
        Ok(())
    }

    async fn with_recorded(
        &self,
        mut bound: BTreeSet<String>,
    ) -> Result<BTreeSet<String>, ApiError> {
        bound.extend(self.recorded().await?.into_iter().map(|copy| copy.namespace));
        Ok(bound)
    }

    async fn all_records(&self) -> Result<Vec<DeliveryRecord>, ApiError> {
        match self.hub.list(Some(&self.namespace), "").await {
            // The secrets module was never installed.
            Err(ApiError { fault: Fault::NotServed, .. }) => Ok(Vec::new()),
            other => other,
        }
    }

    /// The records that list the cluster.
    async fn records(&self) -> Result<Vec<DeliveryRecord>, ApiError> {
        let mut records = self.all_records().await?;
        records.retain(|it| {
            it.spec.copies.iter().any(|copy| Destination::of(copy).cluster == self.cluster)
        });
        Ok(records)
    }

    /// Tries to delete each copy in `namespace`, and returns those that it found.
    async fn sweep(&self, remote: &Kube, namespace: &str) -> Result<Vec<Key>, ApiError> {
        let copies = self.copies_in(remote, namespace).await?;
        for copy in &copies {
            match remote.delete(copy).await {
                // The next sweep judges it afresh.
                Ok(()) | Err(ApiError { fault: Fault::Conflict(_), .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(copies.iter().map(Key::of).collect())
    }

    async fn copies_in(
        &self,
        remote: &Kube,
        namespace: &str,
    ) -> Result<Vec<PartialObjectMeta<Secret>>, ApiError> {
        let mut copies = remote.list(Some(namespace), &self.instance.selector()).await?;
        copies.retain(|secret| self.is_copy(secret, namespace));
        Ok(copies)
    }

    /// The cluster may be the hub itself, whose own Secrets have the marks and no stamp.
    fn is_copy(&self, secret: &PartialObjectMeta<Secret>, namespace: &str) -> bool {
        let owner = self.instance.owner(secret.annotations());
        owner.is_some_and(|owner| owner.key.namespace == namespace)
            && Stamp::read(secret.annotations()).is_some()
            && secret.metadata.deletion_timestamp.is_none()
    }
}

/// The copies in `namespace` that their owner's `record` does not know of. Where that gives `None`,
/// the record cannot be read and the copy is not judged.
pub async fn unrecorded(
    instance: &Instance,
    cluster: &Key,
    remote: &Kube,
    namespace: &str,
    record: impl Fn(&Key) -> Option<Option<Arc<DeliveryRecord>>>,
) -> Result<Vec<Key>, ApiError> {
    let copies =
        remote.list::<PartialObjectMeta<Secret>>(Some(namespace), &instance.selector()).await?;
    let stray = |copy: &PartialObjectMeta<Secret>| {
        let (owner, stamp) =
            (instance.owner(copy.annotations())?, Stamp::read(copy.annotations())?);
        let destination = Destination { cluster: cluster.clone(), secret: copy.name_any() };
        let recorded = record(&owner.key)?.is_some_and(|record| {
            Records::stamp(&record).remembers(&stamp)
                && record.spec.copies.iter().any(|it| Destination::of(it) == destination)
        });
        (!recorded).then(|| Key::of(copy))
    };
    Ok(copies.iter().filter_map(stray).collect())
}

/// The operator's search for copies with no record, for a command that has no caches.
pub struct StraySearch {
    instance: Instance,
    /// By owner.
    records: BTreeMap<Key, Arc<DeliveryRecord>>,
}

impl StraySearch {
    /// For the instance called `name`, all of whose `records` these are.
    pub fn new(hub_id: &str, name: &str, records: Vec<DeliveryRecord>) -> Self {
        let by_owner = records.into_iter().map(|record| {
            let owner = &record.spec.synced_secret;
            (Key::new(&owner.namespace, &owner.name), Arc::new(record))
        });
        Self { instance: Instance::new(hub_id, name), records: by_owner.collect() }
    }

    /// Whether a record lists the Secret `copy` under the profile at `cluster`.
    pub fn lists(&self, cluster: &Key, copy: &Key) -> bool {
        let destination = Destination { cluster: cluster.clone(), secret: copy.name.clone() };
        let there = self.records.iter().filter(|(owner, _)| owner.namespace == copy.namespace);
        there.flat_map(|(_, it)| &it.spec.copies).any(|it| Destination::of(it) == destination)
    }

    /// What is found in each of the `bound` namespaces of `cluster`, and in each recorded one.
    pub async fn on(
        &self,
        cluster: &Key,
        remote: &Kube,
        mut bound: BTreeSet<String>,
    ) -> Vec<Result<Vec<Key>, ApiError>> {
        let there = self.records.iter().filter(|(_, record)| {
            record.spec.copies.iter().any(|copy| Destination::of(copy).cluster == *cluster)
        });
        bound.extend(there.map(|(owner, _)| owner.namespace.clone()));
        let record = |owner: &Key| Some(self.records.get(owner).cloned());
        let searches =
            bound.iter().map(|it| unrecorded(&self.instance, cluster, remote, it, record));
        stream::iter(searches).buffered(WIDTH).collect().await
    }
}
