//! Finds the copies on a cluster that no record lists.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, StreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::{ApiError, Key, Kube};

use super::job::{covers, is_on};
use super::records::owner_of;
use crate::engine::owner::SecretOwner;
use crate::engine::writer::{InstanceId, RecordEpoch, SecretWriter};

/// How many namespaces are searched at once.
const CONCURRENCY: usize = 8;

/// A Secret that this instance has delivered.
pub struct FoundCopy {
    pub key: Key,
    pub owner: SecretOwner,
    epoch: RecordEpoch,
}

impl FoundCopy {
    /// The copies in `namespace`, from the cache of `writer`. None while that is unavailable.
    pub fn cached_by(writer: &SecretWriter, namespace: &str) -> impl Iterator<Item = Self> {
        let copies = writer.copies_in(namespace).unwrap_or_default().into_iter();
        copies.map(|(key, owner, epoch)| Self { key, owner, epoch })
    }

    /// Whether `record` knows of this copy, under the profile at `cluster`.
    pub fn is_in(&self, record: &DeliveryRecord, cluster: &Key) -> bool {
        RecordEpoch::of(record).knows_of(&self.epoch) && lists(record, cluster, &self.key)
    }
}

/// Asks a cluster for the copies in `namespace`.
pub async fn list_copies(
    instance: &InstanceId,
    remote: &Kube,
    namespace: &str,
) -> Result<Vec<FoundCopy>, ApiError> {
    let copies =
        remote.list::<PartialObjectMeta<Secret>>(Some(namespace), &instance.selector()).await?;
    let found = |copy: &PartialObjectMeta<Secret>| {
        let owner = instance.owner(copy.annotations())?;
        Some(FoundCopy { key: Key::of(copy), owner, epoch: RecordEpoch::read(copy.annotations())? })
    };
    Ok(copies.iter().filter_map(found).collect())
}

/// The operator's search for copies with no record, for a command that has no caches.
pub struct StraySearch {
    instance: InstanceId,
    records: BTreeMap<SecretOwner, DeliveryRecord>,
}

impl StraySearch {
    /// For the instance called `name`. `records` must be all of its records.
    pub fn new(hub_id: &str, name: &str, records: Vec<DeliveryRecord>) -> Self {
        let by_owner = records.into_iter().filter_map(|record| Some((owner_of(&record)?, record)));
        Self { instance: InstanceId::new(hub_id, name), records: by_owner.collect() }
    }

    /// Whether a record lists the Secret `copy` under the profile at `cluster`.
    pub fn lists(&self, cluster: &Key, copy: &Key) -> bool {
        self.records.values().any(|record| lists(record, cluster, copy))
    }

    /// What is found in each of the `bound` namespaces of `cluster`, and in each recorded one.
    pub async fn on(
        &self,
        cluster: &Key,
        remote: &Kube,
        mut bound: BTreeSet<String>,
    ) -> Vec<Result<Vec<Key>, ApiError>> {
        for (owner, record) in &self.records {
            for copy in record.spec.copies.iter().filter(|copy| is_on(copy, cluster)) {
                match &copy.namespaces {
                    Some(recorded) => bound.extend(recorded.names.iter().cloned()),
                    None => _ = bound.insert(owner.key.namespace.clone()),
                }
            }
        }
        let searches = bound.iter().map(|namespace| self.unrecorded(cluster, remote, namespace));
        stream::iter(Vec::from_iter(searches)).buffered(CONCURRENCY).collect().await
    }

    async fn unrecorded(
        &self,
        cluster: &Key,
        remote: &Kube,
        namespace: &str,
    ) -> Result<Vec<Key>, ApiError> {
        let copies = list_copies(&self.instance, remote, namespace).await?.into_iter();
        let is_recorded = |copy: &FoundCopy| {
            self.records.get(&copy.owner).is_some_and(|record| copy.is_in(record, cluster))
        };
        Ok(copies.filter(|copy| !is_recorded(copy)).map(|copy| copy.key).collect())
    }
}

fn lists(record: &DeliveryRecord, cluster: &Key, secret: &Key) -> bool {
    let own = &record.spec.synced_secret.namespace;
    record.spec.copies.iter().any(|copy| {
        is_on(copy, cluster) && copy.secret == secret.name && covers(copy, own, &secret.namespace)
    })
}
