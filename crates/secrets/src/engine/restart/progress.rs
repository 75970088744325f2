//! Whether a workload has finished its restart, as `kubectl rollout status` judges it. No I/O.
//!
//! Each check starts with the generation. Until the controller has seen a patch, the status still
//! describes the old pods, which look well.

use std::fmt;

use kube::api::ObjectMeta;

use super::argo::{Phase, Rollout};
use super::workload::{DaemonSet, Deployment, Spec, StatefulSet};

/// Why a workload is not available yet. It has no counts, which would change a status at every poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    NotObserved,
    Paused,
    OnDelete,
    Pods,
    Degraded,
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotObserved => "its controller has not seen the change yet",
            Self::Paused => "it is paused, so its pods keep the old data until it is resumed",
            Self::OnDelete => {
                "its update strategy is OnDelete, so its pods keep the old data until you delete them"
            }
            Self::Pods => "not all of its pods are new and ready",
            Self::Degraded => "Argo Rollouts reports it as Degraded",
        })
    }
}

/// A Deployment that has passed its progress deadline fails these counts too.
pub fn of_deployment(Deployment { metadata, spec, status }: &Deployment) -> Result<(), Unfinished> {
    observed(metadata, status.observed_generation)?;
    let is_replaced = status.updated_replicas >= spec.replicas.unwrap_or(1)
        && status.replicas <= status.updated_replicas;
    require(is_replaced, if spec.paused { Unfinished::Paused } else { Unfinished::Pods })?;
    require(status.available_replicas >= status.updated_replicas, Unfinished::Pods)
}

/// The pods below a partition are not meant to be replaced.
pub fn of_stateful_set(
    StatefulSet { metadata, spec, status }: &StatefulSet,
) -> Result<(), Unfinished> {
    observed(metadata, status.observed_generation)?;
    let replicas = spec.replicas.unwrap_or(1);
    let to_replace = replicas.saturating_sub(spec.partition());
    require(status.updated_replicas >= to_replace, not_replaced(spec))?;
    require(status.ready_replicas >= replicas, Unfinished::Pods)
}

pub fn of_daemon_set(DaemonSet { metadata, spec, status }: &DaemonSet) -> Result<(), Unfinished> {
    observed(metadata, status.observed_generation)?;
    let wanted = status.desired_number_scheduled;
    require(status.updated_number_scheduled >= wanted, not_replaced(spec))?;
    require(status.number_available >= wanted, Unfinished::Pods)
}

/// Argo restarts the pods of a paused Rollout too, so a canary that waits at a step holds nobody up.
pub fn of_rollout(Rollout { metadata, spec, status }: &Rollout) -> Result<(), Unfinished> {
    observed(metadata, status.observed_generation.parse().unwrap_or_default())?;
    require(status.phase != Phase::Degraded, Unfinished::Degraded)?;
    let is_restarted = spec.restart_at.is_none() || spec.restart_at == status.restarted_at;
    let is_available = status.available_replicas >= spec.replicas.unwrap_or(1);
    require(is_restarted && is_available && status.phase != Phase::Progressing, Unfinished::Pods)
}

fn observed(metadata: &ObjectMeta, generation: i64) -> Result<(), Unfinished> {
    require(generation >= metadata.generation.unwrap_or(1), Unfinished::NotObserved)
}

/// kubectl gives no answer for `OnDelete`. Old pods say nothing about the new data, so they do not
/// count as available.
fn not_replaced(spec: &Spec) -> Unfinished {
    if spec.is_on_delete() { Unfinished::OnDelete } else { Unfinished::Pods }
}

