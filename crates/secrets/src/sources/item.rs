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
    pub matched: Match,
}

/// How well a path names the item that it led to.
#[derive(Debug, PartialEq)]
pub enum Match {
    Exact,
    /// The item's title is in another case.
    OtherCase,
    /// Several vaults or items have the name, and the oldest was taken. The text gives their IDs.
    Ambiguous(String),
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
    /// What status should say about the path that led here.
    pub fn remark(&self, path: &str) -> Option<String> {
        match &self.origin.as_ref()?.matched {
            Match::Exact => None,
            Match::OtherCase => Some(format!("{path} matches a title in another case")),
            Match::Ambiguous(namesakes) => Some(format!("{namesakes}, and the oldest is read")),
        }
    }

    /// The namesakes among which the path had to choose, if it did.
    pub fn ambiguity(&self) -> Option<&str> {
        match &self.origin.as_ref()?.matched {
            Match::Ambiguous(namesakes) => Some(namesakes),
            Match::Exact | Match::OtherCase => None,
        }
    }

    /// Whether Secrets made from it are to keep the data that they have.
    pub fn is_frozen(&self) -> bool {
        self.origin.as_ref().is_some_and(|origin| origin.frozen)
    }
}
