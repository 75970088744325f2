//! Hands a stored record's jobs to the workers, and keeps the record in step with their progress.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{DeliveryRecord, RecordedCopy};
use lanyard_runtime::{ApiError, Blocked, Operator, Reporter};

use super::job::{CopyProgress, CopyReport, Destination};
use super::plan::Timing;
use super::records::Records;
use super::workers::{ClusterWorkers, CopyJobs};
use crate::engine::owner::SecretOwner;

pub struct Dispatcher {
    pub records: Arc<Records>,
    /// For events about removals, and for records whose owner has no status to report in.
    pub reporter: Reporter,
    /// `None` if the operator serves the hub alone.
    workers: Option<Arc<ClusterWorkers>>,
    default_delay: Duration,
}

impl Dispatcher {
    pub fn new(
        operator: &Operator,
        records: Arc<Records>,
        workers: Option<Arc<ClusterWorkers>>,
        default_delay: Duration,
    ) -> Self {
        Self { records, reporter: Reporter::new(operator), workers, default_delay }
    }

    /// Stops all work on the copies of `owner`, and leaves them as they are.
    pub fn halt(&self, owner: &SecretOwner) {
        self.assign(owner, &[], &CopyJobs::new());
    }

    /// [`Dispatcher::halt`] for a fault of the hub that should pass. The clusters stay watched, so
    /// going on costs no request.
    pub fn pause(&self, owner: &SecretOwner) {
        self.workers.iter().for_each(|workers| workers.pause(owner));
    }

    /// Pauses while the hub is waited for, and halts for a problem.
    pub(super) fn stop_for(&self, owner: &SecretOwner, blocked: &Blocked) {
        match blocked {
            Blocked::Waiting => self.pause(owner),
            Blocked::By(_) => self.halt(owner),
        }
    }

    /// Whether `owner` has delivered `copy`.
    pub fn is_current(&self, owner: &SecretOwner, copy: &Destination) -> bool {
        self.report(owner, copy).is_some_and(|report| report.progress == CopyProgress::Current)
    }

    pub(super) fn report(&self, owner: &SecretOwner, copy: &Destination) -> Option<CopyReport> {
        self.workers.as_ref()?.report(owner, copy)
    }

    pub(super) fn timing(&self, removal_delay: Option<Duration>) -> Timing {
        Timing {
            now: Timestamp::now(),
            removal_delay: removal_delay.unwrap_or(self.default_delay),
            profile_delay: self.default_delay,
        }
    }

    /// Hands out the `jobs` of a `record` that is stored, drops the copies that are gone from the
    /// record, and says how far each of its copies has come.
    pub(super) async fn dispatch(
        &self,
        owner: &SecretOwner,
        record: Option<&Arc<DeliveryRecord>>,
        mut jobs: CopyJobs,
    ) -> Result<Vec<(RecordedCopy, CopyProgress)>, ApiError> {
        let copies = record.map_or(&[][..], |record| &record.spec.copies);
        let progress = self.assign(owner, copies, &jobs);
        if let Some(record) = record.filter(|_| progress.iter().any(CopyProgress::is_gone)) {
            let staying = copies.iter().zip(&progress).filter(|(_, progress)| !progress.is_gone());
            let mut remaining = record.spec.clone();
            remaining.copies = staying.map(|(copy, _)| copy.clone()).collect();
            self.records.save(owner, Some(record.clone()), &remaining).await?;
            // A job that outlived its entry would remove the Secret again each time it came back.
            let ended = jobs.iter_mut().zip(&progress).filter(|(_, progress)| progress.is_gone());
            ended.for_each(|(job, _)| *job = None);
            self.assign(owner, copies, &jobs);
        }
        Ok(copies.iter().cloned().zip(progress).collect())
    }

    fn assign(
        &self,
        owner: &SecretOwner,
        copies: &[RecordedCopy],
        jobs: &CopyJobs,
    ) -> Vec<CopyProgress> {
        match &self.workers {
            Some(workers) => workers.assign(owner, copies, jobs),
            None => vec![CopyProgress::Stranded; copies.len()],
        }
    }
}
