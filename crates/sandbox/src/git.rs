//! Real Git on loopback: `git http-backend` behind a shim that checks credentials.

mod access;
mod backend;
mod counts;
mod files;
mod hold;
mod person;
mod program;
mod repository;
mod shim;
mod ssh;
#[cfg(test)]
mod tests;

use std::fmt;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::access::Access;
pub use self::counts::Counts;
pub use self::files::{Change, File, Mode};
pub use self::hold::Hold;
use self::program::Git;
pub use self::repository::GitRepository;
use self::shim::State;
pub use self::ssh::SshAccess;
use crate::listener::Listener;
use crate::pki::Authority;
use crate::{Folder, Port};

const AUTHORITY_FILE: &str = "ca.crt";

/// Reads the name and password from variables, so that neither needs quoting.
const CREDENTIAL_HELPER: &str =
    r#"!printf 'username=%s\npassword=%s\n' "$GIT_AUTHOR_NAME" "$SANDBOX_GIT_PASSWORD"; :"#;

/// A Git server for HTTP or HTTPS, which stops when it is dropped.
pub struct GitServer {
    listener: Mutex<Option<Listener>>,
    state: Arc<State>,
    git: Arc<Git>,
    url: String,
    authority: Option<Authority>,
    port: Port,
}

impl GitServer {
    /// Starts a server for plain HTTP, with no repositories.
    pub fn start() -> Result<Self> {
        Self::start_with(None)
    }

    /// Starts a server for HTTPS, with a certificate authority of its own.
    pub fn start_tls() -> Result<Self> {
        Self::start_with(Some(Authority::new()?))
    }

    fn start_with(authority: Option<Authority>) -> Result<Self> {
        let (folder, port) = (Folder::new("git")?, Port::reserve()?);
        if let Some(authority) = &authority {
            folder.write(AUTHORITY_FILE, authority.pem())?;
        }
        let tls = authority.as_ref().map(|authority| authority.acceptor(&[])).transpose()?;
        let scheme = if tls.is_some() { "https" } else { "http" };
        let state = State { repositories: Mutex::default(), paused: watch::Sender::default(), tls };
        let server = Self {
            listener: Mutex::default(),
            state: Arc::new(state),
            git: Arc::new(Git::find(folder)?),
            url: format!("{scheme}://{}", port.address()),
            authority,
            port,
        };
        server.restart()?;
        Ok(server)
    }

    /// The base URL, with no slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The certificate authority in PEM, if the server has TLS.
    pub fn ca_pem(&self) -> Option<&str> {
        self.authority.as_ref().map(Authority::pem)
    }

    /// Creates a repository whose `main` has one commit, with a `README.md`. It has no users yet.
    pub fn create(&self, name: &str) -> Result<GitRepository> {
        let repository = self.create_empty(name)?;
        let readme = Change::write("README.md", format!("# {name}\n"));
        repository.commit("main", None, "Start the repository", &[readme])?;
        Ok(repository)
    }

    /// Creates a repository with no commits and no users.
    pub fn create_empty(&self, name: &str) -> Result<GitRepository> {
        self.add(name, |_| Ok(()))
    }

    /// Creates a repository from a tar that holds `.git/`. Its default branch becomes `main`.
    pub fn import(&self, name: &str, tar: &Path) -> Result<GitRepository> {
        self.add(name, |path| {
            let unpacked = tempfile::tempdir_in(self.git.home())?;
            fs::File::open(tar)
                .and_then(|file| tar::Archive::new(file).unpack(&unpacked))
                .and_then(|()| fs::rename(unpacked.path().join(".git"), path))
                .with_context(|| format!("cannot take .git/ out of {}", tar.display()))
        })
    }

    fn add(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<GitRepository> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            name.split('/').all(|part| !matches!(part, "" | "." | "..") && part.chars().all(plain)),
            "{name:?} cannot name a repository; use letters, digits and -_. between slashes"
        );
        let path = self.git.home().join(format!("{name}.git"));
        ensure!(!path.exists(), "the repository {name} exists; choose another name");
        fs::create_dir_all(&path)?;
        fill(&path)?;
        let url = format!("{}/{name}.git", self.url);
        let repository = GitRepository::init(self.git.clone(), path, url)?;
        self.state.repositories.lock().insert(name.to_owned(), repository.clone());
        Ok(repository)
    }

    /// The variables with which a child process uses this server as `user`, and reads no system or
    /// global Git configuration. They include `PATH`. Commits are by `user <user@example.com>`.
    pub fn environment(&self, user: &str, password: &str) -> Vec<(String, String)> {
        let mut variables = self.git.environment(user);
        let mut set = |name: &str, value: &str| variables.push((name.to_owned(), value.to_owned()));
        set("GIT_CONFIG_COUNT", "1");
        set("GIT_CONFIG_KEY_0", &format!("credential.{}.helper", self.url));
        set("GIT_CONFIG_VALUE_0", CREDENTIAL_HELPER);
        set("SANDBOX_GIT_PASSWORD", password);
        if self.authority.is_some() {
            set("GIT_SSL_CAINFO", &self.git.home().join(AUTHORITY_FILE).to_string_lossy());
        }
        variables
    }

    /// Cuts every connection and refuses new ones.
    pub fn stop(&self) {
        *self.listener.lock() = None;
    }

    /// Starts the server afresh, with the same port, repositories and certificate.
    pub fn restart(&self) -> Result<()> {
        self.stop();
        let state = self.state.clone();
        let serve = move |stream| shim::serve(stream, state.clone());
        *self.listener.lock() = Some(Listener::start("git", self.port.address(), serve)?);
        Ok(())
    }

    /// Goes on accepting connections, but answers no new request.
    pub fn pause(&self) {
        self.state.paused.send_replace(true);
    }

    /// Undoes [`pause`](Self::pause). Clients that still wait get their usual answer.
    pub fn resume(&self) {
        self.state.paused.send_replace(false);
    }
}

impl fmt::Debug for GitServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GitServer").field("url", &self.url).finish_non_exhaustive()
    }
}
