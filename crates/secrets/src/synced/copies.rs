//! A SyncedSecret's copies: records them, then hands them to delivery.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use kube::{Resource, ResourceExt};
use lanyard_access::Inventory;
use lanyard_api::lanyard::{
    DeletionPolicy, DeliveryRecord, DeliveryRecordSpec, RecordedOwner, SyncedSecret,
};
use lanyard_authority::Grants;
use lanyard_runtime::{
    ApiError, Blocked, Change, Controller, Key, Next, Operator, Problem, Reporter, Task,
};
use parking_lot::Mutex;

use super::compose;
use super::record::{self, Wish};
use super::selection::Clusters;
use super::status::Tally;
use crate::Engine;
use crate::delivery::{Deliveries, Destination, Job, Progress, Records, Strays};
use crate::secret::{Draft, Stamp};

pub struct Copies {
    operator: Operator,
    clusters: Clusters,
    records: Arc<Records>,
    deliveries: Option<Arc<Deliveries>>,
    departures: Arc<Mutex<HashMap<Key, Departure>>>,
    /// Records whose SyncedSecret cannot be read have no status to say so in.
    reporter: Reporter,
}

/// A SyncedSecret that was seen to go.
#[derive(Clone)]
struct Departure {
    uid: String,
    policy: DeletionPolicy,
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

/// How far the copies have come.
pub struct Distribution {
    /// `None` for a SyncedSecret that has nothing to do with other clusters.
    pub tally: Result<Option<Tally>, Blocked>,
    /// Whether the record could not be written.
    pub retry: bool,
}

/// Whether clusters, and the grants to them, matter to `synced`.
pub fn has_copies(synced: &SyncedSecret) -> bool {
    synced.spec.clusters.is_some()
        || synced.status.as_ref().is_some_and(|status| status.clusters.is_some())
}

impl Copies {
    pub fn start(
        engine: &Engine,
        controller: &Controller<SyncedSecret>,
        grants: Arc<Grants>,
        inventory: Option<Arc<Inventory>>,
        strays: &Strays,
    ) -> (Self, Vec<Task>) {
        let operator = &engine.operator;
        let records = Arc::new(Records::start(operator));
        records.wake_owners(&controller.objects, &controller.queue);
        let departures = Arc::<Mutex<HashMap<_, _>>>::default();
        let seen = departures.clone();
        controller.objects.listen(move |change| match *change {
            Change::Object { key, old: Some(old), new: None } => {
                _ = seen.lock().insert(key.clone(), Departure::of(old))
            }
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                _ = seen.lock().remove(key)
            }
            Change::Gap(_) => {}
        });
        let deliveries = inventory.clone().map(|inventory| {
            inventory.profiles().listen(controller.waker(|_, _, synced| has_copies(synced)));
            Deliveries::start(engine, inventory, controller.queue.clone())
        });
        let tasks = deliveries.iter().map(|it| strays.start(it.clone(), records.clone())).collect();
        let clusters = Clusters { scope: operator.scope.clone(), grants, inventory };
        let reporter = Reporter::new(operator);
        (
            Self {
                operator: operator.clone(),
                clusters,
                records,
                deliveries,
                departures,
                reporter,
            },
            tasks,
        )
    }

    /// Brings the copies of `synced` in line. Without a `draft` they are left as they are, except
    /// for those that the owner has deselected.
    pub async fn distribute(
        &self,
        key: &Key,
        synced: &SyncedSecret,
        secret: &str,
        draft: Option<&Arc<Draft>>,
    ) -> Distribution {
        self.reporter.forget(&self.records.key(key));
        let settled = |tally| Distribution { tally, retry: false };
        let stored = match self.records.get(key) {
            Ok(None) | Err(_) if synced.spec.clusters.is_none() => {
                self.halt(key);
                return settled(Ok(None));
            }
            Ok(stored) => stored,
            Err(gap) => {
                self.halt(key);
                return settled(Err(gap.into()));
            }
        };
        let selection =
            synced.spec.clusters.as_ref().map(|it| self.clusters.select(&key.namespace, it));
        let (selected, refusal) = match selection.transpose() {
            Ok(selected) => (selected.unwrap_or_default(), None),
            Err(Blocked::By(problem)) => (BTreeSet::new(), Some(problem)),
            Err(Blocked::Waiting) => {
                self.halt(key);
                return settled(Err(Blocked::Waiting));
            }
        };
        let revised = record::revise(
            stored.as_ref().map(|record| &record.spec),
            Wish {
                owner: RecordedOwner {
                    namespace: key.namespace.clone(),
                    name: key.name.clone(),
                    uid: synced.uid().unwrap_or_default(),
                },
                policy: compose::deletion_policy(&synced.spec),
                secret,
                selected: &selected,
                deliverable: draft.is_some(),
                succeeded: &|cluster| {
                    let successor =
                        Destination { cluster: cluster.clone(), secret: secret.to_owned() };
                    self.deliveries
                        .as_ref()
                        .is_some_and(|deliveries| deliveries.is_current(key, &successor))
                },
                selectable: &|cluster| {
                    refusal.is_none() && self.clusters.is_selectable(&key.namespace, cluster)
                },
            },
        );
        let job = |copy: &Destination, stamp: &Stamp| match draft {
            _ if !selected.contains(&copy.cluster) => None,
            Some(draft) if copy.secret == secret => {
                Some(Job::Deliver(draft.clone(), stamp.clone()))
            }
            _ => Some(Job::Hold),
        };
        match self.carry_out(key, stored, revised, job).await {
            Ok(copies) => settled(Ok(Some(Tally { selected: selected.len(), refusal, copies }))),
            Err(error) if error.lost_race() => {
                Distribution { tally: Err(Blocked::Waiting), retry: true }
            }
            Err(error) => Distribution { tally: Err(Problem::from(error).into()), retry: true },
        }
    }

