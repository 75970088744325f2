//! Which command to send for what a user asks, if any. No I/O.
//!
//! The operator checks each command again. These checks refuse sooner, and with the fix.

use lanyard_api::lanyard::{
    RolloutCommand, RolloutPhase, RolloutStatus, RolloutVerb, SourceStatus, Wave,
};
use lanyard_runtime::inspect::ReportedStatus;

use crate::commands::advice::Advice;
use crate::commands::layout::{count, first_of, selector};
use crate::commands::object::{Hold, Observed};

/// How many items or clusters a sentence names.
const NAMED: usize = 8;

/// What a user asks of a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RolloutAction {
    /// Lets a wave start: this one, or else the next that needs approval.
    Approve(Option<u32>),
    /// Sends the revision to all remaining clusters now.
    Promote,
    /// Returns to the previous revision, and holds it.
    Undo,
    /// Ends that hold, or tries a halted rollout again.
    Resume,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    /// Send this verb for this revision.
    Send(RolloutVerb, u64),
    /// It has been done before, as this says.
    AlreadyDone(String),
}

/// Fails with the cause and the fix. `guard` is the revision that the user has in mind.
pub fn plan(
    object: &Observed,
    action: RolloutAction,
    guard: Option<u64>,
    advice: &Advice,
) -> Result<Plan, String> {
    let hold = object.hold();
    if hold == Some(Hold::Suspended) {
        return Err(advice.stopped_by(Hold::Suspended, object));
    }
    let status = advice.lanyard("rollout status", "");
    let refuse = |why: &str| Err(advice.about(format_args!("{why}; see {status}")));
    let Some(revision) = object.revision() else { return refuse("it has no revision yet") };
    if let Some(done) = done_before(object, action, guard) {
        return Ok(Plan::AlreadyDone(done));
    }
    if let Some(meant) = guard.filter(|meant| *meant != revision) {
        return refuse(&format!("it is at revision {revision}, and not at {meant}"));
    }
    let send = |verb| Ok(Plan::Send(verb, revision));
    match (action, hold, object.rollout()) {
        (RolloutAction::Resume, Some(_), _) => send(RolloutVerb::Resume),
        (RolloutAction::Resume, None, _) if object.is_pinned() => send(RolloutVerb::Resume),
        (RolloutAction::Resume, None, _) => {
            refuse("there is nothing to resume: no undo holds it, and no rollout has halted")
        }
        (_, Some(hold), _) if object.is_result_of_undo() => Err(advice.stopped_by(hold, object)),
        (RolloutAction::Approve(_), Some(hold @ Hold::Halted), _) => {
            Err(advice.stopped_by(hold, object))
        }
        (RolloutAction::Undo, ..) => match object.status.revisions.previous {
            Some(_) => send(RolloutVerb::Undo),
            None => refuse("there is no previous revision to return to"),
        },
        (RolloutAction::Promote, _, Some(_)) => send(RolloutVerb::Promote),
        (RolloutAction::Promote, _, None) => {
            refuse("there is nothing to promote: no rollout is in progress")
        }
        (RolloutAction::Approve(_), _, None) => {
            refuse("there is nothing to approve: no rollout is in progress")
        }
        (RolloutAction::Approve(_), ..) if object.reported() == ReportedStatus::Silent => {
            refuse("the operator has not reported on the present spec, whose waves may differ")
        }
        (RolloutAction::Approve(wave), _, Some(rollout)) => {
            approval(object, rollout, wave, advice).or_else(|why| refuse(&why))
        }
    }
}

/// What to say if this is a rerun, whose first run has had its effect.
fn done_before(object: &Observed, action: RolloutAction, guard: Option<u64>) -> Option<String> {
    let (revisions, revision) = (&object.status.revisions, object.revision()?);
    let is_meant = |number: u64| guard.is_none_or(|meant| meant == number);
    if action == RolloutAction::Undo {
        // With no guard, a revision that has begun since is the one to undo.
        let undone = revisions.undone_revision.filter(|undone| is_meant(*undone));
        let undone = undone.filter(|_| guard.is_some() || object.is_result_of_undo())?;
        return Some(format!(
            "Revision {undone} is undone already, and revision {revision} is held."
        ));
    }
    let last = revisions.last_command.as_ref().filter(|last| last.refusal.is_none())?;
    let last = last.command.parse::<RolloutCommand>().ok().filter(|it| is_meant(it.revision))?;
    let is_through = last.revision == revision && object.rollout().is_none();
    let is_free = object.hold().is_none() && !object.is_pinned();
    Some(match (action, last.verb) {
        (RolloutAction::Resume, RolloutVerb::Resume) if is_free => {
            "It has been resumed already.".to_owned()
        }
        (RolloutAction::Promote, RolloutVerb::Promote) if is_through => {
            format!("Revision {revision} is promoted already.")
        }
        (RolloutAction::Approve(wave), RolloutVerb::Approve(approved))
            if is_through && wave.is_none_or(|wave| wave == approved) =>
        {
            format!("Wave {approved} is approved already, and revision {revision} has passed it.")
        }
        _ => return None,
    })
}

