//! What this module needs on other clusters.

use k8s_openapi::api::rbac::v1::PolicyRule;
use lanyard_access::argo;
use lanyard_access::enrolment::RemotePermissions;
use lanyard_access::restart_policy::WORKLOADS;
use lanyard_runtime::permissions::rule;

/// The rules of each role that `cluster add` can bind. Restarts read a Namespace for its auto-restart
/// setting, and namespace selectors watch them all.
pub fn remote_permissions() -> RemotePermissions {
    let resources = Some(WORKLOADS.map(str::to_owned).into());
    let workloads = PolicyRule { resources, ..rule("apps", "", &["list", "patch"]) };
    RemotePermissions {
        delivery: vec![rule(
            "",
            "secrets",
            &["get", "list", "watch", "create", "update", "delete"],
        )],
        restarts: vec![workloads, rule("", "namespaces", &["get"])],
        argo_restarts: vec![rule(argo::GROUP, argo::ROLLOUTS, &["list", "patch"])],
        namespaces: vec![rule("", "namespaces", &["list", "watch"])],
    }
}
