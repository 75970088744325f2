//! The copies of an owner that is deleted, or that cannot be read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_api::lanyard::{DeletionPolicy, DeliveryRecord, DeliveryRecordSpec};
use lanyard_runtime::{Action, ApiError, Blocked, Key, Kube, Operator, Problem, Reason, Retry};
use parking_lot::Mutex;
use serde::de::IgnoredAny;

use super::copies::profiles_with_hub;
use super::dispatcher::Dispatcher;
use super::fleet::Fleet;
use super::job::{CopyJob, CopyProgress, cluster_of};
use super::orders::spread_over_recorded;
use super::plan;
use super::selection::ClusterSelector;
use crate::engine::owner::SecretOwner;
use crate::engine::request::SecretRequest;
use crate::engine::writer::{History, RecordEpoch, SecretWriter};

/// For the owners of one kind.
pub struct Departures {
    hub: Kube,
    hub_writer: Arc<SecretWriter>,
    dispatcher: Arc<Dispatcher>,
    clusters: Arc<ClusterSelector>,
    /// The deletions that the watch has shown, until they are in the records.
    seen: Mutex<HashMap<SecretOwner, SeenDeletion>>,
}

struct SeenDeletion {
    uid: String,
    policy: DeletionPolicy,
}

/// What became of an owner that the cache does not give.
pub enum OwnerState {
    Deleted(DeletionPolicy),
    /// The owner may well exist.
    Unknown(Problem),
}

/// Why copies are still there, if that is a problem, and when to reconcile again.
type Remainder = (Option<Problem>, Action);

impl Departures {
    pub fn new(
        operator: &Operator,
        dispatcher: &Arc<Dispatcher>,
        clusters: &Arc<ClusterSelector>,
        hub_writer: &Arc<SecretWriter>,
    ) -> Self {
        Self {
            hub: operator.hub.clone(),
            hub_writer: hub_writer.clone(),
            dispatcher: dispatcher.clone(),
            clusters: clusters.clone(),
            seen: Mutex::default(),
        }
    }

    /// Notes that the watch showed the deletion of an object, given its last request and metadata.
    pub fn note_deletion(&self, request: &SecretRequest, metadata: &ObjectMeta) {
        // `kubectl delete --cascade=orphan` asks to keep what the object made.
        let orphans = metadata.finalizers.iter().flatten().any(|finalizer| finalizer == "orphan");
        let policy = if orphans { DeletionPolicy::Retain } else { request.deletion_policy };
        let deletion = SeenDeletion { uid: request.owner_uid().to_owned(), policy };
        self.seen.lock().insert(request.owner().clone(), deletion);
    }

    pub fn forget(&self, owner: &SecretOwner) {
        self.seen.lock().remove(owner);
    }

    /// Updates the record of an owner that the cache lacks, or cannot give because it is
    /// `unreadable`. The copies are removed only once the owner is known to be deleted.
    pub async fn reconcile(&self, owner: &SecretOwner, unreadable: Option<Problem>) -> Action {
        let Dispatcher { records, reporter, .. } = &*self.dispatcher;
        let stored = match records.get(owner) {
            Ok(Some(stored)) => stored,
            Ok(None) => {
                self.forget(owner);
                reporter.forget(&records.key(owner));
                self.dispatcher.halt(owner);
                return Action::AwaitChange;
            }
            Err(unavailable) => {
                self.dispatcher.stop_for(owner, &unavailable.into());
                return Action::AwaitChange;
            }
        };
        let reference = stored.object_ref(&());
        // A paused job is still known, so a copy that is being created just now is removed too.
        let is_open = !plan::is_closed(&stored.spec);
        if is_open {
            self.dispatcher.pause(owner);
        }
        let retried = |problem: Problem| (Some(problem), Retry::Backoff.into());
        let state = self.owner_state(owner, &stored.spec, unreadable).await;
        if is_open && !matches!(state, Ok(OwnerState::Deleted(_))) {
            self.dispatcher.halt(owner);
        }
        let remainder = match state {
            Ok(OwnerState::Deleted(policy)) => self.remove_all(owner, stored, policy).await,
            Ok(OwnerState::Unknown(problem)) => self.keep_all(owner, stored, problem).await,
            Err(Blocked::By(problem)) => Ok(retried(problem)),
            Err(Blocked::Waiting) => return Action::Retry,
        };
        let (problem, action) = match remainder {
            Ok(remainder) => remainder,
            Err(error) if error.lost_race() => return Action::Retry,
            Err(error) => retried(error.into()),
        };
        let subject = format!("the copies of {} are kept, and not updated", owner.key);
        reporter.track(&reference, problem.map(|problem| problem.about(subject)).as_ref());
        action
    }

    async fn owner_state(
        &self,
        owner: &SecretOwner,
        record: &DeliveryRecordSpec,
        unreadable: Option<Problem>,
    ) -> Result<OwnerState, Blocked> {
        if plan::is_closed(record) {
            return Ok(OwnerState::Deleted(record.deletion_policy));
        }
        let secrets = record.copies.iter().map(|copy| &copy.secret).collect();
        self.fate(owner, (&record.synced_secret.uid, record.deletion_policy), secrets, unreadable)
            .await
    }

