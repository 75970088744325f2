//! Replicas share a Lease, and only its holder writes.

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::rbac::v1::RoleBinding;
use serde_json::json;

use crate::fixture::{Fixture, shows};
use crate::fleet::EVENTUALLY;

const ELECT: &[&str] = &["--leader-elect", "--lease-duration=3s"];

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_puts_back_no_old_value() -> Result<()> {
    let fixture = Fixture::shared("frozen").await?;
    let first = fixture.instance.run(ELECT).await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    let second = fixture.instance.run(ELECT).await?;
    shows(&second, "/readyz", "standing by").await?;

    first.process.pause()?;
    fixture.rotate(2).await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    let written = fixture.a.settled("db").await?;
    shows(&second, "/metrics", "lanyard_leader 1").await?;
    first.process.resume()?;
    shows(&first, "/readyz", "standing by").await?;
    assert_eq!(fixture.a.secret("db").await?, written);

    // The one that stood down can lead again, and a clean exit frees the lease.
    fixture.finish(second).await?;
    fixture.rotate(3).await?;
    fixture.a.has_password("db", 3, EVENTUALLY).await?;
    fixture.finish(first).await?;
    let lease = fixture.own().api::<Lease>().get("frozen").await?;
    assert_eq!(lease.spec.unwrap().holder_identity, None);
    Ok(())
}

#[tokio::test]
async fn a_leader_that_cannot_renew_steps_down_and_returns() -> Result<()> {
    let fixture = Fixture::shared("deposed").await?;
    let operator = fixture.instance.run(ELECT).await?;
    shows(&operator, "/metrics", "lanyard_leader 1").await?;

    fixture.own().delete::<RoleBinding>("deposed:own").await?;
    shows(&operator, "/metrics", "lanyard_leader 0").await?;
    fixture.a.ask("db", json!({})).await?;
    shows(&operator, "/healthz", "ok").await?;
    assert_eq!(fixture.a.data("db").await?, None);

    fixture.instance.reinstall().await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}
