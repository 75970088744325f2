//! Replicas share a Lease, and only its holder writes.

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::rbac::v1::RoleBinding;
use serde_json::json;

use crate::fleet::EVENTUALLY;
use crate::scene::{Scene, shows};

const ELECT: &[&str] = &["--leader-elect", "--lease-duration=3s"];

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_puts_back_no_old_value() -> Result<()> {
    let scene = Scene::shared("frozen").await?;
    let first = scene.instance.run(ELECT).await?;
    scene.a.ask("db", json!({})).await?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    let second = scene.instance.run(ELECT).await?;
    shows(&second, "/readyz", "standing by").await?;

    first.process.pause()?;
    scene.rotate(2).await?;
    scene.a.has_password("db", 2, EVENTUALLY).await?;
    let written = scene.a.settled("db").await?;
    shows(&second, "/metrics", "lanyard_leader 1").await?;
    first.process.resume()?;
    shows(&first, "/readyz", "standing by").await?;
    assert_eq!(scene.a.secret("db").await?, written);

    // The one that stood down can lead again, and a clean exit frees the lease.
    scene.finish(second).await?;
    scene.rotate(3).await?;
    scene.a.has_password("db", 3, EVENTUALLY).await?;
    scene.finish(first).await?;
    let lease = scene.own().api::<Lease>().get("frozen").await?;
    assert_eq!(lease.spec.unwrap().holder_identity, None);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_cannot_renew_steps_down_and_returns() -> Result<()> {
    let scene = Scene::shared("deposed").await?;
    let operator = scene.instance.run(ELECT).await?;
    shows(&operator, "/metrics", "lanyard_leader 1").await?;

    scene.own().delete::<RoleBinding>("deposed:own").await?;
    shows(&operator, "/metrics", "lanyard_leader 0").await?;
    scene.a.ask("db", json!({})).await?;
    shows(&operator, "/healthz", "ok").await?;
    assert_eq!(scene.a.data("db").await?, None);

    scene.instance.reinstall().await?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    scene.finish(operator).await
}
