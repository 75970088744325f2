//! Waiting for servers that come and go.

use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::wait;
use tokio::time::sleep;

/// The longest wait for anything. It is shorter than the time after which a watch lists afresh, so
/// that a missed event fails the run.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Tries until `attempt` succeeds, slowly enough to leave the processors to the servers.
pub async fn persist<T>(what: &str, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    wait::until(what, PATIENCE, async || {
        let outcome = attempt().await;
        if outcome.is_err() {
            sleep(Duration::from_millis(300)).await;
        }
        outcome
    })
    .await
}
