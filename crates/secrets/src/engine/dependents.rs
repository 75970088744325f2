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
use lanyard_authority::Party;
use lanyard_runtime::{Change, Key, Queue};
use parking_lot::Mutex;

use self::index::{ClusterNeeds, DataNeeds, Index, Selection};
use super::delivery::Records;
use super::owner::OwnerKind;
use super::request::{Origin, Recheck, SecretRequest};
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
        engine.grants.listen_for_cluster_grants(move |change| {
            this.requeue(|index| index.of_cluster_grant(change));
        });

        let this = dependents.clone();
        engine.sources.listen(move |change| this.requeue(|index| index.of_source(change)));

        let this = dependents.clone();
        engine.hub_writer.listen(move |change| match change {
            Change::Object { key, old, new } => {
                // An owner with the Secret's name may be waiting for that name to be free.
                this.queue.extend(new.is_none().then(|| (*key).clone()));
                let owners = old.iter().chain(new).map(|secret| &secret.owner);
                // The hub's worker looks after the copies in other namespaces.
                let owners = owners
                    .filter(|owner| owner.kind == kind && owner.key.namespace == key.namespace);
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
            let access_of = move |tenant: &str, inventory: &str| {
                grants.upgrade()?.cluster_access(&Party::of_kind(&referrer, tenant), inventory).ok()
            };
            inventory.profiles().listen_for_edits(move |edit| {
                this.requeue(|index| index.of_profile(edit, &access_of));
            });
        }
        dependents
    }

    /// For the start of a reconcile.
    pub fn note(&self, request: &SecretRequest) {
        let own = &request.owner().key.namespace;
        let origins = || request.items.iter().map(|item| &item.origin);
        let read = origins().filter_map(|origin| match origin {
            Origin::HubSecret(secret) if secret.namespace != *own => Some(secret.clone()),
            _ => None,
        });
        let written = request.other_namespaces().map(|name| Key::new(name, &request.secret.name));
        let needs = DataNeeds {
            sources: origins().filter_map(|origin| Some(origin.in_store()?.0.clone())).collect(),
            secrets: read.chain(written).collect(),
            may_need_record: request.clusters.is_some()
                || request.namespaces.is_some()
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
        let selection = request.clusters.as_ref().map(|clusters| Selection {
            clusters,
            selected,
            other_namespaces: request.other_namespaces().cloned().collect(),
            depends_on_labels: request.depends_on_labels(),
        });
        let needs = ClusterNeeds::of(selection, &request.secret.name, copies);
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
