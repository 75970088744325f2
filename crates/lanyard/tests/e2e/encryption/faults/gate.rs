//! Stopping a run at an exact point: before a host's restart, or before a file is put in place.

use std::cell::Cell;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::{Folder, Process, wait};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::PATIENCE;
use crate::encryption::rig::Rig;

/// Takes a point's name and a command. Code that was left for the point runs first, and only once.
const GATE: &str = r#"#!/bin/sh
point=${0%/*}/at-$1; shift
if code=$(cat "$point" 2>/dev/null); then rm "$point"; eval "$code"; fi
exec "$@"
"#;

/// Makes a point of each file's name.
const MV: &str = r#"#!/bin/sh
for target do :; done
exec "${0%/*}/gate" "${target##*/}" /bin/mv "$@"
"#;

/// The points at which runs can be stopped.
pub struct Gate {
    folder: Folder,
    made: Cell<u32>,
}

/// A point at which the next run will wait. Once this is dropped, what it was about to do fails.
pub struct Hold(PathBuf);

/// A command in the background.
pub struct Run(Process);

impl Gate {
    pub fn new() -> Result<Self> {
        let folder = Folder::new("gate")?;
        for (name, script) in [("gate", GATE), ("mv", MV)] {
            fs::set_permissions(folder.write(name, script)?, Permissions::from_mode(0o755))?;
        }
        Ok(Self { folder, made: Cell::new(0) })
    }

    /// Makes a point of each host's name, just before its restart.
    pub fn install(&self, rig: &mut Rig, mut hosts: Value) -> Result<()> {
        for host in hosts["hosts"].as_array_mut().unwrap() {
            let gate =
                [json!("/bin/sh"), json!(self.folder.path().join("gate")), host["name"].clone()];
            host["restartCommand"].as_array_mut().unwrap().splice(..0, gate);
        }
        rig.hosts = rig.plane.write_hosts(&hosts)?;
        Ok(())
    }

    /// Has shell `code` run the next time that `point` is reached.
    pub fn once(&self, point: &str, code: &str) -> Result<()> {
        self.folder.write(&format!("at-{point}"), code).map(drop)
    }

    pub fn hold(&self, point: &str) -> Result<Hold> {
        let mark = self.unique("held");
        let code = r#": >"$m"; while [ -e "$m" ]; do sleep 0.02; done; [ -e "$m.pass" ] || exit 7"#;
        self.once(point, &format!("m='{}'; {code}", mark.display()))?;
        Ok(Hold(mark))
    }

    pub fn spawn(&self, rig: &Rig, args: &[&str]) -> Result<Run> {
        let mut command = rig.command(args);
        command.env("PATH", format!("{}:{}", self.folder.path().display(), std::env::var("PATH")?));
        Process::spawn(command, self.unique("log")).map(Run)
    }

    fn unique(&self, name: &str) -> PathBuf {
        self.folder.path().join(format!("{name}-{}", self.made.replace(self.made.get() + 1)))
    }
}

impl Hold {
    /// Lets the run go on.
    pub fn pass(self) -> Result<()> {
        Ok(fs::rename(&self.0, self.0.with_extension("pass"))?)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

impl Run {
    pub async fn reaches(&self, hold: &Hold) -> Result<()> {
        self.until(wait::until("the hold", PATIENCE, async || Ok(fs::metadata(&hold.0)?))).await?;
        Ok(())
    }

    /// Waits for `event`, which must come before the command's end.
    pub async fn until<T>(&self, event: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = event => outcome.with_context(|| self.0.log()),
            ended = self.end() => anyhow::bail!("it ended early: {:?}", ended?),
        }
    }

    /// Sends SIGKILL to the command alone, so that its children must end by themselves.
    pub async fn kill(&self) -> Result<()> {
        ensure!(self.0.exit_status().is_none(), "it has ended: {}", self.0.log());
        kill_process(Pid::from_raw(self.0.pid().cast_signed()).unwrap(), Signal::KILL)?;
        self.end().await.map(drop)
    }

    /// Waits for the command to fail, with each of `words` in its output.
    pub async fn fails(&self, words: &[&str]) -> Result<()> {
        let (code, log) = self.end().await?;
        ensure!(code == Some(1) && words.iter().all(|word| log.contains(word)), "{code:?}: {log}");
        Ok(())
    }

    async fn end(&self) -> Result<(Option<i32>, String)> {
        let ended = async || self.0.exit_status().with_context(|| self.0.log());
        Ok((wait::until("the command to end", PATIENCE, ended).await?.code(), self.0.log()))
    }
}
