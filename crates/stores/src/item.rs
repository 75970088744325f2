//! What is read from a store.

use std::collections::BTreeMap;
use std::fmt;

use crate::value::Value;

/// Names an item in a store.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ItemRef {
    /// The path as the tenant wrote it. Each provider has its own syntax.
    pub path: String,
    /// `None` for the latest.
    pub version: Option<Version>,
}

impl ItemRef {
    /// The latest version of the item at `path`.
    pub fn latest(path: impl Into<String>) -> Self {
        Self { path: path.into(), version: None }
    }
}

/// A version of an item in its store's own terms, such as a number, an ID or an alias.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Version(pub String);

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self(number.to_string())
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An item as its store holds it. Nothing in it has been adapted to a Kubernetes Secret.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// The whole payload, if the store keeps an item as one document or string.
    pub raw: Option<Value>,
    /// The values, under the names that the store has for them.
    pub fields: Fields,
    /// What the store says about the item.
    pub metadata: Metadata,
}

/// The named values of an item.
#[derive(Clone, Debug, PartialEq)]
pub enum Fields {
    /// Each name occurs once, and none takes precedence. An empty value is a value.
    Unique(BTreeMap<String, Value>),
    /// A form, in which names may repeat and a later entry takes precedence. `None` is a field that
    /// was left blank.
    Ranked(Vec<(String, Option<Value>)>),
}

/// What a store says about an item, besides its content. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// A path that names this item and no other, if the store allows several spellings.
    pub canonical_path: Option<String>,
    /// Set only if the item's content cannot change while this stays the same.
    pub version: Option<Version>,
    /// The item's owner has marked it, in the store, so that Secrets keep the data that they have.
    pub frozen: bool,
    /// How well the requested path names the item.
    pub matched: PathMatch,
}

/// How well a path names the item that it led to.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum PathMatch {
    /// The path names this item alone, as it is spelled.
    #[default]
    Exact,
    /// The item's name is in another case.
    OtherCase,
    /// Several folders or items have the name, and the oldest was taken. The text gives their IDs.
    Ambiguous(String),
}
