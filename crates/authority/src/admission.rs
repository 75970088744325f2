//! Admission policies, for the limits that RBAC cannot express.
//!
//! The API server evaluates them itself, so they hold while the operator is down, and against an
//! operator that has been taken over. Each applies in every namespace and fails closed.

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding, ValidatingAdmissionPolicyBindingSpec,
    ValidatingAdmissionPolicySpec, Validation,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use lanyard_api::onepassword::{FINALIZER, LAST_RESTARTED};
use lanyard_runtime::Key;
use lanyard_runtime::permissions::{Claim, Identity};

use lanyard_runtime::scope::CLUSTER_AUDIENCE_PREFIX;

use crate::Token;

/// The Secret types that Kubernetes turns into credentials for the cluster itself.
pub const MINTING_TYPES: [&str; 2] =
    ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

/// The kinds in the group `apps` that Lanyard can restart.
pub const WORKLOADS: [&str; 3] = ["deployments", "statefulsets", "daemonsets"];

/// The annotation in which Lanyard records what it last restarted a workload for.
pub const RESTARTED_FOR: &str = "lanyard.dev/restarted-for";

/// The API server itself counts this up whenever a DaemonSet's template changes.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

/// A policy and the binding that puts it in force. Both have the same name.
pub type Policy = (ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding);

/// Denies `user` the [`MINTING_TYPES`], by which the right to write Secrets would become the right
/// to be any ServiceAccount beside them.
pub fn no_minting_secrets(name: &str, user: &str) -> Policy {
    let validation = require(
        format!("!(object.?type.orValue('') in {})", list(&MINTING_TYPES)),
        "'Lanyard may not write a Secret of type ' + object.type + ', which mints a credential'",
    );
    policy(name, vec![rule("", "secrets", &["CREATE", "UPDATE"])], sent_by(user), vec![validation])
}

/// Confines the tokens that `user` asks for to ten minutes, and to `audiences` for a delegate or
/// to clusters' audiences for itself.
pub fn short_tokens(name: &str, user: &str, audiences: &[String]) -> Policy {
    let seconds = Token::SHORTEST.as_secs();
    let lifetime = require(
        format!("has(object.spec.expirationSeconds) && object.spec.expirationSeconds <= {seconds}"),
        quote(&format!("Lanyard may not ask for a token that lasts over {seconds} s")),
    );
    // A token with no audience is one for the API server.
    let audience = require(
        format!(
            "object.spec.?audiences.orValue([]).size() > 0 && object.spec.audiences.all(it, \
             'system:serviceaccount:' + request.namespace + ':' + request.name == request.userInfo.username \
             ? it.startsWith('{CLUSTER_AUDIENCE_PREFIX}') : it in {})",
            list(audiences)
        ),
        quote(
            "Lanyard may ask for a token only with audiences from its --token-audiences, or for itself with that of a cluster",
        ),
    );
    let requests = rule("", "serviceaccounts/token", &["CREATE"]);
    policy(name, vec![requests], sent_by(user), vec![lifetime, audience])
}

/// Lets `user` restart the [`WORKLOADS`] and release the 1Password operator's finalizer, and change
/// nothing else. Otherwise the right to patch one would be the right to run any pod.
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

/// Keeps the pods in namespaces with `label` from outranking others, and off the control plane.
/// Neither Pod Security nor a quota of amounts does.
pub fn modest_pods(name: &str, label: &str) -> Policy {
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
    let labelled =
        LabelSelectorRequirement { key: label.into(), operator: "Exists".into(), values: None };
    if let Some(matches) = policy.spec.as_mut().and_then(|spec| spec.match_constraints.as_mut()) {
        matches.namespace_selector =
            Some(LabelSelector { match_expressions: Some(vec![labelled]), match_labels: None });
    }
    (policy, binding)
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

/// The field of `root` at the dotted `path`, if it is there. Without `dyn`, the path would be
/// type-checked against each of the policy's kinds.
fn optional(root: &str, path: &str) -> String {
    format!("dyn({root}).?{}", path.replace('.', ".?"))
}

/// What peers copy into this cluster.
#[derive(Clone, Copy, Debug)]
pub struct Copies {
    /// The group that every peer is in.
    pub group: &'static str,
    /// The kinds, by API group and plural name.
    pub kinds: &'static [(&'static str, &'static str)],
    /// The label that, with `true`, marks a copy.
    pub copy_label: &'static str,
    /// The label that, with `true`, marks one of this cluster's own requests.
    pub original_label: &'static str,
    /// The labels that a peer may not change.
    pub fixed_labels: &'static [&'static str],
    /// The annotations that a peer may not change.
    pub fixed_annotations: &'static [&'static str],
}

