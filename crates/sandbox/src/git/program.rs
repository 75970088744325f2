//! The machine's `git`, kept from the caller's configuration.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};

use crate::Folder;

/// Whom the sandbox's own commits are by.
pub(super) const PERSON: &str = "person";

/// Git's programs, and the folder that is their home and holds the repositories.
#[derive(Debug)]
pub(super) struct Git {
    folder: Folder,
    programs: PathBuf,
    search_path: String,
}

impl Git {
    pub(super) fn find(folder: Folder) -> Result<Self> {
        let search_path = env::var("PATH").context("PATH is not set; set it so that it has git")?;
        let mut command = folder.command("git");
        command.env("PATH", &search_path).arg("--exec-path");
        let programs = String::from_utf8(run(command, &[])?)?.trim_end().into();
        Ok(Self { folder, programs, search_path })
    }

    pub(super) fn home(&self) -> &Path {
        self.folder.path()
    }

    /// Variables that give Git an identity and no configuration.
    pub(super) fn environment(&self, user: &str) -> Vec<(String, String)> {
        let email = email(user);
        let variables = [
            ("PATH", self.search_path.as_str()),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_AUTHOR_NAME", user),
            ("GIT_AUTHOR_EMAIL", &email),
            ("GIT_COMMITTER_NAME", user),
            ("GIT_COMMITTER_EMAIL", &email),
        ];
        variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    /// A command for one of Git's own programs. The full path spares a search and a fork.
    pub(super) fn command(&self, program: &str) -> Command {
        let mut command = self.folder.command(self.programs.join(program));
        command.envs(self.environment(PERSON));
        command
    }
}

pub(super) fn email(user: &str) -> String {
    format!("{user}@example.com")
}

/// Runs `command` on `input`, and returns its output if it succeeds.
pub(super) fn run(mut command: Command, input: &[u8]) -> Result<Vec<u8>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git; install it")?;
    let stdin = child.stdin.take().filter(|_| !input.is_empty());
    let output = thread::scope(|scope| {
        if let Some(mut stdin) = stdin {
            // Git may fill its output before it has read all of its input.
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output()
    })?;
    ensure!(
        output.status.success(),
        "git {:?} failed: {}",
        command.get_args().collect::<Vec<_>>(),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(output.stdout)
}
