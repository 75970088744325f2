//! The measurements for one count of SyncedSecrets, in their order.

use std::collections::HashMap;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_runtime::Key;
use tokio::time::sleep;

use super::floor;
use crate::bench::bulk::{self, WIDTH};
use crate::bench::events;
use crate::bench::progress::Progress;
use crate::bench::requests::Requests;
use crate::bench::rig::Rig;
use crate::bench::running::Running;
use crate::bench::table::{
    Table, median, memory, mib, number, over_floor, pair, runs, seconds, target, time,
};
use crate::bench::team::{self, Arrivals, Login, Synced};
use crate::proc::{self, Memory};

const PER_TEAM: usize = 10;
const SECOND: Duration = Duration::from_secs(1);

/// The teams, and all their logins.
pub struct Teams {
    pub names: Vec<String>,
    logins: Vec<Login>,
    /// Long enough that the first sync is over before the first poll.
    interval: Duration,
}

/// The figures that should grow no faster than the count.
#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    pub floor: Duration,
    pub cpu_time: Duration,
    /// The peak above an empty operator's, in KiB.
    pub memory: u64,
}

impl Teams {
    /// The teams that have `count` logins together.
    pub fn new(count: usize) -> Self {
        let names = team::names(count.div_ceil(PER_TEAM));
        let key =
            |number: usize| Key::new(&names[number % names.len()], format!("service-{number}"));
        let logins = (0..count).map(|number| Login::new(key(number))).collect();
        Self { names, logins, interval: Duration::from_secs(count as u64 / 100).max(5 * SECOND) }
    }
}

/// Takes every measurement, and adds each to `table` as it comes.
pub async fn all(rig: &Rig<'_>, teams: &mut Teams, table: &mut Table) -> Result<Cost> {
    let empty = empty(rig).await?;
    rig.add_teams(&teams.names).await?;
    rig.put(teams.logins.iter().map(Login::item)).await?;
    let sources =
        teams.names.iter().map(|name| team::source(name, rig.vault.address(), teams.interval));
    rig.create(sources.chain(teams.logins.iter().map(Login::resource))).await?;

    let ((operator, took, cpu_time, synced), traffic) =
        rig.counting(first_sync(rig, teams)).await?;
    let least = 2 * teams.logins.len() + teams.names.len();
    table.add(
        "Requests to the API server / writes among them, without events",
        format!(
            "{}, and {} events",
            pair(traffic.requests - traffic.events, traffic.writes - traffic.events),
            number(traffic.events)
        ),
        pair(least + teams.names.len(), least),
        "a token for each team, each Secret and each status",
    );
    let mut requests = Requests::start(&rig.vault).await?;
    at_rest(rig, &operator, teams, &mut requests, table).await?;
    let used = operator.memory()?;
    let ours = memory(used) + &target(mib(used.peak), 64.0, "MiB");
    table.add("Resident memory", ours, memory(empty), "the operator with no objects");

    operator.stop().await?;
    let operator = restart(rig, teams, &mut requests, table).await?;
    requests.stop(&rig.vault).await?;
    operator.during("one change", changes(rig, teams, table)).await?;
    team::verified(&rig.admin, &teams.logins).await?;
    operator.stop().await?;

    let floor = floor::first_sync(rig, &synced).await?;
    table.lead_with("Processor time", seconds(cpu_time), seconds(floor.cpu_time), "that client");
    table.lead_with(
        "All Secrets and statuses written",
        over_floor(took, floor.time) + &target(took.div_duration_f64(floor.time), 1.2, "x"),
        time(floor.time),
        &format!("the same logins, reads and writes from a plain client, {WIDTH} at once"),
    );
    Ok(Cost {
        time: took,
        floor: floor.time,
        cpu_time,
        memory: used.peak.saturating_sub(empty.peak),
    })
}

async fn empty(rig: &Rig<'_>) -> Result<Memory> {
    let operator = Running::start(rig).await?;
    operator.during("a start with no objects", operator.rest(SECOND)).await?;
    let memory = operator.memory()?;
    operator.stop().await?;
    Ok(memory)
}

