//! Peering beside the secrets module: a peer gets nothing from it, and does not disturb it.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use kube::Api;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_peering::names::PROFILE_MANAGER;
use lanyard_sandbox::Instance;
use serde_json::json;

use super::rig::Pair;
use crate::fleet;
use crate::onepassword::{Account, DB, asking, warned, workload};
use crate::scene::Scene;

/// A slice's user asks for an item, on a provider whose default token is even given that namespace.
pub async fn default_token_is_refused(pair: &Pair<'_>, slice: &str) -> Result<()> {
    let (room, account) = (pair.room(slice), Account::start()?);
    let scope = ["--modules=secrets", "--watch-namespaces", &room.namespace];
    let instance = Instance::install(fleet::binary(), room.cluster, "vaults", &scope).await?;
    let token =
        [("OP_CONNECT_HOST", account.connect.address()), ("OP_CONNECT_TOKEN", &account.token)];
    let operator = instance.spawn(&["--default-token-namespaces", &room.namespace], &token).await?;
    operator.ready().await?;

    let mut deployment = workload(asking(DB, "db"), &[]);
    deployment["metadata"]["name"] = "reader".into();
    deployment["spec"]["replicas"] = 0.into();
    let deployments = Api::<Deployment>::default_namespaced(pair.usable(slice).await?);
    deployments.create(&Default::default(), &serde_json::from_value(deployment)?).await?;
    warned(&room, "reader", "ReconcileError", "peer").await?;
    assert_eq!(room.data("db").await?, None);
    assert_eq!(account.connect.requests(), [""; 0]);
    room.delete::<Deployment>("reader").await
}

#[tokio::test]
async fn a_peers_profile_is_never_selected_for_delivery() -> Result<()> {
    let scene = Scene::shared("peer-profile").await?;
    let east = scene.join(fleet::east().await).await?;
    let provider = json!({
        "metadata": {"labels": {"env": "prod"}},
        "spec": {"clusterManager": {"name": PROFILE_MANAGER}},
    });
    scene.fleet.apply::<ClusterProfile>("provider", provider).await?;
    let operator = scene.run().await?;

    let clusters = scene.deliver().await?.status.unwrap().clusters.unwrap();
    assert_eq!((clusters.selected, clusters.current), (1, 1));
    east.still_has_password("db", 1).await?;
    let explain = ["explain", "syncedsecret/db", "-n", &scene.a.namespace];
    let chain = fleet::cli().run_on(scene.hub, &explain).await?.success()?;
    assert!(chain.contains("/east") && !chain.contains("/provider"), "{chain}");
    scene.finish(operator).await
}
