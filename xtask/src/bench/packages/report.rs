//! The figures of packages as Markdown.

use std::time::Duration;

use lanyard_sandbox::git::Counts;

use super::cost::Cost;
use super::measure::{INTERVAL, INTERVALS, Run};
use super::rig::{FILES, REPOSITORIES};
use crate::bench::audit::Traffic;
use crate::bench::table::{self, Row, compare, median, mib, number, seconds};

/// The table for `count` variants. Times and memory are medians, and requests are the last run's.
pub fn table(count: usize, runs: &[Run]) -> String {
    let [ours, floor] = [0, 1].map(|side| time(runs, side));
    let mut rows = vec![[
        "All variants are ready, and their drafts in Git".into(),
        format!("{} ({:.2} x the floor)", seconds(ours), ours.div_duration_f64(floor)),
        seconds(floor),
        format!(
            "one fetch and one atomic push of prepared drafts for each repository, and {} API writes",
            number(2 * count)
        ),
    ]];
    if let Some(Cost { git: counts, .. }) = runs.last().and_then(|run| run.script) {
        let script = median(runs.iter().filter_map(|run| Some(run.script?.time)));
        rows.push([
            "The same, beside a script".into(),
            format!("{:.2} x the script", ours.div_duration_f64(script)),
            seconds(script),
            format!(
                "no floor: clone, copy, commit and push for each variant, in {} requests",
                number(counts.requests)
            ),
        ]);
    }
    rows.push(compare(
        "Peak memory, without its Git processes",
        [0, 1].map(|side| mib(median(runs.iter().map(|run| run.peaks[side])))),
        "MiB",
        "the same operator before there was a set",
    ));
    rows.extend(runs.last().into_iter().flat_map(request_rows));
    rows.extend(runs.iter().filter_map(|run| run.rest).flat_map(rest_rows));
    let title = format!(
        "{} variants of {FILES} files in {REPOSITORIES} repositories, {}",
        number(count),
        table::runs(runs.len())
    );
    table::beside_floors(&title, &rows)
}

/// How the time grew from one count of variants to a larger.
pub fn growth((fewer, before): (usize, &[Run]), (more, after): (usize, &[Run])) -> String {
    let [ours, floor] = [0, 1].map(|side| time(after, side).div_duration_f64(time(before, side)));
    format!(
        "{:.1} x the variants take Lanyard {ours:.1} x the time, and the floor {floor:.1} x.",
        more as f64 / fewer as f64
    )
}

fn time(runs: &[Run], side: usize) -> Duration {
    median(runs.iter().map(|run| run.costs[side].time))
}

fn request_rows(Run { costs, api, .. }: &Run) -> [Row; 2] {
    let row =
        |what: &str, [ours, floor]: [String; 2]| [what.into(), ours, floor, "as above".into()];
    let git = |Cost { git, .. }| {
        [git.requests, git.listings, git.fetches, git.pushes].map(number).join(" / ")
    };
    let traffic = |Traffic { requests, writes, .. }| [requests, writes].map(number).join(" / ");
    [
        row("Requests to Git / listings / fetches / pushes among them", costs.map(git)),
        row("Requests to the API server / writes among them", api.map(traffic)),
    ]
}

fn rest_rows((git, api): (Counts, Traffic)) -> [Row; 2] {
    // The blueprints' repository is listed too.
    let chances = (REPOSITORIES + 1) as f64 * f64::from(INTERVALS);
    [
        [
            format!("At rest: ref listings for each repository and {} s", INTERVAL.as_secs()),
            format!("{:.2}, with {} fetches in all", git.listings as f64 / chances, git.fetches),
            "1".into(),
            "one listing; jitter shortens an interval by up to a tenth".into(),
        ],
        [
            format!("In {} s at rest: pushes / API writes", (INTERVAL * INTERVALS).as_secs()),
            format!(
                "{} / {}, with {} API reads",
                git.pushes,
                api.writes,
                api.requests - api.writes
            ),
            "0 / 0".into(),
            "nothing has changed".into(),
        ],
    ]
}
