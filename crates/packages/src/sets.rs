//! The PackageVariantSet controller.

mod children;
mod expressions;
mod naming;
mod targets;
mod template;

use std::sync::Arc;

use futures::StreamExt;
use kube::ResourceExt;
use lanyard_api::condition::{ConditionStatus, READY};
use lanyard_api::porch::{PackageVariant, PackageVariantSet, PackageVariantSetStatus};
use lanyard_runtime::status::{Outcome, Success};
use lanyard_runtime::{Action, ApiError, Blocked, Change, Controller, Key, Problem, Reason, Task};

use self::children::Write;
pub use self::children::is_child;
pub use self::expressions::{CEL_COMMAND, cel_in_child};
pub use self::targets::selector;
use crate::conditions::Conditions;
use crate::variants::{Variants, spec};
use crate::{Engine, references};

const WRITES_AT_ONCE: usize = 16;

/// What tells one of a set's variants from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    repository: Key,
    package: String,
}

struct Sets {
    engine: Arc<Engine>,
    variants: Arc<Variants>,
    controller: Controller<PackageVariantSet>,
}

/// Runs the controller until the task is dropped.
pub fn start(engine: &Arc<Engine>, variants: Arc<Variants>) -> Task {
    let operator = &engine.operator;
    let controller = Controller::<PackageVariantSet>::start(
        operator,
        operator.watch(operator.scope.watch.clone()),
    );
    engine.reader.grants.listen(
        controller.waker(|change, key, set| namespaces(key, set).any(|it| change.touches(&it))),
    );
    engine.repositories.controller.objects.listen(
        controller.waker(|change, key, set| namespaces(key, set).any(|it| change.touches(&it))),
    );
    engine.repositories.listen(controller.waker(|change: &Change<()>, key, set| {
        change.concerns(&references::key(
            &key.namespace,
            &set.spec.upstream.namespace,
            &set.spec.upstream.repo,
        ))
    }));
    let (finder, wake) = (controller.objects.finder(), controller.queue.clone());
    engine.kinds.listen(move |kind, change| {
        wake.extend(finder.keys(|key, set| {
            let mut selectors =
                set.spec.targets.iter().filter_map(|it| it.object_selector.as_ref());
            selectors.any(|it| {
                it.kind == kind
                    && change.touches(
                        &references::key(&key.namespace, &it.among.namespace, "").namespace,
                    )
            })
        }));
    });
    variants.controller.objects.listen(controller.waker(
        |change: &Change<PackageVariant>, key, set| match change {
            Change::Object { old: Some(old), new: Some(new), .. } => {
                old.metadata.generation != new.metadata.generation && children::is_child(set, old)
            }
            Change::Object { old: None, .. } => false,
            _ => change.touches(&key.namespace),
        },
    ));

    let queue = controller.queue.clone();
    let sets = Arc::new(Sets { engine: engine.clone(), variants, controller });
    queue.serve(operator.metrics.reconciles("packagevariantset"), sets, Sets::pass)
}

impl Sets {
    async fn pass(self: Arc<Self>, key: Key) -> Action {
        // The variants go by their owner references.
        let Ok(Some(set)) = self.controller.get(&key) else { return Action::AwaitChange };
        if set.metadata.deletion_timestamp.is_some() {
            return Action::AwaitChange;
        }
        let mut count = set.status.as_ref().and_then(|status| status.variants);
        let outcome = match self.converge(&key, &set, &mut count).await {
            Ok(Some(success)) => Ok(success),
            Ok(None) => return Action::Retry,
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Err(Blocked::By(problem)) => Err(problem),
        };
        let next = match &outcome {
            Ok(_) if set.spec.service_account_name.is_empty() => Action::AwaitChange,
            Err(problem) if problem.reason == Reason::ApiError => Action::Retry,
            _ => Action::RequeueAfter(self.engine.settings.interval),
        };
        next.sooner(self.controller.report(&set, &outcome, status(&set, &outcome, count)).await)
    }

    /// `None` if a write met a change that the cache has yet to show.
    async fn converge(
        &self,
        key: &Key,
        set: &PackageVariantSet,
        count: &mut Option<i64>,
    ) -> Result<Option<Success>, Blocked> {
        let mut wanted = targets::expand(&self.engine, key, set).await?;
        let existing = self.variants.controller.objects.list_partly(&key.namespace)?;
        let (writes, planned) = children::plan(set, &mut wanted, &existing.readable);
        if let Some(variant) =
            existing.unreadable.iter().find(|it| children::spoils(set, &writes, it))
        {
            return Err(variant.problem.clone().into());
        }
        let writes: Vec<_> = writes.into_iter().map(|write| self.write(write)).collect();
        let results: Vec<_> =
            futures::stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await;
        match results.into_iter().find_map(Result::err) {
            Some(error) if error.lost_race() => return Ok(None),
            Some(error) => return Err(Problem::from(error).into()),
            None => *count = planned.try_into().ok(),
        }
        match &wanted.problems[..] {
            [] => Ok(Some(Success {
                reason: "Reconciled",
                message: "each target has its variant".into(),
            })),
            [only] => Err(only.clone().into()),
            [first, more @ ..] => {
                Err(Problem::new(first.reason, format!("{first} (and {} more)", more.len())).into())
            }
        }
    }

    async fn write(&self, write: Write) -> Result<(), ApiError> {
        let (hub, variants) = (&self.engine.operator.hub, &self.variants);
        let expect = |it| variants.gathering.expect_write(spec::home(&Key::of(it), it).0);
        let (_expected, written) = match &write {
            Write::Create(variant) => (expect(variant), hub.create(variant).await?),
            Write::Replace(variant) => (expect(variant), hub.replace(variant).await?),
            Write::Delete(variant) => {
                tracing::info!(
                    variant = variant.name_any(),
                    "deleting a variant that its set no longer asks for"
                );
                return hub.delete(&**variant).await;
            }
        };
        variants.controller.objects.record_write(written);
        Ok(())
    }
}

/// The namespaces in which the set itself reads.
fn namespaces(key: &Key, set: &PackageVariantSet) -> impl Iterator<Item = String> {
    let of_targets = set.spec.targets.iter().flat_map(|target| {
        let selectors = target
            .repository_selector
            .iter()
            .chain(target.object_selector.iter().map(|it| &it.among));
        let listed = target.repositories.iter().map(|it| &it.namespace);
        listed
            .chain(selectors.map(|it| &it.namespace))
            .chain(target.template.iter().map(|it| &it.downstream.namespace))
    });
    of_targets
        .chain([&set.spec.upstream.namespace])
        .map(|it| references::key(&key.namespace, it, "").namespace)
}

fn status(
    set: &PackageVariantSet,
    outcome: &Outcome,
    variants: Option<i64>,
) -> PackageVariantSetStatus {
    let made = Conditions::of(set);
    let conditions = match outcome {
        Ok(success) => vec![
            made.stalled(None),
            made.make(READY, ConditionStatus::True, success.reason, &success.message),
        ],
        Err(problem) => {
            let reason = match problem.reason {
                Reason::InvalidSpec => "ValidationError",
                Reason::UpstreamNotFound => "UpstreamNotFound",
                Reason::NoMatchingTargets => "NoMatchingTargets",
                _ => "UnexpectedError",
            };
            let ready = made.not_ready(problem, reason);
            let stalled = made.stalled(Some((reason, problem)));
            vec![
                lanyard_api::condition::Condition { reason: ready.reason.clone(), ..stalled },
                ready,
            ]
        }
    };
    PackageVariantSetStatus { conditions, observed_generation: set.metadata.generation, variants }
}
