//! What bindings give to delegates. No I/O.
//!
//! The API server answers one question at a time and names only the first binding that allows. The
//! map needs all that a delegate may read, and each binding that lets it.

use std::collections::BTreeMap;

use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
};
use lanyard_authority::Coverage;
use lanyard_runtime::Key;

use super::model::id;
use crate::install::Right;
use crate::survey::groups_of;

/// A hub's roles and bindings.
#[derive(Default)]
pub struct Rbac {
    pub roles: Vec<Role>,
    pub cluster_roles: Vec<ClusterRole>,
    pub bindings: Vec<RoleBinding>,
    pub cluster_bindings: Vec<ClusterRoleBinding>,
}

/// One binding of one account.
pub struct Bound {
    /// The binding's ID.
    pub id: String,
    /// Empty for every namespace.
    namespace: String,
    rights: Vec<Right>,
}

impl Rbac {
    /// The bindings of each of `accounts`.
    pub fn of(&self, accounts: impl IntoIterator<Item = Key>) -> BTreeMap<Key, Vec<Bound>> {
        let local =
            self.bindings.iter().map(|it| ("RoleBinding", Key::of(it), &it.subjects, &it.role_ref));
        let global = self.cluster_bindings.iter();
        let global =
            global.map(|it| ("ClusterRoleBinding", Key::of(it), &it.subjects, &it.role_ref));
        let all = Vec::from_iter(local.chain(global));
        let bindings_of = |account: Key| {
            let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
            let groups = groups_of(&account);
            let is_named = |subject: &Subject, home: &str| match subject.kind.as_str() {
                "ServiceAccount" => {
                    let namespace = subject.namespace.as_deref().filter(|it| !it.is_empty());
                    subject.name == account.name && namespace.unwrap_or(home) == account.namespace
                }
                "Group" => groups.contains(&subject.name),
                _ => subject.name == user,
            };
            let own = all.iter().filter(|(_, key, subjects, _)| {
                subjects.iter().flatten().any(|it| is_named(it, &key.namespace))
            });
            let bound = own.map(|(kind, key, _, role)| Bound {
                id: id(kind, key),
                namespace: key.namespace.clone(),
                rights: self.rules(role, &key.namespace).iter().flat_map(Right::all_in).collect(),
            });
            let bound = bound.collect();
            (account, bound)
        };
        accounts.into_iter().map(bindings_of).collect()
    }

    fn rules(&self, role: &RoleRef, namespace: &str) -> &[PolicyRule] {
        let is = |it: &kube::api::ObjectMeta| it.name.as_ref() == Some(&role.name);
        let is_here = |it: &&Role| it.metadata.namespace.as_deref() == Some(namespace);
        let rules = match role.kind.as_str() {
            "Role" => {
                self.roles.iter().filter(is_here).find(|it| is(&it.metadata)).map(|it| &it.rules)
            }
            _ => self.cluster_roles.iter().find(|it| is(&it.metadata)).map(|it| &it.rules),
        };
        rules.and_then(Option::as_deref).unwrap_or_default()
    }
}

impl Bound {
    /// The objects in `namespace` for which it gives `wanted`, if there are any.
    pub fn covers(&self, namespace: &str, wanted: &Right) -> Option<Coverage> {
        if !self.namespace.is_empty() && self.namespace != namespace {
            return None;
        }
        let fits = |has: &str, wanted: &str| has == "*" || has == wanted;
        let rights = self.rights.iter().filter(|it| {
            fits(&it.resource, &wanted.resource)
                && fits(&it.group, &wanted.group)
                && fits(&it.verb, &wanted.verb)
                // A right to some names lets nobody list them all.
                && (it.name.is_none() || wanted.verb != "list")
                && (it.name.is_none() || wanted.name.is_none() || it.name == wanted.name)
        });
        match rights.map(|it| it.name.clone()).collect() {
            None => Some(Coverage::All),
            Some(names) => {
                Some(Coverage::Named(names)).filter(|it| *it != Coverage::Named([].into()))
            }
        }
    }
}
