//! From the outcome of a reconcile to a condition, an event, a log line and a metric.

use std::collections::HashMap;
use std::fmt::Display;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
pub use lanyard_api::Reported;
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use parking_lot::Mutex;

use crate::metrics::{NotReadyLabels, ScopedGauge};
use crate::problem::clip;
use crate::{Action, Cache, Key, Operator, Problem};

/// The word and the sentence for an object that is ready.
#[derive(Clone, Debug, PartialEq)]
pub struct Success {
    /// The condition's reason.
    pub reason: &'static str,
    /// The condition's message.
    pub message: String,
}

/// How a reconcile ended.
pub type Outcome = Result<Success, Problem>;

/// The `Ready` condition for `outcome`.
pub fn ready(before: &[Condition], generation: Option<i64>, outcome: &Outcome) -> Condition {
    let status = if outcome.is_ok() { ConditionStatus::True } else { ConditionStatus::False };
    condition(READY, status, before, generation, outcome)
}

/// A condition that `outcome` explains. Its transition time moves only when its status flips.
pub fn condition(
    type_: &str,
    status: ConditionStatus,
    before: &[Condition],
    generation: Option<i64>,
    outcome: &Outcome,
) -> Condition {
    let (reason, message) = match outcome {
        Ok(success) => (success.reason.to_owned(), clip(success.message.clone())),
        Err(problem) => (problem.reason.to_string(), problem.to_string()),
    };
    let unflipped = condition::find(before, type_).filter(|before| before.status == status);
    let since = unflipped.and_then(|before| before.last_transition_time.clone());
    Condition {
        type_: type_.to_owned(),
        status,
        reason: Some(reason),
        message: Some(message),
        observed_generation: generation,
        last_transition_time: Some(since.unwrap_or_else(now)),
    }
}

/// The present, in the whole seconds that the API server keeps.
pub fn now() -> Time {
    let now = Timestamp::now();
    Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
}

/// Tells the world how the objects of one kind are doing, and only when that changes.
pub struct Reporter {
    operator: Operator,
    failing: Mutex<HashMap<Key, (Problem, ScopedGauge)>>,
}

impl Reporter {
    /// A reporter for one kind.
    pub fn new(operator: &Operator) -> Self {
        Self { operator: operator.clone(), failing: Mutex::default() }
    }

    /// Writes `status` if it differs from the stored one, with an event if the object has begun to
    /// fail, fails for a new reason, or has recovered.
    pub async fn report<K: Reported>(
        &self,
        cache: &Cache<K>,
        object: &K,
        outcome: &Outcome,
        status: K::Status,
    ) -> Action {
        let reference = object.object_ref(&());
        self.track(&reference, outcome.as_ref().err());
        if object.status() == Some(&status) {
            return Action::AwaitChange;
        }
        match self.operator.hub.replace_status(object, &status).await {
            Ok(written) => cache.record_write(written),
            Err(error) => {
                if !error.lost_race() {
                    tracing::warn!(%error, "cannot write status");
                }
                return Action::Retry;
            }
        }
        let before = condition::find(object.conditions(), READY);
        let failed = before.filter(|before| before.status == ConditionStatus::False);
        match (outcome, failed) {
            (Ok(success), Some(_)) => {
                self.event(reference, "Normal", success.reason, &success.message).await
            }
            (Err(problem), _)
                if failed.and_then(|before| before.reason.clone())
                    != Some(problem.reason.to_string()) =>
            {
                let type_ = if problem.reason.is_intended() { "Normal" } else { "Warning" };
                self.event(reference, type_, &problem.reason.to_string(), &problem.to_string())
                    .await;
            }
            _ => {}
        }
        Action::AwaitChange
    }

    /// Logs and counts an object's problem, or its end. Returns whether that is news.
    pub fn track(&self, object: &ObjectReference, problem: Option<&Problem>) -> bool {
        let text = |field: &Option<String>| field.clone().unwrap_or_default();
        let (kind, key) =
            (text(&object.kind), Key::new(text(&object.namespace), text(&object.name)));
        let mut failing = self.failing.lock();
        if failing.get(&key).map(|(known, _)| known) == problem {
            return false;
        }
        failing.remove(&key);
        let Some(problem) = problem else {
            tracing::info!(kind, object = %key, "ready again");
            return true;
        };
        let reason = problem.reason.to_string();
        if problem.reason.is_intended() {
            tracing::info!(kind, object = %key, reason, cause = %problem, "not ready");
        } else {
            tracing::warn!(kind, object = %key, reason, cause = %problem, "not ready");
        }
        let Key { namespace, name } = key.clone();
        let flag =
            self.operator.metrics.not_ready(NotReadyLabels { kind, namespace, name, reason });
        failing.insert(key, (problem.clone(), flag));
        true
    }

    /// Stops counting an object that is gone.
    pub fn forget(&self, key: &Key) {
        self.failing.lock().remove(key);
    }

    /// Records a warning event on `object`.
    pub async fn warn(
        &self,
        object: ObjectReference,
        reason: &str,
        message: &(impl Display + Sync),
    ) {
        self.event(object, "Warning", reason, &message.to_string()).await;
    }

    /// Records a normal event on `object`.
    pub async fn inform(&self, object: ObjectReference, reason: &str, message: &str) {
        self.event(object, "Normal", reason, message).await;
    }

    /// Events are a courtesy: one that cannot be written is dropped.
    async fn event(&self, object: ObjectReference, type_: &str, reason: &str, message: &str) {
        let event = Event {
            metadata: ObjectMeta {
                name: Some(format!("lanyard.{:032x}", fastrand::u128(..))),
                namespace: object.namespace.clone(),
                ..Default::default()
            },
            involved_object: object,
            type_: Some(type_.to_owned()),
            reason: Some(reason.to_owned()),
            message: Some(clip(message.to_owned())),
            source: Some(EventSource {
                component: Some(self.operator.scope.name.clone()),
                host: None,
            }),
            count: Some(1),
            first_timestamp: Some(now()),
            last_timestamp: Some(now()),
            ..Default::default()
        };
        if let Err(error) = self.operator.hub.create(&event).await {
            tracing::debug!(%error, "dropped an event");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Reason;

    #[test]
    fn the_transition_time_moves_only_when_the_status_flips() {
        let long_ago = Some(Time(Timestamp::UNIX_EPOCH));
        let sealed = Err(Problem::new(Reason::SourceUnavailable, "sealed"));
        let before =
            [Condition { last_transition_time: long_ago.clone(), ..ready(&[], Some(1), &sealed) }];

        let denied = ready(&before, Some(2), &Err(Problem::new(Reason::SourceDenied, "403")));
        assert_eq!(denied.last_transition_time, long_ago);
        assert_eq!(
            (denied.reason.as_deref(), denied.observed_generation),
            (Some("SourceDenied"), Some(2))
        );

        let synced =
            ready(&before, Some(2), &Ok(Success { reason: "Synced", message: String::new() }));
        assert_ne!(synced.last_transition_time, long_ago);
    }
}
