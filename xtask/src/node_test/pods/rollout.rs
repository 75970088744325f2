//! A bad password breaks a real Deployment in the first wave, and goes no further.
//!
//! The node is the hub and staging at once, and east is production. No approval or pause protects
//! east: only the health of staging's pod does.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use lanyard_sandbox::{Node, wait};

use super::hub::{APP_IMAGE, Hub, PATIENCE};
use crate::example::TEAM;
use crate::rollout::{self, History, NAME, Passwords, STAGING, STAGING_FLAGS, TIMEOUT};

/// Staging and east.
const CLUSTERS: u32 = 2;

/// Needs what `secrets::deliver` leaves, and takes away all that it adds.
pub async fn test(hub: &Hub<'_>) -> Result<()> {
    let (passwords, manifest) = (Passwords::random(), hub.example("rollout.yaml")?);
    let Passwords { first, bad, fixed } = &passwords;
    let remote = format!("--remote-kubeconfig={}", Node::KUBECONFIG);
    hub.lanyard(&[&["cluster", "add", STAGING, remote.as_str()][..], &STAGING_FLAGS].concat())
        .await?;
    let production = History::start(&hub.east).await?;
    rollout::write(&hub.vault, first).await?;
    hub.apply(&manifest.replace(TIMEOUT, "timeout: 5s")).await?;
    reports(hub, "Synced").await?;
    hub.apply(&passwords.deployment(APP_IMAGE).to_string()).await?;
    runs(hub, &[(first, Readiness::Ready)]).await?;

    rollout::write(&hub.vault, bad).await?;
    hub.lanyard(&["sync", NAME, "-n", TEAM]).await?;
    reports(hub, "RolloutHalted").await?;
    // The old pod stays, so the Deployment's own condition says Available throughout.
    runs(hub, &[(first, Readiness::Ready), (bad, Readiness::NotReady)]).await?;

    hub.lanyard(&["rollout", "undo", NAME, "-n", TEAM]).await?;
    reports(hub, "RolloutUndone").await?;
    hub.node
        .kubectl(&["rollout", "status", "-n", TEAM, "deployment", NAME, "--timeout=120s"])
        .await?;
    runs(hub, &[(first, Readiness::Ready)]).await?;

    // On a busy machine, a good pod may need more than the short timeout.
    hub.apply(&manifest).await?;
    rollout::write(&hub.vault, fixed).await?;
    hub.lanyard(&["rollout", "resume", NAME, "-n", TEAM]).await?;
    production.ends_well(&passwords, PATIENCE).await?;
    let is_proven = pods(hub).await?.contains(&(fixed.clone(), Readiness::Ready));
    ensure!(is_proven, "production got the password before staging's pod was ready with it");
    hub.lanyard(&["sync", NAME, "-n", TEAM, "--wait", "--timeout=120s"]).await?;

    hub.node.kubectl(&["delete", "-n", TEAM, "deployment,syncedsecret", NAME]).await?;
    hub.lanyard(&["cluster", "remove", STAGING, &remote, "--purge"]).await.map(drop)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Readiness {
    Ready,
    NotReady,
}

async fn reports(hub: &Hub<'_>, reason: &str) -> Result<()> {
    wait::until(&format!("the SyncedSecret to be {reason}"), PATIENCE, async || {
        rollout::reports(&hub.get(TEAM, &["syncedsecret", NAME]).await?, reason, CLUSTERS)
    })
    .await
}

/// Waits until staging has one pod for each of these passwords, and no other.
async fn runs(hub: &Hub<'_>, wanted: &[(&String, Readiness)]) -> Result<()> {
    wait::until(&format!("the pods {wanted:?}"), PATIENCE, async || {
        let found = pods(hub).await?;
        let has_all = wanted.iter().all(|&(password, is)| found.contains(&(password.clone(), is)));
        ensure!(has_all && found.len() == wanted.len(), "they are {found:?}");
        Ok(())
    })
    .await
}

/// The password that each pod was started with, and how it is doing.
async fn pods(hub: &Hub<'_>) -> Result<Vec<(String, Readiness)>> {
    let mut found = Vec::new();
    for pod in hub.pods(TEAM, &format!("app={NAME}")).await? {
        // A pod that is starting or has just gone has no log, and so no password.
        let log =
            hub.node.kubectl(&["logs", "-n", TEAM, &pod.name_any()]).await.unwrap_or_default();
        found.push((log.trim().to_owned(), readiness(&pod)));
    }
    Ok(found)
}

fn readiness(pod: &Pod) -> Readiness {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let is_ready = conditions.any(|found| found.type_ == "Ready" && found.status == "True");
    if is_ready { Readiness::Ready } else { Readiness::NotReady }
}
