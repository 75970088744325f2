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

use crate::fleet::{self, EVENTUALLY};
use crate::scene::{Scene, all_clusters, message, shows};

#[tokio::test]
async fn deleting_removes_the_copies_with_or_without_the_grant_and_waits_for_an_absent_cluster()
-> Result<()> {
    let scene = Scene::shared("deleting").await?;
    let cluster = fleet::start_member("away").await?;
    let (east, away) = (scene.join(fleet::east().await).await?, scene.join(&cluster).await?);
    let operator = scene.run().await?;
    scene.deliver().await?;
    scene.a.ask("second", json!({"clusters": scene.prod()})).await?;
    assert_eq!(scene.a.synced("second", "Synced", EVENTUALLY).await?.finalizers(), [""; 0]);

    cluster.stop().await?;
    scene.a.delete::<SyncedSecret>("db").await?;
    east.lacks::<Secret>("db", EVENTUALLY).await?;
    scene.fleet.withdraw(&scene.a).await?;
    scene.a.synced("second", "RefNotPermitted", EVENTUALLY).await?;
    east.still_has_password("second", 1).await?;
    scene.a.delete::<SyncedSecret>("second").await?;
    east.lacks::<Secret>("second", EVENTUALLY).await?;

    operator.process.kill()?;
    let operator = scene.run().await?;
    cluster.restart().await?;
    for name in ["db", "second"] {
        scene.forgets(name).await?;
        assert_eq!(away.data(name).await?, None);
        scene.a.lacks::<Secret>(name, EVENTUALLY).await?;
    }
    scene.finish(operator).await
}

