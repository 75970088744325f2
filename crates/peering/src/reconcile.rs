//! The problems that a reconcile of one tenant namespace finds, and how they are reported.
//!
//! A tenant namespace is the unit of work for both roles. So two slices never race for one ceiling,
//! and one peer's problems hold up no other peer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::core::PartialObjectMetaExt;
use lanyard_runtime::cache::{Listed, Unreadable};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::metrics::{Metrics, ScopedGauge};
use lanyard_runtime::{Action, Cache, Change, Key, Kind, Operator, Problem, Queue, Reporter};
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use crate::step_error::StepError;

const AT_ONCE: usize = 16;

/// When each peering's credential ends.
pub type Expiries = Family<[(&'static str, String); 2], Gauge>;

/// One reconcile in progress. A step that fails is recorded, and the others go on.
pub struct Reconciliation {
    pub namespace: String,
    next: Mutex<Action>,
    problems: Mutex<Vec<(ObjectReference, Problem)>>,
    expiry: Mutex<Option<(String, Timestamp)>>,
    /// The inputs of the checks that succeeded in the last reconcile.
    verified_before: HashSet<Digest>,
    /// The same for this reconcile.
    verified: Mutex<HashSet<Digest>>,
}

/// What is kept of a namespace's last reconcile.
struct LastReconcile {
    with_problems: Vec<ObjectReference>,
    verified: HashSet<Digest>,
    _expiry: Option<ScopedGauge>,
}

/// Turns the problems of one role's reconciles into events, logs and metrics, when they change.
pub struct NamespaceReporter {
    operator: Operator,
    role: &'static str,
    expiries: Expiries,
    /// One for each kind, since objects of two kinds may share a name.
    reporters: Mutex<HashMap<Option<String>, Arc<Reporter>>>,
    last: Mutex<HashMap<String, LastReconcile>>,
}

impl Reconciliation {
    pub fn key(&self, name: impl Into<String>) -> Key {
        Key::new(&self.namespace, name)
    }

    /// The objects of `cache` in this namespace that are not being deleted, oldest first.
    ///
    /// Those that cannot be decoded are reported and left out. So a step that acts on an object's
    /// absence must also ask for [`Reconciliation::unreadable`].
    pub fn list<K: Kind>(&self, cache: &Cache<K>) -> Result<Vec<Arc<K>>, StepError> {
        let Listed { readable, unreadable } = cache.list_partly(&self.namespace)?;
        for object in unreadable {
            let described = object.metadata.clone().into_request_partial::<K>();
            self.record_problem(&described, object.problem.clone());
        }
        let listed = readable.into_iter().map(|(_, object)| object);
        let mut objects: Vec<_> =
            listed.filter(|object| object.meta().deletion_timestamp.is_none()).collect();
        objects.sort_by_key(|object| object.meta().creation_timestamp.clone());
        Ok(objects)
    }

    /// The objects that [`Reconciliation::list`] leaves out only because they cannot be decoded.
    pub fn unreadable<K: Kind>(&self, cache: &Cache<K>) -> Result<Vec<Arc<Unreadable>>, StepError> {
        let mut objects = cache.list_partly(&self.namespace)?.unreadable;
        objects.retain(|object| object.metadata.deletion_timestamp.is_none());
        Ok(objects)
    }

    pub fn requeue(&self, next: Action) {
        let mut soonest = self.next.lock();
        *soonest = soonest.sooner(next);
    }

    /// Records what is wrong with an object, and requeues as the problem asks. Only an object's
    /// first problem is reported.
    pub fn record_problem(&self, object: &impl Kind, problem: Problem) {
        self.requeue(problem.retry.into());
        let (object, mut problems) = (object.object_ref(&()), self.problems.lock());
        if problems.iter().all(|(with_problems, _)| with_problems.uid != object.uid) {
            problems.push((object, problem));
        }
    }

    /// The value of a step for `object`. If the step failed, records that and gives `None`.
    pub fn record_outcome<T>(
        &self,
        object: &impl Kind,
        outcome: Result<T, StepError>,
    ) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(StepError::Failed(problem)) => self.record_problem(object, problem),
            Err(error) => self.requeue(error.retry().into()),
        }
        None
    }

    /// Whether a check of exactly these inputs succeeded in the last reconcile. A change to one
    /// slice thus costs no cryptography for the others.
    pub fn was_verified(&self, inputs: Digest) -> bool {
        let verified = self.verified_before.contains(&inputs);
        if verified {
            self.mark_verified(inputs);
        }
        verified
    }

    pub fn mark_verified(&self, inputs: Digest) {
        self.verified.lock().insert(inputs);
    }

    pub fn record_expiry(&self, peer: &str, at: Timestamp) {
        *self.expiry.lock() = Some((peer.to_owned(), at));
    }
}

