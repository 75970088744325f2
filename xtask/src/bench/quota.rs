//! How soon many changed items are current, when Vault allows few reads a second.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use http::StatusCode;
use lanyard_api::lanyard::SecretSource;
use lanyard_runtime::Key;
use lanyard_sandbox::Method;
use serde_json::json;
use tokio::task::block_in_place;

use super::events;
use super::plain::Caller;
use super::rig::{self, Rig, Subject};
use super::running::Running;
use super::table::{Table, number, over_floor, pair, target, time};
use super::team::{self, Arrivals, Login, SOURCE};
use crate::example::TEAM;

/// The reads a second that Vault allows.
const RATE: u32 = 20;

/// The source's interval, which is the default.
const INTERVAL: Duration = Duration::from_mins(1);

/// How long the floor waits after a refusal.
const PAUSE: Duration = Duration::from_millis(10);

/// Prints the table for `count` items.
pub async fn run(subject: Subject<'_>, count: usize) -> Result<()> {
    let title = format!("{} changed items, under a quota of {RATE} reads a second", number(count));
    eprintln!("{title}");
    let (hub, mut table) = (rig::hub().await?, Table::default());
    let outcome = measure(&Rig::new(subject, &hub, &[]).await?, count, &mut table).await;
    table.print(&title);
    outcome
}

async fn measure(rig: &Rig<'_>, count: usize, table: &mut Table) -> Result<()> {
    let login = |number| Login::new(Key::new(TEAM, format!("service-{number}")));
    let mut logins = Vec::from_iter((0..count).map(login));
    rig.add_teams(&[TEAM]).await?;
    rig.put(logins.iter().map(Login::item)).await?;
    let source = team::source(TEAM, rig.vault.address(), INTERVAL);
    rig.create(logins.iter().map(Login::resource).chain([source])).await?;
    let operator = Running::start(rig).await?;
    operator.during("the first sync", team::verified(&rig.admin, &logins)).await?;
    operator.during("its events", events::drained(&rig.admin)).await?;

    rig.rotate(&mut logins).await?;
    let quota = json!({"path": "secret/", "rate": RATE});
    rig.vault.request(Method::POST, "sys/quotas/rate-limit/bench", Some(quota)).await?;
    let mut arrivals = Arrivals::watch(&rig.admin, TEAM).await?;
    let mut arrived = HashMap::new();
    let catch_up = async {
        let started = Instant::now();
        rig.refresh::<SecretSource>(&Key::new(TEAM, SOURCE)).await?;
        arrivals.of(&logins, &mut arrived).await?;
        let took = started.elapsed();
        events::drained(&rig.admin).await?;
        team::verified(&rig.admin, &logins).await?;
        Ok(took)
    };
    let (took, traffic) =
        rig.counting(async { Ok(operator.during("catching up", catch_up).await) }).await?;
    table.add(
        "Writes to the API server / of a status among them",
        pair(traffic.writes, traffic.statuses),
        pair(3 * count, count),
        "for each item a Secret, a status with its new revision, and an event",
    );
    let took = took.with_context(|| format!("{} of {count} items are current", arrived.len()))?;
    operator.stop().await?;

    let floor = block_in_place(|| floor(rig, &logins))?;
    table.lead_with(
        "All are current",
        over_floor(took, floor) + &target(took.as_secs_f64(), 15.0, "s"),
        time(floor),
        &format!("a plain client that reads each item, and asks again {PAUSE:?} after a refusal"),
    );
    Ok(())
}

fn floor(rig: &Rig<'_>, logins: &[Login]) -> Result<Duration> {
    let caller = Caller::of_vault(&rig.vault, Some(rig.vault.root_token()))?;
    let mut connection = caller.connect()?;
    // Like the operator, it starts with a whole second's allowance.
    thread::sleep(Duration::from_secs(1));
    let (started, mut refusals) = (Instant::now(), 0);
    for login in logins {
        let read = caller.encode(&team::read(&login.key.to_string())?)?;
        let mut status = connection.exchange(&read)?.status;
        while status == StatusCode::TOO_MANY_REQUESTS && started.elapsed() < rig.subject.patience {
            refusals += 1;
            thread::sleep(PAUSE);
            status = connection.exchange(&read)?.status;
        }
        ensure!(status.is_success(), "Vault answered the floor with {status}");
    }
    ensure!(refusals > 0 || logins.len() <= 2 * RATE as usize, "Vault does not enforce the quota");
    Ok(started.elapsed())
}
