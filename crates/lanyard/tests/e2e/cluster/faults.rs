//! A broken cluster shows in `cluster list` and in the exit status of `doctor`.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{Patch, PatchParams};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::follow;
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY};
use crate::test_namespace::TestNamespace;

/// Waits until the one cluster has `status`, and `doctor` agrees. Returns the cluster's message.
async fn shows(fixture: &Fixture<'_>, flags: &[&str], status: &str) -> Result<String> {
    wait::until(status, EVENTUALLY, async || {
        let list =
            fixture.instance.admin(&[&["cluster", "list", "-o", "json"], flags].concat()).await?;
        let rows: Value = serde_json::from_str(&list.success()?)?;
        ensure!(rows[0]["status"] == status, "{rows}");
        let doctor = fixture.instance.admin(&[&["doctor"], flags].concat()).await?;
        let message = rows[0]["message"].as_str().unwrap_or_default();
        let cause = message.split(';').next().context("no cause")?;
        ensure!(
            doctor.code == Some((status != "OK").into()) && doctor.stdout.contains(cause),
            "{doctor:?}"
        );
        Ok(message.to_owned())
    })
    .await
}

#[tokio::test]
async fn a_missing_binding_or_account_shows_with_no_change_due_and_its_fix_works() -> Result<()> {
    let (fixture, east) = (Fixture::shared("cl-fault").await?, fleet::east().await);
    let there = fixture.join_with(east, &["--allow-restarts"]).await?;
    shows(&fixture, &[], "OK").await?;
    let accounts = TestNamespace::new(east, "lanyard-access");
    let credential = fixture.own().secret(&fixture.credential("east")).await?;
    let account =
        &credential.metadata.annotations.context("no annotations")?["lanyard.dev/account"];

    for (role, status) in [("delivery", "Forbidden"), ("restarts", "RestartFailed")] {
        there.delete::<RoleBinding>(&format!("lanyard-{role}.{account}")).await?;
        follow(&shows(&fixture, &[], status).await?, fixture.hub, east).await?;
        shows(&fixture, &[], "OK").await?;
    }
    accounts.delete::<ServiceAccount>(account).await?;
    let advice = shows(&fixture, &[], "CredentialRejected").await?;
    shows(&fixture, &["--hub-only"], "OK").await?;
    follow(&advice, fixture.hub, east).await?;
    shows(&fixture, &[], "OK").await.map(drop)
}

#[tokio::test]
async fn what_the_operator_reports_shows_and_a_tenants_typo_does_not() -> Result<()> {
    let fixture = Fixture::shared("cl-report").await?;
    fixture.join(fleet::east().await).await?;
    let operator = fixture.run().await?;
    fixture.deliver().await?;
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "typo"}]);
    fixture.a.ask("typo", json!({"from": from, "clusters": fixture.prod()})).await?;
    fixture.a.synced("typo", "ItemNotFound", EVENTUALLY).await?;
    shows(&fixture, &[], "OK").await?;
    let report = fixture.instance.admin(&["doctor"]).await?.success()?;
    assert!(
        report.contains("Warning: ItemNotFound is reported by SyncedSecret cl-report-a/typo"),
        "{report}"
    );
    fixture.finish(operator).await?;

    let write = async |status: Value| {
        let patch = Patch::Merge(json!({"status": status}));
        fixture.a.api::<SyncedSecret>().patch_status("db", &PatchParams::default(), &patch).await
    };
    for reason in ["RestartFailed", "CacheUnavailable"] {
        write(json!({"clusters": {"failing": [{"name": "east", "reason": reason, "message": "why"}]}})).await?;
        shows(&fixture, &["--hub-only"], reason).await?;
    }
    let on_the_hub = json!([{"type": "Ready", "status": "False", "reason": "CacheUnavailable"}]);
    write(json!({"conditions": on_the_hub, "clusters": {"failing": []}})).await?;
    let exit = fixture.instance.admin(&["doctor"]).await?;
    assert!(exit.code == Some(1) && exit.stdout.contains("Problem: CacheUnavailable"), "{exit:?}");
    Ok(())
}
