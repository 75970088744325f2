//! The operator, seen from outside while it runs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use lanyard_sandbox::{Operator, wait};
use tokio::time::sleep;

use super::rig::Rig;
use crate::bench::logs::last_words;
use crate::proc::{self, Memory};

/// The operator is at rest when it does nothing for this long.
const QUIET: Duration = Duration::from_millis(750);

/// The processor time that being asked for metrics may take.
const STIR: Duration = Duration::from_millis(20);

/// One life of the operator.
pub struct Running<'a> {
    /// When its process began.
    pub started: Instant,
    rig: &'a Rig<'a>,
    operator: Operator,
    earlier_requests: usize,
}

impl<'a> Running<'a> {
    /// Starts the operator, to poll every `interval`.
    pub async fn start(rig: &'a Rig<'a>, interval: Duration) -> Result<Self> {
        let seconds = interval.as_secs().to_string();
        let env = [
            ("OP_CONNECT_HOST", rig.connect.address()),
            ("OP_CONNECT_TOKEN", &rig.token),
            ("POLLING_INTERVAL", &seconds),
        ];
        let earlier_requests = rig.connect.request_count();
        let operator = rig.instance.spawn(&["--default-token-namespaces=*"], &env).await?;
        Ok(Self { started: Instant::now(), rig, operator, earlier_requests })
    }

    /// Fails if it has ended, or has outlasted the benchmark's patience.
    pub fn check(&self) -> Result<()> {
        if let Some(status) = self.operator.process.exit_status() {
            bail!("the operator ended with {status}; {}", self.last_words());
        }
        let patience = self.rig.patience();
        let in_time = self.started.elapsed() < patience;
        ensure!(in_time, "the operator is not done after {patience:?}; {}", self.last_words());
        Ok(())
    }

    /// Waits until it has passed over this many `objects` and has nothing more to do.
    pub async fn rest(&self, objects: usize) -> Result<()> {
        self.operator.ready().await?;
        let work = async || {
            anyhow::Ok((self.counter("lanyard_passes_total").await?, self.connect_requests()))
        };
        loop {
            self.check()?;
            let (before, cpu_before) = (work().await?, self.cpu_time()?);
            sleep(QUIET).await;
            let (passes, _) = before;
            if passes >= objects && self.cpu_time()? - cpu_before <= STIR && work().await? == before
            {
                return Ok(());
            }
        }
    }

    /// Waits for the end of a poll.
    pub async fn poll(&self) -> Result<()> {
        let polls = async || self.counter("lanyard_source_polls_total").await;
        let before = polls().await?;
        wait::until("a poll", self.rig.patience(), async || {
            ensure!(polls().await? > before, "none has ended");
            Ok(())
        })
        .await
        .with_context(|| self.last_words())
    }

    /// How many requests it has sent to Connect.
    pub fn connect_requests(&self) -> usize {
        self.rig.connect.request_count() - self.earlier_requests
    }

    /// Its processor time so far.
    pub fn cpu_time(&self) -> Result<Duration> {
        proc::cpu_time(self.operator.process.pid())
    }

    pub fn memory(&self) -> Result<Memory> {
        proc::memory(self.operator.process.pid())
    }

    /// The sum of a counter's series.
    async fn counter(&self, name: &str) -> Result<usize> {
        let page = self.operator.get("/metrics").await?;
        let series = page.lines().filter(|line| line.starts_with(name));
        Ok(series.filter_map(|line| line.rsplit(' ').next()?.parse::<usize>().ok()).sum())
    }

    fn last_words(&self) -> String {
        last_words(&self.operator)
    }
}
