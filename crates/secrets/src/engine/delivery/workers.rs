//! Keeps a worker for each cluster that has a job.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use lanyard_api::lanyard::RecordedCopy;
use lanyard_runtime::{Key, Task, spawn};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::assignments::Assignments;
use super::connection::ClusterConnection;
use super::context::WorkerContext;
use super::job::{CopyJob, CopyKey, CopyProgress, CopyReport, Destination, cluster_of, hub_key};
use super::tally::{Listener, Tally};
use super::worker::ClusterWorker;
use crate::engine::owner::{OwnerQueues, SecretOwner};
use crate::engine::writer::History;

/// How long a watch outlasts its last job, since jobs often come straight back.
const LINGER: Duration = Duration::from_secs(20);

/// For each copy of a record, in order: its job if it has one, and what the record says of its past.
pub type CopyJobs = Vec<Option<(CopyJob, History)>>;

pub struct ClusterWorkers {
    pub(super) context: Arc<WorkerContext>,
    owners: OwnerQueues,
    running: Mutex<RunningWorkers>,
    _tidying: Task,
}

#[derive(Default)]
struct RunningWorkers {
    /// By profile.
    workers: HashMap<Key, ClusterWorker>,
    assigned: HashMap<SecretOwner, OwnerJobs>,
}

/// Where the jobs of one owner are.
struct OwnerJobs {
    tally: Arc<Tally>,
    /// By the Secret's name. Every cluster uses the same ones.
    keys: HashMap<String, CopyKey>,
    copies: Vec<(Arc<Assignments>, CopyKey)>,
}

impl ClusterWorkers {
    /// An owner is requeued through `owners` when its copies have news.
    pub fn start(context: WorkerContext, owners: &OwnerQueues) -> Arc<Self> {
        let this = Arc::new_cyclic(|weak: &Weak<Self>| Self {
            context: Arc::new(context),
            owners: owners.clone(),
            running: Mutex::default(),
            _tidying: spawn(Self::keep_tidy(weak.clone())),
        });
        let weak = Arc::downgrade(&this);
        this.context.hub_writer.listen(move |change| {
            if let Some(connection) = weak.upgrade().and_then(|this| this.connection(&hub_key())) {
                connection.cluster.note(change, None);
            }
        });
        if let Some(clusters) = &this.context.clusters {
            let weak = Arc::downgrade(&this);
            clusters.inventory.listen(move |cluster| {
                if let Some(connection) = weak.upgrade().and_then(|this| this.connection(cluster)) {
                    connection.cluster.changed.notify_one();
                }
            });
        }
        this
    }

    /// Replaces all jobs of `owner`, and says how far each of the `copies` has come.
    pub fn assign(
        &self,
        owner: &SecretOwner,
        copies: &[RecordedCopy],
        jobs: &CopyJobs,
    ) -> Vec<CopyReport> {
        let RunningWorkers { workers, assigned } = &mut *self.running.lock();
        let before = assigned.remove(owner);
        let listener = Listener::Owner(self.owners.clone(), owner.clone());
        let tally = Tally::new(listener, jobs.iter().flatten().map(|(job, _)| job));
        let mut now = OwnerJobs {
            tally: Arc::new(tally),
            keys: HashMap::new(),
            copies: Vec::with_capacity(jobs.len()),
        };
        let assign = |(copy, job): (&RecordedCopy, &Option<(CopyJob, History)>)| {
            let Some((job, history)) = job else {
                return CopyReport::unseen(CopyProgress::Stranded);
            };
            let key = now.keys.entry(copy.secret.clone()).or_insert_with(|| {
                let known = before.as_ref().and_then(|before| before.keys.get(&copy.secret));
                known.cloned().unwrap_or_else(|| CopyKey::new(owner, &copy.secret))
            });
            let worker = workers
                .entry(cluster_of(copy))
                .or_insert_with_key(|cluster| ClusterWorker::start(&self.context, cluster));
            let assignments = worker.assignments_for(job);
            now.copies.push((assignments.clone(), key.clone()));
            assignments.assign(key, job.clone(), *history, &now.tally)
        };
        let reports = copies.iter().zip(jobs).map(assign).collect();
        if let Some(OwnerJobs { tally, copies, .. }) = before {
            copies.iter().for_each(|(assignments, copy)| assignments.cancel(copy, &tally));
        }
        if !now.copies.is_empty() {
            assigned.insert(owner.clone(), now);
        }
        reports
    }

    /// Carries out no job of `owner` until they are assigned again. Their watches stay open.
    pub fn pause(&self, owner: &SecretOwner) {
        if let Some(jobs) = self.running.lock().assigned.get(owner) {
            jobs.tally.pause();
            jobs.copies.iter().for_each(|(assignments, copy)| assignments.note_pause(copy));
        }
    }

    /// What is known of a copy of `owner`, if that copy has a job.
    pub fn report(&self, owner: &SecretOwner, copy: &Destination) -> Option<CopyReport> {
        let running = self.running.lock();
        let key = running.assigned.get(owner)?.keys.get(&copy.secret)?;
        let cluster = &running.workers.get(&copy.cluster)?.connection.cluster;
        cluster.spreads.report(key).or_else(|| cluster.assignments.report(key))
    }

    /// The connection of the worker for `cluster`, if it has one.
    pub(super) fn connection(&self, cluster: &Key) -> Option<Arc<ClusterConnection>> {
        self.running.lock().workers.get(cluster).map(|worker| worker.connection.clone())
    }

    /// Ends the watches and the workers that have had no job for a while.
    async fn keep_tidy(this: Weak<Self>) {
        loop {
            sleep(LINGER / 2).await;
            let Some(this) = this.upgrade() else { return };
            this.running.lock().workers.retain(|_, worker| {
                let cluster = &worker.connection.cluster;
                let all = [&cluster.assignments, &cluster.spreads];
                if all.map(|jobs| jobs.take_cancellations(LINGER)) == [false; 2] {
                    return true;
                }
                worker.connection.watches().iter().for_each(|watches| watches.close_unused());
                !all.iter().all(|jobs| jobs.is_empty())
            });
        }
    }
}
