//! A real API server stores Secrets through the plugin.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use lanyard_sandbox::{ControlPlane, Vault, wait};

use super::rig::Plugin;
use super::unhealthy;
use crate::fleet::EVENTUALLY;

const VALUE: &str = "a value to keep out of etcd";

/// Writes a Secret, and checks that etcd holds it under `key_id`.
async fn write(plane: &ControlPlane, name: &str, key_id: &str) -> Result<()> {
    let fields = format!("metadata: {{name: {name}}}, stringData: {{a: {VALUE}}}");
    plane.apply(&format!("{{apiVersion: v1, kind: Secret, {fields}}}")).await?;
    let stored = plane.raw(&format!("/registry/secrets/default/{name}")).await?;
    let stored = String::from_utf8_lossy(&stored[0].1);
    ensure!(stored.starts_with("k8s:enc:kms:v2:vault:") && !stored.contains(VALUE), "in clear");
    ensure!(stored.contains(key_id), "it is not under {key_id}");
    Ok(())
}

async fn read(plane: &ControlPlane, name: &str) -> Result<()> {
    let secret = Api::<Secret>::default_namespaced(plane.servers()[0].client()?).get(name).await?;
    assert_eq!(secret.data.unwrap()["a"].0, VALUE.as_bytes());
    Ok(())
}

#[tokio::test]
async fn secrets_outlast_a_rotation_restarts_and_a_sealed_vault() -> Result<()> {
    let vault = Vault::start().await?;
    let mut plugin = Plugin::start(&vault, "kubernetes").await?;
    let config = include_str!("../../../../../examples/encryption/kms.yaml")
        .replace("unix:///run/lanyard-kms/kms.sock", &plugin.endpoint());
    let plane = ControlPlane::builder().servers(1).config(config).start().await?;
    let server = &plane.servers()[0];
    write(&plane, "old", &plugin.key_id().await?).await?;

    plugin.stop().await?;
    read(&plane, "old").await?;
    plugin.resume().await?;
    let rotated = plugin.rotate().await?;
    // The server asks for the key id when its health is checked, at most every 20 s.
    wait::until("writes under the new version", EVENTUALLY * 2, async || {
        server.ready().await?;
        write(&plane, "new", &rotated).await
    })
    .await?;

    vault.seal().await?;
    server.spawn()?;
    unhealthy(&plugin, "sealed").await?;
    wait::until("a read to fail for the sealed Vault", EVENTUALLY, async || {
        let error = read(&plane, "old").await.expect_err("a restarted server has no key");
        let answered =
            matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 500);
        ensure!(answered, "{error:#}");
        Ok(())
    })
    .await?;
    vault.unseal().await?;
    server.ready().await?;
    read(&plane, "old").await?;
    read(&plane, "new").await
}
