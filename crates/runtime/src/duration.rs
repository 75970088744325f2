//! Durations in text: as people write them in flags and fields, and as Go programs write them.

use std::fmt;
use std::time::Duration;

pub use humantime::{format_duration as format, parse_duration as parse};

/// One end of a [`DurationRange`]. It keeps its unit, so that an error shows it as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    count: u32,
    unit: &'static str,
    value: Duration,
}

/// The durations that a flag or a field accepts, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DurationRange {
    shortest: Bound,
    longest: Bound,
    example: Option<&'static str>,
}

/// The text is no duration, or is outside the range. Shown as "use a duration from 1s to 2m".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("use a duration from {0}")]
pub struct DurationError(DurationRange);

/// A bound that is shown as `100ms`.
pub const fn millis(count: u32) -> Bound {
    Bound::new(count, "ms", Duration::from_millis(1))
}

/// A bound that is shown as `10s`.
pub const fn seconds(count: u32) -> Bound {
    Bound::new(count, "s", Duration::from_secs(1))
}

/// A bound that is shown as `10m`.
pub const fn minutes(count: u32) -> Bound {
    Bound::new(count, "m", Duration::from_mins(1))
}

/// A bound that is shown as `720h`.
pub const fn hours(count: u32) -> Bound {
    Bound::new(count, "h", Duration::from_hours(1))
}

/// A bound that is shown as `30d`.
pub const fn days(count: u32) -> Bound {
    Bound::new(count, "d", Duration::from_hours(24))
}

/// A bound that is shown as `100y`. A year has 365.25 days, as it does for [`parse`].
pub const fn years(count: u32) -> Bound {
    Bound::new(count, "y", Duration::from_hours(8766))
}

impl Bound {
    const fn new(count: u32, unit: &'static str, one: Duration) -> Self {
        Self { count, unit, value: one.saturating_mul(count) }
    }
}

impl DurationRange {
    /// Every duration from `shortest` to `longest`.
    pub const fn new(shortest: Bound, longest: Bound) -> Self {
        Self { shortest, longest, example: None }
    }

    /// The same range, whose error ends with ", such as `example`".
    pub const fn such_as(self, example: &'static str) -> Self {
        Self { example: Some(example), ..self }
    }

    /// Reads a duration such as `90s` or `1h 30m` that is within the range.
    pub fn parse(&self, text: &str) -> Result<Duration, DurationError> {
        parse(text).ok().filter(|duration| self.contains(*duration)).ok_or(DurationError(*self))
    }

    /// The range check alone, for a duration that was given in another form.
    pub fn contains(&self, duration: Duration) -> bool {
        (self.shortest.value..=self.longest.value).contains(&duration)
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.count, self.unit)
    }
}

impl fmt::Display for DurationRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.shortest, self.longest)?;
        self.example.map_or(Ok(()), |example| write!(f, ", such as {example}"))
    }
}

/// Go's units with their nanoseconds, largest first.
const GO_UNITS: [(&str, u128); 8] = [
    ("h", 3_600_000_000_000),
    ("m", 60_000_000_000),
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("\u{b5}s", 1_000),
    ("\u{3bc}s", 1_000),
    ("ns", 1),
];

/// Reads a duration that is not negative as Go's `time.ParseDuration` does, such as `1m30s`, `1.5s`
/// or `0`. Use it for text that a Go program also reads: [`parse`] accepts forms that Go refuses,
/// such as `3 sec` and `1d`.
pub fn parse_go(text: &str) -> Option<Duration> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text.strip_prefix('+').unwrap_or(text), 0_u128);
    match rest {
        "" => return None,
        "0" => return Some(Duration::ZERO),
        _ => {}
    }
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let (_, size) = GO_UNITS.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
        total = total.checked_add(digits.checked_mul(*size)? / scale)?;
        rest = tail;
    }
    Some(Duration::from_nanos(i64::try_from(total).ok()?.unsigned_abs()))
}

/// Writes a duration for a Go program, in the largest unit that loses nothing.
pub fn format_go(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    let exact = GO_UNITS.into_iter().find(|(_, size)| nanos.is_multiple_of(*size));
    let (unit, size) = exact.unwrap_or(("ns", 1));
    format!("{}{unit}", nanos / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_includes_its_ends_and_its_error_names_them() {
        let range = DurationRange::new(seconds(1), minutes(2));
        assert_eq!(range.parse("1s"), Ok(Duration::from_secs(1)));
        assert_eq!(range.parse("1m 60s"), Ok(Duration::from_mins(2)));
        for text in ["", "soon", "60", "-1s", "999ms", "121s"] {
            assert_eq!(range.parse(text).unwrap_err().to_string(), "use a duration from 1s to 2m");
        }
        let error = range.such_as("30s").parse("0s").unwrap_err();
        assert_eq!(error.to_string(), "use a duration from 1s to 2m, such as 30s");
    }

    #[test]
    fn a_bound_means_what_it_shows() {
        for bound in [millis(100), seconds(0), minutes(10), hours(720), days(3650), years(100)] {
            assert_eq!(parse(&bound.to_string()), Ok(bound.value), "{bound}");
        }
    }

    #[test]
    fn go_durations_are_read_as_go_reads_them() {
        for (text, millis) in [
            ("3s", 3000),
            ("1m30s", 90_000),
            (".5s", 500),
            ("+1.h", 3_600_000),
            ("0", 0),
            ("0s", 0),
        ] {
            let duration = Duration::from_millis(millis);
            assert_eq!(parse_go(text), Some(duration), "{text}");
            assert_eq!(parse_go(&format_go(duration)), Some(duration), "{text}");
        }
        for text in ["", "+", "3", "-1s", "3 s", "1d", "s", ".s", "1.2.3s", "3sec", "9999999h"] {
            assert_eq!(parse_go(text), None, "{text}");
        }
    }
}
