//! From a stored record, and what each cluster is offered, to the workers' jobs. No I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use lanyard_api::lanyard::{DeletionPolicy, DeliveryRecord, DeliveryRecordSpec, RecordedCopy};
use lanyard_runtime::Key;

use super::choice::NamespaceChoice;
use super::desired::DesiredCopies;
use super::fleet::CopyStep;
use super::job::{
    Adopts, CopyJob, CopyProgress, CopyReport, DeliveryOrder, Destination, Expiry, Payload,
    SpreadOrder, Unchosen, cluster_of,
};
use super::workers::CopyJobs;
use crate::engine::rivals::TargetCluster;
use crate::engine::writer::{History, RecordEpoch};

/// What a selected cluster is to get. See the [`CopyJob`]s of the same names.
#[derive(Clone)]
pub enum Offer {
    Deliver(Payload),
    Keep(Option<Payload>),
    Hold,
    Suspend,
}

/// All that one owner's jobs depend on, beyond its record.
pub struct Orders<'a> {
    pub desired: &'a DesiredCopies<'a>,
    pub offer_for: &'a (dyn Fn(&Key) -> Offer + Sync),
    /// The clusters that are left to another owner, with that owner's name.
    pub rivals: &'a BTreeMap<TargetCluster, String>,
    pub adopts: Adopts,
    pub removal_delay: Duration,
    /// The last reports of the copies that are in several namespaces, by cluster.
    pub reports: BTreeMap<Key, CopyReport>,
}

impl Orders<'_> {
    /// The job for each copy in `record`, whose `steps` are in the same order.
    pub fn jobs(
        &self,
        before: Option<&DeliveryRecordSpec>,
        record: &DeliveryRecord,
        steps: Vec<CopyStep>,
    ) -> CopyJobs {
        let known = before.map_or(&[][..], |before| &before.copies);
        // Usually the record has not changed, and nothing has to be looked up.
        let known = (known != record.spec.copies).then(|| {
            BTreeSet::from_iter(
                known.iter().map(|copy| (Destination::of(copy), copy.namespaces.is_some())),
            )
        });
        let epoch = Arc::new(RecordEpoch::of(record));
        let expiry =
            Arc::new(Expiry { epoch: RecordEpoch::clone(&epoch), delay: self.removal_delay });
        let own = Arc::new(NamespaceChoice::own(&self.desired.owner.namespace));
        let is_selector_proven = self.is_selector_proven();

        let mut shared = HashMap::new();
        let mut order = |payload: Payload, cluster: &Key| {
            let rival = (!self.rivals.is_empty()).then(|| TargetCluster::Remote(cluster.clone()));
            let rival = rival.and_then(|cluster| self.rivals.get(&cluster));
            let Payload { desired, revision, replaces, health_check } = &payload;
            let key = (Arc::as_ptr(desired).addr(), *revision, *replaces, *health_check, rival);
            let new = || {
                let epoch = RecordEpoch::clone(&epoch);
                Arc::new(DeliveryOrder {
                    payload,
                    epoch,
                    rival: rival.cloned(),
                    adopts: self.adopts,
                })
            };
            Arc::clone(shared.entry(key).or_insert_with(new))
        };
        let job = |(copy, step): (&RecordedCopy, CopyStep)| {
            let job = match step {
                CopyStep::Leave => return None,
                CopyStep::Release => spread_over_recorded(copy, CopyJob::Release(epoch.clone())),
                CopyStep::Remove => spread_over_recorded(copy, CopyJob::Remove(epoch.clone())),
                CopyStep::Deliver => {
                    let cluster = cluster_of(copy);
                    let job = match (self.offer_for)(&cluster) {
                        Offer::Deliver(payload) => CopyJob::Deliver(order(payload, &cluster)),
                        Offer::Keep(older) => {
                            CopyJob::Keep(older.map(|older| order(older, &cluster)))
                        }
                        Offer::Hold => CopyJob::Hold,
                        Offer::Suspend => CopyJob::Suspend,
                    };
                    match copy.namespaces.as_deref() {
                        None => job,
                        Some(recorded) => {
                            let choice = self.desired.choices.get(&cluster).unwrap_or(&own).clone();
                            let unchosen =
                                self.unchosen(&cluster, &choice, is_selector_proven, &expiry);
                            let (choice, recorded) = (Some(choice), recorded.clone());
                            CopyJob::Spread(Arc::new(SpreadOrder {
                                job,
                                choice,
                                recorded,
                                unchosen,
                            }))
                        }
                    }
                }
            };
            // A copy that has just begun to spread is new in most of its namespaces.
            let is_known = known.as_ref().is_none_or(|known| {
                known.contains(&(Destination::of(copy), copy.namespaces.is_some()))
            });
            Some((job, if is_known { History::Written } else { History::Unwritten }))
        };
        record.spec.copies.iter().zip(steps).map(job).collect()
    }

    /// A shorter entry for `copy`, once its `report` shows that only chosen namespaces have it.
    pub fn tidy(&self, copy: &RecordedCopy, report: &CopyReport) -> Option<RecordedCopy> {
        let recorded = copy.namespaces.as_deref()?;
        if report.progress != CopyProgress::Current || report.namespaces.as_ref()?.has_unchosen {
            return None;
        }
        let choice = self.desired.choices.get(&cluster_of(copy));
        let narrowed = choice.map(|choice| Box::new(choice.narrow(recorded)));
        (narrowed != copy.namespaces).then(|| RecordedCopy { namespaces: narrowed, ..copy.clone() })
    }

    /// Whether the present selector has matched a namespace on some cluster. One that matches none
    /// is taken for a mistake.
    fn is_selector_proven(&self) -> bool {
        let selector =
            self.desired.choices.values().next().and_then(|choice| choice.selector.as_ref());
        let mut reports = self.reports.values().filter_map(|report| report.namespaces.as_ref());
        selector.is_none() || reports.any(|report| report.matched_by.as_ref() == selector)
    }

    fn unchosen(
        &self,
        cluster: &Key,
        choice: &NamespaceChoice,
        is_selector_proven: bool,
        expiry: &Arc<Expiry>,
    ) -> Unchosen {
        // Only the clusters that have something to remove get a new job when the selector is proven.
        let has_unchosen = || {
            let report = self.reports.get(cluster).and_then(|report| report.namespaces.as_ref());
            report.is_some_and(|report| report.has_unchosen)
        };
        let is_meant = choice.selector.is_none() || (is_selector_proven && has_unchosen());
        match self.desired.policy {
            _ if !is_meant || self.desired.is_suspended => Unchosen::Stay,
            DeletionPolicy::Delete => Unchosen::Expire(expiry.clone()),
            DeletionPolicy::Retain => Unchosen::Forget,
        }
    }
}

/// `job` for every namespace that may hold `copy`.
pub fn spread_over_recorded(copy: &RecordedCopy, job: CopyJob) -> CopyJob {
    let Some(recorded) = copy.namespaces.as_deref() else { return job };
    let (recorded, unchosen) = (recorded.clone(), Unchosen::Stay);
    CopyJob::Spread(Arc::new(SpreadOrder { job, choice: None, recorded, unchosen }))
}
