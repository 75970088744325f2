//! Keeps a worker for each cluster and namespace that has a job.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::{Key, Operator};
use parking_lot::Mutex;

use super::connector::RemoteClusters;
use super::job::{CopyJob, CopyProgress, CopyReport, Destination};
use super::worker::{ClusterWorker, CopyKey, WorkerContext};
use crate::engine::owner::{OwnerQueues, SecretOwner};
use crate::engine::restart::RestartPolicy;
use crate::engine::writer::History;

/// All the jobs of one owner, each with what the record says of that copy's past.
pub type CopyJobs = BTreeMap<Destination, (CopyJob, History)>;

pub struct ClusterWorkers {
    pub(super) context: Arc<WorkerContext>,
    running: Mutex<RunningWorkers>,
}

#[derive(Default)]
struct RunningWorkers {
    /// By profile, then by namespace.
    workers: HashMap<Key, HashMap<String, ClusterWorker>>,
    assigned: HashMap<SecretOwner, BTreeSet<Destination>>,
}

impl ClusterWorkers {
    pub fn start(
        operator: &Operator,
        clusters: RemoteClusters,
        restart_policy: RestartPolicy,
        owners: &OwnerQueues,
    ) -> Arc<Self> {
        let (operator, owners) = (operator.clone(), owners.clone());
        let context = Arc::new(WorkerContext { operator, clusters, restart_policy, owners });
        let this = Arc::new(Self { context, running: Mutex::default() });
        let weak = Arc::downgrade(&this);
        this.context.clusters.inventory.listen(move |cluster| {
            let Some(this) = weak.upgrade() else { return };
            let running = this.running.lock();
            let workers = running.workers.get(cluster).into_iter().flat_map(HashMap::values);
            workers.for_each(ClusterWorker::requeue_all);
        });
        this
    }

    /// Replaces all jobs of `owner`, and says how far each has come.
    pub fn assign(
        &self,
        owner: &SecretOwner,
        jobs: CopyJobs,
    ) -> BTreeMap<Destination, CopyProgress> {
        let namespace = &owner.key.namespace;
        let RunningWorkers { workers, assigned } = &mut *self.running.lock();
        let before = assigned.remove(owner).unwrap_or_default();
        let mut progress = BTreeMap::new();
        for (copy, (job, history)) in jobs {
            let worker = workers.entry(copy.cluster.clone()).or_default().entry(namespace.clone());
            let worker = worker
                .or_insert_with(|| ClusterWorker::start(&self.context, &copy.cluster, namespace));
            let state = worker.assign(CopyKey::of(owner, &copy), job, history);
            progress.insert(copy, state);
        }
        for copy in before.iter().filter(|copy| !progress.contains_key(copy)) {
            let Some(on_cluster) = workers.get_mut(&copy.cluster) else { continue };
            let Some(worker) = on_cluster.get(namespace) else { continue };
            worker.cancel(&CopyKey::of(owner, copy));
            if worker.is_idle() {
                on_cluster.remove(namespace);
            }
            if on_cluster.is_empty() {
                workers.remove(&copy.cluster);
            }
        }
        if !progress.is_empty() {
            assigned.insert(owner.clone(), progress.keys().cloned().collect());
        }
        progress
    }

    /// What is known of a copy of `owner`, if that copy has a job.
    pub fn report(&self, owner: &SecretOwner, copy: &Destination) -> Option<CopyReport> {
        let running = self.running.lock();
        let worker = running.workers.get(&copy.cluster)?.get(&owner.key.namespace)?;
        worker.report(&CopyKey::of(owner, copy))
    }

    /// The namespaces of `cluster` that have a worker.
    pub(super) fn namespaces(&self, cluster: &Key) -> Vec<String> {
        let running = self.running.lock();
        running.workers.get(cluster).into_iter().flat_map(HashMap::keys).cloned().collect()
    }
}
