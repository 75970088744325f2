//! The PackageVariantSet controller.

mod children;
mod destination;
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
use lanyard_api::porch::{
    PackageVariant, PackageVariantSet, PackageVariantSetStatus, PendingVariantRemoval,
};
use lanyard_runtime::status::{Outcome, Success};
use lanyard_runtime::{Action, ApiError, Blocked, Change, Controller, Key, Problem, Reason, Task};

pub use self::children::is_child;
use self::children::{SetPlan, VariantWrite};
pub use self::expressions::{CEL_COMMAND, cel_in_child};
use self::removal::RemovalClock;
pub use self::targets::selector;
use crate::conditions::Conditions;
use crate::context::ModuleContext;
use crate::references;
use crate::refusals::Refusals;
use crate::variants::{Variants, spec};

const WRITES_AT_ONCE: usize = 16;
/// Keeps the status of a set of 10,000 variants well inside the size of an object.
const MOST_PENDING_IN_STATUS: usize = 100;

struct Sets {
    context: Arc<ModuleContext>,
    variants: Arc<Variants>,
    controller: Controller<PackageVariantSet>,
}

/// Runs the controller until the task is dropped.
pub fn start(context: &Arc<ModuleContext>, variants: Arc<Variants>) -> Task {
    let operator = &context.operator;
    let controller = Controller::<PackageVariantSet>::start(
        operator,
        operator.watch(operator.scope.watch.clone()),
    );
    context.follow_grants(&controller, |key, set| namespaces(key, set).collect());
    context.repositories.controller.objects.listen(controller.waker(|change, key, set| {
        namespaces(key, set).any(|namespace| change.touches(&namespace))
    }));
    context.repositories.listen(controller.waker(|change: &Change<()>, key, set| {
        change.concerns(&references::key(
            &key.namespace,
            &set.spec.upstream.namespace,
            &set.spec.upstream.repo,
        ))
    }));
    let (finder, wake) = (controller.objects.finder(), controller.queue.clone());
    context.kinds.listen(move |kind, change| {
        wake.extend(finder.keys(|key, set| {
            let mut selectors =
                set.spec.targets.iter().filter_map(|target| target.object_selector.as_ref());
            selectors.any(|selector| {
                selector.kind == kind
                    && change.touches(
                        &references::key(&key.namespace, &selector.among.namespace, "").namespace,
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
    let sets = Arc::new(Sets { context: context.clone(), variants, controller });
    queue.serve(operator.metrics.reconciles("packagevariantset"), sets, Sets::reconcile)
}

impl Sets {
    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        // Kubernetes deletes a deleted set's variants, by their owner references.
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
        let is_watched = outcome.is_ok() && set.spec.service_account_name.is_empty();
        let next = if is_watched { removal } else { removal.sooner(self.context.resync()) };
        status.conditions = conditions(&set, &outcome);
        status.observed_generation = set.metadata.generation;
        next.sooner(self.controller.report(&set, &outcome, status).await)
    }

    /// Brings the set's variants in line with its targets, and updates `status` but for its
    /// conditions. `removal` gets the requeue for the next removal that is due. The result is `None`
    /// if a write met a change that the cache has yet to show.
    async fn converge(
        &self,
        key: &Key,
        set: &PackageVariantSet,
        status: &mut PackageVariantSetStatus,
        removal: &mut Action,
    ) -> Result<Option<Success>, Blocked> {
        let mut refusals = Refusals::default();
        let expanded = targets::expand(&self.context, key, set, &mut refusals).await;
        status.refused_reference = match &expanded {
            Err(Blocked::By(problem)) => refusals.behind(problem),
            _ => None,
        };
        let mut wanted = expanded?;
        let existing = self.variants.controller.objects.list_partly(&key.namespace)?;
        let clock =
            RemovalClock { now: Timestamp::now(), delay: self.context.settings.removal_delay };
        let SetPlan { writes, count, mut pending } =
            children::plan(set, &mut wanted, &existing.readable, clock);
        if let Some(variant) = existing
            .unreadable
            .iter()
            .find(|variant| children::is_blocked_by(set, &writes, variant))
        {
            return Err(variant.problem.clone().into());
        }
        match self.apply(set, &writes, &pending).await.err() {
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
        status.refused_reference = wanted.problems.first().and_then(|first| refusals.behind(first));
        match &wanted.problems[..] {
            [] => Ok(Some(Success { reason: "Reconciled", message })),
            [only] => Err(only.clone().into()),
            [first, more @ ..] => {
                let cause = format!("{first} (and {} more)", more.len());
                Err(Problem::new(first.reason, cause).retry(first.retry).into())
            }
        }
    }

    /// Makes the writes, and records one event for the variants whose removal they schedule.
    async fn apply(
        &self,
        set: &PackageVariantSet,
        writes: &[VariantWrite],
        pending: &[PendingVariantRemoval],
    ) -> Result<(), ApiError> {
        let calls: Vec<_> = writes.iter().map(|write| self.write(write)).collect();
        let results: Vec<_> = futures::stream::iter(calls).buffered(WRITES_AT_ONCE).collect().await;
        let scheduled =
            BTreeSet::from_iter(writes.iter().zip(&results).filter_map(|done| match done {
                (VariantWrite::Schedule(variant), Ok(())) => Some(variant.name_any()),
                _ => None,
            }));
        let news =
            Vec::from_iter(pending.iter().filter(|entry| scheduled.contains(&entry.variant)));
        if let Some(message) = removal::announcement(&news) {
            tracing::warn!(object = %Key::of(set), "{message}");
            self.controller
                .reporter()
                .warn(set.object_ref(&()), "RemovalScheduled", &message)
                .await;
        }
        results.into_iter().collect()
    }

    async fn write(&self, write: &VariantWrite) -> Result<(), ApiError> {
        let (hub, variants) = (&self.context.operator.hub, &self.variants);
        let expect = |variant| {
            variants.batcher.expect_write(spec::current_package(&Key::of(variant), variant).0)
        };
        let (_expected, written) = match write {
            VariantWrite::Create(variant) => (expect(variant), hub.create(variant).await?),
            VariantWrite::Replace(variant) | VariantWrite::Schedule(variant) => {
                (expect(variant), hub.replace(variant).await?)
            }
            VariantWrite::Delete(variant) => {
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
            .chain(target.object_selector.iter().map(|selector| &selector.among));
        let listed = target.repositories.iter().map(|listed| &listed.namespace);
        listed
            .chain(selectors.map(|selector| &selector.namespace))
            .chain(target.template.iter().map(|template| &template.downstream.namespace))
    });
    of_targets
        .chain([&set.spec.upstream.namespace])
        .map(|namespace| references::key(&key.namespace, namespace, "").namespace)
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
