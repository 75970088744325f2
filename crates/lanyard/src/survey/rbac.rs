//! What a hub's roles and bindings give to a ServiceAccount. No I/O.
//!
//! The API server answers one question at a time and names only the first binding that allows.
//! `doctor` and `map` need all that an account may do, and each binding that lets it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject,
};
use lanyard_runtime::Key;
use lanyard_runtime::names::account_user;

use super::groups_of;
use crate::install::Right;

/// Roles and bindings. Those of the whole cluster have no namespace.
#[derive(Default)]
pub struct Rbac {
    pub roles: BTreeMap<Key, Vec<PolicyRule>>,
    pub bindings: Vec<RoleBinding>,
}

impl Rbac {
    pub fn new(
        (roles, bindings): (Vec<Role>, Vec<RoleBinding>),
        (cluster_roles, cluster_bindings): (Vec<ClusterRole>, Vec<ClusterRoleBinding>),
    ) -> Self {
        let wide = cluster_roles.into_iter().map(|it| (Key::of(&it), it.rules.unwrap_or_default()));
        let narrow = roles.into_iter().map(|it| (Key::of(&it), it.rules.unwrap_or_default()));
        let as_local = |it: ClusterRoleBinding| RoleBinding {
            metadata: it.metadata,
            role_ref: it.role_ref,
            subjects: it.subjects,
        };
        Self {
            roles: wide.chain(narrow).collect(),
            bindings: bindings
                .into_iter()
                .chain(cluster_bindings.into_iter().map(as_local))
                .collect(),
        }
    }

    /// Whether the ClusterRole `name` has all of `rights`.
    pub fn role_gives(&self, name: &str, rights: &[&Right]) -> bool {
        let given = self.rights(&Key::cluster_scoped(name));
        rights.iter().all(|right| given.iter().any(|it| it.covers(right)))
    }

    /// The rights that `binding` gives.
    pub fn given_by(&self, binding: &RoleBinding) -> BTreeSet<Right> {
        let namespace =
            binding.metadata.namespace.as_deref().filter(|_| binding.role_ref.kind == "Role");
        self.rights(&Key::new(namespace.unwrap_or_default(), &binding.role_ref.name))
    }

    /// A path that is no resource's stands where the resource would.
    fn rights(&self, role: &Key) -> BTreeSet<Right> {
        let rules = self.roles.get(role).into_iter().flatten();
        let rights = rules.flat_map(|rule| match &rule.non_resource_urls {
            Some(paths) if !paths.is_empty() => Right::all_in(&PolicyRule {
                api_groups: Some(vec![String::new()]),
                resources: Some(paths.iter().map(|path| format!("path {path}")).collect()),
                ..rule.clone()
            }),
            _ => Right::all_in(rule),
        });
        rights.collect()
    }
}

/// The subjects of `binding` that stand for `account`.
pub fn subjects_for<'a>(
    binding: &'a RoleBinding,
    account: &'a Key,
) -> impl Iterator<Item = &'a Subject> {
    binding.subjects.iter().flatten().filter(|subject| match subject.kind.as_str() {
        "ServiceAccount" => {
            let home = subject.namespace.as_ref().filter(|it| !it.is_empty());
            subject.name == account.name
                && home.or(binding.metadata.namespace.as_ref()) == Some(&account.namespace)
        }
        "Group" => groups_of(account).contains(&subject.name),
        _ => subject.name == account_user(&account.namespace, &account.name),
    })
}

/// The kind of `binding`.
pub fn kind_of(binding: &RoleBinding) -> &'static str {
    if binding.metadata.namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" }
}
