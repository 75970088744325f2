//! `install` over an instance, and `uninstall` of one that has work.

use anyhow::Result;
use serde_json::json;

use super::{assert_refused, assert_rights, installed, kubectl, lanyard};
use crate::fleet::{self, Cleanup, EVENTUALLY, create_namespaces, hub};
use crate::scene::Scene;

#[tokio::test]
async fn flags_that_are_left_out_keep_their_values() -> Result<()> {
    let _cleanup = Cleanup::of("again");
    let hub = hub().await;
    create_namespaces(hub, &["again"]).await?;
    let install = async |flags| lanyard(hub, "install", "again", flags).await;
    let changes = async |flags| -> Result<Vec<String>> {
        let said = install(flags).await?.success()?;
        Ok(said.lines().filter_map(|it| it.strip_prefix("change ")).map(String::from).collect())
    };
    let deployment = "deployment again -n again-system";
    let pod =
        async || kubectl(hub, &format!("get {deployment} -o jsonpath={{.spec.template}}")).await;
    let first = "--watch-namespaces again --hub-id blue --image l:1 --allowed-hosts v.example \
                 --connect-token-secret op --connect-host http://op.example --auto-restart";
    install(first).await?.success()?;
    let before = pod().await?;

    assert_eq!(changes("--image l:2 --dry-run").await?, ["--image: l:1 -> l:2"]);
    assert_eq!(pod().await?, before);
    assert_eq!(changes("--image l:2").await?, ["--image: l:1 -> l:2"]);
    assert_eq!(pod().await?, before.replace("l:1", "l:2"));
    assert_rights(hub, "again", &[("list secrets -n kube-system", false)]).await?;

    // An edit with kubectl is kept, and the settings outlive the Deployment.
    kubectl(hub, &format!("set image {deployment} lanyard=l:3")).await?;
    assert_eq!(changes("").await?, [""; 0]);
    kubectl(hub, &format!("delete {deployment}")).await?;
    assert_eq!(changes("").await?, [""; 0]);
    assert_eq!(pod().await?, before.replace("l:1", "l:3"));

    let expected = ["--allowed-hosts: v.example -> not set", "--log-level: info -> debug"];
    assert_eq!(changes("--reset=allowed-hosts --log-level debug").await?, expected);
    assert_refused(&install("--reset=watch-namespaces").await?, 2, "--default-token-namespaces");
    changes("--reset --watch-namespaces again --image l:3").await?;
    let reset = pod().await?;
    assert!(reset.contains("--hub-id=blue") && !reset.contains("connect"), "{reset}");

    kubectl(hub, "delete serviceaccount again -n again-system").await?;
    assert_refused(&install("--image l:3").await?, 1, "has lost ServiceAccount");
    install("--reset --watch-namespaces again --image l:3").await?.success().map(drop)
}

#[tokio::test]
async fn the_hub_id_changes_only_while_nothing_is_marked_with_it() -> Result<()> {
    let scene = Scene::shared("marked").await?;
    let install = async |id| scene.instance.admin(&["install", "--hub-id", id]).await;
    scene.finish(scene.run().await?).await?;
    install("blue").await?.success()?;

    let operator = scene.run().await?;
    scene.a.ask("db", json!({})).await?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    scene.finish(operator).await?;
    assert_refused(&install("green").await?, 1, "pass --hub-id blue");

    // Without the Secret it is as an instance whose operator never stored the ID.
    kubectl(scene.hub, "delete secret lanyard-hub-id -n marked-system").await?;
    assert_refused(&install("green").await?, 1, "pass --hub-id blue");
    scene.instance.admin(&["uninstall"]).await?.success()?;
    scene.instance.reinstall().await?;
    let operator = scene.run().await?;
    scene.rotate(2).await?;
    scene.a.has_password("db", 2, EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn uninstalling_with_a_cluster_attached_must_be_meant() -> Result<()> {
    let scene = Scene::shared("attached").await?;
    scene.join(fleet::east().await).await?;
    let before = installed(scene.hub, "attached").await?;
    for args in [&["uninstall"][..], &["uninstall", "--dry-run"]] {
        let exit = scene.instance.admin(args).await?;
        assert_refused(&exit, 1, "--keep-clusters");
        assert_refused(&exit, 1, "lanyard cluster remove east --inventory attached-fleet");
    }
    scene.instance.admin(&["uninstall", "--keep-clusters", "--dry-run"]).await?.success()?;
    assert_eq!(installed(scene.hub, "attached").await?, before);

    scene.instance.admin(&["uninstall", "--keep-clusters"]).await?.success()?;
    assert_eq!(installed(scene.hub, "attached").await?, "");
    for kept in [&*scene.credential("east"), "lanyard-hub-id"] {
        scene.own().secret(kept).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_namespace_that_is_dropped_from_the_list_is_not_left_ready() -> Result<()> {
    let scene = Scene::shared("dropped").await?;
    let east = scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    scene.finish(operator).await?;

    let narrower = ["install", "--watch-namespaces", &scene.b.namespace];
    let told = scene.instance.admin(&[&narrower[..], &["--dry-run"]].concat()).await?.success()?;
    assert!(told.contains("stop serving SyncedSecret dropped-a/db"), "{told}");
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    scene.instance.admin(&narrower).await?.success()?;
    scene.a.synced("db", "NamespaceNotWatched", EVENTUALLY).await?;
    let doctor = scene.instance.admin(&["doctor"]).await?;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("no longer watches"), "{doctor:?}");
    east.still_has_password("db", 1).await?;

    scene.instance.reinstall().await?;
    let operator = scene.run().await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    scene.finish(operator).await
}
