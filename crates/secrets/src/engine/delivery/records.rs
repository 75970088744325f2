//! The DeliveryRecords in the operator's namespace. Each owner has at most one.

use std::sync::Arc;

use lanyard_access::Inventory;
use lanyard_api::lanyard::{DeliveryRecord, DeliveryRecordSpec, RecordedCopy, RecordedOwner};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::is_dns_subdomain;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Cache, CacheUnavailable, Change, Key, Kube, Operator};

use super::job::is_on;
use super::losses::Losses;
use crate::engine::owner::{OwnerKind, OwnerQueues, SecretOwner};
use crate::engine::writer::ObservedSecret;

/// The kind of an owner whose record names none.
const DEFAULT_KIND: OwnerKind = OwnerKind::SyncedSecret;

pub struct Records {
    hub: Kube,
    namespace: String,
    cache: Cache<DeliveryRecord>,
    pub(super) losses: Arc<Losses>,
}

impl Records {
    /// A record's owner is requeued when the record changes, even if the owner no longer exists.
    pub fn start(operator: &Operator, owners: &OwnerQueues, inventory: Option<&Inventory>) -> Self {
        let namespace = operator.scope.namespace.clone();
        let cache = Cache::<DeliveryRecord>::start(operator.watch(Namespaces::one(&namespace)));

        let (records, queues) = (cache.finder(), owners.clone());
        let losses = Arc::<Losses>::default();
        let noted = losses.clone();
        cache.listen(move |change| match change {
            Change::Object { old, new, .. } => {
                old.iter().for_each(|old| noted.compare(old, *new));
                queues.requeue_all(old.iter().chain(new).filter_map(|record| owner_of(record)));
            }
            Change::Unreadable { .. } | Change::Availability(_) => {
                queues.requeue_all(records.find(|_, record| owner_of(record)));
            }
        });
        if let Some(inventory) = inventory {
            // The record of a deleted owner has to notice a profile that comes or goes, too.
            let (records, queues) = (cache.finder(), owners.clone());
            inventory.profiles().listen(move |change| {
                let is_affected = |copy: &RecordedCopy| match change {
                    Change::Object { key, .. } | Change::Unreadable { key, .. } => is_on(copy, key),
                    Change::Availability(_) => true,
                };
                if !matches!(change, Change::Object { old: Some(_), new: Some(_), .. }) {
                    queues.requeue_all(records.find(|_, record| {
                        owner_of(record).filter(|_| record.spec.copies.iter().any(is_affected))
                    }));
                }
            });
        }
        Self { hub: operator.hub.clone(), namespace, cache, losses }
    }

    /// Whether records can be read just now.
    pub(super) fn is_readable(&self) -> bool {
        self.cache.availability(&self.namespace).is_ok()
    }

    pub fn listen(&self, listener: impl Fn(&Change<DeliveryRecord>) + Send + Sync + 'static) {
        self.cache.listen(listener);
    }

    /// The owners that have a record, as last seen.
    pub fn owners(&self) -> Vec<SecretOwner> {
        self.cache.finder().find(|_, record| owner_of(record))
    }

    pub fn get(
        &self,
        owner: &SecretOwner,
    ) -> Result<Option<Arc<DeliveryRecord>>, CacheUnavailable> {
        self.cache.get(&self.key(owner))
    }

    /// Where the record of `owner` is stored.
    pub fn key(&self, owner: &SecretOwner) -> Key {
        Key::new(&self.namespace, name(owner))
    }

    /// The Secrets on the hub that the record of `owner` lists as unwanted.
    pub fn unwanted_on_hub(&self, owner: &SecretOwner) -> Vec<String> {
        let record = self.get(owner).ok().flatten();
        let unwanted = record.iter().flat_map(|record| &record.spec.unwanted_on_hub);
        unwanted.map(|unwanted| unwanted.secret.clone()).collect()
    }

