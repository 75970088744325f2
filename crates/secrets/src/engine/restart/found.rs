//! The workloads of one namespace, whatever their kind.

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::ApiResource;
use kube::{Resource, ResourceExt};
use lanyard_access::restart_policy::RESTARTED_FOR;
use lanyard_api::onepassword::LAST_RESTARTED;
use lanyard_runtime::{ApiError, Fault, Key, Kind, Kube};
use serde::de::IgnoredAny;
use serde_json::json;

use super::argo::{self, Rollout};
use super::progress::{self, Unfinished};
use super::workload::{DaemonSet, DeclaredSecret, Deployment, StatefulSet, Workload};
use crate::engine::auto_restart::{self, OWN_AUTO_RESTART, RestartRule};

/// What could be found out about a namespace. A kind that cannot be listed hides no other.
#[derive(Default)]
pub struct NamespaceWorkloads {
    /// Those that are not being deleted, by kind and then by name.
    pub found: Vec<FoundWorkload>,
    /// The lists that failed.
    pub errors: Vec<ApiError>,
    /// The Rollouts that opt in, and of which Lanyard cannot tell which Secrets they use.
    pub unsupported: Vec<(ObjectReference, ApiError)>,
    /// Whether the cluster has Argo Rollouts, and the operator may not list them.
    pub rollouts_are_hidden: bool,
}

/// A workload that may be restarted.
pub struct FoundWorkload {
    pub resource: ApiResource,
    pub metadata: ObjectMeta,
    pub reference: ObjectReference,
    /// The names of the Secrets that it uses.
    pub secrets: Vec<String>,
    pub rule: RestartRule,
    /// What its own annotations say about restarts.
    pub setting: Option<bool>,
    pub progress: Result<(), Unfinished>,
    method: RestartMethod,
}

enum RestartMethod {
    /// An annotation in its pod template, as for `kubectl rollout restart`.
    Template,
    /// A Rollout's `spec.restartAt`, which now has this value.
    RestartAt(Option<Time>),
}

impl NamespaceWorkloads {
    pub async fn list(kube: &Kube, namespace: &str, declared: DeclaredSecret) -> Self {
        let (deployments, stateful_sets, daemon_sets, rollouts) = tokio::join!(
            kube.list::<Deployment>(Some(namespace), ""),
            kube.list::<StatefulSet>(Some(namespace), ""),
            kube.list::<DaemonSet>(Some(namespace), ""),
            argo::list(kube, namespace),
        );
        let mut all = Self::default();
        let mut deployments = all.listed(deployments);
        let (stateful_sets, daemon_sets) = (all.listed(stateful_sets), all.listed(daemon_sets));
        if rollouts.is_err() {
            // Any of these may be a Rollout's template. They have no pods, so they can wait.
            deployments.retain(|deployment| !is_scaled_to_zero(deployment));
        }
        all.rollouts_are_hidden = matches!(rollouts, Ok(None));
        let rollouts = all.listed(rollouts.map(Option::unwrap_or_default));
        all.add_deployments_and_rollouts(&deployments, rollouts, declared);
        all.add(&stateful_sets, progress::of_stateful_set, declared);
        all.add(&daemon_sets, progress::of_daemon_set, declared);
        all
    }

    fn listed<K: Kind>(&mut self, list: Result<Vec<K>, ApiError>) -> Vec<K> {
        let mut objects = list.map_err(|error| self.errors.push(error)).unwrap_or_default();
        objects.retain(|object| object.meta().deletion_timestamp.is_none());
        objects
    }

    fn add<'a, W: Workload>(
        &mut self,
        workloads: impl IntoIterator<Item = &'a W>,
        progress: fn(&W) -> Result<(), Unfinished>,
        declared: DeclaredSecret,
    ) {
        self.found.extend(workloads.into_iter().map(|workload| FoundWorkload {
            rule: W::RESTART_RULE,
            ..FoundWorkload::new(workload, workload.secrets(declared), progress(workload))
        }));
    }

    /// A Rollout's `workloadRef` may name a Deployment, which then holds its pod template.
    fn add_deployments_and_rollouts(
        &mut self,
        deployments: &[Deployment],
        mut rollouts: Vec<Rollout>,
        declared: DeclaredSecret,
    ) {
        rollouts.retain(|rollout| auto_restart::setting(rollout.annotations()) == Some(true));
        // Patching that template would cancel the Rollout's restart, and start an update instead.
        let is_only_a_template = |deployment: &Deployment| {
            is_scaled_to_zero(deployment)
                && rollouts.iter().any(|rollout| refers_to(rollout, deployment))
        };
        let others = deployments.iter().filter(|deployment| !is_only_a_template(deployment));
        self.add(others, progress::of_deployment, declared);

        for rollout in &rollouts {
            let secrets = match &rollout.spec.workload_ref {
                None => rollout.spec.template.secrets(rollout.annotations(), declared),
                // While that Deployment is missing, Argo does nothing for the Rollout either.
                Some(target) if target.kind == Deployment::kind(&()) => {
                    let target = deployments.iter().find(|other| refers_to(rollout, other));
                    target.map(|deployment| deployment.secrets(declared)).unwrap_or_default()
                }
                Some(_) => {
                    self.unsupported.push((rollout.object_ref(&()), unsupported(rollout)));
                    continue;
                }
            };
            self.found.push(FoundWorkload {
                method: RestartMethod::RestartAt(rollout.spec.restart_at.clone()),
                ..FoundWorkload::new(rollout, secrets, progress::of_rollout(rollout))
            });
        }
    }
}

