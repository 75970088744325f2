//! Carries out the jobs for one namespace of one cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lanyard_access::{Connection, Inventory};
use lanyard_api::condition::{self, Condition, ConditionStatus};
use lanyard_api::multicluster::CONTROL_PLANE_HEALTHY;
use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{
    Action, Blocked, CacheUnavailable, Change, Key, Operator, Queue, Task, spawn,
};
use parking_lot::Mutex;

use super::{Deliveries, Destination, Job, Order, Presence, Progress, Report};
use crate::Settings;
use crate::engine::restart;
use crate::engine::writer::{Failure, Held, History, Owner, Placement, Shelf, Stamp, WriteOptions};

const WIDTH: usize = 4;

/// One owner's copy in an outlet's namespace. Two owners may ask for the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parcel {
    /// First, so that the parcels for one Secret sort together.
    pub secret: String,
    pub owner: String,
}

impl Parcel {
    pub fn of(owner: &Key, copy: &Destination) -> Self {
        Self { owner: owner.name.clone(), secret: copy.secret.clone() }
    }
}

pub struct Outlet {
    worker: Arc<Worker>,
    _task: Task,
}

struct Worker {
    operator: Operator,
    settings: Arc<Settings>,
    inventory: Arc<Inventory>,
    owners: Queue<Key>,
    cluster: Key,
    namespace: String,
    queue: Queue<Parcel>,
    jobs: Mutex<BTreeMap<Parcel, Assignment>>,
    link: Mutex<Option<Link>>,
}

#[derive(Clone)]
struct Assignment {
    job: Job,
    history: History,
    report: Report,
}

/// What lasts as long as one connection.
struct Link {
    connection: Arc<Connection>,
    /// The failure that the profile reported when the watch began.
    failure: Option<Condition>,
    shelf: Arc<Shelf>,
    _restarts: Option<Task>,
}

impl Outlet {
    pub fn start(deliveries: &Deliveries, cluster: &Key, namespace: &str) -> Self {
        let worker = Arc::new(Worker {
            operator: deliveries.operator.clone(),
            settings: deliveries.settings.clone(),
            inventory: deliveries.inventory.clone(),
            owners: deliveries.owners.clone(),
            cluster: cluster.clone(),
            namespace: namespace.to_owned(),
            queue: Queue::default(),
            jobs: Mutex::default(),
            link: Mutex::default(),
        });
        let (running, metrics) = (worker.clone(), worker.operator.metrics.reconciles("delivery"));
        let task = spawn(async move {
            running.queue.run(metrics, WIDTH, |parcel| running.clone().pass(parcel)).await
        });
        Self { worker, _task: task }
    }

    /// Sets a parcel's job, and says how far it has come.
    pub fn assign(&self, parcel: Parcel, job: Job, history: History) -> Progress {
        let mut jobs = self.worker.jobs.lock();
        let known = jobs.get(&parcel);
        let progress = match (known.map(|it| (&it.job, &it.report.progress)), &job) {
            (Some((known, progress)), _) if known.is_same(&job) => return progress.clone(),
            (_, Job::Hold | Job::Release(_)) => Progress::Held,
            // Otherwise data that keeps changing would hide a cluster that keeps hanging.
            (Some((_, failed @ Progress::Failed(_))), Job::Deliver(_)) => failed.clone(),
            _ => Progress::Pending,
        };
        let (history, presence) = known
            .map_or((history, Presence::Unknown), |it| (it.history, it.report.presence.clone()));
        let report = Report { progress: progress.clone(), presence };
        jobs.insert(parcel.clone(), Assignment { job, history, report });
        drop(jobs);
        // Another owner may be waiting for this one to release the Secret.
        self.worker.wake_for(&parcel.secret);
        progress
    }

    pub fn report(&self, parcel: &Parcel) -> Option<Report> {
        self.worker.jobs.lock().get(parcel).map(|it| it.report.clone())
    }

    /// Drops a parcel's job, and says how many are left.
    pub fn cancel(&self, parcel: &Parcel) -> usize {
        let mut jobs = self.worker.jobs.lock();
        jobs.remove(parcel);
        jobs.len()
    }

    /// Looks at every job again.
    pub fn wake(&self) {
        self.worker.wake();
    }
}

impl Worker {
    fn wake(&self) {
        self.queue.extend(self.jobs.lock().keys().cloned());
    }

