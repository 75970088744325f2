//! The watches of one connection to a cluster: one in all, or one for each namespace with a job.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_runtime::cache::Watch;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Blocked, CacheUnavailable, Change, Fault, Key, Problem, Reason, Task};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::assignments::Assignments;
use super::binding::Binding;
use super::choice::NamespaceSelector;
use super::connector::{ClusterClient, HubClient};
use super::context::WorkerContext;
use super::job::{CopyKey, is_hub};
use super::namespaces::NamespaceWatch;
use crate::engine::restart::{self, RemoteCluster};
use crate::engine::writer::{InstanceId, ObservedSecret, SecretWriter};

/// Where the watch of the whole cluster is kept. No namespace has this name.
const EVERYWHERE: &str = "";

/// What the watches of a cluster are for, whatever the connection.
#[derive(Clone)]
pub struct WatchedCluster {
    pub context: Arc<WorkerContext>,
    /// The key of its profile.
    pub key: Key,
    /// The jobs for single Secrets.
    pub assignments: Arc<Assignments>,
    /// The jobs that are turned into one of those for each namespace.
    pub spreads: Arc<Assignments>,
    /// Notified when a watch starts to work, or fails.
    pub changed: Arc<Notify>,
}

/// Dropping it ends the watches and the restarts.
pub struct ClusterWatches {
    pub client: Arc<dyn ClusterClient>,
    pub binding: Binding,
    cluster: WatchedCluster,
    open: Mutex<HashMap<String, OpenWatch>>,
    /// Started by the first selector.
    namespaces: Mutex<Option<NamespaceWatch>>,
}

struct OpenWatch {
    writer: Arc<SecretWriter>,
    _restarts: Option<Task>,
}

impl WatchedCluster {
    pub fn is_hub(&self) -> bool {
        is_hub(&self.key)
    }

    /// Requeues the jobs that a `change` concerns, which the watch of `place` has seen.
    pub fn note(&self, change: &Change<ObservedSecret>, place: Option<&str>) {
        match change {
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                self.assignments.requeue_secret(key);
            }
            Change::Availability(part) => {
                self.assignments.requeue_in(place.or(*part));
                self.spreads.requeue_in(None);
                self.changed.notify_one();
            }
        }
    }
}

impl ClusterWatches {
    pub fn new(cluster: &WatchedCluster, client: Arc<dyn ClusterClient>, binding: Binding) -> Self {
        let (open, namespaces) = Default::default();
        Self { client, binding, cluster: cluster.clone(), open, namespaces }
    }

    /// The hub's Secrets are watched, and its workloads restarted, whether or not it has jobs.
    pub fn of_hub(cluster: &WatchedCluster) -> Self {
        let client = Arc::new(HubClient(cluster.context.operator.hub.clone()));
        let watches = Self::new(cluster, client, Binding::ClusterWide);
        let open = OpenWatch { writer: cluster.context.hub_writer.clone(), _restarts: None };
        watches.open.lock().insert(EVERYWHERE.to_owned(), open);
        watches
    }

    /// The namespaces that `selector` matches. On the hub those are among the watched ones.
    pub fn namespaces_matching(
        &self,
        selector: &NamespaceSelector,
    ) -> Result<Vec<String>, Blocked> {
        if self.binding != Binding::ClusterWide {
            return Err(self.not_bound_everywhere());
        }
        let WatchedCluster { context, key, spreads, .. } = &self.cluster;
        let mut watch = self.namespaces.lock();
        let watch = watch.get_or_insert_with(|| {
            let name = if self.cluster.is_hub() { String::new() } else { key.to_string() };
            let all = context.operator.watch(Namespaces::All);
            let spreads = spreads.clone();
            let watch = Watch { kube: self.client.kube(), cluster: &name, ..all };
            NamespaceWatch::start(watch, move || spreads.requeue_in(None))
        });
        let mut names = watch.matching(selector).map_err(|error| self.explain(error))?;
        let (writer, account) = (self.writer(EVERYWHERE), self.client.terms().account_namespace);
        names.retain(|name| {
            Some(name.as_str()) != account
                && !matches!(writer.check_cache(name), Err(CacheUnavailable::NotWatched(_)))
        });
        Ok(names)
    }

    /// The namespaces that have a copy of the Secret of `spread`. A cluster that was never bound
    /// cluster-wide has none that its record does not name.
    pub fn namespaces_holding(&self, spread: &CopyKey) -> Result<Vec<String>, Blocked> {
        match self.binding {
            Binding::Namespaces if self.client.terms().all_namespaces => {
                Err(self.not_bound_everywhere())
            }
            Binding::Namespaces => Ok(Vec::new()),
            Binding::ClusterWide => {
                let writer = self.writer(EVERYWHERE);
                match writer.check_cache(&spread.secret().namespace) {
                    Ok(()) | Err(CacheUnavailable::NotWatched(_)) => {}
                    Err(error) => return Err(self.explain(error)),
                }
                Ok(writer.namespaces_of(spread.owner(), &spread.secret().name))
            }
        }
    }

    /// For a watch of the whole cluster.
    fn explain(&self, error: CacheUnavailable) -> Blocked {
        match error {
            CacheUnavailable::Failed(error) | CacheUnavailable::Overdue(error)
                if matches!(error.fault, Fault::Forbidden(_)) && !self.cluster.is_hub() =>
            {
                self.not_bound_everywhere()
            }
            error => self.cluster.context.explain(&self.cluster.key, EVERYWHERE, error.into()),
        }
    }

    fn not_bound_everywhere(&self) -> Blocked {
        let cause = "a namespace selector needs a credential that may list namespaces, and write \
                     Secrets in all of them";
        let WatchedCluster { context, key, .. } = &self.cluster;
        let problem = Problem::new(Reason::Forbidden, cause);
        let Some(clusters) = &context.clusters else { return problem.into() };
        let bind = clusters.inventory.advice(key).bind_everywhere();
        problem.fix(format!("{bind}; or leave the cluster out of clusters.selector")).into()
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
        self.namespaces.lock().take_if(|_| self.cluster.spreads.is_empty());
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
        let WatchedCluster { context, key, assignments, .. } = self.cluster.clone();
        let (operator, name) = (&context.operator, key.to_string());
        let namespace = (place != EVERYWHERE).then(|| place.to_owned());
        let watch = operator.watch(namespace.as_deref().map_or(Namespaces::All, Namespaces::one));
        let watch = Watch { kube: self.client.kube(), cluster: &name, ..watch };
        let writer = SecretWriter::start(InstanceId::of(operator), watch, self.client.restarts());
        let cluster = self.cluster.clone();
        writer.listen(move |change| cluster.note(change, namespace.as_deref()));
        let serves = Box::new(move |namespace: &str| assignments.serves(namespace));
        let cluster = Some(RemoteCluster { name, serves });
        let restarts = restart::start(operator, context.restart_policy, &writer, cluster);
        OpenWatch { writer: Arc::new(writer), _restarts: restarts }
    }
}
