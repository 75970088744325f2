//! What delivering one changed secret to many ClusterProfiles costs.

mod case;
mod copies;
mod floor;
mod measure;
mod rig;

use std::path::Path;

use anyhow::{Context, Result};
use lanyard_sandbox::Instance;

use self::measure::{Figures, Outcome};
use self::rig::{Rig, SERVERS};
use super::logs::last_words;
use super::table::{self, Row, compare, median, mib, millis};
use crate::example::{HUB_ID, INSTANCE, INVENTORY};

const RUNS: u32 = 5;

/// Prints the table for this many `profiles`.
pub async fn run(binary: &Path, profiles: usize, runs: Option<u32>) -> Result<()> {
    eprintln!("fleet: starting a hub, {SERVERS} clusters and Vault");
    let rig = Rig::start(profiles).await?;
    let scope = ["--hub-id", HUB_ID, "--inventory-namespaces", INVENTORY];
    let instance = Instance::install(binary, &rig.hub, INSTANCE, &scope).await?;
    let operator = instance.run(&[]).await?;

    let runs = runs.unwrap_or(RUNS);
    let figures = measure::all(&rig, instance.namespace(), operator.process.pid(), runs).await;
    let rows = rows(&figures.with_context(|| last_words(&operator))?, profiles);
    let runs = table::runs(runs as usize);
    let title = format!("{profiles} ClusterProfiles on {SERVERS} API servers, {runs}");
    println!("\n{}", table::beside_floors(&title, &rows));
    Ok(())
}

fn rows(Figures { alone, shared, distinct }: &Figures, profiles: usize) -> [Row; 4] {
    let time = |what: String, Outcome { times, floors, writes, .. }: &Outcome| {
        let medians = [times, floors].map(|times| millis(median(times.iter().copied())));
        let floor = format!("one read of Vault, then {writes} writes at once from plain clients");
        let mut row = compare(&what, medians, "ms", &floor);
        let slowest = times.iter().max().copied().unwrap_or_default();
        row[1] += &format!(", at worst {:.1} ms", millis(slowest));
        row
    };
    let memory = |what: &str, outcome: &Outcome| {
        let (all, one) = (mib(outcome.resident), mib(*alone));
        let each = (all - one) / (profiles - 1) as f64;
        [
            what.into(),
            format!("{all:.1} MiB: {each:.3} MiB for each further connection"),
            format!("{one:.1} MiB"),
            "the operator with one profile and one SyncedSecret".into(),
        ]
    };
    let many = profiles.div_ceil(SERVERS);
    [
        time(
            format!(
                "A change reaches every copy, with one SyncedSecret. Profiles on one server share \
                 a copy, so only {SERVERS} need a write"
            ),
            shared,
        ),
        time(format!("The same with a copy for each profile, from {many} SyncedSecrets"), distinct),
        memory("Resident memory, with one SyncedSecret", shared),
        memory("The same with a copy for each profile", distinct),
    ]
}
