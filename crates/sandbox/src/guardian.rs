//! Cleaning up after a process that cannot do so itself.
//!
//! Destructors run neither for statics nor after SIGKILL, but the kernel always closes a dead
//! process's pipes. A guardian is a shell that waits for that and then runs a script.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::Pid;

/// A shell that runs a script if this process ends first. Dropping it calls the script off.
#[derive(Debug)]
pub(crate) struct Guardian(Child);

impl Guardian {
    /// Starts a guardian whose `script` sees `args` as `$1` and onwards.
    pub(crate) fn spawn(script: &str, args: &[&OsStr]) -> Result<Self> {
        // The kernel sends SIGHUP to an orphaned group that has a stopped member.
        let script = format!("trap '' HUP INT TERM; echo; read -r _; {script}");
        let shell = Command::new("/bin/sh")
            .args(["-c", &script, "lanyard-guardian"])
            .args(args)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Ctrl-C goes to our whole group, and must miss the guardian.
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh, which the sandbox needs to clean up")?;
        let mut guardian = Self(shell);
        // The echoed line says that the traps are set.
        let mut output = guardian.0.stdout.take().context("/bin/sh has no output")?;
        output.read_exact(&mut [0]).context("/bin/sh ended as soon as it started")?;
        Ok(guardian)
    }

    /// The process group that the guardian leads.
    pub(crate) fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::path::Path;
    use std::time::Duration;
    use std::{env, fs};

    use anyhow::ensure;

    use super::*;
    use crate::{Folder, Process, wait};

    const PATIENCE: Duration = Duration::from_secs(30);

    /// Set in the copy of the test binary that plays the owner.
    const OWNER: &str = "LANYARD_SANDBOX_TEST_OWNER";

    #[tokio::test]
    async fn a_paused_server_and_its_folder_go_when_their_owner_is_killed() -> Result<()> {
        if env::var_os(OWNER).is_some() {
            return own_a_paused_server().await;
        }
        let folder = Folder::new("owner")?;
        let mut command = Command::new(env::current_exe()?);
        command.args(["--nocapture", "when_their_owner_is_killed"]).env(OWNER, "1");
        let owner = Process::spawn(command, folder.path().join("owner.log"))?;
        let report = wait::until("the owner's report", PATIENCE, async || {
            let log = owner.log();
            let (_, rest) = log.split_once("owns ").context("no report")?;
            Ok(rest.split_once('\n').context("half a report")?.0.to_owned())
        })
        .await?;
        let (pid, path) = report.split_once(' ').unwrap();
        assert!(is_alive(pid) && Path::new(path).exists());

        owner.kill()?;

        wait::until("the clean-up", PATIENCE, async || {
            ensure!(!is_alive(pid), "the server is alive");
            ensure!(!Path::new(path).exists(), "the folder exists");
            Ok(())
        })
        .await
    }

    async fn own_a_paused_server() -> Result<()> {
        let folder = Folder::new("owned")?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "trap '' HUP TERM; echo ready; exec sleep 600"]);
        let server = Process::spawn(command, folder.path().join("server.log"))?;
        wait::until("the server", PATIENCE, async || {
            ensure!(server.log().contains("ready"));
            Ok(())
        })
        .await?;
        server.pause()?;
        println!("owns {} {}", server.pid(), folder.path().display());
        std::future::pending().await
    }

    /// A zombie counts as dead: in a container there may be nobody to reap it.
    fn is_alive(pid: &str) -> bool {
        fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    }
}
