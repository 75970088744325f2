//! Selectors, labels and profiles that go wrong.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use lanyard_api::lanyard::{DeliveryRecord, PendingRemoval, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use serde_json::{Value, json};

use crate::access::{health, profile, publish};
use crate::explain::{blames, whole};
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::warned;
use crate::scene::{Scene, message, shows};

fn env(value: &str) -> Value {
    json!({"metadata": {"labels": {"env": value}}})
}

/// Waits until team a's `db` lists `count` pending removals.
async fn pending(scene: &Scene<'_>, count: usize) -> Result<Vec<PendingRemoval>> {
    let listed = |it: &SyncedSecret| it.status.clone().unwrap_or_default().pending_removal;
    Ok(listed(&scene.a.sees("db", EVENTUALLY, |it| listed(it).len() == count).await?))
}

/// Waits until the record of team a's `db` lists just `clusters`.
async fn records(scene: &Scene<'_>, clusters: &[&str]) -> Result<()> {
    let lists = |it: &DeliveryRecord| it.spec.copies.iter().map(|copy| &copy.cluster).eq(clusters);
    scene.own().sees(&format!("{}.db", scene.a.namespace), EVENTUALLY, lists).await.map(drop)
}

#[tokio::test]
async fn a_selector_typo_removes_nothing_whatever_the_delay_and_says_why() -> Result<()> {
    let scene = Scene::shared("typo").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    let before = (scene.a.secret("db").await?, east.secret("db").await?);

    let mut typo = scene.prod();
    typo["selector"]["matchLabels"]["env"] = "production".into();
    scene.a.ask("db", json!({"clusters": typo})).await?;
    let failing = scene.a.synced("db", "NoClusterSelected", EVENTUALLY).await?;
    assert!(message(&failing).contains("env=prod"), "{}", message(&failing));
    blames(&scene.a, "syncedsecret/db", "The selection", "env=prod").await?;

    let target = json!({"local": false, "removalDelay": "0s"});
    scene.a.ask("db", json!({"target": target, "clusters": typo})).await?;
    let failing = scene.a.synced("db", "NoClusterSelected", EVENTUALLY).await?;
    assert_eq!(failing.status.unwrap().pending_removal, []);
    crate::scene::polls(&operator, 3).await?;

    // Nor does a spec that is refused.
    scene.a.ask("db", json!({"target": target})).await?;
    let refused = scene.a.synced("db", "InvalidSpec", EVENTUALLY).await?;
    assert_eq!(refused.status.unwrap().pending_removal, []);
    crate::scene::polls(&operator, 3).await?;

    scene.deliver().await?;
    assert_eq!((scene.a.secret("db").await?, east.secret("db").await?), before);
    scene.finish(operator).await
}