#[tokio::test]
async fn deselecting_and_renaming_remove_copies_and_a_lost_profile_does_not() -> Result<()> {
    let scene = Scene::shared("deselect").await?;
    let (east, west) =
        (scene.join(fleet::east().await).await?, scene.join(fleet::west().await).await?);
    let operator = scene.run().await?;
    scene.deliver().await?;
    let target = |name| json!({"name": name, "removalDelay": "0s"});
    scene.a.ask("db", json!({"target": target("db"), "clusters": scene.prod()})).await?;

    crate::access::health(&scene, "west", "Healthy").await?;
    let label = |env| json!({"metadata": {"labels": {"env": env}}});
    scene.fleet.merge::<ClusterProfile>("west", label("test")).await?;
    west.lacks::<Secret>("db", EVENTUALLY).await?;
    scene.fleet.merge::<ClusterProfile>("west", label("prod")).await?;
    west.has_password("db", 1, EVENTUALLY).await?;

    scene.own().delete::<Secret>(&scene.credential("west")).await?;
    crate::access::health(&scene, "west", "CredentialUnavailable").await?;
    scene.fleet.delete::<ClusterProfile>("west").await?;
    scene
        .a
        .sees("db", EVENTUALLY, |it: &SyncedSecret| message(it).contains("no longer updated"))
        .await?;
    scene.a.ask("db", json!({"target": target("renamed"), "clusters": scene.prod()})).await?;
    for place in [&scene.a, &east] {
        place.has_password("renamed", 1, EVENTUALLY).await?;
        place.lacks::<Secret>("db", EVENTUALLY).await?;
    }
    west.still_has_password("db", 1).await?;

    scene.a.ask("db", json!({"target": target("renamed")})).await?;
    east.lacks::<Secret>("renamed", EVENTUALLY).await?;
    scene.a.still_has_password("renamed", 1).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn retain_keeps_everything_even_when_set_while_the_source_fails() -> Result<()> {
    let scene = Scene::shared("retain").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    assert_eq!(scene.a.secret("db").await?.owner_references().len(), 1);

    scene.vault.delete("secret", "retain/db").await?;
    scene.a.synced("db", "ItemNotFound", EVENTUALLY).await?;
    scene
        .a
        .ask("db", json!({"target": {"deletionPolicy": "Retain"}, "clusters": scene.prod()}))
        .await?;
    scene.a.synced("db", "ItemNotFound", EVENTUALLY).await?;
    let in_force = |it: &SyncedSecret| {
        it.status.as_ref().and_then(|status| status.deletion_policy) == Some(DeletionPolicy::Retain)
    };
    scene.a.sees("db", EVENTUALLY, in_force).await?;
    assert_eq!(scene.a.secret("db").await?.owner_references(), []);
    scene.a.delete::<SyncedSecret>("db").await?;
    scene.forgets("db").await?;
    scene.a.still_has_password("db", 1).await?;
    east.still_has_password("db", 1).await?;

    // Ownership goes by name, so a new SyncedSecret takes both back.
    scene.rotate(2).await?;
    scene.deliver().await?;
    east.still_has_password("db", 2).await?;

    scene.a.api::<SyncedSecret>().delete("db", &DeleteParams::orphan()).await?;
    scene.forgets("db").await?;
    scene.a.still_has_password("db", 2).await?;
    east.still_has_password("db", 2).await?;

    // Nor does the operator have to see that.
    scene.deliver().await?;
    operator.process.kill()?;
    scene.a.api::<SyncedSecret>().delete("db", &DeleteParams::orphan()).await?;
    scene.a.lacks::<SyncedSecret>("db", EVENTUALLY).await?;
    let operator = scene.run().await?;
    scene.forgets("db").await?;
    east.still_has_password("db", 2).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_restored_hub_deletes_nothing_and_two_hubs_share_a_cluster() -> Result<()> {
    let (hub, vault) = (fleet::start_member("restored").await?, fleet::vault().await);
    let scene = Scene::new("restore", &hub, vault, &[]).await?;
    let (east, west) =
        (scene.join(fleet::east().await).await?, scene.join(fleet::west().await).await?);
    let operator = scene.run().await?;
    scene.deliver().await?;

    // The snapshot holds a removal that is due and that the hub later thinks better of.
    scene.a.ask("revived", json!({"clusters": scene.prod()})).await?;
    scene.a.synced("revived", "Synced", EVENTUALLY).await?;
    operator.process.kill()?;
    scene.a.delete::<SyncedSecret>("revived").await?;
    let snapshot = hub.snapshot().await?;
    for name in ["revived", "newer"] {
        scene.a.ask(name, json!({"clusters": scene.prod()})).await?;
    }
    let operator = scene.run().await?;
    for name in ["revived", "newer"] {
        scene.a.synced(name, "Synced", EVENTUALLY).await?;
    }

    hub.restore(&snapshot).await?;
    scene.forgets("revived").await?;
    for name in ["revived", "newer"] {
        let series = format!(
            r#"lanyard_unrecorded_copy{{cluster="restore-fleet/east",namespace="restore-a",name="{name}"}} 1"#
        );
        shows(&operator, "/metrics", &series).await?;
        east.still_has_password(name, 1).await?;
        west.still_has_password(name, 1).await?;
    }
    scene.rotate(2).await?;
    east.has_password("db", 2, EVENTUALLY).await?;

    // Another hub, with the same names for its instance and its teams.
    let twin = Scene::new("restore", fleet::hub().await, vault, &[]).await?;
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
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    twin.finish(twin_operator).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn deleting_a_teams_namespace_removes_its_copies_and_a_lost_binding_does_not() -> Result<()> {
    let scene = Scene::shared("offboard").await?;
    let east = scene.join(fleet::east().await).await?;
    scene.source(&scene.b).await?;
    scene.fleet.grant(&scene.b, all_clusters()).await?;
    scene.b.ask("db", json!({"clusters": scene.prod()})).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    scene.b.synced("db", "Synced", EVENTUALLY).await?;
    let delete = async |namespace: &str| {
        Exit::of(scene.hub.kubectl(["delete", "namespace", namespace])).await?.success()
    };

    // The namespace's controller may take the operator's binding first.
    scene.a.delete::<RoleBinding>("offboard:watched").await?;
    delete(&scene.a.namespace).await?;
    scene.forgets("db").await?;
    assert_eq!(east.data("db").await?, None);

    operator.process.kill()?;
    scene.b.delete::<RoleBinding>("offboard:watched").await?;
    let operator = scene.run().await?;
    let waiting = r#"kind="DeliveryRecord",namespace="offboard-system",name="offboard-b.db""#;
    shows(&operator, "/metrics", waiting).await?;
    scene.b.on(east.cluster).still_has_password("db", 1).await?;

    operator.process.kill()?;
    delete(&scene.b.namespace).await?;
    let operator = scene.run().await?;
    scene.b.on(east.cluster).lacks::<Secret>("db", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_renamed_copy_stays_until_its_successor_is_there() -> Result<()> {
    let scene = Scene::shared("rename").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;

    east.apply::<Secret>("taken", json!({})).await?;
    let target = json!({"name": "taken", "removalDelay": "0s"});
    scene.a.ask("db", json!({"target": target, "clusters": scene.prod()})).await?;
    scene.a.synced("db", "ClustersNotCurrent", EVENTUALLY).await?;
    scene.a.lacks::<Secret>("db", EVENTUALLY).await?;
    scene.rotate_and_settle(2).await?;
    east.still_has_password("db", 1).await?;

    east.delete::<Secret>("taken").await?;
    east.lacks::<Secret>("db", EVENTUALLY).await?;
    east.still_has_password("taken", 2).await?;
    scene.finish(operator).await
}
