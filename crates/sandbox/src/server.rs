//! A program that can be stopped and started again with the same arguments.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;

use crate::{Folder, Process, Program, program, tuning, wait};

/// Generous, because many servers may be starting at once on a small machine.
const START_TIMEOUT: Duration = Duration::from_secs(120);
const TAIL_LINES: usize = 30;

/// One server of the sandbox, running or not.
#[derive(Debug)]
pub(crate) struct Server {
    program: &'static str,
    path: PathBuf,
    args: Vec<String>,
    variables: Vec<(&'static str, String)>,
    /// The ID of its user and group, if they are not the caller's.
    user: Option<u32>,
    folder: PathBuf,
    process: Mutex<Option<Process>>,
}

impl Server {
    /// Prepares a server that runs in `folder`, so `args` may name files relative to it.
    pub(crate) async fn new(which: Program, folder: &Folder, args: Vec<String>) -> Result<Self> {
        let variables = tuning::go_variables();
        Ok(Self { variables, ..Self::at(which.name(), program(which).await?, folder, args) })
    }

    /// Lets the server use every core.
    pub(crate) fn with_all_cores(mut self) -> Self {
        self.variables.retain(|(name, _)| *name != tuning::GO_THREADS);
        self
    }

    /// [`new`](Self::new) for a program that the machine supplies.
    pub(crate) fn at(
        name: &'static str,
        path: PathBuf,
        folder: &Folder,
        args: Vec<String>,
    ) -> Self {
        Self {
            program: name,
            path,
            args,
            variables: Vec::new(),
            user: None,
            folder: folder.path().to_owned(),
            process: Mutex::new(None),
        }
    }

    /// Gives the server more environment variables.
    pub(crate) fn with_variables(mut self, variables: Vec<(&'static str, String)>) -> Self {
        self.variables.extend(variables);
        self
    }

    /// Runs the server as the user and group with this ID, which only root may ask for.
    pub(crate) fn with_user(mut self, user: Option<u32>) -> Self {
        self.user = user;
        self
    }

    /// Starts the server, in place of any that is running, and waits until `probe` succeeds.
    pub(crate) async fn start<F>(&self, probe: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        self.spawn()?;
        self.ready(probe).await
    }

    /// Starts the server, in place of any that is running.
    pub(crate) fn spawn(&self) -> Result<()> {
        let mut process = self.process.lock();
        *process = None;
        let mut command = Command::new(&self.path);
        command.args(&self.args).envs(self.variables.clone()).current_dir(&self.folder);
        if let Some(id) = self.user {
            command.uid(id).gid(id);
        }
        let log = self.folder.join(format!("{}.log", self.program));
        *process = Some(Process::spawn(command, log)?);
        Ok(())
    }

    /// Waits until `probe` succeeds.
    pub(crate) async fn ready<F>(&self, probe: impl Fn() -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        // An exit ends the wait at once, as a success that holds a failure.
        let outcome = wait::until_send("it to be ready", START_TIMEOUT, || async {
            match self.with_process(|process| Ok(process.exit_status())) {
                Err(stopped) => Ok(Err(stopped)),
                Ok(Some(status)) => Ok(Err(anyhow!("it ended ({status})"))),
                Ok(None) => probe().await.map(Ok),
            }
        });
        outcome.await.flatten().map_err(|error| {
            let (program, tail) = (self.program, self.log_tail());
            anyhow!("{program} did not start: {error:#}\nIts log ends:\n{tail}")
        })
    }

    /// Kills the server, if it is running.
    pub(crate) fn stop(&self) {
        *self.process.lock() = None;
    }

    /// The server's process id, while it runs.
    pub(crate) fn pid(&self) -> Option<u32> {
        let process = self.process.lock();
        process.as_ref().filter(|process| process.exit_status().is_none()).map(Process::pid)
    }

    /// Freezes the server.
    pub(crate) fn pause(&self) -> Result<()> {
        self.with_process(Process::pause)
    }

    /// Undoes [`pause`](Self::pause).
    pub(crate) fn resume(&self) -> Result<()> {
        self.with_process(Process::resume)
    }

    fn log_tail(&self) -> String {
        let log = self.with_process(|process| Ok(process.log()));
        let lines: Vec<_> = log.as_deref().unwrap_or_default().lines().collect();
        lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
    }

    fn with_process<T>(&self, action: impl FnOnce(&Process) -> Result<T>) -> Result<T> {
        let process = self.process.lock();
        let stopped = || format!("{} is stopped; restart it first", self.program);
        action(process.as_ref().with_context(stopped)?)
    }
}
