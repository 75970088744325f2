//! `lanyard cluster remove --purge`, against a running operator.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_api::multicluster::ClusterProfile;
use serde_json::json;

use crate::fleet::{self, EVENTUALLY};
use crate::place::Place;
use crate::scene::Scene;

#[tokio::test]
async fn only_this_instances_copies_on_that_cluster_go() -> Result<()> {
    let scene = Scene::shared("cl-purge").await?;
    let (east, west) = tokio::join!(fleet::east(), fleet::west());
    let (leaving, staying) = (scene.join(east).await?, scene.join(west).await?);
    let operator = scene.run().await?;
    scene.deliver().await?;

    let copy = leaving.secret("db").await?;
    let mut anothers = copy.annotations().clone();
    anothers
        .insert("lanyard.dev/owner".into(), "other-hub/cl-purge/SyncedSecret/cl-purge-a/db".into());
    let spared = [
        ("plain", json!({})),
        ("labelled", json!({"labels": copy.labels()})),
        ("anothers", json!({"labels": copy.labels(), "annotations": anothers})),
    ];
    for (name, metadata) in &spared {
        leaving.apply::<Secret>(name, json!({"metadata": metadata})).await?;
    }

    let output =
        scene.instance.admin(&["cluster", "remove", "east", "--purge"]).await?.success()?;
    assert!(
        output.contains("Deleted the copy cl-purge-a/db") && !output.contains("stay there"),
        "{output}"
    );
    scene.rotate(2).await?;
    staying.has_password("db", 2, EVENTUALLY).await?;
    assert_eq!(leaving.data("db").await?, None);
    for (name, _) in spared {
        assert!(leaving.data(name).await?.is_some(), "{name}");
    }
    assert!(scene.fleet.api::<ClusterProfile>().get_opt("east").await?.is_none());
    let own = Place::new(scene.hub, scene.instance.namespace());
    let record = own.api::<DeliveryRecord>().get("cl-purge-a.db").await?;
    assert_eq!(Vec::from_iter(record.spec.copies.iter().map(|it| &it.cluster)), ["west"]);
    scene.finish(operator).await
}
