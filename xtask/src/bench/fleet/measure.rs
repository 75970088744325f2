//! The measurements of one fleet, in their order.

use std::slice;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_api::multicluster::ClusterProfile;
use lanyard_members::{Counts, STREAMS, Work};
use lanyard_runtime::Key;
use serde_json::json;
use tokio::time::sleep;

use super::lease::{self, Tenure};
use super::shape::Owners;
use super::status;
use super::world::{self, World};
use crate::bench::requests::Requests;
use crate::bench::running::Running;
use crate::bench::table::{
    Table, median, memory, mib, number, over_floor, pair, runs, seconds, target, time,
};
use crate::bench::{events, team};
use crate::proc::Memory;

const SECOND: Duration = Duration::from_secs(1);

/// Longer than the operator waits, after its start, before it looks for copies that have no record.
const SETTLING: Duration = Duration::from_secs(7);

/// How many of each small edit are made.
const EDITS: u32 = 5;

/// The time between two edits.
const EDIT_GAP: Duration = Duration::from_millis(250);

/// How many namespaces are created after the delivery, one after another.
const LATE_NAMESPACES: usize = 3;

/// The figures that should grow no faster than the count of clusters.
#[derive(Clone, Copy)]
pub struct Cost {
    pub delivery: Duration,
    pub delivery_cpu_time: Duration,
    pub start_cpu_time: Duration,
    pub change: Duration,
    /// The higher peak of the two lives, in KiB.
    pub peak: u64,
}

/// Takes every measurement, and adds each to `table` as it comes.
pub async fn all(world: &mut World<'_>, table: &mut Table) -> Result<Cost> {
    let operator = Running::start(world.rig).await?;
    operator.during("publishing the profiles", world.healthy()).await?;
    let idle = operator.memory()?;
    let (delivery, delivery_cpu_time) = first_delivery(world, &operator, table).await?;
    let first = footprint(world, &operator, "the first delivery", idle, table).await?;
    operator.stop().await?;

    let floor = world.floor(Work::Create).await?;
    let what = format!("First delivery of {} copies", number(world.shape.copies()));
    let floor_is = "the same writes from a plain client, on open connections";
    table.lead_with(&what, over_floor(delivery, floor), time(floor), floor_is);

    let (operator, start_cpu_time) = cold_start(world, table).await?;
    footprint(world, &operator, "the cold start", idle, table).await?;
    let change = operator.during("one change", changes(world, &operator, table)).await?;
    let second = footprint(world, &operator, "the changes", idle, table).await?;
    if world.shape.owners == Owners::Platform {
        operator.during("new namespaces", late_namespaces(world, &operator, table)).await?;
    }
    operator.during("small edits", edits(world, &operator, table)).await?;
    world.verify().await?;
    status::sizes(world, table).await?;
    operator.during("`lanyard status`", status::commands(world, table)).await?;
    Ok(Cost {
        delivery,
        delivery_cpu_time,
        start_cpu_time,
        change,
        peak: first.peak.max(second.peak),
    })
}

/// The time from creating the SyncedSecrets to the last copy, and the processor time until all is done.
async fn first_delivery(
    world: &mut World<'_>,
    operator: &Running,
    table: &mut Table,
) -> Result<(Duration, Duration)> {
    let (rig, copies) = (world.rig, world.shape.copies());
    let (cpu_before, stand_in_before) = (operator.cpu_time()?, world.members.cpu_time()?);
    let deliver = async {
        let started = SystemTime::now();
        world.ask().await?;
        let took = since(started, &world.until(|counts| counts.changes >= copies).await?)?;
        eprintln!("  The first delivery took {}", time(took));
        operator.rest(SECOND).await?;
        events::drained(&rig.admin).await?;
        let stand_in = world.members.cpu_time()? - stand_in_before;
        world.verify().await?;
        Ok((took, operator.cpu_time()? - cpu_before, stand_in))
    };
    let (outcome, hub) =
        rig.counting(async { Ok(operator.during("the first delivery", deliver).await) }).await?;
    let counts = world.members.counts().await?;
    table.add(
        "Its requests to the clusters / writes among them",
        pair(counts.requests, counts.writes),
        pair(copies + 2 * world.shape.watches(), copies),
        "each copy once, and a list for each watch",
    );
    let owners = world.logins.len();
    table.add(
        "Its writes to the hub",
        number(hub.writes),
        number(4 * owners),
        "a record, a Secret, a status and an event for each SyncedSecret",
    );
    table.add(
        "Its writes of Secrets that are in the log",
        number(operator.logged_writes()),
        number(copies + owners),
        "a line for each copy, and for each Secret on the hub",
    );
    let (took, cpu_time, stand_in) = outcome?;
    table.lead_with(
        "Its processor time",
        seconds(cpu_time),
        seconds(stand_in),
        "the stand-in's, meanwhile",
    );
    Ok((took, cpu_time))
}

