//! The figures as Markdown.

use super::measure::{Figures, IDLE_POLLS, Run};
use super::rig::{UNRELATED_KIB, UNRELATED_SECRETS};
use crate::bench::bulk::WIDTH;
use crate::bench::table::{
    self, Row, beside_floors, median, memory, mib, millis, number, pair, runs, seconds,
};
use crate::proc::Memory;

/// The table for one count of items.
pub fn table(figures: &Figures) -> String {
    let runs = runs(figures.runs.len());
    let title = format!("{} OnePasswordItems, {runs}", number(figures.count));
    let rows = [time_rows(figures), traffic_rows(figures), memory_rows(figures)].concat();
    beside_floors(&title, &rows)
}

/// The table that compares what an item costs at two counts.
pub fn growth(small: &Figures, large: &Figures) -> String {
    let totals = |figures: &Figures| {
        let (synced, empty) = (synced_memory(figures), figures.empty);
        let [resident, peak] = [(synced.resident, empty.resident), (synced.peak, empty.peak)]
            .map(|(synced, empty)| synced as f64 - empty as f64);
        [
            ("Time", "ms", millis(of_runs(figures, |run| run.sync.time))),
            ("The floor's time", "ms", millis(of_runs(figures, |run| run.floor.time))),
            ("Processor time", "ms", millis(of_runs(figures, |run| run.sync.start.cpu_time))),
            ("Memory at rest, above an empty operator's", "KiB", resident),
            ("Peak memory, above an empty operator's", "KiB", peak),
        ]
    };
    table::growth("item", [small, large].map(|figures| (figures.count, totals(figures))))
}

fn time_rows(figures: &Figures) -> Vec<Row> {
    let time = of_runs(figures, |run| run.sync.time);
    let floor = of_runs(figures, |run| run.floor.time);
    vec![
        [
            "All Secrets and statuses written".into(),
            format!("{} ({:.2} x the floor)", seconds(time), time.div_duration_f64(floor)),
            seconds(floor),
            format!("the same writes from a plain client, {WIDTH} at once"),
        ],
        [
            "Processor time".into(),
            format!(
                "{}, and {} for the Connect stand-in and the observer",
                seconds(of_runs(figures, |run| run.sync.start.cpu_time)),
                seconds(of_runs(figures, |run| run.sync.rig_cpu_time)),
            ),
            seconds(of_runs(figures, |run| run.floor.cpu_time)),
            "that client".into(),
        ],
    ]
}

fn traffic_rows(figures: &Figures) -> Vec<Row> {
    let Figures { count, restart, restart_traffic, idle_requests, idle_traffic, .. } = figures;
    vec![
        [
            "Requests to Connect".into(),
            number(of_runs(figures, |run| run.sync.start.connect_requests)),
            number(count + 2),
            "two lists, and each item once".into(),
        ],
        [
            "Requests to the API server / writes among them".into(),
            pair(
                of_runs(figures, |run| run.traffic.requests),
                of_runs(figures, |run| run.traffic.writes),
            ),
            pair(
                of_runs(figures, |run| run.floor_traffic.requests),
                of_runs(figures, |run| run.floor_traffic.writes),
            ),
            "that client".into(),
        ],
        [
            "One idle poll: requests to Connect / writes".into(),
            // Rounded up, so that a single write shows.
            pair(median(idle_requests.iter().copied()), idle_traffic.writes.div_ceil(IDLE_POLLS)),
            pair(1, 0),
            "one list of vaults".into(),
        ],
        [
            "Restart with nothing to change: writes".into(),
            format!(
                "{}, with {} requests to Connect and {} to the API server",
                number(restart_traffic.writes),
                number(restart.connect_requests),
                number(restart_traffic.requests),
            ),
            number(0),
            "no write".into(),
        ],
    ]
}

fn memory_rows(figures: &Figures) -> Vec<Row> {
    let (crowded, alone) = (figures.crowded.memory, figures.restart.memory);
    let more = mib(crowded.resident) - mib(alone.resident);
    vec![
        [
            "Resident memory".into(),
            memory(synced_memory(figures)),
            memory(figures.empty),
            "the operator with no items".into(),
        ],
        [
            format!("With {} unrelated Secrets of {UNRELATED_KIB} KiB", number(UNRELATED_SECRETS)),
            format!("{}: {more:+.1} MiB", memory(crowded)),
            memory(alone),
            "the same restart without them".into(),
        ],
    ]
}

fn synced_memory(figures: &Figures) -> Memory {
    Memory {
        resident: of_runs(figures, |run| run.sync.start.memory.resident),
        peak: of_runs(figures, |run| run.sync.start.memory.peak),
    }
}

/// The median of a figure over the runs.
fn of_runs<T: Copy + Default + Ord>(figures: &Figures, figure: fn(&Run) -> T) -> T {
    median(figures.runs.iter().map(figure))
}
