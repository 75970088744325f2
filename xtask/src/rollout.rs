//! The bad password that `examples/rollout.yaml` stops, for the demo and the node test.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{WatchEvent, WatchParams};
use lanyard_api::condition::{self, READY};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::{Cluster, Vault};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::example::{self, TEAM};

/// The name of the SyncedSecret, its Secrets and the Deployment that uses them.
pub const NAME: &str = "shop";
/// Its item in Vault, under the team's prefix.
pub const ITEM: &str = "apps/shop";
/// The cluster of the first wave.
pub const STAGING: &str = "staging";
/// The flags of `cluster add` for that cluster.
pub const STAGING_FLAGS: [&str; 5] =
    ["--namespaces", TEAM, "--label", "env=staging", "--allow-restarts"];
/// The line of the file that a short story has to replace.
pub const TIMEOUT: &str = "timeout: 10m";

/// The values of the item, in their order. The database accepts all but `bad`.
pub struct Passwords {
    pub first: String,
    pub bad: String,
    pub fixed: String,
}

impl Passwords {
    pub fn random() -> Self {
        Self { first: example::password(), bad: example::password(), fixed: example::password() }
    }

    /// A Deployment whose pod prints its password, and is ready only if that is accepted. Its `image`
    /// is busybox.
    pub fn deployment(&self, image: &str) -> Value {
        let login =
            format!("case $DB_PASSWORD in {}|{}) ;; *) exit 1;; esac", self.first, self.fixed);
        let container = json!({
            "name": NAME,
            "image": image,
            "args": ["sh", "-c", "echo $DB_PASSWORD; exec busybox sleep infinity"],
            "envFrom": [{"secretRef": {"name": NAME}}],
            "readinessProbe": {
                "exec": {"command": ["busybox", "sh", "-c", login]},
                "periodSeconds": 1,
                "timeoutSeconds": 10,
            },
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        });
        let pod = json!({
            "terminationGracePeriodSeconds": 0,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": 1000,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [container],
        });
        let annotations = json!({"lanyard.dev/auto-restart": "true"});
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": NAME, "namespace": TEAM, "annotations": annotations},
            "spec": {
                "selector": {"matchLabels": {"app": NAME}},
                "template": {"metadata": {"labels": {"app": NAME}}, "spec": pod},
            },
        })
    }
}

/// Gives the item this password.
pub async fn write(vault: &Vault, password: &str) -> Result<()> {
    vault.put("secret", &format!("{TEAM}/{ITEM}"), &json!({"password": password})).await
}

/// The password in a copy.
pub fn password_in(secret: &Secret) -> Result<String> {
    let value = secret.data.as_ref().and_then(|data| data.get("DB_PASSWORD"));
    Ok(String::from_utf8(value.context("the Secret has no DB_PASSWORD")?.0.clone())?)
}

/// Succeeds if `Ready` has this `reason` for the present spec, with so many `clusters` selected.
pub fn reports(synced: &SyncedSecret, reason: &str, clusters: u32) -> Result<()> {
    let status = synced.status.as_ref().context("it has no status")?;
    let ready = condition::find(&status.conditions, READY).context("it has no condition")?;
    let selected = status.clusters.as_ref().map(|clusters| clusters.selected);
    let found = (status.observed_generation, ready.reason.as_deref(), selected);
    let wanted = (synced.metadata.generation, Some(reason), Some(clusters));
    ensure!(found == wanted, "it has {status:?}");
    Ok(())
}

/// Every state of a production cluster's copy, however brief.
pub struct History(BoxStream<'static, kube::Result<WatchEvent<Secret>>>);

impl History {
    /// Starts to watch `cluster`. The events wait until they are read.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        let api = Api::<Secret>::namespaced(cluster.client()?, TEAM);
        let params = WatchParams::default().fields(&format!("metadata.name={NAME}"));
        Ok(Self(api.watch(&params, "0").await?.boxed()))
    }

    /// Waits for the fixed password. Fails if the copy has ever held any but that and the first.
    pub async fn ends_well(mut self, passwords: &Passwords, within: Duration) -> Result<()> {
        let read = async {
            loop {
                let held = match self.0.try_next().await? {
                    Some(WatchEvent::Added(secret) | WatchEvent::Modified(secret)) => {
                        password_in(&secret)?
                    }
                    Some(WatchEvent::Bookmark(_)) => continue,
                    Some(WatchEvent::Deleted(_)) => bail!("production's copy was deleted"),
                    Some(WatchEvent::Error(_)) | None => bail!("the watch of production has ended"),
                };
                if held == passwords.fixed {
                    return anyhow::Ok(());
                }
                ensure!(held == passwords.first, "production has had the bad password");
            }
        };
        timeout(within, read).await.context("the fixed password has not reached production")?
    }
}
