//! The ClusterRoles that a provider binds its peers to.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::ResourceExt;
use lanyard_api::liqo::{self, REPLICATED_KINDS};
use lanyard_runtime::Key;
use lanyard_runtime::module::SharedRole;
use lanyard_runtime::permissions::{READ, WRITE, rule};

use crate::names::{CONTROL_PLANE_ROLE, DEFAULT_SLICE_ROLE};

pub fn all() -> Vec<SharedRole> {
    vec![
        SharedRole { role: control_plane(), group: liqo::GROUP },
        SharedRole { role: workloads(), group: lanyard_api::GROUP },
    ]
}

/// It has nothing on `/status`, which only the provider may write.
fn control_plane() -> ClusterRole {
    let rules = REPLICATED_KINDS.map(|(group, resource)| rule(group, resource, WRITE));
    let mut role = role(CONTROL_PLANE_ROLE, rules.into());
    // Liqo finds the role by this label.
    role.labels_mut().insert("app.kubernetes.io/name".into(), "remote-controlplane".into());
    role
}

/// Nothing here reaches past the namespace or changes its limits.
fn workloads() -> ClusterRole {
    let rules: [(&str, &[&str], &[&str]); 7] = [
        ("", &["pods", "configmaps", "secrets"], WRITE),
        ("", &["pods/log"], &["get"]),
        ("", &["pods/exec", "pods/attach", "pods/portforward"], &["get", "create"]),
        ("", &["events", "resourcequotas"], READ),
        ("apps", &["deployments", "replicasets", "statefulsets"], WRITE),
        (
            "apps",
            &["deployments/scale", "replicasets/scale", "statefulsets/scale"],
            &["get", "update", "patch"],
        ),
        ("batch", &["jobs", "cronjobs"], WRITE),
    ];
    let rules = rules.into_iter().flat_map(|(group, resources, verbs)| {
        resources.iter().map(move |resource| rule(group, resource, verbs))
    });
    role(DEFAULT_SLICE_ROLE, rules.chain([rule("events.k8s.io", "events", READ)]).collect())
}

fn role(name: &str, rules: Vec<PolicyRule>) -> ClusterRole {
    let metadata = Key::cluster_scoped(name).metadata();
    ClusterRole { metadata, rules: Some(rules), aggregation_rule: None }
}
