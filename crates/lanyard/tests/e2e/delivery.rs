//! The main job: a team's secret reaches its namespace on every granted cluster, and nobody else.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use lanyard_api::lanyard::SecretSource;
use lanyard_api::multicluster::ClusterProfile;
use serde_json::json;

use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::scene::{PROMPTLY, Scene, all_clusters, message, polls};

#[tokio::test]
async fn a_value_reaches_every_cluster_follows_changes_and_is_put_back() -> Result<()> {
    let scene = Scene::shared("main-job").await?;
    let (east, west) =
        (scene.join(fleet::east().await).await?, scene.join(fleet::west().await).await?);
    let operator = scene.run().await?;
    let clusters = scene.deliver().await?.status.unwrap().clusters.unwrap();
    assert_eq!((clusters.selected, clusters.current), (2, 2));
    for place in [&scene.a, &east, &west] {
        place.still_has_password("db", 1).await?;
    }

    scene.rotate(2).await?;
    for place in [&scene.a, &east, &west] {
        place.has_password("db", 2, EVENTUALLY).await?;
    }

    // With no poll due, only a watch can explain a repair.
    scene.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "1h"}})).await?;
    scene.a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;
    for place in [&scene.a, &east, &west] {
        let edits = [
            json!({"stringData": {"password": "edited", "extra": "key"}}),
            json!({"stringData": {"password": "hidden"}, "metadata": {"labels": null}}),
        ];
        for edit in edits {
            place.merge::<Secret>("db", edit).await?;
            place.has_password("db", 2, PROMPTLY).await?;
        }
        place.delete::<Secret>("db").await?;
        place.has_password("db", 2, PROMPTLY).await?;
    }
    scene.finish(operator).await
}

#[tokio::test]
async fn at_rest_and_on_restart_nothing_is_written() -> Result<()> {
    let scene = Scene::shared("rest").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.instance.run(&["--leader-elect"]).await?;
    scene.deliver().await?;
    scene.b.ask("refused", json!({})).await?;
    scene.b.synced("refused", "SourceNotFound", EVENTUALLY).await?;
    crate::access::health(&scene, "east", "Healthy").await?;
    polls(&operator, 1).await?;
    let (writes, copy) = (scene.writes()?, east.secret("db").await?);
    assert!(!writes.is_empty());

    polls(&operator, 2).await?;
    scene.finish(operator).await?;
    let operator = scene.instance.run(&["--health-interval=1s"]).await?;
    polls(&operator, 3).await?;
    assert_eq!(scene.writes()?, writes);
    assert_eq!(east.secret("db").await?.resource_version(), copy.resource_version());
    scene.finish(operator).await
}

