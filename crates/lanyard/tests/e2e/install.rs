//! `lanyard manifests`, `install` and `uninstall`, and the chart that mirrors them.

mod again;
mod chart;
mod cli;
mod crds;
mod neighbours;
mod operator;
mod packages;
mod peering;
mod porch;
mod production;
mod scope;

use anyhow::{Result, ensure};
use lanyard_sandbox::{Cluster, Exit, wait};
use serde_json::Value;

use crate::fleet::EVENTUALLY;
use crate::fleet::commands::{assert_refused, kubectl};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/lanyard");

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// Runs `lanyard <verb>` for the instance `name`, in the namespace `<name>-system`.
async fn lanyard(hub: &Cluster, verb: &str, name: &str, flags: &str) -> Result<Exit> {
    let line = format!("{verb} --name {name} --namespace {name}-system {flags}");
    let cli = crate::fleet::cli();
    if verb == "manifests" {
        cli.run(&words(&line)).await
    } else {
        cli.run_on(hub, &words(&line)).await
    }
}

/// Runs `helm <verb>` on the chart, for the release `name` in the namespace `<name>-system`.
async fn helm(hub: &Cluster, verb: &str, name: &str, flags: &str) -> Result<Exit> {
    let flags = format!("--namespace {name}-system {flags}");
    Exit::of(hub.helm([verb, name, CHART].into_iter().chain(words(&flags)))).await
}

fn documents(yaml: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(yaml)?)
}

/// The objects that are labelled as part of the instance `name`, one to a line.
async fn installed(hub: &Cluster, name: &str) -> Result<String> {
    let kinds = "serviceaccounts,deployments,clusterroles,clusterrolebindings,rolebindings,\
                 validatingadmissionpolicies,validatingadmissionpolicybindings";
    kubectl(hub, &format!("get {kinds} -A -l lanyard.dev/install={name} -o name")).await
}

/// Checks what `kubectl auth can-i` tells the operator of the instance `name`.
async fn assert_permissions(hub: &Cluster, name: &str, permissions: &[(&str, bool)]) -> Result<()> {
    assert_permissions_of(hub, &format!("system:serviceaccount:{name}-system:{name}"), permissions)
        .await
}

async fn assert_permissions_of(
    hub: &Cluster,
    user: &str,
    permissions: &[(&str, bool)],
) -> Result<()> {
    for (permission, allowed) in permissions {
        let question = format!("auth can-i {permission} --as {user}");
        // The authorizer learns of a change a moment after it is made.
        wait::until(&question, EVENTUALLY, async || {
            let Exit { stdout, stderr, .. } = Exit::of(hub.kubectl(words(&question))).await?;
            ensure!(stdout.starts_with(if *allowed { "yes" } else { "no" }), "{stdout}{stderr}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
