//! Requeues the owners of one kind when something that their requests depend on changes.
//!
//! A dependency is noted before its cache is read, or with no wait after that. An owner that has not
//! been reconciled yet is in the queue already, so no change is missed.

mod index;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::core::ApiResource;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::Party;
use lanyard_runtime::{Blocked, Change, Key, Queue, Reason};
use parking_lot::Mutex;

use self::index::{ClusterNeeds, DataNeeds, Index};
use super::delivery::Records;
use super::owner::OwnerKind;
use super::request::{Recheck, SecretRequest};
use super::shared::Engine;

pub struct Dependents {
    queue: Queue<Key>,
    index: Mutex<Index>,
}

impl Dependents {
    /// `resource` is the owners' kind as grants name it.
    pub fn follow(
        engine: &Engine,
        kind: OwnerKind,
        resource: &ApiResource,
        queue: &Queue<Key>,
    ) -> Arc<Self> {
        let dependents = Arc::new(Self { queue: queue.clone(), index: Mutex::default() });

        let (this, referrer) = (dependents.clone(), resource.clone());
        engine.grants.listen(move |change| this.requeue(|index| index.of_grant(change, &referrer)));

        let this = dependents.clone();
        engine.sources.listen(move |change| this.requeue(|index| index.of_source(change)));

        let this = dependents.clone();
        engine.hub_writer.listen(move |change| match change {
            Change::Object { key, old, new } => {
                // An owner with the Secret's name may be waiting for that name to be free.
                this.queue.extend(new.is_none().then(|| (*key).clone()));
                let owners = old.iter().chain(new).map(|secret| &secret.owner);
                let owners = owners.filter(|owner| owner.kind == kind);
                this.queue.extend(owners.map(|owner| owner.key.clone()));
            }
            Change::Unreadable { key, .. } => {
                this.requeue(|index| index.within(Some(&key.namespace)))
            }
            Change::Availability(place) => this.requeue(|index| index.within(*place)),
        });

        let this = dependents.clone();
        engine.dispatcher.records.listen(move |change| {
            if !matches!(change, Change::Object { .. }) {
                this.requeue(Index::of_records);
            }
        });

        if let Some(inventory) = &engine.inventory {
            let (this, grants, referrer) =
                (dependents.clone(), Arc::downgrade(&engine.grants), resource.clone());
            let may_select = move |tenant: &str, cluster: &Key| {
                let from = Party::of_kind(&referrer, tenant);
                let to = Party::of::<ClusterProfile>(&cluster.namespace);
                !matches!(
                    grants.upgrade().map(|grants| grants.permit(&from, &to, &cluster.name)),
                    Some(Err(Blocked::By(refusal))) if refusal.reason == Reason::RefNotPermitted
                )
            };
            inventory.profiles().listen_for_edits(move |edit| {
                this.requeue(|index| index.of_profile(edit, &may_select));
            });
        }
        dependents
    }

    /// For the start of a reconcile.
    pub fn note(&self, request: &SecretRequest) {
        let needs = DataNeeds {
            sources: request.items.iter().map(|item| item.source.clone()).collect(),
            may_need_record: request.clusters.is_some()
                || request.past.recheck == Recheck::AllOwnedSecrets
                || !request.past.pending_removal.is_empty(),
        };
        self.index.lock().set_data(&request.owner().key, needs);
    }

    /// For when the clusters have just been `selected`, or with `None` could not be.
    pub fn note_clusters(
        &self,
        request: &SecretRequest,
        selected: Option<&BTreeSet<Key>>,
        records: &Records,
    ) {
        let record = records.get(request.owner()).ok().flatten();
        let copies = record.as_ref().map_or(&[][..], |record| &record.spec.copies);
        let needs =
            ClusterNeeds::of(request.clusters.as_ref(), selected, &request.secret.name, copies);
        self.index.lock().set_clusters(&request.owner().key, needs);
    }

    pub fn forget(&self, owner: &Key) {
        self.index.lock().remove(owner);
    }

    fn requeue(&self, affected: impl FnOnce(&Index) -> Vec<Key>) {
        let owners = affected(&self.index.lock());
        self.queue.extend(owners);
    }
}
