//! What the `lanyard rollout` commands do to an owner's revisions. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use lanyard_api::lanyard::{
    PreviousRevision, Revisions, RolloutCommand, RolloutPhase, RolloutStatus, RolloutVerb,
    SourceStatus,
};

use super::evidence::{highest, place};
use crate::engine::rollout::RolloutPlan;

/// Why a command does nothing, in words.
pub type Refusal = String;

/// A command that is not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Done,
    /// It is an undo, and the previous revision has to be read first.
    ReadPrevious,
}

/// Carries out the command in `text`. `spec_digest` is that of the spec as it is now.
pub fn carry_out(
    state: &mut Revisions,
    text: &str,
    plan: Option<&RolloutPlan>,
    spec_digest: &str,
) -> Result<Effect, Refusal> {
    let command = text.parse::<RolloutCommand>().map_err(|error| error.to_string())?;
    let revision = state.revision.ok_or("there was no revision yet")?;
    if command.revision != revision {
        return Err(format!(
            "it is for revision {}, and the revision is now {revision}",
            command.revision
        ));
    }
    let no_rollout = || format!("revision {revision} has passed every wave");
    match command.verb {
        RolloutVerb::Undo => {
            return readable_previous(state, spec_digest).map(|_| Effect::ReadPrevious);
        }
        RolloutVerb::Promote => _ = state.rollout.take().ok_or_else(no_rollout)?,
        RolloutVerb::Approve(wave) => {
            let (rollout, plan) = state.rollout.as_mut().zip(plan).ok_or_else(no_rollout)?;
            approve(rollout, plan, wave)?;
        }
        RolloutVerb::Resume => {
            let halted =
                state.rollout.as_mut().filter(|rollout| rollout.phase == RolloutPhase::Halted);
            if state.undone_revision.take().is_none() && halted.is_none() {
                return Err("nothing is halted or undone".to_owned());
            }
            if let Some(rollout) = halted {
                (rollout.phase, rollout.halt_cause) = (RolloutPhase::Progressing, None);
                (rollout.unhealthy_since, rollout.relapses) = (None, None);
            }
        }
    }
    Ok(Effect::Done)
}

fn approve(rollout: &mut RolloutStatus, plan: &RolloutPlan, wave: u32) -> Result<(), Refusal> {
    let waves = (1..).zip(&plan.waves).filter(|(_, wave)| wave.needs_approval);
    let passed = rollout.wave.max(rollout.approved_wave.unwrap_or(0));
    match waves.map(|(number, _)| number).find(|number| *number > passed) {
        _ if rollout.approved_wave == Some(wave) => return Ok(()),
        Some(next) if next == wave => rollout.approved_wave = Some(wave),
        Some(next) => {
            return Err(format!("the next wave that needs approval is {next}, not {wave}"));
        }
        None => return Err("no further wave needs approval".to_owned()),
    }
    if rollout.phase == RolloutPhase::AwaitingApproval {
        rollout.phase = RolloutPhase::Progressing;
    }
    Ok(())
}

/// The previous revision, if reading its versions can give its data again.
pub fn readable_previous<'a>(
    state: &'a Revisions,
    spec_digest: &str,
) -> Result<&'a PreviousRevision, Refusal> {
    let previous = state.previous.as_ref().ok_or("there is no previous revision to return to")?;
    if previous.spec_digest.as_deref() != Some(spec_digest) {
        return Err(format!(
            "the spec's from, template or registries have changed since revision {}; revert that change instead",
            previous.revision
        ));
    }
    match previous.sources.iter().find(|item| item.version.is_none()) {
        Some(item) => Err(format!(
            "the store keeps no versions of {}, and Lanyard keeps no old value; write the old value to the store again",
            item.path
        )),
        None if has_started_again(&previous.sources, &state.sources) => Err(format!(
            "the versions of revision {} no longer give its data, as after `vault kv metadata delete`; write the old value to the store again",
            previous.revision
        )),
        None => Ok(previous),
    }
}

/// Whether other data has come `now` with the same versions as `before`, or with a lower one.
fn has_started_again(before: &[SourceStatus], now: &[SourceStatus]) -> bool {
    let number = |item: &SourceStatus| item.version.as_ref()?.parse::<u64>().ok();
    let went_back = |old: &SourceStatus| {
        let found = now.binary_search_by(|item| place(item).cmp(&place(old))).ok();
        found
            .and_then(|index| number(&now[index]))
            .zip(number(old))
            .is_some_and(|(new, old)| new < old)
    };
    before == now || before.iter().any(went_back)
}

/// Refuses items that were `read` for `previous`, and are not the ones that it had.
pub fn check_faithful(previous: &PreviousRevision, read: &[SourceStatus]) -> Result<(), Refusal> {
    let has_changed = |item: &&SourceStatus| {
        previous.sources.iter().any(|old| {
            old.entry == item.entry && old.is_same_item(item) && old.version != item.version
        })
    };
    read.iter().find(has_changed).map_or(Ok(()), |item| {
        Err(format!(
            "{} has changed since revision {}, and its old value cannot be read",
            item.path, previous.revision
        ))
    })
}

/// Refuses to go back to `previous` with more or fewer items than it had.
pub fn check_complete(previous: &PreviousRevision, read: &[SourceStatus]) -> Result<(), Refusal> {
    let is_among = |item, all: &[SourceStatus]| all.iter().any(|other| place(other) == place(item));
    let new = read.iter().find(|item| !is_among(item, &previous.sources));
    let odd = new.or_else(|| previous.sources.iter().find(|item| !is_among(item, read)));
    odd.map_or(Ok(()), |item| {
        Err(format!("{} cannot be read as it was in revision {}", item.path, previous.revision))
    })
}

/// Makes the previous revision the present one, on every cluster at once. It has passed the waves.
pub fn undo(state: &mut Revisions, now: Time) {
    let Some(PreviousRevision { revision, sources, spec_digest }) = state.previous.take() else {
        return;
    };
    *state = Revisions {
        revision: Some(revision),
        last_change_time: Some(now),
        sources,
        spec_digest,
        previous: None,
        highest_revision: Some(highest(state)),
        undone_revision: state.revision,
        rollout: None,
        last_command: state.last_command.take(),
    };
}
