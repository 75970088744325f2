//! Clusters that others set up, hosts that come later, and what a hosts file asks for.

use std::fs;

use anyhow::Result;
use lanyard_sandbox::{ControlPlane, Exit, Loading, Sshd, wait};
use serde_json::{Value, json};

use super::hashless::hide_hashes;
use super::life::{
    KEY, State, assert_idle, assert_seeds_read, assert_under, change, config, report,
};
use super::rig::{PLAIN, Rig};
use crate::fleet::{self, EVENTUALLY};

const SEEDS: usize = 10;

/// A file of the shape that KubeOne generates.
fn generated(name: &str, secret: &str) -> String {
    format!(
        "apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- providers:
  - aescbc:
      keys:
      - name: {name}
        secret: {secret}
  - identity: {{}}
  resources:
  - secrets
"
    )
}

#[track_caller]
fn assert_fails(exit: &Exit, with: &str) {
    let said = format!("{}{}", exit.stdout, exit.stderr);
    assert!(exit.code == Some(1) && said.contains(with), "{:?}: {said}", exit.code);
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn an_adopted_cluster_is_rotated_and_new_hosts_catch_up() -> Result<()> {
    let adopted = generated("kubeone-x7k2pq", KEY);
    let mut rig = Rig::start(ControlPlane::builder().servers(1).config(&adopted)).await?;
    rig.seed(SEEDS).await?;
    let old = assert_under(&rig, "k8s:enc:aescbc:v1:kubeone-x7k2pq:").await?;

    // After this edit, the key in use is nowhere but in the server's memory.
    let file = rig.plane.servers()[0].config_file().to_owned();
    fs::write(&file, generated("by-hand", &KEY.replace("YSBr", "QSBr")))?;
    let before = State::of(&rig).await?;
    assert_fails(&rig.run(&["status"]).await?, "Drift: cp-1: its API server runs with");
    assert_fails(&rig.run(&["rotate", "--yes"]).await?, "do not restart it");
    assert!(State::of(&rig).await? == before, "a refusal changed something");
    fs::write(&file, &adopted)?;

    change(&rig, &["rotate"]).await?;
    let new = assert_under(&rig, "k8s:enc:aescbc:v1:").await?;
    assert_ne!(new, old);

    let joining = rig.plane.add_stopped_server(Loading::Restart, "").await?;
    fs::remove_file(joining.config_file())?;
    rig.hosts = rig.plane.hosts_file(None)?;
    assert_fails(&rig.run(&["status"]).await?, "Drift: cp-2");
    change(&rig, &["apply"]).await?;
    assert!(rig.files()[1] == rig.files()[0], "the new host has another file");
    assert_eq!(rig.restarts(), [2, 0]);
    rig.plane.servers()[1].start().await?;
    assert_under(&rig, &new).await?;

    // This one cannot read the Secrets, so it answers but is never ready.
    let outdated = rig.plane.add_stopped_server(Loading::Restart, &adopted).await?;
    outdated.spawn()?;
    let client = outdated.client()?;
    wait::until("an answer", EVENTUALLY, async || Ok(client.apiserver_version().await?)).await?;
    rig.hosts = rig.plane.hosts_file(None)?;
    assert_fails(&rig.run(&["status"]).await?, "the hosts do not all have the same keys");
    change(&rig, &["apply"]).await?;
    assert_eq!(rig.restarts(), [2, 0, 1]);
    assert_under(&rig, &new).await?;
    assert_idle(&rig, &["apply"]).await?;
    assert_seeds_read(&rig, SEEDS).await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn apply_follows_the_features_of_the_hosts_file() -> Result<()> {
    let mut rig = Rig::start(ControlPlane::builder().servers(1)).await?;
    rig.seed(SEEDS).await?;
    let own = config(json!([{"aescbc": {"keys": [{"name": "own", "secret": KEY}]}}]));
    fs::write(rig.hosts.with_file_name("own.json"), own)?;
    for (feature, label) in [
        (json!({"enabled": true}), "k8s:enc:secretbox:v1:"),
        (json!({"enabled": true, "encryptionConfig": "own.json"}), "k8s:enc:aescbc:v1:own:"),
        (json!({"enabled": false}), PLAIN),
    ] {
        let mut hosts = rig.plane.hosts(None);
        hosts["features"] = json!({"secretEncryption": feature});
        rig.hosts = rig.plane.write_hosts(&hosts)?;
        change(&rig, &["apply"]).await?;
        assert_under(&rig, label).await?;
        assert_idle(&rig, &["apply"]).await?;
    }
    assert_seeds_read(&rig, SEEDS).await
}

#[tokio::test]
#[ignore = "slow; run with --include-ignored"]
async fn servers_that_report_no_hash_are_enabled_and_rotated() -> Result<()> {
    let mut rig = Rig::start(ControlPlane::builder()).await?;
    hide_hashes(&mut rig).await?;
    for host in report(&rig, "status").await?["hosts"].as_array().unwrap() {
        assert_eq!(host["inferred"], true);
    }
    rig.seed(SEEDS).await?;
    change(&rig, &["enable"]).await?;
    let first = assert_under(&rig, "k8s:enc:secretbox:v1:").await?;
    assert_idle(&rig, &["enable"]).await?;
    change(&rig, &["rotate"]).await?;
    assert_ne!(assert_under(&rig, "k8s:enc:secretbox:v1:").await?, first);
    assert_idle(&rig, &["apply"]).await?;
    assert_eq!(rig.restarts(), [4, 4]);
    assert_seeds_read(&rig, SEEDS).await
}

#[tokio::test]
async fn a_kubeone_manifest_that_would_undo_encryption_is_refused() -> Result<()> {
    let Some(sshd) = Sshd::start().await? else { return Ok(()) };
    let cli = fleet::cli();
    // KubeOne's paths are this machine's own, so no command may get past the login.
    let login = cli.folder().path().join("login");
    sshd.set_login_script(&format!(": >'{}'; exit 1", login.display()))?;
    let host = json!({
        "publicAddress": "127.0.0.1",
        "sshPort": sshd.port(),
        "sshUsername": sshd.user(),
        "sshPrivateKeyFile": sshd.identity_file(),
        "sshHostPublicKey": sshd.host_key().split(' ').nth(1),
    });
    for providers in [Value::Null, json!({"enable": false})] {
        let manifest = json!({
            "apiVersion": "kubeone.k8c.io/v1beta2",
            "kind": "KubeOneCluster",
            "controlPlane": {"hosts": [host]},
            "features": {"encryptionProviders": providers},
        });
        cli.folder().write("kubeone.yaml", manifest.to_string())?;
        for command in ["enable", "rotate", "apply"] {
            let exit = cli.run(&["encryption", command, "--yes", "--hosts=kubeone.yaml"]).await?;
            assert_fails(&exit, "set features.encryptionProviders to `enable: true`");
        }
    }
    assert!(!login.exists(), "a host was logged in to");
    Ok(())
}

#[tokio::test]
async fn a_kubeone_manifest_without_hosts_is_refused() -> Result<()> {
    let Some(manifest) = fleet::upstream("encryption/kubeone.yaml") else { return Ok(()) };
    let cli = fleet::cli();
    cli.folder().write("kubeone.yaml", manifest)?;
    let exit = cli.run(&["encryption", "rotate", "--yes", "--hosts=kubeone.yaml"]).await?;
    assert_fails(&exit, "list every one under controlPlane.hosts");
    Ok(())
}
