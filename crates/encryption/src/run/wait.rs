//! Waiting for a server or for etcd, with a limit.

use std::time::Duration;

use anyhow::{Result, ensure};
use lanyard_runtime::duration;
use tokio::time::Instant;

use crate::console;

/// The shortest pause between two checks.
pub const POLL: Duration = Duration::from_millis(250);

/// Tries `check` until it gives no reason to wait. An error from it ends the wait at once.
pub async fn wait(
    what: &str,
    limit: Duration,
    mut check: impl AsyncFnMut() -> Result<Option<String>>,
) -> Result<()> {
    let (started, mut spinner) = (Instant::now(), None);
    while let Some(reason) = check().await? {
        let waited = duration::format(limit);
        ensure!(started.elapsed() < limit, "waited {waited} for {what}, but {reason}");
        spinner.get_or_insert_with(|| console::spinner(&format!("Waiting for {what}")));
        // A scrape is expensive, so a long wait asks less often.
        tokio::time::sleep((started.elapsed() / 10).clamp(POLL, POLL * 8)).await;
    }
    Ok(())
}
