//! Each stated limit, from below and from above, under a cap on memory. `docs/limits.md` lists them.
//!
//! Templates, CEL, Starlark and a plugin's deadline are tried beside their other tests, under the
//! same caps.

mod budgets;
pub mod cap;
mod neighbours;
mod packages;
mod plugins;
mod replies;
mod secrets;
mod yaml;

use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::prerequisite;
use serde_json::json;

use crate::fixture::{Fixture, message};
use crate::fleet::EVENTUALLY;

const MIB: usize = 1 << 20;

/// [`EVENTUALLY`] for a case of full size.
const AT_LENGTH: Duration = Duration::from_secs(1800);

/// Whether to run the cases that take minutes. If not, the test says that it is skipped.
fn full_size(what: &str) -> bool {
    let wanted = std::env::var_os("LANYARD_FULL_SIZE").is_some_and(|value| value == "1");
    if !wanted {
        prerequisite::report_skip(&format!("LANYARD_FULL_SIZE=1, for {what}"));
    }
    wanted
}

/// Waits until team a's SyncedSecret `name` is refused with `words`.
async fn is_refused(fixture: &Fixture<'_>, name: &str, words: &str) -> Result<()> {
    let refused = fixture.a.synced(name, "LimitExceeded", EVENTUALLY).await?;
    assert!(message(&refused).contains(words), "{}", message(&refused));
    Ok(())
}

/// Checks that team b gets a new password.
async fn serves_a_neighbour(fixture: &Fixture<'_>, version: u32) -> Result<()> {
    fixture.source(&fixture.b).await?;
    fixture.b.ask("db", json!({})).await?;
    fixture.rotate(version).await?;
    fixture.b.has_password("db", version, EVENTUALLY).await
}
