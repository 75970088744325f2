//! What is known of the end of one lease or token. No I/O.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_vault::Grant;
use serde::{Deserialize, Serialize};

use crate::issuer::Term;

/// Vault counts in whole seconds, so two answers about one end differ by up to this.
const ROUNDING: Duration = Duration::from_millis(1500);

/// This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lifetime {
    ends_at: Timestamp,
    /// See [`Term::limit`].
    limit: Option<Timestamp>,
    /// The seconds that a renewal should grant, or `None` if no renewal can help.
    increment: Option<u64>,
}

impl Lifetime {
    /// What a call that was `sent` then has granted, or `None` if that has no end.
    pub fn of(grant: Grant, sent: Timestamp) -> Option<Self> {
        let length = grant.lifetime?;
        let increment = Some(length.as_secs().max(1));
        let renewable = Self { ends_at: after(sent, length), limit: None, increment };
        Some(if grant.is_renewable { renewable } else { renewable.last() })
    }

    /// What to ask of a renewal, if one can help.
    pub fn increment(self) -> Option<Duration> {
        self.increment.map(Duration::from_secs)
    }

    /// The same, when it cannot be renewed.
    pub fn last(self) -> Self {
        Self { limit: Some(self.ends_at), increment: None, ..self }
    }

    /// The same for a token, renewed only as far as its one `lease` needs. So a token that nobody
    /// revokes ends soon after the lease, and not after Vault's default of 32 days.
    pub fn serving(self, lease: Self) -> Self {
        let needed = lease.increment.map_or(u64::MAX, |seconds| seconds.saturating_mul(2));
        Self { increment: self.increment.map(|usual| usual.min(needed)), ..self }
    }

    /// After a renewal that asked for far too much, and so was `granted` all that is left.
    pub fn probed(self, granted: Duration, sent: Timestamp) -> Self {
        let ends_at = after(sent, granted);
        Self { ends_at, limit: Some(ends_at), ..self }
    }

    /// After a renewal that asked for the [`increment`](Self::increment).
    pub fn renewed(self, granted: Duration, sent: Timestamp) -> Self {
        let end = after(sent, granted);
        // A periodic token answers a probe with its period, and then outlives that.
        let limit = self.limit.filter(|limit| end <= after(*limit, ROUNDING));
        let is_cut_short = self.increment().is_some_and(|asked| granted + ROUNDING < asked);
        match limit {
            // The same limit stays the same time, since a status shows it.
            Some(limit) if is_cut_short && limit <= after(end, ROUNDING) => {
                Self { ends_at: limit, ..self }.last()
            }
            _ if is_cut_short => Self { ends_at: end, ..self }.last(),
            _ => Self { ends_at: limit.map_or(end, |limit| end.min(limit)), limit, ..self },
        }
    }

    /// The term of a lease with this lifetime. It dies with its `token`, whatever Vault says of it.
    pub fn term(self, token: Option<Self>, starts_at: Timestamp) -> Term {
        let token = token.unwrap_or(self);
        let ends_at = self.ends_at.min(token.ends_at);
        Term {
            starts_at,
            ends_at,
            limit: self.limit.into_iter().chain(token.limit).min(),
            is_renewable: [self, token]
                .iter()
                .all(|it| it.increment.is_some() || it.ends_at > ends_at),
        }
    }
}

fn after(time: Timestamp, length: Duration) -> Timestamp {
    time.checked_add(length).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    fn granted(length: u64, is_renewable: bool) -> Lifetime {
        Lifetime::of(Grant { lifetime: Some(seconds(length)), is_renewable, uses: None }, at(0))
            .unwrap()
    }

    /// Issued at 0 for `length`, and probed.
    fn limited(length: u64, limit: u64) -> Lifetime {
        granted(length, true).probed(seconds(limit), at(0)).renewed(seconds(length), at(0))
    }

    #[test]
    fn a_token_is_renewed_only_as_far_as_its_lease_needs() {
        let cases = [
            (granted(2_764_800, true), granted(600, true), Some(1200)),
            (granted(60, true), granted(600, true), Some(60)),
            (granted(3600, true), granted(600, false), Some(3600)),
            (granted(3600, false), granted(600, true), None),
        ];
        for (token, lease, expected) in cases {
            assert_eq!(token.serving(lease).increment(), expected.map(seconds), "{token:?}");
        }
    }

    #[test]
    fn the_earliest_real_end_counts() {
        let lease = limited(600, 900);
        let cases = [
            ("a token with no end", lease, None, (600, Some(900), true)),
            ("a short token", lease, Some(limited(6, 3600)), (6, Some(900), true)),
            ("a token with an early limit", lease, Some(limited(6, 60)), (6, Some(60), true)),
            ("a batch token", lease, Some(granted(6, false)), (6, Some(6), false)),
            ("a longer batch token", lease, Some(granted(700, false)), (600, Some(700), true)),
            ("a fixed lease", granted(600, false), Some(limited(6, 3600)), (6, Some(600), true)),
            ("an unprobed lease", granted(600, true), None, (600, None, true)),
            ("cut short", lease.renewed(seconds(499), at(400)), None, (900, Some(900), false)),
            ("a lowered limit", lease.renewed(seconds(50), at(200)), None, (250, Some(250), false)),
            (
                "a periodic token",
                lease.renewed(seconds(600), at(20)),
                Some(limited(60, 60).renewed(seconds(60), at(20))),
                (80, Some(900), true),
            ),
            (
                "a token that lasts one period",
                lease,
                Some(limited(60, 60).renewed(seconds(40), at(20))),
                (60, Some(60), false),
            ),
        ];
        for (case, lease, token, (end, limit, is_renewable)) in cases {
            let expected =
                Term { starts_at: at(0), ends_at: at(end), limit: limit.map(at), is_renewable };
            assert_eq!(lease.term(token, at(0)), expected, "{case}");
        }
    }
}
