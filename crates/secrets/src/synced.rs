//! The SyncedSecret controller.

mod compose;
mod copies;
mod forms;
mod local;
mod record;
mod selection;
mod status;

use std::sync::Arc;

use kube::ResourceExt;
use lanyard_access::Inventory;
use lanyard_api::lanyard::{SecretSource, SourceItem, SyncedSecret};
use lanyard_authority::{Grants, Party};
use lanyard_runtime::{Blocked, Change, Controller, Key, Next, Task};

use self::copies::Copies;
pub use self::selection::check_inventory;
use crate::Engine;
use crate::delivery::Strays;
use crate::secret::{Draft, OwnerKind, Shape};
use crate::sources::{ItemRef, Poller, REFRESH, Subscriptions};
use crate::template::Renderer;

struct Synced {
    engine: Engine,
    controller: Controller<SyncedSecret>,
    grants: Arc<Grants>,
    subscriptions: Subscriptions,
    renderer: Renderer,
    copies: Copies,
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
    let synced = Arc::new(Synced {
        engine: engine.clone(),
        subscriptions: Subscriptions::new(&queue),
        renderer: Renderer::new(&queue),
        controller,
        grants,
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
            Ok(Some(_)) => {
                self.forget(&key);
                self.copies.halt(&key);
                Next::Rest
            }
            // The Secret on the hub goes by its owner reference.
            Ok(None) => {
                self.forget(&key);
                self.copies.withdraw(&key, None).await
            }
            Err(Blocked::By(problem)) => {
                self.forget(&key);
                self.copies.withdraw(&key, Some(problem)).await
            }
        }
    }

    async fn sync(&self, key: &Key, synced: &SyncedSecret) -> Next {
        let shape = compose::shape(synced);
        let drafted = self.draft(key, synced, &shape);
        let draft = drafted.as_ref().ok().map(|(draft, _)| draft);
        let (local, copies) = tokio::join!(
            local::keep(&self.engine.shelf, synced, &shape, draft),
            self.copies.distribute(key, synced, &shape.name, draft),
        );
        // Neither a failed write nor a foreign Secret that goes away is seen by any watch.
        let retry = matches!(local.result, Err(Blocked::By(_))) || copies.retry;
        let notes = drafted.and_then(|(_, notes)| local.result.map(|()| notes));
        let next = match status::conclude(synced, notes, copies.tally, local.policy_holds) {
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
        let wanted = shape
            .check(&self.engine.operator.scope.namespace)
            .map_err(Blocked::from)
            .and_then(|()| {
                compose::check(&synced.spec)?;
                synced.spec.from.iter().map(|from| self.source(key, from)).collect()
            });
        let wanted = wanted.inspect_err(|blocked| {
            if *blocked != Blocked::Waiting {
                self.forget(key);
            }
        })?;
        let items =
            Blocked::all(self.subscriptions.read(key, wanted, synced.annotations().get(REFRESH)))?;
        let read = compose::merge(&synced.spec.from, &items)?;
        let target = synced.spec.target.clone().unwrap_or_default();
        let rendered = self.renderer.render(key, &target.template, &read.data)?;
        let content = compose::finish(&target, read, rendered)?;
        let frozen = items.iter().any(|item| item.is_frozen());
        let draft = Draft::new(shape.clone(), content.data)?.frozen(frozen);
        let notes = draft.note().into_iter().chain(content.notes).collect();
        Ok((Arc::new(draft), notes))
    }

    /// Drops the values that were read and rendered for the object at `key`.
    fn forget(&self, key: &Key) {
        self.subscriptions.cancel(key);
        self.renderer.cancel(key);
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
