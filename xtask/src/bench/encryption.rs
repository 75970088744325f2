//! What rewriting every Secret under a new key costs.

mod figures;
mod report;
mod rewrite;
mod rig;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use self::figures::Figures;
use self::rig::Rig;
use super::table::{median, mib, number, seconds};

/// Up to this many Secrets, runs are repeated, and kubectl is quick enough to be timed too.
const FEW_SECRETS: u32 = 2000;

/// Prints a table for each of `counts`, with its memory beside that of the smallest.
pub async fn run(binary: &Path, counts: BTreeSet<u32>, runs: Option<u32>) -> Result<()> {
    let mut smallest = None;
    for count in counts {
        let few = count <= FEW_SECRETS;
        let runs = runs.unwrap_or(if few { 3 } else { 1 });
        let figures = measure(binary, count as usize, runs as usize, few).await?;
        println!("\n{}", report::table(&figures, smallest.as_ref()));
        smallest.get_or_insert(figures);
    }
    Ok(())
}

async fn measure(binary: &Path, count: usize, runs: usize, with_kubectl: bool) -> Result<Figures> {
    eprintln!("encryption: starting a control plane with {} Secrets", number(count));
    let mut rig = Rig::start().await?;
    let empty_peak = rewrite::lanyard(&rig, binary).await?.peak;
    rig.fill(count).await?;

    let (mut floors, mut ours) = (Vec::new(), Vec::new());
    for run in 1..=runs {
        let floor = rig.under_new_key("the floor", rewrite::floor).await?;
        let lanyard = async |rig: &Rig| rewrite::lanyard(rig, binary).await;
        let cost = rig.under_new_key("Lanyard", lanyard).await?;
        eprintln!(
            "encryption: run {run} of {runs}: {} in {:.1} MiB, and the floor {}",
            seconds(cost.time),
            mib(cost.peak),
            seconds(floor)
        );
        floors.push(floor);
        ours.push(cost);
    }
    let mut kubectl = None;
    if with_kubectl {
        eprintln!("encryption: timing kubectl");
        kubectl = Some(rig.under_new_key("kubectl", rewrite::kubectl).await?);
    }
    Ok(Figures {
        count,
        runs,
        time: median(ours.iter().map(|cost| cost.time)),
        floor: median(floors.into_iter()),
        kubectl,
        peak: ours.iter().map(|cost| cost.peak).max().unwrap_or_default(),
        empty_peak,
    })
}
