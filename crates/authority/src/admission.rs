//! Admission policies, for the limits that RBAC cannot express.
//!
//! The API server evaluates them itself, so they hold while the operator is down, and against an
//! operator that has been taken over. Each applies in every namespace and fails closed.

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding, ValidatingAdmissionPolicyBindingSpec,
    ValidatingAdmissionPolicySpec, Validation,
};
pub use lanyard_api::lanyard::MINTING_TYPES;
use lanyard_runtime::Key;
pub use lanyard_runtime::module::Policy;
use lanyard_runtime::permissions::{Claim, Identity};
use lanyard_runtime::scope::CLUSTER_AUDIENCE_PREFIX;

use crate::Token;

/// Denies `user` the [`MINTING_TYPES`], by which the permission to write Secrets would become the
/// permission to be any ServiceAccount beside them.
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

/// The field of `root` at the dotted `path`, if it is there. Without `dyn`, the path would be
/// type-checked against each of the policy's kinds.
pub fn optional(root: &str, path: &str) -> String {
    format!("dyn({root}).?{}", path.replace('.', ".?"))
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
    policy(name, rules, spec_changes(), claims.iter().map(holds).collect())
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

/// A policy that denies what breaks one of `validations`, with its binding.
pub fn policy(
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

/// Matches these operations on one resource, in any version.
pub fn rule(group: &str, resource: &str, operations: &[&str]) -> NamedRuleWithOperations {
    NamedRuleWithOperations {
        api_groups: Some(vec![group.to_owned()]),
        api_versions: Some(vec!["*".into()]),
        operations: Some(operations.iter().map(|&operation| operation.to_owned()).collect()),
        resources: Some(vec![resource.to_owned()]),
        ..Default::default()
    }
}

/// Matches a creation, and any change to a spec.
pub fn spec_changes() -> MatchCondition {
    MatchCondition {
        name: "spec-changes".into(),
        expression: "oldObject == null || oldObject.?spec != object.?spec".into(),
    }
}

/// Matches the requests of one user.
pub fn sent_by(user: &str) -> MatchCondition {
    MatchCondition {
        name: "sent-by-lanyard".into(),
        expression: format!("request.userInfo.username == {}", quote(user)),
    }
}

/// Denies a request with `message` unless `expression` holds. Both are CEL.
pub fn require(expression: String, message: impl Into<String>) -> Validation {
    Validation {
        expression,
        message: None,
        message_expression: Some(message.into()),
        reason: Some("Forbidden".into()),
    }
}

/// A CEL list of strings.
pub fn list(items: &[impl AsRef<str>]) -> String {
    let items: Vec<_> = items.iter().map(|item| quote(item.as_ref())).collect();
    format!("[{}]", items.join(", "))
}

/// A CEL string.
pub fn quote(text: &str) -> String {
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
