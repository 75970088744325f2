//! The version through which a resource is rewritten, and what can change its objects on the way.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, RuleWithOperations,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::{ApiResource, GroupVersionKind};
use lanyard_runtime::{AnyMetadata, Key, Kube};
use serde::Deserialize;
use serde_json::Value;

use crate::cluster::Objects;
use crate::resource::Resource;

/// The core resources that neither a schema nor the API server's own plugins change in an update.
const INERT: [&str; 2] = ["configmaps", "secrets"];

/// How the objects of one resource are rewritten.
pub struct RewriteRoute {
    /// For a custom resource, its storage version: any other would prune by its own schema.
    pub api: ApiResource,
    /// The served versions that objects were stored in before, if no webhook converts them. They
    /// show the fields that the storage version would drop.
    pub older: Vec<ApiResource>,
    /// A version that would be among `older`, but is not served.
    unserved: Option<String>,
    /// Whether anything in this cluster could change an object that is rewritten.
    pub can_change: bool,
    conversion: Option<Strategy>,
}

/// The parts of a CustomResourceDefinition that say how its objects are stored.
#[derive(Deserialize)]
struct Definition {
    spec: Spec,
    status: Status,
}

#[derive(Deserialize)]
struct Spec {
    names: Names,
    versions: Vec<Version>,
    conversion: Conversion,
}

#[derive(Deserialize)]
struct Names {
    kind: String,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    served: bool,
    storage: bool,
}

#[derive(Deserialize)]
struct Conversion {
    strategy: Strategy,
}

/// How a custom resource gets from one version to another.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
enum Strategy {
    /// Its fields stay where they are.
    None,
    Webhook,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    stored_versions: Vec<String>,
}

impl RewriteRoute {
    /// The route to `resource`, unless nothing serves or defines it.
    pub async fn find(objects: &Objects<'_>, resource: &Resource) -> Result<Option<Self>> {
        if let Some(api) = objects.catalog.api(resource)
            && !objects.catalog.is_custom(resource)
        {
            let inert = resource.group.is_empty() && INERT.contains(&resource.plural.as_str());
            let can_change = !inert || is_mutated(objects, resource).await?;
            return Ok(Some(Self {
                api: api.clone(),
                older: Vec::new(),
                unserved: None,
                can_change,
                conversion: None,
            }));
        }
        let definitions = ApiResource::erase::<CustomResourceDefinition>(&());
        let name = Key::cluster_scoped(resource.to_string());
        let get = async |kube: &Kube| kube.get_as::<Definition>(&definitions, &name).await;
        objects
            .servers
            .any(get)
            .await?
            .map(|definition| Self::custom(resource, &definition))
            .transpose()
    }

    fn custom(resource: &Resource, Definition { spec, status }: &Definition) -> Result<Self> {
        let api = |version: &Version| {
            let kind = GroupVersionKind::gvk(&resource.group, &version.name, &spec.names.kind);
            ApiResource::from_gvk_with_plural(&kind, &resource.plural)
        };
        let storage = spec.versions.iter().find(|version| version.storage);
        let storage = storage.with_context(|| format!("{resource} has no storage version"))?;
        ensure!(
            storage.served,
            "{resource} are stored as {0}, which is not served, and rewriting them through another \
             version could drop fields; set `served: true` for {0} in the CustomResourceDefinition \
             {resource}, or leave that resource out",
            storage.name
        );
        let conversion = spec.conversion.strategy;
        let (older, unserved): (Vec<_>, Vec<_>) = (spec.versions.iter())
            .filter(|version| !version.storage && status.stored_versions.contains(&version.name))
            .filter(|_| conversion == Strategy::None)
            .partition(|version| version.served);
        Ok(Self {
            api: api(storage),
            older: older.into_iter().map(api).collect(),
            unserved: unserved.first().map(|version| version.name.clone()),
            can_change: true,
            conversion: Some(conversion),
        })
    }

    /// Refuses the object whose value in etcd is `value` if it may have fields that neither etcd
    /// nor any served version shows, since a rewrite would drop those unnoticed.
    pub fn require_all_fields_visible(&self, resource: &Resource, value: &[u8]) -> Result<()> {
        match &self.unserved {
            Some(version) if self.in_clear(value).is_none() => bail!(
                "it may be stored as {version}, which is not served, so a dropped field would go \
                 unnoticed; set `served: true` for {version} in the CustomResourceDefinition, or \
                 take it out of status.storedVersions if no object is stored in it, or pass \
                 --allow-changes {resource}"
            ),
            _ => Ok(()),
        }
    }

    /// A custom resource as it lies in etcd, if that is in clear and has the shape of the storage
    /// version. It has the fields that the schema has lost, which no read shows.
    pub fn in_clear(&self, value: &[u8]) -> Option<Value> {
        let conversion = self.conversion?;
        let stored: Value = serde_json::from_slice(value).ok()?;
        (conversion == Strategy::None || stored["apiVersion"] == self.api.api_version)
            .then_some(stored)
    }
}

