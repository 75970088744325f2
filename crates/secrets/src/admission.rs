//! What the writer of a SyncedSecret must be allowed to do without Lanyard.
//!
//! The operator may read and replace every Secret of a watched namespace, and a spec must not lend
//! that to its writer. Only the authorizer is asked, so no denial tells whether a Secret exists.

use k8s_openapi::api::admissionregistration::v1::{Validation, Variable};
use lanyard_api::GROUP;
use lanyard_api::lanyard::SECRET_REF_LIMIT;
use lanyard_authority::admission::{Policy, optional, policy, require, rule, spec_changes};
use lanyard_runtime::Scope;

/// Taking a Secret over reveals its keys, replaces its data, and removes it with the SyncedSecret.
const ADOPTION_VERBS: [&str; 3] = ["get", "update", "delete"];

/// Any change to the spec counts, `suspend` too. Otherwise an editor could keep an approved Secret
/// and change where it is sent.
pub fn policies(scope: &Scope) -> Vec<Policy> {
    let within_limit = require(
        format!("size(variables.secretRefs) <= {SECRET_REF_LIMIT}"),
        format!("'use at most {SECRET_REF_LIMIT} secretRef entries'"),
    );
    // One expression has the budget for two questions to the authorizer, so each gets its own.
    let validations = [within_limit]
        .into_iter()
        .chain((0..SECRET_REF_LIMIT).map(may_read))
        .chain(ADOPTION_VERBS.map(may_adopt));
    let writes = vec![rule(GROUP, "syncedsecrets", &["CREATE", "UPDATE"])];
    let (mut definition, binding) =
        policy(&scope.policy_name("secret-refs"), writes, spec_changes(), validations.collect());
    if let Some(spec) = &mut definition.spec {
        spec.variables = Some(variables());
    }
    vec![(definition, binding)]
}

fn variables() -> Vec<Variable> {
    let secret_refs = format!(
        "{}.orValue([]).filter(it, dyn(it.?secretRef.orValue(dyn(null))) != null)\
         .map(it, {{'space': {}, 'name': string(it.secretRef.name)}})",
        optional("object", "spec.from"),
        text_or(&optional("it", "secretRef.namespace"), "request.namespace"),
    );
    let target = text_or(&optional("object", "spec.target.name"), "object.metadata.name");
    let adopts = format!("dyn({}.orValue(false)) == true", optional("object", "spec.target.adopt"));
    [("secretRefs", secret_refs), ("target", target), ("adopts", adopts)]
        .map(|(name, expression)| Variable { name: name.to_owned(), expression })
        .into()
}

/// The text in the optional `field`, or `default` if that is missing, null or empty.
fn text_or(field: &str, default: &str) -> String {
    let value = format!("dyn({field}.orValue(''))");
    format!("string({value} == null || {value} == '' ? dyn({default}) : {value})")
}

fn may_read(index: usize) -> Validation {
    let secret = format!("variables.secretRefs[{index}]");
    let (namespace, name) = (format!("{secret}['space']"), format!("{secret}['name']"));
    require(
        format!("size(variables.secretRefs) <= {index} || {}", may("get", &namespace, &name)),
        format!(
            "'to write this spec you need the verb get on Secret ' + {namespace} + '/' + {name} + \
             ', which a secretRef names'"
        ),
    )
}

fn may_adopt(verb: &str) -> Validation {
    require(
        format!("!variables.adopts || {}", may(verb, "request.namespace", "variables.target")),
        format!(
            "'to write this spec you need the verb {verb} on Secret ' + variables.target + \
             ', which target.adopt takes over'"
        ),
    )
}

fn may(verb: &str, namespace: &str, name: &str) -> String {
    format!(
        "authorizer.group('').resource('secrets').namespace({namespace}).name({name})\
         .check('{verb}').allowed()"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kubernetes charges 350,000 for a check, and allows 1,000,000 for an expression and 10,000,000
    /// for a binding.
    #[test]
    fn the_largest_spec_stays_within_the_api_servers_budget() {
        let (policy, _) = policies(&Scope::default()).remove(0);
        let validations = policy.spec.unwrap().validations.unwrap();
        let costs = validations.iter().map(|it| 350_000 * it.expression.matches(".check(").count());
        assert!(costs.clone().all(|cost| cost < 1_000_000));
        let total = costs.sum::<usize>();
        assert!((350_000 * SECRET_REF_LIMIT..9_000_000).contains(&total), "{total}");
    }
}
