//! One life of the operator, seen from outside.

use std::env;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use lanyard_sandbox::Operator;
use tokio::time::{sleep, timeout};

use super::logs::{self, last_words};
use super::rig::Rig;
use crate::proc::{self, Memory};

/// How often the operator is looked at.
const GLANCE: Duration = Duration::from_millis(250);

/// The most processor time between two looks at an operator that is at rest. Polls and health checks
/// go on for ever, and take less.
const STIR: Duration = Duration::from_millis(20);

/// A running operator.
pub struct Running {
    /// When its process began.
    pub started: Instant,
    operator: Operator,
    patience: Duration,
}

impl Running {
    /// Starts the operator with leader election, as the chart does.
    pub async fn start(rig: &Rig<'_>) -> Result<Self> {
        let mut flags = vec!["--leader-elect"];
        flags.extend(rig.run_flags.iter().map(String::as_str));
        let operator = rig.instance.spawn(&flags, &[("PATH", &env::var("PATH")?)]).await?;
        Ok(Self { started: Instant::now(), operator, patience: rig.subject.patience })
    }

    /// Has it give up its Lease and end.
    pub async fn stop(self) -> Result<()> {
        self.operator.process.terminate().await.map(drop)
    }

    /// Waits for `work`, unless the operator ends or the benchmark's patience does.
    pub async fn during<T>(&self, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::select! {
            outcome = timeout(self.patience, work) => {
                outcome.unwrap_or_else(|_| Err(anyhow!("it took over {:?}", self.patience)))
            }
            status = self.end() => Err(anyhow!("the operator ended with {status}")),
        };
        outcome.map_err(|error| {
            let (cpu_time, memory) = (self.cpu_time().unwrap_or_default(), self.memory());
            let peak = memory.map_or(0, |memory| memory.peak >> 10);
            let cost = format!("it has had {cpu_time:?} of processor time and up to {peak} MiB");
            anyhow!("{what}: {error:#}\n{cost}, and {}", last_words(&self.operator))
        })
    }

    /// Waits until it has been at rest for `span`, and returns since when.
    pub async fn rest(&self, span: Duration) -> Result<Instant> {
        self.operator.ready().await?;
        let (mut since, mut before) = (Instant::now(), self.cpu_time()?);
        while since.elapsed() < span {
            sleep(GLANCE).await;
            let now = self.cpu_time()?;
            if now - before > STIR {
                since = Instant::now();
            }
            before = now;
        }
        Ok(since)
    }

    /// How it ended, or `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.operator.process.exit_status()
    }

    pub fn pid(&self) -> u32 {
        self.operator.process.pid()
    }

    /// Its processor time so far.
    pub fn cpu_time(&self) -> Result<Duration> {
        proc::cpu_time(self.pid())
    }

    pub fn memory(&self) -> Result<Memory> {
        proc::memory(self.pid()).context("the operator has ended")
    }

    /// Its page of metrics.
    pub async fn metrics(&self) -> Result<String> {
        self.operator.get("/metrics").await
    }

    /// How many writes of Secrets it has logged. This reads its whole log.
    pub fn logged_writes(&self) -> usize {
        logs::writes(&self.operator)
    }

    async fn end(&self) -> ExitStatus {
        loop {
            if let Some(status) = self.exit_status() {
                return status;
            }
            sleep(GLANCE).await;
        }
    }
}
