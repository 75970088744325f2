//! What reading and writing a file share.

use crate::key::Key;
use crate::resource::Selector;

pub(super) const API_VERSION: &str = "apiserver.config.k8s.io/v1";
pub(super) const KIND: &str = "EncryptionConfiguration";

/// One item of a file's `resources`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// What it applies to.
    pub selectors: Vec<Selector>,
    /// The keys of all its providers, in order.
    pub keys: Vec<Key>,
}

/// Which files are accepted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rules {
    /// For a new goal. What an API server would accept, but is probably a mistake, is refused.
    Strict,
    /// For a file that may be in force. What an API server accepts is accepted, unless stored
    /// values could not be matched to their keys, or that server might read the text differently.
    Lenient,
}
