//! The EncryptionConfiguration file, judged as an API server judges it, or more strictly.

mod duration;
mod read;
mod selector;
#[cfg(test)]
mod tests;
mod write;

use std::fmt;

use lanyard_document::Document;
use zeroize::Zeroizing;

pub use selector::SelectorError;

use crate::key::Key;
use crate::resource::Selector;

const API_VERSION: &str = "apiserver.config.k8s.io/v1";
const KIND: &str = "EncryptionConfiguration";

/// One item of a file's `resources`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// What it applies to.
    pub selectors: Vec<Selector>,
    /// The keys of all its providers, in order.
    pub keys: Vec<Key>,
}

/// A valid file: its text, and what an API server makes of it.
#[derive(Clone)]
pub struct Configuration {
    entries: Vec<Entry>,
    text: Zeroizing<String>,
}

/// Where and why a file is refused. It quotes no value, since a key can be in any field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct FileError(#[from] lanyard_document::Error);

impl Configuration {
    /// Reads a file's bytes. Text that an API server might read differently is refused.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        Self::from_document(&Document::parse(bytes)?)
    }

    /// Writes a file. The same entries always give the same text.
    pub fn new(entries: Vec<Entry>) -> Result<Self, FileError> {
        let written = Self::parse(write::yaml(&entries).as_bytes())
            .map_err(|FileError(error)| error.without_position())?;
        if written.entries != entries {
            let cause = "a resource's plural has a dot or is a wildcard; name its group apart";
            return Err(lanyard_document::Error::new(cause).into());
        }
        Ok(written)
    }

    /// The entries, in the file's order.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// What an API server is given. For a parsed file it is the author's own text, in UTF-8 and
    /// without a byte order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn from_document(document: &Document) -> Result<Self, FileError> {
        document.check_portable()?;
        Ok(Self { entries: read::entries(document)?, text: document.text().to_owned().into() })
    }
}

impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configuration").field("entries", &self.entries).finish_non_exhaustive()
    }
}
