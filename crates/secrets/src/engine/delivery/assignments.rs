//! The jobs on one cluster, how far each has come, and which of them are due. No I/O.
//!
//! A large fleet has hundreds of thousands of these, so each holds only what differs by cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::{Action, Key, Queue, Reason};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::damping::{Damper, Delivery, Outages};
use super::job::{CopyJob, CopyKey, CopyProgress, CopyReport, NamespaceReport, Presence};
use super::tally::Tally;
use crate::engine::writer::History;

#[derive(Default)]
pub struct Assignments {
    pub queue: Queue<CopyKey>,
    pub outages: Mutex<Outages>,
    copies: Mutex<BTreeMap<CopyKey, Assignment>>,
    last_cancelled: Mutex<Option<Instant>>,
}

struct Assignment {
    job: CopyJob,
    history: History,
    report: CopyReport,
    damper: Damper,
    tally: Arc<Tally>,
    /// The job was due while it was paused.
    was_skipped: bool,
}

/// How an attempt at a job ended.
pub enum JobOutcome {
    Delivery(Delivery),
    /// Of any other job.
    Progress(CopyProgress),
    /// The job stays as far as it was.
    Unchanged,
}

impl Assignments {
    /// Sets a copy's job, and says how far it has come. `history` counts only if it had no job.
    pub fn assign(
        &self,
        copy: &CopyKey,
        job: CopyJob,
        history: History,
        tally: &Arc<Tally>,
    ) -> CopyReport {
        let mut copies = self.copies.lock();
        let known = copies.get(copy);
        let is_same = known.is_some_and(|known| known.job.is_same(&job));
        let was_skipped = known.is_some_and(|known| known.was_skipped);
        let progress = match (known.map(|known| &known.report.progress), job.inner()) {
            (Some(CopyProgress::Current | CopyProgress::Kept), _)
                if was_skipped && job.checks_copy() =>
            {
                CopyProgress::Pending
            }
            (Some(progress), _) if is_same => progress.clone(),
            (_, CopyJob::Hold | CopyJob::Suspend | CopyJob::Release(_)) => CopyProgress::Held,
            // Otherwise data that keeps changing would hide a cluster that keeps hanging.
            (Some(failed), _) if job.checks_copy() && outlasts_its_job(failed) => failed.clone(),
            _ => CopyProgress::Pending,
        };
        if known.is_none_or(|known| !Arc::ptr_eq(&known.tally, tally)) {
            tally.add(&progress);
        }
        let (history, damper, report) = match known {
            Some(known) => {
                (known.history, known.damper, CopyReport { progress, ..known.report.clone() })
            }
            None => (history, Damper::new(history), CopyReport::unseen(progress)),
        };
        let assignment = Assignment {
            job,
            history,
            report: report.clone(),
            damper,
            tally: tally.clone(),
            was_skipped: false,
        };
        copies.insert(copy.clone(), assignment);
        drop(copies);
        if !is_same || was_skipped {
            // Another owner may be waiting for this one to release the Secret.
            self.requeue_secret(copy.secret());
        }
        report
    }

    /// Drops the job of `copy`, if it is still the one that was handed out with `tally`.
    pub fn cancel(&self, copy: &CopyKey, tally: &Arc<Tally>) {
        let mut copies = self.copies.lock();
        if copies.get(copy).is_some_and(|known| Arc::ptr_eq(&known.tally, tally)) {
            self.requeue_if_spread(copy, copies.remove(copy).as_ref());
            *self.last_cancelled.lock() = Some(Instant::now());
        }
    }

    /// For a job whose tally has been paused.
    pub fn note_pause(&self, copy: &CopyKey) {
        self.requeue_if_spread(copy, self.copies.lock().get(copy));
    }

    /// A job that has handed out others has to stop those too.
    fn requeue_if_spread(&self, copy: &CopyKey, assignment: Option<&Assignment>) {
        if assignment.is_some_and(|known| matches!(known.job, CopyJob::Spread(_))) {
            self.queue.push(copy.clone());
        }
    }

    /// Whether `copy` has a job, and that does not let go of it.
    pub fn is_wanted(&self, copy: &CopyKey) -> bool {
        self.copies.lock().get(copy).is_some_and(|known| known.job.released_under().is_none())
    }

    /// Says once that jobs were cancelled, when the last of them is `age` old.
    pub fn take_cancellations(&self, age: Duration) -> bool {
        self.last_cancelled.lock().take_if(|last| last.elapsed() >= age).is_some()
    }

