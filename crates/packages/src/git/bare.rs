//! A private bare clone, and the calls to its server.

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

use super::failure;
use super::identity::GitIdentity;
use super::refs::{Oid, PushError, RefUpdate, Refs, parse_refs};
use super::scratch::Scratch;

const LISTING_DEADLINE: Duration = Duration::from_secs(20);
const TRANSFER_DEADLINE: Duration = Duration::from_secs(300);
const OUTPUT_LIMIT: usize = 32 << 20;

/// Each fetch and push leaves a pack. Starting afresh is the only housekeeping that is safe while
/// others read.
const MOST_PACKS: u32 = 256;

/// Git's memory is the pod's too, so it streams large files and starts no thread for each of the
/// node's cores.
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nbare = true\nfsync = none\n\
    bigFileThreshold = 4m\nhooksPath = /dev/null\n[pack]\nthreads = 2\n\
    [gc]\nauto = 0\n[maintenance]\nauto = false\n[fetch]\nunpackLimit = 1\n\
    [fastimport]\nunpackLimit = 0\n[push]\nfollowTags = false\n";

/// What one identity has fetched from one address. No other identity ever reads it.
pub struct BareClone {
    pub address: GitAddress,
    identity: GitIdentity,
    folder: TempDir,
    refs: Mutex<Option<Arc<Refs>>>,
    /// Locked while talking to the server, so that `refs` never goes back in time.
    server_lock: tokio::sync::Mutex<()>,
    packs: AtomicU32,
}

impl BareClone {
    /// An empty clone.
    pub fn new(
        scratch: &Scratch,
        address: GitAddress,
        identity: GitIdentity,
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
        let (refs, server_lock, packs) = Default::default();
        Ok(Self { address, identity, folder, refs, server_lock, packs })
    }

    /// The server's refs when it was last asked. All of their objects are here.
    pub fn refs(&self) -> Arc<Refs> {
        self.refs.lock().clone().unwrap_or_default()
    }

    /// Whether it has so many packs that a new clone should replace it.
    pub fn needs_replacing(&self) -> bool {
        self.packs.load(Ordering::Relaxed) > MOST_PACKS
    }

    /// Lists the server's refs, and fetches if they are not the known ones.
    pub async fn refresh(&self) -> Result<Arc<Refs>, Problem> {
        let _guard = self.server_lock.lock().await;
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
    pub async fn push(&self, updates: &[RefUpdate]) -> Result<(), PushError> {
        let _guard = self.server_lock.lock().await;
        let or_none = |oid: &Option<Oid>| oid.clone().unwrap_or_default();
        let leases = updates.iter().map(|update| {
            format!("--force-with-lease={}:{}", update.reference, or_none(&update.old))
        });
        let specs =
            updates.iter().map(|update| format!("{}:{}", or_none(&update.new), update.reference));
        let words: Vec<_> = leases.chain([self.address.to_string()]).chain(specs).collect();
        let options = ["push", "--atomic", "--porcelain"].into_iter();
        let arguments: Vec<_> = options.chain(words.iter().map(String::as_str)).collect();

        self.packs.fetch_add(1, Ordering::Relaxed);
        let ended = self.remote(&arguments, TRANSFER_DEADLINE).await.map_err(PushError::Failed)?;
        if let Some(refusal) = failure::refusal(&String::from_utf8_lossy(&ended.stdout)) {
            let now = self.fetch().await.map_err(PushError::Failed)?;
            let moved =
                updates.iter().any(|update| now.get(&update.reference) != update.old.as_ref());
            return Err(if moved { PushError::Raced } else { PushError::Refused(refusal) });
        }
        self.succeeded(ended).map_err(PushError::Failed)?;
        let mut known = self.refs.lock();
        let refs = Arc::make_mut(known.get_or_insert_default());
        for RefUpdate { reference, new, .. } in updates.iter().cloned() {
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
            return Err(failure::local(std::io::Error::other(ended.stderr_text())));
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
        let _permit =
            self.identity.connect(&mut command, &self.address, self.folder.path()).await?;
        self.run(command.args(arguments), deadline).await
    }

    async fn run(&self, command: &mut Command, deadline: Duration) -> Result<Ended, Problem> {
        let deadline = self.identity.extend_deadline(deadline);
        let running = self.identity.start(command).map_err(failure::local)?;
        let ended = running.finish(b"", OUTPUT_LIMIT, deadline).await;
        ended.map_err(|unfinished| match unfinished.error.kind() {
            ErrorKind::TimedOut => failure::silent(),
            ErrorKind::FileTooLarge => {
                Problem::new(Reason::LimitExceeded, "Git's reply is over the limit of 32 MiB")
            }
            _ => failure::local(unfinished.error),
        })
    }

    pub(super) fn command(&self) -> Command {
        let mut command = self.identity.command();
        command.env("GIT_DIR", self.folder.path());
        command
    }

    fn succeeded(&self, ended: Ended) -> Result<String, Problem> {
        match self.identity {
            _ if ended.status.success() => Ok(String::from_utf8_lossy(&ended.stdout).into_owned()),
            GitIdentity::Caller => Err(failure::unavailable(ended.stderr_text())),
            GitIdentity::Operator { .. } => Err(failure::explain(&ended.stderr_text())),
        }
    }
}
