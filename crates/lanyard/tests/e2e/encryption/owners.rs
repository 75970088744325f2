//! Clusters whose keys another tool manages.

use std::fs;
use std::os::unix::fs::symlink;

use anyhow::{Context, Result};
use lanyard_runtime::digest::Digest;
use lanyard_sandbox::{ControlPlane, Exit};
use serde_json::json;

use super::keys::{OLD, OTHER, PRUNE, RESTORE, ROTATE, file, key, reads_seeds, refused};
use super::rig::Rig;

const SEEDS: usize = 3;

const CHANGES: [&[&str]; 6] = [
    &["enable", "--yes", "--resources=configmaps"],
    ROTATE,
    &["disable", "--yes"],
    &["apply", "--yes"],
    PRUNE,
    &["restore-keys", "--yes", "retired.yaml"],
];

/// Sees that every change is refused for `owner`, and that the commands which only read work.
async fn assert_read_only(rig: &Rig, owner: &str) -> Result<()> {
    for args in CHANGES {
        refused(rig, args, &format!("pass --override-owner {owner}")).await?;
    }
    for command in ["status", "verify", "export"] {
        Exit::of(rig.command(&[command])).await?.success()?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn keys_that_another_tool_manages_are_changed_only_on_request() -> Result<()> {
    let config = file("secrets", &[&key("old", OLD)]);
    let mut rig = Rig::start(ControlPlane::builder().servers(1).config(config)).await?;
    rig.seed(SEEDS).await?;
    rig.cli.folder().write("retired.yaml", file("secrets", &[&key("retired", OTHER)]))?;
    let own = rig.hosts.clone();

    for (path, owner) in [
        ("ssl/secrets_encryption.yaml", "kubespray"),
        ("k3s/server/cred/encryption-config.json", "k3s"),
        ("rke2/server/cred/encryption-config.json", "rke2"),
    ] {
        let link = rig.cli.folder().path().join(path);
        fs::create_dir_all(link.parent().context("no folder")?)?;
        symlink(rig.plane.servers()[0].config_file(), &link)?;
        let mut hosts = rig.plane.hosts(None);
        hosts["hosts"][0]["configFile"] = json!(link);
        rig.hosts = rig.plane.write_hosts(&hosts)?;
        assert_read_only(&rig, owner).await?;
        assert!(!link.with_added_extension("lanyard").exists(), "{owner}'s folder was written to");
    }

    rig.hosts = own;
    for (field, mark, owner) in [
        ("labels", "kops.k8s.io/instancegroup", "kops"),
        ("annotations", "cluster.x-k8s.io/machine", "cluster-api"),
    ] {
        let metadata = json!({"name": "cp-1", field: {mark: "one"}});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata});
        rig.plane.apply(&node.to_string()).await?;
        assert_read_only(&rig, owner).await?;
    }
    refused(&rig, &["rotate", "--yes", "--override-owner=kops"], "Cluster API manages").await?;
    rig.run(&["rotate", "--yes", "--override-owner=cluster-api"]).await?.success()?;
    reads_seeds(&rig, SEEDS).await
}

#[tokio::test]
async fn the_archive_outlasts_kubeones_folder() -> Result<()> {
    let builder = ControlPlane::builder().servers(1).config(file("secrets", &[&key("old", OLD)]));
    let rig =
        Rig::start(builder.config_path("encryption-providers/encryption-providers.yaml")).await?;
    rig.seed(SEEDS).await?;
    let config_file = rig.plane.servers()[0].config_file();
    let export = async || Exit::of(rig.command(&["export"])).await?.success();
    let overriding = async |args: &[&str]| {
        rig.run(&[args, &["--override-owner=kubeone"]].concat()).await?.success()
    };

    // An archive where Lanyard 0.1.0 kept it.
    let (retired, former) = (
        file("secrets", &[&key("retired", OTHER)]),
        config_file.with_added_extension("lanyard").join("archive"),
    );
    fs::create_dir_all(&former)?;
    fs::write(former.join(format!("{}.yaml", Digest::of(retired.as_bytes()).hex())), retired)?;
    let exported = export().await?;
    assert!(exported.contains(OTHER) && exported.contains(OLD));
    refused(&rig, &["status"], "the folder that KubeOne empties").await?;
    refused(&rig, ROTATE, "Pass that manifest as --hosts").await?;
    overriding(&["apply", "--dry-run"]).await?;
    assert_eq!(fs::read_dir(&former)?.count(), 1);

    overriding(&["apply", "--yes"]).await?;
    assert_eq!(fs::read_dir(&former)?.count(), 0);
    rig.run(&["status"]).await?.success()?;

    // What KubeOne does when its feature is turned off.
    let folder = config_file.parent().context("no folder")?;
    fs::remove_dir_all(folder)?;
    fs::create_dir(folder)?;
    let exported = export().await?;
    assert!(exported.contains(OTHER) && exported.contains(OLD));
    fs::write(config_file, ControlPlane::IDENTITY_ONLY)?;
    overriding(RESTORE).await?;
    rig.plane.servers()[0].start().await?;
    reads_seeds(&rig, SEEDS).await
}
