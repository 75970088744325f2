//! Killing and pausing things, and bringing them back.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::sleep;

use super::model::ClusterName;
use super::operators::Operators;
use super::progress::say;
use super::schedule::{self, Fault, Phase, Signal, Target};
use super::servers::Servers;
use super::world::World;
use super::{encryption, leaks};

/// Inflicts the faults of `phase`, and returns when the last is undone.
pub async fn inflict(world: &World<'_>, phase: &Phase) -> Result<()> {
    let act = async |fault: Fault| {
        let Fault { target, signal, lasts } = fault;
        say(format!("  {signal:?} {target:?}, {:.1} s", lasts.as_secs_f64()));
        suffer(world, fault).await.with_context(|| format!("{signal:?} {target:?} went wrong"))
    };
    schedule::follow(&phase.faults, |fault| fault.target.lane(), act).await
}

async fn suffer(world: &World<'_>, Fault { target, signal, lasts }: Fault) -> Result<()> {
    let Servers { hub, east, vault, git, .. } = world.servers;
    let west = world.servers.west_server();
    let cluster = |site| if site == ClusterName::Hub { hub } else { east };
    match (target, signal) {
        (Target::Leader, _) => operator(world, &world.hub_operators, signal, lasts).await,
        (Target::Provider, _) => operator(world, &world.provider, signal, lasts).await,
        (Target::Rotation, _) => encryption::rotate(world, lasts).await,
        (Target::ApiServer(ClusterName::West), Signal::Kill) => {
            bail!("only a rotation kills this server")
        }
        (Target::ApiServer(ClusterName::West), Signal::Pause) => {
            west.pause()?;
            sleep(lasts).await;
            west.resume()
        }
        (Target::ApiServer(site), Signal::Kill) => {
            cluster(site).stop().await?;
            sleep(lasts).await;
            cluster(site).restart().await
        }
        (Target::ApiServer(site), Signal::Pause) => {
            cluster(site).pause()?;
            sleep(lasts).await;
            cluster(site).resume()
        }
        (Target::Vault, Signal::Kill) => {
            vault.stop();
            sleep(lasts).await;
            vault.restart().await
        }
        (Target::Vault, Signal::Pause) => {
            vault.pause()?;
            sleep(lasts).await;
            vault.resume()
        }
        (Target::Git, Signal::Kill) => {
            git.stop();
            sleep(lasts).await;
            git.restart()
        }
        (Target::Git, Signal::Pause) => {
            git.pause();
            sleep(lasts).await;
            git.resume();
            Ok(())
        }
    }
}

async fn operator(
    world: &World<'_>,
    operators: &Operators<'_>,
    signal: Signal,
    lasts: Duration,
) -> Result<()> {
    let leader = operators.leader().await?;
    match signal {
        Signal::Kill => {
            leaks::scan(world, "metrics", &leader.get("/metrics").await?)?;
            operators.replace(leader, lasts).await
        }
        Signal::Pause => {
            leader.process.pause()?;
            sleep(lasts).await;
            leader.process.resume()
        }
    }
}
