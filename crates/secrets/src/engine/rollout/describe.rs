//! A rollout's state in words, for the condition `Ready`.

use lanyard_api::lanyard::{Revisions, RolloutPhase, RolloutStatus};
use lanyard_runtime::{Key, Problem, Reason};

use super::plan::RolloutPlan;
use super::planner::end;
use super::wave::WaveState;

/// Why the revision of the object at `owner` is not everywhere yet.
pub fn describe(
    plan: &RolloutPlan,
    state: &RolloutStatus,
    waves: &[WaveState],
    owner: &Key,
    revisions: &Revisions,
) -> Problem {
    let revision = revisions.revision.unwrap_or_default();
    let unchecked = unchecked_wave_note(state, waves).map(|note| format!(" ({note})"));
    let unchecked = unchecked.unwrap_or_default();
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
                "is healthy in wave {wave} of {count}, and pauses{}{unchecked}",
                until.unwrap_or_default()
            ))
        }
        RolloutPhase::AwaitingApproval => {
            let cause =
                format!("revision {revision} waits before wave {} of {count}{unchecked}", wave + 1);
            Problem::new(Reason::AwaitingApproval, cause)
                .fix(format!("run {}", command("approve", owner)))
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
            let fix = format!(
                "{fix}; or send it everywhere unchecked with {}",
                command("promote", owner)
            );
            Problem::new(Reason::RolloutBlocked, cause).fix(fix)
        }
        RolloutPhase::Halted => describe_halt(revisions, owner),
    }
}

/// A halt outlasts the waves in the spec.
pub fn describe_halt(revisions: &Revisions, owner: &Key) -> Problem {
    let why = revisions.rollout.as_ref().and_then(|state| state.halt_cause.as_deref());
    let (revision, why) =
        (revisions.revision.unwrap_or_default(), why.unwrap_or("a wave did not recover"));
    let undo = revisions.can_undo().then(|| format!(" go back with {},", command("undo", owner)));
    let (undo, resume) = (undo.unwrap_or_default(), command("resume", owner));
    Problem::new(Reason::RolloutHalted, format!("revision {revision} is halted: {why}"))
        .fix(format!("store a good value,{undo} or try again with {resume}"))
}

/// A warning about the last wave that has started, if its health says nothing about the revision.
pub fn unchecked_wave_note(state: &RolloutStatus, waves: &[WaveState]) -> Option<String> {
    let last = waves.get((state.wave as usize).checked_sub(1)?)?;
    (last.healthy > 0 && last.with_workloads == 0 && !state.wave_unchanged).then(|| {
        format!(
            "no workload was restarted in wave {}, so none has shown the revision to work",
            state.wave
        )
    })
}

fn command(verb: &str, owner: &Key) -> String {
    format!("`lanyard rollout {verb} {} -n {}`", owner.name, owner.namespace)
}

/// A warning for an object at rest, whose next change would be blocked.
pub fn empty_wave_note(waves: &[WaveState]) -> Option<String> {
    let number = waves.iter().position(|wave| wave.clusters == 0)? + 1;
    Some(format!("wave {number} matches no selected cluster, so the next change will stop there"))
}
