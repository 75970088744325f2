//! Carries out the jobs on one cluster.

use std::sync::Arc;

use lanyard_runtime::{Action, Blocked, CacheUnavailable, Key, Task, spawn};

use super::assignments::{Assignments, JobOutcome};
use super::attempt::Attempt;
use super::connection::ClusterConnection;
use super::context::WorkerContext;
use super::damping::Delivery;
use super::job::{CopyJob, CopyKey, CopyProgress, Presence};
use super::spread::Spreader;
use super::watches::WatchedCluster;
use crate::engine::requeue;

/// How many jobs of one cluster run at once. The queue serves namespaces in turn, and keeps a quarter
/// of these for those that have none running.
const CONCURRENCY: usize = 32;

/// Dropping it stops its work.
pub struct ClusterWorker {
    pub connection: Arc<ClusterConnection>,
    _tasks: [Task; 2],
    /// Started by the first job that needs it.
    spreading: Option<Task>,
}

impl ClusterWorker {
    pub fn start(context: &Arc<WorkerContext>, cluster: &Key) -> Self {
        let connection = Arc::new(ClusterConnection::new(WatchedCluster {
            context: context.clone(),
            key: cluster.clone(),
            assignments: Arc::default(),
            spreads: Arc::default(),
            changed: Arc::default(),
        }));
        let (kept, served) = (connection.clone(), connection.clone());
        let metrics = context.operator.metrics.reconciles("delivery");
        let paced = |connection: Arc<ClusterConnection>, copy: CopyKey| async move {
            let pacer = connection.cluster.context.pacer_for(&copy);
            pacer.run(|| reconcile(&connection, copy)).await
        };
        let serving = spawn(async move {
            let queue = &served.cluster.assignments.queue;
            queue.run(metrics, CONCURRENCY, |copy| paced(served.clone(), copy)).await
        });
        let _tasks = [spawn(async move { kept.keep().await }), serving];
        Self { connection, _tasks, spreading: None }
    }

    /// Where a job like `job` goes.
    pub fn assignments_for(&mut self, job: &CopyJob) -> &Arc<Assignments> {
        let WatchedCluster { context, assignments, spreads, .. } = &self.connection.cluster;
        if !matches!(job, CopyJob::Spread(_)) {
            return assignments;
        }
        self.spreading.get_or_insert_with(|| {
            let spreader = Arc::new(Spreader::new(self.connection.clone()));
            let (queue, metrics) =
                (spreads.queue.clone(), context.operator.metrics.reconciles("namespaces"));
            let reconcile = move |key| {
                let spreader = spreader.clone();
                async move { spreader.reconcile(&key) }
            };
            spawn(async move { queue.run(metrics, CONCURRENCY, reconcile).await })
        });
        spreads
    }
}

async fn reconcile(connection: &ClusterConnection, copy: CopyKey) -> Action {
    let cluster = &connection.cluster;
    let Some((job, history)) = cluster.assignments.due(&copy) else { return Action::AwaitChange };
    // Even `Hold` is watched, since a pending restart must not wait for the store to return.
    let watched = connection.watches().and_then(|watches| {
        let writer = watches.writer(&copy.secret().namespace);
        if watches.has_lost_binding() {
            Err(Blocked::Waiting)
        } else {
            Ok((watches.client.clone(), writer))
        }
    });
    let (result, was_watched, presence) = match watched {
        Ok((client, writer)) => {
            let was_watched = writer.check_cache(&copy.secret().namespace).is_ok();
            let attempt = Attempt {
                cluster,
                client: &*client,
                writer: &writer,
                copy: &copy,
                found_workloads: false.into(),
            };
            let result = attempt.run(&job, history).await;
            writer.resume_restarts(copy.secret());
            (result, Some(was_watched), presence(attempt))
        }
        Err(Blocked::Waiting) => return Action::AwaitChange,
        Err(blocked) => (Err(blocked), None, Presence::Unreachable),
    };
    // Without a connection, or without the watch that a delivery needs, a retry would learn nothing.
    let is_attempted =
        was_watched.is_some_and(|was_watched| was_watched || job.released_under().is_some());
    let again = match &result {
        Ok((_, action)) => *action,
        Err(blocked) if is_attempted => requeue::after(Err::<(), _>(blocked)),
        Err(_) => Action::AwaitChange,
    };
    let outcome = match (result.map(|(progress, _)| progress), &job) {
        (Err(Blocked::Waiting), _) | (_, CopyJob::Hold | CopyJob::Suspend) => JobOutcome::Unchanged,
        (Ok(progress), _) if job.checks_copy() => JobOutcome::Delivery(Delivery::Checked(progress)),
        (Err(Blocked::By(problem)), _) if job.checks_copy() && is_attempted => {
            JobOutcome::Delivery(Delivery::Checked(CopyProgress::Failed(problem)))
        }
        (Err(Blocked::By(problem)), _) if job.checks_copy() => {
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
    again.sooner(cluster.assignments.finish(&copy, &job, outcome, presence))
}

/// What an `attempt` has left behind.
fn presence(Attempt { writer, copy, found_workloads, .. }: Attempt) -> Presence {
    match writer.get(copy.secret()) {
        Ok(Some(observed)) => {
            let mut seen = observed.snapshot_for(copy.owner());
            seen.has_workloads = found_workloads.into_inner();
            Presence::Present(seen)
        }
        Ok(None) => Presence::Absent,
        Err(CacheUnavailable::Starting) => Presence::Unknown,
        Err(_) => Presence::Unreachable,
    }
}
