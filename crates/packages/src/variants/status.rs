//! From a verdict to a variant's status and finalizer.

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
use lanyard_runtime::{Action, ApiError, Blocked, Fault, Key, Kind, Problem, Reason};

use super::Variants;
use super::draft::Standing;
use super::order::Order;
use super::round::Verdict;
use crate::conditions::Conditions;

/// Gives a variant its finalizer before it has anything in Git to remove.
pub async fn hold(variants: &Variants, order: Order) -> Result<Order, Verdict> {
    let variant = &order.variant;
    if variant.spec.deletion_policy != PackageDeletionPolicy::Delete
        || variant.finalizers().iter().any(|it| it == FINALIZER)
    {
        return Ok(order);
    }
    if variants.ending.lock().contains(&order.key.namespace) {
        return Err(Verdict::Again);
    }
    let finalizers = variant.finalizers().iter().map(String::as_str).chain([FINALIZER]).collect();
    match set_finalizers(variants, &**variant, finalizers).await {
        Ok(written) => {
            variants.controller.objects.record_write(written.clone());
            Ok(Order { variant: Arc::new(written), ..order })
        }
        Err(error) if error.lost_race() => Err(Verdict::Again),
        Err(error) => Err(Verdict::Blocked(Problem::from(error).into())),
    }
}

pub async fn conclude(
    variants: &Variants,
    variant: Arc<PackageVariant>,
    verdict: Verdict,
) -> Action {
    let (controller, key) = (&variants.controller, Key::of(&*variant));
    let deleted = variant.metadata.deletion_timestamp.is_some();
    // Nothing tells of a change to a delegate's rights, or of a kind that comes to be served.
    let later = Action::RequeueAfter(variants.engine.settings.interval);
    match verdict {
        Verdict::Again => Action::Retry,
        Verdict::Later => Action::RequeueAfter(std::time::Duration::ZERO),
        Verdict::Blocked(Blocked::Waiting) => Action::AwaitChange,
        Verdict::Left if deleted => release(variants, &*variant).await,
        Verdict::Left => {
            let before = variant.status.clone().unwrap_or_default();
            let status =
                PackageVariantStatus { downstream: None, downstream_targets: Vec::new(), ..before };
            let Ok(written) = variants.engine.operator.hub.replace_status(&*variant, &status).await
            else {
                return Action::Retry;
            };
            controller.objects.record_write(written);
            controller.queue.push(key);
            Action::AwaitChange
        }
        Verdict::Current(order, standing) => {
            let (success, status) = current(&variant, &order, &standing);
            let watched = variant.spec.service_account_name.is_empty() && standing.gates.is_empty();
            controller.report(&variant, &Ok(success), status).await.sooner(if watched {
                Action::AwaitChange
            } else {
                later
            })
        }
        Verdict::Blocked(Blocked::By(problem))
            if deleted && is_ending(variants, &key.namespace).await =>
        {
            tracing::warn!(object = %key, cause = %problem, "left a package in Git, so that its namespace can go");
            release(variants, &*variant).await
        }
        Verdict::Blocked(Blocked::By(mut problem)) => {
            let retry = deleted
                || matches!(problem.reason, Reason::RepositoryUnavailable | Reason::ApiError);
            if deleted {
                problem = Problem::new(problem.reason, format!("{problem}"))
                    .fix("to leave the package in Git, set deletionPolicy to orphan");
            }
            let status = failed(&variant, &problem);
            controller.report(&variant, &Err(problem), status).await.sooner(if retry {
                Action::Retry
            } else {
                later
            })
        }
    }
}

/// Takes the finalizer off a variant, or off the metadata of one that cannot be decoded.
pub async fn release(variants: &Variants, variant: &impl Kind) -> Action {
    let others: Vec<_> =
        variant.finalizers().iter().map(String::as_str).filter(|it| *it != FINALIZER).collect();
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
        .engine
        .operator
        .hub
        .merge(variant, serde_json::json!({"metadata": {"finalizers": finalizers}}))
        .await
}

pub async fn is_ending(variants: &Variants, namespace: &str) -> bool {
    let found =
        variants.engine.operator.hub.get::<Namespace>(&Key::cluster_scoped(namespace)).await;
    found.is_ok_and(|found| found.is_none_or(|it| it.metadata.deletion_timestamp.is_some()))
}

fn current(
    variant: &PackageVariant,
    order: &Order,
    standing: &Standing,
) -> (Success, PackageVariantStatus) {
    let (conditions, Key { namespace, name: repo }) =
        (Conditions::of(variant), order.downstream.key.clone());
    let refs = Vec::from_iter(standing.targets.iter().map(|it| it.short_reference())).join(", ");
    let success = Success { reason: "NoErrors", message: format!("the package is at {refs}") };
    let gates = match Vec::from_iter(standing.gates.iter().map(ToString::to_string)).join("; ") {
        none if none.is_empty() => {
            conditions.make(GATES_MET, True, "GatesMet", "no readiness gate holds the package")
        }
        unmet => conditions.make(GATES_MET, False, "GatesUnmet", &unmet),
    };
    let targets = standing.targets.iter().map(|it| DownstreamTarget {
        name: it.name(&repo),
        lifecycle: Some(it.lifecycle),
        reference: it.reference.clone(),
        commit: it.commit.clone(),
        render_status: None,
    });
    let snapshot = &order.downstream.snapshot;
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
            package: order.package.clone(),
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