    /// Whether the owner of `secret`, called `name` on the hub, is only waiting to remove it.
    pub fn is_released_on_hub(&self, name: &str, secret: &ObservedSecret) -> bool {
        self.get(&secret.owner).ok().flatten().is_some_and(|record| {
            secret.depends_on(&record.spec.synced_secret.uid)
                && record.spec.unwanted_on_hub.iter().any(|unwanted| unwanted.secret == name)
        })
    }

    /// Stores `spec`, unless the record has changed since `stored` was read. A record that lists no
    /// Secret is not kept.
    pub async fn save(
        &self,
        owner: &SecretOwner,
        stored: Option<Arc<DeliveryRecord>>,
        spec: &DeliveryRecordSpec,
    ) -> Result<Option<Arc<DeliveryRecord>>, ApiError> {
        let is_empty = spec.copies.is_empty() && spec.unwanted_on_hub.is_empty();
        let written = match stored {
            None if is_empty => return Ok(None),
            Some(stored) if is_empty => {
                self.hub.delete(&*stored).await?;
                self.cache.record_deletion(&stored);
                self.losses.compare(&stored, None);
                return Ok(None);
            }
            Some(stored) if stored.spec == *spec => return Ok(Some(stored)),
            Some(stored) => {
                let (metadata, spec) = (stored.metadata.clone(), spec.clone());
                let written = self.hub.replace(&DeliveryRecord { metadata, spec }).await?;
                self.losses.compare(&stored, Some(&written));
                written
            }
            None => {
                let (metadata, spec) = (self.key(owner).metadata(), spec.clone());
                self.hub.create(&DeliveryRecord { metadata, spec }).await?
            }
        };
        self.cache.record_write(written.clone());
        Ok(Some(Arc::new(written)))
    }
}

/// How a record names `owner`.
pub fn recorded_owner(owner: &SecretOwner, uid: &str) -> RecordedOwner {
    let Key { namespace, name } = owner.key.clone();
    let kind = (owner.kind != DEFAULT_KIND).then(|| owner.kind.to_string());
    RecordedOwner { kind, namespace, name, uid: uid.to_owned() }
}

/// `None` for a kind that this version does not know, whose record is left alone.
pub fn owner_of(record: &DeliveryRecord) -> Option<SecretOwner> {
    let RecordedOwner { kind, namespace, name, .. } = &record.spec.synced_secret;
    let kind = kind.as_deref().map_or(Some(DEFAULT_KIND), OwnerKind::named)?;
    Some(SecretOwner::new(kind, Key::new(namespace, name)))
}

/// A SyncedSecret's record is `<namespace>.<name>`, or a digest of that where it is too long. Any
/// other kind's is `<kind>-<digest>`. Only the first form has a dot, so no two owners share a name.
fn name(owner: &SecretOwner) -> String {
    let readable = format!("{}.{}", owner.key.namespace, owner.key.name);
    let digest = || Digest::of(readable.as_bytes()).hex();
    match owner.kind {
        DEFAULT_KIND if is_dns_subdomain(&readable) => readable,
        DEFAULT_KIND => digest(),
        kind => format!("{}-{}", kind.to_string().to_lowercase(), digest()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn synced(namespace: &str, name: &str) -> SecretOwner {
        SecretOwner::new(OwnerKind::SyncedSecret, Key::new(namespace, name))
    }

    #[test]
    fn every_owner_has_a_valid_name_of_its_own() {
        assert_eq!(name(&synced("team-a", "db")), "team-a.db");
        let long = |namespace| name(&synced(namespace, &"x".repeat(253)));
        assert!(is_dns_subdomain(&long("team-a")));
        assert_ne!(long("team-a"), long("team-b"));

        let item =
            name(&SecretOwner { kind: OwnerKind::OnePasswordItem, ..synced("team-a", "db") });
        assert!(is_dns_subdomain(&item) && item.starts_with("onepassworditem-"), "{item}");
        assert!(!item.contains('.'), "{item}");
    }

    #[test]
    fn a_synced_secret_is_recorded_without_its_kind() {
        let recorded = serde_json::to_value(recorded_owner(&synced("team-a", "db"), "1")).unwrap();
        assert_eq!(recorded, json!({"namespace": "team-a", "name": "db", "uid": "1"}));
    }
}
