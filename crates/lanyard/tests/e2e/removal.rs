//! Nothing is deleted by accident.

mod empty;
mod mistakes;
mod rivals;
mod unchecked;

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::ResourceExt;
use kube::api::DeleteParams;
use lanyard_api::lanyard::{DeletionPolicy, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_sandbox::Exit;
use serde_json::json;

use crate::fixture::{Fixture, all_clusters, message, shows};
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn deleting_removes_the_copies_with_or_without_the_grant_and_waits_for_an_absent_cluster()
-> Result<()> {
    let fixture = Fixture::shared("deleting").await?;
    let cluster = fleet::start_member("away").await?;
    let (east, away) = (fixture.join(fleet::east().await).await?, fixture.join(&cluster).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.a.ask("second", json!({"clusters": fixture.prod()})).await?;
    assert_eq!(fixture.a.synced("second", "Synced", EVENTUALLY).await?.finalizers(), [""; 0]);

    cluster.stop().await?;
    fixture.a.delete::<SyncedSecret>("db").await?;
    east.lacks::<Secret>("db", EVENTUALLY).await?;
    fixture.fleet.withdraw(&fixture.a).await?;
    fixture.a.synced("second", "RefNotPermitted", EVENTUALLY).await?;
    east.still_has_password("second", 1).await?;
    fixture.a.delete::<SyncedSecret>("second").await?;
    east.lacks::<Secret>("second", EVENTUALLY).await?;

    operator.process.kill()?;
    let operator = fixture.run().await?;
    cluster.restart().await?;
    for name in ["db", "second"] {
        fixture.forgets(name).await?;
        assert_eq!(away.data(name).await?, None);
        fixture.a.lacks::<Secret>(name, EVENTUALLY).await?;
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn deselecting_and_renaming_remove_copies_and_a_lost_profile_does_not() -> Result<()> {
    let fixture = Fixture::shared("deselect").await?;
    let (east, west) =
        (fixture.join(fleet::east().await).await?, fixture.join(fleet::west().await).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let target = |name| json!({"name": name, "removalDelay": "0s"});
    fixture.a.ask("db", json!({"target": target("db"), "clusters": fixture.prod()})).await?;

    crate::access::health(&fixture, "west", "Healthy").await?;
    let label = |env| json!({"metadata": {"labels": {"env": env}}});
    fixture.fleet.merge::<ClusterProfile>("west", label("test")).await?;
    west.lacks::<Secret>("db", EVENTUALLY).await?;
    fixture.fleet.merge::<ClusterProfile>("west", label("prod")).await?;
    west.has_password("db", 1, EVENTUALLY).await?;

    fixture.own().delete::<Secret>(&fixture.credential("west")).await?;
    crate::access::health(&fixture, "west", "CredentialUnavailable").await?;
    fixture.fleet.delete::<ClusterProfile>("west").await?;
    fixture
        .a
        .sees("db", EVENTUALLY, |synced: &SyncedSecret| {
            message(synced).contains("no longer updated")
        })
        .await?;
    fixture.a.ask("db", json!({"target": target("renamed"), "clusters": fixture.prod()})).await?;
    for ns in [&fixture.a, &east] {
        ns.has_password("renamed", 1, EVENTUALLY).await?;
        ns.lacks::<Secret>("db", EVENTUALLY).await?;
    }
    west.still_has_password("db", 1).await?;

    fixture.a.ask("db", json!({"target": target("renamed")})).await?;
    east.lacks::<Secret>("renamed", EVENTUALLY).await?;
    fixture.a.still_has_password("renamed", 1).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn retain_keeps_everything_even_when_set_while_the_source_fails() -> Result<()> {
    let fixture = Fixture::shared("retain").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    assert_eq!(fixture.a.secret("db").await?.owner_references().len(), 1);

    fixture.vault.delete("secret", "retain/db").await?;
    fixture.a.synced("db", "ItemNotFound", EVENTUALLY).await?;
    fixture
        .a
        .ask("db", json!({"target": {"deletionPolicy": "Retain"}, "clusters": fixture.prod()}))
        .await?;
    fixture.a.synced("db", "ItemNotFound", EVENTUALLY).await?;
    let in_force = |synced: &SyncedSecret| {
        synced.status.as_ref().and_then(|status| status.deletion_policy)
            == Some(DeletionPolicy::Retain)
    };
    fixture.a.sees("db", EVENTUALLY, in_force).await?;
    assert_eq!(fixture.a.secret("db").await?.owner_references(), []);
    fixture.a.delete::<SyncedSecret>("db").await?;
    fixture.forgets("db").await?;
    fixture.a.still_has_password("db", 1).await?;
    east.still_has_password("db", 1).await?;

    // Ownership goes by name, so a new SyncedSecret takes both back.
    fixture.rotate(2).await?;
    fixture.deliver().await?;
    east.still_has_password("db", 2).await?;

    fixture.a.api::<SyncedSecret>().delete("db", &DeleteParams::orphan()).await?;
    fixture.forgets("db").await?;
    fixture.a.still_has_password("db", 2).await?;
    east.still_has_password("db", 2).await?;

    // Nor does the operator have to see that.
    fixture.deliver().await?;
    operator.process.kill()?;
    fixture.a.api::<SyncedSecret>().delete("db", &DeleteParams::orphan()).await?;
    fixture.a.lacks::<SyncedSecret>("db", EVENTUALLY).await?;
    let operator = fixture.run().await?;
    fixture.forgets("db").await?;
    east.still_has_password("db", 2).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_restored_hub_deletes_nothing_and_two_hubs_share_a_cluster() -> Result<()> {
    let (hub, vault) = (fleet::start_member("restored").await?, fleet::vault().await);
    let fixture = Fixture::new("restore", &hub, vault, &[]).await?;
    let (east, west) =
        (fixture.join(fleet::east().await).await?, fixture.join(fleet::west().await).await?);
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    // The snapshot holds a removal that is due and that the hub later thinks better of.
    fixture.a.ask("revived", json!({"clusters": fixture.prod()})).await?;
    fixture.a.synced("revived", "Synced", EVENTUALLY).await?;
    operator.process.kill()?;
    fixture.a.delete::<SyncedSecret>("revived").await?;
    let snapshot = hub.snapshot().await?;
    for name in ["revived", "newer"] {
        fixture.a.ask(name, json!({"clusters": fixture.prod()})).await?;
    }
    let operator = fixture.run().await?;
    for name in ["revived", "newer"] {
        fixture.a.synced(name, "Synced", EVENTUALLY).await?;
    }

    hub.restore(&snapshot).await?;
    fixture.forgets("revived").await?;
    for name in ["revived", "newer"] {
        let series = format!(
            r#"lanyard_unrecorded_copy{{cluster="restore-fleet/east",namespace="restore-a",name="{name}"}} 1"#
        );
        shows(&operator, "/metrics", &series).await?;
        east.still_has_password(name, 1).await?;
        west.still_has_password(name, 1).await?;
    }
    fixture.rotate(2).await?;
    east.has_password("db", 2, EVENTUALLY).await?;

    // Another hub, with the same names for its instance and its teams.
    let twin = Fixture::new("restore", fleet::hub().await, vault, &[]).await?;
    twin.join(east.cluster).await?;
    let twin_operator = twin.run().await?;
    twin.fleet.grant(&twin.a, all_clusters()).await?;
    for name in ["db", "theirs"] {
        twin.a.ask(name, json!({"clusters": twin.prod()})).await?;
    }
    twin.a.synced("theirs", "Synced", EVENTUALLY).await?;
    let clash = twin.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    assert!(message(&clash).contains("another hub"), "{}", message(&clash));
    let ours = east.secret("db").await?.uid();
    twin.a.delete::<SyncedSecret>("db").await?;
    twin.forgets("db").await?;
    assert_eq!(east.secret("db").await?.uid(), ours);
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    twin.finish(twin_operator).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn deleting_a_teams_namespace_removes_its_copies_and_a_lost_binding_does_not() -> Result<()> {
    let fixture = Fixture::shared("offboard").await?;
    let east = fixture.join(fleet::east().await).await?;
    fixture.source(&fixture.b).await?;
    fixture.fleet.grant(&fixture.b, all_clusters()).await?;
    fixture.b.ask("db", json!({"clusters": fixture.prod()})).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.b.synced("db", "Synced", EVENTUALLY).await?;
    let delete = async |namespace: &str| {
        Exit::of(fixture.hub.kubectl(["delete", "namespace", namespace])).await?.success()
    };

    // The namespace's controller may take the operator's binding first.
    fixture.a.delete::<RoleBinding>("offboard:watched").await?;
    delete(&fixture.a.namespace).await?;
    fixture.forgets("db").await?;
    assert_eq!(east.data("db").await?, None);

    operator.process.kill()?;
    fixture.b.delete::<RoleBinding>("offboard:watched").await?;
    let operator = fixture.run().await?;
    let waiting = r#"kind="DeliveryRecord",namespace="offboard-system",name="offboard-b.db""#;
    shows(&operator, "/metrics", waiting).await?;
    fixture.b.on(east.cluster).still_has_password("db", 1).await?;

    operator.process.kill()?;
    delete(&fixture.b.namespace).await?;
    let operator = fixture.run().await?;
    fixture.b.on(east.cluster).lacks::<Secret>("db", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_renamed_copy_stays_until_its_successor_is_there() -> Result<()> {
    let fixture = Fixture::shared("rename").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;

    east.apply::<Secret>("taken", json!({})).await?;
    let target = json!({"name": "taken", "removalDelay": "0s"});
    fixture.a.ask("db", json!({"target": target, "clusters": fixture.prod()})).await?;
    fixture.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    fixture.a.lacks::<Secret>("db", EVENTUALLY).await?;
    fixture.rotate_and_settle(2).await?;
    east.still_has_password("db", 1).await?;

    east.delete::<Secret>("taken").await?;
    east.lacks::<Secret>("db", EVENTUALLY).await?;
    east.still_has_password("taken", 2).await?;
    fixture.finish(operator).await
}
