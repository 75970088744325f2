//! The objects that make up an instance.

use k8s_openapi::api::core::v1::Namespace;
use lanyard_api::liqo::{self, REPLICATED_KINDS};
use lanyard_authority::admission::{self, Copies, Policy};
use lanyard_peering::names;
use lanyard_runtime::permissions::{Declaration, RUNTIME};
use lanyard_runtime::scope::Module;
pub use lanyard_runtime::text::commas;
use lanyard_runtime::{Key, Scope};

use super::deployment::{Settings, deployment};
use super::installed::service_account;
use super::object::Object;
use super::owner::{self, Instance};
use super::{crds, rbac, shared};
use crate::modules;

const PEERS_COPIES: Copies = Copies {
    group: names::CONTROL_PLANE_GROUP,
    kinds: &REPLICATED_KINDS,
    copy_label: names::REPLICATED,
    original_label: names::REPLICATION,
    fixed_labels: &[names::PEER],
    fixed_annotations: &[names::CORDON, names::CORDON_TENANT],
};

/// Every object of the instance, in the order in which to apply them.
pub fn objects(scope: &Scope, settings: &Settings, skipped_groups: &[String]) -> Vec<Object> {
    let declarations = declarations(scope);
    let mut owned = vec![Object::ServiceAccount(service_account(scope))];
    for (policy, binding) in policies(scope) {
        owned.extend([Object::Policy(policy), Object::PolicyBinding(binding)]);
    }
    owned.extend(rbac::objects(scope, &declarations));
    owned.extend(deployment(scope, settings).map(Object::Deployment));
    let instance = Instance::of(scope);
    owned.iter_mut().for_each(|object| instance.mark(object.meta_mut()));

    // These outlive the instance, so they do not carry its labels.
    let crds = crds::wanted(&declarations, skipped_groups).into_iter().map(Object::Crd);
    let mut metadata = Key::cluster_scoped(&scope.namespace).metadata();
    owner::mark_kept(&mut metadata);
    let namespace = Object::Namespace(Namespace { metadata, ..Default::default() });
    let roles = scope.modules.iter().flat_map(|&it| shared::roles(it)).map(Object::ClusterRole);

    let mut objects: Vec<_> = crds.chain([namespace]).chain(roles).chain(owned).collect();
    objects.sort_by_key(Object::stage);
    objects
}

/// Takes out what another project defines too, unless its API group is `included`, for a caller
/// that cannot see what is installed. Returns the groups that it took out.
pub fn leave_out_others(objects: &mut Vec<Object>, included: &[String]) -> Vec<String> {
    let mut left_out = Vec::new();
    objects.retain(|object| {
        let group = match object {
            Object::Crd(crd) => crd.spec.group.as_str(),
            Object::ClusterRole(_) if object.key().name == names::CONTROL_PLANE_ROLE => liqo::GROUP,
            _ => lanyard_api::GROUP,
        };
        let stays = group == lanyard_api::GROUP || included.iter().any(|it| it == group);
        left_out.extend((!stays).then(|| group.to_owned()));
        stays
    });
    distinct(left_out)
}

/// All that the instance's modules need.
pub fn declarations(scope: &Scope) -> Vec<Declaration> {
    let modules = scope.modules.iter().flat_map(|&module| modules::declarations(module));
    [&RUNTIME].into_iter().chain(modules).copied().collect()
}

/// Every admission policy of the instance.
pub fn policies(scope: &Scope) -> impl Iterator<Item = Policy> {
    let limits = scope.modules.iter().flat_map(|&module| module_policies(scope, module));
    operator_policies(scope).into_iter().chain(limits)
}

/// The policies that limit the operator, whichever modules it runs.
pub fn operator_policies(scope: &Scope) -> [Policy; 2] {
    let user = scope.user();
    [
        admission::no_minting_secrets(&policy_name(scope, "secret-types"), &user),
        admission::short_tokens(&policy_name(scope, "tokens"), &user, &scope.token_audiences),
    ]
}

/// The policies that come with a module.
pub fn module_policies(scope: &Scope, module: Module) -> impl Iterator<Item = Policy> {
    let restarts = (module == Module::Secrets)
        .then(|| admission::only_restarts(&policy_name(scope, "restarts"), &scope.user()));
    let peers = (module == Module::PeeringProvider).then(|| {
        [
            admission::only_copies(&policy_name(scope, "peers"), &PEERS_COPIES),
            admission::modest_pods(&policy_name(scope, "slices"), lanyard_peering::names::SLICE),
        ]
    });
    restarts.into_iter().chain(peers.into_iter().flatten()).chain(claims_policy(scope, module))
}

/// The policy that limits the writers of a module's kinds, if those can name an identity.
fn claims_policy(scope: &Scope, module: Module) -> Option<Policy> {
    let claims: Vec<_> =
        modules::declarations(module).iter().flat_map(|it| it.claims).copied().collect();
    let name = policy_name(scope, &format!("claims.{module}"));
    (!claims.is_empty()).then(|| admission::held_identities(&name, &claims))
}

/// An instance's name has no dot, so two instances cannot arrive at the same name.
fn policy_name(scope: &Scope, part: &str) -> String {
    format!("{}.{part}", scope.name)
}

/// `items` without repeats, in their order. Two modules may share a declaration.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::install::deployment::tests::settings;

    #[test]
    fn instances_share_nothing_but_crds() {
        let mut ids = BTreeSet::new();
        for name in ["a", "a-inventory", "a-claims", "a-tokens"] {
            let scope = Scope { name: name.into(), namespace: name.into(), ..Scope::default() };
            let objects = objects(&scope, &settings(&["--image=i"]), &[]);
            for object in objects.iter().filter(|object| !matches!(object, Object::Crd(_))) {
                assert!(ids.insert(object.id()), "{object}");
            }
        }
    }

    #[test]
    fn only_the_chosen_modules_and_groups_get_crds() {
        let groups = |scope: Scope, skipped: &[String]| {
            distinct(objects(&scope, &settings(&[]), skipped).into_iter().filter_map(|object| {
                match object {
                    Object::Crd(crd) => Some(crd.spec.group),
                    _ => None,
                }
            }))
        };
        let only = |module| Scope { modules: [module].into(), ..Scope::default() };
        assert_eq!(groups(only(Module::Access), &[]), ["multicluster.x-k8s.io"]);
        let skipped = ["lanyard.dev".to_owned()];
        assert!(groups(only(Module::Secrets), &[]).contains(&skipped[0]));
        assert!(!groups(only(Module::Secrets), &skipped).contains(&skipped[0]));
    }
}
