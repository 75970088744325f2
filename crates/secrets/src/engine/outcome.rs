//! What came of a request, for its kind to turn into status.

use lanyard_api::lanyard::IssuedStatus;
use lanyard_runtime::{Blocked, CacheUnavailable, Problem};

use super::composition::DataOutcome;
use super::delivery::CopiesOutcome;
use super::problem::ComposeError;
use super::revision::RevisionOutcome;
use super::sources::Freshness;

pub struct SyncOutcome {
    pub data: Result<DataOutcome, ComposeError>,
    /// Whether the data was read after the request's `refresh` was seen.
    pub freshness: Freshness,
    /// Writing the Secret on the hub, restarting its workloads, and removing unwanted Secrets there.
    pub hub: Result<(), Blocked>,
    /// The revision that the Secret on the hub has.
    pub hub_revision: Result<Option<u64>, CacheUnavailable>,
    /// Whether the owner references on the hub match the deletion policy.
    pub owner_references_match: bool,
    /// `None` for a request that needs no DeliveryRecord.
    pub copies: Result<Option<CopiesOutcome>, Blocked>,
    /// `None` for a kind that keeps no revisions.
    pub revisions: Option<RevisionOutcome>,
    pub issued: IssuedOutcome,
}

/// How the credentials of a request's `issue` entries are doing.
#[derive(Default)]
pub struct IssuedOutcome {
    /// Those of which anything is known just now.
    pub credentials: Vec<IssuedStatus>,
    /// Why one cannot be checked, renewed or replaced, or why only they are current. They are still
    /// delivered.
    pub failure: Option<ComposeError>,
    /// That one has ended in the Secrets, since there is no new data. It tells that cause too.
    pub expiry: Option<Problem>,
}

impl SyncOutcome {
    /// Succeeds if the Secret is current everywhere. Waiting for the hub hides no problem of a copy.
    /// During a rollout, the copies' problems are the rollout's to tell.
    pub fn result(&self) -> Result<&DataOutcome, Blocked> {
        let held = |why: fn(&RevisionOutcome) -> &Option<Problem>| {
            self.revisions.as_ref().and_then(|revisions| why(revisions).clone()).map(Blocked::By)
        };
        let copies = match (&self.copies, held(|revisions| &revisions.rollout)) {
            (Err(blocked), _) => Err(blocked.clone()),
            (Ok(Some(copies)), Some(rollout)) if copies.selection_error.is_none() => Err(rollout),
            (Ok(copies), _) => copies.as_ref().map_or(Ok(()), CopiesOutcome::result),
        };
        let data = match (self.result_on_hub(), copies) {
            (Err(Blocked::By(problem)), _) => Err(problem.into()),
            (on_hub, copies) => copies.and(on_hub),
        }?;
        held(|revisions| &revisions.undone).map_or(Ok(data), Err)
    }

    /// Whether some work has neither succeeded nor failed yet.
    pub fn is_in_progress(&self) -> bool {
        let copies = match &self.copies {
            Ok(copies) => copies.as_ref().is_some_and(CopiesOutcome::is_in_progress),
            Err(blocked) => *blocked == Blocked::Waiting,
        };
        copies || matches!(self.result_on_hub(), Err(Blocked::Waiting))
    }

    /// The index of the item that the problem in [`SyncOutcome::result`] is about.
    pub fn failing_item(&self) -> Option<usize> {
        self.data.as_ref().err().or(self.issued.failure.as_ref())?.item
    }

    fn result_on_hub(&self) -> Result<&DataOutcome, Blocked> {
        self.issued.expiry.clone().map_or(Ok(()), Err)?;
        let data = self.data.as_ref().map_err(|error| error.blocked.clone())?;
        self.issued.failure.as_ref().map_or(Ok(()), |failure| Err(failure.blocked.clone()))?;
        self.hub.clone().map(|()| data)
    }
}
