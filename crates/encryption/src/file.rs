//! The EncryptionConfiguration file. One that a host has is judged as an API server judges it, and
//! a new one more strictly.

mod entry;
mod read;
mod selector;
#[cfg(test)]
mod tests;
mod traces;
mod write;

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use lanyard_document::Document;
use zeroize::Zeroizing;

pub use self::entry::Entry;
use self::entry::Rules;
pub use self::selector::SelectorError;
pub(crate) use self::traces::has_other_keys;
use crate::key::Key;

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
    /// Reads a new goal. Text that an API server might read differently is refused.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileError> {
        Self::from_document(&Document::parse(bytes)?, Rules::Strict)
    }

    /// Reads a file that is or was in force, and that other tools may have written.
    pub fn parse_installed(bytes: &[u8]) -> Result<Self, FileError> {
        Self::from_document(&Document::parse_installed(bytes)?, Rules::Lenient)
    }

    /// Writes a file. The same entries always give the same text.
    pub fn new(entries: Vec<Entry>) -> Result<Self, FileError> {
        // Leniently, since the entries may carry over keys of a file in force.
        let written = Self::parse_installed(write::yaml(&entries).as_bytes())
            .map_err(|FileError(error)| error.without_position())?;
        let mut plugins = BTreeSet::new();
        let mut keys = entries.iter().flat_map(|entry| &entry.keys);
        if keys.any(|key| matches!(key, Key::Kms(kms) if !plugins.insert(&kms.name))) {
            return Err(lanyard_document::Error::new(read::REPEATED_PLUGIN).into());
        }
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

    /// Refuses a file that [`parse`](Self::parse) would.
    pub(crate) fn require_strict(&self) -> Result<(), FileError> {
        Self::parse(self.text.as_bytes()).map(drop)
    }

    /// [`parse_installed`](Self::parse_installed), for a file on this machine.
    pub(crate) fn read_installed(path: &Path) -> Result<Self, FileError> {
        Self::parse_installed(lanyard_document::read_text(path)?.as_bytes())
    }

    fn from_document(document: &Document, rules: Rules) -> Result<Self, FileError> {
        document.check_portable()?;
        Ok(Self {
            entries: read::entries(document, rules)?,
            text: document.text().to_owned().into(),
        })
    }
}

impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Configuration").field("entries", &self.entries).finish_non_exhaustive()
    }
}
