//! Files in force that other tools wrote, and that Lanyard would not accept as new ones.

use std::fs;

use anyhow::{Result, ensure};
use lanyard_sandbox::{ControlPlane, Exit};
use serde_json::Value;

use super::keys::{OLD, OTHER, PRUNE, RESTORE, ROTATE, file, key, reads_seeds, refused};
use super::life::{KEY, report};
use super::rig::{Rig, SECRETS};

const SEEDS: usize = 3;

/// How k3s and RKE2 name a rotated key.
const DATED: &str = "aescbckey-2030-01-02T03:04:05Z";

/// Has the server run with `text`, and stores the seeds under its first key.
async fn install(rig: &Rig, text: &str) -> Result<()> {
    let server = &rig.plane.servers()[0];
    fs::write(server.config_file(), text)?;
    server.start().await?;
    rig.seed(SEEDS).await
}

async fn export(rig: &Rig) -> Result<String> {
    Exit::of(rig.command(&["export"])).await?.success()
}

/// Sees that a dry run succeeds, says `plan`, and changes no file, server or value.
async fn only_plans(rig: &Rig, args: &[&str], plan: &str) -> Result<()> {
    let state = async || anyhow::Ok((rig.tree(), rig.restarts(), rig.plane.raw(SECRETS).await?));
    let before = state().await?;
    let said = rig.run(&[args, &["--dry-run"]].concat()).await?.success()?;
    ensure!(said.contains(plan), "{args:?}: {said}");
    ensure!(state().await? == before, "{args:?} changed something");
    Ok(())
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn no_key_of_a_file_in_force_is_lost_however_it_is_written() -> Result<()> {
    let old = key("old", OLD);
    let rig =
        Rig::start(ControlPlane::builder().servers(1).config(file("secrets", &[&old]))).await?;
    let server = &rig.plane.servers()[0];
    // This gives the host an archive, from which `restore-keys` would make a file.
    rig.cli.folder().write("first.yaml", file("secrets", &[&old, "identity: {}"]))?;
    rig.run(&["apply", "first.yaml", "--yes"]).await?.success()?;

    let dated = format!("<<: {{{}}}", key(&format!("'{DATED}'"), KEY));
    install(&rig, &(file("secrets", &[&dated, &old, "identity: {}"]) + "---\nnote: by hand\n"))
        .await?;
    let in_force = rig.files();
    rig.run(RESTORE).await?.success()?;
    assert!(rig.files() == in_force, "the file in force was replaced");
    report(&rig, "status").await?;
    assert_eq!(report(&rig, "verify").await?["counts"][0]["key"], format!("secretbox:{DATED}"));
    assert!(export(&rig).await?.contains(KEY));

    rig.cli.folder().write("other.yaml", file("secrets", &[&key("other", OTHER)]))?;
    for (args, plan) in [
        (&["enable", "--resources=configmaps"][..], "Switch the writer"),
        (&["rotate"], "Switch the writer"),
        (&["disable"], "IN CLEAR"),
        (&["apply", "other.yaml"], "Switch the writer"),
        (&["prune", "--compact"], "Compact etcd"),
        (&["restore-keys", "other.yaml"], "read secretbox:other"),
        (&["export", "keys.json"], "the export would hold: 3"),
    ] {
        only_plans(&rig, args, plan).await?;
    }
    assert!(!rig.cli.folder().path().join("keys.json").exists());
    rig.plane.etcdctl(&["get", "--rev=2", "uncompacted"]).await?;

    rig.run(ROTATE).await?.success()?;
    rig.run(PRUNE).await?.success()?;
    reads_seeds(&rig, SEEDS).await?;
    rig.run(RESTORE).await?.success()?;
    let restored = fs::read_to_string(server.config_file())?;
    assert!(restored.contains(DATED), "the retired key did not come back");

    // The server tries both keys of one name. Stored values cannot say which is theirs.
    let namesakes = format!("{restored}  - {{{}}}\n", key("old", OTHER));
    install(&rig, &namesakes).await?;
    refused(&rig, RESTORE, "an API server has loaded it").await?;
    for args in [ROTATE, &["status"]] {
        refused(&rig, args, "has loaded its file, but Lanyard cannot read").await?;
    }
    let exported: Value = serde_json::from_str(&export(&rig).await?)?;
    assert!(exported["unparsed"][0]["text"] == namesakes, "the export lacks the file in force");
    server.stop();
    refused(&rig, RESTORE, "a key that no other file has").await?;

    // A damaged file with no key of its own is replaced, and kept.
    fs::write(server.config_file(), "resources: [cut short")?;
    rig.cli.folder().write("keys.json", exported.to_string())?;
    let said = rig.run(&["restore-keys", "keys.json", "--yes"]).await?.success()?;
    assert!(said.contains("is left out") && said.contains("is kept as"), "{said}");
    let exported = export(&rig).await?;
    assert!(exported.contains("cut short") && exported.contains(OTHER));
    server.start().await?;
    reads_seeds(&rig, SEEDS).await
}