impl FoundWorkload {
    fn new<K: Kind>(object: &K, secrets: Vec<String>, progress: Result<(), Unfinished>) -> Self {
        Self {
            resource: ApiResource::erase::<K>(&()),
            metadata: object.meta().clone(),
            reference: object.object_ref(&()),
            secrets,
            rule: RestartRule::OptIn,
            setting: auto_restart::setting(object.annotations()),
            progress,
            method: RestartMethod::Template,
        }
    }

    pub fn key(&self) -> Key {
        let ObjectMeta { namespace, name, .. } = &self.metadata;
        Key::new(namespace.clone().unwrap_or_default(), name.clone().unwrap_or_default())
    }

    /// The IDs of the changes that it was last restarted for, with commas.
    pub fn restarted_for(&self) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(RESTARTED_FOR).map(String::as_str)
    }

    /// Restarts it and notes `changes` on it, in one write that fails if it has changed since the list.
    pub async fn restart(&self, kube: &Kube, changes: &str) -> Result<(), ApiError> {
        let now = Timestamp::now();
        let spec = match &self.method {
            RestartMethod::Template => {
                json!({"template": {"metadata": {"annotations": {LAST_RESTARTED: now.to_string()}}}})
            }
            RestartMethod::RestartAt(previous) => {
                json!({"restartAt": argo::restart_time(now, previous.as_ref()).to_string()})
            }
        };
        let patch = json!({"metadata": {"annotations": {RESTARTED_FOR: changes}}, "spec": spec});
        kube.merge_as::<IgnoredAny>(&self.resource, &self.metadata, patch).await.map(drop)
    }
}

fn is_scaled_to_zero(deployment: &Deployment) -> bool {
    deployment.spec.replicas == Some(0)
}

fn refers_to(rollout: &Rollout, deployment: &Deployment) -> bool {
    rollout.spec.workload_ref.as_ref().is_some_and(|target| {
        target.kind == Deployment::kind(&()) && target.name == deployment.name_any()
    })
}

fn unsupported(rollout: &Rollout) -> ApiError {
    ApiError {
        action: format!("tell which Secrets Rollout {} uses", Key::of(rollout)),
        fault: Fault::Malformed(format!(
            "its workloadRef does not name a Deployment; name one, give it a template of its own, \
             or annotate it {OWN_AUTO_RESTART}=false and restart it yourself"
        )),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn uses(secret: &str) -> Value {
        json!({"spec": {"volumes": [{"secret": {"secretName": secret}}]}})
    }

    #[test]
    fn a_rollout_opts_in_and_has_the_secrets_of_its_template_wherever_that_is() {
        let by_ref = |kind: &str| json!({"workloadRef": {"kind": kind, "name": "app"}});
        let malformed = json!({"template": {"spec": {"volumes": [{"secret": "db"}]}}});
        // The Rollout's annotation and spec, the Deployment's replicas, and what may be restarted.
        let cases = [
            ("true", json!({"template": uses("own")}), 0, "Deployment [db], Rollout [own]"),
            ("", json!({"template": uses("own")}), 0, "Deployment [db]"),
            ("true", by_ref("Deployment"), 0, "Rollout [db]"),
            ("true", by_ref("Deployment"), 2, "Deployment [db], Rollout [db]"),
            ("", by_ref("Deployment"), 0, "Deployment [db]"),
            ("true", by_ref("ReplicaSet"), 0, "Deployment [db], unsupported"),
            ("false", by_ref("ReplicaSet"), 0, "Deployment [db]"),
            ("true", malformed, 0, "Deployment [db], Rollout []"),
        ];
        for (setting, spec, replicas, expected) in cases {
            let metadata = json!({"name": "app", "annotations": {OWN_AUTO_RESTART: setting}});
            let rollout: Rollout = from_value(json!({"metadata": metadata, "spec": spec})).unwrap();
            let own = json!({"replicas": replicas, "template": uses("db")});
            let deployment: Deployment =
                from_value(json!({"metadata": {"name": "app"}, "spec": own})).unwrap();

            let mut all = NamespaceWorkloads::default();
            all.add_deployments_and_rollouts(&[deployment], vec![rollout], |_, _| None);
            let found = all
                .found
                .iter()
                .map(|found| format!("{} [{}]", found.resource.kind, found.secrets.join(",")));
            let unsupported = all.unsupported.iter().map(|_| "unsupported".to_owned());
            assert_eq!(Vec::from_iter(found.chain(unsupported)).join(", "), expected, "{spec}");
        }
    }
}
