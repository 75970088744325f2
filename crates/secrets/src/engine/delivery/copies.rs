//! The copies of an owner that exists: records them, and only then has them delivered or removed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lanyard_access::ClusterIdentity;
use lanyard_api::lanyard::{DeliveryRecord, DeliveryRecordSpec, RecordedCopy};
use lanyard_runtime::{Action, ApiError, Blocked, Key, Problem, Retry};

use super::desired::DesiredCopies;
use super::dispatcher::{Dispatched, Dispatcher};
use super::fleet::{Fleet, ProfileState};
use super::job::{Adopts, CopyProgress, CopyReport, Destination, cluster_of, is_hub};
use super::orders::{Offer, Orders};
use super::outcome::{CopiesOutcome, CopyOutcome};
use super::reach::Reach;
use super::records::recorded_owner;
use super::selection::ClusterSelector;
use super::{events, plan};
use crate::engine::owner::SecretOwner;
use crate::engine::request::SecretRequest;
use crate::engine::rivals::TargetCluster;
use crate::flags::platform_namespaces;

pub struct CopyReconciler {
    dispatcher: Arc<Dispatcher>,
    clusters: Arc<ClusterSelector>,
}

/// A request, and what the pipeline has worked out for it so far.
pub struct CopiesInput<'a> {
    pub request: &'a SecretRequest,
    /// The hub is among these if `reach` has namespaces for it.
    pub selection: &'a Result<BTreeSet<Key>, Blocked>,
    pub reach: &'a Reach,
    /// Whether clusters that have no copy yet are to be recorded, and so to get a job.
    pub lists_new: bool,
    pub offer_for: &'a (dyn Fn(&Key) -> Offer + Sync),
    /// The clusters that are left to another owner, with that owner's name.
    pub rivals: &'a BTreeMap<TargetCluster, String>,
    pub unwanted_on_hub: &'a BTreeSet<String>,
}

pub struct ReconciledCopies {
    /// `None` for a request that needs no record.
    pub outcome: Result<Option<CopiesOutcome>, Blocked>,
    /// The unwanted Secrets on the hub whose delay has passed.
    pub due_on_hub: Vec<String>,
    pub action: Action,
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
        let needs_record = input.request.clusters.is_some()
            || input.request.namespaces.is_some()
            || !input.unwanted_on_hub.is_empty();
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
            choices: &input.reach.choices,
            deliverable: input.lists_new,
            is_suspended: request.is_suspended,
            unwanted_on_hub: input.unwanted_on_hub,
        };
        let timing = self.dispatcher.timing(request.removal_delay);
        let before = stored.as_ref().map(|record| &record.spec);
        let fleet = self.observe(owner, before, &desired);
        let revised = plan::revise(before, &desired, &fleet, timing);
        let saved = self.dispatcher.records.save(owner, stored.clone(), &revised).await?;

        let spread = revised.copies.iter().filter(|copy| copy.namespaces.is_some());
        let reports = spread.map(Destination::of).filter(|copy| desired.wants(copy));
        let reports = reports.filter_map(|copy| {
            self.dispatcher.report(owner, &copy).map(|report| (copy.cluster, report))
        });
        let orders = Orders {
            desired: &desired,
            offer_for: input.offer_for,
            rivals: input.rivals,
            adopts: self.adopts(request),
            removal_delay: timing.removal_delay,
            reports: reports.collect(),
        };
        let jobs = saved
            .as_ref()
            .map(|record| orders.jobs(before, record, fleet.steps(&record.spec, &desired)));
        let tidy = |copy: &RecordedCopy, report: &CopyReport| orders.tidy(copy, report);
        let Dispatched { copies, action } =
            self.dispatcher.dispatch(owner, saved.as_ref(), jobs.unwrap_or_default(), tidy).await?;

        let (gone, copies): (Vec<_>, Vec<_>) =
            copies.into_iter().partition(|(_, report)| report.progress.is_gone());
        let removed = gone.iter().filter(|(_, report)| report.progress == CopyProgress::Removed);
        let mut events = events::of_record(before, &revised, removed.map(|(copy, _)| copy), timing);

        let (copies, outcomes) = copies
            .into_iter()
            .map(|(copy, report)| {
                let outcome = outcome_of(&copy, report, &desired);
                (copy, outcome)
            })
            .unzip();
        let remaining = DeliveryRecordSpec { copies, ..revised };
        let refusal = input.reach.refusal.clone().map(Blocked::By);
        let mut outcome = CopiesOutcome {
            selected: desired.selected.into_iter().flatten().filter(|key| !is_hub(key)).count(),
            selection_error: input.selection.as_ref().err().cloned().or(refusal),
            has_selector: input.reach.choices.values().any(|choice| choice.selector.is_some()),
            copies: outcomes,
            pending_removal: plan::pending(&remaining, timing),
        };
        let in_namespaces = outcome.pending_in_namespaces();
        if !outcome.is_in_progress() {
            events.extend(events::of_namespaces(&request.past.pending_removal, &in_namespaces));
        }
        outcome.pending_removal.extend(in_namespaces);
        for event in events {
            event.record(&self.dispatcher.reporter, &request.object).await;
        }

        let due = remaining.unwanted_on_hub.iter().filter(|secret| timing.is_due(&secret.since));
        let deadline = plan::next_deadline(&remaining, timing);
        Ok(ReconciledCopies {
            outcome: Ok(Some(outcome)),
            due_on_hub: due.map(|unwanted| unwanted.secret.clone()).collect(),
            action: deadline.map_or(Action::AwaitChange, Action::RequeueAfter).sooner(action),
        })
    }

    fn adopts(&self, request: &SecretRequest) -> Adopts {
        if !request.adopts {
            Adopts::Nowhere
        } else if platform_namespaces(&self.clusters.scope).contains(&request.owner().key.namespace)
        {
            Adopts::Everywhere
        } else {
            Adopts::InOwnNamespace
        }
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
            profiles: profiles_with_hub(&self.clusters, owner, clusters),
            reports: reports.collect(),
        }
    }
}

/// The profiles of `clusters`, as `owner` sees them. The hub needs none.
pub(super) fn profiles_with_hub(
    selector: &ClusterSelector,
    owner: &SecretOwner,
    clusters: impl Iterator<Item = Key>,
) -> BTreeMap<Key, ProfileState> {
    let (hub, others): (Vec<_>, Vec<_>) = clusters.partition(is_hub);
    let mut profiles = selector.profiles(&owner.key.namespace, others.into_iter());
    let granted = || ProfileState::Granted(ClusterIdentity::default());
    profiles.extend(hub.into_iter().map(|hub| (hub, granted())));
    profiles
}

fn outcome_of(copy: &RecordedCopy, mut report: CopyReport, desired: &DesiredCopies) -> CopyOutcome {
    // Nothing is overdue until the delay has passed.
    if matches!(report.progress, CopyProgress::NotRemoved(_)) && !copy.leaving {
        report.progress = CopyProgress::Held;
    }
    let destination = Destination::of(copy);
    CopyOutcome { is_wanted: desired.wants(&destination), destination, wave: None, report }
}
