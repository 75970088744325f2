//! What the main job costs: syncing SyncedSecrets from Vault.

mod floor;
mod measure;

use std::collections::BTreeSet;

use anyhow::Result;

use self::measure::{Cost, Teams};
use super::failures::Failures;
use super::rig::{self, Rig, Subject};
use super::table::{Table, growth, millis, number};

/// Prints a table for each of `counts`, and how it compares with the one before.
pub async fn run(subject: Subject<'_>, counts: BTreeSet<u32>, failures: &mut Failures) {
    let mut smaller: Option<(usize, Cost)> = None;
    for count in counts.into_iter().map(|count| count as usize) {
        let (mut teams, mut table) = (Teams::new(count), Table::default());
        let title = format!("{} SyncedSecrets in {} namespaces", number(count), teams.names.len());
        eprintln!("{title}");
        let outcome = measure(subject, &mut teams, &mut table).await;
        table.print(&title);
        let Some(cost) = failures.note(&title, outcome) else { continue };
        if let Some(smaller) = smaller {
            let figures = |cost: Cost| {
                [
                    ("Time", "ms", millis(cost.time)),
                    ("The floor's time", "ms", millis(cost.floor)),
                    ("Processor time", "ms", millis(cost.cpu_time)),
                    ("Peak memory, above an empty operator's", "KiB", cost.memory as f64),
                ]
            };
            let sizes = [smaller, (count, cost)].map(|(count, cost)| (count, figures(cost)));
            println!("\n{}", growth("SyncedSecret", sizes));
        }
        smaller = Some((count, cost));
    }
}

async fn measure(subject: Subject<'_>, teams: &mut Teams, table: &mut Table) -> Result<Cost> {
    let hub = rig::hub().await?;
    measure::all(&Rig::new(subject, &hub, &[]).await?, teams, table).await
}
