//! What an instance's scope promises the operator, one right at a time. No I/O.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::api::rbac::v1::{ClusterRoleBinding, PolicyRule, RoleBinding};
use lanyard_runtime::Scope;
use lanyard_runtime::permissions::{Declaration, Extent};
use serde::Serialize;

use super::object::Object;
use super::owner::Instance;
use super::rbac::{self, Role};

/// One verb on one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Right {
    /// The API group; the core group is the empty string.
    pub group: String,
    /// The plural name, with its subresource if any.
    pub resource: String,
    /// The object that it is narrowed to.
    pub name: Option<String>,
    pub verb: String,
}

impl Right {
    /// Each right that `rule` gives.
    pub fn all_in(rule: &PolicyRule) -> Vec<Self> {
        let names = rule.resource_names.iter().flatten().cloned().map(Some);
        let mut names = Vec::from_iter(names);
        if names.is_empty() {
            names.push(None);
        }
        let mut rights = Vec::new();
        for group in rule.api_groups.iter().flatten() {
            for resource in rule.resources.iter().flatten() {
                for name in &names {
                    let right = |verb: &String| Self {
                        group: group.clone(),
                        resource: resource.clone(),
                        name: name.clone(),
                        verb: verb.clone(),
                    };
                    rights.extend(rule.verbs.iter().map(right));
                }
            }
        }
        rights
    }

    /// Whether whoever has this has `right` too, by RBAC's rules for wildcards.
    pub fn covers(&self, right: &Right) -> bool {
        let fits = |held: &str, asked: &str| held == "*" || held == asked;
        let part = right.resource.split_once('/').map(|(_, part)| part);
        fits(&self.verb, &right.verb)
            && fits(&self.group, &right.group)
            && (fits(&self.resource, &right.resource)
                || (part.is_some() && self.resource.strip_prefix("*/") == part))
            && (self.name.is_none() || self.name == right.name)
    }

    /// The rule that gives just this.
    pub fn rule(&self) -> PolicyRule {
        PolicyRule {
            resource_names: self.name.clone().map(|name| vec![name]),
            ..rbac::rule(&self.group, &self.resource, &[&self.verb])
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (resource, part) =
            self.resource.split_at(self.resource.find('/').unwrap_or(self.resource.len()));
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{} {resource}{dot}{}{part}", self.verb, self.group)?;
        self.name.iter().try_for_each(|name| write!(f, " named {name}"))
    }
}

/// The reaches that hold in `namespace`.
pub fn extents(scope: &Scope, namespace: &str) -> Vec<Extent> {
    let all = [
        (Extent::Watched, scope.watch.contains(namespace)),
        (Extent::Inventory, scope.inventory.contains(namespace)),
        (Extent::Own, scope.namespace == namespace),
        (Extent::KubeSystem, namespace == "kube-system"),
    ];
    all.into_iter().filter_map(|(extent, holds)| holds.then_some(extent)).collect()
}

/// What `declarations` need wherever `reach` holds.
pub fn rights(scope: &Scope, declarations: &[Declaration], extent: Extent) -> BTreeSet<Right> {
    Role::Operator(extent).rules(scope, declarations).iter().flat_map(Right::all_in).collect()
}

/// The name of the ClusterRole, and of each binding, for `reach`.
pub fn role_name(scope: &Scope, extent: Extent) -> String {
    rbac::role_name(scope, Role::Operator(extent))
}

/// The RoleBinding that gives the operator the rights of `reach` in `namespace`.
pub fn binding(scope: &Scope, extent: Extent, namespace: &str) -> RoleBinding {
    let mut binding = rbac::role_binding(scope, extent, namespace);
    Instance::of(scope).mark(&mut binding.metadata);
    binding
}

/// The ClusterRoleBinding that gives the operator the rights of `reach` everywhere.
pub fn cluster_binding(scope: &Scope, extent: Extent) -> ClusterRoleBinding {
    let mut binding = rbac::cluster_role_binding(scope, extent);
    Instance::of(scope).mark(&mut binding.metadata);
    binding
}

/// The ClusterRole of those bindings, as `lanyard install` makes it.
pub fn role(scope: &Scope, extent: Extent) -> Option<Object> {
    let name = role_name(scope, extent);
    let objects = rbac::objects(scope, &super::wanted::declarations(scope));
    let mut role = objects
        .into_iter()
        .find(|it| matches!(it, Object::ClusterRole(_)) && it.key().name == name)?;
    Instance::of(scope).mark(role.meta_mut());
    Some(role)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// From `verb resource [name]`, in the core group.
    pub fn right(text: &str) -> Right {
        let mut words = text.split(' ').map(str::to_owned);
        let (verb, resource) = (words.next().unwrap(), words.next().unwrap());
        Right { group: String::new(), resource, name: words.next(), verb }
    }

    #[test]
    fn wildcards_cover_as_in_rbac() {
        let cases = [
            ("get secrets", "get secrets db", true),
            ("get secrets db", "get secrets", false),
            ("get secrets *", "get secrets db", false),
            ("* *", "patch pods/status", true),
            ("patch */status", "patch pods/status", true),
            ("patch */status", "patch pods", false),
            ("patch pods", "patch pods/status", false),
            ("get secrets", "* secrets", false),
        ];
        for (held, asked, expected) in cases {
            assert_eq!(right(held).covers(&right(asked)), expected, "{held} for {asked}");
        }
        assert!(!right("* *").covers(&Right { group: "apps".into(), ..right("get a") }));
    }
}