/// A second approval for one revision is given early only if its wave is named. Otherwise a rerun
/// would open the next gate too.
fn approval(
    object: &Observed,
    rollout: &RolloutStatus,
    named: Option<u32>,
    advice: &Advice,
) -> Result<Plan, String> {
    let revision = object.revision().unwrap_or_default();
    let is_gate = |wave: &Wave| wave.approval == Some(true);
    let next = rollout.next_approval(object.waves().iter().map(is_gate));
    let is_awaited =
        |gate: u32| rollout.phase == RolloutPhase::AwaitingApproval && gate - 1 == rollout.wave;
    let send = |wave| Ok(Plan::Send(RolloutVerb::Approve(wave), revision));
    let already = |wave: u32| format!("Wave {wave} of revision {revision} is approved already.");
    match (named, next, rollout.approved_wave) {
        (Some(wave), ..) if !object.wave(wave).is_some_and(is_gate) => {
            Err(format!("there is no wave {wave} that needs approval"))
        }
        (Some(wave), Some(next), _) if wave > next => Err(format!("approve wave {next} first")),
        (Some(wave), Some(next), _) if wave == next => send(wave),
        (Some(wave), ..) | (None, None, Some(wave)) => Ok(Plan::AlreadyDone(already(wave))),
        (None, Some(next), Some(wave)) if !is_awaited(next) => {
            let (already, early) = (already(wave), advice.approve(revision, next));
            Ok(Plan::AlreadyDone(format!("{already} Wave {next} does not wait yet. {early}")))
        }
        (None, Some(next), _) => send(next),
        (None, None, None) => {
            Err("there is nothing to approve: no wave that is left needs approval".to_owned())
        }
    }
}

/// What sending `verb` does, to follow "asking the operator to".
pub fn effect(object: &Observed, verb: RolloutVerb) -> String {
    let (revisions, revision) = (&object.status.revisions, object.revision().unwrap_or_default());
    match verb {
        RolloutVerb::Approve(number) => {
            let groups = object.groups().into_iter().filter(|group| group.wave == Some(number));
            let clusters = count(groups.map(|group| group.clusters.len()).sum(), "cluster");
            let labels = object.wave(number).map(|wave| selector(&wave.selector));
            format!(
                "send revision {revision} to wave {number} ({}, {clusters}) once the waves ahead \
                 of it are healthy",
                labels.unwrap_or_default()
            )
        }
        RolloutVerb::Promote => {
            let names = object.behind().into_iter().flat_map(|group| group.clusters);
            let names = Some(first_of(NAMED, names)).filter(|names| !names.is_empty());
            format!(
                "send revision {revision} to all remaining clusters{} now, with no approval, pause \
                 or check",
                names.map(|names| format!(" ({names})")).unwrap_or_default()
            )
        }
        RolloutVerb::Undo => {
            let (number, sources) = revisions
                .previous
                .as_ref()
                .map_or((0, &[][..]), |it| (it.revision, &it.sources[..]));
            let changed = sources.iter().filter_map(|source| change(source, &revisions.sources));
            let versions = Some(first_of(NAMED, changed)).filter(|versions| !versions.is_empty());
            format!(
                "undo revision {revision}: send revision {number}{} to every cluster at once, and \
                 hold it",
                versions.map(|versions| format!(" ({versions})")).unwrap_or_default()
            )
        }
        RolloutVerb::Resume => match revisions.undone_revision {
            Some(undone) => format!(
                "stop holding revision {revision}. The store's latest version will be rolled out \
                 again, even if that is still the data of revision {undone}, which was undone"
            ),
            None => format!("try the halted rollout of revision {revision} again"),
        },
    }
}

