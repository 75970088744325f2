//! A cap on memory that needs no root: the kernel's limit on a process's data.
//!
//! It counts the heap and threads' stacks, touched or not. It is a soft limit, so that a child that
//! runs a tenant's code can set its own. Other children, such as `git`, each get the same.

use anyhow::{Context, Result};
use lanyard_sandbox::{Cli, Exit, Operator, wait};
use rustix::process::{Pid, Resource, getrlimit, prlimit};
use serde_json::json;

use super::MIB;
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY};

/// The cap, in MiB, for an operator that holds nothing large.
pub const SMALL: u64 = 32;

/// Caps a running operator at `mebibytes`.
pub fn operator(operator: &Operator, mebibytes: u64) -> Result<()> {
    let pid = Pid::from_raw(operator.process.pid().try_into()?).context("it has no ID")?;
    let mut limit = getrlimit(Resource::Data);
    limit.current = Some(mebibytes << 20);
    prlimit(Some(pid), Resource::Data, limit)?;
    Ok(())
}

/// Runs `lanyard <args>` under a cap of `mebibytes`.
pub async fn run(cli: &Cli, mebibytes: u64, args: &[&str]) -> Result<Exit> {
    let mut command = cli.folder().command("/bin/sh");
    command.arg("-c").arg(format!(r#"ulimit -S -d {} && exec "$0" "$@""#, mebibytes << 10));
    command.arg(fleet::binary()).args(args).current_dir(cli.folder().path());
    Exit::of(command).await
}

#[tokio::test]
async fn a_cap_ends_a_command_or_an_operator_that_needs_more() -> Result<()> {
    let cli = fleet::cli();
    std::fs::create_dir(cli.folder().path().join("p"))?;
    cli.folder().write("p/large", vec![0; 20 * MIB])?;
    let exit = run(&cli, 16, &["package", "render", "p"]).await?;
    assert!(exit.code.is_none() && exit.stderr.contains("memory allocation"), "{exit:?}");

    let fixture = Fixture::shared("limit-cap").await?;
    fixture.put("db", json!({"password": "x".repeat(MIB / 2)})).await?;
    let running = fixture.run().await?;
    operator(&running, 1)?;
    fixture.a.ask("db", json!({})).await?;
    let end = async || running.process.exit_status().context("it is running");
    assert!(!wait::until("the operator's end", EVENTUALLY, end).await?.success());
    assert!(running.process.log().contains("memory allocation"), "{}", running.process.log());
    Ok(())
}