/// Reports what the operator holds now, and returns its memory.
async fn footprint(
    world: &mut World<'_>,
    operator: &Running,
    after: &str,
    idle: Memory,
    table: &mut Table,
) -> Result<Memory> {
    let (shape, used) = (world.shape, operator.memory()?);
    let Counts { connections, most_connections, watches, .. } = world.members.counts().await?;
    let least = (shape.watches() / shape.clusters).div_ceil(STREAMS as usize);
    table.add(
        &format!("After {after}: connections for each cluster / watches in all"),
        format!(
            "{:.2} / {}; at most {most_connections} to one{}",
            connections as f64 / shape.clusters as f64,
            number(watches),
            target(most_connections as f64, 2.0, ""),
        ),
        pair(least, shape.watches()),
        &format!("the fewest watches that see all, and {STREAMS} streams on a connection"),
    );
    let ours = memory(used) + &target(mib(used.peak), shape.memory_target(), "MiB");
    table.add(
        &format!("After {after}: resident memory"),
        ours,
        memory(idle),
        "the operator with the clusters and no SyncedSecret",
    );
    Ok(used)
}

/// Starts a new process with nothing to change. Returns it at rest, with its processor time.
async fn cold_start(world: &mut World<'_>, table: &mut Table) -> Result<(Running, Duration)> {
    let (rig, shape) = (world.rig, world.shape);
    let floor = world.floor(Work::List).await?;
    let (before, mut tenure) = (world.members.counts().await?, Tenure::default());
    let start = async {
        let operator = Running::start(rig).await?;
        let settle = async {
            let has_seen_all = |counts: &Counts| {
                counts.listed - before.listed >= shape.copies() && counts.watches >= shape.watches()
            };
            world.until(has_seen_all).await?;
            operator.rest(SETTLING).await
        };
        let rested = tokio::select! {
            rested = operator.during("a cold start", settle) => rested?,
            Err(error) = tenure.follow(rig) => return Err(error),
        };
        Ok((rested - operator.started, operator.cpu_time()?, operator))
    };
    let ((took, cpu_time, operator), hub) = rig.counting(start).await?;
    let after = world.members.counts().await?;
    table.add(
        "Cold start, until at rest",
        format!(
            "{}, in {} of processor time{}",
            time(took),
            seconds(cpu_time),
            target(cpu_time.as_secs_f64(), 60.0, "s")
        ),
        time(floor),
        "a plain client connects and lists every copy, and parses none",
    );
    let writes = after.writes - before.writes;
    table.add(
        "Its writes to the hub / to the clusters",
        format!(
            "{}, with {} handshakes and {} copies listed{}",
            pair(hub.writes, writes),
            number(after.handshakes - before.handshakes),
            number(after.listed - before.listed),
            target((hub.writes + writes) as f64, 0.0, ""),
        ),
        pair(0, 0),
        "no write",
    );
    let Tenure { transitions, longest_gap } = tenure;
    let losses = transitions + i32::from(longest_gap >= lease::DEADLINE);
    table.add(
        "Its Lease: transitions / longest gap between renewals",
        format!(
            "{transitions} / {:.1} s{}",
            longest_gap.as_secs_f64(),
            target(losses.into(), 0.0, "losses")
        ),
        "0 / 2.1 s".to_owned(),
        "renewals on time",
    );
    Ok((operator, cpu_time))
}

