//! Deployments, StatefulSets and DaemonSets, cut down to how they use Secrets.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1 as apps;
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_api::onepassword::{AUTO_RESTART, ITEM_NAME, LAST_RESTARTED, PREFIX};
use lanyard_runtime::Kind;
use lanyard_runtime::names::is_dns_subdomain;
use serde::Deserialize;

type Annotations = BTreeMap<String, String>;

/// A kind with a pod template.
pub trait Workload: Kind {
    /// Whether it restarts only if an annotation on the workload itself says so.
    const OPTS_IN: bool;

    fn template(&self) -> &Template;

    /// The 1Password annotations that ask for a Secret: the workload's own, or, only if it has
    /// none, its template's.
    fn declaration(&self) -> Annotations {
        let gather = |annotations: &Annotations| -> Annotations {
            let declares =
                |key: &str| key.starts_with(PREFIX) && key != AUTO_RESTART && key != LAST_RESTARTED;
            annotations
                .iter()
                .filter(|(key, _)| declares(key))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        Some(gather(self.annotations()))
            .filter(|own| !own.is_empty())
            .unwrap_or_else(|| gather(&self.template().metadata.annotations))
    }

    /// The name of the Secret that its annotations ask for.
    fn declared_secret(&self) -> Option<String> {
        self.declaration()
            .get(ITEM_NAME)
            .filter(|name| !name.is_empty())
            .map(|name| secret_name(name))
    }

    /// The Secrets whose change its pods would not otherwise act on.
    fn secrets(&self) -> Vec<String> {
        let Pod { containers, init_containers, volumes } = &self.template().spec;
        let containers = || containers.iter().chain(init_containers);
        let variables = containers().flat_map(|it| &it.env).filter_map(|it| it.value_from.as_ref());
        let projected =
            volumes.iter().flat_map(|it| &it.projected).flat_map(|it| it.sources.iter().flatten());
        let references = variables.chain(containers().flat_map(|it| &it.env_from)).chain(projected);
        let named = references
            .filter_map(|it| it.secret.as_ref())
            .chain(volumes.iter().flat_map(|it| &it.secret));
        named.map(|it| it.name.clone()).chain(self.declared_secret()).collect()
    }
}

macro_rules! workloads {
    ($($kind:ident, opts in: $opts_in:literal;)*) => {$(
        #[derive(Clone, Resource, Deserialize)]
        #[resource(inherit = apps::$kind)]
        pub struct $kind {
            pub metadata: ObjectMeta,
            #[serde(default)]
            pub spec: Spec,
        }

        impl Workload for $kind {
            const OPTS_IN: bool = $opts_in;

            fn template(&self) -> &Template {
                &self.spec.template
            }
        }
    )*};
}

workloads! {
    Deployment, opts in: false;
    StatefulSet, opts in: true;
    DaemonSet, opts in: true;
}

#[derive(Clone, Default, Deserialize)]
pub struct Spec {
    pub template: Template,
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
    env_from: Vec<Reference>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Variable {
    value_from: Option<Reference>,
}

#[derive(Clone, Deserialize)]
struct Volume {
    secret: Option<Named>,
    projected: Option<Projected>,
}

#[derive(Clone, Deserialize)]
struct Projected {
    sources: Option<Vec<Reference>>,
}

/// One of several places that may refer to a Secret, each under a name of its own.
#[derive(Clone, Deserialize)]
struct Reference {
    #[serde(alias = "secretRef", alias = "secretKeyRef")]
    secret: Option<Named>,
}

#[derive(Clone, Deserialize)]
struct Named {
    #[serde(default, alias = "secretName")]
    name: String,
}

/// The Secret's name for an `item-name`, which need not be a valid one.
fn secret_name(item_name: &str) -> String {
    if is_dns_subdomain(item_name) {
        return item_name.to_owned();
    }
    let lowered = item_name.to_lowercase();
    let runs = lowered.split(|c: char| !matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'));
    let mut name = runs.filter(|run| !run.is_empty()).collect::<Vec<_>>().join("-");
    name.truncate(253);
    name.trim_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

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
        let mut secrets = deployment(json!({}), template).secrets();
        secrets.sort();
        assert_eq!(secrets, ["a", "b", "c", "d", "e", "f", "g", "my-secret"]);
    }

    #[test]
    fn the_template_declares_only_if_the_workload_does_not() {
        let template = || json!({"metadata": {"annotations": {ITEM_NAME: "inner"}}});
        let cases = [
            (json!({ITEM_NAME: "outer"}), Some("outer")),
            (json!({AUTO_RESTART: "true", "other": "x"}), Some("inner")),
            (json!({"operator.1password.io/inject": "app"}), None),
        ];
        for (own, expected) in cases {
            assert_eq!(deployment(own, template()).declared_secret().as_deref(), expected);
        }
    }

    #[test]
    fn an_item_name_becomes_a_valid_name() {
        for (item_name, name) in
            [("db.v1", "db.v1"), ("My Secret", "my-secret"), ("-A__b!.", "a-b"), ("ключ", "")]
        {
            assert_eq!(secret_name(item_name), name);
        }
    }
}
