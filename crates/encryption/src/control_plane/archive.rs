//! Every file that the hosts have had, and so every retired key.

use std::collections::BTreeMap;

use zeroize::Zeroizing;

use super::ledger::Hash;
use crate::file::{Configuration, FileError};

/// Files by the hash of their bytes.
#[derive(Default)]
pub struct Archive {
    pub files: BTreeMap<Hash, Configuration>,
    /// Those that cannot be parsed. An API server may have used them, so they are kept too.
    pub unparsed: BTreeMap<Hash, Unparsed>,
}

/// A file as it is, and why it cannot be parsed.
pub struct Unparsed {
    pub bytes: Zeroizing<Vec<u8>>,
    pub why: FileError,
}

impl Archive {
    pub fn add(&mut self, file: &Configuration) {
        self.files.insert(Hash::of_file(file), file.clone());
    }

    /// Adds a file, whether or not it can be parsed.
    pub fn add_bytes(&mut self, bytes: &[u8]) {
        let hash = Hash::of(bytes);
        match Configuration::parse_installed(bytes) {
            Ok(file) => _ = self.files.insert(hash, file),
            Err(why) => {
                self.unparsed.insert(hash, Unparsed { bytes: bytes.to_vec().into(), why });
            }
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.unparsed.extend(other.unparsed);
    }

    pub fn contains(&self, hash: &Hash) -> bool {
        self.files.contains_key(hash) || self.unparsed.contains_key(hash)
    }

    /// The bytes of every file.
    pub fn contents(&self) -> impl Iterator<Item = (&Hash, &[u8])> {
        let files = self.files.iter().map(|(hash, file)| (hash, file.text().as_bytes()));
        files.chain(self.unparsed.iter().map(|(hash, file)| (hash, &file.bytes[..])))
    }
}
