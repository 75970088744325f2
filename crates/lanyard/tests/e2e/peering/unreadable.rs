//! Objects that the operators cannot decode, as after a later version has widened a CRD.

use anyhow::{Context, Result};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ResourceQuota, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use lanyard_api::liqo::{Identity, ResourceSlice, Tenant, Verdict};
use lanyard_peering::crypto::{KeyPair, KeyType, Subject};
use lanyard_peering::names::{self, CONTROL_PLANE_BINDING, SLICE_OBJECTS};
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::json;

use super::objects::{copy, label, slice_secret, told, verdicts};
use super::rig::{CONSUMER, CREDENTIAL, PROVIDER, Pair};
use crate::fleet::commands::kubectl;
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

const OTHER: &str = "other";

/// With the slice `one` granted, each kind in turn becomes unreadable and is corrected again.
pub async fn nothing_is_closed(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    let other = TestNamespace::new(there.cluster, &names::tenant_namespace(OTHER));
    label(&other, OTHER).await?;
    let spec = json!({"clusterID": OTHER, "authzPolicy": "TolerateNoHandshake"});
    let metadata = json!({"annotations": {names::PEER_USER: "others-user"}});
    other.apply::<Tenant>(OTHER, json!({"metadata": metadata, "spec": spec})).await?;
    let before = access(pair).await?;

    open_schema(there.cluster, "tenants").await?;
    patch(there, "tenant", CONSUMER, r#"{"tenantCondition":"Suspended"}"#).await?;
    told(there, CONSUMER, "Unreadable", "spec.tenantCondition").await?;
    is_served(&other, "first").await?;
    assert_eq!(access(pair).await?, before);
    status(pair, OTHER).await?.success()?;
    let exit = status(pair, CONSUMER).await?;
    assert!(exit.code == Some(1) && exit.stdout.contains("cannot be decoded"), "{exit:?}");
    patch(there, "tenant", CONSUMER, r#"{"tenantCondition":"Active"}"#).await?;

    // The consumer copies a spec without decoding it, so it is the provider that cannot.
    for cluster in [there.cluster, here.cluster] {
        open_schema(cluster, "resourceslices").await?;
    }
    patch(here, "rslice", "one", r#"{"resources":{"pods":[1]}}"#).await?;
    told(there, "one", "Unreadable", "spec.resources.pods").await?;
    wait::until("the provider's verdict on the consumer", EVENTUALLY, async || {
        let get =
            format!("get rslice one -n {} -o jsonpath={{.status.conditions}}", here.namespace);
        let conditions = kubectl(here.cluster, &get).await?;
        conditions.find("cannot be decoded").and(conditions.find("keeps")).context(conditions)
    })
    .await?;
    is_served(&other, "second").await?;
    pair.ask("beside", json!({"cpu": "1"})).await?;
    pair.granted("beside", "1").await?;
    assert_eq!(access(pair).await?, before);
    pair.usable("one").await?;
    patch(here, "rslice", "one", r#"{"resources":{"pods":null}}"#).await?;
    pair.granted("one", "1").await?;

    open_schema(here.cluster, "identities").await?;
    let identity = names::control_plane_identity(PROVIDER);
    patch(here, "identity", &identity, r#"{"type":"Gateway"}"#).await?;
    told(here, &identity, "Unreadable", "spec.type").await?;
    here.delete::<ResourceSlice>("beside").await?;
    pair.slice_namespace("beside").lacks::<RoleBinding>(SLICE_OBJECTS, EVENTUALLY).await?;
    patch(here, "identity", &identity, r#"{"type":"ControlPlane"}"#).await?;
    assert_eq!(access(pair).await?, before);

    // A consumer cannot hold on to a slice by making it unreadable.
    patch(&other, "rslice", "first", r#"{"resources":{"pods":[1]}}"#).await?;
    told(&other, "first", "Unreadable", "spec.resources.pods").await?;
    patch(&other, "tenant", OTHER, r#"{"tenantCondition":"Drained"}"#).await?;
    let slice_ns = TestNamespace::new(other.cluster, &names::slice_namespace(OTHER, "first"));
    slice_ns.lacks::<RoleBinding>(SLICE_OBJECTS, EVENTUALLY).await?;
    other.lacks::<ResourceSlice>("first", EVENTUALLY).await
}

/// Has the CRD of `plural` accept any spec.
async fn open_schema(cluster: &Cluster, plural: &str) -> Result<()> {
    let patch = json!([{
        "op": "replace",
        "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec",
        "value": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }]);
    let line = format!("patch crd {plural}.authentication.liqo.io --type json -p {patch}");
    kubectl(cluster, &line).await.map(drop)
}

/// Merges into a spec, once the API server has taken in the CRD that accepts it.
async fn patch(ns: &TestNamespace<'_>, kind: &str, name: &str, spec: &str) -> Result<()> {
    let namespace = &ns.namespace;
    let line = format!(r#"patch {kind} {name} -n {namespace} --type merge -p {{"spec":{spec}}}"#);
    wait::until(&line, EVENTUALLY, async || kubectl(ns.cluster, &line).await.map(drop)).await
}

/// Has another consumer ask for a slice, and waits until that is granted.
async fn is_served(other: &TestNamespace<'_>, slice: &str) -> Result<()> {
    let csr = KeyPair::generate(KeyType::default())
        .and_then(|keys| keys.request(&Subject::slice(OTHER, slice)))
        .map_err(anyhow::Error::msg)?;
    let spec = json!({"consumerClusterID": OTHER, "csr": ByteString(csr)});
    other.apply::<ResourceSlice>(slice, json!({"metadata": copy(OTHER), "spec": spec})).await?;
    let granted = |slice: &ResourceSlice| verdicts(slice) == [Some(Verdict::Accepted); 2];
    other.sees(slice, EVENTUALLY, granted).await.map(drop)
}

/// All that the slice `one` needs, in a form that a deletion or a change would alter.
async fn access(pair: &Pair<'_>) -> Result<Vec<Option<String>>> {
    let (here, there, slice_ns) =
        (&pair.consumer.ns, &pair.provider.ns, pair.slice_namespace("one"));
    let quota = slice_ns.api::<ResourceQuota>().get(SLICE_OBJECTS).await?;
    Ok(vec![
        there.api::<RoleBinding>().get(CONTROL_PLANE_BINDING).await?.resource_version(),
        there.api::<ResourceSlice>().get_metadata("one").await?.uid(),
        slice_ns.api::<RoleBinding>().get(SLICE_OBJECTS).await?.resource_version(),
        Some(json!(quota.spec).to_string()),
        here.api::<Identity>().get(&names::slice_identity("one")).await?.resource_version(),
        here.api::<Secret>().get(&slice_secret("one")).await?.resource_version(),
        here.api::<Secret>().get(CREDENTIAL).await?.resource_version(),
    ])
}

async fn status(pair: &Pair<'_>, peer: &str) -> Result<Exit> {
    let args = ["peering", "status", peer, "-n", pair.provider.instance.namespace()];
    fleet::cli().run_on(pair.provider.ns.cluster, &args).await
}
