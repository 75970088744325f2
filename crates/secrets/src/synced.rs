//! The SyncedSecret controller.

mod compose;
mod copies;
mod record;
mod selection;
mod status;

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use lanyard_access::Inventory;
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::{DeletionPolicy, SecretSource, SourceItem, SyncedSecret};
use lanyard_authority::{Grants, Party};
use lanyard_runtime::status::Reported;
use lanyard_runtime::{Blocked, Change, Controller, Key, Next, Operator, Problem, Task};

use self::copies::Copies;
use crate::delivery::Strays;
use crate::secret::{Draft, Owner, OwnerKind, Placement, Shape, Shelf};
use crate::sources::{ItemRef, Poller, Sources, Subscriptions};

struct Synced {
    operator: Operator,
    controller: Controller<SyncedSecret>,
    grants: Arc<Grants>,
    sources: Arc<Sources>,
    subscriptions: Subscriptions,
    shelf: Arc<Shelf>,
    copies: Copies,
}

/// Runs the controller until the tasks are dropped.
pub fn start(
    operator: &Operator,
    sources: &Arc<Sources>,
    shelf: &Arc<Shelf>,
    inventory: Option<Arc<Inventory>>,
    strays: &Strays,
) -> Vec<Task> {
    let controller =
        Controller::<SyncedSecret>::start(operator, operator.watch(operator.scope.watch.clone()));
    let grants = Arc::new(Grants::start(operator));
    let (copies, mut tasks) =
        Copies::start(operator, &controller, grants.clone(), inventory, strays);

    grants.listen(controller.waker(|change, key, synced| {
        // Grants in any inventory decide the fate of copies that an earlier spec sent.
        copies::has_copies(synced)
            || synced.spec.from.iter().any(|from| change.touches(&source_of(key, from).namespace))
    }));
    sources.listen(controller.waker(|change: &Change<SecretSource>, key, synced| {
        synced.spec.from.iter().any(|from| change.concerns(&source_of(key, from)))
    }));
    shelf.wake_owners(OwnerKind::SyncedSecret, &controller.objects, &controller.queue);

    let queue = controller.queue.clone();
    let synced = Arc::new(Synced {
        operator: operator.clone(),
        subscriptions: Subscriptions::new(&queue),
        controller,
        grants,
        sources: sources.clone(),
        shelf: shelf.clone(),
        copies,
    });
    tasks.push(queue.serve(operator.metrics.passes("syncedsecret"), synced, Synced::pass));
    tasks
}

impl Synced {
    async fn pass(self: Arc<Self>, key: Key) -> Next {
        match self.controller.get(&key) {
            Ok(Some(synced)) if synced.metadata.deletion_timestamp.is_none() => {
                self.sync(&key, &synced).await
            }
            Err(Blocked::Waiting) => Next::Rest,
            // The Secret on the hub goes by its owner reference.
            Ok(None) => {
                self.subscriptions.cancel(&key);
                self.copies.withdraw(&key).await
            }
            Ok(Some(_)) | Err(Blocked::By(_)) => {
                self.subscriptions.cancel(&key);
                self.copies.halt(&key);
                Next::Rest
            }
        }
    }

    async fn sync(&self, key: &Key, synced: &SyncedSecret) -> Next {
        let shape = compose::shape(synced);
        let drafted = self.draft(key, synced, &shape);
        let draft = drafted.as_ref().ok().map(|(draft, _)| draft);
        let (local, copies) = tokio::join!(
            self.keep_local(synced, &shape, draft),
            self.copies.distribute(key, synced, &shape.name, draft),
        );
        // Neither a failed write nor a foreign Secret that goes away is seen by any watch.
        let retry = matches!(local, Err(Blocked::By(_))) || copies.retry;
        let notes = drafted.map(|(_, notes)| notes);
        let next = match status::conclude(
            synced,
            notes.and_then(|notes| local.map(|()| notes)),
            copies.tally,
        ) {
            Some((outcome, status)) => self.controller.report(synced, &outcome, status).await,
            None => Next::Rest,
        };
        if retry { Next::Retry } else { next }
    }

    /// The Secret as it should be now, and notes on how it was put together.
    fn draft(
        &self,
        key: &Key,
        synced: &SyncedSecret,
        shape: &Shape,
    ) -> Result<(Arc<Draft>, Vec<String>), Blocked> {
        let wanted =
            shape.check(&self.operator.scope.namespace).map_err(Blocked::from).and_then(|()| {
                compose::check(&synced.spec)?;
                synced.spec.from.iter().map(|from| self.source(key, from)).collect()
            });
        let wanted = wanted.inspect_err(|blocked| {
            if *blocked != Blocked::Waiting {
                self.subscriptions.cancel(key);
            }
        })?;
        let items = Blocked::all(self.subscriptions.read(key, wanted))?;
        let content = compose::content(&synced.spec.from, &items)?;
        Ok((Arc::new(Draft::new(shape.clone(), content.data)?), content.notes))
    }

    fn source(&self, key: &Key, from: &SourceItem) -> Result<(Arc<Poller>, ItemRef), Blocked> {
        let source = source_of(key, from);
        let (referrer, target) = (
            Party::of::<SyncedSecret>(&key.namespace),
            Party::of::<SecretSource>(&source.namespace),
        );
        self.grants.permit(&referrer, &target, &source.name)?;
        Ok((self.sources.poller(&source)?, ItemRef { path: from.path.clone() }))
    }

    async fn keep_local(
        &self,
        synced: &SyncedSecret,
        shape: &Shape,
        draft: Option<&Arc<Draft>>,
    ) -> Result<(), Blocked> {
        let delete = compose::deletion_policy(&synced.spec) == DeletionPolicy::Delete;
        let references = Vec::from_iter(synced.owner_ref(&()).filter(|_| delete));
        let wanted = compose::is_local(&synced.spec).then(|| shape.key());
        let written = match draft.filter(|_| wanted.is_some()) {
            Some(draft) => {
                self.shelf
                    .ensure(draft, Placement::Local(&references), synced.status.is_none())
                    .await
            }
            None => Ok(()),
        };
        if may_have_leftovers(synced) {
            let replaced = draft.is_some() && written.is_ok();
            let (owner, uid) = (Owner::synced(Key::of(synced)), synced.uid().unwrap_or_default());
            for key in self.shelf.owned_by(&owner) {
                // `Retain` must hold even while there is no data to write.
                if !delete || Some(&key) == wanted.as_ref() {
                    self.shelf.tie(&key, &owner, &references).await.map_err(Problem::from)?;
                } else if replaced {
                    self.shelf
                        .remove(&key, &owner, |held| held.depends_on(&uid))
                        .await
                        .map_err(Problem::from)?;
                }
            }
        }
        Ok(written?)
    }
}

fn source_of(synced: &Key, from: &SourceItem) -> Key {
    let namespace = from.source_ref.namespace.as_ref().filter(|namespace| !namespace.is_empty());
    Key::new(namespace.unwrap_or(&synced.namespace), &from.source_ref.name)
}

/// Whether the spec has changed and has not been carried out in full since.
fn may_have_leftovers(synced: &SyncedSecret) -> bool {
    let generation = synced.metadata.generation;
    let ready = condition::find(synced.conditions(), READY);
    generation > Some(1)
        && !ready.is_some_and(|it| {
            it.status == ConditionStatus::True && it.observed_generation == generation
        })
}
