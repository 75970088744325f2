//! Carries out the jobs for one namespace of one cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lanyard_api::condition::Condition;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    Action, Blocked, CacheUnavailable, Change, Key, Operator, Queue, Task, spawn,
};
use parking_lot::Mutex;

use super::connector::{ClusterClient, RemoteClusters};
use super::job::{CopyJob, CopyProgress, CopyReport, DeliveryOrder, Destination, Presence};
use crate::engine::owner::{OwnerKind, OwnerQueues, SecretOwner};
use crate::engine::requeue;
use crate::engine::restart::{self, RestartPolicy};
use crate::engine::writer::{
    History, InstanceId, ObservedSecret, Placement, SecretWriter, WriteError, WriteOptions,
};

/// How many jobs of one worker run at once.
const CONCURRENCY: usize = 4;

/// One owner's copy in a worker's namespace. Two owners may ask for the same Secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CopyKey {
    /// First, so that the keys for one Secret sort together.
    secret: String,
    owner_name: String,
    owner_kind: OwnerKind,
}

/// What all workers share.
pub struct WorkerContext {
    pub operator: Operator,
    pub clusters: RemoteClusters,
    pub restart_policy: RestartPolicy,
    /// An owner is requeued when the progress of one of its copies changes.
    pub owners: OwnerQueues,
}

/// Dropping it stops its work.
pub struct ClusterWorker {
    state: Arc<WorkerState>,
    _task: Task,
}

struct WorkerState {
    context: Arc<WorkerContext>,
    cluster: Key,
    namespace: String,
    queue: Queue<CopyKey>,
    assignments: Mutex<BTreeMap<CopyKey, Assignment>>,
    connected: Mutex<Option<ConnectedWriter>>,
}

#[derive(Clone)]
struct Assignment {
    job: CopyJob,
    history: History,
    report: CopyReport,
}

/// What lasts as long as one connection.
struct ConnectedWriter {
    client: Arc<dyn ClusterClient>,
    /// The failure that the profile reported when the watch began.
    failure: Option<Condition>,
    writer: Arc<SecretWriter>,
    _restarts: Option<Task>,
}

impl CopyKey {
    pub fn of(owner: &SecretOwner, copy: &Destination) -> Self {
        let (secret, owner_name) = (copy.secret.clone(), owner.key.name.clone());
        Self { secret, owner_name, owner_kind: owner.kind }
    }

    /// Sorts before every real key for `secret`, since no owner has an empty name.
    fn first_for(secret: &str) -> Self {
        let (secret, owner_name) = (secret.to_owned(), String::new());
        Self { secret, owner_name, owner_kind: OwnerKind::SyncedSecret }
    }
}

/// A worker serves one namespace.
impl lanyard_runtime::QueueKey for CopyKey {
    fn tenant(&self) -> &str {
        ""
    }
}

impl fmt::Display for CopyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.secret)
    }
}

impl ClusterWorker {
    pub fn start(context: &Arc<WorkerContext>, cluster: &Key, namespace: &str) -> Self {
        let state = Arc::new(WorkerState {
            context: context.clone(),
            cluster: cluster.clone(),
            namespace: namespace.to_owned(),
            queue: Queue::default(),
            assignments: Mutex::default(),
            connected: Mutex::default(),
        });
        let (running, metrics) = (state.clone(), context.operator.metrics.reconciles("delivery"));
        let task = spawn(async move {
            running.queue.run(metrics, CONCURRENCY, |copy| running.clone().reconcile(copy)).await
        });
        Self { state, _task: task }
    }

    /// Sets a copy's job, and says how far it has come. `history` counts only if it had no job.
    pub fn assign(&self, copy: CopyKey, job: CopyJob, history: History) -> CopyProgress {
        let mut assignments = self.state.assignments.lock();
        let known = assignments.get(&copy);
        let progress = match (known.map(|known| (&known.job, &known.report.progress)), &job) {
            (Some((known, progress)), _) if known.is_same(&job) => return progress.clone(),
            (_, CopyJob::Hold | CopyJob::Release(_)) => CopyProgress::Held,
            // Otherwise data that keeps changing would hide a cluster that keeps hanging.
            (Some((_, failed @ CopyProgress::Failed(_))), CopyJob::Deliver(_)) => failed.clone(),
            _ => CopyProgress::Pending,
        };
        let (history, presence) = known.map_or((history, Presence::Unknown), |known| {
            (known.history, known.report.presence.clone())
        });
        let report = CopyReport { progress: progress.clone(), presence };
        assignments.insert(copy.clone(), Assignment { job, history, report });
        drop(assignments);
        // Another owner may be waiting for this one to release the Secret.
        self.state.requeue_secret(&copy.secret);
        progress
    }

