//! The PackageVariantSet controller.

mod children;
mod expressions;
mod naming;
mod removal;
mod targets;
mod template;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use lanyard_api::condition::{Condition, ConditionStatus, READY};
use lanyard_api::porch::{PackageVariant, PackageVariantSet, PackageVariantSetStatus};
use lanyard_runtime::status::{Outcome, Success};
use lanyard_runtime::{Action, ApiError, Blocked, Change, Controller, Key, Problem, Reason, Task};

pub use self::children::is_child;
use self::children::{Plan, Write};
pub use self::expressions::{CEL_COMMAND, cel_in_child};
use self::removal::RemovalClock;
pub use self::targets::selector;
use crate::conditions::Conditions;
use crate::variants::{Variants, spec};
use crate::{Engine, references};

const WRITES_AT_ONCE: usize = 16;
/// Keeps the status of a set of 10,000 variants well inside the size of an object.
const MOST_PENDING_IN_STATUS: usize = 100;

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
        let mut status = set.status.clone().unwrap_or_default();
        let mut removal = Action::AwaitChange;
        let outcome = match self.converge(&key, &set, &mut status, &mut removal).await {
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
        let next = next.sooner(removal);
        status.conditions = conditions(&set, &outcome);
        status.observed_generation = set.metadata.generation;
        next.sooner(self.controller.report(&set, &outcome, status).await)
    }

    /// `None` if a write met a change that the cache has yet to show. Once the writes are
    /// done, `status` has the variants, and `removal` the time until the next one is due.
    async fn converge(
        &self,
        key: &Key,
        set: &PackageVariantSet,
        status: &mut PackageVariantSetStatus,
        removal: &mut Action,
    ) -> Result<Option<Success>, Blocked> {
        let mut wanted = targets::expand(&self.engine, key, set).await?;
        let existing = self.variants.controller.objects.list_partly(&key.namespace)?;
        let clock =
            RemovalClock { now: Timestamp::now(), delay: self.engine.settings.removal_delay };
        let Plan { writes, count, mut pending } =
            children::plan(set, &mut wanted, &existing.readable, clock);
        if let Some(variant) =
            existing.unreadable.iter().find(|it| children::spoils(set, &writes, it))
        {
            return Err(variant.problem.clone().into());
        }
        let calls: Vec<_> = writes.iter().map(|write| self.write(write)).collect();
        let results: Vec<_> = futures::stream::iter(calls).buffered(WRITES_AT_ONCE).collect().await;
        let scheduled =
            BTreeSet::from_iter(writes.iter().zip(&results).filter_map(|done| match done {
                (Write::Schedule(variant), Ok(())) => Some(variant.name_any()),
                _ => None,
            }));
        let news =
            Vec::from_iter(pending.iter().filter(|entry| scheduled.contains(&entry.variant)));
        if let Some(message) = removal::announcement(&news) {
            tracing::warn!(object = %key, "{message}");
            self.controller
                .reporter()
                .warn(set.object_ref(&()), "RemovalScheduled", &message)
                .await;
        }
        match results.into_iter().find_map(Result::err) {
            Some(error) if error.lost_race() => return Ok(None),
            Some(error) => return Err(Problem::from(error).into()),
            None => status.variants = count.try_into().ok(),
        }
        let mut message = String::from("each target has its variant");
        if let Some(first) = pending.first() {
            let wait = first.remove_at.0.duration_since(Timestamp::now());
            *removal = Action::RequeueAfter(wait.try_into().unwrap_or_default());
            message +=
                &format!("; {} more will be deleted, see status.pendingRemoval", pending.len());
        }
        pending.truncate(MOST_PENDING_IN_STATUS);
        status.pending_removal = pending;
        match &wanted.problems[..] {
            [] => Ok(Some(Success { reason: "Reconciled", message })),
            [only] => Err(only.clone().into()),
            [first, more @ ..] => {
                Err(Problem::new(first.reason, format!("{first} (and {} more)", more.len())).into())
            }
        }
    }

    async fn write(&self, write: &Write) -> Result<(), ApiError> {
        let (hub, variants) = (&self.engine.operator.hub, &self.variants);
        let expect = |it| variants.gathering.expect_write(spec::home(&Key::of(it), it).0);
        let (_expected, written) = match write {
            Write::Create(variant) => (expect(variant), hub.create(variant).await?),
            Write::Replace(variant) | Write::Schedule(variant) => {
                (expect(variant), hub.replace(variant).await?)
            }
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

fn conditions(set: &PackageVariantSet, outcome: &Outcome) -> Vec<Condition> {
    let made = Conditions::of(set);
    match outcome {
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
            vec![Condition { reason: ready.reason.clone(), ..stalled }, ready]
        }
    }
}
