//! Finds the copies on a cluster that no record lists.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::{ApiError, CacheUnavailable, Key, Kube};

use super::job::{Destination, cluster_of};
use super::records::owner_of;
use crate::engine::owner::SecretOwner;
use crate::engine::writer::{InstanceId, RecordEpoch};

/// How many namespaces are searched at once.
const CONCURRENCY: usize = 8;

/// The copies in `namespace` that their owner's `record` does not know of. A copy whose record
/// cannot be read is skipped.
pub async fn unrecorded(
    instance: &InstanceId,
    cluster: &Key,
    remote: &Kube,
    namespace: &str,
    record: impl Fn(&SecretOwner) -> Result<Option<Arc<DeliveryRecord>>, CacheUnavailable>,
) -> Result<Vec<Key>, ApiError> {
    let copies =
        remote.list::<PartialObjectMeta<Secret>>(Some(namespace), &instance.selector()).await?;
    let stray = |copy: &PartialObjectMeta<Secret>| {
        let owner = instance.owner(copy.annotations())?;
        let epoch = RecordEpoch::read(copy.annotations())?;
        let destination = Destination { cluster: cluster.clone(), secret: copy.name_any() };
        let is_recorded = record(&owner).ok()?.is_some_and(|record| {
            RecordEpoch::of(&record).knows_of(&epoch) && lists(&record, &destination)
        });
        (!is_recorded).then(|| Key::of(copy))
    };
    Ok(copies.iter().filter_map(stray).collect())
}

/// The operator's search for copies with no record, for a command that has no caches.
pub struct StraySearch {
    instance: InstanceId,
    records: BTreeMap<SecretOwner, Arc<DeliveryRecord>>,
}

impl StraySearch {
    /// For the instance called `name`. `records` must be all of its records.
    pub fn new(hub_id: &str, name: &str, records: Vec<DeliveryRecord>) -> Self {
        let by_owner =
            records.into_iter().filter_map(|record| Some((owner_of(&record)?, Arc::new(record))));
        Self { instance: InstanceId::new(hub_id, name), records: by_owner.collect() }
    }

    /// Whether a record lists the Secret `copy` under the profile at `cluster`.
    pub fn lists(&self, cluster: &Key, copy: &Key) -> bool {
        let destination = Destination { cluster: cluster.clone(), secret: copy.name.clone() };
        self.records.iter().any(|(owner, record)| {
            owner.key.namespace == copy.namespace && lists(record, &destination)
        })
    }

    /// What is found in each of the `bound` namespaces of `cluster`, and in each recorded one.
    pub async fn on(
        &self,
        cluster: &Key,
        remote: &Kube,
        mut bound: BTreeSet<String>,
    ) -> Vec<Result<Vec<Key>, ApiError>> {
        let on_cluster = self.records.iter().filter(|(_, record)| {
            record.spec.copies.iter().any(|copy| cluster_of(copy) == *cluster)
        });
        bound.extend(on_cluster.map(|(owner, _)| owner.key.namespace.clone()));
        let record = |owner: &SecretOwner| Ok(self.records.get(owner).cloned());
        let search = |namespace| unrecorded(&self.instance, cluster, remote, namespace, record);
        let searches = bound.iter().map(String::as_str).map(search);
        stream::iter(searches).buffered(CONCURRENCY).collect().await
    }
}

fn lists(record: &DeliveryRecord, destination: &Destination) -> bool {
    record.spec.copies.iter().any(|copy| Destination::of(copy) == *destination)
}
