//! Takes an instance's copies off a cluster that is being removed.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::{ApiError, Fault, Key, Kube, unless_unserved};
use tokio::time::sleep;

use super::job::cluster_of;
use crate::engine::writer::{InstanceId, RecordEpoch};

/// An operator that still delivers to the cluster puts a copy back well within this time.
const QUIET: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 10;

/// The removal of one instance's copies from one cluster.
pub struct Purge {
    hub: Kube,
    instance: InstanceId,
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
    /// A request to the hub or to the cluster failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// An operator still delivers to the cluster.
    #[error("deleted copies keep coming back; stop the operator that delivers them")]
    PutBack,
}

impl Purge {
    /// For the instance whose ServiceAccount is `instance`, and the profile at `cluster`.
    pub fn new(hub: Kube, hub_id: &str, instance: &Key, cluster: Key) -> Self {
        let namespace = instance.namespace.clone();
        Self { hub, instance: InstanceId::new(hub_id, &instance.name), namespace, cluster }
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
        namespaces: BTreeSet<String>,
    ) -> Result<BTreeSet<Key>, ApiError> {
        let mut found = BTreeSet::new();
        for namespace in namespaces {
            match self.copies_in(remote, &namespace).await {
                Err(ApiError { fault: Fault::Forbidden(_), .. }) => {}
                copies => found.extend(copies?.iter().map(Key::of)),
            }
        }
        Ok(found)
    }

    /// Deletes the copies in `namespaces`, again and again until none comes back.
    pub async fn delete_copies(
        &self,
        remote: &Kube,
        namespaces: BTreeSet<String>,
    ) -> Result<Purged, PurgeError> {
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
            record.spec.copies.retain(|copy| cluster_of(copy) != self.cluster);
            if record.spec.copies.is_empty() {
                self.hub.delete(&record).await?;
            } else {
                self.hub.replace(&record).await?;
            }
        }
        Ok(())
    }

    /// The records that list the cluster.
    async fn records(&self) -> Result<Vec<DeliveryRecord>, ApiError> {
        // The kind is not served if the secrets module was never installed.
        let mut records: Vec<DeliveryRecord> =
            unless_unserved(self.hub.list(Some(&self.namespace), "").await)?;
        records.retain(|record| {
            record.spec.copies.iter().any(|copy| cluster_of(copy) == self.cluster)
        });
        Ok(records)
    }

    /// Tries to delete each copy in `namespace`, and returns those that it found.
    async fn sweep(&self, remote: &Kube, namespace: &str) -> Result<Vec<Key>, ApiError> {
        let copies = self.copies_in(remote, namespace).await?;
        for copy in &copies {
            match remote.delete(copy).await {
                // The next sweep reads it again.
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

    /// The cluster may be the hub itself, whose own Secrets name an owner but no record.
    fn is_copy(&self, secret: &PartialObjectMeta<Secret>, namespace: &str) -> bool {
        let owner = self.instance.owner(secret.annotations());
        owner.is_some_and(|owner| owner.key.namespace == namespace)
            && RecordEpoch::read(secret.annotations()).is_some()
            && secret.metadata.deletion_timestamp.is_none()
    }
}