    /// The job to carry out for `copy`. A paused one gives none, and is requeued when it resumes.
    pub fn due(&self, copy: &CopyKey) -> Option<(CopyJob, History)> {
        let mut copies = self.copies.lock();
        let known = copies.get_mut(copy)?;
        known.was_skipped |= known.tally.is_paused();
        (!known.was_skipped).then(|| (known.job.clone(), known.history))
    }

    /// What each owner that is not paused wants done with `secret`.
    pub fn jobs_for(&self, secret: &Key) -> Vec<(CopyKey, CopyJob, History)> {
        let copies = self.copies.lock();
        let same = copies.range(CopyKey::first_for(secret.clone())..);
        let same = same.take_while(|(copy, _)| copy.secret() == secret);
        let active = same.filter(|(_, known)| !known.tally.is_paused());
        active.map(|(copy, known)| (copy.clone(), known.job.clone(), known.history)).collect()
    }

    /// Notes how `job` went, and says when its report has to be looked at again.
    pub fn finish(
        &self,
        copy: &CopyKey,
        job: &CopyJob,
        outcome: JobOutcome,
        presence: Presence,
    ) -> Action {
        self.finish_with(copy, job, outcome, presence, None)
    }

    /// [`Assignments::finish`], with what became of the `namespaces` of a job that spreads.
    pub fn finish_with(
        &self,
        copy: &CopyKey,
        job: &CopyJob,
        outcome: JobOutcome,
        presence: Presence,
        namespaces: Option<Arc<NamespaceReport>>,
    ) -> Action {
        let (mut copies, now) = (self.copies.lock(), Instant::now());
        let Some(current) = copies.get_mut(copy) else { return Action::AwaitChange };
        let shown = &current.report.progress;
        // The job may have been replaced meanwhile. Only a failure to deliver carries over.
        let still_counts = current.job.is_same(job)
            || (current.job.checks_copy()
                && matches!(
                    &outcome,
                    JobOutcome::Delivery(Delivery::Checked(failed)) if outlasts_its_job(failed)
                ));
        let (progress, runs_out) = match outcome {
            // The event of our own deletion causes one more reconcile, which finds the Secret gone.
            _ if !still_counts || *shown == CopyProgress::Removed => (shown.clone(), None),
            JobOutcome::Unchanged => (shown.clone(), None),
            JobOutcome::Progress(progress) => (progress, None),
            JobOutcome::Delivery(delivery) => {
                current.damper.damp(shown, delivery, &self.outages.lock(), now)
            }
        };
        if matches!(presence, Presence::Present(_)) {
            current.history = History::Written;
        }
        let report = CopyReport { progress, presence, namespaces };
        let before = std::mem::replace(&mut current.report, report);
        if before != current.report {
            current.tally.note(&before, &current.report);
        }
        runs_out.map_or(Action::AwaitChange, |end| Action::RequeueAfter(end - now))
    }

    pub fn report(&self, copy: &CopyKey) -> Option<CopyReport> {
        self.copies.lock().get(copy).map(|known| known.report.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.copies.lock().is_empty()
    }

    /// Whether there is a job in `namespace`.
    pub fn serves(&self, namespace: &str) -> bool {
        let copies = self.copies.lock();
        let next = copies.range(CopyKey::first_for(Key::new(namespace, ""))..).next();
        next.is_some_and(|(copy, _)| copy.secret().namespace == namespace)
    }

    /// The namespaces in which there is a job.
    pub fn namespaces(&self) -> BTreeSet<String> {
        self.copies.lock().keys().map(|copy| copy.secret().namespace.clone()).collect()
    }

    pub fn requeue_secret(&self, secret: &Key) {
        self.requeue_from(secret.clone(), |other| other == secret);
    }

    /// Requeues the jobs in one namespace, or with `None` in all.
    pub fn requeue_in(&self, namespace: Option<&str>) {
        let first = Key::new(namespace.unwrap_or_default(), "");
        self.requeue_from(first, |secret| namespace.is_none_or(|name| name == secret.namespace));
    }

    fn requeue_from(&self, first: Key, goes_on: impl Fn(&Key) -> bool) {
        let copies = self.copies.lock();
        let from_first = copies.range(CopyKey::first_for(first)..).map(|(copy, _)| copy);
        self.queue.extend(from_first.take_while(|copy| goes_on(copy.secret())).cloned());
    }
}

/// Whether `progress` is a failure that is likely to hold for other data too.
fn outlasts_its_job(progress: &CopyProgress) -> bool {
    matches!(progress, CopyProgress::Failed(why) if why.reason != Reason::WorkloadUnavailable)
}
