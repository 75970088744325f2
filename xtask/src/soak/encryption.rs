//! Rotating west's key while Secrets are delivered there.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::{Exit, Process};
use tokio::time::{sleep, timeout};

use super::leaks;
use super::progress::say;
use super::retry::{PATIENCE, persist};
use super::world::World;

/// Starts a rotation, kills it `after` a while, and runs it again as the manual says to.
pub async fn rotate(world: &World<'_>, after: Duration) -> Result<()> {
    let old = only_key(world).await?;
    let log = world.cli.folder().path().join("rotation.log");
    let first = Process::spawn(command(world, &["rotate", "--yes"])?, log)?;
    sleep(after).await;
    if let Some(status) = first.exit_status() {
        ensure!(status.success(), "the rotation ended with {status}:\n{}", first.log());
    } else {
        first.kill()?;
        // It may have just asked for a restart, and refuses to start while a server is away.
        let again = async || {
            world.servers.west_server().ready().await?;
            match run(world, &["rotate", "--yes"]).await {
                Ok(exit) => exit.success().map(Ok),
                // A leak ends the wait at once, as a success that holds a failure.
                Err(leak) => Ok(Err(leak)),
            }
        };
        persist("the rotation to be finished", again).await??;
    }
    leaks::scan(world, "the output of a rotation", &first.log())?;

    let new = only_key(world).await?;
    ensure!(new != old, "after a rotation west's Secrets are still under the key {old}");
    run(world, &["verify"]).await?.success()?;
    say(format!("Rotated: etcd holds each of west's Secrets under the key {new}"));
    Ok(())
}

/// The name of the key under which etcd holds all of west's Secrets.
pub async fn only_key(world: &World<'_>) -> Result<String> {
    let mut keys = BTreeSet::new();
    for (path, value) in world.servers.west.raw("/registry/secrets/").await? {
        let value = String::from_utf8_lossy(&value);
        leaks::scan(world, &format!("west's etcd at {path}"), &value)?;
        let key =
            value.strip_prefix("k8s:enc:secretbox:v1:").and_then(|rest| rest.split(':').next());
        keys.insert(key.with_context(|| format!("{path} is not encrypted"))?.to_owned());
    }
    ensure!(keys.len() == 1, "west's Secrets are under the keys {keys:?}");
    Ok(keys.into_iter().collect())
}

async fn run(world: &World<'_>, args: &[&str]) -> Result<Exit> {
    let exit = timeout(PATIENCE, Exit::of(command(world, args)?)).await;
    let exit = exit.with_context(|| format!("`encryption {}` does not end", args.join(" ")))??;
    leaks::scan_exit(world, args, &exit)?;
    Ok(exit)
}

fn command(world: &World<'_>, args: &[&str]) -> Result<Command> {
    let west = &world.servers.west;
    let mut command = world.cli.command(&[&["encryption"], args].concat());
    command.arg("--hosts").arg(west.hosts_file(None)?).arg("--kubeconfig").arg(west.kubeconfig());
    command.env("PATH", std::env::var("PATH")?);
    Ok(command)
}
