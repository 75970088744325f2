//! Resources, and the patterns by which an EncryptionConfiguration names them.

use std::fmt;

/// A kind of stored object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    /// The API group; the core group is the empty string.
    pub group: String,
    /// The name in URLs, such as `secrets`.
    pub plural: String,
}

impl Resource {
    /// The resource `plural` of `group`.
    pub fn new(group: &str, plural: &str) -> Self {
        Self { group: group.to_owned(), plural: plural.to_owned() }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group.as_str() {
            "" => f.write_str(&self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

/// A name in a file's `resources`. Narrower ones sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    /// `plural` or `plural.group`.
    Exact(Resource),
    /// `*.group`, or `*.` for the core group.
    Group(String),
    /// `*.*`.
    All,
}

impl Selector {
    /// Kubernetes' Secrets.
    pub fn secrets() -> Self {
        Self::Exact(Resource::new("", "secrets"))
    }

    /// The next wider selector, which applies where a file does not name this one.
    pub fn wider(&self) -> Option<Self> {
        match self {
            Self::Exact(resource) => Some(Self::Group(resource.group.clone())),
            Self::Group(_) => Some(Self::All),
            Self::All => None,
        }
    }

    /// Whether this names `resource`, or is a wildcard that takes it in.
    pub fn includes(&self, resource: &Resource) -> bool {
        let exact = Self::Exact(resource.clone());
        *self == exact || self.covers(&exact)
    }

    /// Whether this is a wildcard that takes in the narrower `other`.
    pub fn covers(&self, other: &Self) -> bool {
        std::iter::successors(other.wider(), Self::wider).any(|wider| wider == *self)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(resource) => resource.fmt(f),
            Self::Group(group) => write!(f, "*.{group}"),
            Self::All => f.write_str("*.*"),
        }
    }
}