    /// What became of the owner that was last known with this `uid`, `policy` and `secrets`.
    ///
    /// A deletion that the watch showed is not confirmed with a request. When a namespace is deleted,
    /// the operator's RoleBinding goes with it, and only the open watch still reports from there.
    pub async fn fate(
        &self,
        owner: &SecretOwner,
        (uid, policy): (&str, DeletionPolicy),
        secrets: BTreeSet<&String>,
        unreadable: Option<Problem>,
    ) -> Result<OwnerState, Blocked> {
        if let Some(policy) = self.seen_policy(owner, uid) {
            return Ok(OwnerState::Deleted(policy));
        }
        if let Some(problem) = unreadable {
            if problem.reason != Reason::Forbidden {
                return Ok(OwnerState::Unknown(problem.retry(Retry::OnChange)));
            }
            // Only the Namespace tells its deletion from a lost RoleBinding, and it is not watched.
            return Ok(if self.is_namespace_deleted(&owner.key.namespace).await {
                OwnerState::Deleted(policy)
            } else {
                OwnerState::Unknown(problem.retry(Retry::Backoff))
            });
        }
        let found = self.hub.get_as::<IgnoredAny>(&self.clusters.owner_resource, &owner.key).await;
        if found.map_err(Problem::from)?.is_some() {
            // The cache is behind.
            return Err(Blocked::Waiting);
        }
        let is_orphaned = self.has_orphan(owner, secrets)?;
        Ok(OwnerState::Deleted(if is_orphaned { DeletionPolicy::Retain } else { policy }))
    }

    fn seen_policy(&self, owner: &SecretOwner, uid: &str) -> Option<DeletionPolicy> {
        self.seen.lock().get(owner).filter(|seen| seen.uid == uid).map(|seen| seen.policy)
    }

    async fn is_namespace_deleted(&self, name: &str) -> bool {
        let found = self.hub.get::<Namespace>(&Key::cluster_scoped(name)).await;
        found.is_ok_and(|found| {
            found.is_none_or(|found| found.metadata.deletion_timestamp.is_some())
        })
    }

    /// Whether the Secret on the hub has lost its owner reference. That is the only trace of a
    /// `--cascade=orphan` that the watch did not show.
    fn has_orphan(&self, owner: &SecretOwner, secrets: BTreeSet<&String>) -> Result<bool, Blocked> {
        for name in secrets {
            let secret = self.hub_writer.get(&Key::new(&owner.key.namespace, name))?;
            if secret.is_some_and(|secret| secret.owner == *owner && secret.is_orphan()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn keep_all(
        &self,
        owner: &SecretOwner,
        stored: Arc<DeliveryRecord>,
        problem: Problem,
    ) -> Result<Remainder, ApiError> {
        let held = plan::hold(stored.spec.clone());
        self.dispatcher.records.save(owner, Some(stored), &held).await?;
        let action = problem.retry.into();
        Ok((Some(problem), action))
    }

    async fn remove_all(
        &self,
        owner: &SecretOwner,
        stored: Arc<DeliveryRecord>,
        deletion_policy: DeletionPolicy,
    ) -> Result<Remainder, ApiError> {
        let timing = self.dispatcher.timing(Some(Duration::ZERO));
        let clusters = stored.spec.copies.iter().map(cluster_of);
        let profiles = profiles_with_hub(&self.clusters, owner, clusters);
        let closed = plan::close(DeliveryRecordSpec { deletion_policy, ..stored.spec.clone() });
        let closed = plan::expire(closed, &Fleet { profiles, ..Fleet::default() }, timing);
        let deadline = plan::next_deadline(&closed, timing);
        let saved = self.dispatcher.records.save(owner, Some(stored), &closed).await?;
        self.forget(owner);

        let jobs = saved.iter().flat_map(|record| {
            let job = CopyJob::Remove(Arc::new(RecordEpoch::of(record)));
            let copies = record.spec.copies.iter();
            copies
                .map(move |copy| Some((spread_over_recorded(copy, job.clone()), History::Written)))
        });
        let dispatched =
            self.dispatcher.dispatch(owner, saved.as_ref(), jobs.collect(), |_, _| None);
        let copies = dispatched.await?.copies;
        if copies.iter().all(|(_, report)| report.progress.is_gone()) {
            return Ok((None, Action::AwaitChange));
        }
        // The worker retries a failed removal, and requeues the owner when it succeeds.
        let problem = copies.into_iter().find_map(|(copy, report)| match report.progress {
            CopyProgress::NotRemoved(problem) => {
                Some(problem.about(format!("waiting to remove them from {}", copy.cluster)))
            }
            _ => None,
        });
        Ok((problem, deadline.map_or(Action::AwaitChange, Action::RequeueAfter)))
    }
}