    fn wake_for(&self, secret: &str) {
        self.queue.extend(self.assignments_for(secret).into_iter().map(|(parcel, _)| parcel));
    }

    /// What each owner wants done with the Secret called `secret`.
    fn assignments_for(&self, secret: &str) -> Vec<(Parcel, Assignment)> {
        let jobs = self.jobs.lock();
        let from = jobs.range(Parcel { secret: secret.to_owned(), owner: String::new() }..);
        let same = from.take_while(|(parcel, _)| parcel.secret == secret);
        same.map(|(parcel, assignment)| (parcel.clone(), assignment.clone())).collect()
    }

    async fn pass(self: Arc<Self>, parcel: Parcel) -> Action {
        let Some(assignment) = self.jobs.lock().get(&parcel).cloned() else {
            return Action::AwaitChange;
        };
        // Every job connects, since a restart that is owed must not wait for the store to return.
        let (result, presence) = match self.shelf().await {
            Ok(shelf) => {
                let result = self.carry_out(&shelf, &parcel, &assignment).await;
                (result, presence(&shelf, &self.secret_key(&parcel)))
            }
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Err(blocked) => (Err(blocked), Presence::Unreachable),
        };
        let next =
            if matches!(result, Err(Blocked::By(_))) { Action::Retry } else { Action::AwaitChange };
        let progress = match (result, &assignment.job) {
            (Ok(progress), _) => Some(progress),
            (Err(Blocked::Waiting), _) | (_, Job::Hold) => None,
            (Err(Blocked::By(problem)), Job::Deliver(_)) => Some(Progress::Failed(problem)),
            (Err(Blocked::By(problem)), _) => Some(Progress::NotRemoved(problem)),
        };
        self.record(&parcel, &assignment.job, progress, presence);
        next
    }

    async fn carry_out(
        &self,
        shelf: &Shelf,
        parcel: &Parcel,
        assignment: &Assignment,
    ) -> Result<Progress, Blocked> {
        let (secret, owner) = (self.secret_key(parcel), Owner::synced(self.owner_key(parcel)));
        match &assignment.job {
            Job::Hold => Ok(Progress::Held),
            Job::Deliver(order) => {
                self.deliver(shelf, order, assignment.history)
                    .await
                    .map_err(|it| self.explain(it))?;
                shelf.restarted(&secret).map(|()| Progress::Current)
            }
            Job::Release(_) => {
                let is_there = shelf.has(&secret, &owner).await.map_err(|it| self.explain(it))?;
                Ok(if is_there { Progress::Held } else { Progress::Gone })
            }
            Job::Remove(stamp) => {
                // A successor takes the Secret over first, so that it is never missing.
                for (_, successor) in self.assignments_for(&parcel.secret) {
                    if let Job::Deliver(order) = &successor.job {
                        _ = self.deliver(shelf, order, successor.history).await;
                    }
                }
                let removed = shelf.remove(&secret, &owner, |held| held.is_copy_under(stamp)).await;
                if !removed.map_err(|error| self.explain(error.into()))? {
                    return Ok(Progress::Gone);
                }
                tracing::info!(cluster = %self.cluster, %secret, %owner, "removed a copy that is no longer wanted");
                Ok(Progress::Removed)
            }
        }
    }

    async fn deliver(&self, shelf: &Shelf, order: &Order, history: History) -> Result<(), Failure> {
        let is_released = |held: &Held| {
            self.assignments_for(&order.draft.shape.name).iter().any(|(parcel, theirs)| {
                held.owner == Owner::synced(self.owner_key(parcel))
                    && theirs.job.released_under().is_some_and(|stamp| held.is_copy_under(stamp))
            })
        };
        let options =
            WriteOptions { history, rival: order.rival.as_deref(), is_released: &is_released };
        shelf.ensure(&order.draft, Placement::Copy(&order.stamp), options).await
    }

