//! What the `lanyard rollout` commands do to an owner's revisions. No I/O.

use std::collections::BTreeSet;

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
            let previous = readable_previous(state, spec_digest)?;
            if previous.sources == state.sources {
                return Err(format!(
                    "revision {} records the same versions, as when an item is deleted and made again; write the old value to the store",
                    previous.revision
                ));
            }
            return Ok(Effect::ReadPrevious);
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
    match rollout.next_approval(plan.waves.iter().map(|wave| wave.needs_approval)) {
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
        None => Ok(previous),
    }
}

/// Refuses items that were `read` for `previous`, and are not the ones that it had.
pub fn check_faithful(previous: &PreviousRevision, read: &[SourceStatus]) -> Result<(), Refusal> {
    let has_changed = |item: &&SourceStatus| {
        previous.sources.iter().any(|old| {
            old.entry == item.entry && old.is_same_item(item) && !old.is_same_version(item)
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
    let new = read.iter().find(|item| !(item.is_missing() || is_among(item, &previous.sources)));
    let odd = new.or_else(|| previous.sources.iter().find(|item| !is_among(item, read)));
    odd.map_or(Ok(()), |item| {
        Err(format!("{} cannot be read as it was in revision {}", item.path, previous.revision))
    })
}

/// For values by cluster, of which `read` are all the items. A cluster that has joined since has an
/// item that `previous` lacks, and so has one whose label has changed. Only the first can go back.
pub fn check_labels(
    previous: &PreviousRevision,
    current: &[SourceStatus],
    read: &BTreeSet<&SourceStatus>,
) -> Result<(), Refusal> {
    let is_among = |item, all: &[SourceStatus]| {
        all.binary_search_by(|other| place(other).cmp(&place(item))).is_ok()
    };
    let has_new = read.iter().any(|item| !(item.is_missing() || is_among(item, &previous.sources)));
    let has_unread = previous.sources.iter().any(|item| !read.contains(item));
    let is_store_unchanged = read.iter().copied().eq(current);
    if is_store_unchanged || (has_new && has_unread) {
        return Err(format!(
            "a cluster's labels or the set of clusters have changed since revision {}; revert that change first",
            previous.revision
        ));
    }
    Ok(())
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
