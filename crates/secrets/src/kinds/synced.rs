//! The SyncedSecret controller.

mod compose;
mod copies;
mod events;
mod fleet;
mod forms;
mod items;
mod local;
mod record;
#[cfg(test)]
mod removal_tests;
mod rivals;
mod selection;
mod status;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use lanyard_access::Inventory;
use lanyard_api::lanyard::{SecretSource, SourceItem, SourceStatus, SyncedSecret};
use lanyard_authority::{Grants, Party};
use lanyard_runtime::{Action, Blocked, Change, Controller, Key, Task};

use self::copies::{Available, Copies, Request};
use self::events::{Event, HUB};
use self::local::Local;
use self::rivals::{Claim, Place, Rivals};
pub use self::selection::{check_inventory, choose as choose_clusters};
use self::status::{Findings, Items};
use crate::Engine;
use crate::engine::delivery::{Destination, Strays};
use crate::engine::template::Renderer;
use crate::engine::writer::{
    Draft, Held, History, LastGood, Owner, OwnerKind, Safeguards, Shape, WriteOptions,
};
use crate::sources::{ItemRef, Poller, REFRESH, Subscriptions};

struct Synced {
    engine: Engine,
    controller: Controller<SyncedSecret>,
    grants: Arc<Grants>,
    subscriptions: Subscriptions,
    renderer: Renderer,
    last_good: LastGood,
    rivals: Arc<Rivals>,
    copies: Copies,
}

/// The Secret as it should be now.
struct Composed {
    draft: Arc<Draft>,
    /// On how it was put together.
    notes: Vec<String>,
    sources: Vec<SourceStatus>,
}

/// Runs the controller until the tasks are dropped.
pub fn start(engine: &Engine, inventory: Option<Arc<Inventory>>, strays: &Strays) -> Vec<Task> {
    let Engine { operator, sources, shelf, .. } = engine;
    let controller =
        Controller::<SyncedSecret>::start(operator, operator.watch(operator.scope.watch.clone()));
    let grants = Arc::new(Grants::start(operator));
    let (copies, mut tasks) = Copies::start(engine, &controller, grants.clone(), inventory, strays);

    grants.listen(controller.waker(|change, key, synced| {
        // Grants in any inventory decide the fate of copies that an earlier spec sent.
        copies::has_copies(synced)
            || synced.spec.from.iter().any(|from| change.touches(&source_of(key, from).namespace))
    }));
    sources.listen(controller.waker(|change: &Change<SecretSource>, key, synced| {
        synced.spec.from.iter().any(|from| change.concerns(&source_of(key, from)))
    }));
    shelf.wake_owners(OwnerKind::SyncedSecret, &controller.objects, &controller.queue, |key, _| {
        Some(key.clone())
    });

    let queue = controller.queue.clone();
    let rivals = Arc::new(Rivals::new(&queue));
    let waiting = rivals.clone();
    shelf.listen(move |change| {
        if let Change::Object { key, new: None, .. } = change {
            waiting.wake(key);
        }
    });
    let synced = Arc::new(Synced {
        engine: engine.clone(),
        subscriptions: Subscriptions::new(&queue),
        renderer: Renderer::new(&queue),
        last_good: LastGood::default(),
        rivals,
        controller,
        grants,
        copies,
    });
    tasks.push(queue.serve(operator.metrics.reconciles("syncedsecret"), synced, Synced::pass));
    tasks
}

impl Synced {
    async fn pass(self: Arc<Self>, key: Key) -> Action {
        let found = match self.controller.get(&key) {
            Ok(Some(synced)) if synced.metadata.deletion_timestamp.is_none() => {
                return self.sync(&key, &synced).await;
            }
            Ok(found) => Ok(found),
            Err(Blocked::By(problem)) => Err(problem),
            Err(Blocked::Waiting) => {
                // A removal must not go ahead on the word of a spec that may have changed.
                self.copies.halt(&key);
                return Action::AwaitChange;
            }
        };
        self.forget(&key);
        self.rivals.forget(&key);
        if let Ok(Some(_being_deleted)) = found {
            self.copies.halt(&key);
            return Action::AwaitChange;
        }
        // The Secret on the hub goes by its owner reference.
        self.copies.withdraw(&key, found.err()).await
    }