    pub fn report(&self, copy: &CopyKey) -> Option<CopyReport> {
        self.state.assignments.lock().get(copy).map(|assignment| assignment.report.clone())
    }

    pub fn cancel(&self, copy: &CopyKey) {
        self.state.assignments.lock().remove(copy);
    }

    pub fn is_idle(&self) -> bool {
        self.state.assignments.lock().is_empty()
    }

    pub fn requeue_all(&self) {
        self.state.requeue_all();
    }
}

impl WorkerState {
    fn requeue_all(&self) {
        self.queue.extend(self.assignments.lock().keys().cloned());
    }

    fn requeue_secret(&self, secret: &str) {
        self.queue.extend(self.assignments_for(secret).into_iter().map(|(copy, _)| copy));
    }

    /// What each owner wants done with the Secret called `secret`.
    fn assignments_for(&self, secret: &str) -> Vec<(CopyKey, Assignment)> {
        let assignments = self.assignments.lock();
        let from_first = assignments.range(CopyKey::first_for(secret)..);
        let same = from_first.take_while(|(copy, _)| copy.secret == secret);
        same.map(|(copy, assignment)| (copy.clone(), assignment.clone())).collect()
    }

    async fn reconcile(self: Arc<Self>, copy: CopyKey) -> Action {
        let Some(assignment) = self.assignments.lock().get(&copy).cloned() else {
            return Action::AwaitChange;
        };
        // Even `Hold` connects, since a pending restart must not wait for the store to return.
        let (result, presence) = match self.writer().await {
            Ok(writer) => {
                let result = self.carry_out(&writer, &copy, &assignment).await;
                (result, presence(&writer, &self.secret_key(&copy)))
            }
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Err(blocked) => (Err(blocked), Presence::Unreachable),
        };
        let action = requeue::after(result.as_ref());
        let progress = match (result, &assignment.job) {
            (Ok(progress), _) => Some(progress),
            (Err(Blocked::Waiting), _) | (_, CopyJob::Hold) => None,
            (Err(Blocked::By(problem)), CopyJob::Deliver(_)) => Some(CopyProgress::Failed(problem)),
            (Err(Blocked::By(problem)), _) => Some(CopyProgress::NotRemoved(problem)),
        };
        self.update_report(&copy, &assignment.job, progress, presence);
        action
    }

    async fn carry_out(
        &self,
        writer: &SecretWriter,
        copy: &CopyKey,
        assignment: &Assignment,
    ) -> Result<CopyProgress, Blocked> {
        let (secret, owner) = (self.secret_key(copy), self.owner(copy));
        let explain = |error| self.context.clusters.explain(&self.cluster, &self.namespace, error);
        match &assignment.job {
            CopyJob::Hold => Ok(CopyProgress::Held),
            CopyJob::Deliver(order) => {
                self.deliver(writer, order, assignment.history).await.map_err(explain)?;
                writer.check_restarted(&secret).map(|()| CopyProgress::Current)
            }
            CopyJob::Release(_) => {
                let is_there = writer.has(&secret, &owner).await.map_err(explain)?;
                Ok(if is_there { CopyProgress::Held } else { CopyProgress::Gone })
            }
            CopyJob::Remove(epoch) => {
                // A successor takes the Secret over first, so that it is never missing.
                for (_, successor) in self.assignments_for(&copy.secret) {
                    if let CopyJob::Deliver(order) = &successor.job {
                        _ = self.deliver(writer, order, successor.history).await;
                    }
                }
                let removed = writer.remove(&secret, &owner, |found| found.is_copy_under(epoch));
                if !removed.await.map_err(|error| explain(error.into()))? {
                    return Ok(CopyProgress::Gone);
                }
                tracing::info!(cluster = %self.cluster, %secret, %owner, "removed a copy that is no longer wanted");
                Ok(CopyProgress::Removed)
            }
        }
    }

