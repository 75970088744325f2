//! Whether data that this process has not delivered yet is that of the stored revision. No I/O.
//!
//! Versions alone cannot tell: some stores have none, and Vault's start again after a purge. The
//! Secrets that were written for the revision can.

use lanyard_api::lanyard::{Revisions, SourceStatus};

use crate::engine::rollout::has_started;

/// One place that has, or is to have, the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// It has not been looked at yet.
    Pending,
    Away,
    Missing,
    Found {
        revision: Option<u64>,
        has_the_data: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Same,
    Changed,
    Undecided,
}

/// How the items compare with those of the stored revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Versions {
    Equal,
    Differ,
    Unknown,
}

impl Versions {
    /// `stored` is sorted.
    pub fn of(stored: &[SourceStatus], read: &[SourceStatus]) -> Self {
        let compare = |item: &SourceStatus| {
            let found = stored.binary_search_by(|old| place(old).cmp(&place(item))).ok();
            match found
                .map(|index| &stored[index])
                .filter(|old| old.version.is_some() && item.version.is_some())
            {
                Some(old) if old.is_same_version(item) => Self::Equal,
                Some(_) => Self::Differ,
                None => Self::Unknown,
            }
        };
        let each = || read.iter().map(compare);
        [Self::Differ, Self::Unknown]
            .into_iter()
            .find(|worst| each().any(|versions| versions == *worst))
            .unwrap_or(Self::Equal)
    }
}

/// What tells one row of `sources` from the others, in the order in which they are sorted.
pub fn place(item: &SourceStatus) -> (u32, &str, &str) {
    (item.entry, &item.source, &item.path)
}

/// For an owner with no waves. It decides early, since a wrong guess costs only a revision number.
pub fn judge_unstaged(state: &Revisions, versions: Versions, seen: &[Sighting]) -> Verdict {
    let is_stale = |revision: Option<u64>| revision.is_some_and(|old| Some(old) < state.revision);
    let says_same = found(seen).any(|(revision, same)| same && revision <= Some(highest(state)));
    let says_changed = found(seen).any(|(revision, same)| same || !is_stale(revision));
    match versions {
        Versions::Equal => Verdict::Same,
        _ if says_same => Verdict::Same,
        _ if says_changed => Verdict::Changed,
        _ if is_open(seen) => Verdict::Undecided,
        Versions::Unknown if found(seen).next().is_none() => Verdict::Same,
        Versions::Unknown | Versions::Differ => Verdict::Changed,
    }
}

/// For an owner with waves, where each place comes with its wave. One edited copy must not start a
/// rollout, and no unproven data may pass for a revision that has been through the waves.
pub fn judge_staged(
    state: &Revisions,
    versions: Versions,
    places: &[(Option<usize>, Sighting)],
) -> Verdict {
    let all = Vec::from_iter(places.iter().map(|(_, seen)| *seen));
    let was_given = |wave| state.rollout.as_ref().is_none_or(|rollout| has_started(rollout, wave));
    let given =
        Vec::from_iter(places.iter().filter(|(wave, _)| was_given(*wave)).map(|(_, seen)| *seen));
    if state.revision.is_none() {
        return match found(&all).any(|(_, same)| !same) {
            true => Verdict::Changed,
            false if is_open(&all) => Verdict::Undecided,
            false => Verdict::Same,
        };
    }
    // The last leader may have begun a revision that its status never came to show.
    let is_unrecorded = |revision: Option<u64>| revision > Some(highest(state));
    if found(&all).any(|(revision, _)| is_unrecorded(revision)) {
        Verdict::Changed
    } else if found(&given).any(|(revision, same)| same && revision == state.revision) {
        Verdict::Same
    } else if all.contains(&Sighting::Pending) || is_open(&given) {
        Verdict::Undecided
    } else if found(&given).any(|(revision, _)| revision == state.revision) {
        Verdict::Changed
    } else {
        // Any other Secret may be of a revision that was given up, so only the versions can tell.
        let is_unmarked_and_same =
            |(revision, same): (Option<u64>, bool)| same && revision.is_none();
        let is_unused = all.iter().all(|seen| *seen == Sighting::Missing);
        match versions {
            _ if state.rollout.is_none() && found(&all).any(is_unmarked_and_same) => Verdict::Same,
            Versions::Equal => Verdict::Same,
            Versions::Unknown if is_unused => Verdict::Same,
            Versions::Unknown | Versions::Differ => Verdict::Changed,
        }
    }
}

/// The highest number that has been given to a revision.
pub fn highest(state: &Revisions) -> u64 {
    state.highest_revision.max(state.revision).unwrap_or(0)
}

/// Whether an answer is still to come, or none has.
fn is_open(seen: &[Sighting]) -> bool {
    seen.contains(&Sighting::Pending)
        || (!seen.is_empty() && seen.iter().all(|seen| *seen == Sighting::Away))
}

fn found(seen: &[Sighting]) -> impl Iterator<Item = (Option<u64>, bool)> {
    seen.iter().filter_map(|seen| match *seen {
        Sighting::Found { revision, has_the_data } => Some((revision, has_the_data)),
        Sighting::Pending | Sighting::Away | Sighting::Missing => None,
    })
}
