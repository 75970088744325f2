//! How long a quiet tenant waits beside each kind of noisy one, under a cap on memory.

mod measure;
mod noise;
mod package;
mod plan;
mod quiet;
mod tally;

use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

use self::measure::{CAP_MIB, Figures};
pub use self::noise::Noise;
use super::failures::Failures;
use super::rig::{self, Rig, Subject};
use super::table::{markdown, median, mib, target};

/// Prints a row for each of `noises`, or for all if there is none, at `percent` of their size.
pub async fn run(subject: Subject<'_>, noises: &[Noise], percent: usize, failures: &mut Failures) {
    let (mut rows, mut outcomes) = (Vec::new(), Vec::new());
    for &noise in if noises.is_empty() { Noise::value_variants() } else { noises } {
        let mut figures = Figures { noise: format!("{noise:?}"), ..Figures::default() };
        eprintln!("Beside {}", figures.noise);
        let outcome = measure(subject, noise, percent, &mut figures).await;
        let row = row(&figures, &outcome);
        eprintln!("  {}", row.join(" | "));
        rows.push(row);
        outcomes.push((format!("beside {}", figures.noise), outcome));
    }
    let head = [
        "A quiet tenant's delay in seconds, median / worst (alone), beside",
        "A change",
        "Through a template",
        "A new SyncedSecret",
        "The worst of those",
        "A change during a restart",
        &format!("Peak memory, under a cap of {CAP_MIB} MiB"),
        "The noisy tenant's objects",
    ];
    println!("\n{}", markdown(head, &rows));
    for (name, outcome) in outcomes {
        failures.note(&name, outcome);
    }
}

async fn measure(
    subject: Subject<'_>,
    noise: Noise,
    percent: usize,
    figures: &mut Figures,
) -> Result<()> {
    let hub = rig::hub().await?;
    let rig = Rig::new(subject, &hub, noise.scope()).await?;
    measure::all(&rig, noise.plan(&rig, percent).await?, figures).await
}

fn row(figures: &Figures, outcome: &Result<()>) -> [String; 8] {
    let Figures { noise, alone, beside, restart, peak, exit_status, tally } = figures;
    let seconds = |time: Duration| format!("{:.2}", time.as_secs_f64());
    let [plain, templated, new] = [0, 1, 2].map(|kind| {
        let [alone, beside] =
            [alone, beside].map(|rounds| rounds.iter().map(move |round| round[kind]));
        let Some(worst) = beside.clone().max() else { return "not seen".to_owned() };
        format!("{} / {} ({})", seconds(median(beside)), seconds(worst), seconds(median(alone)))
    });
    let worst = match (outcome, beside.iter().flatten().max()) {
        (Ok(()), Some(&worst)) => seconds(worst) + &target(worst.as_secs_f64(), 2.0, "s"),
        _ => "**not finished**".to_owned(),
    };
    let life =
        exit_status.map_or("it lived".to_owned(), |status| format!("**it ended**, {status}"));
    [
        noise.clone(),
        plain,
        templated,
        new,
        worst,
        restart.map_or("not seen".to_owned(), seconds),
        format!("{:.1} MiB; {life}", mib(*peak)),
        tally.as_ref().map_or("not seen".to_owned(), ToString::to_string),
    ]
}
