//! Secrets that an instance does not keep current, as `doctor` reports them.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_access::cluster::diagnosis::is_clusters_fault;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::inspect::{Check, Finding, HubFlags, HubReader, ModuleFindings, is_among};
use lanyard_runtime::text::some_of;
use lanyard_runtime::{Key, Reason, Scope};

use crate::kinds::list::WITH_STATUS;
use crate::statuses::{PartialStatus, WithStatus};

/// The reasons that no tenant can fix. Any other may be a typo, and must not fail the check.
const OPERATORS_REASONS: [Reason; 2] = [Reason::CacheUnavailable, Reason::RestartFailed];

pub async fn check(reader: &HubReader, scope: &Scope) -> ModuleFindings {
    let list = async |kind: ApiResource| {
        (reader.list_in_as::<WithStatus>(&kind, &scope.watch).await, kind.kind)
    };
    let (lists, records, served) = futures::join!(
        futures::future::join_all(WITH_STATUS.iter().map(|kind| list(kind()))),
        reader.list(Some(&scope.namespace)),
        reader.narrowed(scope),
    );
    let objects = lists.iter().flat_map(|(objects, kind)| {
        objects.iter().map(move |object| (kind.as_str(), Key::of(object), &object.status))
    });
    let (objects, left_out): (Vec<_>, Vec<_>) =
        objects.partition(|(_, key, _)| served.watch.contains(&key.namespace));
    let mut found = not_ready(objects.into_iter(), &reader.flags);
    found.findings.extend(unwatched(&records.unwrap_or_default(), &served, &reader.flags));
    let left_out = some_of(BTreeSet::from_iter(left_out.iter().map(|(_, key, _)| &key.namespace)));
    if let Some(selector) = scope.watch_selector().filter(|_| !left_out.is_empty()) {
        found.notes.push(format!(
            "namespace {left_out} has objects that ask for Secrets and does not match \
             --watch-selector={selector}, so this instance does not serve them"
        ));
    }
    found
}

/// One finding for each kind and reason, or a note if the objects wait as their specs ask. Each object
/// is given as its kind, key and status.
fn not_ready<'a>(
    objects: impl Iterator<Item = (&'a str, Key, &'a PartialStatus)>,
    hub: &HubFlags,
) -> ModuleFindings {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (kind, key, status) in objects {
        let Some(ready) = status.not_ready() else { continue };
        let reason = ready.reason.as_deref().unwrap_or_default();
        if !is_reported_for_cluster(reason, status) {
            let message = ready.message.as_deref().unwrap_or_default();
            groups.entry((kind, reason)).or_default().push((key, message));
        }
    }
    let mut found = ModuleFindings::default();
    for ((kind, reason), objects) in groups {
        let Some((Key { namespace, name }, first)) = objects.first() else { continue };
        let keys = some_of(objects.iter().map(|(key, _)| key));
        let message = format!("{reason} is reported by {kind} {keys}: {first}");
        if reason.parse().is_ok_and(Reason::is_intended) {
            found.notes.push(message);
            continue;
        }
        let explain = format!("explain {}/{name} -n {namespace}", kind.to_lowercase());
        let finding =
            if is_among(reason, &OPERATORS_REASONS) { Finding::missing } else { Finding::warning };
        found.findings.push(finding(
            Check::Secrets,
            message,
            format!("see {}", hub.lanyard(&explain)),
        ));
    }
    found
}

/// The copies that the instance delivered for namespaces that it no longer watches.
fn unwatched(records: &[DeliveryRecord], scope: &Scope, hub: &HubFlags) -> Option<Finding> {
    let owner = |record: &DeliveryRecord| {
        Key::new(&record.spec.synced_secret.namespace, &record.spec.synced_secret.name)
    };
    let unwatched = Vec::from_iter(
        records.iter().filter(|record| !scope.watch.contains(&owner(record).namespace)),
    );
    let first = unwatched.first()?.name_any();
    let owners = some_of(unwatched.into_iter().map(owner));
    let delete = hub.kubectl(&format!("delete deliveryrecord -n {} {first}", scope.namespace));
    let watch = match scope.watch_selector() {
        Some(selector) => format!("label the namespace to match {selector}"),
        None => "add the namespace to --watch-namespaces".to_owned(),
    };
    Some(Finding::missing(
        Check::Secrets,
        format!(
            "the copies of SyncedSecret {owners} are not updated: the instance no longer watches that namespace"
        ),
        format!(
            "{watch}; or if the copies may stay as they are, delete each record, as with {delete}"
        ),
    ))
}

/// Whether the failure is that of a cluster, which has a finding of its own.
fn is_reported_for_cluster(reason: &str, status: &PartialStatus) -> bool {
    let mut failing =
        status.clusters.failing.iter().filter(|cluster| is_clusters_fault(&cluster.reason));
    failing
        .any(|cluster| cluster.reason == reason || is_among(reason, &[Reason::ClustersNotCurrent]))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::inspect::Severity;
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_no_tenant_can_fix_fails_the_check() {
        // `Ready` and its reason, the reason of a failing cluster, and the finding.
        let cases = [
            ("True", "Synced", None, None),
            ("False", "ItemNotFound", None, Some(Severity::Warning)),
            ("False", "Suspended", None, None),
            ("False", "AwaitingApproval", None, None),
            ("False", "RolloutHalted", None, Some(Severity::Warning)),
            ("False", "Unreadable", None, Some(Severity::Warning)),
            ("False", "CacheUnavailable", None, Some(Severity::Missing)),
            ("False", "RestartFailed", None, Some(Severity::Missing)),
            ("False", "RestartFailed", Some("RestartFailed"), None),
            ("False", "ClustersNotCurrent", Some("Forbidden"), None),
            ("False", "ClustersNotCurrent", Some("SecretConflict"), Some(Severity::Warning)),
        ];
        let hub = HubFlags(vec!["--context blue".into()]);
        for (ready, reason, there, expected) in cases {
            let failing = Vec::from_iter(
                there.map(|reason| json!({"name": "east", "reason": reason, "message": ""})),
            );
            let status = json!({
                "conditions": [{"type": "Ready", "status": ready, "reason": reason}],
                "clusters": {"selected": 1, "current": 0, "failing": failing},
            });
            let status: PartialStatus = serde_json::from_value(status).unwrap();
            let objects = ["a", "b"].map(|team| ("SyncedSecret", Key::new(team, "db"), &status));
            let ModuleFindings { findings: found, notes, .. } =
                not_ready(objects.into_iter(), &hub);
            assert_eq!(
                notes.len(),
                usize::from(["Suspended", "AwaitingApproval"].contains(&reason))
            );
            let severities = Vec::from_iter(found.iter().map(|finding| finding.severity));
            assert_eq!(severities, expected.as_slice(), "{reason}, {there:?}");
            let fix = "see `lanyard explain syncedsecret/db -n a --context blue`";
            assert!(found.iter().all(|finding| finding.fix == fix), "{found:?}");
        }
    }
}
