//! What happens when, as a function of the seed and the duration alone.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use futures::future::try_join_all;
use tokio::time::{Instant, sleep_until};

use super::model::{Change, ClusterName, ITEMS, Mistake, PINNED, SLICES, Selection};

/// The least duration, which has room for one storm.
pub const SHORTEST: Duration = Duration::from_secs(60);
/// How long the hub's replicas wait for a silent leader. With half of this, a debug build on a
/// crowded machine loses the Lease again before it has done anything.
pub const LEASE: Duration = Duration::from_secs(10);

/// How long a deselected Secret stays.
pub const REMOVAL_DELAY: Duration = Duration::from_secs(2);

/// The share of a run that is calm.
const CALM: (u32, u32) = (2, 5);
/// The least length of a storm.
const STORM: Duration = Duration::from_secs(36);
/// The time from one change to the next, in milliseconds.
const GAP: std::ops::Range<u64> = 0..500;

/// A stretch of the run, after which everything must come right.
#[derive(Debug, PartialEq)]
pub struct Phase {
    /// Its length. Faults and changes that were held up may outlast it.
    pub lasts: Duration,
    /// In the order in which they are due.
    pub changes: Vec<Timed<Change>>,
    /// None in the calm, and one of each kind in a storm.
    pub faults: Vec<Timed<Fault>>,
    /// None in the calm, and each trouble on each route in a storm.
    pub network: Vec<Timed<NetworkFault>>,
}

/// Something that is due `at` a time from the start of its phase.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timed<T> {
    pub at: Duration,
    pub what: T,
}

/// One outage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub target: Target,
    pub signal: Signal,
    /// The time until it is undone.
    pub lasts: Duration,
}

/// What can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// The hub's operator that holds the Lease.
    Leader,
    /// The peering provider's operator, on east.
    Provider,
    /// A cluster's API server.
    ApiServer(ClusterName),
    Vault,
    Git,
    /// `lanyard encryption rotate` on west, which is started for the purpose.
    Rotation,
}

/// How a target is made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// SIGKILL, and then a new process.
    Kill,
    /// SIGSTOP, and then SIGCONT.
    Pause,
}

/// A time of trouble between the hub's operators and one server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetworkFault {
    pub route: Route,
    pub trouble: Trouble,
    pub lasts: Duration,
}

/// The servers that the hub's operators reach through a relay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Hub,
    East,
    Vault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    Delay,
    SlowLink,
    /// The open connections carry nothing more, and new ones work.
    Silence,
    /// Every request is answered with 429.
    TooManyRequests,
}

impl Target {
    /// The targets that run from the start of the soak to its end.
    const ALWAYS_RUNNING: [Self; 7] = [
        Self::Leader,
        Self::Provider,
        Self::ApiServer(ClusterName::Hub),
        Self::ApiServer(ClusterName::East),
        Self::ApiServer(ClusterName::West),
        Self::Vault,
        Self::Git,
    ];

    /// Faults in one lane take turns. A rotation restarts west's API server.
    pub fn lane(self) -> Self {
        if self == Self::Rotation { Self::ApiServer(ClusterName::West) } else { self }
    }
}

/// A calm, and then as many storms as fit.
pub fn of(seed: u64, duration: Duration) -> Vec<Phase> {
    let mut rng = Rng::with_seed(seed);
    let calm = duration * CALM.0 / CALM.1;
    let storms = ((duration - calm).as_secs() / STORM.as_secs()).max(1) as u32;
    let phase = |index| {
        let lasts = if index == 0 { calm } else { (duration - calm) / storms };
        let faults = if index == 0 { Vec::new() } else { faults(&mut rng, lasts) };
        let mut changes = changes(&mut rng, lasts);
        // A whole storm passes between a withdrawal and the next grant.
        if index % 3 != 1 {
            let at = below(&mut rng, lasts / 2);
            changes.push(Timed { at, what: Change::Grant(index % 3 == 2) });
        }
        changes.extend(mistakes(&mut rng, lasts));
        changes.sort_by_key(|change| change.at);
        let network = if index == 0 { Vec::new() } else { network_faults(&mut rng, lasts) };
        Phase { lasts, changes, faults, network }
    };
    (0..=storms).map(phase).collect()
}

/// Does each of `steps` when it is due, or else when the one before it in its lane is done.
pub async fn follow<T: Copy, L: Ord>(
    steps: &[Timed<T>],
    lane: impl Fn(T) -> L,
    act: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    let (started, mut lanes) = (Instant::now(), BTreeMap::<L, Vec<_>>::new());
    for step in steps {
        lanes.entry(lane(step.what)).or_default().push(step);
    }
    let each = lanes.into_values().map(async |steps| {
        for step in steps {
            sleep_until(started + step.at).await;
            act(step.what).await?;
        }
        Ok(())
    });
    try_join_all(each).await.map(drop)
}

