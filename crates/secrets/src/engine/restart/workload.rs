//! Deployments, StatefulSets and DaemonSets, cut down to how they use Secrets and how far their
//! restart has come.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1 as apps;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_runtime::Kind;
use serde::Deserialize;

use crate::engine::auto_restart::RestartRule;

type Annotations = BTreeMap<String, String>;

/// The Secret that a workload asks for by annotation, given its own annotations and those of its
/// pod template.
pub type DeclaredSecret = fn(&Annotations, &Annotations) -> Option<String>;

/// A kind with a pod template.
pub trait Workload: Kind {
    const RESTART_RULE: RestartRule;

    fn template(&self) -> &Template;

    fn template_annotations(&self) -> &Annotations {
        &self.template().metadata.annotations
    }

    /// The Secrets for which it restarts.
    fn secrets(&self, declared: DeclaredSecret) -> Vec<String> {
        self.template().secrets(self.annotations(), declared)
    }
}

impl Template {
    /// The Secrets in its variables and volumes, and one that is `declared` here or in the
    /// `annotations` of its workload.
    pub fn secrets(&self, annotations: &Annotations, declared: DeclaredSecret) -> Vec<String> {
        let Pod { containers, init_containers, volumes } = &self.spec;
        let containers = || containers.iter().chain(init_containers);
        let variables = containers().flat_map(|container| &container.env);
        let variables = variables.filter_map(|variable| variable.value_from.as_ref());
        let imported = containers().flat_map(|container| &container.env_from);
        let projected = volumes.iter().flat_map(|volume| &volume.projected);
        let projected = projected.flat_map(|projection| projection.sources.iter().flatten());
        let references = variables.chain(imported).chain(projected);
        let named = references
            .filter_map(|reference| reference.secret.as_ref())
            .chain(volumes.iter().flat_map(|volume| &volume.secret));
        let declared = declared(annotations, &self.metadata.annotations);
        named.map(|secret| secret.name.clone()).chain(declared).collect()
    }
}

macro_rules! workloads {
    ($($kind:ident: $rule:ident;)*) => {$(
        #[derive(Clone, Resource, Deserialize)]
        #[resource(inherit = apps::$kind)]
        pub struct $kind {
            pub metadata: ObjectMeta,
            #[serde(default)]
            pub spec: Spec,
            #[serde(default)]
            pub status: Status,
        }

        impl Workload for $kind {
            const RESTART_RULE: RestartRule = RestartRule::$rule;

            fn template(&self) -> &Template {
                &self.spec.template
            }
        }
    )*};
}

workloads! {
    Deployment: FirstSetting;
    StatefulSet: OptIn;
    DaemonSet: OptIn;
}

/// The spec of any of the three kinds. Each has only some of the fields.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub template: Template,
    pub replicas: Option<i32>,
    pub paused: bool,
    update_strategy: UpdateStrategy,
}

impl Spec {
    /// Whether its pods are replaced only when somebody deletes them.
    pub fn is_on_delete(&self) -> bool {
        matches!(self.update_strategy.kind, StrategyKind::OnDelete)
    }

    /// How many of a StatefulSet's pods an update leaves as they are.
    pub fn partition(&self) -> i32 {
        self.update_strategy.rolling_update.partition
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateStrategy {
    #[serde(rename = "type")]
    kind: StrategyKind,
    rolling_update: RollingUpdate,
}

#[derive(Clone, Default, Deserialize)]
enum StrategyKind {
    OnDelete,
    #[default]
    #[serde(other)]
    Automatic,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct RollingUpdate {
    partition: i32,
}

/// The status of any of the three kinds. The API server leaves out a count of zero.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub observed_generation: i64,
    pub replicas: i32,
    pub updated_replicas: i32,
    pub ready_replicas: i32,
    pub available_replicas: i32,
    pub desired_number_scheduled: i32,
    pub updated_number_scheduled: i32,
    pub number_available: i32,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Template {
    metadata: TemplateMeta,
    pub spec: Pod,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    annotations: Annotations,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    env: Vec<Variable>,
    env_from: Vec<SecretUse>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Variable {
    value_from: Option<SecretUse>,
}

#[derive(Clone, Deserialize)]
struct Volume {
    secret: Option<Named>,
    projected: Option<Projected>,
}

#[derive(Clone, Deserialize)]
struct Projected {
    sources: Option<Vec<SecretUse>>,
}

/// A variable's source, an `envFrom` entry or a projection. Each has its own name for the field.
#[derive(Clone, Deserialize)]
struct SecretUse {
    #[serde(alias = "secretRef", alias = "secretKeyRef")]
    secret: Option<Named>,
}

#[derive(Clone, Deserialize)]
struct Named {
    #[serde(default, alias = "secretName")]
    name: String,
}

#[cfg(test)]
mod tests {
    use lanyard_api::onepassword::ITEM_NAME;
    use serde_json::{Value, json};

    use super::*;
    use crate::kinds::onepassword::declared_secret;

    fn deployment(own: Value, template: Value) -> Deployment {
        serde_json::from_value(
            json!({"metadata": {"annotations": own}, "spec": {"template": template}}),
        )
        .unwrap()
    }

    #[test]
    fn every_way_to_use_a_secret_counts_and_pull_secrets_do_not() {
        let container = |env: &str, all: &str| {
            json!([{
                "env": [{"value": "plain"}, {"valueFrom": {"fieldRef": {}}}, {"valueFrom": {"secretKeyRef": {"name": env}}}],
                "envFrom": [{"configMapRef": {"name": "no"}}, {"secretRef": {"name": all}}],
            }])
        };
        let template = json!({
            "metadata": {"annotations": {ITEM_NAME: "My Secret"}},
            "spec": {
                "containers": container("a", "b"),
                "initContainers": container("c", "d"),
                "imagePullSecrets": [{"name": "no"}],
                "volumes": [
                    {"emptyDir": {}},
                    {"secret": {"secretName": "e"}},
                    {"projected": {"sources": null}},
                    {"projected": {"sources": [{"configMap": {"name": "no"}}, {"secret": {"name": "f"}}, {"secret": {"name": "g"}}]}},
                ],
            },
        });
        let mut secrets = deployment(json!({}), template).secrets(declared_secret);
        secrets.sort();
        assert_eq!(secrets, ["a", "b", "c", "d", "e", "f", "g", "my-secret"]);
    }
}
