//! Which credentials an owner's Secrets hold, by its revisions. No I/O.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{IssuedStatus, Revisions, SourceStatus};
use lanyard_runtime::{Blocked, Reason};
use lanyard_stores::IssueKind;

use super::orders::{Held, View};
use crate::engine::outcome::SyncOutcome;
use crate::engine::writer::DataPolicy;

/// What the task of one entry reports.
pub struct Holding {
    /// Its index, unless the spec no longer has it.
    pub entry: Option<usize>,
    pub kind: IssueKind,
    pub source: String,
    pub path: String,
    pub view: View,
}

/// How far the present revision has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// No Secret that Lanyard keeps has an earlier one, and all restarts have been made.
    Everywhere,
    /// Some copies wait for their removal, and are not updated.
    AwaitingRemoval,
    Partly,
    /// The Secrets keep the data that they have.
    Frozen,
}

impl Spread {
    pub fn of(outcome: &SyncOutcome) -> Self {
        let is_current = match outcome.result() {
            Ok(_) => true,
            Err(Blocked::By(problem)) => problem.reason == Reason::RolloutUndone,
            Err(Blocked::Waiting) => false,
        };
        let mut copies = outcome.copies.iter().flatten();
        if outcome.data.as_ref().is_ok_and(|data| data.policy == DataPolicy::KeepExisting) {
            Self::Frozen
        } else if copies.any(|copies| !copies.pending_removal.is_empty()) {
            Self::AwaitingRemoval
        } else if is_current {
            Self::Everywhere
        } else {
            Self::Partly
        }
    }
}

impl Holding {
    pub fn has_ended(&self) -> bool {
        self.view.held.iter().any(|held| held.has_ended)
    }

    /// The items of a revision that are from its source and path.
    fn among<'a>(&'a self, items: &'a [SourceStatus]) -> impl Iterator<Item = &'a SourceStatus> {
        items.iter().filter(|item| item.source == self.source && item.path == self.path)
    }

    fn is_in(&self, held: &Held, items: &[SourceStatus]) -> bool {
        self.among(items).any(|item| item.version.as_ref() == Some(&held.version))
    }
}

/// The items that the waves hold which a rollout has not reached.
fn held_back(revisions: &Revisions) -> &[SourceStatus] {
    let previous = revisions.previous.as_ref().filter(|_| revisions.rollout.is_some());
    previous.map(|previous| previous.sources.as_slice()).unwrap_or_default()
}

/// The path of a credential that later waves hold, that is ending, and that the revision replaces.
pub fn ending_in_waves<'a>(holdings: &'a [Holding], revisions: &Revisions) -> Option<&'a str> {
    let (before, now) = (held_back(revisions), revisions.sources.as_slice());
    let is_ending = |holding: &&Holding| match holding.kind {
        // Its old password has stopped working already.
        IssueKind::Rotated => holding
            .among(before)
            .any(|old| holding.among(now).any(|new| new.version != old.version)),
        IssueKind::New => {
            // With none from before the rollout, an early wave may have one from an earlier revision
            // of it. Otherwise an older one is an absent cluster's, which promoting would not help.
            let all = &holding.view.held;
            let is_added =
                holding.entry.is_some() && !all.iter().any(|held| holding.is_in(held, before));
            let is_staged = |held: &Held| is_added || holding.is_in(held, before);
            all.iter().any(|held| held.is_ending && is_staged(held) && !holding.is_in(held, now))
        }
    };
    holdings.iter().find(is_ending).map(|holding| holding.path.as_str())
}

/// Whether the previous revision has a credential that no longer works.
pub fn has_previous_ended(holdings: &[Holding], revisions: &Revisions) -> bool {
    ended_in(holdings, held_back(revisions)).is_some()
}

/// The path of a credential among a revision's `items` that no longer works.
pub fn ended_in<'a>(holdings: &'a [Holding], items: &[SourceStatus]) -> Option<&'a str> {
    let has_ended = |holding: &&Holding| {
        holding.view.held.iter().any(|held| held.has_ended && holding.is_in(held, items))
    };
    holdings.iter().find(has_ended).map(|holding| holding.path.as_str())
}

/// The credentials of the present revision, and those that later waves or unwanted copies hold in
/// their place.
pub fn statuses(holdings: &[Holding], revisions: &Revisions, spread: Spread) -> Vec<IssuedStatus> {
    let mut statuses = Vec::new();
    for holding in holdings {
        let items = Vec::from_iter(
            holding.among(&revisions.sources).chain(holding.among(held_back(revisions))),
        );
        let entry_of_unwanted = holding.entry.filter(|_| spread == Spread::AwaitingRemoval);
        statuses.extend(holding.view.held.iter().filter_map(|held| {
            let item = items.iter().find(|item| item.version.as_ref() == Some(&held.version));
            Some(IssuedStatus {
                entry: item
                    .map(|item| item.entry)
                    .or(entry_of_unwanted.and_then(|it| it.try_into().ok()))?,
                path: holding.path.clone(),
                version: held.version.clone(),
                issued_at: whole_seconds(held.issued_at),
                replace_at: held.replace_at.map(whole_seconds),
                expires_at: held.expires_at.map(whole_seconds),
            })
        }));
    }
    statuses
}

/// As the API server keeps it, so that a status compares equal to the stored one.
fn whole_seconds(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
