//! Whether an instance has a leader.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use lanyard_runtime::Key;

use super::{Survey, Unseen};

/// How many seconds the caller's clock may be ahead of the leader's.
const SKEW: i64 = 30;

impl Survey {
    /// Whether somebody renews the Lease at `key`. An operator that elects no leader has none.
    pub async fn leads(&self, key: &Key) -> Result<Option<bool>, Unseen> {
        Ok(self.get(key).await?.map(|lease| is_fresh(&lease, Timestamp::now())))
    }
}

fn is_fresh(lease: &Lease, now: Timestamp) -> bool {
    lease.spec.as_ref().is_some_and(|spec| {
        let lasts = i64::from(spec.lease_duration_seconds.unwrap_or(0)) + SKEW;
        spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty())
            && spec.renew_time.as_ref().is_some_and(|at| now.as_second() - at.0.as_second() < lasts)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_is_fresh_while_someone_renews_it() {
        for (holder, age, expected) in [("a", 5, true), ("a", 60, false), ("", 5, false)] {
            let lease = serde_json::json!({"spec": {"holderIdentity": holder,
                "leaseDurationSeconds": 15, "renewTime": "1970-01-01T00:00:00.000000Z"}});
            let now = Timestamp::from_second(age).unwrap();
            assert_eq!(is_fresh(&serde_json::from_value(lease).unwrap(), now), expected);
        }
    }
}
