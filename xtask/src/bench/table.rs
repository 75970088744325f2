//! Figures as Markdown.

use std::time::Duration;

use crate::proc::Memory;

/// What is measured, Lanyard's figure, the floor's, and what the floor is.
pub type Row = [String; 4];

/// A table that grows as figures are taken, so that a run that fails still shows what it saw.
#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn add(&mut self, what: &str, ours: String, floor: String, floor_is: &str) {
        eprintln!("  {what}: {ours}");
        self.0.push([what.to_owned(), ours, floor, floor_is.to_owned()]);
    }

    /// Adds a row above the others.
    pub fn lead_with(&mut self, what: &str, ours: String, floor: String, floor_is: &str) {
        self.add(what, ours, floor, floor_is);
        self.0.rotate_right(1);
    }

    pub fn print(&self, title: &str) {
        println!("\n{}", beside_floors(title, &self.0));
    }
}

/// A table of Lanyard's figures beside their floors.
pub fn beside_floors(title: &str, rows: &[Row]) -> String {
    markdown([title, "Lanyard", "Floor", "The floor is"], rows)
}

/// A Markdown table of `rows`, under the column titles `head`.
pub fn markdown<const N: usize>(head: [&str; N], rows: &[[String; N]]) -> String {
    let lines = [head.join(" | "), ["---"; N].join(" | ")].into_iter();
    let lines = lines.chain(rows.iter().map(|row| row.join(" | ")));
    lines.map(|line| format!("| {line} |")).collect::<Vec<_>>().join("\n")
}

/// A row that gives both figures in `unit`, and their ratio if the floor is above zero.
pub fn compare(what: &str, [ours, floor]: [f64; 2], unit: &str, floor_is: &str) -> Row {
    let ratio =
        if floor > 0.0 { format!(" ({:.2} x the floor)", ours / floor) } else { String::new() };
    [what.into(), format!("{ours:.1} {unit}{ratio}"), format!("{floor:.1} {unit}"), floor_is.into()]
}

/// What is measured, its unit, and its total.
pub type Figure = (&'static str, &'static str, f64);

/// The table that compares what each `thing` costs at a smaller and a larger count of them.
pub fn growth<const N: usize>(thing: &str, sizes: [(usize, [Figure; N]); 2]) -> String {
    let [(few, small), (many, large)] = sizes;
    let rows = small.into_iter().zip(large).map(|((what, unit, small), (.., large))| {
        let (small, large) = (small / few as f64, large / many as f64);
        let [from, to] = [small, large].map(|each| format!("{each:.2} {unit}"));
        [what.to_owned(), from, to, format!("{:.2}", large / small)]
    });
    let [from, to] = [few, many].map(|count| format!("At {} {thing}s", number(count)));
    markdown([&format!("For each {thing}"), &from, &to, "Ratio"], &Vec::from_iter(rows))
}

/// The middle value, or the higher of the middle two.
pub fn median<T: Copy + Default + Ord>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or_default()
}

/// How many runs a table rests on.
pub fn runs(count: usize) -> String {
    match count {
        1 => "one run".to_owned(),
        _ => format!("median of {count} runs"),
    }
}

/// A count, with commas between the thousands.
pub fn number(value: usize) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// A time in seconds, with its unit.
pub fn seconds(time: Duration) -> String {
    format!("{:.2} s", time.as_secs_f64())
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub fn mib(kib: u64) -> f64 {
    kib as f64 / 1024.0
}

/// A short time in milliseconds, or a long one in seconds.
pub fn time(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.1} ms", millis(time)),
        _ => seconds(time),
    }
}

/// A time, and its ratio to the floor's.
pub fn over_floor(ours: Duration, floor: Duration) -> String {
    format!("{} ({:.2} x the floor)", time(ours), ours.div_duration_f64(floor))
}

pub fn pair(first: usize, second: usize) -> String {
    format!("{} / {}", number(first), number(second))
}

pub fn memory(Memory { resident, peak }: Memory) -> String {
    format!("{:.1} MiB (peak {:.1})", mib(resident), mib(peak))
}

/// What follows a figure that should be at most `limit`.
pub fn target(figure: f64, limit: f64, unit: &str) -> String {
    let verdict = if figure <= limit { "met" } else { "**missed**" };
    format!("; target {}: {verdict}", format!("{limit} {unit}").trim_end())
}
