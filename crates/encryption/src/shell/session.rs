//! Logging in to a host, and running scripts there.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use tokio::process::Command;
use tokio::sync::Semaphore;
use zeroize::Zeroizing;

use super::connection::Connection;
use super::script::{self, DEADLINE, Script, operand};
use super::ssh::Ssh;

/// By default sshd allows ten sessions on a connection, and the master and locks take some.
const SESSIONS: usize = 5;

const IDENTIFY: &str = "id -u; uname -n";

/// Says no unless we may read and replace the path.
pub(super) const MAY_WRITE: &str = r#"if [ -e "$1" ]; then [ -r "$1" ] && [ -w "$1" ] || exit $no; fi
folder=$1
until [ -d "$folder/" ] || [ "$folder" = "${folder%/*}" ]; do folder=${folder%/*}; done
[ -w "$folder/" ] && [ -x "$folder/" ] || exit $no"#;

/// When a user other than root acts through `sudo`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// Never.
    Never,
    /// Always.
    Always,
    /// If the user cannot read and write this path, or write its nearest existing folder.
    IfNeededFor(PathBuf),
}

/// A way to act on one host.
#[derive(Debug)]
pub struct Shell {
    pub(super) connection: Option<Arc<Connection>>,
    /// What errors call the host.
    pub(super) name: String,
    hostname: String,
    sudo: bool,
    sessions: Semaphore,
}

impl Shell {
    /// Connects to a host, or with no `ssh` to this machine.
    pub async fn open(ssh: Option<&Ssh>, privilege: Privilege) -> Result<Self> {
        let (connection, name) = match ssh {
            Some(ssh) => (Some(Arc::new(Connection::open(ssh).await?)), ssh.destination.clone()),
            None => (None, "this machine".to_owned()),
        };
        let sessions = Semaphore::new(SESSIONS);
        let mut shell = Self { connection, name, hostname: String::new(), sudo: false, sessions };
        let failed = format!("cannot run commands on {}", shell.name);
        let identity = shell.ask(IDENTIFY, &[], &[]).await.context(failed.clone())?;
        let identity = String::from_utf8_lossy(&identity.unwrap_or_default()).to_lowercase();
        let (user, hostname) = identity.trim().split_once('\n').context(failed)?;
        shell.hostname = hostname.to_owned();
        shell.sudo = user != "0"
            && match privilege {
                Privilege::Never => false,
                Privilege::Always => true,
                Privilege::IfNeededFor(path) => {
                    shell.ask(MAY_WRITE, &[&operand(&path)?], &[]).await?.is_none()
                }
            };
        if shell.sudo {
            shell.ask(":", &[], &[]).await.map_err(|error| {
                anyhow!(
                    "cannot become root on {} ({error:#}); let this user run sudo with no \
                     password, or work as root",
                    shell.name
                )
            })?;
        }
        Ok(shell)
    }

    /// The host's own name for itself, in lower case.
    pub fn hostname(&self) -> &str {
        &self.hostname
    }

    /// Whether the host is reached through ssh.
    pub fn is_remote(&self) -> bool {
        self.connection.is_some()
    }

    /// What a script printed, or `None` if it said no.
    pub(super) async fn ask(
        &self,
        body: &str,
        args: &[&str],
        input: &[u8],
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        self.ask_within(body, args, input, DEADLINE).await
    }

    pub(super) async fn ask_within(
        &self,
        body: &str,
        args: &[&str],
        input: &[u8],
        deadline: Duration,
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let script = Script::new(body, args)?;
        let _session = self.sessions.acquire().await?;
        let output = script.run(self.command(&script), input, deadline).await;
        output.map_err(|error| self.explain(error))?.answer()
    }

    pub(super) fn command(&self, script: &Script) -> Command {
        let sudo: &[&str] = if self.sudo { &["sudo", "-n", "--"] } else { &[] };
        let mut words = sudo.iter().copied().chain(script.words());
        if let Some(connection) = &self.connection {
            return connection.command(words);
        }
        let mut command = script::command(words.next().unwrap_or_default());
        command.args(words);
        command
    }

    /// Names a lost connection as the cause, about which the ssh that ran the command says nothing
    /// useful.
    pub(super) fn explain(&self, error: Error) -> Error {
        match &self.connection {
            Some(connection) if connection.is_lost() => anyhow!(
                "the ssh connection was lost ({}); run this again once the host answers",
                connection.last_words()
            ),
            _ => error,
        }
    }
}
