//! The ClusterRoles that a provider binds its peers to.
//!
//! Their names are fixed and their bindings outlive an instance, so like CRDs they belong to none.

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule};
use kube::ResourceExt;
use lanyard_api::liqo::REPLICATED_KINDS;
use lanyard_peering::names::CONTROL_PLANE_ROLE;
use lanyard_runtime::Key;
use lanyard_runtime::scope::{DEFAULT_SLICE_ROLE, Module};

use super::owner;
use super::rbac::{READ, WRITE, rule};

/// The shared roles that come with `module`.
pub fn roles(module: Module) -> Vec<ClusterRole> {
    if module == Module::PeeringProvider { vec![control_plane(), workloads()] } else { Vec::new() }
}

/// It has nothing on `/status`, which is the provider's verdict.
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
    let mut metadata = Key::cluster_scoped(name).metadata();
    owner::mark_shared(&mut metadata);
    ClusterRole { metadata, rules: Some(rules), aggregation_rule: None }
}