fn changes(rng: &mut Rng, lasts: Duration) -> Vec<Timed<Change>> {
    let (mut at, mut changes) = (Duration::ZERO, Vec::new());
    while at < lasts {
        changes.push(Timed { at, what: change(rng) });
        at += Duration::from_millis(rng.u64(GAP));
    }
    changes
}

/// Every mistake in turn, each lasting until the next, and then none.
fn mistakes(rng: &mut Rng, lasts: Duration) -> impl Iterator<Item = Timed<Change>> + use<> {
    let mut mistakes = Mistake::ALL;
    rng.shuffle(&mut mistakes);
    let step = lasts / (mistakes.len() as u32 + 1);
    let steps = (0..).zip(mistakes.map(Some).into_iter().chain([None]));
    steps.map(move |(index, mistake)| Timed { at: step * index, what: Change::Mistake(mistake) })
}

fn change(rng: &mut Rng) -> Change {
    let item = pick(rng, &Vec::from_iter((0..ITEMS).filter(|item| *item != PINNED)));
    match rng.u32(0..100) {
        0..12 => Change::Rotate(PINNED),
        12..42 => Change::Rotate(item),
        42..48 => Change::Place(item, None),
        48..64 => Change::Place(item, Some(pick(rng, &Selection::ALL))),
        64..68 => Change::Edit(item, pick(rng, &ClusterName::ALL)),
        68..72 => Change::Delete(item, pick(rng, &ClusterName::ALL)),
        72..82 => Change::Describe(pick(rng, &ClusterName::REMOTE)),
        82..86 => Change::Release,
        86..91 => Change::Slice(pick_below(rng, SLICES), None),
        _ => Change::Slice(pick_below(rng, SLICES), Some(rng.u32(1..=4))),
    }
}

fn faults(rng: &mut Rng, storm: Duration) -> Vec<Timed<Fault>> {
    let mut faults = Vec::new();
    for target in Target::ALWAYS_RUNNING {
        let mut lane = [(target, Signal::Kill), (target, Signal::Pause)];
        rng.shuffle(&mut lane);
        if target == Target::Rotation.lane() {
            // A rotation kills the server twice, and takes so long that it has to come first.
            lane = [(Target::Rotation, Signal::Kill), (target, Signal::Pause)];
        }
        let slot = storm / lane.len() as u32;
        for (index, (target, signal)) in (0..).zip(lane) {
            let millis = match (target, signal) {
                // The standby takes over, and the old leader wakes up beside it.
                (Target::Leader, Signal::Pause) => LEASE.as_millis() as u64 + rng.u64(1500..4000),
                // Some outlast the operator's deadline of 10 s for a call.
                (_, Signal::Pause) => rng.u64(1000..11_500),
                (_, Signal::Kill) => rng.u64(300..4000),
            };
            let lasts = Duration::from_millis(millis);
            // The rest of the slot is for starting again.
            let latest = if target == Target::Rotation { slot / 6 } else { slot * 2 / 3 };
            let at = slot * index + below(rng, latest.saturating_sub(lasts));
            faults.push(Timed { at, what: Fault { target, signal, lasts } });
        }
    }
    faults.sort_by_key(|fault| fault.at);
    faults
}

fn network_faults(rng: &mut Rng, storm: Duration) -> Vec<Timed<NetworkFault>> {
    let mut faults = Vec::new();
    for route in [Route::Hub, Route::East, Route::Vault] {
        let mut troubles =
            [Trouble::Delay, Trouble::SlowLink, Trouble::Silence, Trouble::TooManyRequests];
        rng.shuffle(&mut troubles);
        let slot = storm / troubles.len() as u32;
        for (index, trouble) in (0..).zip(troubles) {
            let lasts = Duration::from_millis(rng.u64(1000..5000));
            let at = slot * index + below(rng, slot.saturating_sub(lasts));
            faults.push(Timed { at, what: NetworkFault { route, trouble, lasts } });
        }
    }
    faults.sort_by_key(|fault| fault.at);
    faults
}

fn below(rng: &mut Rng, limit: Duration) -> Duration {
    Duration::from_millis(rng.u64(0..=limit.as_millis() as u64))
}

fn pick<T: Copy>(rng: &mut Rng, among: &[T]) -> T {
    among[pick_below(rng, among.len())]
}

/// Not `Rng::usize`, whose numbers depend on the machine's word size.
fn pick_below(rng: &mut Rng, count: usize) -> usize {
    rng.u32(0..count as u32) as usize
}
