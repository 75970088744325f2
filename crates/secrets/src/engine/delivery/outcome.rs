//! How far one owner's copies have come, in the forms that a status needs. No I/O.

use lanyard_api::lanyard::{ClustersStatus, FailingCluster, PendingRemoval};
use lanyard_runtime::{Blocked, Problem, Reason};

use super::job::{CopyProgress, Destination};

/// How many failing clusters a status lists.
const FAILING_LIMIT: usize = 10;

pub struct CopiesOutcome {
    /// How many clusters are selected.
    pub selected: usize,
    /// Why no cluster could be selected.
    pub selection_error: Option<Blocked>,
    pub copies: Vec<(Destination, CopyProgress)>,
    pub pending_removal: Vec<PendingRemoval>,
}

impl CopiesOutcome {
    /// Succeeds if every selected cluster is current. The workers retry a failed copy, so the
    /// problem asks for no retry of the owner.
    pub fn result(&self) -> Result<(), Blocked> {
        if let Some(blocked) = &self.selection_error {
            return Err(blocked.clone());
        }
        let failed =
            Vec::from_iter(self.copies.iter().filter_map(|(copy, progress)| match progress {
                CopyProgress::Failed(problem) => Some((&copy.cluster.name, problem)),
                _ => None,
            }));
        let Some((cluster, first)) = failed.first() else {
            let is_current = self.count(&CopyProgress::Current) >= self.selected;
            return if is_current { Ok(()) } else { Err(Blocked::Waiting) };
        };
        let is_shared = failed.iter().all(|(_, other)| other.reason == first.reason);
        let (reason, state) = match first.reason {
            Reason::RestartFailed if is_shared => (first.reason, "not restarted"),
            Reason::InvalidData if is_shared => (first.reason, "not current"),
            _ => (Reason::ClustersNotCurrent, "not current"),
        };
        let (count, selected) = (failed.len(), Self::clusters_in_words(self.selected));
        let cause = format!("{state} on {count} of {selected}; {cluster}: {}", first.without_fix());
        let problem = Problem::new(reason, cause);
        Err(Blocked::By(match first.suggested_fix() {
            Some(fix) => problem.fix(fix),
            None => problem,
        }))
    }

    pub fn is_in_progress(&self) -> bool {
        self.count(&CopyProgress::Pending) > 0
    }

    /// How many copies are neither updated nor removed.
    pub fn stranded(&self) -> usize {
        self.count(&CopyProgress::Stranded)
    }

    pub fn status(&self) -> ClustersStatus {
        let number = |count| u32::try_from(count).unwrap_or(u32::MAX);
        let failing = self.copies.iter().filter_map(|(copy, progress)| {
            let problem = match progress {
                CopyProgress::Failed(problem) => problem.clone(),
                CopyProgress::NotRemoved(problem) => {
                    problem.clone().about(format!("waiting to remove {}", copy.secret))
                }
                _ => return None,
            };
            Some(FailingCluster {
                name: copy.cluster.name.clone(),
                reason: problem.reason.to_string(),
                message: problem.to_string(),
            })
        });
        ClustersStatus {
            selected: number(self.selected),
            current: number(self.count(&CopyProgress::Current)),
            stranded: Some(number(self.stranded())).filter(|&count| count > 0),
            failing: failing.take(FAILING_LIMIT).collect(),
        }
    }

    /// "1 cluster" or "2 clusters".
    pub fn clusters_in_words(count: usize) -> String {
        match count {
            1 => "1 cluster".to_owned(),
            _ => format!("{count} clusters"),
        }
    }

    fn count(&self, wanted: &CopyProgress) -> usize {
        self.copies.iter().filter(|(_, progress)| progress == wanted).count()
    }
}