    async fn sync(&self, key: &Key, synced: &SyncedSecret) -> Action {
        let shape = compose::shape(synced);
        let history = self.history(key, synced);
        let composed = self.compose(key, synced, &shape);
        let last_good = self.last_good.get(&synced.uid().unwrap_or_default(), &shape);
        let data = match &composed {
            Ok(composed) => Available::Current(&composed.draft),
            Err(_) => last_good.as_ref().map_or(Available::Nothing, Available::LastGood),
        };
        // A spec that is refused deselects nothing.
        let selection = self.check(synced, &shape).and_then(|()| self.copies.select(key, synced));
        let rivals = self.claim(synced, &shape, selection.as_ref().ok(), data);

        let local = Local { shelf: &self.engine.shelf, synced, shape: &shape };
        let recorded = self.copies.unwanted_on_hub(key);
        let unwanted_on_hub = local.unwanted(recorded.iter().cloned());
        let options = WriteOptions {
            history,
            rival: rivals.get(&Place::Hub).map(String::as_str),
            is_released: &|held: &Held| self.copies.is_released_on_hub(&shape.name, held),
        };
        let request = Request {
            synced,
            secret: &shape.name,
            selection: &selection,
            data,
            rivals: &rivals,
            unwanted_on_hub: &unwanted_on_hub,
        };
        let (mut kept, copies) =
            tokio::join!(local.keep(data.draft(), options), self.copies.distribute(key, request));
        // Another SyncedSecret may be waiting for a name that this one has now released.
        for name in self.copies.unwanted_on_hub(key).iter().filter(|name| !recorded.contains(name))
        {
            self.rivals.wake(&Key::new(&key.namespace, name));
        }

        let mut next = copies.next;
        // A Secret on the hub goes only once its successor, if it has one, is there.
        if composed.is_ok() && kept.result.is_ok() && !copies.due_on_hub.is_empty() {
            match self.remove_from_hub(&local, &copies.due_on_hub).await {
                Ok(wanted) => next = next.sooner(wanted),
                Err(blocked) => kept.result = Err(blocked),
            }
        }
        // Neither a failed write nor a foreign Secret that goes away is seen by any watch.
        if matches!(kept.result, Err(Blocked::By(_))) {
            next = Action::Retry;
        }

        let (notes, items) = match composed {
            Ok(Composed { draft, notes, sources }) => {
                let in_doubt = draft.safeguards.emptied.is_some();
                (
                    Ok(notes),
                    if in_doubt { Items::InDoubt(sources) } else { Items::Accepted(sources) },
                )
            }
            Err(blocked) => (Err(blocked), Items::Unread),
        };
        let findings = Findings {
            local: notes.and_then(|notes| kept.result.map(|()| notes)),
            policy_holds_locally: kept.policy_holds,
            tally: copies.tally,
            items,
        };
        let Some((outcome, status)) = status::conclude(synced, findings) else { return next };
        next.sooner(self.controller.report(synced, &outcome, status).await)
    }

    /// Asks for another pass if there was something to remove, which drops it from the record.
    async fn remove_from_hub(
        &self,
        local: &Local<'_>,
        names: &[String],
    ) -> Result<Action, Blocked> {
        let mut next = Action::AwaitChange;
        for name in names {
            if local.remove(name).await? {
                let event = Event::removed(name, HUB);
                event.record(self.controller.reporter(), local.synced.object_ref(&())).await;
                next = Action::RequeueAfter(Duration::ZERO);
            }
        }
        Ok(next)
    }

    /// Whether the hub's Secret, should it be missing, may have existed.
    fn history(&self, key: &Key, synced: &SyncedSecret) -> History {
        let Some(status) = &synced.status else { return History::New };
        if self.last_good.knows(key) && status.observed_generation != synced.metadata.generation {
            // The operator was watching when the spec changed, so it would have seen a deletion.
            History::Unwritten
        } else if status.sources.is_empty() {
            History::of(synced)
        } else {
            History::Written
        }
    }

