//! One attempt at one job, on a cluster that is connected.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::{Action, Blocked, Retry};

use super::connector::ClusterClient;
use super::job::{Adopts, CopyJob, CopyKey, CopyProgress, DeliveryOrder, Expiry, Payload};
use super::plan::whole_seconds;
use super::watches::WatchedCluster;
use crate::engine::restart::{self, Availability};
use crate::engine::writer::{
    History, ObservedSecret, Placement, RecordEpoch, Restarts, SecretWriter, Snapshot, Takeover,
    WriteError, WriteOptions,
};

/// How often a rollout looks at workloads that are not available, and at those that are. They are
/// not watched, since that would cost every cluster a cache of them at all times.
const RECOVERY_POLL: Duration = Duration::from_secs(2);
const HEALTH_POLL: Duration = Duration::from_secs(10);

/// How far the job has come, and when to look again.
type Attempted = Result<(CopyProgress, Action), Blocked>;

pub struct Attempt<'a> {
    pub cluster: &'a WatchedCluster,
    pub client: &'a dyn ClusterClient,
    pub writer: &'a SecretWriter,
    pub copy: &'a CopyKey,
    /// See [`Snapshot::has_workloads`].
    pub found_workloads: AtomicBool,
}

impl Attempt<'_> {
    pub async fn run(&self, job: &CopyJob, history: History) -> Attempted {
        let progress = match job {
            CopyJob::Hold | CopyJob::Spread(_) => CopyProgress::Held,
            CopyJob::Suspend => {
                self.writer.accept_edit(self.copy.secret());
                CopyProgress::Held
            }
            CopyJob::Deliver(order) => {
                self.deliver(order, history).await?;
                self.writer.check_restarted(self.copy.secret())?;
                if order.payload.health_check.is_some() {
                    return Box::pin(self.check_health()).await;
                }
                CopyProgress::Current
            }
            CopyJob::Keep(repair) => Box::pin(self.keep(repair.as_deref(), history)).await?,
            CopyJob::Release(_) => self.release().await?,
            CopyJob::Remove(epoch) => Box::pin(self.remove(job, epoch)).await?,
            CopyJob::Expire(expiry) => return Box::pin(self.expire(job, expiry)).await,
        };
        Ok((progress, Action::AwaitChange))
    }

    async fn deliver(&self, order: &DeliveryOrder, history: History) -> Result<(), Blocked> {
        let is_released = |found: &ObservedSecret| {
            self.cluster.assignments.jobs_for(self.copy.secret()).iter().any(|(copy, theirs, _)| {
                found.owner == *copy.owner()
                    && theirs.released_under().is_some_and(|epoch| found.is_copy_under(epoch))
            })
        };
        let Payload { desired, revision, replaces, .. } = &order.payload;
        let options = WriteOptions {
            history,
            rival: order.rival.as_deref(),
            is_released: &is_released,
            revision: *revision,
            replaces: *replaces,
            takeover: self.takeover(order),
        };
        let placement = Placement::Copy(&order.epoch);
        let written = self.writer.apply(self.copy.secret(), desired, placement, options).await;
        written.map_err(|error| self.explain(error))
    }

    fn takeover(&self, order: &DeliveryOrder) -> Takeover {
        let is_own = order.payload.desired.meta.owner.key.namespace == self.copy.secret().namespace;
        match order.adopts {
            Adopts::Nowhere => Takeover::NotAsked,
            Adopts::InOwnNamespace if !is_own => Takeover::Refused(
                "target.adopt does not reach another team's namespace; ask them to annotate it lanyard.dev/adopt=true",
            ),
            _ if !self.client.terms().adoption => Takeover::Refused(
                "target.adopt needs a cluster that was added with --allow-adoption; or annotate the Secret lanyard.dev/adopt=true",
            ),
            Adopts::InOwnNamespace | Adopts::Everywhere => Takeover::Allowed,
        }
    }

    /// A cluster on which Lanyard restarts nothing has no workload to wait for.
    async fn check_health(&self) -> Attempted {
        if self.client.restarts() == Restarts::Disabled {
            return Ok((CopyProgress::Current, Action::AwaitChange));
        }
        let policy = self.cluster.context.restart_policy;
        let checked = restart::availability(self.client.kube(), policy, self.copy.secret()).await;
        match checked.map_err(|error| self.explain(error.into()))? {
            Availability::NoWorkloads => Ok((CopyProgress::Current, Action::AwaitChange)),
            Availability::Available => {
                self.found_workloads.store(true, Ordering::Relaxed);
                Ok((CopyProgress::Current, Action::RequeueAfter(jitter(HEALTH_POLL))))
            }
            Availability::Unavailable(problem) => {
                Err(problem.retry(Retry::After(RECOVERY_POLL)).into())
            }
        }
    }

    async fn keep(
        &self,
        repair: Option<&DeliveryOrder>,
        history: History,
    ) -> Result<CopyProgress, Blocked> {
        if let Some(order) = repair {
            self.deliver(order, history).await?;
        }
        // Otherwise its delay would be short, should it be deselected again.
        if self.own_copy()?.is_some_and(|copy| copy.unwanted_since().is_some()) {
            self.set_unwanted_since(None).await?;
        }
        Ok(CopyProgress::Kept)
    }

    async fn release(&self) -> Result<CopyProgress, Blocked> {
        let is_there = self.writer.has(self.copy.secret(), self.copy.owner()).await;
        let is_there = is_there.map_err(|error| self.explain(error))?;
        Ok(if is_there { CopyProgress::Held } else { CopyProgress::Gone })
    }

    async fn remove(&self, job: &CopyJob, epoch: &RecordEpoch) -> Result<CopyProgress, Blocked> {
        let (assignments, secret) = (&self.cluster.assignments, self.copy.secret());
        // A successor takes the Secret over first, so that it is never missing.
        for (_, successor, history) in assignments.jobs_for(secret) {
            if let CopyJob::Deliver(order) | CopyJob::Keep(Some(order)) = &successor {
                _ = self.deliver(order, history).await;
            }
        }
        // The job may be paused or withdrawn while the Secret is being read.
        let stands = || assignments.due(self.copy).is_some_and(|(now, _)| now.is_same(job));
        let is_removable = |found: &ObservedSecret| found.is_copy_under(epoch) && stands();
        let removed = self.writer.remove(secret, self.copy.owner(), is_removable).await;
        match removed.map_err(|error| self.explain(error.into()))? {
            true => Ok(CopyProgress::Removed),
            false if stands() => Ok(CopyProgress::Gone),
            false => Err(Blocked::Waiting),
        }
    }

    /// The delay is counted from a time on the copy, so it survives a restart.
    async fn expire(&self, job: &CopyJob, expiry: &Expiry) -> Attempted {
        let seen =
            self.writer.get(self.copy.secret()).map_err(|error| self.explain(error.into()))?;
        let seen = seen.filter(|seen| seen.owner == *self.copy.owner());
        let Some(seen) = seen.filter(|seen| seen.is_copy_under(&expiry.epoch)) else {
            return Ok((CopyProgress::Gone, Action::AwaitChange));
        };
        let now = Timestamp::now();
        let since = seen.snapshot_for(self.copy.owner()).unwanted_since();
        let Some(since) = since.filter(|since| *since <= whole_seconds(now)) else {
            // The watch reports the write, which has this job run again.
            self.set_unwanted_since(Some(whole_seconds(now))).await?;
            return Ok((CopyProgress::Held, Action::AwaitChange));
        };
        match Duration::try_from(expiry.due(since).duration_since(now)) {
            Ok(left) => Ok((CopyProgress::Held, Action::RequeueAfter(left))),
            Err(_) => Ok((self.remove(job, &expiry.epoch).await?, Action::AwaitChange)),
        }
    }

    fn own_copy(&self) -> Result<Option<Snapshot>, Blocked> {
        let seen =
            self.writer.get(self.copy.secret()).map_err(|error| self.explain(error.into()))?;
        Ok(seen.map(|seen| seen.snapshot_for(self.copy.owner())).filter(|copy| copy.is_own))
    }

    async fn set_unwanted_since(&self, since: Option<Timestamp>) -> Result<(), Blocked> {
        let written = self.writer.set_unwanted_since(self.copy.secret(), self.copy.owner(), since);
        written.await.map_err(|error| self.explain(error.into()))
    }

    fn explain(&self, error: WriteError) -> Blocked {
        self.cluster.context.explain(&self.cluster.key, &self.copy.secret().namespace, error)
    }
}
