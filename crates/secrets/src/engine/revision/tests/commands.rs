//! What each command does, and each reason to refuse one.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{
    PreviousRevision, Revisions, RolloutPhase, RolloutStatus, SourceStatus,
};
use lanyard_runtime::{Blocked, Problem, Reason};
use serde_json::json;

use super::fixture::{composition, item, request};
use crate::engine::composition::Composed;
use crate::engine::request::SecretRequest;
use crate::engine::revision::Ledger;
use crate::engine::revision::commands::check_labels;
use crate::engine::rollout::start;

const NOW: Time = Time(Timestamp::UNIX_EPOCH);

type Change = fn(&mut Revisions);

/// At revision 5, which is made from version 7, and in the first of four waves. The second and the
/// fourth need approval. Revision 4 was made from version 6.
struct Owner {
    request: SecretRequest,
    ledger: Box<Ledger>,
}

impl Owner {
    fn new(change: Change) -> Self {
        let waves =
            [false, true, false, true].map(|asks| json!({"selector": {}, "approval": asks}));
        let mut request = request("db", json!({}), json!({"waves": waves}));
        let (sources, spec_digest) = (vec![item("db", Some(6))], Some(request.spec_digest()));
        let mut state = Revisions {
            revision: Some(5),
            sources: vec![item("db", Some(7))],
            spec_digest: spec_digest.clone(),
            previous: Some(PreviousRevision { revision: 4, sources, spec_digest }),
            rollout: Some(RolloutStatus { wave: 1, ..start(request.rollout().unwrap()) }),
            ..Revisions::default()
        };
        change(&mut state);
        request.revisions.as_mut().unwrap().stored = state;
        Self { ledger: Ledger::resume(None, &request).unwrap(), request }
    }

    fn send(&mut self, command: &str, obstacle: Option<&str>) {
        self.request.revisions.as_mut().unwrap().command = Some(command.to_owned());
        self.ledger.follow(&self.request, obstacle);
    }

    #[track_caller]
    fn accept(&mut self, command: &str) {
        self.send(command, None);
        let answer = self.ledger.state.last_command.as_ref().unwrap();
        assert_eq!((&*answer.command, &answer.refusal), (command, &None));
    }

    /// Also checks that the answer is all that has changed.
    #[track_caller]
    fn assert_refused(&self, words: &str) {
        let asked = self.request.revisions.as_ref().unwrap();
        let mut state = self.ledger.state.clone();
        let answer = state.last_command.take().unwrap();
        assert!(answer.refusal.as_ref().is_some_and(|why| why.contains(words)), "{answer:?}");
        assert_eq!((Some(&answer.command), &state), (asked.command.as_ref(), &asked.stored));
        assert!(!self.ledger.is_undoing());
    }

    fn take_previous(&mut self, read: Composed) -> Option<String> {
        self.ledger.take_previous(&self.request, &[(None, &read)], NOW)
    }
}

fn rollout(state: &mut Revisions) -> &mut RolloutStatus {
    state.rollout.as_mut().unwrap()
}

fn previous(state: &mut Revisions) -> &mut PreviousRevision {
    state.previous.as_mut().unwrap()
}

fn halt(state: &mut Revisions) {
    let rollout = rollout(state);
    (rollout.phase, rollout.halt_cause) = (RolloutPhase::Halted, Some("it failed".into()));
    (rollout.unhealthy_since, rollout.relapses) = (Some(NOW), Some(3));
}

#[test]
fn a_command_that_cannot_be_carried_out_changes_nothing_and_says_why() {
    let cases: [(&str, Change, &str); 16] = [
        ("approve", |_| {}, "write it as VERB/REVISION/ID"),
        ("promote/1/a", |state| *state = Revisions::default(), "there was no revision yet"),
        ("approve-2/4/a", |_| {}, "it is for revision 4, and the revision is now 5"),
        ("promote/6/a", |_| {}, "it is for revision 6, and the revision is now 5"),
        ("promote/5/a", |state| state.rollout = None, "revision 5 has passed every wave"),
        ("approve-2/5/a", |state| state.rollout = None, "revision 5 has passed every wave"),
        ("approve-4/5/a", |_| {}, "the next wave that needs approval is 2, not 4"),
        ("approve-0/5/a", |_| {}, "the next wave that needs approval is 2, not 0"),
        ("approve-3/5/a", |state| rollout(state).wave = 2, "needs approval is 4, not 3"),
        ("approve-4/5/a", |state| rollout(state).wave = 4, "no further wave needs approval"),
        ("resume/5/a", |_| {}, "nothing is halted or undone"),
        ("undo/4/a", |_| {}, "it is for revision 4"),
        ("undo/5/a", |state| state.previous = None, "there is no previous revision"),
        ("undo/5/a", |state| previous(state).spec_digest = Some("x".into()), "revert that change"),
        ("undo/5/a", |state| previous(state).sources[0].version = None, "no versions of db"),
        ("undo/5/a", |state| state.sources = previous(state).sources.clone(), "the same versions"),
    ];
    for (command, change, words) in cases {
        let mut owner = Owner::new(change);
        owner.send(command, None);
        owner.assert_refused(words);
    }
}

#[test]
fn a_command_is_answered_once_even_if_it_would_work_later() {
    let mut owner = Owner::new(|_| {});
    owner.send("promote/5/a", Some("it is suspended"));
    owner.assert_refused("it is suspended");
    owner.send("promote/5/a", None);
    owner.assert_refused("it is suspended");

    owner.accept("promote/5/b");
    assert_eq!(owner.ledger.state.rollout, None);
}