#[tokio::test]
async fn a_deselected_copy_stays_for_its_delay_and_returns_with_no_write() -> Result<()> {
    let scene = Scene::shared("delay").await?;
    scene.join(fleet::east().await).await?;
    let west = scene.join(fleet::west().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    health(&scene, "west", "Healthy").await?;
    let (before, began) = (west.secret("db").await?, Timestamp::now());

    scene.fleet.merge::<ClusterProfile>("west", env("test")).await?;
    let listed = pending(&scene, 1).await?;
    let hour = SignedDuration::from_hours(1);
    assert_eq!((listed[0].cluster.as_deref(), &*listed[0].secret), (Some("west"), "db"));
    assert!(
        (began + hour..Timestamp::now() + hour + SignedDuration::from_secs(1))
            .contains(&listed[0].remove_at.0)
    );
    warned(&scene.a, "db", "RemovalScheduled", "no longer wanted on west").await?;
    assert!(whole(&scene.a, "syncedsecret/db").await?.contains("Secret db on west"));

    // A restart neither hurries nor postpones it.
    operator.process.kill()?;
    let operator = scene.run().await?;
    let target = json!({"labels": {"answered": "yes"}});
    scene.a.ask("other", json!({"target": target, "clusters": scene.prod()})).await?;
    scene.a.synced("other", "Synced", EVENTUALLY).await?;
    assert_eq!(pending(&scene, 1).await?, listed);

    scene.fleet.merge::<ClusterProfile>("west", env("prod")).await?;
    pending(&scene, 0).await?;
    assert_eq!(west.secret("db").await?, before);

    // A copy that waits is not updated, and neither is the hub's Secret.
    scene.fleet.merge::<ClusterProfile>("west", env("test")).await?;
    scene.a.ask("db", json!({"target": {"local": false}, "clusters": scene.prod()})).await?;
    assert_eq!(pending(&scene, 2).await?[0].cluster, None);
    scene.rotate_and_settle(2).await?;
    for place in [&scene.a, &west] {
        place.still_has_password("db", 1).await?;
    }

    let target = json!({"local": false, "removalDelay": "soon"});
    scene.a.ask("db", json!({"target": target, "clusters": scene.prod()})).await?;
    assert!(
        message(&scene.a.synced("db", "InvalidSpec", EVENTUALLY).await?).contains("removalDelay")
    );
    let target = json!({"local": false, "removalDelay": "8s"});
    scene.a.ask("db", json!({"target": target, "clusters": scene.prod()})).await?;
    for (place, name) in [(&scene.a, "the hub"), (&west, "west")] {
        place.lacks::<Secret>("db", EVENTUALLY).await?;
        warned(&scene.a, "db", "SecretRemoved", &format!("from {name}")).await?;
    }
    pending(&scene, 0).await?;
    records(&scene, &["east"]).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn two_profiles_of_one_cluster_keep_one_copy() -> Result<()> {
    let scene = Scene::shared("twins").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    health(&scene, "east", "Healthy").await?;
    let before = east.secret("db").await?;

    let settings = json!({"clusterName": scene.credential("east")});
    publish(&scene, "renamed", profile(east.cluster, "secretreader", settings)).await?;
    records(&scene, &["east", "renamed"]).await?;
    scene.fleet.merge::<ClusterProfile>("east", env("old")).await?;
    records(&scene, &["renamed"]).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(east.secret("db").await?, before);

    // Nor does a second name that cannot be used cost the copy.
    scene.a.ask("db", json!({"target": {"removalDelay": "0s"}, "clusters": scene.prod()})).await?;
    let settings = json!({"clusterName": "no-such-credential"});
    publish(&scene, "unusable", profile(east.cluster, "secretreader", settings)).await?;
    scene.fleet.merge::<ClusterProfile>("renamed", env("old")).await?;
    records(&scene, &["unusable"]).await?;
    scene.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert_eq!(east.secret("db").await?.resource_version(), before.resource_version());
    scene.finish(operator).await
}

#[tokio::test]
async fn a_deleted_profile_leaves_the_records_and_its_copy_stays() -> Result<()> {
    let scene = Scene::shared("expiry").await?;
    let east = scene.join(fleet::east().await).await?;
    let west = scene.join(fleet::west().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    scene.a.ask("deleted", json!({"clusters": scene.prod()})).await?;
    scene.a.synced("deleted", "Synced", EVENTUALLY).await?;

    let label = format!("lanyard.dev/cluster=west,lanyard.dev/inventory={}", scene.fleet.namespace);
    let credentials =
        scene.own().api::<Secret>().list(&kube::api::ListParams::default().labels(&label)).await?;
    scene.own().delete::<Secret>(&credentials.items[0].name_any()).await?;
    health(&scene, "west", "CredentialUnavailable").await?;
    scene.fleet.delete::<ClusterProfile>("west").await?;
    scene.a.delete::<SyncedSecret>("deleted").await?;
    east.lacks::<Secret>("deleted", EVENTUALLY).await?;
    shows(
        &operator,
        "/metrics",
        r#"kind="DeliveryRecord",namespace="expiry-system",name="expiry-a.deleted""#,
    )
    .await?;

    operator.process.kill()?;
    let operator = scene.instance.run(&["--removal-delay=1s"]).await?;
    scene.forgets("deleted").await?;
    records(&scene, &["east"]).await?;
    warned(&scene.a, "db", "CopyForgotten", "west").await?;
    for name in ["db", "deleted"] {
        west.still_has_password(name, 1).await?;
    }
    scene.finish(operator).await
}
