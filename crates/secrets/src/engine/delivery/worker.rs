//! Carries out the jobs on one cluster.

use std::sync::Arc;

use lanyard_runtime::{Action, Blocked, CacheUnavailable, Key, Task, spawn};

use super::assignments::{Assignments, JobOutcome};
use super::connection::ClusterConnection;
use super::context::WorkerContext;
use super::damping::Delivery;
use super::job::{CopyJob, CopyKey, CopyProgress, DeliveryOrder, Presence};
use super::watches::WatchedCluster;
use crate::engine::requeue;
use crate::engine::writer::{
    History, ObservedSecret, Placement, SecretWriter, WriteError, WriteOptions,
};

/// How many jobs of one cluster run at once. The queue serves namespaces in turn, and keeps a quarter
/// of these for those that have none running.
const CONCURRENCY: usize = 32;

/// Dropping it stops its work.
pub struct ClusterWorker {
    pub connection: Arc<ClusterConnection>,
    _tasks: [Task; 2],
}

/// One attempt at one job.
struct Attempt<'a> {
    cluster: &'a WatchedCluster,
    writer: &'a SecretWriter,
    copy: &'a CopyKey,
}

impl ClusterWorker {
    pub fn start(context: &Arc<WorkerContext>, cluster: &Key) -> Self {
        let connection = Arc::new(ClusterConnection::new(WatchedCluster {
            context: context.clone(),
            key: cluster.clone(),
            assignments: Arc::default(),
            changed: Arc::default(),
        }));
        let (kept, served) = (connection.clone(), connection.clone());
        let metrics = context.operator.metrics.reconciles("delivery");
        let paced = |connection: Arc<ClusterConnection>, copy| async move {
            connection.cluster.context.jobs.run(|| reconcile(&connection, copy)).await
        };
        let serving = spawn(async move {
            let queue = &served.cluster.assignments.queue;
            queue.run(metrics, CONCURRENCY, |copy| paced(served.clone(), copy)).await
        });
        Self { connection, _tasks: [spawn(async move { kept.keep().await }), serving] }
    }

    pub fn assignments(&self) -> &Arc<Assignments> {
        &self.connection.cluster.assignments
    }
}

async fn reconcile(connection: &ClusterConnection, copy: CopyKey) -> Action {
    let cluster = &connection.cluster;
    let Some((job, history)) = cluster.assignments.due(&copy) else { return Action::AwaitChange };
    // Even `Hold` is watched, since a pending restart must not wait for the store to return.
    let writer = connection.watches().and_then(|watches| {
        let writer = watches.writer(&copy.secret().namespace);
        if watches.has_lost_binding() { Err(Blocked::Waiting) } else { Ok(writer) }
    });
    let (result, was_watched, presence) = match writer {
        Ok(writer) => {
            let was_watched = writer.check_cache(&copy.secret().namespace).is_ok();
            let result = Attempt { cluster, writer: &writer, copy: &copy }.run(&job, history).await;
            writer.resume_restarts(copy.secret());
            (result, Some(was_watched), presence(&writer, copy.secret()))
        }
        Err(Blocked::Waiting) => return Action::AwaitChange,
        Err(blocked) => (Err(blocked), None, Presence::Unreachable),
    };
    // Without a connection, or without the watch that a delivery needs, a retry would learn nothing.
    let is_attempted =
        was_watched.is_some_and(|was_watched| was_watched || job.released_under().is_some());
    let retry = if is_attempted { requeue::after(result.as_ref()) } else { Action::AwaitChange };
    let outcome = match (result, &job) {
        (Err(Blocked::Waiting), _) | (_, CopyJob::Hold) => JobOutcome::Unchanged,
        (Ok(progress), CopyJob::Deliver(_)) => JobOutcome::Delivery(Delivery::Checked(progress)),
        (Err(Blocked::By(problem)), CopyJob::Deliver(_)) if is_attempted => {
            JobOutcome::Delivery(Delivery::Checked(CopyProgress::Failed(problem)))
        }
        (Err(Blocked::By(problem)), CopyJob::Deliver(_)) => {
            JobOutcome::Delivery(Delivery::Unchecked(problem))
        }
        (Ok(progress), _) => JobOutcome::Progress(progress),
        (Err(Blocked::By(problem)), _) => {
            let progress = CopyProgress::NotRemoved(problem.clone());
            let is_news =
                cluster.assignments.report(&copy).is_some_and(|known| known.progress != progress);
            if is_news && matches!(job, CopyJob::Remove(_)) {
                tracing::warn!(cluster = %cluster.key, object = %copy.owner().key, cause = %problem, "waiting to remove a copy");
            }
            JobOutcome::Progress(progress)
        }
    };
    retry.sooner(cluster.assignments.finish(&copy, &job, outcome, presence))
}

impl Attempt<'_> {
    async fn run(&self, job: &CopyJob, history: History) -> Result<CopyProgress, Blocked> {
        let Self {
            cluster: WatchedCluster { context, key: cluster, assignments, .. },
            writer,
            copy,
        } = self;
        let (secret, owner) = (copy.secret(), copy.owner());
        let explain = |error| context.clusters.explain(cluster, &secret.namespace, error);
        match job {
            CopyJob::Hold => Ok(CopyProgress::Held),
            CopyJob::Deliver(order) => {
                self.deliver(order, history).await.map_err(explain)?;
                writer.check_restarted(secret).map(|()| CopyProgress::Current)
            }
            CopyJob::Release(_) => {
                let is_there = writer.has(secret, owner).await.map_err(explain)?;
                Ok(if is_there { CopyProgress::Held } else { CopyProgress::Gone })
            }
            CopyJob::Remove(epoch) => {
                // A successor takes the Secret over first, so that it is never missing.
                for (_, successor, history) in assignments.jobs_for(secret) {
                    if let CopyJob::Deliver(order) = &successor {
                        _ = self.deliver(order, history).await;
                    }
                }
                // The job may be paused or withdrawn while the Secret is being read.
                let stands = || assignments.due(copy).is_some_and(|(now, _)| now.is_same(job));
                let removed =
                    writer.remove(secret, owner, |found| found.is_copy_under(epoch) && stands());
                if !removed.await.map_err(|error| explain(error.into()))? {
                    return if stands() { Ok(CopyProgress::Gone) } else { Err(Blocked::Waiting) };
                }
                tracing::info!(%cluster, %secret, %owner, "removed a copy that is no longer wanted");
                Ok(CopyProgress::Removed)
            }
        }
    }

    async fn deliver(&self, order: &DeliveryOrder, history: History) -> Result<(), WriteError> {
        let is_released = |found: &ObservedSecret| {
            self.cluster.assignments.jobs_for(self.copy.secret()).iter().any(|(copy, theirs, _)| {
                found.owner == *copy.owner()
                    && theirs.released_under().is_some_and(|epoch| found.is_copy_under(epoch))
            })
        };
        let options =
            WriteOptions { history, rival: order.rival.as_deref(), is_released: &is_released };
        self.writer.apply(&order.desired, Placement::Copy(&order.epoch), options).await
    }
}

fn presence(writer: &SecretWriter, secret: &Key) -> Presence {
    match writer.get(secret) {
        Ok(Some(observed)) => Presence::Present(observed.uid.clone()),
        Ok(None) => Presence::Absent,
        Err(CacheUnavailable::Starting) => Presence::Unknown,
        Err(_) => Presence::Unreachable,
    }
}
