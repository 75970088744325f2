//! From a batch's outcome to a variant's status and finalizer.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use lanyard_api::condition::ConditionStatus::{False, True};
use lanyard_api::condition::{self, READY};
use lanyard_api::porch::{
    DownstreamPlace, DownstreamTarget, FINALIZER, GATES_MET, PackageDeletionPolicy, PackageVariant,
    PackageVariantStatus,
};
use lanyard_runtime::status::Success;
use lanyard_runtime::{Action, ApiError, Blocked, Fault, Key, Kind, Problem, Reason, Retry};

use super::job::VariantJob;
use super::lookups::Lookups;
use super::outcome::{PackageState, VariantOutcome};
use super::state::Variants;
use crate::conditions::Conditions;

/// Gives a variant its finalizer before it has anything in Git to remove.
pub async fn add_finalizer(
    variants: &Variants,
    job: VariantJob,
) -> Result<VariantJob, VariantOutcome> {
    let variant = &job.variant;
    if variant.spec.deletion_policy != PackageDeletionPolicy::Delete
        || variant.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
    {
        return Ok(job);
    }
    if variants.terminating.lock().contains(&job.key.namespace) {
        return Err(VariantOutcome::Raced);
    }
    let finalizers = variant.finalizers().iter().map(String::as_str).chain([FINALIZER]).collect();
    match set_finalizers(variants, &**variant, finalizers).await {
        Ok(written) => {
            variants.controller.objects.record_write(written.clone());
            Ok(VariantJob { variant: Arc::new(written), ..job })
        }
        Err(error) if error.lost_race() => Err(VariantOutcome::Raced),
        Err(error) => Err(VariantOutcome::Blocked(Problem::from(error).into())),
    }
}

pub async fn report(
    variants: &Variants,
    lookups: &Lookups<'_>,
    variant: Arc<PackageVariant>,
    outcome: VariantOutcome,
) -> Action {
    let (controller, key) = (&variants.controller, Key::of(&*variant));
    let deleted = variant.metadata.deletion_timestamp.is_some();
    let resync = variants.context.resync();
    match outcome {
        VariantOutcome::Raced => Action::Retry,
        VariantOutcome::Postponed => Action::RequeueAfter(std::time::Duration::ZERO),
        VariantOutcome::Blocked(Blocked::Waiting) => Action::AwaitChange,
        VariantOutcome::Released if deleted => release(variants, &*variant).await,
        VariantOutcome::Released => {
            let before = variant.status.clone().unwrap_or_default();
            let status =
                PackageVariantStatus { downstream: None, downstream_targets: Vec::new(), ..before };
            let Ok(written) =
                variants.context.operator.hub.replace_status(&*variant, &status).await
            else {
                return Action::Retry;
            };
            controller.objects.record_write(written);
            controller.queue.push(key);
            Action::AwaitChange
        }
        VariantOutcome::Current(job, state) => {
            let (success, status) = current(&variant, &job, &state);
            let watched = variant.spec.service_account_name.is_empty() && state.gates.is_empty();
            controller.report(&variant, &Ok(success), status).await.sooner(if watched {
                Action::AwaitChange
            } else {
                resync
            })
        }
        VariantOutcome::Blocked(Blocked::By(problem))
            if deleted && is_terminating(variants, &key.namespace).await =>
        {
            tracing::warn!(object = %key, cause = %problem, "left a package in Git, so that its namespace can go");
            release(variants, &*variant).await
        }
        VariantOutcome::Blocked(Blocked::By(mut problem)) => {
            let refused_reference = lookups.refused(&key, &problem);
            if deleted {
                problem = blocking_deletion(&problem);
            }
            let status = PackageVariantStatus { refused_reference, ..failed(&variant, &problem) };
            controller.report(&variant, &Err(problem), status).await.sooner(resync)
        }
    }
}