/// The version that an undo reads of an item, if that is not its present one.
fn change(previous: &SourceStatus, present: &[SourceStatus]) -> Option<String> {
    let (SourceStatus { source, path, .. }, version) = (previous, previous.version.as_ref()?);
    match present.iter().find(|it| it.is_same_item(previous)).and_then(|it| it.version.as_ref()) {
        Some(now) if now == version => None,
        _ if previous.is_missing() => Some(format!("without {source} {path}")),
        Some(now) => Some(format!("{source} {path} version {version} instead of {now}")),
        None => Some(format!("{source} {path} version {version}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::RolloutAction::{Approve, Promote, Resume, Undo};
    use super::*;
    use crate::commands::fixture::{
        advice, changed_after_undo, observed, rolling, suspended, undone,
    };

    #[track_caller]
    fn check(changes: &[Value], action: RolloutAction, guard: Option<u64>, expected: &str) {
        let planned = format!("{:?}", plan(&observed(changes), action, guard, &advice()));
        assert!(planned.contains(expected), "{planned}");
    }

    fn answered(command: &str) -> Value {
        json!({"status": {"lastCommand": {"command": command}}})
    }

    fn approved(wave: u32) -> Value {
        json!({"status": {"rollout": {"approvedWave": wave}}})
    }

    #[test]
    fn approving_opens_one_gate_however_often_it_is_run() {
        let (next, awaiting) = (Approve(None), |wave| rolling(wave, "AwaitingApproval"));
        check(&[awaiting(1)], next, None, "Send(Approve(2), 8)");
        check(&[rolling(1, "Pausing")], next, Some(8), "Send(Approve(2), 8)");
        check(&[awaiting(1), approved(2)], next, None, "Wave 3 does not wait yet");
        check(&[rolling(2, "Progressing"), approved(2)], next, None, "--revision 8 --wave 3");
        check(&[rolling(2, "Pausing"), approved(2)], Approve(Some(3)), None, "Send(Approve(3), 8)");
        check(&[awaiting(2), approved(2)], next, None, "Send(Approve(3), 8)");
        check(&[awaiting(2), approved(2)], Approve(Some(2)), None, "AlreadyDone");
        check(&[rolling(3, "Progressing"), approved(3)], next, None, "AlreadyDone");
        check(&[answered("approve-3/8/x")], next, None, "AlreadyDone");

        check(&[answered("approve-3/7/x")], next, None, "nothing to approve");
        check(&[rolling(3, "Progressing")], next, None, "nothing to approve");
        check(&[awaiting(1)], Approve(Some(3)), None, "approve wave 2 first");
        check(&[awaiting(1)], Approve(Some(1)), None, "no wave 1 that needs");
        check(&[awaiting(1)], next, Some(7), "at revision 8, and not at 7");
        check(&[awaiting(1), json!({"metadata": {"generation": 2}})], next, None, "present spec");
        check(&[rolling(1, "Halted")], next, None, "has halted");
    }

    #[test]
    fn undoing_goes_back_one_revision_however_often_it_is_run() {
        check(&[], Undo, None, "Send(Undo, 8)");
        check(&[rolling(1, "Halted")], Undo, Some(8), "Send(Undo, 8)");
        check(&[undone()], Undo, None, "AlreadyDone");
        check(&[undone()], Undo, Some(8), "AlreadyDone");
        check(&[undone()], Undo, Some(7), "revision 8 was undone");
        check(&[], Undo, Some(7), "not at 7");
        check(&[json!({"status": {"previous": null}})], Undo, None, "no previous revision");
        let effect = effect(&observed(&[]), RolloutVerb::Undo);
        assert!(effect.contains("revision 7 (vault apps/db version 11 instead of 12)"), "{effect}");
    }

    #[test]
    fn resuming_needs_a_hold_and_promoting_a_rollout() {
        check(&[undone(), answered("resume/7/x")], Resume, None, "Send(Resume, 7)");
        check(&[rolling(1, "Halted")], Resume, None, "Send(Resume, 8)");
        check(&[answered("resume/7/x")], Resume, Some(7), "AlreadyDone");
        check(&[rolling(1, "Halted"), answered("resume/7/x")], Resume, Some(7), "not at 7");
        check(&[rolling(1, "Pausing")], Resume, None, "nothing to resume");
        check(&[rolling(1, "Halted")], Promote, None, "Send(Promote, 8)");
        check(&[answered("promote/8/x")], Promote, None, "AlreadyDone");
        check(&[], Promote, None, "nothing to promote");
        check(&[undone()], Promote, None, "rollout resume");
    }

    #[test]
    fn a_revision_that_began_during_the_hold_of_an_undo_takes_every_command() {
        let awaiting = [rolling(1, "AwaitingApproval"), changed_after_undo()];
        check(&awaiting, Approve(None), None, "Send(Approve(2), 8)");
        check(&awaiting, Promote, None, "Send(Promote, 8)");
        check(&awaiting, Undo, None, "Send(Undo, 8)");
        check(&awaiting, Undo, Some(6), "AlreadyDone");
        check(&awaiting, Resume, None, "Send(Resume, 8)");
        check(&[changed_after_undo()], Undo, Some(8), "Send(Undo, 8)");
        check(&[changed_after_undo(), answered("promote/8/x")], Promote, None, "AlreadyDone");
    }

    #[test]
    fn an_object_that_is_suspended_or_new_takes_no_command() {
        for action in [Approve(None), Promote, Undo, Resume] {
            check(&[rolling(1, "Halted"), suspended()], action, None, "it is suspended");
            check(&[json!({"status": null})], action, None, "no revision yet");
        }
    }
}
