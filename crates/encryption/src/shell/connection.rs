//! One ssh connection, shared by all that is done on a host.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;
use tokio::process::Command;

use super::script::{self, HOLD, HeldScript, Script, quote_all};
use super::ssh::Ssh;

const SOCKET: &str = "socket";
const LOG: &str = "log";

/// A socket's path has about 100 bytes, of which our names and ssh's suffix take about 45.
const LONGEST_PARENT: usize = 50;

/// An ssh master, which ends when this is dropped or this process dies.
#[derive(Debug)]
pub(super) struct Connection {
    _master: HeldScript,
    folder: TempDir,
}

impl Connection {
    /// Logs in.
    pub(super) async fn open(ssh: &Ssh) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("lanyard-ssh-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(socket_parent(std::env::temp_dir()))
            .context("cannot create a temporary folder; set TMPDIR to a writable one")?;
        let script = Script::new(HOLD, &[])?;
        let mut command = script::command("ssh");
        command
            .args(ssh.options(&folder.path().join("pin"))?)
            .args(["-o", "ControlMaster=yes", "-S"])
            .arg(folder.path().join(SOCKET))
            .args(["--", &ssh.destination, &quote_all(script.words())])
            // The ssh that the user's own ProxyJump starts does not inherit BatchMode.
            .envs([("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")])
            .stderr(File::create(folder.path().join(LOG))?);
        let error = match script.hold(command).await {
            Ok(Ok(master)) => return Ok(Self { _master: master, folder }),
            Ok(Err(output)) => format!("the shell ended with status {}", output.status),
            Err(error) => error.to_string(),
        };
        let (destination, said) = (&ssh.destination, log(folder.path()));
        if said.is_empty() {
            bail!("cannot reach {destination} with ssh: {error}");
        }
        bail!("cannot reach {destination}: {}. ssh said:\n{said}", Ssh::fix(&said))
    }

    /// A command that runs `words` on the host.
    pub(super) fn command<'a>(&self, words: impl Iterator<Item = &'a str>) -> Command {
        let mut command = self.client();
        command.args(["-T", "host", &quote_all(words)]);
        command
    }

    /// A command whose input and output are a connection from the host to `address`.
    pub(super) fn forward(&self, address: &str) -> Command {
        let mut command = self.client();
        command.args(["-W", address, "host"]);
        command
    }

    /// Whether the master has ended, which removes its socket.
    pub(super) fn is_lost(&self) -> bool {
        !self.folder.path().join(SOCKET).exists()
    }

    /// The last thing that the master said.
    pub(super) fn last_words(&self) -> String {
        log(self.folder.path()).lines().last().unwrap_or_default().to_owned()
    }

    fn client(&self) -> Command {
        let mut command = script::command("ssh");
        // With no master ssh would connect by itself, which the failing proxy prevents.
        command.args(["-F", "/dev/null", "-o", "BatchMode=yes", "-o", "ProxyCommand=false", "-S"]);
        command.arg(self.folder.path().join(SOCKET));
        command
    }
}

fn log(folder: &Path) -> String {
    let bytes = fs::read(folder.join(LOG)).unwrap_or_default();
    String::from_utf8_lossy(&bytes).replace('\r', "").trim().to_owned()
}

/// `preferred`, unless it is too long for a socket or holds something that ssh would expand.
pub(super) fn socket_parent(preferred: PathBuf) -> PathBuf {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-".contains(c);
    let fits = |path: &str| path.len() <= LONGEST_PARENT && path.chars().all(plain);
    if preferred.to_str().is_some_and(fits) { preferred } else { PathBuf::from("/tmp") }
}
