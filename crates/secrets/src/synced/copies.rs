//! A SyncedSecret's copies: records them, then hands them to delivery.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use lanyard_access::Inventory;
use lanyard_api::lanyard::{DeliveryRecord, DeliveryRecordSpec, RecordedOwner, SyncedSecret};
use lanyard_authority::Grants;
use lanyard_runtime::{ApiError, Blocked, Controller, Fault, Key, Next, Operator, Problem, Task};

use super::compose;
use super::record::{self, Wish};
use super::selection::Clusters;
use super::status::Tally;
use crate::delivery::{Deliveries, Destination, Job, Progress, Records, Strays};
use crate::secret::{Draft, Stamp};

pub struct Copies {
    operator: Operator,
    clusters: Clusters,
    records: Arc<Records>,
    deliveries: Option<Arc<Deliveries>>,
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
        operator: &Operator,
        controller: &Controller<SyncedSecret>,
        grants: Arc<Grants>,
        inventory: Option<Arc<Inventory>>,
        strays: &Strays,
    ) -> (Self, Vec<Task>) {
        let records = Arc::new(Records::start(operator));
        records.wake_owners(&controller.objects, &controller.queue);
        let deliveries = inventory.clone().map(|inventory| {
            inventory.profiles().listen(controller.waker(|_, _, synced| has_copies(synced)));
            Deliveries::start(operator, inventory, controller.queue.clone())
        });
        let tasks = deliveries.iter().map(|it| strays.start(it.clone(), records.clone())).collect();
        let clusters = Clusters { scope: operator.scope.clone(), grants, inventory };
        (Self { operator: operator.clone(), clusters, records, deliveries }, tasks)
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
            Err(ApiError { fault: Fault::Conflict(_) | Fault::NotFound(_), .. }) => {
                Distribution { tally: Err(Blocked::Waiting), retry: true }
            }
            Err(error) => Distribution { tally: Err(Problem::from(error).into()), retry: true },
        }
    }

    /// Removes the recorded copies of a SyncedSecret that the mirror no longer has.
    pub async fn withdraw(&self, key: &Key) -> Next {
        let Ok(Some(stored)) = self.records.get(key) else {
            self.halt(key);
            return Next::Rest;
        };
        let closed = record::close(stored.spec.clone());
        let withdrawal = async {
            if closed != stored.spec {
                self.halt(key);
                // Only the API server's own word counts as a deletion.
                if self.operator.hub.get::<SyncedSecret>(key).await?.is_some() {
                    return Ok(Next::Retry);
                }
            }
            self.carry_out(key, Some(stored), closed, |_, _| None).await.map(|_| Next::Rest)
        };
        withdrawal.await.unwrap_or_else(|error| {
            tracing::warn!(object = %key, %error, "cannot remove copies yet");
            Next::Retry
        })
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
