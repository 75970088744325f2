//! What came of a request, for its kind to turn into status.

use lanyard_runtime::{Blocked, Problem};

use super::delivery::CopiesOutcome;
use super::writer::DataPolicy;

pub struct SyncOutcome {
    pub data: Result<DataOutcome, ComposeError>,
    /// Writing the Secret on the hub, restarting its workloads, and removing unwanted Secrets there.
    pub hub: Result<(), Blocked>,
    /// Whether the owner references on the hub match the deletion policy.
    pub owner_references_match: bool,
    /// `None` for a request that needs no DeliveryRecord.
    pub copies: Result<Option<CopiesOutcome>, Blocked>,
}

/// How the Secret's data was put together.
#[derive(Clone)]
pub struct DataOutcome {
    /// [`DataPolicy::KeepExisting`] if an item is frozen in its store.
    pub policy: DataPolicy,
    pub warnings: Vec<String>,
    /// How many keys each item has, in the request's order.
    pub key_counts: Vec<usize>,
    /// An item is empty, and counts as accepted only if no Secret loses a key by it.
    pub is_in_doubt: bool,
}

/// Why there is no new data.
#[derive(Clone, Debug, PartialEq)]
pub struct ComposeError {
    pub blocked: Blocked,
    /// The index of the request's item that the problem is about, if it is about one.
    pub item: Option<usize>,
}

impl SyncOutcome {
    /// Succeeds if the Secret is current everywhere. Waiting for the hub hides no problem of a copy.
    pub fn result(&self) -> Result<&DataOutcome, Blocked> {
        let copies = match &self.copies {
            Ok(copies) => copies.as_ref().map_or(Ok(()), CopiesOutcome::result),
            Err(blocked) => Err(blocked.clone()),
        };
        match (self.result_on_hub(), copies) {
            (Err(Blocked::By(problem)), _) => Err(problem.into()),
            (on_hub, copies) => copies.and(on_hub),
        }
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
        self.data.as_ref().err()?.item
    }

    fn result_on_hub(&self) -> Result<&DataOutcome, Blocked> {
        let data = self.data.as_ref().map_err(|error| error.blocked.clone())?;
        self.hub.clone().map(|()| data)
    }
}

impl ComposeError {
    pub fn of_item(index: usize, blocked: impl Into<Blocked>) -> Self {
        let blocked = blocked.into();
        Self { item: (blocked != Blocked::Waiting).then_some(index), blocked }
    }
}

impl From<Blocked> for ComposeError {
    fn from(blocked: Blocked) -> Self {
        Self { blocked, item: None }
    }
}

impl From<Problem> for ComposeError {
    fn from(problem: Problem) -> Self {
        Blocked::By(problem).into()
    }
}
