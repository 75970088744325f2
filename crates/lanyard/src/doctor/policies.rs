//! Whether an instance's admission policies are in force.

use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingAdmissionPolicySpec,
};
use kube::ResourceExt;
use lanyard_authority::admission::Policy;

use super::finding::{Check, Finding};
use super::instance::Installed;
use crate::install::owner::Instance;
use crate::install::wanted;
use crate::survey::{Survey, Unseen};

/// Every policy and binding on the hub.
pub struct Admission {
    policies: Vec<ValidatingAdmissionPolicy>,
    bindings: Vec<ValidatingAdmissionPolicyBinding>,
}

impl Admission {
    pub async fn read(survey: &Survey) -> Result<Self, Unseen> {
        let (policies, bindings) = futures::try_join!(survey.list(None), survey.list(None))?;
        Ok(Self { policies, bindings })
    }

    /// Each of the instance's policies that does not deny all that it should.
    pub fn check(&self, it: &Installed) -> Vec<Finding> {
        wanted::policies(&it.scope).filter_map(|policy| self.judge(it, policy)).collect()
    }

    fn judge(&self, it: &Installed, (policy, mut binding): Policy) -> Option<Finding> {
        let name = policy.name_any();
        let finding = |what: &str, fix: String| {
            Finding::missing(Check::Policies, format!("admission policy {name} {what}"), fix)
        };
        let Some(found) = self.policies.iter().find(|it| it.name_any() == name) else {
            return Some(finding("does not exist", it.reinstall()));
        };
        // Installing again leaves in place a field that someone else has added.
        let afresh = |kind| {
            let delete = it.hub.kubectl(&format!("delete {kind} {name}"));
            format!("run {delete}, then {}", it.reinstall())
        };
        if found.spec.clone().map(plain) != policy.spec.map(plain) {
            let fix = afresh("validatingadmissionpolicy");
            return Some(finding("differs from the one that this scope needs", fix));
        }

        let specs = self.bindings.iter().filter_map(|it| it.spec.as_ref());
        let bound = Vec::from_iter(specs.filter(|it| it.policy_name.as_ref() == Some(&name)));
        let mut denying = bound.clone();
        denying.retain(|it| it.validation_actions.iter().flatten().any(|action| action == "Deny"));
        let is_whole = |matches| without_defaults(matches) == MatchResources::default();
        let what = match (&bound[..], &denying[..]) {
            ([], _) => "is not bound",
            (_, []) => "is bound, but not set to Deny",
            _ if denying.iter().any(|it| it.match_resources.clone().is_none_or(is_whole)) => {
                return None;
            }
            _ => "is bound to only some of what it should cover",
        };
        let exists = self.bindings.iter().any(|it| it.name_any() == name);
        if it.by_helm {
            let fix =
                if exists { afresh("validatingadmissionpolicybinding") } else { it.reinstall() };
            return Some(finding(what, fix));
        }
        Instance::of(&it.scope).mark(&mut binding.metadata);
        let fix =
            format!("{} this manifest", it.hub.kubectl(if exists { "replace" } else { "apply" }));
        Some(finding(what, fix).with_manifest(&[binding]))
    }
}

fn plain(spec: ValidatingAdmissionPolicySpec) -> ValidatingAdmissionPolicySpec {
    let match_constraints = spec.match_constraints.map(without_defaults);
    ValidatingAdmissionPolicySpec { match_constraints, ..spec }
}

/// Takes out what the API server fills in.
fn without_defaults(mut matches: MatchResources) -> MatchResources {
    matches.match_policy.take_if(|it| it == "Equivalent");
    matches.namespace_selector.take_if(|it| *it == Default::default());
    matches.object_selector.take_if(|it| *it == Default::default());
    for rule in matches.resource_rules.iter_mut().flatten() {
        rule.scope.take_if(|it| it == "*");
    }
    matches
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Scope;

    use super::*;

    fn matching(yaml: &str) -> Option<MatchResources> {
        serde_saphyr::from_str(yaml).unwrap()
    }

    #[test]
    fn each_way_to_weaken_a_policy_is_named() {
        type Change = fn(&mut Admission);
        let cases: [(Change, Option<&str>); 8] = [
            (|_| {}, None),
            (|it| it.bindings[0].metadata.name = Some("another".into()), None),
            (
                |it| {
                    it.bindings[0].spec.as_mut().unwrap().match_resources =
                        matching("{matchPolicy: Equivalent, objectSelector: {}}")
                },
                None,
            ),
            (|it| drop(it.policies.remove(0)), Some("does not exist")),
            (
                |it| it.policies[0].spec.as_mut().unwrap().failure_policy = Some("Ignore".into()),
                Some("differs"),
            ),
            (|it| drop(it.bindings.remove(0)), Some("is not bound")),
            (
                |it| {
                    it.bindings[0].spec.as_mut().unwrap().validation_actions =
                        Some(vec!["Warn".into()])
                },
                Some("not set to Deny"),
            ),
            (
                |it| {
                    it.bindings[0].spec.as_mut().unwrap().match_resources =
                        matching("objectSelector: {matchLabels: {a: b}}")
                },
                Some("only some"),
            ),
        ];
        let it = Installed::of(Scope::default());
        for (change, expected) in cases {
            let (policies, bindings) = wanted::policies(&it.scope).unzip();
            let mut admission = Admission { policies, bindings };
            change(&mut admission);
            let found = admission.check(&it);
            assert_eq!(found.len(), expected.iter().len(), "{found:?}");
            assert!(found.iter().zip(expected).all(|(it, text)| it.message.contains(text)));
        }
    }
}
