//! The copies of a SyncedSecret that is deleted, or that cannot be read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::{Resource, ResourceExt};
use lanyard_api::lanyard::{DeletionPolicy, DeliveryRecord, DeliveryRecordSpec, SyncedSecret};
use lanyard_runtime::{Action, ApiError, Blocked, Cache, Change, Key, Problem, Reason};
use parking_lot::Mutex;

use super::{Copies, is_gone};
use crate::engine::delivery::{Destination, Job, Progress, Records};
use crate::engine::writer::{History, Owner};
use crate::kinds::synced::{compose, record};

/// The SyncedSecrets that were seen to go, until their records say so.
pub struct Departures(Arc<Mutex<HashMap<Key, Departure>>>);

#[derive(Clone)]
struct Departure {
    uid: String,
    policy: DeletionPolicy,
}

/// What became of a SyncedSecret that the cache does not give.
enum Fate {
    Deleted(DeletionPolicy),
    /// It may well exist.
    Unknown(Problem),
}

impl Departures {
    pub fn follow(objects: &Cache<SyncedSecret>) -> Self {
        let departures = Arc::<Mutex<HashMap<_, _>>>::default();
        let seen = departures.clone();
        objects.listen(move |change| match *change {
            Change::Object { key, old: Some(old), new: None } => {
                _ = seen.lock().insert(key.clone(), Departure::of(old))
            }
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                _ = seen.lock().remove(key)
            }
            Change::Availability(_) => {}
        });
        Self(departures)
    }

    fn policy(&self, key: &Key, uid: &str) -> Option<DeletionPolicy> {
        self.0.lock().get(key).filter(|it| it.uid == uid).map(|it| it.policy)
    }

    fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}

impl Departure {
    fn of(synced: &SyncedSecret) -> Self {
        // `kubectl delete --cascade=orphan` asks to keep what the object made.
        let orphaning = synced.finalizers().iter().any(|finalizer| finalizer == "orphan");
        let policy =
            if orphaning { DeletionPolicy::Retain } else { compose::deletion_policy(&synced.spec) };
        Self { uid: synced.uid().unwrap_or_default(), policy }
    }
}

impl Copies {
    /// Sees to the record of a SyncedSecret that the cache lacks, or cannot give because of
    /// `unreadable`. Its copies are removed only once it is known to be deleted.
    pub async fn withdraw(&self, key: &Key, unreadable: Option<Problem>) -> Action {
        let stored = match self.records.get(key) {
            Ok(Some(stored)) => stored,
            other => {
                if other.is_ok() {
                    self.departures.forget(key);
                    self.reporter.forget(&self.records.key(key));
                }
                self.halt(key);
                return Action::AwaitChange;
            }
        };
        let reference = stored.object_ref(&());
        if !record::is_closed(&stored.spec) {
            self.halt(key);
        }
        let outcome = match self.fate(key, &stored.spec, unreadable).await {
            Ok(Fate::Deleted(policy)) => self.remove_all(key, stored, policy).await,
            Ok(Fate::Unknown(problem)) => self.keep_all(key, stored, problem).await,
            Err(Blocked::By(problem)) => Ok((Some(problem), Action::Retry)),
            Err(Blocked::Waiting) => return Action::Retry,
        };
        let (problem, next) = match outcome {
            Ok(outcome) => outcome,
            Err(error) if error.lost_race() => return Action::Retry,
            Err(error) => (Some(error.into()), Action::Retry),
        };
        let problem = problem
            .map(|problem| problem.about(format!("the copies of {key} are kept, and not updated")));
        self.reporter.track(&reference, problem.as_ref());
        next
    }

    /// A deletion that was seen needs no 404. When a namespace is deleted, the operator's binding in
    /// it goes too, and the open watch is the last word from there.
    async fn fate(
        &self,
        key: &Key,
        record: &DeliveryRecordSpec,
        unreadable: Option<Problem>,
    ) -> Result<Fate, Blocked> {
        let hub = &self.engine.operator.hub;
        if record::is_closed(record) {
            return Ok(Fate::Deleted(record.deletion_policy));
        }
        if let Some(policy) = self.departures.policy(key, &record.synced_secret.uid) {
            return Ok(Fate::Deleted(policy));
        }
        if let Some(problem) = unreadable {
            // Only the namespace itself tells its deletion from a lost binding.
            let is_deleted = problem.reason == Reason::Forbidden
                && hub.get::<Namespace>(&Key::cluster_scoped(&key.namespace)).await.is_ok_and(
                    |found| {
                        found
                            .is_none_or(|namespace| namespace.metadata.deletion_timestamp.is_some())
                    },
                );
            return Ok(if is_deleted {
                Fate::Deleted(record.deletion_policy)
            } else {
                Fate::Unknown(problem)
            });
        }
        if hub.get::<SyncedSecret>(key).await.map_err(Problem::from)?.is_some() {
            return Err(Blocked::Waiting);
        }
        let is_orphaned = self.has_orphan(key, record)?;
        Ok(Fate::Deleted(if is_orphaned { DeletionPolicy::Retain } else { record.deletion_policy }))
    }

    /// Whether the hub's Secret has lost its owner reference, which is all that remains of a
    /// `--cascade=orphan` that nobody saw.
    fn has_orphan(&self, key: &Key, record: &DeliveryRecordSpec) -> Result<bool, Blocked> {
        let owner = Owner::synced(key.clone());
        for secret in BTreeSet::from_iter(record.copies.iter().map(|copy| &copy.secret)) {
            let held = self.engine.shelf.get(&Key::new(&key.namespace, secret))?;
            if held.is_some_and(|held| held.owner == owner && held.is_orphan()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn keep_all(
        &self,
        key: &Key,
        stored: Arc<DeliveryRecord>,
        problem: Problem,
    ) -> Result<(Option<Problem>, Action), ApiError> {
        let held = record::hold(stored.spec.clone());
        self.records.save(key, Some(stored), held).await?;
        // No watch would tell of the namespace's deletion.
        let next =
            if problem.reason == Reason::Forbidden { Action::Retry } else { Action::AwaitChange };
        Ok((Some(problem), next))
    }

    async fn remove_all(
        &self,
        key: &Key,
        stored: Arc<DeliveryRecord>,
        deletion_policy: DeletionPolicy,
    ) -> Result<(Option<Problem>, Action), ApiError> {
        let timing = self.timing(Duration::ZERO);
        let fleet =
            self.profiles(key, stored.spec.copies.iter().map(|it| Destination::of(it).cluster));
        let closed = record::close(DeliveryRecordSpec { deletion_policy, ..stored.spec.clone() });
        let closed = record::expire(closed, &fleet, timing);
        let deadline = record::next_deadline(&closed, timing);
        let saved = self.records.save(key, Some(stored), closed).await?;
        self.departures.forget(key);

        let jobs = saved.iter().flat_map(|record| {
            let job = (Job::Remove(Records::stamp(record)), History::Written);
            record.spec.copies.iter().map(move |copy| (Destination::of(copy), job.clone()))
        });
        let copies = self.carry_out(key, saved.clone(), jobs.collect()).await?;
        if copies.iter().all(|(_, progress)| is_gone(progress)) {
            return Ok((None, Action::AwaitChange));
        }
        let problem = copies.into_iter().find_map(|(copy, progress)| match progress {
            Progress::NotRemoved(problem) => {
                Some(problem.about(format!("waiting to remove them from {}", copy.cluster)))
            }
            _ => None,
        });
        Ok((problem, deadline.map_or(Action::AwaitChange, Action::RequeueAfter)))
    }
}
