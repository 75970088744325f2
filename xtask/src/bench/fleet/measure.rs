//! The measurements of the fleet, in their order.

use std::time::Duration;

use anyhow::{Result, ensure};
use lanyard_sandbox::wait;
use tokio::time::sleep;

use super::case::{self, Case};
use super::rig::{PATIENCE, Rig};
use super::{copies, floor};
use crate::example;
use crate::proc;

/// The operator is at rest when it uses no processor time for this long.
const QUIET: Duration = Duration::from_millis(200);

/// The results of the fleet benchmark.
pub struct Figures {
    /// The operator's resident memory with one profile, in KiB.
    pub alone: u64,
    /// The outcome of [`Case::Shared`].
    pub shared: Outcome,
    /// The outcome of [`Case::Distinct`].
    pub distinct: Outcome,
}

/// What was measured in one case.
pub struct Outcome {
    /// How many copies a change must reach.
    pub writes: usize,
    /// The operator's time in each run.
    pub times: Vec<Duration>,
    /// The floor's times.
    pub floors: Vec<Duration>,
    /// The operator's resident memory after them, in KiB.
    pub resident: u64,
}

/// Takes every measurement of the operator `pid`, whose namespace is `namespace`.
pub async fn all(rig: &Rig, namespace: &str, pid: u32, runs: u32) -> Result<Figures> {
    eprintln!("fleet: one profile");
    example::write_password(&rig.vault).await?;
    rig.add_source().await?;
    rig.add_profiles(namespace, 0..1).await?;
    Case::Shared.create(rig).await?;
    settle(rig, pid, 1).await?;
    let alone = proc::memory(pid)?.resident;

    eprintln!("fleet: all profiles, with one SyncedSecret");
    rig.add_profiles(namespace, 1..rig.tokens.len()).await?;
    let shared = changes(rig, pid, Case::Shared, runs).await?;

    eprintln!("fleet: a copy for each profile");
    case::clear(rig).await?;
    Case::Distinct.create(rig).await?;
    Ok(Figures { alone, shared, distinct: changes(rig, pid, Case::Distinct, runs).await? })
}

/// Times the operator and the floor in turn, `runs` times each.
async fn changes(rig: &Rig, pid: u32, case: Case, runs: u32) -> Result<Outcome> {
    let names: Vec<_> = (0..case.copies(rig)).map(|profile| case.name(profile)).collect();
    let (mut times, mut floors) = (Vec::new(), Vec::new());
    settle(rig, pid, rig.tokens.len()).await?;
    for _ in 0..runs {
        let password = example::write_password(&rig.vault).await?;
        times.push(copies::time(rig, &names, &password, rig.refresh()).await?);
        settle(rig, pid, rig.tokens.len()).await?;
        floors.push(floor::time(rig, &names, &password).await?);
    }
    Ok(Outcome { writes: names.len(), times, floors, resident: proc::memory(pid)?.resident })
}

/// Waits until this many `profiles` are current and the operator is at rest.
async fn settle(rig: &Rig, pid: u32, profiles: usize) -> Result<()> {
    case::current(rig, profiles).await?;
    wait::until("the operator to rest", PATIENCE, async || {
        let before = proc::cpu_time(pid)?;
        sleep(QUIET).await;
        ensure!(proc::cpu_time(pid)? == before, "it is still busy");
        Ok(())
    })
    .await
}
