//! Carries out the jobs for one namespace of one cluster.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use lanyard_access::{Connection, Inventory};
use lanyard_runtime::mirror::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Blocked, Change, Gap, Key, Next, Operator, Queue, Task, spawn};
use parking_lot::Mutex;

use super::{Deliveries, Destination, Job, Progress};
use crate::secret::{Failure, Held, Owner, Placement, Shelf};
use crate::{Settings, restart};

const WIDTH: usize = 4;

/// One owner's copy in an outlet's namespace. Two owners may ask for the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Parcel {
    pub owner: String,
    pub secret: String,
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
    jobs: Mutex<HashMap<Parcel, (Job, Progress)>>,
    link: Mutex<Option<Link>>,
}

/// What lasts as long as one connection.
struct Link {
    connection: Arc<Connection>,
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
        let (running, metrics) = (worker.clone(), worker.operator.metrics.passes("delivery"));
        let task = spawn(async move {
            running.queue.run(metrics, WIDTH, |parcel| running.clone().pass(parcel)).await
        });
        Self { worker, _task: task }
    }

    /// Sets a parcel's job, and says how far it has come.
    pub fn assign(&self, parcel: Parcel, job: Job) -> Progress {
        let mut jobs = self.worker.jobs.lock();
        let progress = match (jobs.get(&parcel), &job) {
            (Some((known, progress)), _) if known.is_same(&job) => return progress.clone(),
            (_, Job::Hold) => Progress::Held,
            // Otherwise data that keeps changing would hide a cluster that keeps hanging.
            (Some((_, failed @ Progress::Failed(_))), Job::Deliver(..)) => failed.clone(),
            _ => Progress::Pending,
        };
        jobs.insert(parcel.clone(), (job, progress.clone()));
        self.worker.queue.push(parcel);
        progress
    }

    pub fn is_current(&self, parcel: &Parcel) -> bool {
        matches!(self.worker.jobs.lock().get(parcel), Some((_, Progress::Current)))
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

    async fn pass(self: Arc<Self>, parcel: Parcel) -> Next {
        let Some((job, _)) = self.jobs.lock().get(&parcel).cloned() else { return Next::Rest };
        let owner = Key::new(&self.namespace, &parcel.owner);
        let (result, done, failed): (_, _, fn(_) -> _) = match &job {
            Job::Hold => {
                // A restart that is owed must not wait for the source to return.
                _ = self.shelf().await;
                return Next::Rest;
            }
            Job::Deliver(draft, stamp) => {
                let deliver = async {
                    self.shelf()
                        .await?
                        .ensure(draft, Placement::Copy(stamp), false)
                        .await
                        .map_err(|it| self.explain(it))
                };
                (deliver.await, Progress::Current, Progress::Failed)
            }
            Job::Remove(stamp) => {
                let (secret, owner) =
                    (Key::new(&self.namespace, &parcel.secret), Owner::synced(owner.clone()));
                let remove = async {
                    let shelf = self.shelf().await?;
                    shelf
                        .remove(&secret, &owner, |held| held.is_copy_under(stamp))
                        .await
                        .map_err(|it| self.explain(it.into()))
                };
                (remove.await, Progress::Removed, Progress::NotRemoved)
            }
        };
        let (progress, next) = match result {
            Ok(()) => (done, Next::Rest),
            Err(Blocked::Waiting) => return Next::Rest,
            Err(Blocked::By(problem)) => (failed(problem), Next::Retry),
        };
        if let Some((current, known)) = self.jobs.lock().get_mut(&parcel) {
            let outdated = !current.is_same(&job)
                && !matches!((&*current, &progress), (Job::Deliver(..), Progress::Failed(_)));
            if !outdated && *known != progress {
                if let Progress::NotRemoved(problem) = &progress {
                    tracing::warn!(cluster = %self.cluster, object = %owner, cause = %problem, "waiting to remove a copy");
                }
                *known = progress;
                self.owners.push(owner);
            }
        }
        next
    }

    /// The shelf for the cluster's present connection.
    async fn shelf(self: &Arc<Self>) -> Result<Arc<Shelf>, Blocked> {
        let connection = self.inventory.connect(&self.cluster).await;
        let mut link = self.link.lock();
        link.take_if(|link| !connection.as_ref().is_ok_and(|it| Arc::ptr_eq(it, &link.connection)));
        let connection = connection?;
        Ok(link.get_or_insert_with(|| self.open(connection)).shelf.clone())
    }

    fn open(self: &Arc<Self>, connection: Arc<Connection>) -> Link {
        let cluster = self.cluster.to_string();
        let watch = self.operator.watch(Namespaces::one(&self.namespace));
        let watch = Watch { kube: &connection.kube, cluster: &cluster, ..watch };
        let shelf = Arc::new(Shelf::start(&self.operator, watch, connection.restarts));
        let worker = Arc::downgrade(self);
        shelf.listen(move |change| {
            let Some(worker) = worker.upgrade() else { return };
            let Change::Object { key, old, new } = change else { return worker.wake() };
            let parcel = |held: &&Held| Parcel {
                owner: held.owner.key.name.clone(),
                secret: key.name.clone(),
            };
            worker.queue.extend(old.iter().chain(new).map(parcel));
        });
        let restarts = connection
            .restarts
            .then(|| restart::start(&self.operator, &self.settings, &shelf, Some(&cluster)));
        Link { connection, shelf, _restarts: restarts }
    }

    fn explain(&self, failure: Failure) -> Blocked {
        match failure {
            Failure::Gap(Gap::Failed(error) | Gap::Overdue(error)) | Failure::Api(error) => {
                self.inventory.advice(&self.cluster).explain_in(&self.namespace, error).into()
            }
            Failure::Gap(gap) => gap.into(),
            Failure::Refused(problem) => problem.into(),
        }
    }
}

impl Job {
    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Deliver(one, stamp), Self::Deliver(other, other_stamp)) => {
                (one.fingerprint, one.frozen, stamp)
                    == (other.fingerprint, other.frozen, other_stamp)
            }
            (Self::Remove(stamp), Self::Remove(other_stamp)) => stamp == other_stamp,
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
