//! Serving the variants of one downstream Repository together.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use lanyard_api::porch::PackageVariant;
use lanyard_runtime::{Action, Blocked, Problem, Width};

use super::draft::Drafter;
use super::job::{self, VariantJob};
use super::lookups::Lookups;
use super::outcome::{InjectedInputs, PackageState, VariantOutcome};
use super::ownership::PackageClaim;
use super::state::Variants;
use super::status;
use crate::catalog::{Catalog, Snapshot};
use crate::edit::Edit;
use crate::fence::require_lease;
use crate::git::PushError;
use crate::upstream::{self, BlueprintSlot};

const WRITES_AT_ONCE: usize = 8;

/// The batches that may have packages in memory. `docs/limits.md` counts them in the pod's limit.
pub const WORKING_AT_ONCE: Width = Width::shared(6);

/// After this long a batch pushes what it has, so that slow functions hold up nobody for long.
const LONGEST_WORK: Duration = Duration::from_secs(5);

/// One job's work, before the push.
struct JobResult {
    outcome: Result<PackageState, Blocked>,
    injected: Option<InjectedInputs>,
    pushes: bool,
}

pub async fn serve(variants: &Variants, batch: &[Arc<PackageVariant>]) -> Action {
    let mut lookups = Lookups::new(&variants.context);
    let (mut outcomes, mut due, mut objects) = (Vec::new(), Vec::new(), None);
    for variant in batch {
        let outcome = match job::plan(&variants.context, &mut lookups, variant).await {
            Err(blocked) => VariantOutcome::Blocked(blocked),
            Ok(None) => VariantOutcome::Released,
            Ok(Some(job)) => match variants
                .results
                .recall(
                    &job,
                    &mut lookups,
                    objects.get_or_insert_with(|| job.downstream.snapshot.catalog().objects),
                )
                .await
            {
                Some(outcome) => outcome_of(&job, outcome),
                None => match status::add_finalizer(variants, job).await {
                    Ok(job) => {
                        due.push(job);
                        continue;
                    }
                    Err(outcome) => outcome,
                },
            },
        };
        outcomes.push((variant.clone(), outcome));
    }

    drop(objects);
    // Namespaces take turns.
    let mut turns = HashMap::new();
    due.sort_by_cached_key(|job| {
        *turns.entry(job.key.namespace.clone()).and_modify(|turn| *turn += 1).or_insert(0)
    });
    let served = match work_and_push(variants, &mut lookups, &due).await {
        // One ref that the server refuses must not hold up the others.
        Err(PushError::Refused(_)) if due.len() > 1 => {
            let mut served = Vec::new();
            for one in due.chunks(1) {
                served.extend(
                    work_and_push(variants, &mut lookups, one)
                        .await
                        .unwrap_or_else(|error| vec![error.into()]),
                );
            }
            served
        }
        other => other.unwrap_or_else(|error| vec![error.into(); due.len()]),
    };
    outcomes.extend(
        due.into_iter()
            .map(|job| job.variant)
            .zip(served.into_iter().chain(std::iter::repeat(VariantOutcome::Postponed))),
    );

    let reports: Vec<_> = outcomes
        .into_iter()
        .map(|(variant, outcome)| status::report(variants, &lookups, variant, outcome))
        .collect();
    let actions: Vec<_> =
        futures::stream::iter(reports).buffer_unordered(WRITES_AT_ONCE).collect().await;
    actions.into_iter().fold(Action::AwaitChange, Action::sooner)
}

