//! What a poller's schedule asks its task to do, and what can come of it.

use std::sync::Arc;
use std::time::Duration;

use lanyard_stores::{Cached, ItemRef, Metadata, StoreError};

use super::item::Item;

/// A call that takes longer gives its turn to the next, and goes on beside it.
pub const PATIENCE: Duration = Duration::from_millis(500);

pub enum Call {
    /// With the items whose time has come, which nobody lacks and nobody has asked for.
    BeginPoll(Refresh, Vec<Arc<ItemRef>>),
    Read(Read),
    /// Finds out whether the store is up, when no read has shown it.
    Check,
    /// Finds out whether a credential that does not work has been replaced.
    RereadCredentials,
}

/// Who has asked for a refresh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refresh {
    #[default]
    Nobody,
    /// A namespace that reads through another's source. It cannot have a refused credential sent
    /// again, which could lock the owner out of the store.
    Guest,
    /// The namespace that holds the credential.
    Owner,
}

/// One read of one item, or one listing of a folder.
pub struct Read {
    pub item: Arc<ItemRef>,
    /// Tells the item's entry from a later one, should the item be dropped and wanted again.
    pub entry: u64,
    /// Whose turn it takes.
    pub namespace: Arc<str>,
    pub known: Known,
}

/// An owned [`Cached`].
pub enum Known {
    Nothing,
    Item(Metadata),
    Bypass,
}

impl Known {
    pub fn as_cached(&self) -> Cached<'_> {
        match self {
            Self::Nothing => Cached::Nothing,
            Self::Item(metadata) => Cached::Item(metadata),
            Self::Bypass => Cached::Bypass,
        }
    }
}

/// What a successful read gives.
pub enum Found {
    Unchanged,
    Item(Box<Item>),
}

/// Whether the credential is still the one with which the latest poll began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    InUse,
    Replaced,
}

pub enum Failure {
    Store(StoreError),
    /// The call was denied with a credential that has since been replaced, so it proves nothing.
    OldCredential,
}
