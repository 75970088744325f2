//! The scope that each instance really runs with, and whether it has a leader.

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{HubReader, Unseen};
use lanyard_runtime::installed::{self, published_scope};
use lanyard_runtime::lease::Leadership;
use lanyard_runtime::{Key, Scope};

/// What an instance's Lease says now.
pub struct LeaseState {
    pub leadership: Leadership,
    /// The scope that the operator runs with, unless none is seen to run.
    pub scope: Option<Scope>,
}

/// The scope of each installed instance: as its operator runs it, or else as it was installed.
pub async fn scopes_in_use(reader: &HubReader) -> Result<Vec<Scope>, Unseen> {
    let in_use = async |installed: Scope| {
        let lease = read_lease(reader, &installed.key()).await;
        lease.ok().and_then(|lease| lease.scope).unwrap_or(installed)
    };
    let installed = reader.seen(installed::instances(&ALL, &reader.hub).await)?;
    Ok(join_all(installed.into_iter().map(in_use)).await)
}

/// Reads the Lease of the instance at `key`.
pub async fn read_lease(reader: &HubReader, key: &Key) -> Result<LeaseState, Unseen> {
    Ok(match reader.get(key).await? {
        Some(lease) => state(&lease, Timestamp::now()),
        None => LeaseState { leadership: Leadership::NeverHeld, scope: None },
    })
}

fn state(lease: &Lease, now: Timestamp) -> LeaseState {
    let leadership = Leadership::of(lease, now);
    let scope = published_scope(&ALL, lease).filter(|_| leadership != Leadership::Lapsed);
    LeaseState { leadership, scope }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::Namespaces;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_published_scope_counts_until_nobody_renews_the_lease() {
        let running = Scope { watch: Namespaces::or_all(["a", "b"]), ..ALL.default_scope() };
        let renewed = Some("1970-01-01T00:00:00.000000Z");
        let cases = [
            ("a", renewed, 5, Leadership::Renewed),
            ("a", renewed, 60, Leadership::Lapsed),
            ("", renewed, 5, Leadership::Lapsed),
            ("", None, 60, Leadership::NeverHeld),
        ];
        for (holder, renewed, age, leadership) in cases {
            let mut metadata = running.key().metadata();
            metadata.annotations = Some(installed::annotations(&running));
            let spec =
                json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed});
            let lease = Lease { metadata, spec: serde_json::from_value(spec).unwrap() };
            let found = state(&lease, Timestamp::from_second(age).unwrap());
            assert_eq!(found.leadership, leadership);
            assert_eq!(
                found.scope.as_ref(),
                (leadership != Leadership::Lapsed).then_some(&running)
            );
        }
    }
}