/// The operator, its time from its start to its last Secret or status, its processor time with that
/// of its events, and what it wrote.
async fn first_sync(
    rig: &Rig<'_>,
    teams: &Teams,
) -> Result<(Running, Duration, Duration, Vec<Synced>)> {
    let writes = 2 * teams.logins.len() + teams.names.len();
    let mut progress = Progress::expect(&rig.admin, writes).await?;
    let operator = Running::start(rig).await?;
    let work = async {
        while !progress.sample().await? {}
        // Sampling goes on, in case the operator needs more writes than it should.
        let check = async {
            events::drained(&rig.admin).await?;
            operator.rest(SECOND).await?;
            let cpu_time = operator.cpu_time()?;
            anyhow::Ok((cpu_time, team::verified(&rig.admin, &teams.logins).await?))
        };
        tokio::select! {
            outcome = check => outcome,
            Err(error) = progress.follow() => Err(error),
        }
    };
    let (cpu_time, synced) = operator.during("the first sync", work).await?;
    for (key, source) in bulk::list::<SecretSource>(&rig.admin).await? {
        let conditions = source.status.unwrap_or_default().conditions;
        let ready = condition::find(&conditions, READY).map(|ready| ready.status);
        ensure!(ready == Some(ConditionStatus::True), "SecretSource {key} has {conditions:?}");
    }
    let last = synced.iter().try_fold(0, |last, login| anyhow::Ok(login.revision()?.max(last)))?;
    let done = progress.reached(last).context("the operator wrote after it seemed at rest")?;
    let took = done - operator.started;
    eprintln!("  The first sync took {}", time(took));
    Ok((operator, took, cpu_time, synced))
}

/// Watches one interval in which nothing changes.
async fn at_rest(
    rig: &Rig<'_>,
    operator: &Running,
    teams: &Teams,
    requests: &mut Requests,
    table: &mut Table,
) -> Result<()> {
    let port = rig.vault.address().rsplit(':').next().unwrap_or_default().parse()?;
    let watch = async {
        requests.reset()?;
        let (end, cpu_before) = (Instant::now() + teams.interval, operator.cpu_time()?);
        let mut connections = Vec::new();
        while Instant::now() < end {
            connections.push(proc::connections(operator.pid(), port)?);
            sleep(SECOND.min(end.saturating_duration_since(Instant::now()))).await;
        }
        let cpu_time = operator.cpu_time()? - cpu_before;
        requests.update()?;
        Ok((connections, cpu_time))
    };
    let ((connections, cpu_time), traffic) = operator.during("rest", rig.counting(watch)).await?;
    table.add(
        &format!(
            "At rest for an interval of {:?}: requests to Vault / to the API server",
            teams.interval
        ),
        format!(
            "{}, in {} of processor time",
            pair(requests.all, traffic.requests),
            seconds(cpu_time)
        ),
        pair(teams.logins.len(), 0),
        "each item once",
    );
    let (usual, most) =
        (median(connections.iter().copied()), connections.iter().max().unwrap_or(&0));
    table.add(
        "Connections to Vault at rest, median",
        format!("{}, at most {}{}", number(usual), number(*most), target(usual as f64, 32.0, "")),
        number(1),
        "one connection",
    );
    Ok(())
}

async fn restart(
    rig: &Rig<'_>,
    teams: &Teams,
    requests: &mut Requests,
    table: &mut Table,
) -> Result<Running> {
    requests.reset()?;
    let start = async {
        let operator = Running::start(rig).await?;
        let settle = async {
            while requests.reads < teams.logins.len() {
                sleep(SECOND / 4).await;
                requests.update()?;
            }
            operator.rest(SECOND).await
        };
        operator.during("a restart", settle).await?;
        Ok((operator.cpu_time()?, operator))
    };
    let ((cpu_time, operator), traffic) = rig.counting(start).await?;
    table.add(
        "Restart with nothing to change: writes",
        format!(
            "{}, with {} requests to the API server and {} of processor time; {}",
            number(traffic.writes),
            number(traffic.requests),
            seconds(cpu_time),
            memory(operator.memory()?),
        ),
        number(0),
        "no write",
    );
    Ok(operator)
}

/// Times one change for the operator and for the floor in turn, each time of another login.
async fn changes(rig: &Rig<'_>, teams: &mut Teams, table: &mut Table) -> Result<()> {
    let (mut times, mut floors, count) = (Vec::new(), Vec::new(), teams.logins.len());
    for run in 0..rig.subject.changes {
        let login = &mut teams.logins[run % count];
        let mut arrivals = Arrivals::watch(&rig.admin, &login.key.namespace).await?;
        rig.rotate(slice::from_mut(login)).await?;
        let started = Instant::now();
        let asking = rig.refresh::<SyncedSecret>(&login.key).await?;
        arrivals.of(slice::from_ref(login), &mut HashMap::new()).await?;
        times.push(started.elapsed());
        // The status and an event are written next, and would slow the floor down.
        sleep(SECOND / 10).await;
        floors.push(asking + floor::change(rig, login).await?);
    }
    let [took, floor] = [&times, &floors].map(|times| median(times.iter().copied()));
    table.add(
        &format!("One change, asked for by a refresh, {}", runs(times.len())),
        over_floor(took, floor),
        time(floor),
        "the same request for a refresh, one read and one write",
    );
    Ok(())
}
