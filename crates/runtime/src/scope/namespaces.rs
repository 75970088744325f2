//! A set of namespaces, and how permissions in them are bound.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

/// Every namespace, or a list.
#[derive(Clone, Debug, PartialEq)]
pub enum Namespaces {
    /// Every namespace, present and future.
    All,
    /// These, whether or not they exist yet.
    Only(BTreeSet<String>),
}

/// How the permissions in the watched namespaces are bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RbacScope {
    /// RoleBindings if there is a watch list, a ClusterRoleBinding otherwise.
    Auto,
    /// A ClusterRoleBinding, so that the list can be edited later with kubectl alone.
    Cluster,
    /// RoleBindings, which need a watch list.
    Namespaces,
}

impl Namespaces {
    /// The namespaces in `names`, or all if there are none. Blanks around a name are dropped.
    pub fn or_all(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().trim().to_owned());
        let names: BTreeSet<_> = names.filter(|name| !name.is_empty()).collect();
        if names.is_empty() { Self::All } else { Self::Only(names) }
    }

    /// Just one namespace.
    pub fn one(name: &str) -> Self {
        Self::Only([name.to_owned()].into())
    }

    /// Whether `namespace` is among them.
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(namespace),
        }
    }

    /// Whether all of `others` are among them.
    pub fn covers(&self, others: &Self) -> bool {
        match others {
            Self::All => *self == Self::All,
            Self::Only(names) => names.iter().all(|name| self.contains(name)),
        }
    }

    /// What to list to see them all: each namespace, or with `None` the whole cluster.
    pub fn to_list(&self) -> Vec<Option<&str>> {
        match self {
            Self::All => vec![None],
            Self::Only(names) => names.iter().map(|name| Some(name.as_str())).collect(),
        }
    }

    /// The names on the list; none for [`Namespaces::All`].
    pub fn listed(&self) -> impl Iterator<Item = &String> {
        let names = match self {
            Self::All => None,
            Self::Only(names) => Some(names),
        };
        names.into_iter().flatten()
    }
}

impl fmt::Display for RbacScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Cluster => "cluster",
            Self::Namespaces => "namespaces",
        })
    }
}

impl FromStr for RbacScope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = [Self::Auto, Self::Cluster, Self::Namespaces];
        let found = all.into_iter().find(|scope| scope.to_string() == text);
        found.ok_or_else(|| "use auto, cluster or namespaces".to_owned())
    }
}