/// Whether a mutating webhook sees updates of the core `resource`, or any mutating policy exists.
async fn is_mutated(objects: &Objects<'_>, resource: &Resource) -> Result<bool> {
    let list = async |kube: &Kube| kube.list::<MutatingWebhookConfiguration>(None, "").await;
    let webhooks = objects
        .servers
        .any(list)
        .await?
        .into_iter()
        .flat_map(|configuration| configuration.webhooks)
        .flatten();
    if webhooks
        .flat_map(|webhook| webhook.rules)
        .flatten()
        .any(|rule| sees_updates(&rule, resource))
    {
        return Ok(true);
    }
    let policies = Resource::new("admissionregistration.k8s.io", "mutatingadmissionpolicies");
    let Some(api) = objects.catalog.api(&policies) else { return Ok(false) };
    let list = async |kube: &Kube| kube.list_as::<AnyMetadata>(api, None, "").await;
    Ok(!objects.servers.any(list).await?.is_empty())
}

fn sees_updates(rule: &RuleWithOperations, resource: &Resource) -> bool {
    let names = |list: &Option<Vec<String>>, wanted: &str| {
        // `secrets/*` takes in the resource itself, too.
        let mut names = list.iter().flatten().map(|name| name.strip_suffix("/*").unwrap_or(name));
        names.any(|name| name == wanted || name == "*")
    };
    names(&rule.operations, "UPDATE")
        && names(&rule.api_groups, &resource.group)
        && names(&rule.resources, &resource.plural)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn route(strategy: &str, served: [bool; 3]) -> Result<RewriteRoute> {
        let versions = ["v1alpha1", "v1beta1", "v1"].into_iter().zip(served);
        let versions = versions
            .map(|(name, served)| json!({"name": name, "served": served, "storage": name == "v1"}));
        let definition = json!({
            "spec": {
                "names": {"kind": "Widget"},
                "versions": Vec::from_iter(versions),
                "conversion": {"strategy": strategy},
            },
            "status": {"storedVersions": ["v1beta1", "v1"]},
        });
        RewriteRoute::custom(
            &Resource::new("example.com", "widgets"),
            &serde_json::from_value(definition)?,
        )
    }

    #[test]
    fn a_custom_resource_goes_through_its_storage_version_or_not_at_all() {
        let beta = br#"{"apiVersion": "example.com/v1beta1"}"#;
        let plain = route("None", [true; 3]).unwrap();
        assert_eq!(plain.api.api_version, "example.com/v1");
        assert_eq!(Vec::from_iter(plain.older.iter().map(|api| &api.version)), ["v1beta1"]);
        assert!(plain.in_clear(beta).is_some() && plain.in_clear(b"k8s:enc:").is_none());

        let converted = route("Webhook", [true; 3]).unwrap();
        assert!(converted.older.is_empty() && converted.in_clear(beta).is_none());

        let error = route("None", [true, true, false]).err().unwrap().to_string();
        assert!(error.contains("widgets.example.com are stored as v1, which is not served"));
    }

    #[test]
    fn an_encrypted_object_is_refused_while_a_stored_version_is_not_served() {
        let (encrypted, clear) = (b"k8s:enc:", br#"{"apiVersion": "example.com/v1beta1"}"#);
        let check = |strategy, served, value: &[u8]| {
            let widgets = Resource::new("example.com", "widgets");
            route(strategy, served).unwrap().require_all_fields_visible(&widgets, value)
        };
        let error = check("None", [true, false, true], encrypted).unwrap_err().to_string();
        assert!(error.contains("may be stored as v1beta1, which is not served"), "{error}");
        assert!(error.contains("set `served: true` for v1beta1"), "{error}");
        assert!(error.ends_with("--allow-changes widgets.example.com"), "{error}");

        // A value in clear shows every field, a webhook converts them, and v1alpha1 stores nothing.
        check("None", [true, false, true], clear).unwrap();
        check("Webhook", [true, false, true], encrypted).unwrap();
        check("None", [false, true, true], encrypted).unwrap();
    }

    #[test]
    fn a_rule_is_matched_with_its_wildcards() {
        for (operation, group, resource, expected) in [
            ("UPDATE", "", "secrets", true),
            ("*", "*", "*", true),
            ("UPDATE", "", "*/*", true),
            ("UPDATE", "", "secrets/*", true),
            ("CREATE", "", "secrets", false),
            ("UPDATE", "apps", "*", false),
            ("UPDATE", "", "pods", false),
        ] {
            let rule =
                json!({"operations": [operation], "apiGroups": [group], "resources": [resource]});
            let matches =
                sees_updates(&serde_json::from_value(rule).unwrap(), &Resource::new("", "secrets"));
            assert_eq!(matches, expected, "{operation} {group} {resource}");
        }
    }
}