/// Times one SyncedSecret's change for the operator and for the floors in turn, and returns the
/// median.
async fn changes(world: &mut World<'_>, operator: &Running, table: &mut Table) -> Result<Duration> {
    let (rig, owners) = (world.rig, world.logins.len());
    let writes = world.shape.copies() / owners;
    let mut requests = Requests::start(&rig.vault).await?;
    let (mut samples, mut reads) = (Vec::new(), 0);
    for run in 0..rig.subject.changes {
        let owner = run % owners;
        rig.rotate(&mut world.logins[owner..=owner]).await?;
        let login = world.logins[owner].clone();
        let goal = world.members.counts().await?.changes + writes;
        requests.reset()?;
        let started = SystemTime::now();
        let asking = rig.refresh::<SyncedSecret>(&login.key).await?;
        let took = since(started, &world.until(|counts| counts.changes >= goal).await?)?;
        // The operator has events to read and a status to write, which would slow the floors down.
        operator.rest(SECOND / 2).await?;
        requests.update()?;
        reads = requests.reads.max(reads);

        let before = asking + rig.time_read(&login)?;
        let [replaced, read] = [(); 2].map(|()| world.copies(slice::from_ref(&login)));
        let writing = world.members.floor(Work::Replace, replaced).await?;
        let reading = world.members.floor(Work::ReadAndReplace, read).await?;
        samples.push([took, before + writing, before + reading]);
    }
    requests.stop(&rig.vault).await?;
    let [took, writing, reading] =
        [0, 1, 2].map(|index| median(samples.iter().map(|sample| sample[index])));
    table.add(
        &format!("One change reaches its {} copies, {}", number(writes), runs(samples.len())),
        over_floor(took, writing) + &target(took.div_duration_f64(writing), 1.5, "x"),
        time(writing),
        "the same request for a refresh, one read of Vault, and a write of each copy, on all clusters at once",
    );
    table.add(
        "The same, beside a floor that reads too",
        over_floor(took, reading),
        time(reading),
        "that, with a read before each write",
    );
    table.add(
        "Its reads of Vault, at most",
        number(reads) + &target(reads as f64, 1.0, ""),
        number(1),
        "one read",
    );
    Ok(took)
}

/// Times how long a namespace that is created on every cluster at once waits for its last copy.
async fn late_namespaces(
    world: &mut World<'_>,
    operator: &Running,
    table: &mut Table,
) -> Result<()> {
    let (mut times, mut floors) = (Vec::new(), Vec::new());
    for run in 0..LATE_NAMESPACES {
        let name = format!("late-{run}");
        let goal = world.members.counts().await?.changes + world.shape.clusters;
        let started = SystemTime::now();
        world.add_selected(vec![name.clone()]).await?;
        times.push(since(started, &world.until(|counts| counts.changes >= goal).await?)?);
        operator.rest(SECOND / 2).await?;

        let mut copies = world.copies(&world.logins);
        copies.data.retain(|namespace, _| *namespace == name);
        floors.push(world.members.floor(Work::Create, copies).await?);
    }
    let worst = times.into_iter().max().unwrap_or_default();
    let floor = median(floors.into_iter());
    table.add(
        &format!("A new namespace has its copy on every cluster, worst of {LATE_NAMESPACES} runs"),
        over_floor(worst, floor) + &target(worst.as_secs_f64(), 2.0, "s"),
        time(floor),
        "one write to each cluster at once",
    );
    Ok(())
}

/// The processor time of edits that concern no copy.
async fn edits(world: &World<'_>, operator: &Running, table: &mut Table) -> Result<()> {
    let rig = world.rig;
    let grant = Key::new(&world.logins.first().context("there is no team")?.key.namespace, "other");
    rig.create([team::grant(&grant.namespace, &grant.name, ("lanyard.dev", "SecretSource"))])
        .await?;
    operator.rest(SECOND).await?;

    let floor = cost(operator, async |_| Ok(())).await?;
    let of_grant = cost(operator, async |edit| {
        let to = json!([{"group": "lanyard.dev", "kind": "SecretSource", "name": format!("source-{edit}")}]);
        rig.patch::<ReferenceGrant>(&grant, json!({"spec": {"to": to}})).await
    });
    let of_grant = of_grant.await?;
    let of_profile = cost(operator, async |edit| {
        let annotations = json!({"example.com/note": edit.to_string()});
        rig.patch::<ClusterProfile>(
            &world::profile(0),
            json!({"metadata": {"annotations": annotations}}),
        )
        .await
    });
    let of_profile = of_profile.await?;
    for (what, cost) in
        [("edits of an unrelated grant", of_grant), ("annotations on a profile", of_profile)]
    {
        let what = format!("Processor time of {EDITS} {what}");
        table.add(&what, seconds(cost), seconds(floor), "as long with no edit");
    }
    Ok(())
}

async fn cost(operator: &Running, edit: impl AsyncFn(u32) -> Result<()>) -> Result<Duration> {
    let before = operator.cpu_time()?;
    for number in 0..EDITS {
        edit(number).await?;
        sleep(EDIT_GAP).await;
    }
    operator.rest(SECOND / 2).await?;
    Ok(operator.cpu_time()? - before)
}

/// The time from `started` to the last change on a cluster, which another process has noted.
fn since(started: SystemTime, counts: &Counts) -> Result<Duration> {
    counts
        .last_change
        .and_then(|last| last.duration_since(started).ok())
        .context("the clock went back")
}
