//! Killing and pausing things, and bringing them back.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::sleep;

use super::model::Site;
use super::operators::Operators;
use super::schedule::{self, Blow, Fault, Phase, Target};
use super::world::{Servers, World};
use super::{encryption, leaks, say};

/// Inflicts the faults of `phase`, and returns when the last is undone.
pub async fn inflict(world: &World<'_>, phase: &Phase) -> Result<()> {
    let act = async |fault: Fault| {
        let Fault { target, blow, lasts } = fault;
        say(format!("  {blow:?} {target:?}, {:.1} s", lasts.as_secs_f64()));
        suffer(world, fault).await.with_context(|| format!("{blow:?} {target:?} went wrong"))
    };
    schedule::follow(&phase.faults, |fault| fault.target.lane(), act).await
}

async fn suffer(world: &World<'_>, Fault { target, blow, lasts }: Fault) -> Result<()> {
    let Servers { hub, east, vault, git, .. } = world.servers;
    let west = world.servers.west_server();
    let cluster = |site| if site == Site::Hub { hub } else { east };
    match (target, blow) {
        (Target::Leader, _) => operator(world, &world.hub_operators, blow, lasts).await,
        (Target::Provider, _) => operator(world, &world.provider, blow, lasts).await,
        (Target::Rotation, _) => encryption::rotate(world, lasts).await,
        (Target::ApiServer(Site::West), Blow::Kill) => bail!("only a rotation kills this server"),
        (Target::ApiServer(Site::West), Blow::Pause) => {
            west.pause()?;
            sleep(lasts).await;
            west.resume()
        }
        (Target::ApiServer(site), Blow::Kill) => {
            cluster(site).stop().await?;
            sleep(lasts).await;
            cluster(site).restart().await
        }
        (Target::ApiServer(site), Blow::Pause) => {
            cluster(site).pause()?;
            sleep(lasts).await;
            cluster(site).resume()
        }
        (Target::Vault, Blow::Kill) => {
            vault.stop();
            sleep(lasts).await;
            vault.restart().await
        }
        (Target::Vault, Blow::Pause) => {
            vault.pause()?;
            sleep(lasts).await;
            vault.resume()
        }
        (Target::Git, Blow::Kill) => {
            git.stop();
            sleep(lasts).await;
            git.restart()
        }
        (Target::Git, Blow::Pause) => {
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
    blow: Blow,
    lasts: Duration,
) -> Result<()> {
    let leader = operators.leader().await?;
    match blow {
        Blow::Kill => {
            leaks::scan(world, "metrics", &leader.get("/metrics").await?)?;
            operators.replace(leader, lasts).await
        }
        Blow::Pause => {
            leader.process.pause()?;
            sleep(lasts).await;
            leader.process.resume()
        }
    }
}
