//! A rollout's state in words, for the condition `Ready`.

use lanyard_api::lanyard::{RolloutPhase, RolloutStatus};
use lanyard_runtime::{Key, Problem, Reason};

use super::plan::RolloutPlan;
use super::planner::end;
use super::wave::WaveState;

/// Why `revision` of the object at `owner` is not everywhere yet.
pub fn describe(
    plan: &RolloutPlan,
    state: &RolloutStatus,
    waves: &[WaveState],
    owner: &Key,
    revision: u64,
) -> Problem {
    let command = |verb| format!("`lanyard rollout {verb} {} -n {}`", owner.name, owner.namespace);
    let (wave, count) = (state.wave as usize, plan.waves.len());
    let started = &waves[..wave.min(waves.len())];
    let in_progress = |words: String| {
        Problem::new(Reason::RolloutInProgress, format!("revision {revision} {words}"))
    };
    match state.phase {
        RolloutPhase::Progressing => {
            let failing = started.iter().find_map(|wave| wave.first_failing.as_ref());
            let failing = failing.map(|why| format!(", and waits for {why}")).unwrap_or_default();
            in_progress(format!("is going to wave {} of {count}{failing}", wave.max(1)))
        }
        RolloutPhase::Pausing => {
            let last = wave.checked_sub(1).and_then(|index| plan.waves.get(index));
            let until = last.zip(state.healthy_since.as_ref());
            let until = until.map(|(last, since)| format!(" until {}", end(since.0, last.pause)));
            in_progress(format!(
                "is healthy in wave {wave} of {count}, and pauses{}",
                until.unwrap_or_default()
            ))
        }
        RolloutPhase::AwaitingApproval => {
            let cause = format!("revision {revision} waits before wave {} of {count}", wave + 1);
            Problem::new(Reason::AwaitingApproval, cause).fix(format!("run {}", command("approve")))
        }
        RolloutPhase::Blocked => {
            let index = started.iter().position(WaveState::is_absent).unwrap_or(wave);
            let (words, fix) = match waves.get(index).and_then(|wave| wave.first_absent.as_ref()) {
                Some(why) => (
                    format!("has no cluster that can take it: {}", why.without_fix()),
                    "repair one",
                ),
                None if waves.get(index).is_none_or(|wave| wave.clusters > 0) => {
                    return in_progress("waits for its clusters to answer".to_owned());
                }
                None => {
                    ("matches no selected cluster".to_owned(), "correct its selector or remove it")
                }
            };
            let cause = format!("revision {revision} waits, since wave {} {words}", index + 1);
            let fix = format!("{fix}; or send it everywhere unchecked with {}", command("promote"));
            Problem::new(Reason::RolloutBlocked, cause).fix(fix)
        }
        RolloutPhase::Halted => {
            let why = state.halt_cause.as_deref().unwrap_or("a wave did not recover");
            let fix = format!(
                "store a good value, go back with {}, or try again with {}",
                command("undo"),
                command("resume")
            );
            Problem::new(Reason::RolloutHalted, format!("revision {revision} is halted: {why}"))
                .fix(fix)
        }
    }
}

/// A warning for an object at rest, whose next change would be blocked.
pub fn empty_wave_note(waves: &[WaveState]) -> Option<String> {
    let number = waves.iter().position(|wave| wave.clusters == 0)? + 1;
    Some(format!("wave {number} matches no selected cluster, so the next change will stop there"))
}
