//! Decides when the reports of an owner's copies are worth a reconcile.
//!
//! A reconcile costs time for each of the owner's clusters. One for each report would make the cost
//! of a change grow with the square of the fleet. The same holds for one cluster's namespaces.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use lanyard_runtime::Queue;

use super::job::{CopyJob, CopyKey, CopyProgress, CopyReport};
use crate::engine::owner::{OwnerQueues, SecretOwner};

/// For every ten copies, a report may wait this long for others. That is two seconds at most.
const WAIT_FOR_TEN: Duration = Duration::from_millis(20);

/// Shared by the jobs that one reconcile has handed out.
pub struct Tally {
    listener: Listener,
    wait: Duration,
    /// Whether a decision depends on all that is seen: a removal, or the next step of a revision.
    wants_all_news: bool,
    pending: AtomicUsize,
    /// Whether a job went back to work by itself. That can happen on one cluster after another.
    has_reopened: AtomicBool,
    is_paused: AtomicBool,
}

/// Who has handed out the jobs.
pub enum Listener {
    Owner(OwnerQueues, SecretOwner),
    Spread(Queue<CopyKey>, CopyKey),
}

impl Tally {
    pub fn new<'a>(
        listener: Listener,
        mut jobs: impl Iterator<Item = &'a CopyJob> + Clone,
    ) -> Self {
        let tens = u32::try_from(jobs.clone().count() / 10).unwrap_or(u32::MAX);
        Self {
            listener,
            wait: WAIT_FOR_TEN * tens.min(100),
            wants_all_news: jobs.any(|job| {
                job.released_under().is_some() || matches!(job.inner(), CopyJob::Keep(_))
            }),
            pending: AtomicUsize::new(0),
            has_reopened: AtomicBool::new(false),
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
        if has_progressed && after.progress == CopyProgress::Pending {
            self.has_reopened.fetch_or(self.pending.fetch_add(1, SeqCst) == 0, SeqCst);
            return;
        }
        let has_ended = has_progressed && before.progress == CopyProgress::Pending;
        let is_last = has_ended && self.pending.fetch_sub(1, SeqCst) == 1;
        // While other copies are pending, one more that is current changes no status.
        let is_news = match after.progress {
            CopyProgress::Pending => false,
            CopyProgress::Current if has_ended => false,
            _ => has_progressed || before.namespaces != after.namespaces,
        };
        if !(is_last || is_news || self.wants_all_news) {
            return;
        }
        let is_urgent = self.wait.is_zero() || (is_last && !self.has_reopened.load(SeqCst));
        match &self.listener {
            Listener::Owner(queues, owner) if is_urgent => queues.requeue(owner.clone()),
            Listener::Owner(queues, owner) => queues.requeue_within(owner.clone(), self.wait),
            Listener::Spread(queue, key) if is_urgent => queue.push(key.clone()),
            Listener::Spread(queue, key) => queue.push_within(key.clone(), self.wait),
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