/// Lists the server's refs, works on the jobs that there is time for, and pushes once.
async fn work_and_push(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    jobs: &[VariantJob],
) -> Result<Vec<VariantOutcome>, PushError> {
    let Some(VariantJob { downstream, .. }) = jobs.last() else { return Ok(Vec::new()) };
    let failed = |problem: Problem| {
        PushError::Failed(problem.about(format!("Repository {}", downstream.key)))
    };
    // A variant that stays stuck costs the server nothing: the Repository's last sync will do.
    let snapshot = if jobs.iter().all(|job| variants.results.is_stuck(job)) {
        downstream.snapshot.latest()
    } else {
        downstream.snapshot.refreshed().await.map_err(failed)?
    };
    // Held between the fetch and the push only, so that a slow git server keeps nobody waiting.
    let slot = variants.working.take(&downstream.key.namespace).await;
    let (mut catalog, mut edit) = (snapshot.catalog(), Edit::new(&snapshot, downstream.author()));
    let (mut worked, mut blueprint, mut served, began) =
        (Vec::new(), None, HashSet::new(), Instant::now());
    for job in jobs {
        if !served.insert(&job.key.namespace) && began.elapsed() > LONGEST_WORK {
            break;
        }
        let (mut injected, before) = (None, edit.touches(&job.package));
        let outcome =
            work(variants, job, lookups, (&mut catalog, &mut edit), &mut injected, &mut blueprint)
                .await;
        worked.push(JobResult { outcome, injected, pushes: !before && edit.touches(&job.package) });
    }
    drop((catalog, blueprint, slot));

    let mut fresh_lookups = Lookups::new(&variants.context);
    for (job, worked) in jobs.iter().zip(&worked).filter(|(_, worked)| worked.pushes) {
        if !is_still_valid(variants, &mut fresh_lookups, &snapshot, job, worked.injected.as_ref())
            .await
        {
            return Err(PushError::Raced);
        }
    }
    require_lease(&variants.context.operator).map_err(PushError::Failed)?;
    let pushed = Snapshot { refs: Arc::new(edit.refs.clone()), ..snapshot };
    edit.push().await.map_err(|error| {
        if let PushError::Failed(problem) = error { failed(problem) } else { error }
    })?;

    let settle = |(job, worked): (&VariantJob, JobResult)| {
        variants.results.record(job, &pushed, worked.injected, &worked.outcome);
        outcome_of(job, worked.outcome)
    };
    Ok(jobs.iter().zip(worked).map(settle).collect())
}

async fn work(
    variants: &Variants,
    job: &VariantJob,
    lookups: &mut Lookups<'_>,
    (catalog, edit): (&mut Catalog, &mut Edit),
    injected: &mut Option<InjectedInputs>,
    blueprint: &mut Option<BlueprintSlot>,
) -> Result<PackageState, Blocked> {
    let Some(upstream) = &job.upstream else {
        let revisions = catalog.revisions(&job.package).await?;
        PackageClaim::new(variants, job)
            .removable(catalog, revisions)
            .await?
            .iter()
            .for_each(|revision| edit.remove(revision));
        return Ok(PackageState::default());
    };
    let wanted = &job.variant.spec.upstream;
    let slot = blueprint.insert(variants.blueprints.hold(upstream, wanted));
    let source = slot
        .get_or_try_init(|| {
            upstream::read(upstream, wanted, &variants.render_pool, &job.key.namespace)
        })
        .await?
        .clone();
    Drafter { variants, job, upstream, source, lookups, catalog, edit, injected }.run().await
}

/// Rendering takes time, so the spec, permissions and injected objects are read again before a push.
async fn is_still_valid(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    snapshot: &Snapshot,
    job: &VariantJob,
    injected: Option<&InjectedInputs>,
) -> bool {
    let Ok(Some(variant)) = variants.controller.objects.get(&job.key) else { return false };
    let Ok(Some(now)) = job::plan(&variants.context, lookups, &variant).await else { return false };
    let (old, new) = (&job.variant.metadata, &variant.metadata);
    if (&old.uid, old.generation) != (&new.uid, new.generation)
        || !Arc::ptr_eq(&now.downstream.snapshot.bare, &snapshot.bare)
    {
        return false;
    }
    let Some(InjectedInputs { points, digest }) = injected else { return true };
    lookups
        .inject(&job.key, &variant, points)
        .await
        .is_ok_and(|injection| injection.digest == *digest)
}

fn outcome_of(job: &VariantJob, outcome: Result<PackageState, Blocked>) -> VariantOutcome {
    match outcome {
        Ok(_) if job.upstream.is_none() => VariantOutcome::Released,
        Ok(state) => VariantOutcome::Current(Box::new(job.clone()), state),
        Err(blocked) => VariantOutcome::Blocked(blocked),
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use lanyard_runtime::Slots;

    use super::WORKING_AT_ONCE;

    #[test]
    fn a_namespace_with_many_repositories_leaves_room_for_another() {
        let slots = Slots::new(WORKING_AT_ONCE);
        let take = |namespace: &str| slots.take(namespace).now_or_never();
        let held = ["a"; 20].map(take);
        assert_eq!(held.iter().flatten().count(), 5);
        let other = take("b");
        assert!(other.is_some() && take("c").is_none());
    }
}