    /// Notes where `synced` asks for its Secret, and returns the places that it leaves to others.
    fn claim(
        &self,
        synced: &SyncedSecret,
        shape: &Shape,
        selected: Option<&BTreeSet<Key>>,
        data: Available,
    ) -> BTreeMap<Place, String> {
        let places = |synced: &SyncedSecret, selected: Option<&BTreeSet<Key>>| {
            let clusters = selected.into_iter().flatten().cloned().map(Place::Cluster);
            clusters.chain(compose::is_local(&synced.spec).then_some(Place::Hub)).collect()
        };
        let places_now = |rival: &Key| {
            let synced = self.controller.objects.get(rival).ok()??;
            Some(places(&synced, self.copies.select(rival, &synced).ok().as_ref()))
        };
        let holds = |owner: &Key, place: &Place| match place {
            Place::Hub => match self.engine.shelf.get(&shape.key()) {
                Ok(held) => held.is_some_and(|held| held.owner == Owner::synced(owner.clone())),
                // Until the cache tells, each gives way to the other.
                Err(_) => *owner != shape.owner.key,
            },
            Place::Cluster(cluster) => {
                let copy = Destination { cluster: cluster.clone(), secret: shape.name.clone() };
                self.copies.is_current(owner, &copy)
            }
        };
        let claim = Claim {
            secret: shape.name.clone(),
            places: Arc::new(places(synced, selected)),
            has_data: data.draft().is_some(),
        };
        self.rivals.claim(&shape.owner.key, claim, places_now, holds)
    }

    fn check(&self, synced: &SyncedSecret, shape: &Shape) -> Result<(), Blocked> {
        shape.check(&self.engine.operator.scope.namespace)?;
        Ok(compose::check(&synced.spec)?)
    }

    fn compose(
        &self,
        key: &Key,
        synced: &SyncedSecret,
        shape: &Shape,
    ) -> Result<Composed, Blocked> {
        let wanted = self
            .check(synced, shape)
            .and_then(|()| synced.spec.from.iter().map(|from| self.source(key, from)).collect());
        let wanted = wanted.inspect_err(|blocked| {
            if *blocked != Blocked::Waiting {
                self.forget(key);
            }
        })?;
        let items =
            Blocked::all(self.subscriptions.read(key, wanted, synced.annotations().get(REFRESH)))?;
        let emptied = items::check(synced, &items)?;
        let read = compose::merge(&synced.spec.from, &items)?;
        let target = synced.spec.target.clone().unwrap_or_default();
        let rendered = self.renderer.render(key, &target.template, &read.data)?;
        let content = compose::finish(&target, read, rendered)?;
        let frozen = items.iter().any(|item| item.is_frozen());
        let safeguards = Safeguards { empty_keys: content.skipped_empty, emptied };
        let draft = Draft::new(shape.clone(), content.data)?.frozen(frozen).guarded(safeguards);
        let draft = self.last_good.accept(&synced.uid().unwrap_or_default(), draft)?;
        let notes = draft.note().into_iter().chain(content.notes).collect();
        Ok(Composed { draft, notes, sources: items::statuses(&synced.spec.from, &items) })
    }

    /// Drops the values that were read and rendered for the object at `key`.
    fn forget(&self, key: &Key) {
        self.subscriptions.cancel(key);
        self.renderer.cancel(key);
        self.last_good.forget(key);
    }

    fn source(&self, key: &Key, from: &SourceItem) -> Result<(Arc<Poller>, ItemRef), Blocked> {
        let source = source_of(key, from);
        let (referrer, target) = (
            Party::of::<SyncedSecret>(&key.namespace),
            Party::of::<SecretSource>(&source.namespace),
        );
        self.grants.permit(&referrer, &target, &source.name)?;
        let item =
            ItemRef { path: from.path.clone(), version: from.version.map(i64::unsigned_abs) };
        Ok((self.engine.sources.poller(&source)?, item))
    }
}

fn source_of(synced: &Key, from: &SourceItem) -> Key {
    let namespace = from.source_ref.namespace.as_ref().filter(|namespace| !namespace.is_empty());
    Key::new(namespace.unwrap_or(&synced.namespace), &from.source_ref.name)
}
