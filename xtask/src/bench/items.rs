//! What syncing `OnePasswordItem`s costs.

mod floor;
mod logins;
mod measure;
mod operator;
mod report;
mod resource;
mod rig;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use lanyard_sandbox::Cluster;

use self::rig::Rig;

/// Up to this many items, a run is short enough to be noisy and cheap enough to repeat.
const FEW_ITEMS: u32 = 1000;

/// Prints a table for each of `counts`, and how it compares with the one before.
pub async fn run(binary: &Path, counts: BTreeSet<u32>, runs: Option<u32>) -> Result<()> {
    let mut smaller = None;
    for count in counts {
        let runs = runs.unwrap_or(if count <= FEW_ITEMS { 3 } else { 1 });
        // Controllers would only add the same work to the operator's time and to the floor's.
        let cluster = Cluster::builder("bench").audit_log().without_controllers().start().await?;
        let rig = Rig::new(binary, &cluster, count as usize).await?;
        let figures = measure::all(&rig, runs).await?;
        println!("\n{}", report::table(&figures));
        if let Some(smaller) = &smaller {
            println!("\n{}", report::growth(smaller, &figures));
        }
        smaller = Some(figures);
    }
    Ok(())
}
