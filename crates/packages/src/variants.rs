//! The PackageVariant controller.
//!
//! A variant's own pass only asks for a round in its downstream Repository. That round serves all
//! of the Repository's variants with one look at the server and one push.

mod draft;
mod ending;
mod gathering;
mod lookups;
mod merge_base;
mod order;
pub mod ownership;
mod round;
mod settled;
pub mod spec;
mod status;

use std::collections::BTreeSet;
use std::sync::Arc;

use lanyard_api::porch::PackageVariant;
use lanyard_runtime::{Action, CacheUnavailable, Change, Controller, Key, Task, spawn};
use parking_lot::Mutex;

use self::gathering::Gathering;
use self::settled::Settled;
use crate::Engine;
use crate::programs::Workshop;
use crate::upstream::Sources;

/// Keeps a push's command line well inside the kernel's limit.
const MOST_IN_ONE_PUSH: usize = 500;

pub struct Variants {
    engine: Arc<Engine>,
    pub controller: Controller<PackageVariant>,
    pub gathering: Gathering,
    workshop: Workshop,
    sources: Sources,
    settled: Settled,
    /// The namespaces that are being deleted, in which no variant gets a finalizer.
    ending: Mutex<BTreeSet<String>>,
}

/// Runs the controller until the tasks are dropped.
pub fn start(engine: &Arc<Engine>) -> (Arc<Variants>, Vec<Task>) {
    let operator = &engine.operator;
    let controller =
        Controller::<PackageVariant>::start(operator, operator.watch(operator.scope.watch.clone()));

    engine.reader.grants.listen(controller.waker(|change, key, variant| {
        let mut named =
            spec::repositories(key, variant).into_iter().chain(spec::injected(key, variant));
        named.any(|it| it.namespace != key.namespace && change.touches(&it.namespace))
    }));
    let injected = controller.waker(|change: &Change<()>, key, variant| {
        spec::injected(key, variant).any(|it| change.concerns(&it))
    });
    engine.kinds.listen(move |_, change| injected(change));
    let using = controller.waker(|change: &Change<()>, key, variant| {
        spec::repositories(key, variant).iter().any(|it| change.concerns(it))
    });
    engine.repositories.listen(using);

    let gathering = Gathering::default();
    let (queue, rounds) = (controller.queue.clone(), gathering.rounds.clone());
    let (sources, settled, ending) = Default::default();
    let workshop = Workshop::new(&engine.settings.functions);
    let variants = Arc::new(Variants {
        engine: engine.clone(),
        controller,
        gathering,
        workshop,
        sources,
        settled,
        ending,
    });
    let (serving, metrics) = (variants.clone(), operator.metrics.reconciles("packageround"));
    let tasks = vec![
        queue.serve(
            operator.metrics.reconciles("packagevariant"),
            variants.clone(),
            Variants::pass,
        ),
        // A round may wait for its server, so no width is shared between servers.
        spawn(
            async move { rounds.run(metrics, usize::MAX, |key| serving.clone().round(key)).await },
        ),
        spawn(ending::release_in_time(variants.clone())),
    ];
    (variants, tasks)
}

impl Variants {
    async fn pass(self: Arc<Self>, key: Key) -> Action {
        if let Err(CacheUnavailable::Unreadable(variant)) = self.controller.objects.get(&key) {
            return ending::release_unreadable(&self, &variant).await;
        }
        match self.controller.get(&key) {
            Ok(Some(variant)) => self.gathering.call(spec::home(&key, &variant).0),
            Ok(None) => self.settled.forget(&key),
            Err(_) => {}
        }
        Action::AwaitChange
    }

    async fn round(self: Arc<Self>, repository: Key) -> Action {
        if self.gathering.is_incomplete(&repository) {
            return Action::AwaitChange;
        }
        let objects = &self.controller.objects;
        let keys = objects.keys(|key, variant| spec::home(key, variant).0 == repository);
        let mut variants: Vec<_> =
            keys.iter().filter_map(|key| objects.get(key).ok().flatten()).collect();
        // Of two that want one package, the older gets it.
        variants.sort_by(|one, other| {
            one.metadata.creation_timestamp.cmp(&other.metadata.creation_timestamp)
        });
        let mut next = Action::AwaitChange;
        for batch in variants.chunks(MOST_IN_ONE_PUSH) {
            next = next.sooner(round::serve(&self, batch).await);
        }
        self.engine.repositories.announce(&repository);
        next
    }

    /// Whether `key` is a variant that asks for the package at `location`, or may be one.
    fn wants(&self, key: &Key, location: &str) -> bool {
        let Ok(found) = self.controller.objects.get(key) else {
            return self.engine.operator.scope.watch.contains(&key.namespace);
        };
        found.is_some_and(|variant| {
            let (repository, package) = spec::home(key, &variant);
            self.location(&repository, package).is_none_or(|its| its.as_deref() == Some(location))
        })
    }

    /// Where a Repository's spec puts `package`. The outer `None` is for not knowing.
    fn location(&self, repository: &Key, package: &str) -> Option<Option<String>> {
        let found = self.engine.repositories.controller.objects.get(repository).ok()?;
        Some(found.and_then(|found| {
            let (_, address, layout) =
                crate::repositories::spec::source(&found.spec, &self.engine.settings.guard).ok()?;
            Some(layout.location(&address, package))
        }))
    }
}
