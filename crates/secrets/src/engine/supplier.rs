//! Gets an owner's data, and has its ledger decide which revision that is.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lanyard_runtime::{Action, Blocked, Key, Problem, Queue, status};

use super::composition::Composed;
use super::gatherer::{Batch, GatherError, Gathered, Gatherer};
use super::kind::SecretKind;
use super::local::Survey;
use super::revision::{Ledger, RevisionEvents};
use super::shared::Engine;
use super::sightings::Sightings;
use super::supply::Supply;
use super::targets::Targets;

/// For the owners of one kind.
pub struct Supplier {
    pub gatherer: Gatherer,
    events: RevisionEvents,
}

impl Supplier {
    pub fn new<K: SecretKind>(engine: &Arc<Engine>, queue: &Queue<Key>) -> Self {
        Self {
            gatherer: Gatherer::new::<K>(engine, queue),
            events: RevisionEvents::start(&engine.operator),
        }
    }

    /// For a request that cannot be carried out at all.
    pub fn refuse(
        &self,
        seen: &Sightings,
        ledger: Option<&mut Ledger>,
        problem: Problem,
    ) -> Supply {
        self.gatherer.forget(&seen.request.owner().key);
        ledger.into_iter().for_each(Ledger::drop_values);
        Supply::failed(problem.into(), seen.targets)
    }

    /// Also says when to reconcile again.
    pub async fn supply<K: SecretKind>(
        &self,
        kind: &K,
        seen: &Sightings<'_>,
        mut ledger: Option<&mut Ledger>,
    ) -> (Supply, Action) {
        let Sightings { request, targets, .. } = *seen;
        let is_surveying = AtomicBool::new(false);
        let survey = || {
            let survey = seen.survey();
            is_surveying.store(!matches!(survey, Survey::NoneFound), Ordering::Relaxed);
            survey
        };
        let known = ledger.as_deref();
        let holders = targets.holders();
        let previous = known.and_then(|known| {
            known.wanted_previous(request, holders.iter().map(|(cluster, _)| *cluster))
        });
        let batch = |pinned| Batch { pinned, clusters: targets.variants.clone() };
        let previous =
            previous.map(|previous| batch(Some((previous.revision, &previous.sources[..]))));
        let batches =
            Vec::from_iter([batch(known.and_then(Ledger::pinned))].into_iter().chain(previous));
        let delivered = known.map_or(&[][..], |known| &known.state.sources);
        let gathered = self.gatherer.gather(kind, request, &batches, delivered, survey).await;

        let (mut supply, action) = match gathered {
            Ok(Gathered { mut composed, freshness, action }) => {
                let previous = composed.split_off(targets.variants.len());
                let is_undone = ledger
                    .as_deref_mut()
                    .is_some_and(|ledger| self.record(seen, ledger, &composed, &previous));
                if is_undone {
                    // What was read is that of the revision which has just been given up.
                    let again = Action::RequeueAfter(std::time::Duration::ZERO);
                    (Supply::failed(Blocked::Waiting.into(), targets), again)
                } else {
                    (Supply { composed, freshness, last_good: None, is_surveying: false }, action)
                }
            }
            Err(error) => {
                let error = match error {
                    GatherError::Stopped(error) => error,
                    GatherError::Refused(error) => {
                        self.gatherer.drop_values(&request.owner().key);
                        ledger.as_deref_mut().into_iter().for_each(Ledger::drop_values);
                        error
                    }
                };
                if let Some((ledger, problem)) = ledger.as_deref_mut().zip(error.problem()) {
                    ledger.refuse_undo(request, problem.to_string());
                }
                (Supply::failed(error, targets), Action::AwaitChange)
            }
        };
        supply.is_surveying = is_surveying.into_inner();
        if ledger.is_none() && !supply.is_new() {
            supply.last_good = self.gatherer.composer.last_good(request);
        }
        (supply, action)
    }

    /// Returns whether an undo has just been carried out.
    fn record(
        &self,
        seen: &Sightings,
        ledger: &mut Ledger,
        composed: &[Composed],
        previous: &[Composed],
    ) -> bool {
        let request = seen.request;
        let undone = (ledger.is_undoing() || !previous.is_empty())
            .then(|| {
                ledger.take_previous(request, &candidates(seen.targets, previous), status::now())
            })
            .flatten();
        let is_undone = undone.is_some();
        let news = undone.or_else(|| {
            ledger.take(
                request,
                &candidates(seen.targets, composed),
                |cluster, content| seen.of_places(cluster, content),
                |content| seen.of_hub(content),
                status::now(),
            )
        });
        news.into_iter().for_each(|news| self.events.record(&request.object, news));
        is_undone
    }
}

fn candidates<'a>(
    targets: &'a Targets,
    composed: &'a [Composed],
) -> Vec<(Option<&'a Key>, &'a Composed)> {
    let holders = targets.holders().into_iter();
    holders.filter_map(|(cluster, variant)| Some((cluster, composed.get(variant)?))).collect()
}