    async fn deliver(
        &self,
        writer: &SecretWriter,
        order: &DeliveryOrder,
        history: History,
    ) -> Result<(), WriteError> {
        let is_released = |found: &ObservedSecret| {
            self.assignments_for(&order.desired.meta.name).iter().any(|(copy, theirs)| {
                found.owner == self.owner(copy)
                    && theirs.job.released_under().is_some_and(|epoch| found.is_copy_under(epoch))
            })
        };
        let options =
            WriteOptions { history, rival: order.rival.as_deref(), is_released: &is_released };
        writer.apply(&order.desired, Placement::Copy(&order.epoch), options).await
    }

    /// Notes how `job` went, and requeues the owner if the copy's report has changed.
    fn update_report(
        &self,
        copy: &CopyKey,
        job: &CopyJob,
        progress: Option<CopyProgress>,
        presence: Presence,
    ) {
        let mut assignments = self.assignments.lock();
        let Some(current) = assignments.get_mut(copy) else { return };
        // The job may have been replaced meanwhile. Only a failure to deliver carries over.
        let still_counts = |progress: &CopyProgress| {
            current.job.is_same(job)
                || matches!(
                    (&current.job, progress),
                    (CopyJob::Deliver(_), CopyProgress::Failed(_))
                )
        };
        // The event of our own deletion causes one more reconcile, which finds the Secret gone.
        let was_removed = current.report.progress == CopyProgress::Removed;
        let progress = progress.filter(|progress| still_counts(progress) && !was_removed);
        if matches!(presence, Presence::Present(_)) {
            current.history = History::Written;
        }
        let report =
            CopyReport { progress: progress.unwrap_or(current.report.progress.clone()), presence };
        if report == current.report {
            return;
        }
        let owner = self.owner(copy);
        if let (CopyJob::Remove(_), CopyProgress::NotRemoved(problem)) = (job, &report.progress) {
            tracing::warn!(cluster = %self.cluster, object = %owner.key, cause = %problem, "waiting to remove a copy");
        }
        current.report = report;
        self.context.owners.requeue(owner);
    }

    fn secret_key(&self, copy: &CopyKey) -> Key {
        Key::new(&self.namespace, &copy.secret)
    }

    fn owner(&self, copy: &CopyKey) -> SecretOwner {
        SecretOwner::new(copy.owner_kind, Key::new(&self.namespace, &copy.owner_name))
    }

    /// The writer for the cluster's present connection.
    async fn writer(self: &Arc<Self>) -> Result<Arc<SecretWriter>, Blocked> {
        let client = self.context.clusters.connect(&self.cluster).await;
        let mut connected = self.connected.lock();
        connected.take_if(|old| !client.as_ref().is_ok_and(|new| Arc::ptr_eq(new, &old.client)));
        // An open watch outlives a revoked token and a silent server. Only a new watch finds out.
        let failure = self.context.clusters.reported_failure(&self.cluster);
        connected.take_if(|old| failure.is_some() && old.failure != failure);
        let client = client?;
        Ok(connected.get_or_insert_with(|| self.start_writer(client, failure)).writer.clone())
    }

    fn start_writer(
        self: &Arc<Self>,
        client: Arc<dyn ClusterClient>,
        failure: Option<Condition>,
    ) -> ConnectedWriter {
        let WorkerContext { operator, restart_policy, .. } = &*self.context;
        let cluster = self.cluster.to_string();
        let watch = operator.watch(Namespaces::one(&self.namespace));
        let watch = Watch { kube: client.kube(), cluster: &cluster, ..watch };
        let writer = SecretWriter::start(InstanceId::of(operator), watch, client.restarts());
        let state = Arc::downgrade(self);
        writer.listen(move |change| {
            let Some(state) = state.upgrade() else { return };
            match change {
                Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                    state.requeue_secret(&key.name)
                }
                Change::Availability(_) => state.requeue_all(),
            }
        });
        let restarts = restart::start(operator, *restart_policy, &writer, Some(&cluster));
        ConnectedWriter { client, failure, writer: Arc::new(writer), _restarts: restarts }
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
