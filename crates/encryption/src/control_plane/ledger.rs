//! What Lanyard keeps on a host, in the folder `<file>.lanyard` beside the file. KubeOne empties
//! the folder of its file, so there the archive is in `<folder>.lanyard`.
//!
//! The records hold intent and history. Which phase a cluster is in is never read from them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use lanyard_runtime::digest::Digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::file::Configuration;
use crate::goal::Verb;
use crate::hosts::KubeOne;
use crate::shell::{Expect, Lock, Shell};

const ARCHIVE: &str = "archive";
const OPERATION: &str = "operation.json";
const PUSH: &str = "push.json";

/// The SHA-256 of a file's exact bytes, in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Hash(pub String);

/// The last command that set a goal. Every host gets the same record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// Rises with each goal.
    pub serial: u64,
    pub verb: Verb,
    /// The goal, which is in the archive before this names it.
    pub goal: Hash,
    /// Present once the goal is reached.
    pub proof: Option<Proof>,
    /// Whether readers have begun to be dropped since, and are not gone from every server.
    pub pruning: bool,
    /// The hosts that took part.
    pub hosts: Vec<Participant>,
}

/// A host, by what stays the same when another hosts file describes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Participant {
    pub name: String,
    pub hostname: String,
    pub config_file: PathBuf,
}

/// When every value was seen under its writer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proof {
    /// etcd's revision then.
    pub revision: i64,
    /// The files that were in force.
    pub files: Vec<Hash>,
}

/// The last change to one host's files, recorded before it is made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub stage: Stage,
    /// The file that the server is to run with; none if it is to have no file.
    pub wrote: Option<Hash>,
    /// The file that was there, if an earlier push explained it.
    pub replaced: Option<Hash>,
    /// The server as it was, if it answered.
    pub before: Option<ServerBeforePush>,
    /// The static pod as it was, if this changes it.
    pub manifest: Option<String>,
}

/// How far a push has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// The server is being made to load the file, and can still be put back.
    Loading,
    /// The host has had no server so far.
    Joining,
    /// Nothing more is to be done, and nothing may be undone.
    Settled,
}

/// A server before a push. One that reports no hash has loaded the push once this has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ServerBeforePush {
    pub loaded: Option<Hash>,
    pub started: f64,
    pub reloaded: Option<f64>,
}

/// One host's folder.
pub struct Ledger<'a> {
    shell: &'a Shell,
    folder: PathBuf,
    archive: PathBuf,
    /// Where Lanyard 0.1.0 kept the archive, if that is another place.
    former_archive: Option<PathBuf>,
}

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Digest::of(bytes).hex())
    }

    pub fn of_file(file: &Configuration) -> Self {
        Self::of(file.text().as_bytes())
    }
}

impl std::fmt::Display for Hash {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

impl Operation {
    /// The newest of the hosts' records. It is unfinished while any host says so.
    pub fn latest<'a>(records: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        records.into_iter().max_by_key(|record| (record.serial, record.unfinished().is_some()))
    }

    /// The command that has not come to its end.
    pub fn unfinished(&self) -> Option<Verb> {
        if self.proof.is_none() { Some(self.verb) } else { self.pruning.then_some(Verb::Prune) }
    }
}

impl<'a> Ledger<'a> {
    pub fn beside(config_file: &Path, shell: &'a Shell) -> Self {
        let own = |path: &Path| path.with_added_extension("lanyard");
        let folder = own(config_file);
        let (archive, former_archive) = match KubeOne::folder_of(config_file) {
            Some(emptied) => (own(emptied).join(ARCHIVE), Some(folder.join(ARCHIVE))),
            None => (folder.join(ARCHIVE), None),
        };
        Self { shell, folder, archive, former_archive }
    }

    pub async fn lock(&self) -> Result<Option<Lock>> {
        self.shell.lock(&self.folder.join("lock")).await
    }

    pub async fn operation(&self) -> Result<Option<Operation>> {
        self.read(OPERATION).await
    }

    pub async fn set_operation(&self, operation: &Operation) -> Result<()> {
        self.write(OPERATION, operation).await
    }

    pub async fn push(&self) -> Result<Option<Push>> {
        self.read(PUSH).await
    }

    pub async fn set_push(&self, push: &Push) -> Result<()> {
        self.write(PUSH, push).await
    }

    /// Keeps a file for good, under its hash.
    pub async fn archive(&self, bytes: &[u8]) -> Result<()> {
        let hash = Hash::of(bytes);
        if self.archived_in(&self.archive, &hash).await?.is_some() {
            return Ok(());
        }
        self.shell.write(&self.path_of(&hash), bytes, Expect::Anything).await
    }

    /// Keeps a static pod's manifest that is about to be written anew, without its comments.
    pub async fn keep_manifest(&self, bytes: &[u8]) -> Result<()> {
        let path = entry(&self.folder.join("manifests"), &Hash::of(bytes));
        self.shell.write(&path, bytes, Expect::Anything).await
    }

    /// An archived file, if it is there and undamaged.
    pub async fn archived(&self, hash: &Hash) -> Result<Option<Zeroizing<Vec<u8>>>> {
        match (self.archived_in(&self.archive, hash).await?, &self.former_archive) {
            (None, Some(former)) => self.archived_in(former, hash).await,
            (found, _) => Ok(found),
        }
    }

    pub async fn hashes(&self) -> Result<Vec<Hash>> {
        Ok([self.hashes_in(&self.archive).await?, self.unmoved().await?].concat())
    }

    /// The files that are still in the archive's former place.
    pub async fn unmoved(&self) -> Result<Vec<Hash>> {
        let Some(former) = &self.former_archive else { return Ok(Vec::new()) };
        self.hashes_in(former).await
    }

    /// Empties the archive's former place. Each file is durable in the new one before it goes.
    pub async fn move_archive(&self) -> Result<()> {
        let Some(former) = &self.former_archive else { return Ok(()) };
        for hash in self.hashes_in(former).await? {
            let path = entry(former, &hash);
            if let Some(file) = self.shell.read(&path).await? {
                self.archive(&file.bytes).await?;
                self.shell.remove(&path).await?;
            }
        }
        Ok(())
    }

    pub fn path_of(&self, hash: &Hash) -> PathBuf {
        entry(&self.archive, hash)
    }

    async fn archived_in(&self, folder: &Path, hash: &Hash) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let file = self.shell.read(&entry(folder, hash)).await?;
        Ok(file.map(|file| file.bytes).filter(|bytes| Hash::of(bytes) == *hash))
    }

    async fn hashes_in(&self, folder: &Path) -> Result<Vec<Hash>> {
        let names = self.shell.list(folder).await?;
        Ok(names.iter().filter_map(|name| Some(Hash(name.strip_suffix(".yaml")?.into()))).collect())
    }

    async fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.folder.join(name);
        let Some(file) = self.shell.read(&path).await? else { return Ok(None) };
        serde_json::from_slice(&file.bytes).map(Some).with_context(|| {
            let path = path.display();
            format!(
                "{path} is damaged, or from a newer Lanyard; it holds no key, and may be deleted"
            )
        })
    }

    async fn write(&self, name: &str, record: &impl Serialize) -> Result<()> {
        let bytes = serde_json::to_vec_pretty(record)?;
        self.shell.write(&self.folder.join(name), &bytes, Expect::Anything).await
    }
}

fn entry(folder: &Path, hash: &Hash) -> PathBuf {
    folder.join(format!("{}.yaml", hash.0))
}