    /// Notes how `job` went, and requeues the owner if that is news.
    fn record(&self, parcel: &Parcel, job: &Job, progress: Option<Progress>, presence: Presence) {
        let mut jobs = self.jobs.lock();
        let Some(current) = jobs.get_mut(parcel) else { return };
        let still_counts = |progress: &Progress| {
            current.job.is_same(job)
                || matches!((&current.job, progress), (Job::Deliver(_), Progress::Failed(_)))
        };
        // The event of our own deletion causes one more look, which finds the Secret gone.
        let progress =
            progress.filter(|it| still_counts(it) && current.report.progress != Progress::Removed);
        if matches!(presence, Presence::Present(_)) {
            current.history = History::Written;
        }
        let report =
            Report { progress: progress.unwrap_or(current.report.progress.clone()), presence };
        if report == current.report {
            return;
        }
        let owner = self.owner_key(parcel);
        if let (Job::Remove(_), Progress::NotRemoved(problem)) = (job, &report.progress) {
            tracing::warn!(cluster = %self.cluster, object = %owner, cause = %problem, "waiting to remove a copy");
        }
        current.report = report;
        self.owners.push(owner);
    }

    fn secret_key(&self, parcel: &Parcel) -> Key {
        Key::new(&self.namespace, &parcel.secret)
    }

    fn owner_key(&self, parcel: &Parcel) -> Key {
        Key::new(&self.namespace, &parcel.owner)
    }

    /// The shelf for the cluster's present connection.
    async fn shelf(self: &Arc<Self>) -> Result<Arc<Shelf>, Blocked> {
        let connection = self.inventory.connect(&self.cluster).await;
        let mut link = self.link.lock();
        link.take_if(|link| !connection.as_ref().is_ok_and(|it| Arc::ptr_eq(it, &link.connection)));
        // An open watch outlives a revoked token and a silent server. A new one finds out.
        let failure = self.reported_failure();
        link.take_if(|link| failure.is_some() && link.failure != failure);
        let connection = connection?;
        Ok(link.get_or_insert_with(|| self.open(connection, failure)).shelf.clone())
    }

    /// The profile's health, unless that is good.
    fn reported_failure(&self) -> Option<Condition> {
        let profile = self.inventory.profiles().get(&self.cluster).ok()??;
        let health = condition::find(&profile.status.as_ref()?.conditions, CONTROL_PLANE_HEALTHY)?;
        // Another manager's message may change at every probe.
        (health.status != ConditionStatus::True)
            .then(|| Condition { message: None, ..health.clone() })
    }

    fn open(self: &Arc<Self>, connection: Arc<Connection>, failure: Option<Condition>) -> Link {
        let cluster = self.cluster.to_string();
        let watch = self.operator.watch(Namespaces::one(&self.namespace));
        let watch = Watch { kube: &connection.kube, cluster: &cluster, ..watch };
        let shelf = Arc::new(Shelf::start(&self.operator, watch, connection.restarts));
        let worker = Arc::downgrade(self);
        shelf.listen(move |change| {
            let Some(worker) = worker.upgrade() else { return };
            match change {
                Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                    worker.wake_for(&key.name)
                }
                Change::Availability(_) => worker.wake(),
            }
        });
        let restarts = connection
            .restarts
            .then(|| restart::start(&self.operator, &self.settings, &shelf, Some(&cluster)));
        Link { connection, failure, shelf, _restarts: restarts }
    }

    fn explain(&self, failure: Failure) -> Blocked {
        match failure {
            Failure::CacheUnavailable(
                CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error),
            )
            | Failure::Api(error) => {
                self.inventory.advice(&self.cluster).explain_in(&self.namespace, error).into()
            }
            Failure::CacheUnavailable(gap) => gap.into(),
            Failure::Refused(problem) => problem.into(),
        }
    }
}

fn presence(shelf: &Shelf, secret: &Key) -> Presence {
    match shelf.get(secret) {
        Ok(Some(held)) => Presence::Present(held.uid.clone()),
        Ok(None) => Presence::Absent,
        Err(CacheUnavailable::Starting) => Presence::Unknown,
        Err(_) => Presence::Unreachable,
    }
}

impl Job {
    /// The record's stamp, if the owner no longer wants the copy.
    fn released_under(&self) -> Option<&Stamp> {
        match self {
            Self::Release(stamp) | Self::Remove(stamp) => Some(stamp),
            Self::Deliver(_) | Self::Hold => None,
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deliver(one), Self::Deliver(other)) => {
                one.draft.is_same(&other.draft)
                    && (&one.stamp, &one.rival) == (&other.stamp, &other.rival)
            }
            (Self::Release(one), Self::Release(other))
            | (Self::Remove(one), Self::Remove(other)) => one == other,
            (Self::Hold, Self::Hold) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.secret)
    }
}
