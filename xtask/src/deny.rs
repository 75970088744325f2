//! `cargo xtask deny`: checks the dependencies against `deny.toml`.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use lanyard_sandbox::{Program, program};

use crate::checkout;

/// Advisories are left out, since their database is on the network and changes by the day.
const CHECKS: [&str; 3] = ["licenses", "bans", "sources"];

/// Fails if a licence, a crate, a second version or a source is not allowed.
pub async fn run() -> Result<()> {
    let mut deny = Command::new(program(Program::CargoDeny).await?);
    deny.args(["--workspace", "--locked", "check"]).args(CHECKS).current_dir(checkout::root());
    let status = deny.status().context("cannot run cargo-deny")?;
    ensure!(status.success(), "cargo-deny found the faults above; mend them, or edit deny.toml");
    Ok(())
}
