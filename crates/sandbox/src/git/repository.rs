//! One bare repository: its users, its faults and its counts.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use anyhow::Result;
use parking_lot::Mutex;

use super::access::Credentials;
use super::hold::{self, Gate};
use super::program::Git;
use super::{Access, Counts, Hold};

/// Without housekeeping, which would go on in the background after a push.
const CONFIG: &str = "[core]
repositoryformatversion = 0
bare = true
[http]
receivepack = true
[receive]
autogc = false
[uploadpack]
allowFilter = true
";

const HOOK: &str = "hooks/update";
const REFUSE: &str = r#"#!/bin/sh
case "$1" in "$(cat refused-prefix)"*)
  echo "$1 is protected" >&2
  exit 1
esac
"#;

/// A repository of a [`GitServer`](super::GitServer). Clones are handles to the same one.
#[derive(Clone)]
pub struct GitRepository {
    pub(super) git: Arc<Git>,
    pub(super) state: Arc<Mutex<State>>,
    path: PathBuf,
    url: String,
}

/// What the shim consults for each request.
#[derive(Default)]
pub(super) struct State {
    pub(super) credentials: Credentials,
    pub(super) counts: Counts,
    pub(super) redirect: Option<String>,
    pub(super) gate: Option<Gate>,
}

impl GitRepository {
    /// Makes `path` a bare repository, keeping any objects and refs that are there.
    pub(super) fn init(git: Arc<Git>, path: PathBuf, url: String) -> Result<Self> {
        for folder in ["hooks", "objects", "refs"] {
            fs::create_dir_all(path.join(folder))?;
        }
        fs::write(path.join("HEAD"), "ref: refs/heads/main\n")?;
        fs::write(path.join("config"), CONFIG)?;
        Ok(Self { git, state: Arc::default(), path, url })
    }

    /// Its URL, which ends in `.git`. The server also knows it without that ending.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The bare repository's folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds a user, or changes the password and access of one.
    pub fn set_user(&self, name: &str, password: &str, access: Access) {
        self.state.lock().credentials.users.insert(name.to_owned(), (password.to_owned(), access));
    }

    /// Adds a bearer token, or changes its access.
    pub fn set_token(&self, token: &str, access: Access) {
        self.state.lock().credentials.tokens.insert(token.to_owned(), access);
    }

    /// Sets whether it can be read with no credential.
    pub fn set_public(&self, public: bool) {
        self.state.lock().credentials.public = public;
    }

    /// The requests so far.
    pub fn counts(&self) -> Counts {
        self.state.lock().counts
    }

    /// Returns the requests so far, and counts from zero again.
    pub fn take_counts(&self) -> Counts {
        mem::take(&mut self.state.lock().counts)
    }

    /// Holds the next push over HTTP or HTTPS. Later ones pass it.
    pub fn hold_next_push(&self) -> Hold {
        let (hold, gate) = hold::pair();
        self.state.lock().gate = Some(gate);
        hold
    }

    /// Installs an `update` hook that refuses each ref whose full name starts with `prefix`.
    pub fn refuse_pushes(&self, prefix: &str) -> Result<()> {
        fs::write(self.path.join("refused-prefix"), prefix)?;
        let hook = self.path.join(HOOK);
        fs::write(&hook, REFUSE)?;
        Ok(fs::set_permissions(hook, Permissions::from_mode(0o755))?)
    }

    /// Answers each request with a redirect to the same endpoint of the repository at `url`.
    pub fn redirect(&self, url: &str) {
        self.state.lock().redirect = Some(url.to_owned());
    }

    /// Undoes [`refuse_pushes`](Self::refuse_pushes) and [`redirect`](Self::redirect).
    pub fn heal(&self) -> Result<()> {
        self.state.lock().redirect = None;
        let hook = self.path.join(HOOK);
        if hook.exists() {
            fs::remove_file(hook)?;
        }
        Ok(())
    }
}

impl fmt::Debug for GitRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GitRepository").field("url", &self.url).finish_non_exhaustive()
    }
}
