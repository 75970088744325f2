//! What fanning one blueprint out to many variants costs.

mod cost;
mod floor;
mod measure;
mod remote;
mod report;
mod rig;
mod script;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use lanyard_sandbox::Cluster;

use self::rig::{REPOSITORIES, Rig};

/// Up to this many variants, a run is cheap enough to repeat, and the script short enough to wait for.
const FEW_VARIANTS: usize = 200;

/// Reads a count of variants that gives each repository the same share.
pub fn count(text: &str) -> Result<usize, String> {
    let fits = |count: &usize| (1..=10_000).contains(count) && count.is_multiple_of(REPOSITORIES);
    let count = text.parse().ok().filter(fits);
    count.ok_or_else(|| format!("use a multiple of {REPOSITORIES}, up to 10000"))
}

/// Prints a table for each of `counts`, and how it compares with the one before.
pub async fn run(binary: &Path, counts: BTreeSet<usize>, runs: Option<u32>) -> Result<()> {
    let mut smaller: Option<(usize, Vec<_>)> = None;
    for count in counts {
        let few = count <= FEW_VARIANTS;
        let (runs, mut measured) = (runs.unwrap_or(if few { 3 } else { 1 }), Vec::new());
        // A package is made only once, so each run has servers of its own.
        for run in 1..=runs {
            eprintln!("packages: {count} variants, run {run} of {runs}");
            let cluster = Cluster::builder("bench").audit_log().without_controllers();
            let cluster = cluster.start().await?;
            let rig = Rig::new(binary, &cluster, count).await?;
            measured.push(
                measure::run(&rig, measure::Extras { script: few, rest: run == runs }).await?,
            );
        }
        println!("\n{}", report::table(count, &measured));
        if let Some((fewer, before)) = &smaller {
            println!("\n{}", report::growth((*fewer, before), (count, &measured)));
        }
        smaller = Some((count, measured));
    }
    Ok(())
}
