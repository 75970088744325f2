//! The steps of the demo: refused, granted, delivered, rotated, mistyped.

use std::time::Instant;

use anyhow::{Result, ensure};
use lanyard_api::condition::ConditionStatus;
use lanyard_sandbox::{Cluster, Instance, Vault};

use super::observe;
use super::print::{heading, say};
use super::servers::{PLATFORM, Servers};
use crate::example::{self, ITEM, TEAM};

/// Takes each step, and prints what is then observed.
pub async fn tell(servers: &Servers, instance: &Instance<'_>) -> Result<()> {
    let Servers { hub, east, west, vault, .. } = servers;

    heading("Adding the clusters: team-a is bound by the command on east, and from Git on west");
    add(instance, east, &format!("{PLATFORM},{TEAM}")).await?;
    add(instance, west, PLATFORM).await?;
    apply(west, "role-binding.yaml", vault).await?;
    say("$ lanyard cluster list");
    say(instance.admin(&["cluster", "list"]).await?.success()?);

    heading("1. Refused: team-a asks for its password on every production cluster, with no grant");
    let password = write_password(vault).await?;
    apply(hub, "secret-source.yaml", vault).await?;
    apply(hub, "synced-secret.yaml", vault).await?;
    say(observe::status(hub, ConditionStatus::False, "RefNotPermitted", 0).await?);
    say(observe::delivered(hub, &password).await?);
    for cluster in [east, west] {
        say(observe::absent(cluster, &password).await?);
    }

    heading("2. Granted: the fleet's administrator lets team-a select clusters");
    apply(hub, "reference-grant.yaml", vault).await?;
    say(observe::status(hub, ConditionStatus::True, "Synced", 2).await?);

    heading("3. Delivered: the password is in team-a on each cluster, and in no other namespace");
    for cluster in servers.clusters() {
        say(observe::delivered(cluster, &password).await?);
    }

    heading("4. Rotated: the password changes in Vault, and every copy follows");
    let password = write_password(vault).await?;
    let written = Instant::now();
    for cluster in servers.clusters() {
        say(observe::delivered(cluster, &password).await?);
    }
    let seconds = written.elapsed().as_secs_f64();
    say(format!("That took {seconds:.1} s, with the wait for the source's refreshInterval."));

    heading("5. Mistyped: the selector says env: production, and no Secret is deleted");
    mistype_selector(servers, &password).await
}

async fn mistype_selector(servers: &Servers, password: &str) -> Result<()> {
    let Servers { hub, vault, .. } = servers;
    let before = observe::versions(servers.clusters()).await?;
    say("$ sed 's/env: prod/env: production/' examples/synced-secret.yaml | kubectl apply -f -");
    let mistyped =
        example::read("synced-secret.yaml", vault)?.replace("env: prod", "env: production");
    hub.apply(&mistyped).await?;
    say(observe::status(hub, ConditionStatus::False, "NoClusterSelected", 0).await?);
    for cluster in servers.clusters() {
        say(observe::delivered(cluster, password).await?);
    }

    apply(hub, "synced-secret.yaml", vault).await?;
    say(observe::status(hub, ConditionStatus::True, "Synced", 2).await?);
    ensure!(observe::versions(servers.clusters()).await? == before, "a Secret was written");
    say("Each Secret has the UID and the resourceVersion that it had before the typo.");
    Ok(())
}

async fn add(instance: &Instance<'_>, cluster: &Cluster, namespaces: &str) -> Result<()> {
    let (name, flags) = (cluster.name(), ["--namespaces", namespaces, "--label", "env=prod"]);
    say(format!("$ lanyard cluster add {name} --remote-kubeconfig ... {}", flags.join(" ")));
    instance.add_cluster(cluster, &flags).await.map(drop)
}

async fn apply(cluster: &Cluster, file: &str, vault: &Vault) -> Result<()> {
    say(format!("$ kubectl --context {} apply -f examples/{file}", cluster.name()));
    cluster.apply(&example::read(file, vault)?).await
}

async fn write_password(vault: &Vault) -> Result<String> {
    let password = example::write_password(vault).await?;
    say(format!("Vault secret/{TEAM}/{ITEM} holds {}", observe::fingerprint(password.as_bytes())));
    Ok(password)
}
