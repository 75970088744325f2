//! What the attributes of a secret's version mean. No I/O.

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

use crate::cloud::Stamp;

/// A list names no version, and its times are whole seconds. So a version this young could still be
/// followed by one that a list shows alike. The margin is for the two clocks.
const SETTLING_SECONDS: i64 = 5;

/// Its times are in seconds since 1970.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Attributes {
    enabled: Option<bool>,
    created: Option<i64>,
    updated: Option<i64>,
    #[serde(rename = "nbf")]
    not_before: Option<i64>,
    #[serde(rename = "exp")]
    expires: Option<i64>,
}

/// Key Vault serves a secret at any time, and leaves this to its reader.
#[derive(Debug)]
enum Validity {
    From(Timestamp),
    Now,
    Until(Timestamp),
}

impl Attributes {
    /// It changes with the validity too, so that a read brings the warning.
    pub fn stamp(&self, now: Timestamp) -> Option<Stamp> {
        let (created, updated) = self.created.zip(self.updated)?;
        let is_settled = updated.saturating_add(SETTLING_SECONDS) < now.as_second();
        is_settled.then(|| {
            Stamp(format!("{created} {updated} {:?} {:?}", self.enabled, self.validity(now)))
        })
    }

    pub fn warning(&self, now: Timestamp) -> Option<String> {
        match self.validity(now) {
            Validity::From(start) => {
                Some(format!("its activation date, {start}, has not come yet"))
            }
            Validity::Now => None,
            Validity::Until(end) => Some(format!(
                "it expired at {end}, and Key Vault still serves it; add a new version"
            )),
        }
    }

    fn validity(&self, now: Timestamp) -> Validity {
        let time = |seconds: Option<i64>| Timestamp::from_second(seconds?).ok();
        match (time(self.not_before), time(self.expires)) {
            (_, Some(end)) if end <= now => Validity::Until(end),
            (Some(start), _) if now < start => Validity::From(start),
            _ => Validity::Now,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRITTEN: Attributes = Attributes {
        enabled: Some(true),
        created: Some(100),
        updated: Some(100),
        not_before: Some(200),
        expires: Some(300),
    };

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn a_version_has_no_stamp_while_another_could_get_its_time() {
        for (now, has_stamp) in [(0, false), (100, false), (105, false), (106, true)] {
            assert_eq!(WRITTEN.stamp(at(now)).is_some(), has_stamp, "{now}");
        }
        assert_eq!(Attributes::default().stamp(at(1000)), None);
    }

    #[test]
    fn a_stamp_changes_with_all_that_a_read_would_show() {
        let stamp = WRITTEN.stamp(at(200));
        assert_eq!(WRITTEN.stamp(at(299)), stamp);
        for (changed, now) in [
            (Attributes { created: Some(99), ..WRITTEN }, 200),
            (Attributes { updated: Some(101), ..WRITTEN }, 200),
            (Attributes { enabled: Some(false), ..WRITTEN }, 200),
            (WRITTEN, 199),
            (WRITTEN, 300),
        ] {
            assert_ne!(changed.stamp(at(now)), stamp, "{now}");
        }
    }

    #[test]
    fn a_warning_gives_the_date_and_does_not_change_with_time() {
        assert!(
            WRITTEN.warning(at(199)).unwrap().contains("activation date, 1970-01-01T00:03:20Z")
        );
        assert_eq!(WRITTEN.warning(at(200)), None);
        assert!(WRITTEN.warning(at(300)).unwrap().contains("expired at 1970-01-01T00:05:00Z"));
        assert_eq!(WRITTEN.warning(at(300)), WRITTEN.warning(at(9000)));
    }
}
