//! Durations as Go writes them. `humantime` takes forms that Go refuses, such as `3 sec`.

use std::time::Duration;

/// With their nanoseconds, largest first.
const UNITS: [(&str, u128); 8] = [
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ns", 1),
];

/// A duration above zero, such as `1m30s` or `1.5s`.
pub(super) fn parse(text: &str) -> Option<Duration> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text.strip_prefix('+').unwrap_or(text), 0_u128);
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let (_, size) = UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
        total = total.checked_add(digits.checked_mul(*size)? / scale)?;
        rest = tail;
    }
    let nanos = i64::try_from(total).ok().filter(|nanos| *nanos > 0)?;
    Some(Duration::from_nanos(nanos.unsigned_abs()))
}

/// In the largest unit that loses nothing.
pub(super) fn format(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    let exact = UNITS.into_iter().find(|(_, size)| nanos.is_multiple_of(*size));
    let (unit, size) = exact.unwrap_or(("ns", 1));
    format!("{}{unit}", nanos / size)
}
