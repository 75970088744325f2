//! Peering beside the secrets module: a peer gets nothing from it, and does not disturb it.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::Api;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_peering::names::PROFILE_MANAGER;
use lanyard_sandbox::Instance;
use serde_json::json;

use super::rig::Pair;
use crate::fixture::Fixture;
use crate::fleet;
use crate::onepassword::{Account, DB, asking, warned, workload};

/// A slice's user asks for an item, on a provider whose default token is even given that namespace.
pub async fn default_token_is_refused(pair: &Pair<'_>, slice: &str) -> Result<()> {
    let (slice_ns, account) = (pair.slice_namespace(slice), Account::start()?);
    let scope = ["--modules=secrets", "--watch-namespaces", &slice_ns.namespace];
    let instance = Instance::install(fleet::binary(), slice_ns.cluster, "vaults", &scope).await?;
    let token =
        [("OP_CONNECT_HOST", account.connect.address()), ("OP_CONNECT_TOKEN", &account.token)];
    let operator =
        instance.spawn(&["--default-token-namespaces", &slice_ns.namespace], &token).await?;
    operator.ready().await?;

    let mut deployment = workload(asking(DB, "db"), &[]);
    deployment["metadata"]["name"] = "reader".into();
    deployment["spec"]["replicas"] = 0.into();
    let deployments = Api::<Deployment>::default_namespaced(pair.usable(slice).await?);
    deployments.create(&Default::default(), &serde_json::from_value(deployment)?).await?;
    warned(&slice_ns, "reader", "ReconcileError", "peer").await?;
    assert_eq!(slice_ns.data("db").await?, None);
    assert_eq!(account.connect.requests(), [""; 0]);
    slice_ns.delete::<Deployment>("reader").await
}

#[tokio::test]
async fn a_peers_profile_is_never_selected_for_delivery() -> Result<()> {
    let fixture = Fixture::shared("peer-profile").await?;
    let east = fixture.join(fleet::east().await).await?;
    let provider = json!({
        "metadata": {"labels": {"env": "prod"}},
        "spec": {"clusterManager": {"name": PROFILE_MANAGER}},
    });
    fixture.fleet.apply::<ClusterProfile>("provider", provider).await?;
    let operator = fixture.run().await?;

    let clusters = fixture.deliver().await?.status.unwrap().clusters.unwrap();
    assert_eq!((clusters.selected, clusters.current), (1, 1));
    east.still_has_password("db", 1).await?;
    let explain = ["explain", "syncedsecret/db", "-n", &fixture.a.namespace];
    let chain = fleet::cli().run_on(fixture.hub, &explain).await?.success()?;
    assert!(chain.contains("/east") && !chain.contains("/provider"), "{chain}");
    fixture.finish(operator).await
}
