//! The admission policy that confines Lanyard to restarting workloads, on the hub and on each cluster.

use k8s_openapi::api::admissionregistration::v1::Validation;
use lanyard_api::onepassword::{FINALIZER, LAST_RESTARTED};
use lanyard_authority::admission::{Policy, list, optional, policy, quote, require, rule, sent_by};

/// The kinds in the group `apps` that Lanyard can restart.
pub const WORKLOADS: [&str; 3] = ["deployments", "statefulsets", "daemonsets"];

/// The annotation in which Lanyard records what it last restarted a workload for.
pub const RESTARTED_FOR: &str = "lanyard.dev/restarted-for";

/// The API server itself counts this up whenever a DaemonSet's template changes.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

/// Lets `user` restart the [`WORKLOADS`] and release the 1Password operator's finalizer, and change
/// nothing else. Otherwise the permission to patch one would be the permission to run any pod.
///
/// Metadata is held too: injectors act on annotations, one annotation rolls a Deployment back, and
/// a false owner has the garbage collector delete it.
pub fn only_restarts(name: &str, user: &str) -> Policy {
    let checks = [
        same_except("spec", &["template"]),
        same_except("spec.template", &["metadata"]),
        same_except("spec.template.metadata", &["annotations"]),
        same_except("spec.template.metadata.annotations", &[LAST_RESTARTED]),
        same_except("metadata.annotations", &[RESTARTED_FOR, TEMPLATE_GENERATION]),
        same("metadata.labels"),
        same("metadata.ownerReferences"),
        same_or_without("metadata.finalizers", FINALIZER),
    ];
    let rules = WORKLOADS.map(|resource| rule("apps", resource, &["UPDATE"]));
    policy(name, rules.into(), sent_by(user), checks.into())
}

fn same(path: &str) -> Validation {
    let [old, new] = old_and_new(path);
    keeps(path, format!("{old} == {new}"))
}

/// Goes by the keys that are there, so that it covers fields which Kubernetes has yet to add.
fn same_except(path: &str, free: &[&str]) -> Validation {
    let [old, new] = old_and_new(path).map(|map| format!("{map}.orValue({{}})"));
    let kept = format!("key in {} || {old}[?key] == {new}[?key]", list(free));
    keeps(path, format!("[{old}, {new}].all(side, side.all(key, {kept}))"))
}

fn same_or_without(path: &str, item: &str) -> Validation {
    let [old, new] = old_and_new(path).map(|items| format!("{items}.orValue([])"));
    keeps(path, format!("{new} == {old} || {new} == {old}.filter(it, it != {})", quote(item)))
}

fn keeps(path: &str, expression: String) -> Validation {
    require(
        expression,
        quote(&format!("Lanyard may only restart a workload, not change its {path}")),
    )
}

fn old_and_new(path: &str) -> [String; 2] {
    ["oldObject", "object"].map(|root| optional(root, path))
}
