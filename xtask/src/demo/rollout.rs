//! A bad password stops in staging, is undone, and a good one goes through every wave.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_sandbox::{Cli, Cluster, Instance, wait};
use serde_json::json;
use tokio::time::sleep;

use super::observe::{PATIENCE, fingerprint};
use super::print::{heading, say};
use super::servers::Servers;
use crate::example::{self, TEAM};
use crate::rollout::{self, History, ITEM, NAME, Passwords, STAGING, STAGING_FLAGS, TIMEOUT};

/// Staging, east and west.
const CLUSTERS: u32 = 3;

/// So that nobody waits ten minutes for the halt.
const SHORT_TIMEOUT: &str = "timeout: 3s";

/// How often the Deployment is looked at.
const GLANCE: Duration = Duration::from_millis(100);

/// The servers of this story.
struct Story<'a> {
    servers: &'a Servers,
    staging: &'a Cluster,
    cli: &'a Cli,
    passwords: Passwords,
}

/// Starts the cluster that only this story has.
pub async fn start_staging() -> Result<Cluster> {
    let staging = Cluster::builder(STAGING).without_controllers().start().await?;
    example::namespaces(&staging, &[TEAM]).await?;
    Ok(staging)
}

/// Takes each step, and then removes `staging` and the SyncedSecret again.
pub async fn tell(
    servers: &Servers,
    staging: Cluster,
    instance: &Instance<'_>,
    cli: &Cli,
) -> Result<()> {
    let story = Story { servers, staging: &staging, cli, passwords: Passwords::random() };
    let production = History::start(&servers.east).await?;
    story.prepare(instance).await?;
    let steps = async {
        story.new_pod_with(&story.passwords.first).await?;
        story.halt().await?;
        story.undo().await?;
        story.resume().await
    };
    tokio::select! {
        outcome = steps => outcome?,
        Err(error) = story.play_deployment() => return Err(error),
    }
    production.ends_well(&story.passwords, PATIENCE).await?;
    say("A watch on east saw every write, and none held the bad password.");

    say(format!("(The demo now deletes this SyncedSecret, and removes {STAGING}.)"));
    story.synced_secrets()?.delete(NAME, &DeleteParams::default()).await?;
    instance.admin(&["cluster", "remove", STAGING, "--purge"]).await?.success().map(drop)
}

