//! Figures as Markdown.

use std::time::Duration;

/// What is measured, Lanyard's figure, the floor's, and what the floor is.
pub type Row = [String; 4];

/// A table of Lanyard's figures beside their floors.
pub fn beside_floors(title: &str, rows: &[Row]) -> String {
    markdown([title, "Lanyard", "Floor", "The floor is"], rows)
}

/// A Markdown table of `rows`, under the column titles `head`.
pub fn markdown(head: [&str; 4], rows: &[Row]) -> String {
    let lines = [head.join(" | "), ["---"; 4].join(" | ")].into_iter();
    let lines = lines.chain(rows.iter().map(|row| row.join(" | ")));
    lines.map(|line| format!("| {line} |")).collect::<Vec<_>>().join("\n")
}

/// A row that gives both figures in `unit`, and their ratio if the floor is above zero.
pub fn compare(what: &str, [ours, floor]: [f64; 2], unit: &str, floor_is: &str) -> Row {
    let ratio =
        if floor > 0.0 { format!(" ({:.2} x the floor)", ours / floor) } else { String::new() };
    [what.into(), format!("{ours:.1} {unit}{ratio}"), format!("{floor:.1} {unit}"), floor_is.into()]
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
