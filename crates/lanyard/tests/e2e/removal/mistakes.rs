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
use crate::fixture::{Fixture, message, shows};
use crate::fleet::{self, EVENTUALLY};
use crate::onepassword::warned;

fn env(value: &str) -> Value {
    json!({"metadata": {"labels": {"env": value}}})
}

/// Waits until team a's `db` lists `count` pending removals.
async fn pending(fixture: &Fixture<'_>, count: usize) -> Result<Vec<PendingRemoval>> {
    let listed = |synced: &SyncedSecret| synced.status.clone().unwrap_or_default().pending_removal;
    Ok(listed(&fixture.a.sees("db", EVENTUALLY, |synced| listed(synced).len() == count).await?))
}

/// Waits until the record of team a's `db` lists just `clusters`.
async fn records(fixture: &Fixture<'_>, clusters: &[&str]) -> Result<()> {
    let lists = |deliveryrecord: &DeliveryRecord| {
        deliveryrecord.spec.copies.iter().map(|copy| &copy.cluster).eq(clusters)
    };
    fixture.own().sees(&format!("{}.db", fixture.a.namespace), EVENTUALLY, lists).await.map(drop)
}

#[tokio::test]
async fn a_selector_typo_removes_nothing_whatever_the_delay_and_says_why() -> Result<()> {
    let fixture = Fixture::shared("typo").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let before = (fixture.a.secret("db").await?, east.secret("db").await?);

    let mut typo = fixture.prod();
    typo["selector"]["matchLabels"]["env"] = "production".into();
    fixture.a.ask("db", json!({"clusters": typo})).await?;
    let failing = fixture.a.synced("db", "NoClusterSelected", EVENTUALLY).await?;
    assert!(message(&failing).contains("env=prod"), "{}", message(&failing));
    blames(&fixture.a, "syncedsecret/db", "The selection", "env=prod").await?;

    let target = json!({"local": false, "removalDelay": "0s"});
    fixture.a.ask("db", json!({"target": target, "clusters": typo})).await?;
    let failing = fixture.a.synced("db", "NoClusterSelected", EVENTUALLY).await?;
    assert_eq!(failing.status.unwrap().pending_removal, []);
    crate::fixture::polls(&operator, 3).await?;

    // Nor does a spec that is refused, be it by the API server or by the operator.
    let refusal = fixture.a.ask("db", json!({"target": target})).await.unwrap_err().to_string();
    assert!(refusal.contains("there are no clusters"), "{refusal}");
    let reserved = json!({"lanyard.dev/cluster": "east"});
    let target = json!({"name": "renamed", "removalDelay": "0s", "labels": reserved});
    fixture.a.ask("db", json!({"target": target})).await?;
    let refused = fixture.a.synced("db", "InvalidSpec", EVENTUALLY).await?;
    assert_eq!(refused.status.unwrap().pending_removal, []);
    crate::fixture::polls(&operator, 3).await?;

    fixture.deliver().await?;
    assert_eq!((fixture.a.secret("db").await?, east.secret("db").await?), before);
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_deselected_copy_stays_for_its_delay_and_returns_with_no_write() -> Result<()> {
    let fixture = Fixture::shared("delay").await?;
    fixture.join(fleet::east().await).await?;
    let west = fixture.join(fleet::west().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    health(&fixture, "west", "Healthy").await?;
    let (before, began) = (west.secret("db").await?, Timestamp::now());

    fixture.fleet.merge::<ClusterProfile>("west", env("test")).await?;
    let listed = pending(&fixture, 1).await?;
    let hour = SignedDuration::from_hours(1);
    assert_eq!((listed[0].cluster.as_deref(), &*listed[0].secret), (Some("west"), "db"));
    assert!(
        (began + hour..Timestamp::now() + hour + SignedDuration::from_secs(1))
            .contains(&listed[0].remove_at.0)
    );
    warned(&fixture.a, "db", "RemovalScheduled", "no longer wanted on west").await?;
    assert!(whole(&fixture.a, "syncedsecret/db").await?.contains("Secret db on west"));

    // A restart neither hurries nor postpones it.
    operator.process.kill()?;
    let operator = fixture.run().await?;
    let target = json!({"labels": {"answered": "yes"}});
    fixture.a.ask("other", json!({"target": target, "clusters": fixture.prod()})).await?;
    fixture.a.synced("other", "Synced", EVENTUALLY).await?;
    assert_eq!(pending(&fixture, 1).await?, listed);

    fixture.fleet.merge::<ClusterProfile>("west", env("prod")).await?;
    pending(&fixture, 0).await?;
    assert_eq!(west.secret("db").await?, before);

    // A copy that waits is not updated, and neither is the hub's Secret.
    fixture.fleet.merge::<ClusterProfile>("west", env("test")).await?;
    fixture.a.ask("db", json!({"target": {"local": false}, "clusters": fixture.prod()})).await?;
    assert_eq!(pending(&fixture, 2).await?[0].cluster, None);
    fixture.rotate_and_settle(2).await?;
    for ns in [&fixture.a, &west] {
        ns.still_has_password("db", 1).await?;
    }

    let target = json!({"local": false, "removalDelay": "soon"});
    let asked = fixture.a.ask("db", json!({"target": target, "clusters": fixture.prod()})).await;
    let refusal = asked.unwrap_err().to_string();
    assert!(refusal.contains("spec.target.removalDelay"), "{refusal}");
    let target = json!({"local": false, "removalDelay": "8s"});
    fixture.a.ask("db", json!({"target": target, "clusters": fixture.prod()})).await?;
    for (ns, name) in [(&fixture.a, "the hub"), (&west, "west")] {
        ns.lacks::<Secret>("db", EVENTUALLY).await?;
        warned(&fixture.a, "db", "SecretRemoved", &format!("from {name}")).await?;
    }
    pending(&fixture, 0).await?;
    records(&fixture, &["east"]).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn two_profiles_of_one_cluster_keep_one_copy() -> Result<()> {
    let fixture = Fixture::shared("twins").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    health(&fixture, "east", "Healthy").await?;
    let before = east.secret("db").await?;

    let settings = json!({"clusterName": fixture.credential("east")});
    publish(&fixture, "renamed", profile(east.cluster, "secretreader", settings)).await?;
    records(&fixture, &["east", "renamed"]).await?;
    fixture.fleet.merge::<ClusterProfile>("east", env("old")).await?;
    records(&fixture, &["renamed"]).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    assert_eq!(east.secret("db").await?, before);

    // Nor does a second name that cannot be used cost the copy.
    fixture
        .a
        .ask("db", json!({"target": {"removalDelay": "0s"}, "clusters": fixture.prod()}))
        .await?;
    let settings = json!({"clusterName": "no-such-credential"});
    publish(&fixture, "unusable", profile(east.cluster, "secretreader", settings)).await?;
    fixture.fleet.merge::<ClusterProfile>("renamed", env("old")).await?;
    records(&fixture, &["unusable"]).await?;
    fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert_eq!(east.secret("db").await?.resource_version(), before.resource_version());
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_deleted_profile_leaves_the_records_and_its_copy_stays() -> Result<()> {
    let fixture = Fixture::shared("expiry").await?;
    let east = fixture.join(fleet::east().await).await?;
    let west = fixture.join(fleet::west().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.a.ask("deleted", json!({"clusters": fixture.prod()})).await?;
    fixture.a.synced("deleted", "Synced", EVENTUALLY).await?;

    let label =
        format!("lanyard.dev/cluster=west,lanyard.dev/inventory={}", fixture.fleet.namespace);
    let credentials = fixture
        .own()
        .api::<Secret>()
        .list(&kube::api::ListParams::default().labels(&label))
        .await?;
    fixture.own().delete::<Secret>(&credentials.items[0].name_any()).await?;
    health(&fixture, "west", "CredentialUnavailable").await?;
    fixture.fleet.delete::<ClusterProfile>("west").await?;
    fixture.a.delete::<SyncedSecret>("deleted").await?;
    east.lacks::<Secret>("deleted", EVENTUALLY).await?;
    shows(
        &operator,
        "/metrics",
        r#"kind="DeliveryRecord",namespace="expiry-system",name="expiry-a.deleted""#,
    )
    .await?;

    operator.process.kill()?;
    let operator = fixture.instance.run(&["--removal-delay=1s"]).await?;
    fixture.forgets("deleted").await?;
    records(&fixture, &["east"]).await?;
    warned(&fixture.a, "db", "CopyForgotten", "west").await?;
    for name in ["db", "deleted"] {
        west.still_has_password(name, 1).await?;
    }
    fixture.finish(operator).await
}
