//! What a hub's roles and bindings give to a ServiceAccount.
//!
//! The API server answers one question at a time and names only the first binding that allows.
//! `doctor` and `map` need all that an account may do, and each binding that lets it.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject,
};
use lanyard_runtime::Key;
use lanyard_runtime::inspect::{HubReader, Unseen, groups_of};
use lanyard_runtime::names::account_user;
use lanyard_runtime::permissions::Privilege;

/// Roles and bindings. Those of the whole cluster have no namespace.
#[derive(Default)]
pub struct Rbac {
    /// The rules of each Role and ClusterRole.
    pub roles: BTreeMap<Key, Vec<PolicyRule>>,
    /// A ClusterRoleBinding is held as a RoleBinding with no namespace.
    pub bindings: Vec<RoleBinding>,
}

impl Rbac {
    /// Every role and binding on the hub.
    pub async fn read(reader: &HubReader) -> Result<Self, Unseen> {
        let (roles, bindings, cluster_roles, cluster_bindings) = futures::try_join!(
            reader.list(None),
            reader.list(None),
            reader.list(None),
            reader.list(None)
        )?;
        Ok(Self::new((roles, bindings), (cluster_roles, cluster_bindings)))
    }

    /// From the objects of namespaces, and those of the whole cluster.
    pub fn new(
        (roles, bindings): (Vec<Role>, Vec<RoleBinding>),
        (cluster_roles, cluster_bindings): (Vec<ClusterRole>, Vec<ClusterRoleBinding>),
    ) -> Self {
        let wide =
            cluster_roles.into_iter().map(|role| (Key::of(&role), role.rules.unwrap_or_default()));
        let narrow = roles.into_iter().map(|role| (Key::of(&role), role.rules.unwrap_or_default()));
        let as_local = |binding: ClusterRoleBinding| RoleBinding {
            metadata: binding.metadata,
            role_ref: binding.role_ref,
            subjects: binding.subjects,
        };
        Self {
            roles: wide.chain(narrow).collect(),
            bindings: bindings
                .into_iter()
                .chain(cluster_bindings.into_iter().map(as_local))
                .collect(),
        }
    }

    /// Whether the ClusterRole `name` has all of `privileges`.
    pub fn role_gives(&self, name: &str, privileges: &[&Privilege]) -> bool {
        let given = self.privileges(&Key::cluster_scoped(name));
        privileges.iter().all(|privilege| given.iter().any(|held| held.covers(privilege)))
    }

    /// The permissions that `binding` gives.
    pub fn given_by(&self, binding: &RoleBinding) -> BTreeSet<Privilege> {
        let namespace =
            binding.metadata.namespace.as_deref().filter(|_| binding.role_ref.kind == "Role");
        self.privileges(&Key::new(namespace.unwrap_or_default(), &binding.role_ref.name))
    }

    /// A non-resource URL is treated as a resource called `path URL`.
    fn privileges(&self, role: &Key) -> BTreeSet<Privilege> {
        let rules = self.roles.get(role).into_iter().flatten();
        let privileges = rules.flat_map(|rule| match &rule.non_resource_urls {
            Some(paths) if !paths.is_empty() => Privilege::all_in(&PolicyRule {
                api_groups: Some(vec![String::new()]),
                resources: Some(paths.iter().map(|path| format!("path {path}")).collect()),
                ..rule.clone()
            }),
            _ => Privilege::all_in(rule),
        });
        privileges.collect()
    }
}

/// The subjects of `binding` that stand for `account`.
pub fn subjects_for<'a>(
    binding: &'a RoleBinding,
    account: &'a Key,
) -> impl Iterator<Item = &'a Subject> {
    binding.subjects.iter().flatten().filter(|subject| match subject.kind.as_str() {
        "ServiceAccount" => {
            let home = subject.namespace.as_ref().filter(|name| !name.is_empty());
            subject.name == account.name
                && home.or(binding.metadata.namespace.as_ref()) == Some(&account.namespace)
        }
        "Group" => groups_of(account).contains(&subject.name),
        _ => subject.name == account_user(&account.namespace, &account.name),
    })
}

/// Whether `binding` is a RoleBinding or a ClusterRoleBinding, as that word.
pub fn kind_of(binding: &RoleBinding) -> &'static str {
    if binding.metadata.namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" }
}
