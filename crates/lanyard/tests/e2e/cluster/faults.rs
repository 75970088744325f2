//! A broken cluster shows in `cluster list` and in the exit status of `doctor`.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{Patch, PatchParams};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::follow;
use crate::fleet::{self, EVENTUALLY};
use crate::place::Place;
use crate::scene::Scene;

/// Waits until the one cluster has `status`, and `doctor` agrees. Returns the cluster's message.
async fn shows(scene: &Scene<'_>, flags: &[&str], status: &str) -> Result<String> {
    wait::until(status, EVENTUALLY, async || {
        let list =
            scene.instance.admin(&[&["cluster", "list", "-o", "json"], flags].concat()).await?;
        let rows: Value = serde_json::from_str(&list.success()?)?;
        ensure!(rows[0]["status"] == status, "{rows}");
        let doctor = scene.instance.admin(&[&["doctor"], flags].concat()).await?;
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
    let (scene, east) = (Scene::shared("cl-fault").await?, fleet::east().await);
    let there = scene.join_with(east, &["--allow-restarts"]).await?;
    shows(&scene, &[], "OK").await?;
    let accounts = Place::new(east, "lanyard-access");
    let credential = scene.own().secret(&scene.credential("east")).await?;
    let account =
        &credential.metadata.annotations.context("no annotations")?["lanyard.dev/account"];

    for (role, status) in [("delivery", "Forbidden"), ("restarts", "RestartFailed")] {
        there.delete::<RoleBinding>(&format!("lanyard-{role}.{account}")).await?;
        follow(&shows(&scene, &[], status).await?, scene.hub, east).await?;
        shows(&scene, &[], "OK").await?;
    }
    accounts.delete::<ServiceAccount>(account).await?;
    let advice = shows(&scene, &[], "CredentialRejected").await?;
    shows(&scene, &["--hub-only"], "OK").await?;
    follow(&advice, scene.hub, east).await?;
    shows(&scene, &[], "OK").await.map(drop)
}

#[tokio::test]
async fn what_the_operator_reports_shows_and_a_tenants_typo_does_not() -> Result<()> {
    let scene = Scene::shared("cl-report").await?;
    scene.join(fleet::east().await).await?;
    let operator = scene.run().await?;
    scene.deliver().await?;
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "typo"}]);
    scene.a.ask("typo", json!({"from": from, "clusters": scene.prod()})).await?;
    scene.a.synced("typo", "ItemNotFound", EVENTUALLY).await?;
    shows(&scene, &[], "OK").await?;
    let report = scene.instance.admin(&["doctor"]).await?.success()?;
    assert!(
        report.contains("Warning: ItemNotFound is reported by SyncedSecret cl-report-a/typo"),
        "{report}"
    );
    scene.finish(operator).await?;

    let write = async |status: Value| {
        let patch = Patch::Merge(json!({"status": status}));
        scene.a.api::<SyncedSecret>().patch_status("db", &PatchParams::default(), &patch).await
    };
    for reason in ["RestartFailed", "CacheUnavailable"] {
        write(json!({"clusters": {"failing": [{"name": "east", "reason": reason, "message": "why"}]}})).await?;
        shows(&scene, &["--hub-only"], reason).await?;
    }
    let on_the_hub = json!([{"type": "Ready", "status": "False", "reason": "CacheUnavailable"}]);
    write(json!({"conditions": on_the_hub, "clusters": {"failing": []}})).await?;
    let exit = scene.instance.admin(&["doctor"]).await?;
    assert!(exit.code == Some(1) && exit.stdout.contains("Problem: CacheUnavailable"), "{exit:?}");
    Ok(())
}
