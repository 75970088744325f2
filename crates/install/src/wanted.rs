//! The objects that make up an instance.

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRole;
use lanyard_authority::admission;
use lanyard_runtime::module::{Module, Modules, Policy};
use lanyard_runtime::scope::ScopeFlags;
use lanyard_runtime::settings::Values;
use lanyard_runtime::text::distinct;
use lanyard_runtime::{Key, Scope, UsageError, installed};

use crate::deployment::deployment;
use crate::flags::{self, SKIP_CRDS};
use crate::object::Object;
use crate::owner::{self, Instance};
use crate::{crds, rbac};

/// The scope and the objects that the flags of `lanyard install` give, if those can work.
pub(crate) fn from_flags(
    modules: &'static Modules,
    values: &Values,
) -> Result<(Scope, Vec<Object>), UsageError> {
    let scope = ScopeFlags::new(modules, values.clone()).scope()?;
    values.check(&flags::settings(modules))?;
    modules.all.iter().try_for_each(|module| (module.check_install)(&scope, values))?;
    let objects = objects(modules, &scope, values)?;
    Ok((scope, objects))
}

/// Every object of the instance, in the order in which to apply them.
pub(crate) fn objects(
    modules: &Modules,
    scope: &Scope,
    values: &Values,
) -> Result<Vec<Object>, UsageError> {
    let declarations = modules.declarations(scope);
    let mut metadata = scope.key().metadata();
    metadata.annotations = Some(installed::annotations(scope));
    let mut owned = vec![Object::ServiceAccount(ServiceAccount { metadata, ..Default::default() })];
    for (policy, binding) in policies(modules, scope) {
        owned.extend([Object::Policy(policy), Object::PolicyBinding(binding)]);
    }
    owned.extend(rbac::objects(scope, &declarations));
    owned.extend(deployment(modules, scope, values)?.map(Object::Deployment));
    let instance = Instance::of(scope);
    owned.iter_mut().for_each(|object| instance.mark(object.meta_mut()));

    // These outlive the instance, so they do not carry its labels.
    let skipped_groups = values.optional(&SKIP_CRDS)?.unwrap_or_default();
    let crds = crds::wanted(&declarations, &skipped_groups).into_iter().map(Object::Crd);
    let mut metadata = Key::cluster_scoped(&scope.namespace).metadata();
    owner::mark_kept(&mut metadata);
    let namespace = Object::Namespace(Namespace { metadata, ..Default::default() });
    let roles = modules.of(scope).into_iter().flat_map(shared_roles).map(Object::ClusterRole);

    let mut objects: Vec<_> = crds.chain([namespace]).chain(roles).chain(owned).collect();
    objects.sort_by_key(Object::stage);
    Ok(objects)
}

/// Takes out what another project defines too, unless its API group is `included`, for a caller
/// that cannot see what is installed. Returns the groups that it took out.
pub(crate) fn leave_out_others(
    modules: &Modules,
    objects: &mut Vec<Object>,
    included: &[String],
) -> Vec<String> {
    let shared = Vec::from_iter(modules.all.iter().flat_map(|module| (module.shared_roles)()));
    let mut left_out = Vec::new();
    objects.retain(|object| {
        let group = match object {
            Object::Crd(crd) => crd.spec.group.as_str(),
            Object::ClusterRole(role) => {
                let shared =
                    shared.iter().find(|shared| shared.role.metadata.name == role.metadata.name);
                shared.map_or(lanyard_api::GROUP, |shared| shared.group)
            }
            _ => lanyard_api::GROUP,
        };
        let stays =
            group == lanyard_api::GROUP || included.iter().any(|included| included == group);
        left_out.extend((!stays).then(|| group.to_owned()));
        stays
    });
    distinct(left_out)
}

/// Every admission policy of the instance.
pub fn policies(modules: &Modules, scope: &Scope) -> Vec<Policy> {
    let of_modules =
        modules.of(scope).into_iter().flat_map(|module| module_policies(scope, module));
    operator_policies(scope).into_iter().chain(of_modules).collect()
}

/// The policies that limit the operator, whichever modules it runs.
pub(crate) fn operator_policies(scope: &Scope) -> Vec<Policy> {
    let user = scope.user();
    vec![
        admission::no_minting_secrets(&scope.policy_name("secret-types"), &user),
        admission::short_tokens(&scope.policy_name("tokens"), &user, &scope.token_audiences),
    ]
}

/// A module's own policies, and the one that limits the writers of its kinds if those can name an
/// identity.
pub(crate) fn module_policies(scope: &Scope, module: &Module) -> Vec<Policy> {
    let claims = Vec::from_iter(
        module.declarations.iter().flat_map(|declaration| declaration.claims).copied(),
    );
    let name = scope.policy_name(&format!("claims.{module}"));
    let mut policies = (module.policies)(scope);
    policies.extend((!claims.is_empty()).then(|| admission::held_identities(&name, &claims)));
    policies
}

/// A module's shared roles, marked as Lanyard's but no instance's.
pub(crate) fn shared_roles(module: &Module) -> Vec<ClusterRole> {
    let mut roles = Vec::from_iter((module.shared_roles)().into_iter().map(|shared| shared.role));
    roles.iter_mut().for_each(|role| owner::mark_shared(&mut role.metadata));
    roles
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::testing::{ALL, given};

    fn objects(line: &str) -> Vec<Object> {
        from_flags(&ALL, &given(line)).unwrap().1
    }

    #[test]
    fn instances_share_nothing_but_crds() {
        let mut ids = BTreeSet::new();
        for name in ["a", "a-inventory", "a-claims", "a-tokens"] {
            let objects = objects(&format!("--name={name} --namespace={name} --image=i"));
            for object in objects.iter().filter(|object| !matches!(object, Object::Crd(_))) {
                assert!(ids.insert(object.id()), "{object}");
            }
        }
    }

    #[test]
    fn only_the_chosen_modules_and_groups_get_crds() {
        let groups = |line| {
            distinct(objects(line).into_iter().filter_map(|object| match object {
                Object::Crd(crd) => Some(crd.spec.group),
                _ => None,
            }))
        };
        assert_eq!(groups("--modules=access"), ["multicluster.x-k8s.io"]);
        assert!(groups("--modules=secrets").contains(&"lanyard.dev".to_owned()));
        assert_eq!(
            groups("--modules=secrets --skip-crds=lanyard.dev"),
            ["onepassword.com", "gateway.networking.k8s.io"]
        );
    }
}