/// Confines peers to their copies. Where two clusters consume from each other, one namespace holds
/// both a peer's copies and this cluster's own requests, and RBAC cannot tell them apart.
pub fn only_copies(name: &str, copies: &Copies) -> Policy {
    let entry = |root: &str, map: &str, key: &str| {
        format!("{}[?{}]", optional(root, &format!("metadata.{map}")), quote(key))
    };
    let Copies { copy_label, original_label, .. } = copies;
    let is_copy = ["oldObject", "object"].map(|root| {
        let [copy, original] = [copy_label, original_label].map(|key| entry(root, "labels", key));
        require(
            format!("{root} == null || ({copy}.orValue('') == 'true' && {original}.orValue('') != 'true')"),
            quote(&format!(
                "a peer may write only objects labelled {copy_label}=true and not {original_label}=true"
            )),
        )
    });
    let labels = copies.fixed_labels.iter().map(|key| ("labels", key));
    let annotations = copies.fixed_annotations.iter().map(|key| ("annotations", key));
    let fixed = labels.chain(annotations).map(|(map, key)| {
        let [old, new] = ["oldObject", "object"].map(|root| entry(root, map, key));
        require(
            format!("request.operation != 'UPDATE' || {old} == {new}"),
            quote(&format!("a peer may not change {key}")),
        )
    });
    let sent_by_peer = MatchCondition {
        name: "sent-by-a-peer".into(),
        expression: format!("{} in request.userInfo.?groups.orValue([])", quote(copies.group)),
    };
    let writes = |&(group, resource)| rule(group, resource, &["CREATE", "UPDATE", "DELETE"]);
    let rules = copies.kinds.iter().map(writes).collect();
    policy(name, rules, sent_by_peer, is_copy.into_iter().chain(fixed).collect())
}

/// Demands that whoever writes a spec holds each identity that it names.
///
/// Any change to the spec counts. Otherwise an editor could keep an approved credential and change
/// the address that it is sent to.
pub fn held_identities(name: &str, claims: &[Claim]) -> Policy {
    let mut rules = Vec::new();
    for claim in claims {
        let writes = rule(claim.group, claim.resource, &["CREATE", "UPDATE"]);
        if !rules.contains(&writes) {
            rules.push(writes);
        }
    }
    let spec_changes = MatchCondition {
        name: "spec-changes".into(),
        expression: "oldObject == null || oldObject.?spec != object.?spec".into(),
    };
    policy(name, rules, spec_changes, claims.iter().map(holds).collect())
}

fn holds(claim: &Claim) -> Validation {
    let (verb, resource, kind) = match claim.identity {
        Identity::Credential => ("get", "secrets", "Secret"),
        Identity::Delegate => ("use", "serviceaccounts", "ServiceAccount"),
    };
    let named = format!("{}.orValue('')", optional("object", claim.field));
    require(
        format!(
            "request.resource.group != {} || request.resource.resource != {} || {named} == '' || \
             authorizer.group('').resource('{resource}').namespace(request.namespace)\
             .name({named}).check('{verb}').allowed()",
            quote(claim.group),
            quote(claim.resource),
        ),
        format!(
            "'to write this spec you need the verb {verb} on {kind} ' + {named} + {}",
            quote(&format!(", which {} names", claim.field))
        ),
    )
}

fn policy(
    name: &str,
    rules: Vec<NamedRuleWithOperations>,
    condition: MatchCondition,
    validations: Vec<Validation>,
) -> Policy {
    let metadata = Key::cluster_scoped(name).metadata();
    let spec = ValidatingAdmissionPolicySpec {
        failure_policy: Some("Fail".into()),
        match_constraints: Some(MatchResources {
            resource_rules: Some(rules),
            ..Default::default()
        }),
        match_conditions: Some(vec![condition]),
        validations: Some(validations),
        ..Default::default()
    };
    let binding = ValidatingAdmissionPolicyBindingSpec {
        policy_name: Some(name.to_owned()),
        validation_actions: Some(vec!["Deny".into()]),
        ..Default::default()
    };
    (
        ValidatingAdmissionPolicy { metadata: metadata.clone(), spec: Some(spec), status: None },
        ValidatingAdmissionPolicyBinding { metadata, spec: Some(binding) },
    )
}

fn rule(group: &str, resource: &str, operations: &[&str]) -> NamedRuleWithOperations {
    NamedRuleWithOperations {
        api_groups: Some(vec![group.to_owned()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(operations.iter().map(|&operation| operation.to_owned()).collect()),
        resources: Some(vec![resource.to_owned()]),
        ..Default::default()
    }
}

fn sent_by(user: &str) -> MatchCondition {
    MatchCondition {
        name: "sent-by-lanyard".into(),
        expression: format!("request.userInfo.username == {}", quote(user)),
    }
}

/// Both arguments are CEL.
fn require(expression: String, message: impl Into<String>) -> Validation {
    Validation {
        expression,
        message: None,
        message_expression: Some(message.into()),
        reason: Some("Forbidden".into()),
    }
}

fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(|item| quote(item.as_ref())).collect();
    format!("[{}]", items.join(", "))
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_end_its_string() {
        assert_eq!(list(&["a", r"b\' || true"]), r"['a', 'b\\\' || true']");
    }

    #[test]
    fn each_kind_is_matched_once_and_each_claim_is_checked() {
        let claim =
            |resource, field| Claim { group: "g", resource, field, identity: Identity::Delegate };
        let claims = [claim("as", "spec.x"), claim("bs", "spec.x"), claim("as", "spec.y")];
        let spec = held_identities("p", &claims).0.spec.unwrap();
        assert_eq!(spec.match_constraints.unwrap().resource_rules.unwrap().len(), 2);
        assert_eq!(spec.validations.unwrap().len(), 3);
    }
}
