//! A peering with no handshake, under Liqo's own CRDs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, ResourceExt};
use lanyard_api::liqo::{OFFLOADING_GROUP, ResourceSlice, Tenant};
use lanyard_peering::names::{self, PEER, SLICE_OBJECTS};
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::json;

use super::objects::{bind, copy, credential, has, label, locked_out, original, told};
use super::rig::{CONSUMER, PROVIDER, Pair, clusters};
use crate::fleet::commands::kubectl;
use crate::fleet::{EVENTUALLY, upstream_path};
use crate::test_namespace::TestNamespace;

const SECRET: &str = "from-git";

#[tokio::test]
async fn manifests_converge_in_reverse_order_and_outlive_their_credential() -> Result<()> {
    let Some(crds) = upstream_path("crds") else { return Ok(()) };
    let clusters = clusters(|builder| builder).await?;
    let watched = format!("--watch-namespaces={}", names::tenant_namespace(PROVIDER));
    let mut pair = Pair::install(&clusters, &[&watched, "--rbac-scope=namespaces"]).await?;
    futures::try_join!(
        adopt(&clusters.0, &crds, "identities"),
        adopt(&clusters.1, &crds, "tenants")
    )?;
    futures::try_join!(pair.consumer.start(&[]), pair.provider.start(&[]))?;
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);

    // Each step is seen to be stuck before the next is taken.
    pair.ask("one", json!({"cpu": "1"})).await?;
    told(here, "one", "InvalidTenant", "no tenant namespace").await?;
    label(here, PROVIDER).await?;
    told(here, "one", "CredentialUnavailable", "no usable credential").await?;
    let old = account(there.cluster, "old").await?;
    here.apply::<Secret>(SECRET, credential(&old)).await?;
    told(here, SECRET, "Forbidden", "not bound yet").await?;
    let spec = json!({"clusterID": CONSUMER, "authzPolicy": "TolerateNoHandshake"});
    there.apply::<Tenant>("any", json!({"spec": spec})).await?;
    told(there, "any", "InvalidTenant", "no tenant namespace").await?;
    bind(there, "old", "system:serviceaccount:default:old").await?;
    told(there, "one", "InvalidTenant", "admitted no Tenant").await?;
    label(there, CONSUMER).await?;

    pair.granted("one", "1").await?;
    pair.assert_confined("one").await?;
    pair.health("Healthy").await?;
    let tenant = there.api::<Tenant>().get("any").await?;
    assert_eq!(names::label(&tenant, PEER), Some(CONSUMER));
    assert_eq!(json!(tenant.status), json!({"tenantNamespace": there.namespace}));

    namespace_map(&pair).await.context("with a NamespaceMap")?;
    rotation(&pair, &old).await.context("with a new credential")?;
    stray(&pair).await.context("with a stray copy")?;

    // These CRDs let an ID be changed in two steps.
    for id in [None, Some("another")] {
        there.merge::<Tenant>("any", json!({"spec": {"clusterID": id}})).await?;
    }
    told(there, "any", "InvalidTenant", "spec.clusterID").await?;
    pair.denied("one", "admitted no Tenant").await?;
    assert!(!has::<RoleBinding>(&pair.slice_namespace("one"), SLICE_OBJECTS).await?);
    pair.finish().await
}

/// Puts Liqo's CRDs in the place of ours. One of them is only on this side.
async fn adopt(cluster: &Cluster, crds: &Path, own: &str) -> Result<()> {
    let mut replace = cluster.kubectl(["replace"]);
    for plural in [own, "resourceslices", "renews"] {
        replace.arg("-f").arg(crds.join(format!("authentication.liqo.io_{plural}.yaml")));
    }
    Exit::of(replace).await?.success()?;
    let maps = std::fs::read_to_string(crds.join("offloading.liqo.io_namespacemaps.yaml"))?;
    cluster.apply(&maps).await
}

/// The kubeconfig of a new ServiceAccount.
async fn account(cluster: &Cluster, name: &str) -> Result<String> {
    TestNamespace::new(cluster, "default").apply::<ServiceAccount>(name, json!({})).await?;
    Ok(std::fs::read_to_string(cluster.service_account_kubeconfig("default", name).await?)?)
}

