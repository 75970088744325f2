//! Argo Rollouts, cut down to how they use Secrets and how far their restart has come.
//!
//! A change to a Rollout's pod template starts a canary or blue-green update, which may wait for a
//! person. `spec.restartAt` has Argo replace the pods in place.

use std::borrow::Cow;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::api::ObjectMeta;
use lanyard_access::argo::{GROUP, ROLLOUTS, VERSION, has_rollouts};
use lanyard_access::cluster::probe::may_list;
use lanyard_runtime::{ApiError, Kube, unless_unserved};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::workload::Template;

#[derive(Deserialize)]
pub struct Rollout {
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub spec: RolloutSpec,
    #[serde(default)]
    pub status: RolloutStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutSpec {
    #[serde(deserialize_with = "template_or_empty")]
    pub template: Template,
    /// The object that has the pod template, in place of `template`.
    pub workload_ref: Option<WorkloadRef>,
    pub replicas: Option<i32>,
    pub restart_at: Option<Time>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkloadRef {
    pub kind: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStatus {
    /// A number, which Argo writes as text.
    pub observed_generation: String,
    /// The `spec.restartAt` for which no older pod is left.
    pub restarted_at: Option<Time>,
    pub phase: Phase,
    pub available_replicas: i32,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
pub enum Phase {
    Healthy,
    Paused,
    Progressing,
    Degraded,
    /// Releases before 1.0 write none.
    #[default]
    #[serde(other)]
    Unknown,
}

/// The Rollouts in `namespace`, or `None` if the cluster has the kind and `kube` may not list it.
///
/// A role from before Rollouts could be restarted lacks that permission. It must go on serving the
/// other kinds, so the cluster is asked first, and no request is refused.
pub async fn list(kube: &Kube, namespace: &str) -> Result<Option<Vec<Rollout>>, ApiError> {
    if !has_rollouts(kube).await? {
        return Ok(Some(Vec::new()));
    }
    if !may_list(kube, Some(namespace), GROUP, ROLLOUTS).await? {
        return Ok(None);
    }
    unless_unserved(kube.list::<Rollout>(Some(namespace), "").await).map(Some)
}

/// The `spec.restartAt` for a change that was written before `now`.
///
/// Argo compares whole seconds and spares the pods of that very second, so this is the next one. It
/// ignores a time that it has carried out, so the `previous` one is not repeated.
pub fn restart_time(now: Timestamp, previous: Option<&Time>) -> Timestamp {
    let next = now.as_second() + 1;
    let is_used = previous.is_some_and(|previous| previous.0.as_second() == next);
    Timestamp::from_second(next + i64::from(is_used)).unwrap_or(now)
}

/// Argo's schema does not check volumes. It runs no pod from a malformed template, and such a Rollout
/// must not keep the namespace's other workloads from being restarted.
fn template_or_empty<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Template, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).unwrap_or_default())
}

impl Resource for Rollout {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        "Rollout".into()
    }

    fn group(_: &()) -> Cow<'_, str> {
        GROUP.into()
    }

    fn version(_: &()) -> Cow<'_, str> {
        VERSION.into()
    }

    fn plural(_: &()) -> Cow<'_, str> {
        ROLLOUTS.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_is_due_at_a_whole_second_that_is_still_to_come_and_is_new() {
        let time = |text: &str| format!("2030-01-01T00:00:{text}Z").parse::<Timestamp>().unwrap();
        let cases = [
            ("00", None, "01"),
            ("00.9", None, "01"),
            ("00.9", Some("00"), "01"),
            ("00.9", Some("01"), "02"),
            ("00.9", Some("30"), "01"),
        ];
        for (now, previous, expected) in cases {
            let previous = previous.map(|text| Time(time(text)));
            assert_eq!(restart_time(time(now), previous.as_ref()), time(expected), "{now}");
        }
    }
}
