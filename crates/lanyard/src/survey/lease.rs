//! What an instance's Lease tells: whether it has a leader, and the scope that it runs with.

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use lanyard_runtime::{Key, Scope};

use super::{Survey, Unseen};
use crate::install::published_scope;

/// How many seconds the caller's clock may be ahead of the leader's.
const SKEW: i64 = 30;

/// What an instance's Lease says now.
pub struct LeaseState {
    /// Whether somebody renews it. `None` if no leader was ever elected on it.
    pub leads: Option<bool>,
    /// The scope that the operator runs with, unless none is seen to run.
    pub scope: Option<Scope>,
}

impl Survey {
    /// Reads the Lease of the instance at `key`.
    pub async fn lease(&self, key: &Key) -> Result<LeaseState, Unseen> {
        let lease = self.get::<Lease>(key).await?;
        let elected = lease.as_ref().filter(|lease| has_election(lease));
        let leads = elected.map(|lease| is_fresh(lease, Timestamp::now()));
        let scope = lease.filter(|_| leads != Some(false)).as_ref().and_then(published_scope);
        Ok(LeaseState { leads, scope })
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
