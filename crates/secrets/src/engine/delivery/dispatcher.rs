//! Hands a stored record's jobs to the workers, and keeps the record in step with their progress.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{DeliveryRecord, DeliveryRecordSpec, RecordedCopy};
use lanyard_runtime::{Action, ApiError, Blocked, Operator, Reporter};

use super::job::{CopyProgress, CopyReport, Destination};
use super::plan::Timing;
use super::records::Records;
use super::workers::{ClusterWorkers, CopyJobs};
use crate::engine::owner::SecretOwner;

pub struct Dispatcher {
    pub records: Arc<Records>,
    /// For events about removals, and for records whose owner has no status to report in.
    pub reporter: Reporter,
    workers: Arc<ClusterWorkers>,
    default_delay: Duration,
}

pub(super) struct Dispatched {
    pub copies: Vec<(RecordedCopy, CopyReport)>,
    pub action: Action,
}

impl Dispatcher {
    pub fn new(
        operator: &Operator,
        records: Arc<Records>,
        workers: Arc<ClusterWorkers>,
        default_delay: Duration,
    ) -> Self {
        Self { records, reporter: Reporter::new(operator), workers, default_delay }
    }

    /// Stops all work on the copies of `owner`, and leaves them as they are.
    pub fn halt(&self, owner: &SecretOwner) {
        self.workers.assign(owner, &[], &CopyJobs::new());
    }

    /// [`Dispatcher::halt`] for a fault of the hub that should pass. The clusters stay watched, so
    /// going on costs no request.
    pub fn pause(&self, owner: &SecretOwner) {
        self.workers.pause(owner);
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
        self.report(owner, copy).is_some_and(|report| match report.progress {
            CopyProgress::Kept => report.presence.own().is_some(),
            progress => progress == CopyProgress::Current,
        })
    }

    /// What is known of a copy of `owner`, if that copy has a job.
    pub fn report(&self, owner: &SecretOwner, copy: &Destination) -> Option<CopyReport> {
        self.workers.report(owner, copy)
    }

    pub(super) fn timing(&self, removal_delay: Option<Duration>) -> Timing {
        Timing {
            now: Timestamp::now(),
            removal_delay: removal_delay.unwrap_or(self.default_delay),
            profile_delay: self.default_delay,
        }
    }

    /// Hands out the `jobs` of a `record` that is stored, and says how far each of its copies has come.
    /// Then it drops from the record the copies that are gone, and lets `tidy` shorten the others.
    pub(super) async fn dispatch(
        &self,
        owner: &SecretOwner,
        record: Option<&Arc<DeliveryRecord>>,
        mut jobs: CopyJobs,
        tidy: impl Fn(&RecordedCopy, &CopyReport) -> Option<RecordedCopy>,
    ) -> Result<Dispatched, ApiError> {
        let copies = record.map_or(&[][..], |record| &record.spec.copies);
        let reports = self.workers.assign(owner, copies, &jobs);
        let each = || copies.iter().zip(&reports);
        let is_tidied = each().any(|(copy, report)| tidy(copy, report).is_some());
        let has_ended = reports.iter().any(|report| report.progress.is_gone());
        if let Some(record) = record.filter(|_| has_ended || is_tidied) {
            let staying = each().filter(|(_, report)| !report.progress.is_gone());
            let staying =
                staying.map(|(copy, report)| tidy(copy, report).unwrap_or_else(|| copy.clone()));
            let remaining = DeliveryRecordSpec { copies: staying.collect(), ..record.spec.clone() };
            self.records.save(owner, Some(record.clone()), &remaining).await?;
            // A job that outlived its entry would remove the Secret again each time it came back.
            let ended =
                jobs.iter_mut().zip(&reports).filter(|(_, report)| report.progress.is_gone());
            ended.for_each(|(job, _)| *job = None);
            self.workers.assign(owner, copies, &jobs);
        }
        let action =
            if is_tidied { Action::RequeueAfter(Duration::ZERO) } else { Action::AwaitChange };
        Ok(Dispatched { copies: copies.iter().cloned().zip(reports).collect(), action })
    }
}
