//! The watches of one connection to a cluster: one in all, or one for each namespace with a job.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{CacheUnavailable, Change, Fault, Key, Task};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::assignments::Assignments;
use super::binding::Binding;
use super::connector::ClusterClient;
use super::context::WorkerContext;
use crate::engine::restart::{self, RemoteCluster};
use crate::engine::writer::{InstanceId, SecretWriter};

/// Where the watch of the whole cluster is kept. No namespace has this name.
const EVERYWHERE: &str = "";

/// What the watches of a cluster are for, whatever the connection.
#[derive(Clone)]
pub struct WatchedCluster {
    pub context: Arc<WorkerContext>,
    /// The key of its profile.
    pub key: Key,
    pub assignments: Arc<Assignments>,
    /// Notified when a watch starts to work, or fails.
    pub changed: Arc<Notify>,
}

/// Dropping it ends the watches and the restarts.
pub struct ClusterWatches {
    pub client: Arc<dyn ClusterClient>,
    pub binding: Binding,
    cluster: WatchedCluster,
    open: Mutex<HashMap<String, OpenWatch>>,
}

struct OpenWatch {
    writer: Arc<SecretWriter>,
    _restarts: Option<Task>,
}

impl ClusterWatches {
    pub fn new(cluster: &WatchedCluster, client: Arc<dyn ClusterClient>, binding: Binding) -> Self {
        Self { client, binding, cluster: cluster.clone(), open: Mutex::default() }
    }

    /// The writer for `namespace`. If that is not watched yet, its watch is started and its jobs are
    /// requeued.
    pub fn writer(&self, namespace: &str) -> Arc<SecretWriter> {
        self.open_writer(namespace).unwrap_or_else(|| {
            let place = self.place(namespace);
            let mut open = self.open.lock();
            open.entry(place.to_owned()).or_insert_with(|| self.start(place)).writer.clone()
        })
    }

    /// The writer for `namespace`, if that is watched.
    pub fn open_writer(&self, namespace: &str) -> Option<Arc<SecretWriter>> {
        self.open.lock().get(self.place(namespace)).map(|open| open.writer.clone())
    }

    /// Ends the watches of the namespaces that have no job.
    pub fn close_unused(&self) {
        let assignments = &self.cluster.assignments;
        self.open.lock().retain(|place, _| place == EVERYWHERE || assignments.serves(place));
    }

    /// The watched namespaces in which this instance has a Secret.
    pub fn namespaces_with_secrets(&self) -> BTreeSet<String> {
        self.open.lock().values().flat_map(|open| open.writer.namespaces()).collect()
    }

    /// Whether some watch has neither listed nor failed yet.
    pub fn is_starting(&self) -> bool {
        self.any_is(|unavailable| *unavailable == CacheUnavailable::Starting)
    }

    /// Whether some watch fails with a fault that `is_meant` accepts.
    pub fn fails_with(&self, is_meant: impl Fn(&Fault) -> bool) -> bool {
        self.any_is(|unavailable| match unavailable {
            CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error) => {
                is_meant(&error.fault)
            }
            _ => false,
        })
    }

    /// Whether the cluster-wide binding is gone. That says nothing about any one namespace.
    pub fn has_lost_binding(&self) -> bool {
        self.binding == Binding::ClusterWide
            && self.fails_with(|fault| matches!(fault, Fault::Forbidden(_)))
    }

    fn any_is(&self, is_meant: impl Fn(&CacheUnavailable) -> bool) -> bool {
        let open = self.open.lock();
        open.iter()
            .any(|(place, open)| open.writer.check_cache(place).is_err_and(|why| is_meant(&why)))
    }

    fn place<'a>(&self, namespace: &'a str) -> &'a str {
        match self.binding {
            Binding::ClusterWide => EVERYWHERE,
            Binding::Namespaces => namespace,
        }
    }

    fn start(&self, place: &str) -> OpenWatch {
        let WatchedCluster { context, key, assignments, changed } = self.cluster.clone();
        let (operator, name) = (&context.operator, key.to_string());
        let namespace = (place != EVERYWHERE).then(|| place.to_owned());
        let watch = operator.watch(namespace.as_deref().map_or(Namespaces::All, Namespaces::one));
        let watch = Watch { kube: self.client.kube(), cluster: &name, ..watch };
        let writer = SecretWriter::start(InstanceId::of(operator), watch, self.client.restarts());
        let jobs = assignments.clone();
        writer.listen(move |change| match change {
            Change::Object { key, .. } | Change::Unreadable { key, .. } => jobs.requeue_secret(key),
            Change::Availability(_) => {
                jobs.requeue_in(namespace.as_deref());
                changed.notify_one();
            }
        });
        let serves = Box::new(move |namespace: &str| assignments.serves(namespace));
        let cluster = Some(RemoteCluster { name, serves });
        let restarts = restart::start(operator, context.restart_policy, &writer, cluster);
        OpenWatch { writer: Arc::new(writer), _restarts: restarts }
    }
}
