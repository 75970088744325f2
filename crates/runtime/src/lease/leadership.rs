//! What a Lease says to somebody who takes no part in the election. No I/O.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;

/// How many seconds the caller's clock may be ahead of the leader's.
const SKEW: i64 = 30;

/// Whether a replica leads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leadership {
    /// There is no Lease, or the operator runs without `--leader-elect`.
    NeverHeld,
    /// One does.
    Renewed,
    /// The last leader has released the Lease, or has stopped renewing it.
    Lapsed,
}

impl Leadership {
    /// What `lease` shows at the time `now`.
    pub fn of(lease: &Lease, now: Timestamp) -> Self {
        let Some(spec) = &lease.spec else { return Self::NeverHeld };
        let Some(renewed) = &spec.renew_time else { return Self::NeverHeld };
        let lasts = i64::from(spec.lease_duration_seconds.unwrap_or_default()) + SKEW;
        let is_held = spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
        let is_fresh = now.as_second() - renewed.0.as_second() < lasts;
        if is_held && is_fresh { Self::Renewed } else { Self::Lapsed }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_lease_lapses_when_it_is_released_or_not_renewed() {
        let renewed = Some("1970-01-01T00:00:00.000000Z");
        for (holder, renewed, age, expected) in [
            ("a", renewed, 44, Leadership::Renewed),
            ("a", renewed, 45, Leadership::Lapsed),
            ("", renewed, 1, Leadership::Lapsed),
            ("", None, 45, Leadership::NeverHeld),
        ] {
            let spec =
                json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed});
            let lease = Lease { spec: serde_json::from_value(spec).unwrap(), ..Lease::default() };
            assert_eq!(Leadership::of(&lease, Timestamp::from_second(age).unwrap()), expected);
        }
    }
}
