//! The measurements for one count of items, in their order.

use std::time::Duration;

use anyhow::{Context, Result};

use super::floor::{self, Floor};
use super::logins::{self, Synced};
use super::operator::Running;
use super::rig::Rig;
use crate::bench::audit::{Log, Phase, Traffic};
use crate::bench::progress::Progress;
use crate::proc::{self, Memory};

/// So long that no poll falls among the requests of a start.
const SLOW_POLLS: Duration = Duration::from_hours(1);
const FAST_POLLS: Duration = Duration::from_secs(2);

/// How many idle polls are watched. With three, one that lists the vault again is not the median.
pub const IDLE_POLLS: usize = 3;

/// The results for one count of items.
pub struct Figures {
    pub count: usize,
    /// The operator's memory with no items.
    pub empty: Memory,
    pub runs: Vec<Run>,
    /// A start with nothing to change.
    pub restart: Start,
    /// The restart's requests to the API server.
    pub restart_traffic: Traffic,
    /// The requests to Connect of each idle poll.
    pub idle_requests: Vec<usize>,
    /// The requests to the API server of all of them.
    pub idle_traffic: Traffic,
    /// A start with nothing to change, among unrelated Secrets.
    pub crowded: Start,
}

/// A first sync, and its floor.
pub struct Run {
    pub sync: FirstSync,
    /// The operator's requests to the API server.
    pub traffic: Traffic,
    pub floor: Floor,
    /// The floor's requests to the API server.
    pub floor_traffic: Traffic,
}

/// A start with everything to do.
pub struct FirstSync {
    /// From the start of the process to its last write.
    pub time: Duration,
    /// What the stand-in and the observer took from the processors meanwhile.
    pub rig_cpu_time: Duration,
    /// What it had cost when it came to rest.
    pub start: Start,
}

/// What the operator has cost from its start until it is at rest.
pub struct Start {
    pub cpu_time: Duration,
    /// Its requests to Connect.
    pub connect_requests: usize,
    pub memory: Memory,
}

/// Takes every measurement, timing the operator and the floor in turn, `runs` times each.
pub async fn all(rig: &Rig<'_>, runs: u32) -> Result<Figures> {
    let count = rig.logins.len();
    let step = |text: &str| eprintln!("{count} items: {text}");

    step("the operator before there are any");
    let empty = start(rig, 0).await?.memory;
    rig.fill_vault();

    let (mut timings, mut steady) = (Vec::new(), None);
    for run in 1..=runs {
        step(&format!("the operator, run {run} of {runs}"));
        rig.reset().await?;
        let (sync, synced) = during(rig, Phase::Sync(run), first_sync(rig)).await?;
        if run == runs {
            step("a restart, and idle polls");
            steady =
                Some((during(rig, Phase::Restart, start(rig, count)).await?, idle(rig).await?));
            logins::verify(&rig.admin, &rig.logins).await?;
        }
        step(&format!("the floor, run {run} of {runs}"));
        rig.reset().await?;
        let floor = during(rig, Phase::Floor(run), floor::measure(rig, &synced)).await?;
        timings.push((run, sync, floor));
    }
    let (restart, idle_requests) = steady.context("there was no run")?;
    let log = Log::read(rig.cluster).await?;

    step("a restart among unrelated Secrets");
    rig.add_unrelated_secrets().await?;
    let crowded = start(rig, count).await?;

    let traffic = |phase| log.traffic(phase, &rig.instance.user());
    let runs = timings.into_iter().map(|(run, sync, floor)| {
        let floor_traffic = traffic(Phase::Floor(run))?;
        Ok(Run { sync, traffic: traffic(Phase::Sync(run))?, floor, floor_traffic })
    });
    Ok(Figures {
        count,
        empty,
        runs: runs.collect::<Result<_>>()?,
        restart,
        restart_traffic: traffic(Phase::Restart)?,
        idle_requests,
        idle_traffic: traffic(Phase::Idle)?,
        crowded,
    })
}

/// Does `work` as a phase of the audit log.
async fn during<T>(
    rig: &Rig<'_>,
    phase: Phase,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    phase.begin(rig.cluster).await?;
    let outcome = work.await?;
    Phase::Pause.begin(rig.cluster).await?;
    Ok(outcome)
}

async fn first_sync(rig: &Rig<'_>) -> Result<(FirstSync, Vec<Synced>)> {
    let count = rig.logins.len();
    let mut progress = Progress::expect(&rig.admin, 2 * count).await?;
    let cpu_before = proc::own_cpu_time()?;
    let operator = Running::start(rig, SLOW_POLLS).await?;
    while !progress.sample().await? {
        operator.check()?;
    }
    let rig_cpu_time = proc::own_cpu_time()? - cpu_before;

    // Sampling goes on, in case the operator needs more writes than it should.
    let start = tokio::select! {
        start = settle(&operator, count) => start?,
        Err(error) = progress.follow() => return Err(error),
    };
    let synced = logins::verify(&rig.admin, &rig.logins).await?;
    let last = synced.iter().try_fold(0, |last, login| anyhow::Ok(login.revision()?.max(last)))?;
    let done = progress.reached(last).context("the operator wrote after it seemed at rest")?;
    Ok((FirstSync { time: done - operator.started, rig_cpu_time, start }, synced))
}

/// Runs the operator until it is at rest with this many `objects`.
async fn start(rig: &Rig<'_>, objects: usize) -> Result<Start> {
    settle(&Running::start(rig, SLOW_POLLS).await?, objects).await
}

async fn settle(operator: &Running<'_>, objects: usize) -> Result<Start> {
    operator.rest(objects).await?;
    Ok(Start {
        cpu_time: operator.cpu_time()?,
        connect_requests: operator.connect_requests(),
        memory: operator.memory()?,
    })
}

/// The requests to Connect of each of [`IDLE_POLLS`] polls.
async fn idle(rig: &Rig<'_>) -> Result<Vec<usize>> {
    let operator = Running::start(rig, FAST_POLLS).await?;
    operator.rest(rig.logins.len()).await?;
    operator.poll().await?;
    during(rig, Phase::Idle, async {
        let mut requests = Vec::new();
        for _ in 0..IDLE_POLLS {
            let before = operator.connect_requests();
            operator.poll().await?;
            requests.push(operator.connect_requests() - before);
        }
        Ok(requests)
    })
    .await
}
