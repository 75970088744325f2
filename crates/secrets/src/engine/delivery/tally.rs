//! Decides when the reports of an owner's copies are worth a reconcile.
//!
//! A reconcile costs time for each of the owner's clusters. One for each report would make the cost
//! of a change grow with the square of the fleet.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use super::job::{CopyJob, CopyProgress, CopyReport};
use crate::engine::owner::{OwnerQueues, SecretOwner};

/// For every ten copies, a report may wait this long for others. That is two seconds at most.
const WAIT_FOR_TEN: Duration = Duration::from_millis(20);

/// Shared by the jobs that one reconcile of an owner has handed out.
pub struct Tally {
    owner: SecretOwner,
    queues: OwnerQueues,
    wait: Duration,
    /// Whether a copy is unwanted. Its removal depends on all that is seen of the others.
    is_removing: bool,
    pending: AtomicUsize,
    is_paused: AtomicBool,
}

impl Tally {
    pub fn new<'a>(
        owner: &SecretOwner,
        queues: &OwnerQueues,
        mut jobs: impl Iterator<Item = &'a CopyJob> + Clone,
    ) -> Self {
        let tens = u32::try_from(jobs.clone().count() / 10).unwrap_or(u32::MAX);
        Self {
            owner: owner.clone(),
            queues: queues.clone(),
            wait: WAIT_FOR_TEN * tens.min(100),
            is_removing: jobs.any(|job| job.released_under().is_some()),
            pending: AtomicUsize::new(0),
            is_paused: AtomicBool::new(false),
        }
    }

    /// Counts a copy that has been given one of the jobs.
    pub fn add(&self, progress: &CopyProgress) {
        self.pending.fetch_add(usize::from(*progress == CopyProgress::Pending), SeqCst);
    }

    /// Notes that a copy's report has changed. The last report of a change never waits.
    pub fn note(&self, before: &CopyReport, after: &CopyReport) {
        let has_progressed = before.progress != after.progress;
        let has_ended = has_progressed && before.progress == CopyProgress::Pending;
        let is_last = has_ended && self.pending.fetch_sub(1, SeqCst) == 1;
        // While other copies are pending, one more that is current changes no status.
        let is_news = has_progressed && !(has_ended && after.progress == CopyProgress::Current);
        if !(is_last || is_news || self.is_removing) {
            return;
        }
        if is_last || self.wait.is_zero() {
            self.queues.requeue(self.owner.clone());
        } else {
            self.queues.requeue_within(self.owner.clone(), self.wait);
        }
    }

    /// None of the jobs is carried out from now on. Handing them out again makes a new tally.
    pub fn pause(&self) {
        self.is_paused.store(true, SeqCst);
    }

    pub fn is_paused(&self) -> bool {
        self.is_paused.load(SeqCst)
    }
}
