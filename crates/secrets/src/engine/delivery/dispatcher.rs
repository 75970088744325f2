//! Hands a stored record's jobs to the workers, and keeps the record in step with their progress.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{DeliveryRecord, RecordedCopy};
use lanyard_runtime::{ApiError, Operator, Reporter};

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
        self.assign(owner, CopyJobs::new());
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
    /// record, and says how far each copy has come.
    pub(super) async fn dispatch(
        &self,
        owner: &SecretOwner,
        record: Option<Arc<DeliveryRecord>>,
        mut jobs: CopyJobs,
    ) -> Result<Vec<(RecordedCopy, CopyProgress)>, ApiError> {
        let progress = self.assign(owner, jobs.clone());
        let Some(record) = record else { return Ok(Vec::new()) };
        let progress_of = |copy: &RecordedCopy| {
            progress.get(&Destination::of(copy)).unwrap_or(&CopyProgress::Stranded)
        };
        let copies = record.spec.copies.iter();
        let copies = copies.map(|copy| (copy.clone(), progress_of(copy).clone())).collect();
        if progress.values().any(CopyProgress::is_gone) {
            let mut remaining = record.spec.clone();
            remaining.copies.retain(|copy| !progress_of(copy).is_gone());
            self.records.save(owner, Some(record), remaining).await?;
            // A job that outlived its entry would remove the Secret again each time it came back.
            jobs.retain(|copy, _| !progress.get(copy).is_some_and(CopyProgress::is_gone));
            self.assign(owner, jobs);
        }
        Ok(copies)
    }

    fn assign(&self, owner: &SecretOwner, jobs: CopyJobs) -> BTreeMap<Destination, CopyProgress> {
        self.workers.as_ref().map(|workers| workers.assign(owner, jobs)).unwrap_or_default()
    }
}
