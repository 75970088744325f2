//! Counting the operator's requests in the API server's audit log.
//!
//! The log is long and slow to parse, so it is never read while a clock runs. Marks in it say
//! where each phase begins.

use std::time::Duration;

use anyhow::{Context, Result};
use lanyard_sandbox::{AuditEvent, Cluster, wait};

const MARK: &str = "/version?phase=";
const PATIENCE: Duration = Duration::from_secs(120);

/// A stretch of the benchmark.
#[derive(Clone, Copy, Debug)]
pub enum Phase {
    /// The operator's first sync, in the run with this number.
    Sync(u32),
    /// The floor's writes, likewise.
    Floor(u32),
    /// The operator's second start.
    Restart,
    /// Polls that find no change.
    Idle,
    /// A stretch that [`count`] has given this number.
    Counted(u64),
    /// Whatever is not counted.
    Pause,
    /// Nothing comes after this.
    End,
}

/// Requests to the API server, but for those about a Lease.
#[derive(Clone, Copy)]
pub struct Traffic {
    /// A watch counts as one request.
    pub requests: usize,
    /// Those that ask for a change, whether or not it is made.
    pub writes: usize,
    /// Those of the writes that are to a status.
    pub statuses: usize,
    /// Those of the writes that are events.
    pub events: usize,
}

/// The API server's audit log, across all phases.
pub struct Log(Vec<AuditEvent>);

/// Does `work`, and counts what `user` sends meanwhile.
pub async fn count<T>(
    cluster: &Cluster,
    user: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, Traffic)> {
    let [phase, next] = [(); 2].map(|()| Phase::Counted(fastrand::u64(..)));
    phase.begin(cluster).await?;
    let outcome = work.await?;
    Ok((outcome, Log::read_until(cluster, next).await?.traffic(phase, user)?))
}

impl Phase {
    /// Ends the phase before, and begins this one.
    pub async fn begin(self, cluster: &Cluster) -> Result<()> {
        let request = http::Request::get(self.mark()).body(Vec::new())?;
        cluster.client()?.request_text(request).await.context("cannot mark the audit log")?;
        Ok(())
    }

    fn mark(self) -> String {
        match self {
            Self::Sync(run) => format!("{MARK}sync-{run}"),
            Self::Floor(run) => format!("{MARK}floor-{run}"),
            Self::Counted(number) => format!("{MARK}counted-{number}"),
            other => format!("{MARK}{other:?}"),
        }
    }
}

impl Log {
    /// Ends the last phase and reads the log.
    pub async fn read(cluster: &Cluster) -> Result<Self> {
        Self::read_until(cluster, Phase::End).await
    }

    async fn read_until(cluster: &Cluster, end: Phase) -> Result<Self> {
        end.begin(cluster).await?;
        wait::until("the end of the audit log", PATIENCE, async || {
            let log = Self(cluster.audit_events()?);
            log.start(end)?;
            Ok(log)
        })
        .await
    }

    /// What `user` sent during `phase`.
    pub fn traffic(&self, phase: Phase, user: &str) -> Result<Traffic> {
        let events = self.0.iter().skip(self.start(phase)? + 1);
        let during = events.take_while(|event| !event.uri.starts_with(MARK));
        let sent = during.filter(|event| event.user == user);
        let sent = sent.filter(|event| event.resource.as_deref() != Some("leases"));
        let is_write = |event: &&AuditEvent| !matches!(&*event.verb, "get" | "list" | "watch");
        // A token is asked for with `create`, and nothing is stored.
        let is_stored = |event: &&AuditEvent| event.subresource.as_deref() != Some("token");
        let writes = sent.clone().filter(is_write).filter(is_stored);
        let statuses =
            writes.clone().filter(|event| event.subresource.as_deref() == Some("status"));
        let events = writes.clone().filter(|event| event.resource.as_deref() == Some("events"));
        Ok(Traffic {
            requests: sent.count(),
            writes: writes.count(),
            statuses: statuses.count(),
            events: events.count(),
        })
    }

    fn start(&self, phase: Phase) -> Result<usize> {
        let mark = phase.mark();
        let position = self.0.iter().position(|event| event.uri == mark);
        position.with_context(|| format!("the audit log lacks the mark of {phase:?}"))
    }
}
