//! The main job: a team's secret reaches its namespace on every granted cluster, and nobody else.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use lanyard_api::lanyard::SecretSource;
use lanyard_api::multicluster::ClusterProfile;
use serde_json::json;

use crate::fixture::{Fixture, PROMPTLY, all_clusters, message, polls};
use crate::fleet::{self, EVENTUALLY, create_namespaces};

#[tokio::test]
async fn a_value_reaches_every_cluster_follows_changes_and_is_put_back() -> Result<()> {
    let fixture = Fixture::shared("main-job").await?;
    let (east, west) =
        (fixture.join(fleet::east().await).await?, fixture.join(fleet::west().await).await?);
    let operator = fixture.run().await?;
    let clusters = fixture.deliver().await?.status.unwrap().clusters.unwrap();
    assert_eq!((clusters.selected, clusters.current), (2, 2));
    for ns in [&fixture.a, &east, &west] {
        ns.still_has_password("db", 1).await?;
    }

    fixture.rotate(2).await?;
    for ns in [&fixture.a, &east, &west] {
        ns.has_password("db", 2, EVENTUALLY).await?;
    }

    // With no poll due, only a watch can explain a repair.
    fixture.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "1h"}})).await?;
    fixture.a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;
    for ns in [&fixture.a, &east, &west] {
        let edits = [
            json!({"stringData": {"password": "edited", "extra": "key"}}),
            json!({"stringData": {"password": "hidden"}, "metadata": {"labels": null}}),
        ];
        for edit in edits {
            ns.merge::<Secret>("db", edit).await?;
            ns.has_password("db", 2, PROMPTLY).await?;
        }
        ns.delete::<Secret>("db").await?;
        ns.has_password("db", 2, PROMPTLY).await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn at_rest_and_on_restart_nothing_is_written() -> Result<()> {
    let fixture = Fixture::shared("rest").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.instance.run(&["--leader-elect"]).await?;
    fixture.deliver().await?;
    fixture.b.ask("refused", json!({})).await?;
    fixture.b.synced("refused", "SourceNotFound", EVENTUALLY).await?;
    crate::access::health(&fixture, "east", "Healthy").await?;
    polls(&operator, 1).await?;
    let (writes, copy) = (fixture.writes()?, east.secret("db").await?);
    assert!(!writes.is_empty());

    polls(&operator, 2).await?;
    fixture.finish(operator).await?;
    let operator = fixture.instance.run(&["--health-interval=1s"]).await?;
    polls(&operator, 3).await?;
    assert_eq!(fixture.writes()?, writes);
    assert_eq!(east.secret("db").await?.resource_version(), copy.resource_version());
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_source_in_another_namespace_needs_a_grant() -> Result<()> {
    let fixture = Fixture::shared("source-grant").await?;
    let operator = fixture.run().await?;
    let through = |namespace: &str, name: &str| json!({"from": [{"sourceRef": {"namespace": namespace, "name": name}, "path": "db"}]});

    fixture.b.ask("db", through(&fixture.a.namespace, "vault")).await?;
    fixture.b.ask("guess", through(&fixture.a.namespace, "absent")).await?;
    let present = fixture.b.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    let absent = fixture.b.synced("guess", "RefNotPermitted", EVENTUALLY).await?;
    assert_eq!(message(&present), message(&absent).replace("absent", "vault"));
    assert!(message(&present).contains("kind: SecretSource, name: vault"), "{}", message(&present));
    assert_eq!(fixture.b.data("db").await?, None);

    fixture.a.grant(&fixture.b, json!({"group": "lanyard.dev", "kind": "SecretSource"})).await?;
    fixture.b.has_password("db", 1, PROMPTLY).await?;
    fixture.b.synced("guess", "SourceNotFound", PROMPTLY).await?;

    fixture.a.withdraw(&fixture.b).await?;
    fixture.b.synced("db", "RefNotPermitted", PROMPTLY).await?;
    fixture.rotate_and_settle(2).await?;
    fixture.b.still_has_password("db", 1).await?;

    // An inventory is read although it is not watched. No other namespace is.
    fixture.source(&fixture.fleet).await?;
    fixture
        .fleet
        .grant(&fixture.b, json!({"group": "lanyard.dev", "kind": "SecretSource"}))
        .await?;
    fixture.b.ask("db", through(&fixture.fleet.namespace, "vault")).await?;
    fixture.b.has_password("db", 2, EVENTUALLY).await?;
    fixture.b.ask("guess", through("default", "vault")).await?;
    fixture.b.synced("guess", "NamespaceNotWatched", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn clusters_need_a_grant_and_withdrawing_it_deletes_nothing() -> Result<()> {
    let fixture = Fixture::shared("cluster-grant").await?;
    let (east, west) = (fleet::east().await, fleet::west().await);
    fixture.join(east).await?;
    fixture.join(west).await?;
    fixture.source(&fixture.b).await?;
    let (east, west) = (fixture.b.on(east), fixture.b.on(west));
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    fixture.b.ask("db", json!({"clusters": fixture.prod()})).await?;
    fixture.b.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    fixture.b.has_password("db", 1, EVENTUALLY).await?;
    assert_eq!((east.data("db").await?, west.data("db").await?), (None, None));

    let mut only_east = all_clusters();
    only_east["name"] = "east".into();
    fixture.fleet.grant(&fixture.b, only_east.clone()).await?;
    east.has_password("db", 1, PROMPTLY).await?;
    let synced = fixture.b.synced("db", "Synced", PROMPTLY).await?;
    assert_eq!(synced.status.unwrap().clusters.unwrap().selected, 1);
    assert_eq!(west.data("db").await?, None);

    fixture.fleet.grant(&fixture.b, all_clusters()).await?;
    west.has_password("db", 1, PROMPTLY).await?;
    fixture.fleet.grant(&fixture.b, only_east).await?;
    fixture
        .b
        .sees("db", PROMPTLY, |synced: &lanyard_api::lanyard::SyncedSecret| {
            message(synced).contains("no longer updated on 1 cluster")
        })
        .await?;
    fixture.rotate(2).await?;
    east.has_password("db", 2, EVENTUALLY).await?;

    fixture.fleet.withdraw(&fixture.b).await?;
    fixture.b.synced("db", "RefNotPermitted", PROMPTLY).await?;
    fixture.rotate_and_settle(3).await?;
    fixture.b.has_password("db", 3, EVENTUALLY).await?;
    east.still_has_password("db", 2).await?;
    west.still_has_password("db", 1).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_tenants_profile_is_ignored() -> Result<()> {
    let fixture = Fixture::shared("profiles").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;

    let real = fixture.fleet.api::<ClusterProfile>().get("east").await?;
    let own = json!({"metadata": {"labels": {"env": "prod"}}, "spec": real.spec});
    fixture.a.apply::<ClusterProfile>("east", own).await?;
    let status = Patch::Merge(json!({"status": real.status}));
    fixture
        .a
        .api::<ClusterProfile>()
        .patch_status("east", &PatchParams::default(), &status)
        .await?;
    fixture.a.ask("own", json!({"clusters": {"namespace": fixture.a.namespace}})).await?;
    let refused = fixture.a.synced("own", "RefNotPermitted", EVENTUALLY).await?;
    assert!(message(&refused).contains("inventory namespace"), "{}", message(&refused));
    assert_eq!(fixture.deliver().await?.status.unwrap().clusters.unwrap().selected, 1);
    assert_eq!(east.data("own").await?, None);

    fixture.finish(operator).await
}

#[tokio::test]
async fn a_namespace_that_a_cluster_has_not_bound_is_named_and_then_picked_up() -> Result<()> {
    let fixture = Fixture::shared("late-team").await?;
    let east = fleet::east().await;
    create_namespaces(east, &[&fixture.b.namespace]).await?;
    fixture.instance.add_cluster(east, &["--namespaces", &fixture.b.namespace]).await?;
    let operator = fixture.run().await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    let spec =
        json!({"target": {"local": false}, "clusters": {"namespace": fixture.fleet.namespace}});
    fixture.a.ask("db", spec).await?;
    let failing = fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert!(
        message(&failing).contains("lanyard cluster add east --namespaces late-team-a"),
        "{}",
        message(&failing)
    );

    fixture.join(east).await?.has_password("db", 1, EVENTUALLY).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(fixture.a.data("db").await?, None, "target.local is false");
    fixture.finish(operator).await
}
