//! The measurements of one run, in their order.

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kube::Api;
use lanyard_api::porch::PackageVariant;
use lanyard_sandbox::git::Counts;
use lanyard_sandbox::{Operator, wait};
use tokio::task::block_in_place;
use tokio::time::sleep;

use super::cost::Cost;
use super::rig::{Rig, SHOP, is_ready};
use super::{floor, script};
use crate::bench::arrivals::{Batch, PATIENCE};
use crate::bench::audit::{Log, Phase, Traffic};
use crate::bench::logs::last_words;
use crate::example::TEAM;
use crate::proc;

/// How often the operator lists each repository's refs, which is its default.
pub const INTERVAL: Duration = Duration::from_secs(30);
/// For how many intervals it is watched at rest.
pub const INTERVALS: u32 = 2;

/// The operator has finished when it takes no processor time for this long.
const QUIET: Duration = Duration::from_millis(500);

/// The slow parts, which not every run has.
#[derive(Clone, Copy)]
pub struct Extras {
    /// Whether to time the script.
    pub script: bool,
    /// Whether to watch the operator at rest.
    pub rest: bool,
}

/// The figures of one run. Of a pair, Lanyard's comes first and then the floor's.
pub struct Run {
    /// The operator and the floor.
    pub costs: [Cost; 2],
    /// Their requests to the API server.
    pub api: [Traffic; 2],
    /// The operator's peak memory in KiB: at the end, and before there was a set.
    pub peaks: [u64; 2],
    pub script: Option<Cost>,
    /// The operator's requests in [`INTERVALS`] at rest.
    pub rest: Option<(Counts, Traffic)>,
}

/// Measures the operator, and then with it stopped the floor and the script.
pub async fn run(rig: &Rig<'_>, extras: Extras) -> Result<Run> {
    let interval = format!("--repository-interval={}s", INTERVAL.as_secs());
    let operator = rig.instance.spawn(&[&interval], &[("PATH", &env::var("PATH")?)]).await?;
    let peak = || anyhow::Ok(proc::memory(operator.process.pid())?.peak);
    operator.ready().await?;
    rig.repositories_ready().await.with_context(|| last_words(&operator))?;
    quiet(&operator).await?;
    let unloaded = peak()?;

    let (ours, variants) = fan_out(rig, &operator).await.with_context(|| last_words(&operator))?;
    let mut at_rest = None;
    if extras.rest {
        eprintln!("packages: at rest");
        Phase::Idle.begin(rig.cluster).await?;
        sleep(INTERVAL * INTERVALS).await;
        at_rest = Some(rig.take_counts());
    }
    let peaks = [peak()?, unloaded];
    Phase::Pause.begin(rig.cluster).await?;
    drop(operator);
    block_in_place(|| rig.verify_drafts())?;

    eprintln!("packages: the floor");
    let floor = floor::measure(rig, &variants).await?;
    let script = extras.script.then(|| block_in_place(|| script::measure(rig))).transpose()?;

    let (log, user) = (Log::read(rig.cluster).await?, rig.instance.user());
    let api = [log.traffic(Phase::Sync(0), &user)?, log.traffic(Phase::Floor(0), &user)?];
    let rest = at_rest.map(|git| anyhow::Ok((git, log.traffic(Phase::Idle, &user)?)));
    Ok(Run { costs: [ours, floor], api, peaks, script, rest: rest.transpose()? })
}

/// A variant is ready only once its draft is pushed, so the clock stops at the last status.
async fn fan_out(rig: &Rig<'_>, operator: &Operator) -> Result<(Cost, Vec<PackageVariant>)> {
    let (client, set) = (rig.cluster.client()?, rig.set()?);
    let ready = |variant: &PackageVariant| {
        variant.status.as_ref().is_some_and(|status| is_ready(&status.conditions))
    };
    let arrivals = Batch { word: SHOP, count: rig.count() }.watch(&client, ready).await?;
    Phase::Sync(0).begin(rig.cluster).await?;
    rig.take_counts();

    let started = Instant::now();
    Api::namespaced(client, TEAM).create(&Default::default(), &set).await?;
    let variants = arrivals.await?;
    let time = started.elapsed();

    block_in_place(|| rig.sites.iter().try_for_each(|site| rig.verify_refs(site)))?;
    // Whatever the fan-out still causes counts towards its requests.
    quiet(operator).await?;
    Ok((Cost { time, git: rig.take_counts() }, variants))
}

async fn quiet(operator: &Operator) -> Result<()> {
    let cpu_time = || proc::cpu_time(operator.process.pid());
    wait::until("the operator to come to rest", PATIENCE, async || {
        let before = cpu_time()?;
        sleep(QUIET).await;
        ensure!(cpu_time()? == before, "it is still working");
        Ok(())
    })
    .await
}
