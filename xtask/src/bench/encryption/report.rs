//! The table for one count of Secrets.

use std::time::Duration;

use super::figures::Figures;
use crate::bench::bulk::WIDTH;
use crate::bench::table::{self, mib, number, seconds};

/// The target for time, as a multiple of the floor.
const MOST_FLOORS: f64 = 1.25;
/// The target for memory.
const MOST_MIB: u32 = 40;

/// The table of `figures`, whose memory should not exceed that of a `smaller` count.
pub fn table(figures: &Figures, smaller: Option<&Figures>) -> String {
    let Figures { count, runs, time, floor, kubectl, peak, empty_peak } = *figures;
    let beside_floor = |time: Duration| {
        format!("{} ({:.2} x the floor)", seconds(time), time.div_duration_f64(floor))
    };
    let mut rows = vec![[
        "`lanyard encryption apply`, from start to exit".into(),
        beside_floor(time),
        format!("{}: a metadata list, then empty patches, {WIDTH} at once", seconds(floor)),
        format!("at most {MOST_FLOORS} x the floor"),
    ]];
    rows.extend(kubectl.map(|time| {
        let what = "`kubectl get` piped to `kubectl replace`, one run";
        [what.into(), beside_floor(time), format!("{}: the same", seconds(floor)), "none".into()]
    }));
    let growth = smaller.map(|Figures { count, peak, .. }| {
        format!(", and no more than the {:.1} MiB at {} Secrets", mib(*peak), number(*count))
    });
    rows.push([
        "Lanyard's peak resident memory, at worst".into(),
        format!("{:.1} MiB", mib(peak)),
        format!("{:.1} MiB: the same command with no Secrets", mib(empty_peak)),
        format!("under {MOST_MIB} MiB{}", growth.unwrap_or_default()),
    ]);
    let title = format!("Rewriting {} Secrets of 1 KiB, {}", number(count), table::runs(runs));
    table::markdown([&title, "Measured", "Floor", "Target"], &rows)
}
