//! Child processes that do not outlive their owner.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

use crate::guardian::Guardian;
use crate::wait;

const GRACE: Duration = Duration::from_secs(60);

/// A child process, killed with its descendants on drop or when this process ends.
#[derive(Debug)]
pub struct Process {
    child: Mutex<Child>,
    log: PathBuf,
    guardian: Guardian,
}

impl Process {
    /// Starts `command`, appending both of its outputs to the file `log`.
    ///
    /// The child sees only the variables set on `command`. `HOME` defaults to the log's folder.
    pub fn spawn(mut command: Command, log: impl Into<PathBuf>) -> Result<Self> {
        let log = log.into();
        let output = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .with_context(|| format!("cannot open {}", log.display()))?;
        isolate(&mut command, log.parent().unwrap_or(&log));
        // The child is born into the guardian's group, so it is never unguarded, and the guardian
        // needs no process id that could be reused.
        let guardian = Guardian::spawn("kill -s KILL 0", &[])?;
        let child = command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(guardian.group().as_raw_nonzero().get())
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { child: Mutex::new(child), log, guardian })
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// Sends SIGKILL to the process and its descendants, and reaps it.
    pub fn kill(&self) -> Result<()> {
        // The guardian is not reaped before we are dropped, so its group cannot be another's.
        let _ = kill_process_group(self.guardian.group(), Signal::KILL);
        let mut child = self.child.lock();
        child.kill().context("cannot kill the process")?;
        child.wait().context("cannot reap the process")?;
        Ok(())
    }

    /// Sends SIGTERM and waits up to a minute for the process to end.
    pub async fn terminate(&self) -> Result<ExitStatus> {
        if let Some(status) = self.exit_status() {
            return Ok(status);
        }
        signal(&mut self.child.lock(), Signal::TERM)?;
        wait::until_send("the process to obey SIGTERM", GRACE, || async {
            self.exit_status().context("it is still running")
        })
        .await
    }

    /// Freezes the process with SIGSTOP. Its connections stay open and get no answer.
    pub fn pause(&self) -> Result<()> {
        let mut child = self.child.lock();
        signal(&mut child, Signal::STOP)?;
        // Other threads of the child run on for a moment after the signal is sent.
        let stopped = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&child)), stopped)
            .context("cannot wait for the process to stop")?;
        Ok(())
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> Result<()> {
        signal(&mut self.child.lock(), Signal::CONT)
    }

    /// How the process ended, or `None` while it runs. Does not block.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().ok().flatten()
    }

    /// Everything in the log file so far.
    pub fn log(&self) -> String {
        match fs::read(&self.log) {
            Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            Err(error) => format!("cannot read {}: {error}", self.log.display()),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

/// Runs `command` to its end as a [`Process`], and returns its log. A failure shows the log.
pub(crate) async fn run(command: Command, log: PathBuf, within: Duration) -> Result<String> {
    let program = command.get_program().display().to_string();
    let process = Process::spawn(command, log)?;
    let ended = wait::until_send("it to end", within, || async {
        process.exit_status().context("it is still running")
    });
    match ended.await {
        Ok(status) if status.success() => Ok(process.log()),
        Ok(status) => bail!("{program} failed ({status}):\n{}", process.log()),
        Err(error) => bail!("{program} failed ({error}):\n{}", process.log()),
    }
}

/// Leaves `command` with only the variables set on it, and `home` as its default `HOME`.
pub(crate) fn isolate(command: &mut Command, home: &Path) {
    let explicit: Vec<_> = command
        .get_envs()
        .filter_map(|(name, value)| Some((name.to_owned(), value.map(OsStr::to_owned)?)))
        .collect();
    command.env_clear().env("HOME", home).envs(explicit);
}

fn signal(child: &mut Child, signal: Signal) -> Result<()> {
    // Once the child is reaped, its id may belong to another process.
    if let Some(status) = child.try_wait()? {
        bail!("the process has already ended ({status})");
    }
    kill_process(Pid::from_child(child), signal).context("cannot signal the process")
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;
    use crate::Folder;

    #[tokio::test]
    async fn a_child_inherits_no_environment() -> Result<()> {
        let folder = Folder::new("env")?;
        let mut command = Command::new("/usr/bin/env");
        command.env("WANTED", "yes");
        let process = Process::spawn(command, folder.path().join("log"))?;
        wait::until("env", GRACE, async || process.exit_status().context("running")).await?;
        let expected = format!("HOME={}\nWANTED=yes\n", folder.path().display());
        assert_eq!(process.log(), expected);
        Ok(())
    }

    #[tokio::test]
    async fn terminate_reports_how_the_child_ended() -> Result<()> {
        let folder = Folder::new("terminate")?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "exec sleep 600"]);
        let process = Process::spawn(command, folder.path().join("log"))?;
        assert_eq!(process.exit_status(), None);
        let status = process.terminate().await?;
        assert_eq!(status.signal(), Some(Signal::TERM.as_raw()));
        assert!(process.pause().is_err());
        Ok(())
    }
}
