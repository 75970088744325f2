//! Requeues the owners of one kind when something that their requests depend on changes.
//!
//! An owner's dependencies are noted at the start of each reconcile, before any cache is read. An
//! owner that has not been reconciled yet is in the queue already, so no change is missed.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::{Change, Key, Queue};
use parking_lot::Mutex;

use super::delivery::Records;
use super::owner::OwnerKind;
use super::request::{Recheck, SecretRequest};
use super::shared::Engine;

pub struct Dependents {
    queue: Queue<Key>,
    by_owner: Mutex<BTreeMap<Key, Dependencies>>,
}

struct Dependencies {
    sources: Vec<Key>,
    /// The owner asks for copies, or an earlier spec did and they are still recorded.
    has_copies: bool,
    /// The owner has to wait while DeliveryRecords cannot be read.
    may_need_record: bool,
}

impl Dependents {
    pub fn follow(engine: &Engine, kind: OwnerKind, queue: &Queue<Key>) -> Arc<Self> {
        let dependents = Arc::new(Self { queue: queue.clone(), by_owner: Mutex::default() });

        let this = dependents.clone();
        engine.grants.listen(move |change| {
            this.requeue(|owner, needs| {
                let is_affected = |source: &Key| {
                    source.namespace != owner.namespace && change.touches(&source.namespace)
                };
                // An earlier spec may have sent copies to the clusters of any inventory.
                needs.has_copies || needs.sources.iter().any(is_affected)
            });
        });

        let this = dependents.clone();
        engine.sources.listen(move |change| {
            this.requeue(|_, needs| needs.sources.iter().any(|source| change.concerns(source)));
        });

        let this = dependents.clone();
        engine.hub_writer.listen(move |change| match change {
            Change::Object { key, old, new } => {
                // An owner with the Secret's name may be waiting for that name to be free.
                this.queue.extend(new.is_none().then(|| (*key).clone()));
                let owners = old.iter().chain(new).map(|secret| &secret.owner);
                let owners = owners.filter(|owner| owner.kind == kind);
                this.queue.extend(owners.map(|owner| owner.key.clone()));
            }
            Change::Unreadable { .. } | Change::Availability(_) => {
                this.requeue(|owner, _| change.touches(&owner.namespace));
            }
        });

        let this = dependents.clone();
        engine.dispatcher.records.listen(move |change| {
            if !matches!(change, Change::Object { .. }) {
                this.requeue(|_, needs| needs.may_need_record);
            }
        });

        if let Some(inventory) = &engine.inventory {
            let this = dependents.clone();
            inventory.profiles().listen(move |_| this.requeue(|_, needs| needs.has_copies));
        }
        dependents
    }

    pub fn note(&self, request: &SecretRequest, records: &Records) {
        let record = records.get(request.owner()).ok().flatten();
        let dependencies = Dependencies {
            sources: request.items.iter().map(|item| item.source.clone()).collect(),
            has_copies: request.clusters.is_some()
                || record.is_some_and(|record| !record.spec.copies.is_empty()),
            may_need_record: request.clusters.is_some()
                || request.past.recheck == Recheck::AllOwnedSecrets
                || !request.past.pending_removal.is_empty(),
        };
        self.by_owner.lock().insert(request.owner().key.clone(), dependencies);
    }

    pub fn forget(&self, owner: &Key) {
        self.by_owner.lock().remove(owner);
    }

    fn requeue(&self, is_affected: impl Fn(&Key, &Dependencies) -> bool) {
        let by_owner = self.by_owner.lock();
        let affected = by_owner.iter().filter(|(owner, needs)| is_affected(owner, needs));
        self.queue.extend(affected.map(|(owner, _)| owner.clone()));
    }
}