    /// Sees to the record of a SyncedSecret that is gone, or that cannot be read because of
    /// `unreadable`. Removals that are under way go on in either case.
    pub async fn withdraw(&self, key: &Key, unreadable: Option<Problem>) -> Next {
        let stored = match self.records.get(key) {
            Ok(Some(stored)) => stored,
            other => {
                if other.is_ok() {
                    self.departures.lock().remove(key);
                    self.reporter.forget(&self.records.key(key));
                }
                self.halt(key);
                return Next::Rest;
            }
        };
        let reference = stored.object_ref(&());
        let closed = self.close(key, &stored.spec, unreadable.as_ref()).await;
        let revised = closed.clone().ok().flatten().unwrap_or_else(|| stored.spec.clone());
        let (problem, next) =
            match (self.carry_out(key, Some(stored), revised, |_, _| None).await, closed) {
                (Err(error), _) if error.lost_race() => return Next::Retry,
                (Ok(_), Ok(None)) => return Next::Retry,
                (Err(error), _) => (Some(error.into()), Next::Retry),
                (Ok(_), Err(problem)) => {
                    (Some(problem), if unreadable.is_some() { Next::Rest } else { Next::Retry })
                }
                // One more pass forgets the departure of a record that has gone.
                (Ok(copies), Ok(Some(_))) if copies.is_empty() => {
                    (None, Next::After(std::time::Duration::ZERO))
                }
                (Ok(_), Ok(Some(_))) => (None, Next::Rest),
            };
        let problem = problem
            .map(|problem| problem.about(format!("the copies of {key} are kept, and not updated")));
        self.reporter.track(&reference, problem.as_ref());
        next
    }

    /// The record as it should be if its SyncedSecret is gone, or `None` if that is there after all.
    ///
    /// A deletion that was seen needs no 404. When a namespace is deleted, the operator's binding in
    /// it goes too, and the open watch is the last word from there.
    async fn close(
        &self,
        key: &Key,
        stored: &DeliveryRecordSpec,
        unreadable: Option<&Problem>,
    ) -> Result<Option<DeliveryRecordSpec>, Problem> {
        if stored.copies.iter().all(|copy| copy.leaving) {
            self.departures.lock().remove(key);
            return Ok(Some(stored.clone()));
        }
        let seen = self
            .departures
            .lock()
            .get(key)
            .filter(|it| it.uid == stored.synced_secret.uid)
            .cloned();
        let deletion_policy = match (seen, unreadable) {
            (Some(departure), _) => departure.policy,
            (None, Some(problem)) => return Err(problem.clone()),
            (None, None) => {
                self.halt(key);
                if self.operator.hub.get::<SyncedSecret>(key).await?.is_some() {
                    return Ok(None);
                }
                stored.deletion_policy
            }
        };
        Ok(Some(record::close(DeliveryRecordSpec { deletion_policy, ..stored.clone() })))
    }

    /// Stops all work on the copies of `key`, and leaves them as they are.
    pub fn halt(&self, key: &Key) {
        self.assign(key, BTreeMap::new());
    }

    /// Stores `revised`, gives each of its copies a job, and forgets those that have been removed.
    async fn carry_out(
        &self,
        key: &Key,
        stored: Option<Arc<DeliveryRecord>>,
        revised: DeliveryRecordSpec,
        job: impl Fn(&Destination, &Stamp) -> Option<Job>,
    ) -> Result<Vec<(Destination, Progress)>, ApiError> {
        let saved = self.records.save(key, stored, revised).await;
        let Some(record) = saved.inspect_err(|_| self.halt(key))? else {
            self.halt(key);
            return Ok(Vec::new());
        };
        let stamp = Records::stamp(&record);
        let jobs = record.spec.copies.iter().filter_map(|copy| {
            let destination = Destination::of(copy);
            let job =
                if copy.leaving { Job::Remove(stamp.clone()) } else { job(&destination, &stamp)? };
            Some((destination, job))
        });
        let mut progress = self.assign(key, jobs.collect());

        let mut remaining = record.spec.clone();
        remaining
            .copies
            .retain(|copy| progress.get(&Destination::of(copy)) != Some(&Progress::Removed));
        let copies = remaining.copies.iter().map(Destination::of);
        let copies =
            copies.map(|copy| (progress.remove(&copy).unwrap_or(Progress::Stranded), copy));
        let copies = copies.map(|(progress, copy)| (copy, progress)).collect();
        if self.records.save(key, Some(record), remaining).await?.is_none() {
            self.halt(key);
        }
        Ok(copies)
    }

    fn assign(
        &self,
        key: &Key,
        jobs: BTreeMap<Destination, Job>,
    ) -> BTreeMap<Destination, Progress> {
        self.deliveries.as_ref().map(|deliveries| deliveries.assign(key, jobs)).unwrap_or_default()
    }
}
