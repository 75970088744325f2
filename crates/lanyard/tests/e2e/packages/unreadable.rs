//! Objects that the operator cannot decode. The API server takes 1.0000000001 for an integer.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::Patch;
use kube::core::DeserializeGuard;
use kube::{Api, ResourceExt};
use lanyard_api::condition::READY;
use lanyard_api::porch::{PackageVariant, PackageVariantSet, Repository};
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::drafts::approving;
use super::rig::{PLAIN, Rig, all, all_repositories, current, grant, has, overlay, says, variant};
use crate::fleet::EVENTUALLY;
use crate::fleet::commands::{assert_refused, kubectl};
use crate::test_namespace::{Namespaced, TestNamespace};

const UNREADABLE: f64 = 1.000_000_000_1;

#[tokio::test]
async fn an_unreadable_object_removes_nothing_and_stops_no_other_tenant() -> Result<()> {
    let rig = Rig::new("pk-unreadable").await?;
    let (a, b, fleet) = (&rig.a, &rig.b, &rig.fleet);
    rig.blueprints(fleet, PLAIN).await?;
    let open = json!({"writableFrom": [a.namespace, b.namespace]});
    let (edge, own) =
        (rig.repository(fleet, "edge", open).await?, rig.repository(a, "own", json!({})).await?);
    for tenant in [a, b] {
        grant(fleet, tenant, &[all_repositories()]).await?;
    }
    let inventory = json!({"namespace": fleet.namespace});
    let shared = json!({"upstream": inventory, "downstream": inventory});
    variant(a, "shop", overlay(shared.clone(), approving("initial"))).await?;
    let upstream = json!({"namespace": fleet.namespace, "repo": "blueprints", "package": "web", "revision": 1});
    let target = json!({"repositorySelector": {}, "template": {}});
    let spec = json!({"spec": {"upstream": upstream, "targets": [target]}});
    a.apply::<PackageVariantSet>("all", spec).await?;
    let operator = rig.run().await?;
    says(a, "shop", "NoErrors", "at shop/v1").await?;
    current(a, "all-own-web").await?;
    let state = async || {
        let mut refs = edge.refs()?;
        refs.retain(|name, _| !name.contains("/of-b-"));
        let variants = all::<DeserializeGuard<PackageVariant>>(a).await?;
        let variants = variants.iter().map(|variant| (variant.uid(), variant.finalizers().len()));
        anyhow::Ok((refs, own.refs()?, Vec::from_iter(variants)))
    };
    let before = state().await?;
    let other_tenant_is_served = async |name| {
        variant(b, name, shared.clone()).await?;
        current(b, name).await
    };

    for name in ["shop", "all-own-web"] {
        set_revision::<PackageVariant>(a, name, UNREADABLE.into()).await?;
        is_unreadable(a, "packagevariant", name).await?;
    }
    has::<PackageVariantSet>(a, "all", READY, "Unreadable", "all-own-web").await?;
    other_tenant_is_served("of-b-1").await?;
    let rival = json!({"downstream": {"package": "shop"}, "adoptionPolicy": "adoptExisting"});
    variant(b, "rival", overlay(shared.clone(), rival)).await?;
    says(b, "rival", "Error", "belongs to").await?;
    assert_refused(&rig.package(a, &["list"]).await?, 1, "shop: it cannot be decoded");
    assert_eq!(state().await?, before);
    for name in ["shop", "all-own-web"] {
        set_revision::<PackageVariant>(a, name, 1.into()).await?;
        current(a, name).await?;
    }

    set_revision::<PackageVariantSet>(a, "all", UNREADABLE.into()).await?;
    is_unreadable(a, "packagevariantset", "all").await?;
    other_tenant_is_served("of-b-2").await?;
    assert_eq!(state().await?, before);
    set_revision::<PackageVariantSet>(a, "all", 1.into()).await?;
    has::<PackageVariantSet>(a, "all", READY, "Reconciled", "").await?;

    let count = async |count: Value| {
        let patch = Patch::Merge(json!({"status": {"packageCount": count}}));
        a.api::<DeserializeGuard<Repository>>()
            .patch_status("own", &Default::default(), &patch)
            .await
    };
    count(UNREADABLE.into()).await?;
    is_unreadable(a, "repository", "own").await?;
    says(a, "all-own-web", "Unreadable", "status.packageCount").await?;
    has::<PackageVariantSet>(a, "all", READY, "Unreadable", "status.packageCount").await?;
    other_tenant_is_served("of-b-3").await?;
    assert_eq!(state().await?, before);
    count(0.into()).await?;
    current(a, "all-own-web").await?;
    assert_eq!(state().await?, before);

    // Its finalizer gives way to its namespace's deletion, as any variant's does.
    set_revision::<PackageVariant>(b, "of-b-1", UNREADABLE.into()).await?;
    is_unreadable(b, "packagevariant", "of-b-1").await?;
    let namespaces = Api::<Namespace>::all(rig.hub.client()?);
    namespaces.delete(&b.namespace, &Default::default()).await?;
    b.lacks::<DeserializeGuard<PackageVariant>>("of-b-1", EVENTUALLY).await?;
    rig.finish(operator).await
}

async fn set_revision<K: Namespaced>(
    ns: &TestNamespace<'_>,
    name: &str,
    revision: Value,
) -> Result<()> {
    let patch = json!({"spec": {"upstream": {"revision": revision}}});
    ns.merge::<DeserializeGuard<K>>(name, patch).await.map(drop)
}

async fn is_unreadable(ns: &TestNamespace<'_>, kind: &str, name: &str) -> Result<()> {
    let ready = r#"jsonpath={.status.conditions[?(@.type=="Ready")].reason}"#;
    let get = format!("get {kind} {name} -n {} -o {ready}", ns.namespace);
    wait::until(&get, EVENTUALLY, async || {
        let reason = kubectl(ns.cluster, &get).await?;
        ensure!(reason == "Unreadable", "the reason is {reason}");
        Ok(())
    })
    .await
}
