//! What is read from a source.

use std::sync::Arc;

use crate::data::Noted;

/// An item at a source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ItemRef {
    pub path: String,
    /// `None` for the latest.
    pub version: Option<u64>,
}

/// What an item holds.
#[derive(Debug, Default, PartialEq)]
pub struct Item {
    pub content: Noted,
    /// For an item of 1Password.
    pub origin: Option<Origin>,
}

/// Which 1Password item a path led to.
#[derive(Debug, PartialEq)]
pub struct Origin {
    /// By IDs.
    pub path: String,
    pub version: u64,
    /// Whether it has the ignore tag.
    pub frozen: bool,
}

/// One item's turn in a round.
pub struct Read {
    pub item: Arc<ItemRef>,
    /// What the last read gave, which a provider may return if it knows that nothing has changed.
    pub previous: Option<Arc<Item>>,
    /// Somebody asked for a refresh, so no version number is to be trusted.
    pub forced: bool,
}

impl Item {
    /// Whether Secrets made from it are to keep the data that they have.
    pub fn is_frozen(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.frozen)
    }
}
