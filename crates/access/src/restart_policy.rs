//! The admission policy that confines Lanyard to restarting workloads, on the hub and on each cluster.

use k8s_openapi::api::admissionregistration::v1::Validation;
use lanyard_api::onepassword::{FINALIZER, LAST_RESTARTED};
use lanyard_authority::admission::{Policy, list, optional, policy, quote, require, rule, sent_by};

use crate::argo;

/// The kinds in the group `apps` that Lanyard can restart.
pub const WORKLOADS: [&str; 3] = ["deployments", "statefulsets", "daemonsets"];

/// The annotation in which Lanyard records what it last restarted a workload for.
pub const RESTARTED_FOR: &str = "lanyard.dev/restarted-for";

/// The API server itself counts this up whenever a DaemonSet's template changes.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

/// Whether the request is for one of the [`WORKLOADS`], and so not for a Rollout.
const IS_BUILT_IN: &str = "request.resource.group == 'apps'";

/// Lets `user` restart the [`WORKLOADS`] and Argo Rollouts, and release the 1Password operator's
/// finalizer from the former. It may change nothing else. Otherwise the permission to patch one would
/// be the permission to run any pod.
///
/// Metadata is held too: injectors act on annotations, one annotation rolls a Deployment back, and
/// a false owner has the garbage collector delete it.
pub fn only_restarts(name: &str, user: &str) -> Policy {
    let by_kind = |built_in: &[&str], rollout: &[&str]| {
        format!("({IS_BUILT_IN} ? {} : {})", list(built_in), list(rollout))
    };
    let checks = [
        same_except("spec", &by_kind(&["template"], &["restartAt"])),
        same_except("spec.template", &list(&["metadata"])),
        same_except("spec.template.metadata", &list(&["annotations"])),
        same_except("spec.template.metadata.annotations", &list(&[LAST_RESTARTED])),
        same_except(
            "metadata.annotations",
            &by_kind(&[RESTARTED_FOR, TEMPLATE_GENERATION], &[RESTARTED_FOR]),
        ),
        same("metadata.labels"),
        same("metadata.ownerReferences"),
        same_or_released("metadata.finalizers", FINALIZER),
    ];
    let built_in = WORKLOADS.map(|resource| rule("apps", resource, &["UPDATE"]));
    let rules = built_in.into_iter().chain([rule(argo::GROUP, argo::ROLLOUTS, &["UPDATE"])]);
    policy(name, rules.collect(), sent_by(user), checks.into())
}

fn same(path: &str) -> Validation {
    let [old, new] = old_and_new(path);
    keeps(path, format!("{old} == {new}"))
}

/// Goes by the keys that are there, so that it covers fields which Kubernetes has yet to add. `free`
/// is a CEL list of the keys that may change.
fn same_except(path: &str, free: &str) -> Validation {
    let [old, new] = old_and_new(path).map(|map| format!("{map}.orValue({{}})"));
    let kept = format!("key in {free} || {old}[?key] == {new}[?key]");
    keeps(path, format!("[{old}, {new}].all(side, side.all(key, {kept}))"))
}

fn same_or_released(path: &str, finalizer: &str) -> Validation {
    let [old, new] = old_and_new(path).map(|items| format!("{items}.orValue([])"));
    let released = format!("{new} == {old}.filter(it, it != {})", quote(finalizer));
    keeps(path, format!("{new} == {old} || ({IS_BUILT_IN} && {released})"))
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