#[test]
fn waves_are_approved_in_order_and_an_edit_of_the_waves_takes_the_approvals_back() {
    let mut owner = Owner::new(|state| rollout(state).phase = RolloutPhase::AwaitingApproval);
    for (command, wave) in [("approve-2/5/a", 2), ("approve-2/5/b", 2), ("approve-4/5/c", 4)] {
        owner.accept(command);
        let rollout = rollout(&mut owner.ledger.state);
        assert_eq!((rollout.approved_wave, rollout.phase), (Some(wave), RolloutPhase::Progressing));
    }
    let edited = request("db", json!({}), json!({"waves": [{"selector": {}, "approval": true}]}));
    owner.ledger.follow(&edited, None);
    assert_eq!(owner.ledger.state.rollout, edited.rollout().map(start));
}

#[test]
fn a_halt_outlasts_an_approval_and_resume_tries_the_same_wave_again() {
    let mut owner = Owner::new(halt);
    owner.accept("approve-2/5/a");
    assert_eq!(rollout(&mut owner.ledger.state).phase, RolloutPhase::Halted);

    owner.accept("resume/5/b");
    let fresh = start(owner.request.rollout().unwrap());
    let expected = RolloutStatus { wave: 1, approved_wave: Some(2), ..fresh };
    assert_eq!(owner.ledger.state.rollout, Some(expected));
}

#[test]
fn an_undo_is_answered_only_once_the_previous_revision_has_been_read() {
    let mut owner = Owner::new(halt);
    owner.send("undo/5/a", None);
    assert_eq!(owner.take_previous(Err(Blocked::Waiting.into())), None);
    assert_eq!(owner.ledger.state, owner.request.revisions.as_ref().unwrap().stored);

    let event = owner.take_previous(Ok(composition("old", item("db", Some(6)))));
    assert_eq!(event.as_deref(), Some("revision 5 is undone, back to revision 4: db@6"));
    let state = &owner.ledger.state;
    assert_eq!((state.undone_revision, state.highest_revision), (Some(5), Some(5)));
    assert!(state.rollout.is_none() && state.previous.is_none());
    assert_eq!(owner.ledger.pinned(), Some((4, &[item("db", Some(6))][..])));

    owner.accept("resume/4/b");
    assert_eq!(owner.ledger.pinned(), None);
}

#[test]
fn an_undo_is_refused_if_the_previous_revision_cannot_be_read_as_it_was() {
    let destroyed = Problem::new(Reason::ItemNotFound, "version 6 is destroyed");
    let rewritten = SourceStatus { written: Some("later".into()), ..item("db", Some(6)) };
    let cases: [(Composed, &str); 3] = [
        // After a purge, Vault gives the same number to another value.
        (Ok(composition("other", rewritten)), "db has changed since revision 4"),
        (Err(destroyed.into()), "revision 4 cannot be read again: version 6 is destroyed"),
        // A Secret on the hub and a generated value are always read as they are now.
        (Ok(composition("new", item("db", Some(7)))), "db has changed since revision 4"),
    ];
    for (read, words) in cases {
        let mut owner = Owner::new(halt);
        owner.send("undo/5/a", None);
        assert_eq!(owner.take_previous(read), None);
        owner.assert_refused(words);
    }

    let mut owner = Owner::new(halt);
    owner.send("undo/5/a", None);
    assert_eq!(owner.ledger.take_previous(&owner.request, &[], NOW), None);
    owner.assert_refused("no cluster is selected");

    let mut owner = Owner::new(halt);
    owner.send("undo/5/a", None);
    owner.ledger.refuse_undo(&owner.request, "the source is not granted".into());
    owner.assert_refused("the source is not granted");
}

#[test]
fn taking_the_waves_out_of_the_spec_ends_a_rollout_and_no_halt() {
    for (change, is_held) in [(halt as Change, true), (|_| {}, false)] {
        let mut owner = Owner::new(change);
        owner.request.revisions.as_mut().unwrap().rollout = None;
        owner.ledger.follow(&owner.request, None);
        assert_eq!(owner.ledger.state.rollout.is_some(), is_held);
        if is_held {
            owner.accept("promote/5/a");
            assert_eq!(owner.ledger.state.rollout, None);
        }
    }
}

#[test]
fn values_by_cluster_go_back_only_if_the_store_made_the_revision() {
    let items = |items: &[(&str, usize)]| {
        Vec::from_iter(items.iter().map(|(path, version)| item(path, Some(*version))))
    };
    let sources = items(&[("eu", 1), ("us", 1)]);
    let previous = PreviousRevision { revision: 1, sources, spec_digest: None };
    // The items now, those that are read for the undo, and whether it may go ahead.
    let cases = [
        (items(&[("eu", 2), ("us", 1)]), items(&[("eu", 1), ("us", 1)]), true),
        (items(&[("eu", 2)]), items(&[("eu", 1)]), true),
        (
            items(&[("ap", 1), ("eu", 2), ("us", 1)]),
            items(&[("ap", 1), ("eu", 1), ("us", 1)]),
            true,
        ),
        (items(&[("ap", 1), ("eu", 2)]), items(&[("ap", 1), ("eu", 1)]), false),
        (items(&[("eu", 1), ("us", 1)]), items(&[("eu", 1), ("us", 1)]), false),
    ];
    for (current, read, is_allowed) in cases {
        let checked = check_labels(&previous, &current, &read.iter().collect());
        assert_eq!(checked.is_ok(), is_allowed, "{current:?}");
    }
}
