//! SyncedSecrets and OnePasswordItems that are not ready.

use std::collections::BTreeMap;

use kube::ResourceExt;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::{Key, Reason, Scope};

use super::finding::{Check, Finding, Severity, some_of};
use crate::cluster::diagnosis::{is_among, is_clusters_fault};
use crate::cluster::statuses::{Item, Status, Synced};
use crate::survey::HubFlags;

/// The reasons that no tenant can fix. Any other may be a typo, and must not fail the check.
const OPERATORS_REASONS: [Reason; 2] = [Reason::CacheUnavailable, Reason::RestartFailed];

/// One finding for each kind and reason.
pub fn check(synced: &[Synced], items: &[Item], hub: &HubFlags) -> Vec<Finding> {
    let synced = synced.iter().map(|it| ("SyncedSecret", Key::of(it), &it.status));
    let items = items.iter().map(|it| ("OnePasswordItem", Key::of(it), &it.status));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (kind, key, status) in synced.chain(items) {
        let Some(ready) = status.not_ready() else { continue };
        let reason = ready.reason.as_deref().unwrap_or_default();
        if !is_told_by_cluster(reason, status) {
            let message = ready.message.as_deref().unwrap_or_default();
            groups.entry((kind, reason)).or_default().push((key, message));
        }
    }
    let findings = groups.into_iter().filter_map(|((kind, reason), objects)| {
        let (Key { namespace, name }, first) = objects.first()?;
        let keys = some_of(objects.iter().map(|(key, _)| key));
        let message = format!("{reason} is reported by {kind} {keys}: {first}");
        let explain = format!("explain {}/{name} -n {namespace}", kind.to_lowercase());
        let fix = format!("see {}", hub.lanyard(&explain));
        let severity = if is_among(reason, &OPERATORS_REASONS) {
            Severity::Missing
        } else {
            Severity::Warning
        };
        Some(Finding { severity, ..Finding::missing(Check::Secrets, message, fix) })
    });
    findings.collect()
}

/// The copies that the instance delivered for namespaces that it no longer watches.
pub fn check_records(records: &[DeliveryRecord], scope: &Scope, hub: &HubFlags) -> Option<Finding> {
    let owner = |it: &DeliveryRecord| {
        Key::new(&it.spec.synced_secret.namespace, &it.spec.synced_secret.name)
    };
    let unwatched =
        Vec::from_iter(records.iter().filter(|it| !scope.watch.contains(&owner(it).namespace)));
    let first = unwatched.first()?.name_any();
    let owners = Vec::from_iter(unwatched.into_iter().map(owner));
    Some(Finding::missing(
        Check::Secrets,
        format!(
            "the copies of SyncedSecret {} are not updated: the instance no longer watches that namespace",
            some_of(&owners)
        ),
        format!(
            "add the namespace to --watch-namespaces; or if the copies may stay as they are, delete each record, as with {}",
            hub.kubectl(&format!("delete deliveryrecord -n {} {first}", scope.namespace))
        ),
    ))
}

/// Whether the failure is that of a cluster, which has a finding of its own.
fn is_told_by_cluster(reason: &str, status: &Status) -> bool {
    let mut failing = status.clusters.failing.iter().filter(|it| is_clusters_fault(&it.reason));
    failing.any(|it| it.reason == reason || is_among(reason, &[Reason::ClustersNotCurrent]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::statuses::tests::statuses;

    #[test]
    fn only_what_no_tenant_can_fix_fails_the_check() {
        // `Ready` and its reason, the reason of a failing cluster, and the finding.
        let cases = [
            ("True", "Synced", None, None),
            ("False", "ItemNotFound", None, Some(Severity::Warning)),
            ("False", "Unreadable", None, Some(Severity::Warning)),
            ("False", "CacheUnavailable", None, Some(Severity::Missing)),
            ("False", "RestartFailed", None, Some(Severity::Missing)),
            ("False", "RestartFailed", Some("RestartFailed"), None),
            ("False", "ClustersNotCurrent", Some("Forbidden"), None),
            ("False", "ClustersNotCurrent", Some("SecretConflict"), Some(Severity::Warning)),
        ];
        for (ready, reason, there, expected) in cases {
            let failing = Vec::from_iter(
                there.map(|it| json!({"name": "east", "reason": it, "message": ""})),
            );
            let status = json!({
                "conditions": [{"type": "Ready", "status": ready, "reason": reason}],
                "clusters": {"selected": 1, "current": 0, "failing": failing},
            });
            let found = check(
                &statuses(&[("a", status.clone()), ("b", status)]).synced,
                &[],
                &HubFlags::default(),
            );
            let severities = Vec::from_iter(found.iter().map(|it| it.severity));
            assert_eq!(severities, expected.as_slice(), "{reason}, {there:?}");
        }
    }
}
