//! The next step of a rollout.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{RolloutPhase, RolloutStatus};
use lanyard_runtime::{Problem, duration};

use super::plan::RolloutPlan;
use super::wave::WaveState;

/// A workload that crashes again and again may never be unhealthy for long.
const RELAPSE_LIMIT: u32 = 3;

/// Counts the health checks of one rollout. A report of health can be seconds old, so the clusters
/// are asked again before a wave starts. It is not stored: after a restart every report is new.
#[derive(Clone, Copy, Debug, Default)]
pub struct HealthRound {
    pub number: u32,
    /// Whether the next wave starts if this round finds all healthy.
    is_final: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Until a cluster has news, a person acts, or this time has come.
    Wait(Option<Timestamp>),
    /// The clusters' jobs have to change.
    Act,
    /// Every wave has passed, so the rest may have the revision.
    Finish,
}

/// The rollout of a new revision.
pub fn start(plan: &RolloutPlan) -> RolloutStatus {
    RolloutStatus { waves_digest: plan.digest.clone(), ..RolloutStatus::default() }
}

/// Whether the wave with this index has been given the revision. `None` is for those that go last.
pub fn has_started(state: &RolloutStatus, wave: Option<usize>) -> bool {
    wave.is_some_and(|index| index < state.wave as usize)
}

/// `waves` are in the order of the plan's, and are the reports for the jobs that `state` and `round`
/// gave. `now` is in whole seconds, as the times in a status are.
pub fn step(
    plan: &RolloutPlan,
    state: &mut RolloutStatus,
    round: &mut HealthRound,
    waves: &[WaveState],
    now: Timestamp,
) -> Step {
    if state.phase == RolloutPhase::Halted {
        return Step::Wait(None);
    }
    let (started, later) = waves.split_at(waves.len().min(state.wave as usize));
    let is_final = std::mem::take(&mut round.is_final);
    let failing = started
        .iter()
        .enumerate()
        .find_map(|(index, wave)| Some((index + 1, wave.first_failing.as_ref()?)));
    if let Some((wave, problem)) = failing {
        return note_failure(plan, state, wave, problem, now);
    }
    if !started.iter().all(WaveState::is_settled) {
        round.is_final = is_final;
        return Step::Wait(None);
    }
    if started.iter().any(WaveState::is_absent) {
        (state.healthy_since, state.unhealthy_since) = (None, None);
        return wait(state, RolloutPhase::Blocked, None);
    }

    if let Some(last) = started.len().checked_sub(1).and_then(|index| plan.waves.get(index)) {
        state.unhealthy_since = None;
        let since = state.healthy_since.get_or_insert(Time(now)).0;
        if !(state.wave_unchanged || last.pause.is_zero()) && now < end(since, last.pause) {
            return wait(state, RolloutPhase::Pausing, Some(end(since, last.pause)));
        }
    }
    let next = later.first().zip(plan.waves.get(started.len()));
    if let Some((wave, planned)) = next {
        // A mistyped selector must not send the revision to the later waves first.
        if wave.clusters == 0 {
            return wait(state, RolloutPhase::Blocked, None);
        }
        // With no cluster known to be behind, the answers that are missing may spare an approval.
        let needs_approval = planned.needs_approval && state.approved_wave <= Some(state.wave);
        let is_known = wave.unaffected + wave.ahead + wave.pending < wave.clusters;
        if wave.pending > 0 && !is_known {
            round.is_final = is_final;
            return Step::Wait(None);
        }
        if needs_approval && !wave.has_the_data() {
            return wait(state, RolloutPhase::AwaitingApproval, None);
        }
    }
    if !(started.is_empty() || is_final) {
        *round = HealthRound { number: round.number.wrapping_add(1), is_final: true };
        return Step::Act;
    }
    let Some((wave, _)) = next else { return Step::Finish };
    *state = RolloutStatus {
        wave: state.wave + 1,
        approved_wave: state.approved_wave,
        wave_unchanged: wave.unaffected == wave.clusters,
        ..start(plan)
    };
    Step::Act
}

fn note_failure(
    plan: &RolloutPlan,
    state: &mut RolloutStatus,
    wave: usize,
    problem: &Problem,
    now: Timestamp,
) -> Step {
    if state.healthy_since.take().is_some() {
        state.relapses = Some(state.relapses.unwrap_or(0).saturating_add(1));
    }
    let deadline = end(state.unhealthy_since.get_or_insert(Time(now)).0, plan.timeout);
    let how = if state.relapses >= Some(RELAPSE_LIMIT) {
        "keeps turning unhealthy".to_owned()
    } else if now >= deadline {
        format!("did not recover within {}", duration::format(plan.timeout))
    } else {
        return wait(state, RolloutPhase::Progressing, Some(deadline));
    };
    state.halt_cause = Some(format!("wave {wave} {how}: {}", problem.without_fix()));
    state.phase = RolloutPhase::Halted;
    Step::Act
}

fn wait(state: &mut RolloutStatus, phase: RolloutPhase, until: Option<Timestamp>) -> Step {
    state.phase = phase;
    Step::Wait(until)
}

/// When `length` has surely passed `since` a time that was rounded down to a second.
pub(super) fn end(since: Timestamp, length: Duration) -> Timestamp {
    let seconds = Duration::from_secs(length.as_secs().saturating_add(1));
    since.checked_add(seconds).unwrap_or(Timestamp::MAX)
}
