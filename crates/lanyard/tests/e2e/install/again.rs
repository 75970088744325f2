//! `install` over an instance, and `uninstall` of one that has work.

use anyhow::Result;
use serde_json::json;

use super::{assert_permissions, assert_refused, installed, kubectl, lanyard};
use crate::fixture::Fixture;
use crate::fleet::{self, Cleanup, EVENTUALLY, create_namespaces, hub};

#[tokio::test]
async fn flags_that_are_left_out_keep_their_values() -> Result<()> {
    let _cleanup = Cleanup::of("again");
    let hub = hub().await;
    create_namespaces(hub, &["again"]).await?;
    let install = async |flags| lanyard(hub, "install", "again", flags).await;
    let changes = async |flags| -> Result<Vec<String>> {
        let said = install(flags).await?.success()?;
        Ok(said.lines().filter_map(|line| line.strip_prefix("change ")).map(String::from).collect())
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
    assert_permissions(hub, "again", &[("list secrets -n kube-system", false)]).await?;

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
    let fixture = Fixture::shared("marked").await?;
    let install = async |id| fixture.instance.admin(&["install", "--hub-id", id]).await;
    fixture.finish(fixture.run().await?).await?;
    install("blue").await?.success()?;

    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await?;
    assert_refused(&install("green").await?, 1, "pass --hub-id blue");

    // Without the Secret it is as an instance whose operator never stored the ID.
    kubectl(fixture.hub, "delete secret lanyard-hub-id -n marked-system").await?;
    assert_refused(&install("green").await?, 1, "pass --hub-id blue");
    fixture.instance.admin(&["uninstall"]).await?.success()?;
    fixture.instance.reinstall().await?;
    let operator = fixture.run().await?;
    fixture.rotate(2).await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn uninstalling_with_a_cluster_attached_must_be_meant() -> Result<()> {
    let fixture = Fixture::shared("attached").await?;
    fixture.join(fleet::east().await).await?;
    let before = installed(fixture.hub, "attached").await?;
    for args in [&["uninstall"][..], &["uninstall", "--dry-run"]] {
        let exit = fixture.instance.admin(args).await?;
        assert_refused(&exit, 1, "--keep-clusters");
        assert_refused(&exit, 1, "lanyard cluster remove east --inventory attached-fleet");
    }
    fixture.instance.admin(&["uninstall", "--keep-clusters", "--dry-run"]).await?.success()?;
    assert_eq!(installed(fixture.hub, "attached").await?, before);

    fixture.instance.admin(&["uninstall", "--keep-clusters"]).await?.success()?;
    assert_eq!(installed(fixture.hub, "attached").await?, "");
    for kept in [&*fixture.credential("east"), "lanyard-hub-id"] {
        fixture.own().secret(kept).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_namespace_that_is_dropped_from_the_list_is_not_left_ready() -> Result<()> {
    let fixture = Fixture::shared("dropped").await?;
    let east = fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    fixture.finish(operator).await?;

    let narrower = ["install", "--watch-namespaces", &fixture.b.namespace];
    let told =
        fixture.instance.admin(&[&narrower[..], &["--dry-run"]].concat()).await?.success()?;
    assert!(told.contains("stop serving SyncedSecret dropped-a/db"), "{told}");
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.instance.admin(&narrower).await?.success()?;
    fixture.a.synced("db", "NamespaceNotWatched", EVENTUALLY).await?;
    let doctor = fixture.instance.admin(&["doctor"]).await?;
    assert!(doctor.code == Some(1) && doctor.stdout.contains("no longer watches"), "{doctor:?}");
    east.still_has_password("db", 1).await?;

    fixture.instance.reinstall().await?;
    let operator = fixture.run().await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    fixture.finish(operator).await
}
