//! What a pass over one tenant namespace has found, and who gets to hear of it.
//!
//! A tenant namespace is the unit of work for both roles. Decisions within one never race, as a
//! ceiling needs, and one peer's trouble is not another's.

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
use lanyard_runtime::{
    Action, Blocked, Cache, Change, Key, Kind, Operator, Problem, Queue, Reason, Reporter,
};
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

const AT_ONCE: usize = 16;

/// When each peering's credential ends.
pub type Expiries = Family<[(&'static str, String); 2], Gauge>;

/// One pass. A step that is blocked is noted, and the others go on.
pub struct Pass {
    pub namespace: String,
    next: Mutex<Action>,
    problems: Mutex<Vec<(ObjectReference, Problem)>>,
    expiry: Mutex<Option<(String, Timestamp)>>,
    /// The inputs of the checks that came out well, in the last pass and in this one.
    settled: (HashSet<Digest>, Mutex<HashSet<Digest>>),
}

/// What is kept of a namespace's last pass.
struct Last {
    blamed: Vec<ObjectReference>,
    settled: HashSet<Digest>,
    _expiry: Option<ScopedGauge>,
}

/// Turns the findings of one role's passes into events, logs and metrics, when they change.
pub struct Journal {
    operator: Operator,
    role: &'static str,
    expiries: Expiries,
    /// One for each kind, since objects of two kinds may share a name.
    reporters: Mutex<HashMap<Option<String>, Arc<Reporter>>>,
    last: Mutex<HashMap<String, Last>>,
}

impl Pass {
    pub fn key(&self, name: impl Into<String>) -> Key {
        Key::new(&self.namespace, name)
    }

    /// The objects of `cache` in this namespace that are not being deleted, oldest first.
    ///
    /// Those that cannot be decoded are reported and left out. So a step that acts on an object's
    /// absence must also ask for [`Pass::unreadable`].
    pub fn list<K: Kind>(&self, cache: &Cache<K>) -> Result<Vec<Arc<K>>, Blocked> {
        let Listed { readable, unreadable } = cache.list_partly(&self.namespace)?;
        for object in unreadable {
            let described = object.metadata.clone().into_request_partial::<K>();
            self.blame(&described, object.problem.clone());
        }
        let listed = readable.into_iter().map(|(_, object)| object);
        let mut objects: Vec<_> =
            listed.filter(|it| it.meta().deletion_timestamp.is_none()).collect();
        objects.sort_by_key(|object| object.meta().creation_timestamp.clone());
        Ok(objects)
    }

    /// The objects that [`Pass::list`] leaves out only because they cannot be decoded.
    pub fn unreadable<K: Kind>(&self, cache: &Cache<K>) -> Result<Vec<Arc<Unreadable>>, Blocked> {
        let mut objects = cache.list_partly(&self.namespace)?.unreadable;
        objects.retain(|object| object.metadata.deletion_timestamp.is_none());
        Ok(objects)
    }

    pub fn again(&self, next: Action) {
        let mut held = self.next.lock();
        *held = held.sooner(next);
    }

    /// Notes what is wrong with an object. Only its first problem is told.
    pub fn blame(&self, object: &impl Kind, problem: Problem) {
        // A change to an object mends the other kinds, and brings a pass by itself.
        use Reason::{ApiError, ClusterUnreachable, CredentialRejected, Forbidden, NameConflict};
        if matches!(
            problem.reason,
            ApiError | ClusterUnreachable | CredentialRejected | Forbidden | NameConflict
        ) {
            self.again(Action::Retry);
        }
        let (object, mut problems) = (object.object_ref(&()), self.problems.lock());
        if problems.iter().all(|(blamed, _)| blamed.uid != object.uid) {
            problems.push((object, problem));
        }
    }

    /// What a step for `object` gave, unless it was blocked.
    pub fn note<T>(&self, object: &impl Kind, outcome: Result<T, Blocked>) -> Option<T> {
        match outcome {
            Ok(value) => return Some(value),
            Err(Blocked::Waiting) => self.again(Action::Retry),
            Err(Blocked::By(problem)) => self.blame(object, problem),
        }
        None
    }

    /// Whether a check of exactly these inputs came out well in the last pass. A change to one
    /// slice thus costs no cryptography for the others.
    pub fn is_settled(&self, inputs: Digest) -> bool {
        let settled = self.settled.0.contains(&inputs);
        if settled {
            self.settle(inputs);
        }
        settled
    }

    pub fn settle(&self, inputs: Digest) {
        self.settled.1.lock().insert(inputs);
    }

    pub fn expires(&self, peer: &str, at: Timestamp) {
        *self.expiry.lock() = Some((peer.to_owned(), at));
    }
}

impl Journal {
    pub fn new(operator: &Operator, role: &'static str, expiries: &Expiries) -> Self {
        let (operator, expiries) = (operator.clone(), expiries.clone());
        Self { operator, role, expiries, reporters: Mutex::default(), last: Mutex::default() }
    }

    /// Begins a pass over the namespace that `key` names.
    pub fn open(&self, key: Key) -> Pass {
        let settled = self.last.lock().get_mut(&key.name).map(|it| std::mem::take(&mut it.settled));
        Pass {
            namespace: key.name,
            next: Mutex::new(Action::AwaitChange),
            problems: Mutex::default(),
            expiry: Mutex::default(),
            settled: (settled.unwrap_or_default(), Mutex::default()),
        }
    }

    /// Ends a pass. One that could not see everything says nothing about what it missed.
    pub async fn close(&self, pass: Pass, outcome: Result<(), Blocked>) -> Action {
        if let Err(blocked) = outcome {
            if let Blocked::By(problem) = blocked {
                tracing::debug!(namespace = pass.namespace, %problem, "a pass is held up");
            }
            return Action::Retry;
        }
        let problems = pass.problems.into_inner();
        let blamed: Vec<_> = problems.iter().map(|(object, _)| object.clone()).collect();
        let before = self.last.lock().remove(&pass.namespace).map(|last| last.blamed);
        let mended = |old: &&ObjectReference| blamed.iter().all(|object| object.uid != old.uid);
        for object in before.iter().flatten().filter(mended) {
            self.reporter(object).track(object, None);
        }
        let expiry = pass.expiry.into_inner().map(|(peer, at)| {
            let labels = [("role", self.role.to_owned()), ("peer", peer)];
            ScopedGauge::set(&self.expiries, labels, at.as_second())
        });
        let settled = pass.settled.1.into_inner();
        if !blamed.is_empty() || !settled.is_empty() || expiry.is_some() {
            self.last.lock().insert(pass.namespace, Last { blamed, settled, _expiry: expiry });
        }
        for (object, problem) in problems {
            let reporter = self.reporter(&object);
            if reporter.track(&object, Some(&problem)) {
                reporter.warn(object, &problem.reason.to_string(), &problem).await;
            }
        }
        pass.next.into_inner()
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

/// Asks for a pass over the namespace that `place` gives for each object that changes.
pub fn wake<K: Kind>(
    cache: &Cache<K>,
    queue: &Queue<Key>,
    place: impl Fn(&K) -> Option<String> + Send + Sync + 'static,
) {
    let (finder, queue) = (cache.finder(), queue.clone());
    cache.listen(move |change| {
        let places = match change {
            // An unreadable object has come or gone, and only its namespace is known.
            Change::Unreadable { key, old: None }
            | Change::Object { key, old: None, new: None } => {
                Vec::from_iter(Some(key.namespace.clone()).filter(|it| !it.is_empty()))
            }
            Change::Unreadable { old: Some(old), .. } => Vec::from_iter(place(old)),
            Change::Object { old, new, .. } => {
                old.iter().chain(new).filter_map(|it| place(it)).collect()
            }
            Change::Availability(_) => finder.find(|_, object| place(object)),
        };
        queue.extend(places.into_iter().map(Key::cluster_scoped));
    });
}

/// Runs the steps of one pass, some at a time.
pub async fn together(steps: Vec<BoxFuture<'_, ()>>) {
    stream::iter(steps).buffer_unordered(AT_ONCE).collect::<()>().await;
}
