//! What is out of reach for a while is not made worse.

use anyhow::{Result, ensure};
use lanyard_sandbox::{ControlPlane, wait};

use super::keys::{PRUNE, ROTATE, reads_seeds, refused};
use super::life::change;
use super::rig::Rig;
use crate::fleet::{self, EVENTUALLY};
use crate::kms::rig::Plugin;

#[tokio::test]
async fn no_server_is_restarted_while_its_kms_is_away() -> Result<()> {
    let plugin = Plugin::start(fleet::vault().await, "outage").await?;
    let kms = include_str!("../../../../../examples/encryption/kms.yaml")
        .replace("unix:///run/lanyard-kms/kms.sock", &plugin.endpoint());
    let rig = Rig::start(ControlPlane::builder().servers(1).config(kms)).await?;
    rig.seed(2).await?;
    plugin.stop().await?;
    wait::until("the server to miss its plugin", EVENTUALLY, async || {
        ensure!(rig.run(&["status"]).await?.stdout.contains("is not ready"));
        Ok(())
    })
    .await?;

    let escape = rig.run(&[ROTATE, &["--provider=secretbox"]].concat()).await?;
    assert!(escape.code == Some(1) && escape.stderr.contains("bring the KMS back"), "{escape:?}");
    assert_eq!(rig.restarts(), [0]);
    reads_seeds(&rig, 2).await
}

#[tokio::test]
async fn the_values_of_an_api_that_is_off_keep_their_reader() -> Result<()> {
    let builder = ControlPlane::builder().servers(1);
    let rig = Rig::start(builder.api_server_flag("--runtime-config=batch/v1=false")).await?;
    rig.plane.etcdctl(&["put", "/registry/jobs/default/left", "{}"]).await?;

    let left = "in etcd's folder jobs stay under identity";
    assert!(change(&rig, &["enable", "--resources=*.*"]).await?.contains(left));
    refused(&rig, &["verify"], left).await?;
    assert!(rig.run(PRUNE).await?.success()?.starts_with("Nothing to do"));
    Ok(())
}
