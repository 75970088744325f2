//! The Git server, and the client that the floor and the script use.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use lanyard_sandbox::git::{Access, Counts};
use lanyard_sandbox::{Folder, GitRepository, GitServer};

/// Who may push to every repository.
pub const USER: &str = "bench";

/// A server that demands a password, and a folder for clones.
pub struct Remote {
    /// The password of [`USER`].
    pub password: String,
    /// The commands' working directory.
    pub folder: Folder,
    server: GitServer,
}

impl Remote {
    /// Starts the server, with no repositories.
    pub fn start() -> Result<Self> {
        let password = crate::example::password();
        Ok(Self { password, folder: Folder::new("clones")?, server: GitServer::start()? })
    }

    /// Creates a repository with one commit.
    pub fn create(&self, name: &str) -> Result<GitRepository> {
        let repository = self.server.create(name)?;
        repository.set_user(USER, &self.password, Access::ReadWrite);
        Ok(repository)
    }

    /// Runs `program` to its end. Its Git sends the password unasked, as the operator's does, and
    /// like that one neither syncs to disk nor keeps house.
    pub fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        let login = BASE64_STANDARD.encode(format!("{USER}:{}", self.password));
        let header = format!("Authorization: Basic {login}");
        let settings =
            [("http.extraHeader", &*header), ("core.fsync", "none"), ("maintenance.auto", "false")];
        let mut command = self.folder.command(program);
        command.args(args).current_dir(self.folder.path());
        command.envs(self.server.environment(USER, &self.password));
        command.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.into_iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key);
            command.env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let output = command.output().with_context(|| format!("cannot run {program}"))?;
        let words = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program} failed: {words}");
        Ok(())
    }
}

/// The requests to all of `repositories` since the last call.
pub fn take_counts<'a>(repositories: impl IntoIterator<Item = &'a GitRepository>) -> Counts {
    let each = repositories.into_iter().map(GitRepository::take_counts);
    each.fold(Counts::default(), |sum, counts| Counts {
        listings: sum.listings + counts.listings,
        fetches: sum.fetches + counts.fetches,
        pushes: sum.pushes + counts.pushes,
        requests: sum.requests + counts.requests,
    })
}
