//! The cache, queue and reporter of one kind, wired together.

mod deselected;
#[cfg(test)]
mod tests;
mod unchecked;

use std::sync::Arc;
use std::time::Duration;

use kube::Resource;

use crate::cache::Watch;
use crate::scope::Namespaces;
use crate::status::{Outcome, Reported};
use crate::{
    Action, Blocked, Cache, CacheUnavailable, Change, Key, Operator, Queue, Reporter, Task,
};

/// Two instances that overlap would otherwise overwrite each other's status as fast as they can.
const FOREIGN_STATUS_DELAY: Duration = Duration::from_secs(5);

/// What every controller of a kind with a status has.
pub struct Controller<K> {
    /// The cache of the objects that it reconciles.
    pub objects: Cache<K>,
    /// The objects that need a reconcile. Every change to an object is pushed already.
    pub queue: Queue<Key>,
    reporter: Arc<Reporter>,
    _unchecked: Task,
    _deselected: Option<Task>,
}

impl<K: Reported> Controller<K> {
    /// Starts following the objects that `watch` names. Those that no reconcile can be given, because
    /// they cannot be decoded or listed or their namespace has stopped matching, are reported as not ready.
    pub fn start(operator: &Operator, watch: Watch) -> Self {
        let selection = operator.selection.clone().filter(|_| watch.namespaces == Namespaces::All);
        let watch = watch.seeing_deleted_namespaces();
        let (objects, queue) = (Cache::<K>::bounded(watch, Some), Queue::default());
        let (finder, wake) = (objects.finder(), queue.clone());
        objects.listen(move |change| match change {
            Change::Object { key, old: Some(old), new: Some(new) } if asks_the_same(*old, *new) => {
                wake.push_within((*key).clone(), FOREIGN_STATUS_DELAY);
            }
            Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                wake.push((*key).clone())
            }
            Change::Availability(place) => wake.extend(finder.keys_in(*place, |_, _| true)),
        });
        let reporter = Arc::new(Reporter::new(operator));
        let _unchecked = unchecked::report(operator, &objects, reporter.clone());
        let _deselected = selection
            .map(|selection| deselected::report(operator, selection, &objects, reporter.clone()));
        Self { objects, queue, reporter, _unchecked, _deselected }
    }

    /// The object for a reconcile, or `None` if it is gone.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<K>>, Blocked> {
        let object = self.objects.get(key)?;
        if object.is_none() {
            self.reporter.forget(key);
        }
        Ok(object)
    }

    /// A listener for another cache, which asks for a reconcile of each object that `affects` picks.
    pub fn waker<T, F>(&self, affects: F) -> impl Fn(&Change<T>) + Send + Sync + use<K, T, F>
    where
        F: Fn(&Change<T>, &Key, &K) -> bool + Send + Sync,
    {
        let (finder, wake) = (self.objects.finder(), self.queue.clone());
        move |change| wake.extend(finder.keys(|key, object| affects(change, key, object)))
    }

    /// For events about its objects.
    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }

    /// Turns the outcome of a reconcile into status, and says when to reconcile again.
    pub async fn report(&self, object: &K, outcome: &Outcome, status: K::Status) -> Action {
        // The namespace may have stopped matching during the reconcile.
        let availability = self.objects.availability(&Key::of(object).namespace);
        if matches!(availability, Err(CacheUnavailable::NotWatched(_))) {
            return Action::AwaitChange;
        }
        let retry =
            outcome.as_ref().err().map_or(Action::AwaitChange, |problem| problem.retry.into());
        self.reporter.report(&self.objects, object, outcome, status).await.sooner(retry)
    }
}

/// Whether a change left everything that a reconcile reads as it was, status aside.
fn asks_the_same(old: &impl Resource, new: &impl Resource) -> bool {
    let (old, new) = (old.meta(), new.meta());
    (&old.uid, old.generation, &old.labels, &old.annotations, &old.finalizers)
        == (&new.uid, new.generation, &new.labels, &new.annotations, &new.finalizers)
}
