//! The admission policies that limit a provider's peers.

use k8s_openapi::api::admissionregistration::v1::MatchCondition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use lanyard_api::liqo::REPLICATED_KINDS;
use lanyard_authority::admission::{Policy, optional, policy, quote, require, rule};
use lanyard_runtime::Scope;

use crate::names;

pub fn all(scope: &Scope) -> Vec<Policy> {
    vec![only_copies(&scope.policy_name("peers")), modest_pods(&scope.policy_name("slices"))]
}

/// Confines peers to their copies. Where two clusters consume from each other, one namespace holds
/// both a peer's copies and this cluster's own requests, and RBAC cannot tell them apart.
fn only_copies(name: &str) -> Policy {
    let entry = |root: &str, map: &str, key: &str| {
        format!("{}[?{}]", optional(root, &format!("metadata.{map}")), quote(key))
    };
    let (copy_label, original_label) = (names::REPLICATED, names::REPLICATION);
    let is_copy = ["oldObject", "object"].map(|root| {
        let [copy, original] = [copy_label, original_label].map(|key| entry(root, "labels", key));
        require(
            format!("{root} == null || ({copy}.orValue('') == 'true' && {original}.orValue('') != 'true')"),
            quote(&format!(
                "a peer may write only objects labelled {copy_label}=true and not {original_label}=true"
            )),
        )
    });
    let labels = [names::PEER].into_iter().map(|key| ("labels", key));
    let annotations =
        [names::CORDON, names::CORDON_TENANT].into_iter().map(|key| ("annotations", key));
    let fixed = labels.chain(annotations).map(|(map, key)| {
        let [old, new] = ["oldObject", "object"].map(|root| entry(root, map, key));
        require(
            format!("request.operation != 'UPDATE' || {old} == {new}"),
            quote(&format!("a peer may not change {key}")),
        )
    });
    let sent_by_peer = MatchCondition {
        name: "sent-by-a-peer".into(),
        expression: format!(
            "{} in request.userInfo.?groups.orValue([])",
            quote(names::CONTROL_PLANE_GROUP)
        ),
    };
    let writes = |&(group, resource)| rule(group, resource, &["CREATE", "UPDATE", "DELETE"]);
    let rules = REPLICATED_KINDS.iter().map(writes).collect();
    policy(name, rules, sent_by_peer, is_copy.into_iter().chain(fixed).collect())
}

/// Keeps the pods of a slice's namespace from outranking others, and off the control plane.
/// Neither Pod Security nor a quota of amounts does.
fn modest_pods(name: &str) -> Policy {
    let checks = [
        (
            "!object.spec.?priorityClassName.orValue('').startsWith('system-')",
            "have a system priority",
        ),
        ("oldObject != null || object.spec.?nodeName.orValue('') == ''", "name its node"),
        (
            "object.spec.?tolerations.orValue([]).all(it, \
             !(it.?key.orValue('') in ['', 'node-role.kubernetes.io/control-plane']))",
            "tolerate every taint, or that of the control plane",
        ),
    ];
    let checks = checks.map(|(holds, what)| {
        require(holds.into(), quote(&format!("a slice's pod may not {what}")))
    });
    let always = MatchCondition { name: "always".into(), expression: "true".into() };
    let (mut policy, binding) =
        policy(name, vec![rule("", "pods", &["CREATE", "UPDATE"])], always, checks.into());
    let labelled = LabelSelectorRequirement {
        key: names::SLICE.into(),
        operator: "Exists".into(),
        values: None,
    };
    if let Some(matches) = policy.spec.as_mut().and_then(|spec| spec.match_constraints.as_mut()) {
        matches.namespace_selector =
            Some(LabelSelector { match_expressions: Some(vec![labelled]), match_labels: None });
    }
    (policy, binding)
}
