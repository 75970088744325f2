//! What the Secrets say, after a restart, about the data that has just been read.

use lanyard_api::lanyard::{Revisions, RolloutStatus};

use super::fixture::item;
use crate::engine::revision::evidence::Sighting::{Away, Missing, Pending};
use crate::engine::revision::evidence::Verdict::{Changed, Same, Undecided};
use crate::engine::revision::evidence::Versions::{Differ, Equal, Unknown};
use crate::engine::revision::evidence::{
    Sighting, Verdict, Versions, judge_staged, judge_unstaged,
};

/// A Secret from a release that counted no revisions.
const UNNUMBERED: Sighting = Sighting::Found { revision: None, has_the_data: true };

fn same(revision: u64) -> Sighting {
    Sighting::Found { revision: Some(revision), has_the_data: true }
}

fn other(revision: u64) -> Sighting {
    Sighting::Found { revision: Some(revision), has_the_data: false }
}

fn at_rest() -> Revisions {
    Revisions { revision: Some(5), ..Revisions::default() }
}

/// Each case has a cluster of the first wave, one of the second, and one that goes last.
#[track_caller]
fn assert_staged(state: &Revisions, cases: &[(Versions, [Sighting; 3], Verdict)]) {
    for &(versions, seen, expected) in cases {
        let places = Vec::from_iter([Some(0), Some(1), None].into_iter().zip(seen));
        assert_eq!(judge_staged(state, versions, &places), expected, "{versions:?} {seen:?}");
    }
}

#[test]
fn versions_are_equal_only_if_every_item_shows_it() {
    let stored = [item("a", Some(1)), item("b", Some(2)), item("c", None)];
    let cases = [
        (vec![item("b", Some(2)), item("a", Some(1))], Equal),
        (vec![item("a", Some(1)), item("b", Some(3))], Differ),
        (vec![item("a", Some(1)), item("c", None)], Unknown),
        (vec![item("a", None)], Unknown),
        (vec![item("new", Some(1))], Unknown),
        (vec![item("c", None), item("a", Some(2))], Differ),
    ];
    for (read, expected) in cases {
        assert_eq!(Versions::of(&stored, &read), expected, "{read:?}");
    }
}

#[test]
fn without_waves_the_first_secret_that_tells_decides() {
    let cases = [
        (Equal, [other(5), Pending], Same),
        (Unknown, [same(5), Pending], Same),
        (Differ, [other(5), same(5)], Same),
        (Unknown, [UNNUMBERED, Missing], Same),
        (Unknown, [other(5), Pending], Changed),
        // The last leader wrote it, and did not live to write the status.
        (Unknown, [same(6), Pending], Changed),
        (Unknown, [other(4), Pending], Undecided),
        (Differ, [Missing, Pending], Undecided),
        (Unknown, [Away, Away], Undecided),
        (Unknown, [other(4), Away], Changed),
        (Differ, [Missing, Missing], Changed),
        (Unknown, [Missing, Missing], Same),
    ];
    for (versions, seen, expected) in cases {
        assert_eq!(judge_unstaged(&at_rest(), versions, &seen), expected, "{versions:?} {seen:?}");
    }
}

#[test]
fn with_waves_only_a_secret_of_the_revision_or_its_versions_vouch_for_the_data() {
    assert_staged(
        &at_rest(),
        &[
            (Differ, [Pending, same(5), Pending], Same),
            // One edited copy starts no rollout.
            (Unknown, [other(5), Pending, Pending], Undecided),
            (Unknown, [other(5), Away, same(5)], Same),
            (Unknown, [other(5), other(5), Away], Changed),
            // The store's versions have started again.
            (Equal, [other(5), other(5), other(5)], Changed),
            (Equal, [Away, Away, Away], Undecided),
            (Equal, [same(6), same(5), same(5)], Changed),
            (Unknown, [UNNUMBERED, Missing, Away], Same),
            (Equal, [other(4), Missing, Away], Same),
            (Unknown, [other(4), Missing, Away], Changed),
            (Differ, [same(4), Away, Away], Changed),
            (Unknown, [Missing, Away, Away], Changed),
            (Unknown, [Missing, Missing, Missing], Same),
            (Differ, [Missing, Missing, Missing], Changed),
        ],
    );
}

#[test]
fn during_a_rollout_the_waves_that_have_started_tell() {
    let rollout = Some(RolloutStatus { wave: 1, ..RolloutStatus::default() });
    assert_staged(
        &Revisions { rollout, ..at_rest() },
        &[
            (Unknown, [same(5), other(4), Pending], Same),
            (Unknown, [other(5), same(4), same(4)], Changed),
            (Equal, [Away, other(4), other(4)], Undecided),
            (Equal, [other(4), other(4), other(4)], Same),
            (Unknown, [other(4), other(4), other(4)], Changed),
            (Unknown, [Missing, Away, Away], Changed),
        ],
    );
}

#[test]
fn a_copy_of_the_revision_that_was_undone_is_no_newer_revision() {
    let undone = Revisions { highest_revision: Some(6), undone_revision: Some(6), ..at_rest() };
    assert_staged(
        &undone,
        &[
            (Equal, [other(6), same(5), same(5)], Same),
            (Equal, [other(6), other(6), other(6)], Same),
            (Equal, [other(7), same(5), same(5)], Changed),
        ],
    );
}

#[test]
fn a_first_delivery_is_staged_only_over_copies_with_other_data() {
    assert_staged(
        &Revisions::default(),
        &[
            (Unknown, [Missing, Missing, Away], Same),
            (Unknown, [same(3), UNNUMBERED, Missing], Same),
            (Unknown, [same(3), Pending, Missing], Undecided),
            (Unknown, [Away, Away, Away], Undecided),
            (Unknown, [same(3), other(2), Pending], Changed),
        ],
    );
}
