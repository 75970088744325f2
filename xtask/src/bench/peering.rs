//! What a peering and its slices cost.

mod floor;
mod measure;
mod slices;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use self::measure::{REST, Rest, Rig, Times};
use super::table::{self, Row, compare, median, mib, millis};

const RUNS: u32 = 3;

/// Prints the table for this many `slices`.
pub async fn run(binary: &Path, slices: usize, runs: Option<u32>) -> Result<()> {
    let runs = runs.unwrap_or(RUNS) as usize;
    let mut times = Vec::new();
    // A peering is established only once, so each run has clusters of its own.
    let rests = loop {
        let (consumer, provider) = measure::clusters().await?;
        let rig = Rig::start(binary, &consumer, &provider).await?;
        times.push(rig.times(slices).await?);
        if times.len() == runs {
            break rig.rest().await?;
        }
    };
    let rows = time_rows(&times, slices).into_iter().chain(rests.iter().flat_map(rest_rows));
    let title = format!("Peering of two clusters, {}", table::runs(runs));
    println!("\n{}", table::beside_floors(&title, &rows.collect::<Vec<_>>()));
    Ok(())
}

fn time_rows(runs: &[Times], slices: usize) -> [Row; 3] {
    let row = |what: &str, pair: fn(&Times) -> [Duration; 2], floor_is: &str| {
        let medians = [0, 1].map(|side| millis(median(runs.iter().map(|run| pair(run)[side]))));
        compare(what, medians, "ms", floor_is)
    };
    let one = "a plain client gets one certificate, and a namespace with a quota";
    [
        row("`lanyard peering establish`", |run| [run.establish, run.one[1]], one),
        row("One slice is accepted and has created a pod", |run| run.one, "the same"),
        row(
            &format!("{slices} more are accepted, and the last has created a pod"),
            |run| run.many,
            &format!("{slices} of the same, at the controller manager's default rate limits"),
        ),
    ]
}

fn rest_rows(Rest { role, writes, renewals, resident, at_start }: &Rest) -> [Row; 2] {
    let lease = match renewals {
        0 => String::new(),
        _ => format!(", besides {renewals} renewals of its Lease"),
    };
    [
        [
            format!("The {role}'s writes to both clusters in {} s at rest", REST.as_secs()),
            format!("{writes}{lease}"),
            "0".into(),
            "nothing has changed".into(),
        ],
        compare(
            &format!("The {role}'s resident memory after that"),
            [*resident, *at_start].map(mib),
            "MiB",
            "the same operator before it had a peer",
        ),
    ]
}