fn require(holds: bool, otherwise: Unfinished) -> Result<(), Unfinished> {
    if holds { Ok(()) } else { Err(otherwise) }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::DeepMerge;
    use serde::de::DeserializeOwned;
    use serde_json::{Value, json};

    use super::Unfinished::{Degraded, NotObserved, OnDelete, Paused, Pods};
    use super::*;

    /// Checks that a workload with the status `done` is available, that it is not once it has been
    /// patched or before it has any status, and each case: more of its spec, and of its status.
    fn check<W: DeserializeOwned>(
        judge: fn(&W) -> Result<(), Unfinished>,
        done: Value,
        cases: &[(Value, Value, Option<Unfinished>)],
    ) {
        let spec = json!({"template": {}, "replicas": 3});
        let judged = |changes: Value| {
            let mut workload = json!({"metadata": {"generation": 2}, "spec": spec, "status": done});
            workload.merge_from(changes);
            judge(&serde_json::from_value(workload).unwrap()).err()
        };
        assert_eq!(judged(json!({})), None);
        assert_eq!(judged(json!({"metadata": {"generation": 3}})), Some(NotObserved));
        let new = json!({"metadata": {"generation": 1}, "spec": spec});
        assert_eq!(judge(&serde_json::from_value(new).unwrap()), Err(NotObserved));
        for (spec, status, expected) in cases {
            let changes = json!({"spec": spec, "status": status});
            assert_eq!(judged(changes), *expected, "{spec} {status}");
        }
    }

    #[test]
    fn a_deployment_has_only_new_pods_and_all_are_available() {
        let counts = |all: i32, updated: i32, available: i32| {
            json!({
                "observedGeneration": 2,
                "replicas": all, "updatedReplicas": updated, "availableReplicas": available,
            })
        };
        let cases = [
            (json!({}), counts(3, 0, 3), Some(Pods)),
            // The old pods are all available, and the one new pod crashes.
            (json!({}), counts(4, 1, 3), Some(Pods)),
            (json!({}), counts(4, 3, 3), Some(Pods)),
            (json!({}), counts(3, 3, 2), Some(Pods)),
            (json!({}), counts(0, 0, 0), Some(Pods)),
            (json!({"replicas": 0}), counts(0, 0, 0), None),
            (json!({"paused": true}), counts(3, 0, 3), Some(Paused)),
            (json!({"paused": true}), counts(3, 3, 3), None),
        ];
        check(of_deployment, counts(3, 3, 3), &cases);
    }

    #[test]
    fn a_stateful_set_is_ready_and_new_down_to_its_partition() {
        let counts = |updated: i32, ready: i32| json!({"observedGeneration": 2, "updatedReplicas": updated, "readyReplicas": ready});
        let partition = |at: i32| json!({"updateStrategy": {"rollingUpdate": {"partition": at}}});
        let on_delete = || json!({"updateStrategy": {"type": "OnDelete"}});
        let cases = [
            (json!({}), counts(0, 3), Some(Pods)),
            (json!({}), counts(3, 2), Some(Pods)),
            (partition(0), counts(2, 3), Some(Pods)),
            (partition(2), counts(0, 3), Some(Pods)),
            (partition(2), counts(1, 2), Some(Pods)),
            (partition(2), counts(1, 3), None),
            (partition(9), counts(0, 3), None),
            (on_delete(), counts(2, 3), Some(OnDelete)),
            (on_delete(), counts(3, 2), Some(Pods)),
            (on_delete(), counts(3, 3), None),
        ];
        check(of_stateful_set, counts(3, 3), &cases);
    }

    #[test]
    fn a_daemon_set_is_new_and_available_on_every_node() {
        let counts = |nodes: i32, updated: i32, available: i32| {
            json!({
                "observedGeneration": 2, "desiredNumberScheduled": nodes,
                "updatedNumberScheduled": updated, "numberAvailable": available,
            })
        };
        let cases = [
            (json!({}), counts(3, 2, 3), Some(Pods)),
            (json!({}), counts(3, 3, 2), Some(Pods)),
            (json!({}), counts(0, 0, 0), None),
            (json!({"updateStrategy": {"type": "OnDelete"}}), counts(3, 0, 3), Some(OnDelete)),
        ];
        check(of_daemon_set, counts(3, 3, 3), &cases);
    }

    #[test]
    fn a_rollout_has_carried_out_this_restart_and_is_available() {
        let (earlier, now) = ("2030-01-01T00:00:00Z", "2030-01-01T00:00:01Z");
        let restart = || json!({"restartAt": now});
        let cases = [
            (restart(), json!({}), Some(Pods)),
            (restart(), json!({"restartedAt": earlier}), Some(Pods)),
            (restart(), json!({"restartedAt": now}), None),
            (restart(), json!({"restartedAt": now, "availableReplicas": 2}), Some(Pods)),
            (restart(), json!({"restartedAt": now, "phase": "Progressing"}), Some(Pods)),
            (restart(), json!({"restartedAt": now, "phase": "Degraded"}), Some(Degraded)),
            (restart(), json!({"restartedAt": earlier, "phase": "Paused"}), Some(Pods)),
            (restart(), json!({"restartedAt": now, "phase": "Paused"}), None),
            (restart(), json!({"restartedAt": now, "phase": ""}), None),
        ];
        let done = json!({"observedGeneration": "2", "phase": "Healthy", "availableReplicas": 3});
        check(of_rollout, done, &cases);
    }
}
