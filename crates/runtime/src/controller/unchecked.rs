//! Reports on the objects that no reconcile can be given, so that none of them stays `Ready`.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::api::ObjectMeta;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};

use crate::cache::Finder;
use crate::status::{self, Reported};
use crate::{
    Action, Blocked, Cache, CacheUnavailable, Change, Key, Operator, Problem, Queue, Reporter, Task,
};

struct Unchecked<K> {
    operator: Operator,
    objects: Finder<K>,
    reporter: Arc<Reporter>,
}

/// Reports until the task is dropped.
pub fn report<K: Reported>(
    operator: &Operator,
    objects: &Cache<K>,
    reporter: Arc<Reporter>,
) -> Task {
    let queue = Queue::default();
    let (finder, wake, term) = (objects.finder(), queue.clone(), operator.clone());
    objects.listen(move |change| match change {
        Change::Unreadable { key, .. } => wake.push((*key).clone()),
        Change::Availability(place) => {
            let affected = finder.keys_in(*place, |key, _| term.serves(&key.namespace));
            let is_overdue = |key| {
                matches!(finder.last_known(key), Some((Some(CacheUnavailable::Overdue(_)), _)))
            };
            if affected.first().is_some_and(is_overdue) {
                wake.extend(affected.iter().cloned());
            }
        }
        Change::Object { .. } => {}
    });
    let unchecked = Unchecked { operator: operator.clone(), objects: objects.finder(), reporter };
    queue.serve(operator.metrics.reconciles("unchecked"), Arc::new(unchecked), Unchecked::reconcile)
}

impl<K: Reported> Unchecked<K> {
    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        // An inventory is shared among instances, and each only reads it.
        if !self.operator.serves(&key.namespace) {
            return Action::AwaitChange;
        }
        match self.objects.last_known(&key) {
            Some((_, Err(object))) => {
                self.write(&object.metadata, &object.conditions, &object.problem).await
            }
            Some((Some(unavailable @ CacheUnavailable::Overdue(_)), Ok(object))) => {
                match unavailable.into() {
                    Blocked::By(problem) => {
                        self.write(object.meta(), object.conditions(), &problem).await
                    }
                    Blocked::Waiting => Action::AwaitChange,
                }
            }
            _ => Action::AwaitChange,
        }
    }

    /// Sets `Ready`, and leaves the rest of the status as it is.
    async fn write(&self, meta: &ObjectMeta, before: &[Condition], problem: &Problem) -> Action {
        let reference = ObjectReference {
            api_version: Some(K::api_version(&()).into()),
            kind: Some(K::kind(&()).into()),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            ..Default::default()
        };
        self.reporter.track(&reference, Some(problem));
        let ready = status::ready(before, meta.generation, &Err(problem.clone()));
        // Some CRDs prune `reason` and `observedGeneration`.
        let is_told = condition::find(before, READY).is_some_and(|told| {
            (told.status, &told.message) == (ConditionStatus::False, &ready.message)
                && told.observed_generation.is_none_or(|seen| Some(seen) == meta.generation)
        });
        if is_told {
            return Action::AwaitChange;
        }
        let others = before.iter().filter(|condition| condition.type_ != READY).cloned();
        let conditions = Vec::from_iter(others.chain([ready]));
        match self.operator.hub.set_conditions::<K>(meta, &conditions).await {
            Ok(()) => self.reporter.warn(reference, &problem.reason.to_string(), problem).await,
            // The newer version gets a reconcile of its own, once it is seen.
            Err(error) if error.lost_race() => {}
            Err(error) => {
                tracing::warn!(%error, "cannot write status");
                return Action::Retry;
            }
        }
        Action::AwaitChange
    }
}
