//! What a write needs to know beyond the Secret itself. No I/O.

use super::history::History;
use super::observed::ObservedSecret;

#[derive(Clone, Copy)]
pub struct WriteOptions<'a> {
    pub history: History,
    /// The name of another owner of the same kind that asks for this Secret and comes first. Only
    /// that owner may create the Secret.
    pub rival: Option<&'a str>,
    /// Whether the Secret's present owner no longer wants it.
    pub is_released: &'a (dyn Fn(&ObservedSecret) -> bool + Sync),
    /// `None` for a kind that keeps no revisions.
    pub revision: Option<RevisionMark>,
    pub replaces: Replaces,
    pub takeover: Takeover,
}

/// The revision that a Secret is to carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RevisionMark {
    Exactly(u64),
    /// A Secret whose data stays the same keeps an earlier number. Otherwise a change to one
    /// cluster's own value would be a write on every cluster.
    AtMost(u64),
}

/// Which existing Secrets a write may change. A missing one is always created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Replaces {
    Any,
    /// Those with this revision, an earlier one, or none.
    UpTo(u64),
    Nothing,
}

/// Whether the spec takes over a Secret that Lanyard did not make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takeover {
    NotAsked,
    Allowed,
    /// It asks and may not. This is what to do.
    Refused(&'static str),
}

impl WriteOptions<'_> {
    /// The revision for a Secret that has `old`, and whose data this write leaves as it is.
    pub(super) fn revision_beside(&self, old: Option<u64>, is_frozen: bool) -> Option<u64> {
        let mark = self.revision?;
        let stays =
            |old: &u64| is_frozen || matches!(mark, RevisionMark::AtMost(new) if *old <= new);
        Some(old.filter(stays).unwrap_or(mark.number()))
    }
}

impl RevisionMark {
    pub fn number(self) -> u64 {
        let (Self::Exactly(number) | Self::AtMost(number)) = self;
        number
    }
}

impl Replaces {
    /// Whether a Secret that exists with `revision` may be changed.
    pub(super) fn covers(self, revision: Option<u64>) -> bool {
        match self {
            Self::Any => true,
            Self::UpTo(last) => revision.is_none_or(|revision| revision <= last),
            Self::Nothing => false,
        }
    }
}