impl Story<'_> {
    async fn prepare(&self, instance: &Instance<'_>) -> Result<()> {
        heading(
            "6. Staged: team-a's shop gets each new password in staging, and then in production",
        );
        let flags = STAGING_FLAGS.join(" ");
        say(format!("$ lanyard cluster add {STAGING} --remote-kubeconfig ... {flags}"));
        instance.add_cluster(self.staging, &STAGING_FLAGS).await?;
        self.write(&self.passwords.first, "which the database accepts").await?;
        say(format!(
            "$ sed 's/{TIMEOUT}/{SHORT_TIMEOUT}/' examples/rollout.yaml | kubectl apply -f -"
        ));
        let manifest = example::text("rollout.yaml")?.replace(TIMEOUT, SHORT_TIMEOUT);
        self.servers.hub.apply(&manifest).await?;
        self.reports("Synced").await?;

        self.staging.apply(&self.passwords.deployment("busybox").to_string()).await?;
        say(
            "On staging, a Deployment uses the Secret. These clusters run no pods, so the demo writes",
        );
        say(
            "its status: a new pod counts as ready only if the database would accept its password.",
        );
        say("`cargo xtask node-test` takes the same steps with a real pod.");
        Ok(())
    }

    async fn halt(&self) -> Result<()> {
        let Passwords { first, bad, .. } = &self.passwords;
        heading("7. Halted: a bad password breaks staging, and production keeps the old one");
        self.write(bad, "which the database refuses").await?;
        self.run(&["sync", NAME], &[0]).await?;
        self.reports("RolloutHalted").await?;
        self.run(&["rollout", "status", NAME], &[0, 1]).await?;
        self.copies_hold(bad, first).await
    }

    async fn undo(&self) -> Result<()> {
        let first = &self.passwords.first;
        heading("8. Undone: Lanyard reads the earlier version from Vault, and staging recovers");
        self.run(&["rollout", "undo", NAME], &[0]).await?;
        self.reports("RolloutUndone").await?;
        self.copies_hold(first, first).await
    }

    async fn resume(&self) -> Result<()> {
        let fixed = &self.passwords.fixed;
        heading("9. Resumed: a good password goes through every wave");
        say("$ kubectl --context hub apply -f examples/rollout.yaml");
        self.servers.hub.apply(&example::text("rollout.yaml")?).await?;
        self.write(fixed, "which the database accepts").await?;
        self.run(&["rollout", "resume", NAME], &[0]).await?;
        self.run(&["sync", NAME, "--wait"], &[0]).await?;
        self.run(&["status", NAME], &[0]).await?;
        self.copies_hold(fixed, fixed).await
    }

    async fn write(&self, password: &str, remark: &str) -> Result<()> {
        rollout::write(&self.servers.vault, password).await?;
        let value = fingerprint(password.as_bytes());
        say(format!("Vault secret/{TEAM}/{ITEM} holds {value}, {remark}"));
        Ok(())
    }

    /// Runs a command in the team's namespace and prints all that it does. It must end with one of
    /// `codes`.
    async fn run(&self, args: &[&str], codes: &[i32]) -> Result<()> {
        let args = [args, &["-n", TEAM]].concat();
        say(format!("$ lanyard {}", args.join(" ")));
        let exit = self.cli.run_on(&self.servers.hub, &args).await?;
        say(&exit.stderr);
        say(&exit.stdout);
        let is_expected = exit.code.is_some_and(|code| codes.contains(&code));
        ensure!(is_expected, "it ended with {:?}", exit.code);
        Ok(())
    }

    async fn reports(&self, reason: &str) -> Result<()> {
        let api = self.synced_secrets()?;
        wait::until(&format!("the SyncedSecret to be {reason}"), PATIENCE, async || {
            rollout::reports(&api.get(NAME).await?, reason, CLUSTERS)
        })
        .await
    }

    /// Makes sure that each cluster has its password now, and that staging's Deployment was restarted
    /// with its own. Says so.
    async fn copies_hold(&self, staging: &str, production: &str) -> Result<()> {
        let Servers { east, west, .. } = self.servers;
        for (cluster, wanted) in [(self.staging, staging), (east, production), (west, production)] {
            let (name, held) = (cluster.name(), password_on(cluster).await?);
            let value = fingerprint(held.as_bytes());
            ensure!(held == wanted, "{name} holds {value}");
            say(format!("{name:<8}Secret {TEAM}/{NAME} holds {value}"));
        }
        let state = self.new_pod_with(staging).await?;
        say(format!("{STAGING:<8}The new pod of Deployment {TEAM}/{NAME} is {state}"));
        Ok(())
    }

    /// Waits until the Deployment's status is that of a new pod with `password`, and describes the pod.
    async fn new_pod_with(&self, password: &str) -> Result<&'static str> {
        let (api, stuck) = (self.deployments()?, i32::from(password == self.passwords.bad));
        wait::until("the Deployment's status", PATIENCE, async || {
            let Deployment { metadata, status, .. } = api.get(NAME).await?;
            let status = status.unwrap_or_default();
            ensure!(status.observed_generation == metadata.generation, "it is for an earlier spec");
            ensure!(status.unavailable_replicas.unwrap_or(0) == stuck, "it was not restarted");
            Ok(if stuck == 0 { "ready" } else { "not ready" })
        })
        .await
    }

    /// Writes the status that a controller and a kubelet would, after each restart. An old pod stays
    /// until the new one is ready.
    async fn play_deployment(&self) -> Result<Infallible> {
        let api = self.deployments()?;
        loop {
            let Deployment { metadata, status, .. } = api.get(NAME).await?;
            if status.and_then(|status| status.observed_generation) != metadata.generation {
                let stuck = i32::from(password_on(self.staging).await? == self.passwords.bad);
                let status = json!({
                    "observedGeneration": metadata.generation,
                    "replicas": 1 + stuck,
                    "updatedReplicas": 1,
                    "readyReplicas": 1,
                    "availableReplicas": 1,
                    "unavailableReplicas": stuck,
                    "conditions": [{"type": "Available", "status": "True"}],
                });
                let patch = Patch::Merge(json!({"status": status}));
                api.patch_status(NAME, &PatchParams::default(), &patch).await?;
            }
            sleep(GLANCE).await;
        }
    }

    fn synced_secrets(&self) -> Result<Api<SyncedSecret>> {
        Ok(Api::namespaced(self.servers.hub.client()?, TEAM))
    }

    fn deployments(&self) -> Result<Api<Deployment>> {
        Ok(Api::namespaced(self.staging.client()?, TEAM))
    }
}

async fn password_on(cluster: &Cluster) -> Result<String> {
    rollout::password_in(&Api::<Secret>::namespaced(cluster.client()?, TEAM).get(NAME).await?)
}
