//! `lanyard kms` against a real Vault.

mod api_server;
pub mod rig;
mod tokens;

use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanyard_encryption::kms::wire::EncryptResponse;
use lanyard_sandbox::{Exit, Vault, wait};

use self::rig::Plugin;
use crate::fleet::{self, EVENTUALLY};

const SEED: &[u8] = b"thirty-two bytes of a secret key";

/// Waits until `Status` fails for the reason `why`.
async fn unhealthy(plugin: &Plugin<'_>, why: &str) -> Result<()> {
    wait::until(why, EVENTUALLY, async || {
        let error = plugin.key_id().await.err().context("it is healthy")?;
        ensure!(error.to_string().contains(why), "{error}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn each_version_has_one_id_on_all_hosts_and_stays_readable() -> Result<()> {
    let vault = fleet::vault().await;
    let one = Plugin::start(vault, "kms-ids").await?;
    let other = Plugin::start(vault, "kms-ids").await?;
    let mut wrapped = Vec::new();
    for version in 1..=3 {
        let key_id = if version == 1 { one.key_id().await? } else { one.rotate().await? };
        assert!(key_id.starts_with(&format!("kms-ids:v{version}:")), "{key_id}");
        wrapped.push(other.encrypt(SEED).await?);
        assert_eq!(wrapped[version - 1].key_id, key_id);
    }
    for wrapped in &wrapped {
        assert_eq!(one.decrypt(wrapped).await?, SEED);
    }

    vault.delete_transit_key("kms-ids").await?;
    unhealthy(&one, "not found").await?;
    vault.create_transit_key("kms-ids").await?;
    let anew = one.key_id().await?;
    assert!(anew.starts_with("kms-ids:v1:") && anew != wrapped[0].key_id, "{anew}");

    let foreign = EncryptResponse { ciphertext: SEED.into(), key_id: anew };
    let mut said = String::new();
    for (wrapped, why) in [(&wrapped[0], "authentication failed"), (&foreign, "another plugin")] {
        let error = one.decrypt(wrapped).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
        said += &error;
    }
    said += &(one.process().log() + &other.process().log());
    for secret in ["thirty-two", "dGhpcnR5LXR3", "vault:v", "hvs."] {
        assert!(!said.contains(secret), "{secret} in {said}");
    }
    Ok(())
}

#[tokio::test]
async fn health_follows_vault_at_once() -> Result<()> {
    let vault = Vault::start().await?;
    let mut plugin = Plugin::start(&vault, "key").await?;
    let wrapped = plugin.encrypt(SEED).await?;

    vault.seal().await?;
    assert!(plugin.key_id().await.unwrap_err().to_string().contains("sealed"));
    plugin.stop().await?;
    plugin.spawn(&["--token-file=token"], &[])?;
    unhealthy(&plugin, "sealed").await?;
    vault.unseal().await?;
    assert_eq!(plugin.healthy().await?, wrapped.key_id);

    vault.pause()?;
    let started = Instant::now();
    assert!(plugin.key_id().await.unwrap_err().to_string().contains("did not answer within 2.5s"));
    assert!(started.elapsed() < Duration::from_secs(8));
    vault.resume()?;
    plugin.healthy().await?;
    assert_eq!(plugin.decrypt(&wrapped).await?, SEED);
    Ok(())
}

#[tokio::test]
async fn the_socket_is_private_survives_a_rival_and_goes_on_sigterm() -> Result<()> {
    let vault = fleet::vault().await;
    let mut plugin = Plugin::start(vault, "kms-socket").await?;
    assert_eq!(plugin.socket().metadata()?.permissions().mode() & 0o777, 0o600);

    let (cli, endpoint) = (fleet::cli(), plugin.endpoint());
    let args = ["kms", "--key=k", "--socket", &endpoint, "--vault-address", vault.address()];
    let no_token = cli.run(&args).await?;
    assert!(no_token.code == Some(2) && no_token.stderr.contains("--token-file"), "{no_token:?}");
    let rival = cli.run(&[&args[..], &["--token-file=token"]].concat()).await?;
    assert!(rival.code == Some(1) && rival.stderr.contains("another process"), "{rival:?}");
    plugin.key_id().await?;

    plugin.process().kill()?;
    assert!(plugin.socket().exists());
    plugin.resume().await?;
    plugin.stop().await?;
    assert!(!plugin.socket().exists());
    Ok(())
}

#[tokio::test]
async fn the_example_pod_is_valid() -> Result<()> {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/encryption/kms-pod.yaml");
    // A kubelet reports a static pod as a mirror pod, which may refer to no Secret or account.
    let mirror = std::fs::read_to_string(file)?
        .replace("metadata:\n", "metadata:\n  annotations: {kubernetes.io/config.mirror: x}\n")
        .replace("spec:\n", "spec:\n  nodeName: host\n");
    let cli = fleet::cli();
    let mut create = fleet::east().await.kubectl(["create", "--dry-run=server", "-f"]);
    create.arg(cli.folder().write("pod.yaml", mirror)?);
    assert!(Exit::of(create).await?.success()?.contains("pod/lanyard-kms created"));
    Ok(())
}
