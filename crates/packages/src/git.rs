//! The `git` program, on a private bare clone.
//!
//! A round of work costs a fixed number of processes however many packages it touches: one to list
//! or fetch, one to read objects, one to write commits, and one to push.

mod failure;
mod identity;
mod import;
mod objects;
mod pipe;
mod scratch;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use lanyard_net::GitAddress;
use lanyard_runtime::child::Ended;
use lanyard_runtime::{Problem, Reason};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::process::Command;

pub use self::identity::{Credential, Identity, Login};
pub use self::import::{Author, Commit, Content, Import};
pub use self::objects::Objects;
pub use self::scratch::Scratch;

const LISTING_DEADLINE: Duration = Duration::from_secs(20);
const TRANSFER_DEADLINE: Duration = Duration::from_secs(300);
const OUTPUT_LIMIT: u64 = 32 << 20;

/// Each fetch and push leaves a pack. Starting afresh is the only housekeeping that is safe while
/// others read.
const MOST_PACKS: u32 = 256;

/// Git's memory is the pod's too, so it streams large files and starts no thread for each of the
/// node's cores.
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nbare = true\nfsync = none\n\
    bigFileThreshold = 4m\nhooksPath = /dev/null\n[pack]\nthreads = 2\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n[fetch]\nunpackLimit = 1\n\
    [fastimport]\nunpackLimit = 0\n[push]\nfollowTags = false\n";

/// An object's ID, in hexadecimal.
pub type Oid = String;

/// The commit of each branch and tag, by its full name.
pub type Refs = BTreeMap<String, Oid>;

/// A change to one ref. `None` stands for a ref that does not exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub reference: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

/// Why a push changed nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Unpushed {
    /// Somebody moved one of the refs first. The clone knows of it now.
    Raced,
    /// The server refuses one of the refs.
    Refused(Problem),
    /// The push did not get that far, or its answer was lost.
    Failed(Problem),
}

/// What one identity has fetched from one address. No other identity ever reads it.
pub struct Bare {
    pub address: GitAddress,
    identity: Identity,
    folder: TempDir,
    refs: Mutex<Option<Arc<Refs>>>,
    /// Held while talking to the server, so that `refs` never goes back in time.
    turn: tokio::sync::Mutex<()>,
    packs: AtomicU32,
}

impl Bare {
    /// An empty clone.
    pub fn new(
        scratch: &Scratch,
        address: GitAddress,
        identity: Identity,
    ) -> Result<Self, Problem> {
        let make = || {
            let folder = scratch.folder()?;
            for name in ["objects", "refs"] {
                std::fs::create_dir(folder.path().join(name))?;
            }
            std::fs::write(folder.path().join("HEAD"), "ref: refs/lanyard/none\n")?;
            std::fs::write(folder.path().join("config"), CONFIG)?;
            identity.write_files(folder.path()).map(|()| folder)
        };
        let folder = make().map_err(failure::local)?;
        let (refs, turn, packs) = Default::default();
        Ok(Self { address, identity, folder, refs, turn, packs })
    }

    /// The server's refs when it was last asked. All of their objects are here.
    pub fn refs(&self) -> Arc<Refs> {
        self.refs.lock().clone().unwrap_or_default()
    }

    /// Whether it is time to replace it.
    pub fn is_worn(&self) -> bool {
        self.packs.load(Ordering::Relaxed) > MOST_PACKS
    }

    /// Lists the server's refs, and fetches if they are not the known ones.
    pub async fn refresh(&self) -> Result<Arc<Refs>, Problem> {
        let _turn = self.turn.lock().await;
        let (known, address) = (self.refs.lock().clone(), self.address.to_string());
        if let Some(known) = known {
            let listed = self
                .remote(&["ls-remote", "--heads", "--tags", &address], LISTING_DEADLINE)
                .await?;
            if parse_refs(&self.succeeded(listed)?) == *known {
                return Ok(known);
            }
        }
        self.fetch().await
    }

