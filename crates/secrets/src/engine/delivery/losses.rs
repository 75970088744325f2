//! Where copies may have lost their record, until a search has looked there.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::Key;
use lanyard_runtime::scope::Namespaces;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::job::{Destination, cluster_of, is_hub};
use crate::engine::writer::RecordEpoch;

#[derive(Default)]
pub struct Losses {
    /// By profile.
    places: Mutex<BTreeMap<Key, Namespaces>>,
    noted: Notify,
}

impl Losses {
    /// Notes the copies that a record knew of, and that its `next` version does not.
    pub fn compare(&self, record: &DeliveryRecord, next: Option<&DeliveryRecord>) {
        let next = next.filter(|next| RecordEpoch::of(next).knows_of(&RecordEpoch::of(record)));
        let kept = next.map_or(&[][..], |next| &next.spec.copies);
        if kept.starts_with(&record.spec.copies) {
            return;
        }
        let kept = BTreeSet::from_iter(kept.iter().map(Destination::of));
        let lost = record.spec.copies.iter().filter(|copy| !kept.contains(&Destination::of(copy)));
        let namespace = &record.spec.synced_secret.namespace;
        for copy in lost.filter(|copy| !is_hub(&cluster_of(copy))) {
            let namespaces = match copy.namespaces.as_deref() {
                None => Namespaces::one(namespace),
                Some(recorded) if recorded.any => Namespaces::All,
                Some(recorded) => Namespaces::Only(recorded.names.clone()),
            };
            self.note(cluster_of(copy), namespaces);
        }
    }

    pub fn note(&self, cluster: Key, namespaces: Namespaces) {
        let mut places = self.places.lock();
        match (places.entry(cluster).or_insert_with(|| namespaces.clone()), namespaces) {
            (Namespaces::Only(known), Namespaces::Only(more)) => known.extend(more),
            (known, _) => *known = Namespaces::All,
        }
        self.noted.notify_one();
    }

    /// Waits until something has been noted.
    pub async fn noted(&self) {
        self.noted.notified().await;
    }

    pub fn take(&self) -> BTreeMap<Key, Namespaces> {
        std::mem::take(&mut self.places.lock())
    }
}
