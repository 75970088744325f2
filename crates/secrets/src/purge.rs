//! Taking an instance's copies off a cluster that is being removed.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::{ApiError, Fault, Key, Kube};
use tokio::time::sleep;

use crate::delivery::Destination;
use crate::secret::{Instance, Stamp};

/// An operator that has not let go of the cluster yet puts a copy back well within this time.
const QUIET: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 10;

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

    /// Deletes the copies in the `bound` namespaces and in the recorded ones, until none returns.
    pub async fn delete_copies(
        &self,
        remote: &Kube,
        bound: BTreeSet<String>,
    ) -> Result<Purged, PurgeError> {
        let mut namespaces = bound;
        namespaces
            .extend(self.records().await?.into_iter().map(|it| it.spec.synced_secret.namespace));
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

    /// The records that list the cluster.
    async fn records(&self) -> Result<Vec<DeliveryRecord>, ApiError> {
        let mut records = match self.hub.list::<DeliveryRecord>(Some(&self.namespace), "").await {
            // The secrets module was never installed.
            Err(ApiError { fault: Fault::NotServed, .. }) => Vec::new(),
            other => other?,
        };
        records.retain(|it| {
            it.spec.copies.iter().any(|copy| Destination::of(copy).cluster == self.cluster)
        });
        Ok(records)
    }

    /// Tries to delete each copy in `namespace`, and returns those that it found.
    async fn sweep(&self, remote: &Kube, namespace: &str) -> Result<Vec<Key>, ApiError> {
        let mut copies = remote
            .list::<PartialObjectMeta<Secret>>(Some(namespace), &self.instance.selector())
            .await?;
        copies.retain(|secret| self.is_copy(secret, namespace));
        for copy in &copies {
            match remote.delete(copy).await {
                // The next sweep judges it afresh.
                Ok(()) | Err(ApiError { fault: Fault::Conflict(_), .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(copies.iter().map(Key::of).collect())
    }

    /// The cluster may be the hub itself, whose own Secrets have the marks and no stamp.
    fn is_copy(&self, secret: &PartialObjectMeta<Secret>, namespace: &str) -> bool {
        let owner = self.instance.owner(secret.annotations());
        owner.is_some_and(|owner| owner.key.namespace == namespace)
            && Stamp::read(secret.annotations()).is_some()
            && secret.metadata.deletion_timestamp.is_none()
    }
}
