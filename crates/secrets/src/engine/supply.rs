//! The data that one reconcile has for an owner, and what it offers to each place. No I/O.

use std::sync::Arc;

use lanyard_runtime::{Action, Blocked, Key, Problem};

use super::composition::{Composed, Composition, DataOutcome};
use super::delivery::{CopyOutcome, CopyProgress, Offer, Payload};
use super::problem::ComposeError;
use super::request::SecretRequest;
use super::revision::Ledger;
use super::sources::Freshness;
use super::targets::{Target, Targets};
use super::writer::Replaces;

pub struct Supply {
    /// For each of the targets' variants. There is at least one.
    pub composed: Vec<Composed>,
    pub freshness: Freshness,
    /// For a kind without revisions. The others have theirs in their ledger.
    pub last_good: Option<Arc<Composition>>,
    /// Whether the clusters are searched for generated values, before new ones are made.
    pub is_surveying: bool,
}

impl Supply {
    pub fn failed(error: ComposeError, targets: &Targets) -> Self {
        Self {
            composed: vec![Err(error); targets.variants.len().max(1)],
            freshness: Freshness::Awaited,
            last_good: None,
            is_surveying: false,
        }
    }

    /// Whether there is new data for any place.
    pub fn is_new(&self) -> bool {
        self.composed.iter().any(Result::is_ok)
    }

    /// Whether all of some place's data is new, and not only its issued credentials.
    pub fn is_whole(&self) -> bool {
        self.composed.iter().any(|composed| failure_of(composed).is_none())
    }

    /// How the data was put together. While some clusters have theirs, the others fail alone.
    pub fn outcome(&self) -> Result<DataOutcome, ComposeError> {
        let mut errors = self.composed.iter().filter_map(|composed| composed.as_ref().err());
        let made = self.composed.iter().flatten();
        let first = made.min_by_key(|made| made.outcome.failure.is_some());
        match (errors.clone().find(|error| error.problem().is_none()), first) {
            (None, Some(first)) => Ok(first.outcome.clone()),
            (Some(waiting), Some(_)) => Err(waiting.clone()),
            (_, None) => {
                let failed = errors.find(|error| error.problem().is_some());
                Err(failed.cloned().unwrap_or_else(|| Blocked::Waiting.into()))
            }
        }
    }

    /// When the problems with the data ask to be tried again.
    pub fn retry(&self) -> Action {
        let problems = self.composed.iter().filter_map(|composed| failure_of(composed)?.problem());
        problems.map(|problem| problem.retry.into()).fold(Action::AwaitChange, Action::sooner)
    }

    /// For `cluster`, or with `None` for the owner's namespace on the hub.
    pub fn offer(
        &self,
        request: &SecretRequest,
        ledger: Option<&Ledger>,
        cluster: Option<&Key>,
        Target { variant, wave }: Target,
    ) -> Offer {
        let Some(composed) = self.composed.get(variant) else { return Offer::Hold };
        let offer = match ledger {
            _ if request.is_suspended => Offer::Suspend,
            Some(ledger) => {
                ledger.offer(request, cluster.filter(|_| request.is_per_cluster()), wave, composed)
            }
            None => {
                composed.as_ref().ok().or(self.last_good.as_ref()).map_or(Offer::Hold, |content| {
                    let desired = content.desired.clone();
                    Offer::Deliver(Payload {
                        desired,
                        revision: None,
                        replaces: Replaces::Any,
                        health_check: None,
                    })
                })
            }
        };
        match offer {
            Offer::Hold if self.is_surveying => Offer::Keep(None),
            offer => offer,
        }
    }

    /// Why the value of the cluster at `target` cannot be made, while that of others can.
    pub fn own_problem(&self, target: Target) -> Option<Problem> {
        let error = failure_of(self.composed.get(target.variant)?)?;
        error.problem().filter(|_| self.is_whole()).cloned()
    }

    /// Makes the report of a wanted `copy` say what its cluster cannot know: that its data is old.
    pub fn correct(&self, copy: &mut CopyOutcome, target: Target) {
        let progress = &mut copy.report.progress;
        if let Some(problem) = self.own_problem(target) {
            *progress = CopyProgress::Failed(problem);
        } else if *progress == CopyProgress::Current
            && self.composed.get(target.variant).is_none_or(Result::is_err)
        {
            *progress = CopyProgress::Held;
        }
    }
}

fn failure_of(composed: &Composed) -> Option<&ComposeError> {
    composed.as_ref().map_or_else(Some, |made| made.outcome.failure.as_ref())
}
