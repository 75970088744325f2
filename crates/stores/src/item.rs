//! What is read from a store.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::value::Value;

/// How far the clocks of one store's servers may differ.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);

/// Names an item in a store, or a folder of items.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemRef {
    /// The path as the tenant wrote it. Each provider has its own syntax.
    pub path: String,
    lookup: Lookup,
}

/// What is wanted at a path.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Lookup {
    Latest,
    Version(Version),
    Folder,
}

impl ItemRef {
    /// The latest version of the item at `path`.
    pub fn latest(path: impl Into<String>) -> Self {
        Self { path: path.into(), lookup: Lookup::Latest }
    }

    /// One version of the item at `path`.
    pub fn at(path: impl Into<String>, version: Version) -> Self {
        Self { path: path.into(), lookup: Lookup::Version(version) }
    }

    /// The list of all items below `path`.
    pub fn folder(path: impl Into<String>) -> Self {
        Self { path: path.into(), lookup: Lookup::Folder }
    }

    /// The version that is wanted, unless that is the latest.
    pub fn version(&self) -> Option<&Version> {
        if let Lookup::Version(version) = &self.lookup { Some(version) } else { None }
    }

    /// Whether it names a folder, which is listed and not read.
    pub fn is_folder(&self) -> bool {
        self.lookup == Lookup::Folder
    }
}

/// A version of an item in its store's own terms, such as a number, an ID or an alias.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    /// One string or blob with no name, as a cloud keeps it.
    Single(Value),
}

/// What a store says about an item, besides its content. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// A path that names this item and no other, if the store allows several spellings.
    pub canonical_path: Option<String>,
    /// Set only if the item's content cannot change while this stays the same.
    pub version: Option<Version>,
    /// Where this version stands among the item's others, if the store says.
    pub sequence: Option<Sequence>,
    /// The item's owner has marked it, in the store, so that Secrets keep the data that they have.
    pub frozen: bool,
    /// How well the requested path names the item.
    pub matched: PathMatch,
    /// What status should say of an item that is served nonetheless, such as that it has expired.
    pub warning: Option<String>,
}

impl Metadata {
    /// Whether this is an earlier version of the item than `other`, such as a lagging replica serves.
    pub fn is_older_than(&self, other: &Self) -> bool {
        self.canonical_path == other.canonical_path
            && self.sequence.zip(other.sequence).is_some_and(|(this, other)| this.precedes(other))
    }
}

/// A version's place in the history of its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence {
    /// Grows with each version.
    pub number: u64,
    /// When the version was written. A store whose numbers start again after a purge must give it.
    pub written: Option<Timestamp>,
}

impl Sequence {
    fn precedes(self, other: Self) -> bool {
        match self.written.zip(other.written) {
            None => self.number < other.number,
            Some((this, that)) if self.number <= other.number => this < that,
            // A higher number is from before a purge, unless two clocks can explain its time.
            Some((this, that)) => that.duration_since(this) > CLOCK_SKEW,
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn version(number: u64, second: Option<i64>) -> Metadata {
        let written = second.map(|second| Timestamp::from_second(second).unwrap());
        Metadata { sequence: Some(Sequence { number, written }), ..Metadata::default() }
    }

    #[test]
    fn a_version_is_older_only_if_nothing_else_explains_it() {
        let held = version(5, Some(1000));
        let of_another_item = Metadata { canonical_path: Some("b".into()), ..version(4, None) };
        let cases = [
            ("from a lagging replica", version(4, Some(900)), true),
            ("with no time", version(4, None), true),
            ("of the same number, from before a purge", version(5, Some(900)), true),
            ("of a higher number, from before a purge", version(9, Some(100)), true),
            ("the same", version(5, Some(1000)), false),
            ("the next", version(6, Some(1100)), false),
            ("the next, by a slow clock", version(6, Some(990)), false),
            ("written after a purge", version(1, Some(1100)), false),
            ("of another item with that name", of_another_item, false),
            ("from a store with no versions", Metadata::default(), false),
        ];
        for (case, reply, is_older) in cases {
            assert_eq!(reply.is_older_than(&held), is_older, "{case}");
        }
    }
}