async fn namespace_map(pair: &Pair<'_>) -> Result<()> {
    let kind = GroupVersionKind::gvk(OFFLOADING_GROUP, "v1beta1", "NamespaceMap");
    let kind = ApiResource::from_gvk(&kind);
    let [here, there] = [&pair.consumer.ns, &pair.provider.ns].map(|ns| {
        let client = ns.cluster.client().unwrap();
        Api::<DynamicObject>::namespaced_with(client, &ns.namespace, &kind)
    });
    let spec = json!({"desiredMapping": {"a": "b"}});
    let mut map = json!({
        "apiVersion": kind.api_version, "kind": kind.kind, "metadata": original(), "spec": spec,
    });
    map["metadata"]["name"] = "map".into();
    here.patch("map", &PatchParams::apply("test"), &Patch::Apply(map)).await?;
    let sent = wait::until("its copy", EVENTUALLY, async || Ok(there.get("map").await?)).await?;
    assert_eq!(sent.data["spec"], spec);
    let mut labels = copy(CONSUMER)["labels"].take();
    labels[names::REMOTE_ID] = PROVIDER.into();
    assert_eq!(json!(sent.labels()), labels);

    let status = json!({"currentMapping": {"a": {"phase": "Accepted", "remoteNamespace": "b"}}});
    there
        .patch_status("map", &Default::default(), &Patch::Merge(json!({"status": status})))
        .await?;
    wait::until("its status", EVENTUALLY, async || {
        let found = here.get("map").await?;
        ensure!(found.data["status"] == status, "{found:?}");
        Ok(())
    })
    .await
}

async fn rotation(pair: &Pair<'_>, old: &str) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    let before = uids(pair).await?;
    assert!(before.len() >= 10, "{before:?}");
    bind(there, "new", "system:serviceaccount:default:new").await?;
    here.apply::<Secret>(SECRET, credential(&account(there.cluster, "new").await?)).await?;
    there.delete::<RoleBinding>("old").await?;
    let revoked = Cluster::client_from(old.as_bytes()).await?;
    locked_out::<ResourceSlice>(&revoked, &there.namespace).await?;
    TestNamespace::new(there.cluster, "default").delete::<ServiceAccount>("old").await?;

    pair.ask("one", json!({"cpu": "2"})).await?;
    pair.granted("one", "2").await?;
    assert_eq!(uids(pair).await?, before);
    Ok(())
}

/// Every object of the peering, on both sides, but for the bindings of its credentials.
async fn uids(pair: &Pair<'_>) -> Result<BTreeMap<String, String>> {
    let both = "resourceslices.authentication.liqo.io,namespacemaps,secrets";
    let mut uids = BTreeMap::new();
    for (ns, kinds) in [
        (&pair.consumer.ns, format!("{both},identities")),
        (&pair.provider.ns, format!("{both},tenants")),
        (&pair.slice_namespace("one"), "resourcequotas,rolebindings,pods".into()),
    ] {
        let columns = "custom-columns=UID:.metadata.uid,KIND:.kind,NAME:.metadata.name";
        let line = format!("get {kinds} -n {} --no-headers -o {columns}", ns.namespace);
        let table = kubectl(ns.cluster, &line).await?;
        let rows = table.lines().filter_map(|row| row.split_once(' '));
        uids.extend(rows.map(|(uid, what)| (uid.to_owned(), what.to_owned())));
    }
    Ok(uids)
}

async fn stray(pair: &Pair<'_>) -> Result<()> {
    let (here, there) = (&pair.consumer.ns, &pair.provider.ns);
    let forgotten = json!({"metadata": copy(CONSUMER), "spec": {"consumerClusterID": CONSUMER}});
    let made = there.apply::<ResourceSlice>("forgotten", forgotten).await?;
    told(here, SECRET, "UnrecordedCopy", "ResourceSlice forgotten").await?;
    // A recorded copy comes and goes beside it.
    pair.ask("brief", json!({"cpu": "1"})).await?;
    pair.granted("brief", "1").await?;
    here.delete::<ResourceSlice>("brief").await?;
    there.lacks::<ResourceSlice>("brief", EVENTUALLY).await?;
    assert_eq!(there.api::<ResourceSlice>().get("forgotten").await?.uid(), made.uid());
    Ok(())
}
