//! Reading what has happened, as each cluster's administrator.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;
use lanyard_sandbox::{Cluster, wait};

use crate::example::TEAM;

const NAME: &str = "db";
const KEY: &str = "DB_PASSWORD";
/// The longest wait for something that is bound to happen.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Stands for a value in the output. The demo's values are random, so it gives nothing away.
pub fn fingerprint(value: &[u8]) -> String {
    format!("sha256:{:.8}", Digest::of(value).hex())
}

/// Waits for the SyncedSecret's `Ready` condition and its count of current clusters, and describes
/// what it found.
pub async fn status(
    hub: &Cluster,
    ready: ConditionStatus,
    reason: &str,
    current: u32,
) -> Result<String> {
    let api = Api::<SyncedSecret>::namespaced(hub.client()?, TEAM);
    wait::until(&format!("the SyncedSecret to be {reason}"), PATIENCE, async || {
        let status = api.get(NAME).await?.status.unwrap_or_default();
        let found = condition::find(&status.conditions, READY).context("it has no condition yet")?;
        let clusters = status.clusters.unwrap_or_default();
        let seen = format!(
            "SyncedSecret {TEAM}/{NAME}: Ready={:?}, {}; {} of {} selected clusters are current\n{}",
            found.status,
            found.reason.as_deref().unwrap_or_default(),
            clusters.current,
            clusters.selected,
            found.message.as_deref().unwrap_or_default(),
        );
        let expected = (ready, Some(reason), current);
        ensure!((found.status, found.reason.as_deref(), clusters.current) == expected, seen);
        Ok(seen)
    })
    .await
}

/// Waits until the team's Secret on `cluster` holds `password`, makes sure that no other Secret
/// there does, and describes what it found.
pub async fn delivered(cluster: &Cluster, password: &str) -> Result<String> {
    let api = Api::<Secret>::namespaced(cluster.client()?, TEAM);
    let what = format!("the Secret on {}", cluster.name());
    let seen = wait::until(&what, PATIENCE, async || {
        let value = api.get(NAME).await?.data.unwrap_or_default().remove(KEY);
        let value = value.with_context(|| format!("it has no key {KEY}"))?.0;
        ensure!(value == password.as_bytes(), "it holds {}", fingerprint(&value));
        Ok(fingerprint(&value))
    })
    .await?;
    let holders = holders(cluster, password).await?;
    ensure!(holders == [Key::new(TEAM, NAME)], "on {} it is in {holders:?}", cluster.name());
    Ok(format!("{:<6}Secret {TEAM}/{NAME} holds {seen}", cluster.name()))
}

/// Makes sure that no Secret on `cluster` holds `password`, and says so.
pub async fn absent(cluster: &Cluster, password: &str) -> Result<String> {
    let holders = holders(cluster, password).await?;
    ensure!(holders.is_empty(), "on {} it is in {holders:?}", cluster.name());
    Ok(format!("{:<6}no Secret holds it", cluster.name()))
}

/// The UID and resource version of the team's Secret on each of `clusters`.
pub async fn versions(
    clusters: impl IntoIterator<Item = &Cluster>,
) -> Result<Vec<[Option<String>; 2]>> {
    let mut versions = Vec::new();
    for cluster in clusters {
        let api = Api::<Secret>::namespaced(cluster.client()?, TEAM);
        // A change is followed by one more write, which takes the mark for restarts off.
        let secret = wait::until("the last change to be done", PATIENCE, async || {
            let secret = api.get(NAME).await?;
            ensure!(!secret.annotations().contains_key("lanyard.dev/restart-pending"), "it is not");
            Ok(secret)
        });
        let secret = secret.await?;
        versions.push([secret.metadata.uid, secret.metadata.resource_version]);
    }
    Ok(versions)
}

async fn holders(cluster: &Cluster, password: &str) -> Result<Vec<Key>> {
    let secrets = Api::<Secret>::all(cluster.client()?).list(&Default::default()).await?;
    let holds = |secret: &&Secret| {
        secret.data.iter().flatten().any(|(_, value)| value.0 == password.as_bytes())
    };
    Ok(secrets.iter().filter(holds).map(Key::of).collect())
}
