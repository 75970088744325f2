//! What an instance's Lease tells: whether it has a leader, and the scope that it runs with.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use lanyard_runtime::{Key, Scope};

use super::{Survey, Unseen};
use crate::install::published_scope;

/// How many seconds the caller's clock may be ahead of the leader's.
const SKEW: i64 = 30;

impl Survey {
    /// Whether somebody renews the Lease at `key`. `None` if no leader was ever elected on it.
    pub async fn leads(&self, key: &Key) -> Result<Option<bool>, Unseen> {
        let lease = self.get(key).await?.filter(has_election);
        Ok(lease.map(|lease| is_fresh(&lease, Timestamp::now())))
    }

    /// The scope that the operator of the instance at `key` runs with, unless none is seen to run.
    pub async fn running_scope(&self, key: &Key) -> Result<Option<Scope>, Unseen> {
        let is_live = |lease: &Lease| !has_election(lease) || is_fresh(lease, Timestamp::now());
        Ok(self.get(key).await?.filter(is_live).as_ref().and_then(published_scope))
    }
}

fn has_election(lease: &Lease) -> bool {
    lease.spec.as_ref().is_some_and(|spec| spec.renew_time.is_some())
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
