//! Server-side apply of YAML manifests.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::core::{PartialObjectMeta, TypeMeta};
use kube::discovery::{Scope, pinned_kind};
use kube::{Api, Client};
use serde::Deserialize;
use serde_json::Value;

use super::authorizer;
use crate::wait;

const FIELD_MANAGER: &str = "lanyard-sandbox";
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(15);

/// Applies each document in order, then waits until the CRDs and the RBAC among them take effect.
pub(super) async fn apply(client: &Client, yaml: &str) -> Result<()> {
    // Kubernetes reads `0644` as octal.
    let options = serde_saphyr::options! { legacy_octal_numbers: true };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(yaml, options)
        .context("the manifest is not valid YAML")?;
    let (mut definitions, mut has_rbac) = (Vec::new(), false);
    for document in documents.iter().filter(|document| !document.is_null()) {
        let target = Target::of(document)?;
        apply_one(client, &target, document)
            .await
            .with_context(|| format!("cannot apply {} {}", target.kind.kind, target.name))?;
        has_rbac |= target.kind.group == authorizer::GROUP;
        if target.kind.kind == "CustomResourceDefinition" {
            definitions.push(target.name);
        }
    }
    for name in definitions {
        established(client, &name).await?;
    }
    if has_rbac {
        authorizer::synced(client).await?;
    }
    Ok(())
}

/// The object that a document describes.
struct Target {
    kind: GroupVersionKind,
    namespace: Option<String>,
    name: String,
}

impl Target {
    fn of(document: &Value) -> Result<Self> {
        let types = TypeMeta::deserialize(document).context("a document has no type")?;
        let metadata = PartialObjectMeta::<DynamicObject>::deserialize(document)
            .with_context(|| format!("a {} has invalid metadata", types.kind))?
            .metadata;
        let unnamed = || format!("a {} has no metadata.name", types.kind);
        Ok(Self {
            kind: GroupVersionKind::try_from(&types)?,
            namespace: metadata.namespace,
            name: metadata.name.with_context(unnamed)?,
        })
    }
}

async fn apply_one(client: &Client, target: &Target, document: &Value) -> Result<()> {
    // Discovery lags behind a CRD that was just created.
    let discover = || async { Ok(pinned_kind(client, &target.kind).await?) };
    let (resource, capabilities) =
        wait::until_send("its kind to be served", DISCOVERY_TIMEOUT, discover).await?;
    let api: Api<DynamicObject> = match capabilities.scope {
        Scope::Cluster => Api::all_with(client.clone(), &resource),
        Scope::Namespaced => {
            let namespace = target.namespace.as_deref().unwrap_or("default");
            Api::namespaced_with(client.clone(), namespace, &resource)
        }
    };
    let params = PatchParams::apply(FIELD_MANAGER).force();
    api.patch(&target.name, &params, &Patch::Apply(document)).await?;
    Ok(())
}

async fn established(client: &Client, name: &str) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    wait::until_send(&format!("the CRD {name}"), DISCOVERY_TIMEOUT, || async {
        let status = api.get(name).await?.status.unwrap_or_default();
        let conditions = status.conditions.unwrap_or_default();
        let established = conditions
            .iter()
            .any(|condition| condition.type_ == "Established" && condition.status == "True");
        ensure!(established, "it is not established: {conditions:?}");
        Ok(())
    })
    .await
}
