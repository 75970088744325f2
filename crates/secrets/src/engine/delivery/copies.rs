//! The copies of an owner that exists: records them, and only then has them delivered or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lanyard_api::lanyard::{DeliveryRecord, DeliveryRecordSpec, RecordedCopy};
use lanyard_runtime::{Action, ApiError, Blocked, Key, Problem, Retry};

use super::desired::DesiredCopies;
use super::dispatcher::Dispatcher;
use super::fleet::{CopyStep, Fleet};
use super::job::{CopyJob, CopyProgress, DeliveryOrder, Destination, cluster_of};
use super::outcome::CopiesOutcome;
use super::records::recorded_owner;
use super::selection::ClusterSelector;
use super::workers::CopyJobs;
use super::{events, plan};
use crate::engine::owner::SecretOwner;
use crate::engine::request::SecretRequest;
use crate::engine::rivals::TargetCluster;
use crate::engine::writer::{DesiredSecret, History, RecordEpoch};

pub struct CopyReconciler {
    dispatcher: Arc<Dispatcher>,
    clusters: Arc<ClusterSelector>,
}

/// A request, and what the pipeline has worked out for it so far.
pub struct CopiesInput<'a> {
    pub request: &'a SecretRequest,
    pub selection: &'a Result<BTreeSet<Key>, Blocked>,
    pub data: AvailableData<'a>,
    /// The clusters that are left to another owner, with that owner's name.
    pub rivals: &'a BTreeMap<TargetCluster, String>,
    pub unwanted_on_hub: &'a BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub enum AvailableData<'a> {
    Current(&'a Arc<DesiredSecret>),
    /// There is no new data. This is good for repairing the Secrets that exist.
    LastGood(&'a Arc<DesiredSecret>),
    Nothing,
}

pub struct ReconciledCopies {
    /// `None` for a request that needs no record.
    pub outcome: Result<Option<CopiesOutcome>, Blocked>,
    /// The unwanted Secrets on the hub whose delay has passed.
    pub due_on_hub: Vec<String>,
    pub action: Action,
}

impl<'a> AvailableData<'a> {
    pub fn desired(self) -> Option<&'a Arc<DesiredSecret>> {
        match self {
            Self::Current(desired) | Self::LastGood(desired) => Some(desired),
            Self::Nothing => None,
        }
    }
}

impl CopyReconciler {
    pub fn new(dispatcher: Arc<Dispatcher>, clusters: Arc<ClusterSelector>) -> Self {
        Self { dispatcher, clusters }
    }

    /// Updates the owner's record and its copies' jobs. If the record cannot be read or stored,
    /// all work on the copies stops.
    pub async fn reconcile(&self, input: CopiesInput<'_>) -> ReconciledCopies {
        let (owner, records) = (input.request.owner(), &self.dispatcher.records);
        self.dispatcher.reporter.forget(&records.key(owner));
        let needs_record = input.request.clusters.is_some() || !input.unwanted_on_hub.is_empty();
        let stopped = |outcome, retry: Retry| ReconciledCopies {
            outcome,
            due_on_hub: Vec::new(),
            action: retry.into(),
        };
        let blocked_by = |blocked, retry| {
            self.dispatcher.stop_for(owner, &blocked);
            stopped(Err(blocked), retry)
        };
        let stored = match (records.get(owner), input.selection) {
            (Ok(None) | Err(_), _) if !needs_record => {
                self.dispatcher.halt(owner);
                return stopped(Ok(None), Retry::OnChange);
            }
            (Err(unavailable), _) => return blocked_by(unavailable.into(), Retry::OnChange),
            (Ok(_), Err(Blocked::Waiting)) => return blocked_by(Blocked::Waiting, Retry::OnChange),
            (Ok(stored), _) => stored,
        };
        self.record_and_dispatch(stored, &input).await.unwrap_or_else(|error| {
            // A lost race is not worth a status.
            let blocked =
                if error.lost_race() { Blocked::Waiting } else { Problem::from(error).into() };
            blocked_by(blocked, Retry::Backoff)
        })
    }

    async fn record_and_dispatch(
        &self,
        stored: Option<Arc<DeliveryRecord>>,
        input: &CopiesInput<'_>,
    ) -> Result<ReconciledCopies, ApiError> {
        let (request, owner) = (input.request, input.request.owner());
        let desired = DesiredCopies {
            owner: recorded_owner(owner, request.owner_uid()),
            policy: request.deletion_policy,
            secret: &request.secret.name,
            selected: input.selection.as_ref().ok(),
            deliverable: matches!(input.data, AvailableData::Current(_)),
            unwanted_on_hub: input.unwanted_on_hub,
        };
        let timing = self.dispatcher.timing(request.removal_delay);
        let before = stored.as_ref().map(|record| &record.spec);
        let fleet = self.observe(owner, before, &desired);
        let revised = plan::revise(before, &desired, &fleet, timing);
        let saved = self.dispatcher.records.save(owner, stored.clone(), &revised).await?;

        let jobs = saved
            .as_ref()
            .map(|record| jobs(before, record, fleet.steps(&record.spec, &desired), input));
        let progress =
            self.dispatcher.dispatch(owner, saved.as_ref(), jobs.unwrap_or_default()).await?;

        let (gone, copies): (Vec<_>, Vec<_>) =
            progress.into_iter().partition(|(_, progress)| progress.is_gone());
        let removed = gone.iter().filter(|(_, progress)| *progress == CopyProgress::Removed);
        for event in events::of_record(before, &revised, removed.map(|(copy, _)| copy), timing) {
            event.record(&self.dispatcher.reporter, &request.object).await;
        }

        let reported = |(copy, progress): &(RecordedCopy, CopyProgress)| {
            let progress = match progress {
                // The last good data may be out of date.
                CopyProgress::Current if !desired.deliverable => CopyProgress::Held,
                // Nothing is overdue until the delay has passed.
                CopyProgress::NotRemoved(_) if !copy.leaving => CopyProgress::Held,
                other => other.clone(),
            };
            (Destination::of(copy), progress)
        };
        let remaining = DeliveryRecordSpec {
            copies: copies.iter().map(|(copy, _)| copy.clone()).collect(),
            ..revised
        };
        let outcome = CopiesOutcome {
            selected: desired.selected.map_or(0, BTreeSet::len),
            selection_error: input.selection.as_ref().err().cloned(),
            copies: copies.iter().map(reported).collect(),
            pending_removal: plan::pending(&remaining, timing),
        };
        let due = remaining.unwanted_on_hub.iter().filter(|secret| timing.is_due(&secret.since));
        let deadline = plan::next_deadline(&remaining, timing);
        Ok(ReconciledCopies {
            outcome: Ok(Some(outcome)),
            due_on_hub: due.map(|unwanted| unwanted.secret.clone()).collect(),
            action: deadline.map_or(Action::AwaitChange, Action::RequeueAfter),
        })
    }

    /// What the plan needs to know. While every recorded copy is simply wanted, that is nothing.
    fn observe(
        &self,
        owner: &SecretOwner,
        record: Option<&DeliveryRecordSpec>,
        desired: &DesiredCopies,
    ) -> Fleet {
        let copies = || record.iter().flat_map(|record| &record.copies);
        let is_wanted = |copy: &RecordedCopy| {
            desired.wants(&Destination::of(copy)) && copy.profile_missing_since.is_none()
        };
        if copies().all(is_wanted) {
            return Fleet::default();
        }
        let selected = desired.selected.into_iter().flatten().cloned();
        let clusters = copies().map(cluster_of).chain(selected);
        let reports = copies().map(Destination::of).filter_map(|copy| {
            let report = self.dispatcher.report(owner, &copy)?;
            Some((copy, report))
        });
        Fleet {
            profiles: self.clusters.profiles(&owner.key.namespace, clusters),
            reports: reports.collect(),
        }
    }
}

/// The job for each copy in `record`, whose `steps` are in the same order.
fn jobs(
    before: Option<&DeliveryRecordSpec>,
    record: &DeliveryRecord,
    steps: Vec<CopyStep>,
    input: &CopiesInput,
) -> CopyJobs {
    let known = before.map_or(&[][..], |before| &before.copies);
    // Usually the record has not changed, and nothing has to be looked up.
    let known = (known != record.spec.copies)
        .then(|| BTreeSet::from_iter(known.iter().map(Destination::of)));
    let epoch = Arc::new(RecordEpoch::of(record));
    let deliver = |rival| match input.data.desired() {
        Some(desired) => {
            let (desired, epoch) = (desired.clone(), RecordEpoch::clone(&epoch));
            CopyJob::Deliver(Arc::new(DeliveryOrder { desired, epoch, rival }))
        }
        None => CopyJob::Hold,
    };
    let mut by_rival = BTreeMap::new();
    let job = |(copy, step): (&RecordedCopy, CopyStep)| {
        let job = match step {
            CopyStep::Deliver => {
                let rival = input.rivals.get(&TargetCluster::Remote(cluster_of(copy)));
                by_rival.entry(rival).or_insert_with(|| deliver(rival.cloned())).clone()
            }
            CopyStep::Release => CopyJob::Release(epoch.clone()),
            CopyStep::Remove => CopyJob::Remove(epoch.clone()),
            CopyStep::Leave => return None,
        };
        let is_known = known.as_ref().is_none_or(|known| known.contains(&Destination::of(copy)));
        Some((job, if is_known { History::Written } else { History::Unwritten }))
    };
    record.spec.copies.iter().zip(steps).map(job).collect()
}
