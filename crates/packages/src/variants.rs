//! The PackageVariant controller.
//!
//! A variant's own reconcile only queues its downstream Repository. One batch then serves all of
//! that Repository's variants, with one listing of the server's refs and one push.

mod batch;
mod batcher;
mod draft;
mod job;
mod lookups;
mod merge_base;
mod namespace_deletion;
mod outcome;
pub mod ownership;
mod results;
pub mod spec;
mod state;
mod status;

use std::sync::Arc;

use lanyard_api::porch::PackageVariant;
use lanyard_runtime::{Action, CacheUnavailable, Change, Controller, Key, Slots, Task, spawn};

use self::batcher::Batcher;
pub use self::state::Variants;
use crate::context::ModuleContext;
use crate::programs::RenderPool;

/// Keeps a push's command line well inside the kernel's limit.
const MOST_IN_ONE_PUSH: usize = 500;

/// Runs the controller until the tasks are dropped.
pub fn start(context: &Arc<ModuleContext>) -> (Arc<Variants>, Vec<Task>) {
    let operator = &context.operator;
    let controller =
        Controller::<PackageVariant>::start(operator, operator.watch(operator.scope.watch.clone()));

    context.follow_grants(&controller, |key, variant| {
        let named =
            spec::repositories(key, variant).into_iter().chain(spec::injected(key, variant));
        named.map(|target| target.namespace).collect()
    });
    let injected = controller.waker(|change: &Change<()>, key, variant| {
        spec::injected(key, variant).any(|target| change.concerns(&target))
    });
    context.kinds.listen(move |_, change| injected(change));
    let using = controller.waker(|change: &Change<()>, key, variant| {
        spec::repositories(key, variant).iter().any(|repository| change.concerns(repository))
    });
    context.repositories.listen(using);

    let batcher = Batcher::default();
    let (queue, repositories) = (controller.queue.clone(), batcher.queue.clone());
    let (blueprints, results, terminating) = Default::default();
    let render_pool = RenderPool::new(&context.settings.functions);
    let variants = Arc::new(Variants {
        context: context.clone(),
        controller,
        batcher,
        render_pool,
        working: Slots::new(batch::WORKING_AT_ONCE),
        blueprints,
        results,
        terminating,
    });
    let (serving, metrics) = (variants.clone(), operator.metrics.reconciles("packageround"));
    let tasks = vec![
        queue.serve(operator.metrics.reconciles("packagevariant"), variants.clone(), reconcile),
        // A batch may wait for its server, so calls are limited for each server, and not here.
        spawn(async move {
            repositories
                .run(metrics, usize::MAX, |key| reconcile_repository(serving.clone(), key))
                .await
        }),
        spawn(namespace_deletion::release_in_time(variants.clone())),
    ];
    (variants, tasks)
}

async fn reconcile(variants: Arc<Variants>, key: Key) -> Action {
    if let Err(CacheUnavailable::Unreadable(variant)) = variants.controller.objects.get(&key) {
        return namespace_deletion::release_unreadable(&variants, &variant).await;
    }
    match variants.controller.get(&key) {
        Ok(Some(variant)) => variants.batcher.schedule(spec::current_package(&key, &variant).0),
        Ok(None) => variants.results.forget(&key),
        Err(_) => {}
    }
    Action::AwaitChange
}

async fn reconcile_repository(variants: Arc<Variants>, repository: Key) -> Action {
    if variants.batcher.expects_writes(&repository) {
        return Action::AwaitChange;
    }
    let objects = &variants.controller.objects;
    let keys = objects.keys(|key, variant| spec::current_package(key, variant).0 == repository);
    let mut served: Vec<_> =
        keys.iter().filter_map(|key| objects.get(key).ok().flatten()).collect();
    // Of two that want one package, the older gets it.
    served.sort_by(|one, other| {
        one.metadata.creation_timestamp.cmp(&other.metadata.creation_timestamp)
    });
    let mut next = Action::AwaitChange;
    for chunk in served.chunks(MOST_IN_ONE_PUSH) {
        next = next.sooner(batch::serve(&variants, chunk).await);
    }
    variants.context.repositories.announce(&repository);
    next
}