    /// Makes all of `updates` or none, and none unless each ref is as expected.
    pub async fn push(&self, updates: &[Update]) -> Result<(), Unpushed> {
        let _turn = self.turn.lock().await;
        let or_none = |oid: &Option<Oid>| oid.clone().unwrap_or_default();
        let leases = updates
            .iter()
            .map(|it| format!("--force-with-lease={}:{}", it.reference, or_none(&it.old)));
        let specs = updates.iter().map(|it| format!("{}:{}", or_none(&it.new), it.reference));
        let words: Vec<_> = leases.chain([self.address.to_string()]).chain(specs).collect();
        let options = ["push", "--atomic", "--porcelain"].into_iter();
        let arguments: Vec<_> = options.chain(words.iter().map(String::as_str)).collect();

        self.packs.fetch_add(1, Ordering::Relaxed);
        let ended = self.remote(&arguments, TRANSFER_DEADLINE).await.map_err(Unpushed::Failed)?;
        if let Some(refusal) = failure::refusal(&String::from_utf8_lossy(&ended.stdout)) {
            let now = self.fetch().await.map_err(Unpushed::Failed)?;
            let moved = updates.iter().any(|it| now.get(&it.reference) != it.old.as_ref());
            return Err(if moved { Unpushed::Raced } else { Unpushed::Refused(refusal) });
        }
        self.succeeded(ended).map_err(Unpushed::Failed)?;
        let mut known = self.refs.lock();
        let refs = Arc::make_mut(known.get_or_insert_default());
        for Update { reference, new, .. } in updates.iter().cloned() {
            _ = match new {
                Some(new) => refs.insert(reference, new),
                None => refs.remove(&reference),
            };
        }
        Ok(())
    }

    /// What a command that needs no server prints. Git uses exit status 1 for "nothing".
    pub async fn local(&self, arguments: &[&str]) -> Result<String, Problem> {
        let ended = self.run(self.command().args(arguments), TRANSFER_DEADLINE).await?;
        if !matches!(ended.status.code(), Some(0 | 1)) {
            return Err(failure::local(std::io::Error::other(ended.stderr)));
        }
        Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
    }

    async fn fetch(&self) -> Result<Arc<Refs>, Problem> {
        let address = self.address.to_string();
        let options =
            ["fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", &address];
        let specs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
        self.packs.fetch_add(1, Ordering::Relaxed);
        let fetched = self.remote(&[&options[..], &specs].concat(), TRANSFER_DEADLINE).await;
        // A fetch that was killed may leave a lock behind.
        self.succeeded(
            fetched.inspect_err(|_| self.packs.store(MOST_PACKS + 1, Ordering::Relaxed))?,
        )?;
        let refs = Arc::new(parse_refs(&self.local(&["show-ref", "--dereference"]).await?));
        *self.refs.lock() = Some(refs.clone());
        Ok(refs)
    }

    async fn remote(&self, arguments: &[&str], deadline: Duration) -> Result<Ended, Problem> {
        let mut command = self.command();
        let _place = self.identity.connect(&mut command, &self.address, self.folder.path()).await?;
        self.run(command.args(arguments), deadline).await
    }

    async fn run(&self, command: &mut Command, deadline: Duration) -> Result<Ended, Problem> {
        let deadline = self.identity.patience(deadline);
        let running = self.identity.start(command).map_err(failure::local)?;
        running.finish(b"", OUTPUT_LIMIT, deadline).await.map_err(|error| match error.kind() {
            ErrorKind::TimedOut => failure::silent(),
            ErrorKind::FileTooLarge => {
                Problem::new(Reason::LimitExceeded, "Git's reply is over the limit of 32 MiB")
            }
            _ => failure::local(error),
        })
    }

    fn command(&self) -> Command {
        let mut command = self.identity.command();
        command.env("GIT_DIR", self.folder.path());
        command
    }

    fn succeeded(&self, ended: Ended) -> Result<String, Problem> {
        match self.identity {
            _ if ended.status.success() => Ok(String::from_utf8_lossy(&ended.stdout).into_owned()),
            Identity::Caller => Err(Problem::new(Reason::RepositoryUnavailable, ended.stderr)),
            Identity::Operator { .. } => Err(failure::explain(&ended.stderr)),
        }
    }
}

/// The branches and tags in a listing. An annotated tag's line is followed by that of its commit.
fn parse_refs(listing: &str) -> Refs {
    let lines = listing.lines().filter_map(|line| line.split_once([' ', '\t']));
    let kept =
        lines.filter(|(_, name)| name.starts_with("refs/heads/") || name.starts_with("refs/tags/"));
    kept.map(|(oid, name)| (name.trim_end_matches("^{}").to_owned(), oid.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotated_tag_stands_for_its_commit() {
        let listing =
            "a\trefs/heads/main\nb refs/lanyard/work\nc\trefs/tags/p/v1\nd\trefs/tags/p/v1^{}\n";
        let expected = [("refs/heads/main", "a"), ("refs/tags/p/v1", "d")];
        assert_eq!(
            parse_refs(listing),
            expected.map(|(name, oid)| (name.into(), oid.into())).into()
        );
    }
}
