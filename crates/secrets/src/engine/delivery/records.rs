//! The DeliveryRecords in the operator's namespace.

use std::sync::Arc;

use kube::ResourceExt;
use lanyard_api::lanyard::{DeliveryRecord, DeliveryRecordSpec, SyncedSecret};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::is_dns_subdomain;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Cache, CacheUnavailable, Change, Key, Kube, Operator, Queue};

use crate::engine::writer::Stamp;

pub struct Records {
    hub: Kube,
    namespace: String,
    cache: Cache<DeliveryRecord>,
}

impl Records {
    pub fn start(operator: &Operator) -> Self {
        let namespace = operator.scope.namespace.clone();
        let cache = Cache::start(operator.watch(Namespaces::one(&namespace)));
        Self { hub: operator.hub.clone(), namespace, cache }
    }

    /// Pushes a record's owner when the record changes. When either cache comes back it pushes
    /// every recorded owner, since some may have been deleted in the meantime.
    pub fn wake_owners(&self, owners: &Cache<SyncedSecret>, queue: &Queue<Key>) {
        let recorded = || {
            let (records, queue) = (self.cache.finder(), queue.clone());
            move || queue.extend(records.find(|_, record| Some(owner_of(record))))
        };
        let wake_recorded = recorded();
        owners.listen(move |change| {
            if let Change::Availability(_) = change {
                wake_recorded();
            }
        });
        let (wake_recorded, owners, queue) = (recorded(), owners.finder(), queue.clone());
        self.cache.listen(move |change| match change {
            Change::Object { old, new, .. } => {
                queue.extend(old.iter().chain(new).map(|record| owner_of(record)))
            }
            Change::Unreadable { .. } | Change::Availability(_) => {
                wake_recorded();
                queue.extend(owners.keys(|_, synced| {
                    // Only a changed spec can leave a Secret behind on the hub.
                    synced.spec.clusters.is_some() || synced.metadata.generation > Some(1)
                }));
            }
        });
    }

    /// Finds the owners whose records list copies.
    pub fn owners_with_copies(&self) -> impl Fn() -> Vec<Key> + Send + Sync + use<> {
        let records = self.cache.finder();
        move || records.find(|_, record| (!record.spec.copies.is_empty()).then(|| owner_of(record)))
    }

    /// Calls `listener` when the records may have gone back in time or been lost.
    pub(super) fn on_loss(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.cache.listen(move |change| {
            if matches!(change, Change::Availability(_) | Change::Object { new: None, .. }) {
                listener();
            }
        });
    }

    /// The record of the SyncedSecret at `owner`.
    pub fn get(&self, owner: &Key) -> Result<Option<Arc<DeliveryRecord>>, CacheUnavailable> {
        self.cache.get(&self.key(owner))
    }

    /// Where that record is.
    pub fn key(&self, owner: &Key) -> Key {
        Key::new(&self.namespace, name(owner))
    }

    /// The stamp for copies made under `record`.
    pub fn stamp(record: &DeliveryRecord) -> Stamp {
        Stamp { record: record.uid().unwrap_or_default(), epoch: record.spec.epoch }
    }

    /// Stores `spec` in place of `stored`. A record that lists no Secret is not kept.
    pub async fn save(
        &self,
        owner: &Key,
        stored: Option<Arc<DeliveryRecord>>,
        spec: DeliveryRecordSpec,
    ) -> Result<Option<Arc<DeliveryRecord>>, ApiError> {
        let is_empty = spec.copies.is_empty() && spec.unwanted_on_hub.is_empty();
        let written = match stored {
            None if is_empty => return Ok(None),
            Some(stored) if is_empty => {
                self.hub.delete(&*stored).await?;
                self.cache.record_deletion(&stored);
                return Ok(None);
            }
            Some(stored) if stored.spec == spec => return Ok(Some(stored)),
            Some(stored) => {
                self.hub
                    .replace(&DeliveryRecord { metadata: stored.metadata.clone(), spec })
                    .await?
            }
            None => {
                let metadata = self.key(owner).metadata();
                self.hub.create(&DeliveryRecord { metadata, spec }).await?
            }
        };
        self.cache.record_write(written.clone());
        Ok(Some(Arc::new(written)))
    }
}

fn owner_of(record: &DeliveryRecord) -> Key {
    Key::new(&record.spec.synced_secret.namespace, &record.spec.synced_secret.name)
}

/// `<namespace>.<name>`, or a digest where that is too long. A digest has no dot, so none clash.
fn name(owner: &Key) -> String {
    let readable = format!("{}.{}", owner.namespace, owner.name);
    if is_dns_subdomain(&readable) { readable } else { Digest::of(readable.as_bytes()).hex() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_owner_has_a_valid_name_of_its_own() {
        assert_eq!(name(&Key::new("team-a", "db")), "team-a.db");
        let long = |namespace| name(&Key::new(namespace, "x".repeat(253)));
        assert!(is_dns_subdomain(&long("team-a")));
        assert_ne!(long("team-a"), long("team-b"));
    }
}
