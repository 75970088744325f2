//! When the end of a credential is worth a finding. No I/O.

use jiff::{SignedDuration, Timestamp};
use lanyard_runtime::inspect::{Check, Finding};

const NEAR: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Whether a credential will be replaced before its end.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Renewal {
    /// The operator renews it, and is not late. A short life is then no fault.
    OnTime,
    /// Nothing shows that it will be renewed.
    Uncertain,
}

/// The finding for the credential called `what`, if its `end` is past or near.
pub fn expiry(
    what: &str,
    end: Timestamp,
    renewal: Renewal,
    now: Timestamp,
    fix: &str,
) -> Option<Finding> {
    if end <= now {
        return Some(Finding::missing(Check::Credentials, format!("{what} expired at {end}"), fix));
    }
    (end.duration_since(now) < NEAR && renewal == Renewal::Uncertain)
        .then(|| Finding::warning(Check::Credentials, format!("{what} expires at {end}"), fix))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::inspect::Severity;

    use super::*;

    #[test]
    fn an_end_that_is_near_counts_unless_renewal_will_come_first() {
        let cases = [
            (720, Renewal::Uncertain, None),
            (24, Renewal::OnTime, None),
            (24, Renewal::Uncertain, Some(Severity::Warning)),
            (0, Renewal::OnTime, Some(Severity::Missing)),
            (-1, Renewal::Uncertain, Some(Severity::Missing)),
        ];
        let now = Timestamp::UNIX_EPOCH;
        for (hours, renewal, expected) in cases {
            let found = expiry("it", now + SignedDuration::from_hours(hours), renewal, now, "");
            assert_eq!(found.map(|finding| finding.severity), expected, "{hours} h, {renewal:?}");
        }
    }
}
