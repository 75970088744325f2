//! `cargo xtask bench`: what syncing `OnePasswordItem`s costs, each figure beside its floor.
//!
//! It fails if the operator's outcome is wrong, and never because of a figure.

mod audit;
mod bulk;
mod floor;
mod items;
mod measure;
mod operator;
mod plain;
mod proc;
mod progress;
mod report;
mod resource;
mod rig;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::value_parser;
use lanyard_sandbox::Cluster;

use self::rig::Rig;
use crate::build;

/// Up to this many items, a run is short enough to be noisy and cheap enough to repeat.
const FEW_ITEMS: u32 = 1000;

/// The arguments of `cargo xtask bench`.
#[derive(clap::Args)]
pub struct BenchArgs {
    /// How many OnePasswordItems to sync; each count gets a cluster and a table of its own
    #[arg(long, value_name = "N,...", value_delimiter = ',', default_value = "1000,10000")]
    #[arg(value_parser = value_parser!(u32).range(1..=50_000))]
    items: Vec<u32>,
    /// How often to time the operator and the floor [default: 3 up to 1,000 items, else 1]
    #[arg(long, value_name = "COUNT", value_parser = value_parser!(u32).range(1..=25))]
    runs: Option<u32>,
    /// The binary to measure [default: a release build of this checkout]
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// Runs the benchmark. Markdown goes to the standard output, and progress to the standard error.
pub async fn run(mut args: BenchArgs) -> Result<()> {
    let machine = proc::machine()?;
    let binary = match &args.binary {
        Some(path) => {
            fs::canonicalize(path).with_context(|| format!("cannot find {}", path.display()))?
        }
        None => build::release()?,
    };
    args.items.sort_unstable();
    args.items.dedup();

    println!("Measured on {machine}.");
    let mut smaller = None;
    for count in args.items {
        let runs = args.runs.unwrap_or(if count <= FEW_ITEMS { 3 } else { 1 });
        // Controllers would only add the same work to the operator's time and to the floor's.
        let cluster = Cluster::builder("bench").audit_log().without_controllers().start().await?;
        let rig = Rig::new(&binary, &cluster, count as usize).await?;
        let figures = measure::all(&rig, runs).await?;
        println!("\n{}", report::table(&figures));
        if let Some(smaller) = &smaller {
            println!("\n{}", report::growth(smaller, &figures));
        }
        smaller = Some(figures);
    }
    Ok(())
}
