//! How many calls an idle poll makes to the stores that bill for them, and what the idle operator's
//! memory is.

mod measure;
mod store;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::{Aws, Azure, Google};

use self::measure::{COUNT, Figures};
use self::store::Store;
use super::rig::{self, Rig, Subject};
use super::running::Running;
use super::table::{Table, markdown, memory, mib, number, target};
use crate::proc::Memory;

/// How much more than the last release's an idle operator may take, in MiB.
const GROWTH_LIMIT: f64 = 3.0;

/// Prints the table of calls, and that of memory. `earlier` is the binary of the last release.
pub async fn run(subject: Subject<'_>, earlier: Option<&Path>) -> Result<()> {
    let title = format!("{} unchanged secrets", number(COUNT));
    eprintln!("{title} in each cloud");
    let (mut rows, mut table) = (Vec::new(), Table::default());
    let outcome = measure_all(subject, earlier, &mut rows, &mut table).await;
    let head = [
        title.as_str(),
        "Calls in an idle poll",
        "Values read or decrypted in it",
        "Hourly reads in it, counted apart",
        "All its calls in Lanyard's metric",
        "Calls to read every secret",
    ];
    println!("\n{}", markdown(head, &rows));
    println!(
        "\nThe servers count the calls. The last column is of the first sync. Where a poll reads no \
         value, each is read once in 54 to 60 minutes, which is longer than this run."
    );
    table.print("An idle operator");
    outcome
}

async fn measure_all(
    subject: Subject<'_>,
    earlier: Option<&Path>,
    rows: &mut Vec<[String; 6]>,
    table: &mut Table,
) -> Result<()> {
    let before = match earlier {
        Some(binary) => Some(idle_memory_of(Subject { binary, ..subject }).await?),
        None => None,
    };
    let hub = rig::hub().await?;
    let audiences =
        format!("--token-audiences={},{},{}", Aws::AUDIENCE, Azure::AUDIENCE, Google::PROVIDER);
    let rig = Rig::new(subject, &hub, &[&audiences]).await?;
    let (operator, now) = start_idle(&rig).await?;
    let (ours, floor) = match before {
        Some(before) => {
            let growth = mib(now.peak) - mib(before.peak);
            let verdict = target(growth, GROWTH_LIMIT, "MiB");
            (format!("{}, {growth:+.1} MiB{verdict}", memory(now)), memory(before))
        }
        None => (memory(now), "not measured".to_owned()),
    };
    table.add(
        "Resident memory with no objects",
        ours,
        floor,
        "the binary that --earlier-binary names",
    );

    let (aws, azure, google) = (Aws::start().await?, Azure::start()?, Google::start()?);
    for store in [
        Store::SecretsManager(&aws),
        Store::Parameters(&aws),
        Store::KeyVault(&azure),
        Store::Google(&google),
    ] {
        let figures =
            operator.during(store.title(), measure::idle_poll(&rig, &operator, store)).await?;
        eprintln!("  {}: {} calls", store.title(), figures.idle.calls);
        rows.push(row(store, &figures));
    }
    operator.stop().await
}

fn row(
    store: Store<'_>,
    Figures { idle, hourly_reads, in_metric, first_reads }: &Figures,
) -> [String; 6] {
    let [calls, values] =
        [idle.calls, idle.values].map(|count| count.saturating_sub(*hourly_reads));
    let judged = |count: usize, limit: Option<usize>| {
        let verdict = limit.map(|limit| target(count as f64, limit as f64, ""));
        format!("{}{}", number(count), verdict.unwrap_or_default())
    };
    [
        store.title().to_owned(),
        judged(calls, store.most_calls()),
        judged(values, store.most_calls().map(|_| 0)),
        number(*hourly_reads),
        number(*in_metric),
        number(*first_reads),
    ]
}

/// It gets a hub of its own, since it installs its own CRDs.
async fn idle_memory_of(subject: Subject<'_>) -> Result<Memory> {
    let hub = rig::hub().await?;
    let rig = Rig::new(subject, &hub, &[]).await?;
    let (operator, used) = start_idle(&rig).await?;
    operator.stop().await?;
    Ok(used)
}

/// Starts an operator that has no objects, and gives its memory at rest.
async fn start_idle(rig: &Rig<'_>) -> Result<(Running, Memory)> {
    let operator = Running::start(rig).await?;
    operator.during("a start with no objects", operator.rest(Duration::from_secs(1))).await?;
    let used = operator.memory()?;
    Ok((operator, used))
}
