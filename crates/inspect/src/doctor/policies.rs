//! Whether an instance's admission policies are in force.

use k8s_openapi::api::admissionregistration::v1::{
    MatchResources, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
    ValidatingAdmissionPolicySpec,
};
use kube::ResourceExt;
use lanyard_install::owner::Instance;
use lanyard_install::wanted;
use lanyard_modules::ALL;
use lanyard_runtime::inspect::{Check, Finding, HubReader, Unseen};
use lanyard_runtime::module::Policy;

use super::instance::InstalledInstance;
use super::manifest::with_manifest;

/// Every policy and binding on the hub.
pub struct AdmissionPolicies {
    policies: Vec<ValidatingAdmissionPolicy>,
    bindings: Vec<ValidatingAdmissionPolicyBinding>,
}

impl AdmissionPolicies {
    pub async fn read(reader: &HubReader) -> Result<Self, Unseen> {
        let (policies, bindings) = futures::try_join!(reader.list(None), reader.list(None))?;
        Ok(Self { policies, bindings })
    }

    /// Each of the instance's policies that does not deny all that it should.
    pub fn check(&self, instance: &InstalledInstance) -> Vec<Finding> {
        let wanted = wanted::policies(&ALL, &instance.scope);
        wanted.into_iter().filter_map(|policy| self.compare(instance, policy)).collect()
    }

    fn compare(
        &self,
        instance: &InstalledInstance,
        (policy, mut binding): Policy,
    ) -> Option<Finding> {
        let name = policy.name_any();
        let finding = |what: &str, fix: String| {
            Finding::missing(Check::Policies, format!("admission policy {name} {what}"), fix)
        };
        let Some(found) = self.policies.iter().find(|found| found.name_any() == name) else {
            return Some(finding("does not exist", instance.reinstall()));
        };
        // Installing again leaves in place a field that someone else has added.
        let recreate = |kind| {
            let delete = instance.hub.kubectl(&format!("delete {kind} {name}"));
            format!("run {delete}, then {}", instance.reinstall())
        };
        if found.spec.clone().map(normalised) != policy.spec.map(normalised) {
            let fix = recreate("validatingadmissionpolicy");
            return Some(finding("differs from the one that this scope needs", fix));
        }

        let specs = self.bindings.iter().filter_map(|binding| binding.spec.as_ref());
        let bound = Vec::from_iter(specs.filter(|spec| spec.policy_name.as_ref() == Some(&name)));
        let mut denying = bound.clone();
        denying
            .retain(|spec| spec.validation_actions.iter().flatten().any(|action| action == "Deny"));
        let matches_all = |matches| without_defaults(matches) == MatchResources::default();
        let what = match (&bound[..], &denying[..]) {
            ([], _) => "is not bound",
            (_, []) => "is bound, but not set to Deny",
            _ if denying
                .iter()
                .any(|spec| spec.match_resources.clone().is_none_or(matches_all)) =>
            {
                return None;
            }
            _ => "is bound to only some of what it should cover",
        };
        let exists = self.bindings.iter().any(|binding| binding.name_any() == name);
        if instance.by_helm {
            let fix = if exists {
                recreate("validatingadmissionpolicybinding")
            } else {
                instance.reinstall()
            };
            return Some(finding(what, fix));
        }
        Instance::of(&instance.scope).mark(&mut binding.metadata);
        let command = instance.hub.kubectl(if exists { "replace" } else { "apply" });
        Some(with_manifest(finding(what, format!("{command} this manifest")), &[binding]))
    }
}

fn normalised(spec: ValidatingAdmissionPolicySpec) -> ValidatingAdmissionPolicySpec {
    let match_constraints = spec.match_constraints.map(without_defaults);
    ValidatingAdmissionPolicySpec { match_constraints, ..spec }
}

/// Takes out what the API server fills in.
fn without_defaults(mut matches: MatchResources) -> MatchResources {
    matches.match_policy.take_if(|policy| policy == "Equivalent");
    matches.namespace_selector.take_if(|selector| *selector == Default::default());
    matches.object_selector.take_if(|selector| *selector == Default::default());
    for rule in matches.resource_rules.iter_mut().flatten() {
        rule.scope.take_if(|scope| scope == "*");
    }
    matches
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matching(yaml: &str) -> Option<MatchResources> {
        serde_saphyr::from_str(yaml).unwrap()
    }

    #[test]
    fn each_way_to_weaken_a_policy_is_named() {
        type Change = fn(&mut AdmissionPolicies);
        let cases: [(Change, Option<&str>); 8] = [
            (|_| {}, None),
            (|hub| hub.bindings[0].metadata.name = Some("another".into()), None),
            (
                |hub| {
                    hub.bindings[0].spec.as_mut().unwrap().match_resources =
                        matching("{matchPolicy: Equivalent, objectSelector: {}}")
                },
                None,
            ),
            (|hub| drop(hub.policies.remove(0)), Some("does not exist")),
            (
                |hub| hub.policies[0].spec.as_mut().unwrap().failure_policy = Some("Ignore".into()),
                Some("differs"),
            ),
            (|hub| drop(hub.bindings.remove(0)), Some("is not bound")),
            (
                |hub| {
                    hub.bindings[0].spec.as_mut().unwrap().validation_actions =
                        Some(vec!["Warn".into()])
                },
                Some("not set to Deny"),
            ),
            (
                |hub| {
                    hub.bindings[0].spec.as_mut().unwrap().match_resources =
                        matching("objectSelector: {matchLabels: {a: b}}")
                },
                Some("only some"),
            ),
        ];
        let instance = InstalledInstance::of(ALL.default_scope());
        for (change, expected) in cases {
            let (policies, bindings) = wanted::policies(&ALL, &instance.scope).into_iter().unzip();
            let mut hub = AdmissionPolicies { policies, bindings };
            change(&mut hub);
            let found = hub.check(&instance);
            assert_eq!(found.len(), expected.iter().len(), "{found:?}");
            assert!(
                found.iter().zip(expected).all(|(finding, text)| finding.message.contains(text))
            );
        }
    }
}
