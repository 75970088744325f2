//! The measurements beside one noisy tenant, in their order.

use std::cell::Cell;
use std::pin::pin;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::Result;
use lanyard_api::lanyard::SecretSource;
use lanyard_runtime::Key;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::plan::{NOISY, Plan};
use super::quiet::{Quiet, Round};
use super::tally::Tally;
use crate::bench::progress;
use crate::bench::rig::Rig;
use crate::bench::running::Running;
use crate::bench::team::SOURCE;
use crate::{example, proc};

/// The cap on the operator's heap and stacks.
pub const CAP_MIB: u64 = 1024;

/// How many rounds the quiet tenant has to itself.
const ROUNDS_ALONE: usize = 3;

const SECOND: Duration = Duration::from_secs(1);

/// The hub is calm when it takes no more writes than this in a second. The quiet tenant makes fewer.
const CALM_WRITES: u64 = 25;

/// How long the noise is endured, at least and at most, each time that it starts.
const SHORTEST: Duration = Duration::from_secs(3);
const LONGEST: Duration = Duration::from_secs(40);

/// The same after a restart, which ends sooner if the operator comes to rest.
const LONGEST_RESTART: Duration = Duration::from_secs(8);

/// What has been seen so far.
#[derive(Default)]
pub struct Figures {
    /// What the noisy tenant has.
    pub noise: String,
    pub alone: Vec<Round>,
    pub beside: Vec<Round>,
    /// The time from the start of a new process until a change has arrived.
    pub restart: Option<Duration>,
    /// The operator's peak memory, in KiB.
    pub peak: u64,
    /// How the operator ended, if it did.
    pub exit_status: Option<ExitStatus>,
    pub tally: Option<Tally>,
}

/// Takes every measurement, and notes each in `figures` as it comes.
pub async fn all(rig: &Rig<'_>, mut plan: Plan, figures: &mut Figures) -> Result<()> {
    figures.noise.clone_from(&plan.description);
    let mut quiet = Quiet::new(rig, plan.shared_source.take()).await?;
    let operator = start(rig).await?;
    let Figures { alone, beside, restart, peak, exit_status, tally, .. } = figures;
    let first_life = async {
        quiet.verify().await?;
        // From here on, each change comes just after the poll that brought the last: the worst moment.
        quiet.round().await?;
        for _ in 0..ROUNDS_ALONE {
            alone.push(quiet.round().await?);
        }
        endure(&mut quiet, beside, make_noise(rig, &mut plan, tally)).await?;
        quiet.verify().await
    };
    watch(&operator, peak, exit_status, first_life).await?;
    if let Some(tally) = tally {
        tally.verify(&rig.admin, &plan).await?;
    }
    operator.stop().await?;

    let operator = start(rig).await?;
    let second_life = async {
        quiet.round().await?;
        *restart = Some(operator.started.elapsed());
        let noise = async {
            timeout(LONGEST_RESTART, operator.rest(SECOND))
                .await
                .map_or(Ok(()), |rested| rested.map(drop))
        };
        endure(&mut quiet, beside, noise).await?;
        quiet.verify().await
    };
    watch(&operator, peak, exit_status, second_life).await
}

async fn start(rig: &Rig<'_>) -> Result<Running> {
    let operator = Running::start(rig).await?;
    proc::cap_memory(operator.pid(), CAP_MIB)?;
    Ok(operator)
}

/// Does `work`, and notes the operator's peak and its end. One that has ended shows no memory.
async fn watch(
    operator: &Running,
    peak: &mut u64,
    exit_status: &mut Option<ExitStatus>,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let mut note = || *peak = operator.memory().map_or(0, |memory| memory.peak).max(*peak);
    let mut work = pin!(operator.during("the quiet tenant's changes", work));
    loop {
        let outcome = timeout(SECOND / 10, &mut work).await;
        note();
        if let Ok(outcome) = outcome {
            *exit_status = operator.exit_status();
            return outcome;
        }
    }
}

/// Has the quiet tenant play one round after another, for as long as `noise` lasts.
async fn endure(
    quiet: &mut Quiet<'_>,
    rounds: &mut Vec<Round>,
    noise: impl Future<Output = Result<()>>,
) -> Result<()> {
    let is_over = Cell::new(false);
    let play = async {
        while !is_over.get() {
            rounds.push(quiet.round().await?);
        }
        Ok(())
    };
    tokio::try_join!(play, async { noise.await.map(|()| is_over.set(true)) }).map(drop)
}

async fn make_noise(rig: &Rig<'_>, plan: &mut Plan, tally: &mut Option<Tally>) -> Result<()> {
    rig.create(plan.objects.clone()).await?;
    *tally = Some(settle(rig, plan).await?);
    if let Some(path) = plan.changed_item.clone() {
        plan.password = example::password();
        rig.put([(path, json!({"password": plan.password}))]).await?;
        rig.refresh::<SecretSource>(&Key::new(NOISY, SOURCE)).await?;
        *tally = Some(settle(rig, plan).await?);
    }
    Ok(())
}

/// Waits until the hub is calm and each noisy object has a status. Listing those is costly, so it is
/// not done while the hub is busy.
async fn settle(rig: &Rig<'_>, plan: &Plan) -> Result<Tally> {
    let (started, mut before) = (Instant::now(), progress::revision(&rig.admin).await?);
    loop {
        sleep(SECOND).await;
        let (now, lasted) = (progress::revision(&rig.admin).await?, started.elapsed());
        if lasted > LONGEST || (lasted > SHORTEST && now - before <= CALM_WRITES) {
            let tally = Tally::take(&rig.admin, plan).await?;
            if tally.pending == 0 || lasted > LONGEST {
                return Ok(tally);
            }
        }
        before = now;
    }
}