impl NamespaceReporter {
    pub fn new(operator: &Operator, role: &'static str, expiries: &Expiries) -> Self {
        let (operator, expiries) = (operator.clone(), expiries.clone());
        Self { operator, role, expiries, reporters: Mutex::default(), last: Mutex::default() }
    }

    /// Begins a reconcile of the namespace that `key` names.
    pub fn begin(&self, key: Key) -> Reconciliation {
        let verified =
            self.last.lock().get_mut(&key.name).map(|last| std::mem::take(&mut last.verified));
        Reconciliation {
            namespace: key.name,
            next: Mutex::new(Action::AwaitChange),
            problems: Mutex::default(),
            expiry: Mutex::default(),
            verified_before: verified.unwrap_or_default(),
            verified: Mutex::default(),
        }
    }

    /// Reports a reconcile's problems, and says when to reconcile again. One that ended early
    /// reports nothing, since it did not see every object, and is always retried.
    pub async fn finish(&self, run: Reconciliation, outcome: Result<(), StepError>) -> Action {
        if let Err(error) = outcome {
            if let StepError::Failed(problem) = error {
                tracing::debug!(namespace = run.namespace, %problem, "a reconcile is held up");
            }
            return Action::Retry;
        }
        let problems = run.problems.into_inner();
        let with_problems: Vec<_> = problems.iter().map(|(object, _)| object.clone()).collect();
        let before = self.last.lock().remove(&run.namespace).map(|last| last.with_problems);
        let is_resolved =
            |old: &&ObjectReference| with_problems.iter().all(|object| object.uid != old.uid);
        for object in before.iter().flatten().filter(is_resolved) {
            self.reporter(object).track(object, None);
        }
        let expiry = run.expiry.into_inner().map(|(peer, at)| {
            let labels = [("role", self.role.to_owned()), ("peer", peer)];
            ScopedGauge::set(&self.expiries, labels, at.as_second())
        });
        let verified = run.verified.into_inner();
        if !with_problems.is_empty() || !verified.is_empty() || expiry.is_some() {
            self.last
                .lock()
                .insert(run.namespace, LastReconcile { with_problems, verified, _expiry: expiry });
        }
        for (object, problem) in problems {
            let reporter = self.reporter(&object);
            if reporter.track(&object, Some(&problem)) {
                reporter.warn(object, &problem.reason.to_string(), &problem).await;
            }
        }
        run.next.into_inner()
    }

    fn reporter(&self, object: &ObjectReference) -> Arc<Reporter> {
        let new = || Arc::new(Reporter::new(&self.operator));
        self.reporters.lock().entry(object.kind.clone()).or_insert_with(new).clone()
    }
}

pub fn register_expiries(metrics: &Metrics) -> Expiries {
    let help = "When the control-plane credential of a peering ends, in seconds since 1970";
    metrics.register("peering_expiry_timestamp_seconds", help, Family::default())
}

/// For each object of `cache` that changes, requeues the namespace that `namespace_of` gives.
pub fn requeue_on_change<K: Kind>(
    cache: &Cache<K>,
    queue: &Queue<Key>,
    namespace_of: impl Fn(&K) -> Option<String> + Send + Sync + 'static,
) {
    let (finder, queue) = (cache.finder(), queue.clone());
    cache.listen(move |change| {
        let namespaces = match change {
            // An unreadable object has come or gone, and only its namespace is known.
            Change::Unreadable { key, old: None }
            | Change::Object { key, old: None, new: None } => Vec::from_iter(
                Some(key.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            ),
            Change::Unreadable { old: Some(old), .. } => Vec::from_iter(namespace_of(old)),
            Change::Object { old, new, .. } => {
                old.iter().chain(new).filter_map(|object| namespace_of(object)).collect()
            }
            Change::Availability(_) => finder.find(|_, object| namespace_of(object)),
        };
        queue.extend(namespaces.into_iter().map(Key::cluster_scoped));
    });
}

/// Runs the steps of one reconcile, some at a time.
pub async fn run_concurrently(steps: Vec<BoxFuture<'_, ()>>) {
    stream::iter(steps).buffer_unordered(AT_ONCE).collect::<()>().await;
}