#[tokio::test]
async fn a_source_in_another_namespace_needs_a_grant() -> Result<()> {
    let scene = Scene::shared("source-grant").await?;
    let operator = scene.run().await?;
    let through = |namespace: &str, name: &str| json!({"from": [{"sourceRef": {"namespace": namespace, "name": name}, "path": "db"}]});

    scene.b.ask("db", through(&scene.a.namespace, "vault")).await?;
    scene.b.ask("guess", through(&scene.a.namespace, "absent")).await?;
    let present = scene.b.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    let absent = scene.b.synced("guess", "RefNotPermitted", EVENTUALLY).await?;
    assert_eq!(message(&present), message(&absent).replace("absent", "vault"));
    assert!(message(&present).contains("kind: SecretSource, name: vault"), "{}", message(&present));
    assert_eq!(scene.b.data("db").await?, None);

    scene.a.grant(&scene.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    scene.b.has_password("db", 1, PROMPTLY).await?;
    scene.b.synced("guess", "SourceNotFound", PROMPTLY).await?;

    scene.a.withdraw(&scene.b).await?;
    scene.b.synced("db", "RefNotPermitted", PROMPTLY).await?;
    scene.rotate_and_settle(2).await?;
    scene.b.still_has_password("db", 1).await?;

    // An inventory is read although it is not watched. No other namespace is.
    scene.source(&scene.fleet).await?;
    scene.fleet.grant(&scene.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    scene.b.ask("db", through(&scene.fleet.namespace, "vault")).await?;
    scene.b.has_password("db", 2, EVENTUALLY).await?;
    scene.b.ask("guess", through("default", "vault")).await?;
    scene.b.synced("guess", "NamespaceNotWatched", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn clusters_need_a_grant_and_withdrawing_it_deletes_nothing() -> Result<()> {
    let scene = Scene::shared("cluster-grant").await?;
    let (east, west) = (fleet::east().await, fleet::west().await);
    scene.join(east).await?;
    scene.join(west).await?;
    scene.source(&scene.b).await?;
    let (east, west) = (scene.b.on(east), scene.b.on(west));
    let operator = scene.run().await?;
    scene.deliver().await?;

    scene.b.ask("db", json!({"clusters": scene.prod()})).await?;
    scene.b.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    scene.b.has_password("db", 1, EVENTUALLY).await?;
    assert_eq!((east.data("db").await?, west.data("db").await?), (None, None));

    let mut only_east = all_clusters();
    only_east["name"] = "east".into();
    scene.fleet.grant(&scene.b, only_east.clone()).await?;
    east.has_password("db", 1, PROMPTLY).await?;
    let synced = scene.b.synced("db", "Synced", PROMPTLY).await?;
    assert_eq!(synced.status.unwrap().clusters.unwrap().selected, 1);
    assert_eq!(west.data("db").await?, None);

    scene.fleet.grant(&scene.b, all_clusters()).await?;
    west.has_password("db", 1, PROMPTLY).await?;
    scene.fleet.grant(&scene.b, only_east).await?;
    scene
        .b
        .sees("db", PROMPTLY, |it: &lanyard_api::lanyard::SyncedSecret| {
            message(it).contains("no longer updated on 1 cluster")
        })
        .await?;
    scene.rotate(2).await?;
    east.has_password("db", 2, EVENTUALLY).await?;

    scene.fleet.withdraw(&scene.b).await?;
    scene.b.synced("db", "RefNotPermitted", PROMPTLY).await?;
    scene.rotate_and_settle(3).await?;
    scene.b.has_password("db", 3, EVENTUALLY).await?;
    east.still_has_password("db", 2).await?;
    west.still_has_password("db", 1).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_tenants_profile_is_ignored() -> Result<()> {
    let scene = Scene::shared("profiles").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;

    let real = scene.fleet.api::<ClusterProfile>().get("east").await?;
    let own = json!({"metadata": {"labels": {"env": "prod"}}, "spec": real.spec});
    scene.a.apply::<ClusterProfile>("east", own).await?;
    let status = Patch::Merge(json!({"status": real.status}));
    scene.a.api::<ClusterProfile>().patch_status("east", &PatchParams::default(), &status).await?;
    scene.a.ask("own", json!({"clusters": {"namespace": scene.a.namespace}})).await?;
    let refused = scene.a.synced("own", "RefNotPermitted", EVENTUALLY).await?;
    assert!(message(&refused).contains("inventory namespace"), "{}", message(&refused));
    assert_eq!(scene.deliver().await?.status.unwrap().clusters.unwrap().selected, 1);
    assert_eq!(east.data("own").await?, None);

    scene.finish(operator).await
}

#[tokio::test]
async fn a_namespace_that_a_cluster_has_not_bound_is_named_and_then_picked_up() -> Result<()> {
    let scene = Scene::shared("late-team").await?;
    let east = fleet::east().await;
    create_namespaces(east, &[&scene.b.namespace]).await?;
    scene.instance.add_cluster(east, &["--namespaces", &scene.b.namespace]).await?;
    let operator = scene.run().await?;
    scene.fleet.grant(&scene.a, all_clusters()).await?;
    let spec =
        json!({"target": {"local": false}, "clusters": {"namespace": scene.fleet.namespace}});
    scene.a.ask("db", spec).await?;
    let failing = scene.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert!(
        message(&failing).contains("lanyard cluster add east --namespaces late-team-a"),
        "{}",
        message(&failing)
    );

    scene.join(east).await?.has_password("db", 1, EVENTUALLY).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(scene.a.data("db").await?, None, "target.local is false");
    scene.finish(operator).await
}
