//! Reports on the objects whose namespace no longer matches the selector, so that none stays `Ready`.
//!
//! Another instance may serve that namespace, and the label may have changed while no operator ran.
//! So an object's managed fields decide: only a status that this instance wrote last is replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kube::api::ObjectMeta;
use kube::core::ApiResource;
use lanyard_api::condition::{self, READY};

use crate::cache::{Finder, Membership, Selection};
use crate::client::STATUS_MANAGER_PREFIX;
use crate::status::{self, Reported};
use crate::{
    Action, AnyMetadata, ApiError, Cache, Change, Key, Operator, Problem, Queue, Reason, Reporter,
    Task,
};

/// Lets a write that was under way arrive, and an instance that takes over report first.
const SETTLING: Duration = Duration::from_secs(2);

struct Deselected<K> {
    operator: Operator,
    selection: Arc<Selection>,
    objects: Finder<K>,
    reporter: Arc<Reporter>,
}

/// Who last wrote an object's status.
#[derive(Debug, PartialEq)]
enum Writer {
    ThisInstance,
    AnotherInstance,
    /// An earlier release, or a restore from a backup.
    Unknown,
}

/// Reports until the task is dropped. A reconcile is of one namespace.
pub fn report<K: Reported>(
    operator: &Operator,
    selection: Arc<Selection>,
    objects: &Cache<K>,
    reporter: Arc<Reporter>,
) -> Task {
    let queue = Queue::default();
    let (finder, wake) = (objects.finder(), queue.clone());
    objects.listen(move |change| {
        let namespaces = match *change {
            Change::Availability(Some(namespace)) => BTreeSet::from([namespace.to_owned()]),
            Change::Availability(None) => {
                BTreeSet::from_iter(finder.find(|key, _| Some(key.namespace.clone())))
            }
            Change::Object { .. } | Change::Unreadable { .. } => return,
        };
        for namespace in namespaces {
            wake.push_within(Key::cluster_scoped(namespace), SETTLING);
        }
    });
    let metrics = operator.metrics.reconciles("deselected");
    let (operator, objects) = (operator.clone(), objects.finder());
    let deselected = Deselected { operator, selection, objects, reporter };
    queue.serve(metrics, Arc::new(deselected), Deselected::reconcile)
}

impl<K: Reported> Deselected<K> {
    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        let namespace = key.name;
        if !self.is_left_out(&namespace) {
            return Action::AwaitChange;
        }
        // Their deletion would go unseen, so an alert for one of them would never end.
        let mut keys = self.objects.keys_in(Some(&namespace), |_, _| true);
        keys.extend(self.objects.unreadable().iter().map(|object| object.key.clone()));
        for key in keys.iter().filter(|key| key.namespace == namespace) {
            self.reporter.forget(key);
        }
        self.report_all_in(&namespace).await.unwrap_or_else(|error| {
            if !error.lost_race() {
                tracing::warn!(%error, "cannot write status");
            }
            Action::Retry
        })
    }

    async fn report_all_in(&self, namespace: &str) -> Result<Action, ApiError> {
        let instance = &self.operator.scope.name;
        let cause = format!(
            "namespace {namespace} does not match the selector of instance {instance}, so nothing \
             is updated or removed"
        );
        let problem = Problem::new(Reason::NamespaceNotWatched, cause)
            .fix("label it to match --watch-selector");
        let objects = self.not_yet_told(namespace, &problem);
        if objects.is_empty() {
            return Ok(Action::AwaitChange);
        }
        // No cache keeps managed fields.
        let kind = ApiResource::erase::<K>(&());
        let listed = self.operator.hub.list_as::<AnyMetadata>(&kind, Some(namespace), "").await?;
        let mut next = Action::AwaitChange;
        for live in &listed {
            let Some(object) = objects.get(&Key::of(live)) else { continue };
            let is_ours = match last_writer(&live.metadata, instance) {
                Writer::ThisInstance => true,
                Writer::AnotherInstance => false,
                Writer::Unknown => self.selection.was_deselected(namespace),
            };
            if !is_ours || !self.is_left_out(namespace) {
                continue;
            }
            if object.meta().resource_version == live.metadata.resource_version {
                self.write(object, &problem).await?;
            } else {
                next = Action::Retry;
            }
        }
        Ok(next)
    }

    fn is_left_out(&self, namespace: &str) -> bool {
        self.selection.membership(namespace) == Membership::NotSelected
    }

    /// The objects whose `Ready` says something else. Some CRDs prune its reason.
    fn not_yet_told(&self, namespace: &str, problem: &Problem) -> BTreeMap<Key, Arc<K>> {
        let message = Some(problem.to_string());
        let keys = self.objects.keys_in(Some(namespace), |_, object| {
            condition::find(object.conditions(), READY).is_some_and(|told| told.message != message)
        });
        let with_object = |key: Key| {
            let object = self.objects.last_known(&key)?.1.ok()?;
            Some((key, object))
        };
        keys.into_iter().filter_map(with_object).collect()
    }

    /// Sets `Ready`, and leaves the rest of the status as it is.
    async fn write(&self, object: &K, problem: &Problem) -> Result<(), ApiError> {
        let (meta, before) = (object.meta(), object.conditions());
        let ready = status::ready(before, meta.generation, &Err(problem.clone()));
        let others = before.iter().filter(|condition| condition.type_ != READY).cloned();
        let conditions = Vec::from_iter(others.chain([ready]));
        self.operator.hub.set_conditions::<K>(meta, &conditions).await?;
        self.reporter.warn(object.object_ref(&()), &problem.reason.to_string(), problem).await;
        Ok(())
    }
}

/// Times are whole seconds. A tie counts as this instance's, since one that serves the object puts
/// its own status back.
fn last_writer(meta: &ObjectMeta, instance: &str) -> Writer {
    let writes = meta.managed_fields.iter().flatten().filter_map(|entry| {
        let writer = entry.manager.as_deref()?.strip_prefix(STATUS_MANAGER_PREFIX)?;
        Some((entry.time.as_ref().map(|time| time.0), writer == instance))
    });
    match writes.max() {
        Some((_, true)) => Writer::ThisInstance,
        Some((_, false)) => Writer::AnotherInstance,
        None => Writer::Unknown,
    }
}