/// Somebody is waiting for the variant to go, so any problem is retried soon.
fn blocking_deletion(problem: &Problem) -> Problem {
    Problem::new(problem.reason, problem)
        .fix("to leave the package in Git, set deletionPolicy to orphan")
        .retry(Retry::Backoff)
}

/// Takes the finalizer off a variant, or off the metadata of one that cannot be decoded.
pub async fn release(variants: &Variants, variant: &impl Kind) -> Action {
    let others: Vec<_> = variant
        .finalizers()
        .iter()
        .map(String::as_str)
        .filter(|finalizer| *finalizer != FINALIZER)
        .collect();
    if others.len() == variant.finalizers().len() {
        return Action::AwaitChange;
    }
    match set_finalizers(variants, variant, others).await {
        Ok(_) | Err(ApiError { fault: Fault::NotFound(_), .. }) => Action::AwaitChange,
        Err(_) => Action::Retry,
    }
}

async fn set_finalizers<K: Kind>(
    variants: &Variants,
    variant: &K,
    finalizers: Vec<&str>,
) -> Result<K, ApiError> {
    variants
        .context
        .operator
        .hub
        .merge(variant, serde_json::json!({"metadata": {"finalizers": finalizers}}))
        .await
}

pub async fn is_terminating(variants: &Variants, namespace: &str) -> bool {
    let found =
        variants.context.operator.hub.get::<Namespace>(&Key::cluster_scoped(namespace)).await;
    found.is_ok_and(|found| {
        found.is_none_or(|namespace| namespace.metadata.deletion_timestamp.is_some())
    })
}

fn current(
    variant: &PackageVariant,
    job: &VariantJob,
    state: &PackageState,
) -> (Success, PackageVariantStatus) {
    let (conditions, Key { namespace, name: repo }) =
        (Conditions::of(variant), job.downstream.key.clone());
    let refs =
        Vec::from_iter(state.targets.iter().map(|target| target.short_reference())).join(", ");
    let success = Success { reason: "NoErrors", message: format!("the package is at {refs}") };
    let gates = match Vec::from_iter(state.gates.iter().map(ToString::to_string)).join("; ") {
        none if none.is_empty() => {
            conditions.make(GATES_MET, True, "GatesMet", "no readiness gate holds the package")
        }
        unmet => conditions.make(GATES_MET, False, "GatesUnmet", &unmet),
    };
    let targets = state.targets.iter().map(|target| DownstreamTarget {
        name: target.name(&repo),
        lifecycle: Some(target.lifecycle),
        reference: target.reference.clone(),
        commit: target.commit.clone(),
        render_status: None,
    });
    let snapshot = &job.downstream.snapshot;
    let status = PackageVariantStatus {
        conditions: vec![
            conditions.stalled(None),
            conditions.make(READY, True, success.reason, &success.message),
            gates,
        ],
        observed_generation: variant.metadata.generation,
        downstream_targets: targets.collect(),
        downstream: Some(DownstreamPlace {
            namespace,
            repo: repo.clone(),
            package: job.package.clone(),
            url: snapshot.bare.address.to_string(),
            branch: snapshot.layout.branch.clone(),
            directory: snapshot.layout.directory.clone(),
        }),
        refused_reference: None,
    };
    (success, status)
}

/// What was last known of Git stays, with the generation that it was known for.
fn failed(variant: &PackageVariant, problem: &Problem) -> PackageVariantStatus {
    let (conditions, before) =
        (Conditions::of(variant), variant.status.clone().unwrap_or_default());
    let stalled = matches!(problem.reason, Reason::InvalidSpec | Reason::UpstreamNotFound)
        .then_some(("ValidationError", problem));
    let gates = condition::find(&before.conditions, GATES_MET).cloned();
    PackageVariantStatus {
        conditions: [conditions.stalled(stalled), conditions.not_ready(problem, "Error")]
            .into_iter()
            .chain(gates)
            .collect(),
        observed_generation: variant.metadata.generation,
        ..before
    }
}
