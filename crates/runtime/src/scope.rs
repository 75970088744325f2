//! What one instance is called, what it watches and what it is bound to.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::names::{
    DNS_LABEL_RULE, DNS_SUBDOMAIN_RULE, account_user, is_dns_label, is_dns_subdomain,
};

/// What the audience of a cluster that trusts the hub starts with. No delegate's token has one.
pub const CLUSTER_AUDIENCE_PREFIX: &str = "lanyard:";

/// The ClusterRole for slices that comes with the provider.
pub const DEFAULT_SLICE_ROLE: &str = "lanyard-slice-workloads";

/// The settings that `manifests`, `install`, `uninstall` and `run` share.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    /// The instance, and its ServiceAccount.
    pub name: String,
    /// Where it runs and keeps cluster credentials.
    pub namespace: String,
    /// Marks what this hub owns on other clusters. `None` stands for the stored ID, which at
    /// first is the UID of `kube-system`.
    pub hub_id: Option<String>,
    /// The modules that get CRDs and rights, and that run.
    pub modules: BTreeSet<Module>,
    /// Where it acts.
    pub watch: Namespaces,
    /// How its rights in the watched namespaces are bound.
    pub rbac: RbacScope,
    /// Administrators' shared namespaces, which it reads even when they are not watched.
    pub inventory: BTreeSet<String>,
    /// The only ServiceAccounts that it may act as.
    pub delegate_accounts: BTreeSet<String>,
    /// The only audiences for which it asks a delegate's token; the first is the default.
    pub token_audiences: Vec<String>,
    /// What packages may read as the operator, as `plural.group`.
    pub injectable_kinds: BTreeSet<String>,
    /// The ClusterRole that a slice's user gets in the slice's namespace.
    pub slice_role: String,
}

/// A part of the operator that can be switched on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Module {
    /// From a vault to a namespace.
    Secrets,
    /// From a ClusterProfile to a connection.
    Access,
    /// Asks other clusters for an identity and for slices.
    PeeringConsumer,
    /// Grants them to other clusters.
    PeeringProvider,
    /// From a blueprint to a Git package for each cluster.
    Packages,
}

/// Every namespace, or a list.
#[derive(Clone, Debug, PartialEq)]
pub enum Namespaces {
    /// Every namespace, present and future.
    All,
    /// These, whether or not they exist yet.
    Only(BTreeSet<String>),
}

/// How the rights in the watched namespaces are bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RbacScope {
    /// RoleBindings if there is a watch list, a ClusterRoleBinding otherwise.
    Auto,
    /// A ClusterRoleBinding, so that the list can be edited later with kubectl alone.
    Cluster,
    /// RoleBindings, which need a watch list.
    Namespaces,
}

/// A setting that cannot be used, with its fix.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ScopeError(String);

impl Scope {
    /// Checks the settings against Kubernetes' rules and against each other.
    pub fn validated(self) -> Result<Self, ScopeError> {
        self.check_each()?;
        ensure(
            self.rbac != RbacScope::Namespaces || self.watch != Namespaces::All,
            "--rbac-scope=namespaces needs --watch-namespaces; list the namespaces, or use \
             --rbac-scope=cluster to watch them all",
        )?;
        ensure(
            !self.modules.contains(&Module::PeeringProvider) || self.bound() == Namespaces::All,
            "--modules: peering-provider needs rights across the cluster, which RoleBindings cannot \
             give; add --rbac-scope=cluster to the watch list, or use peering-consumer alone",
        )?;
        Ok(self)
    }

    /// Checks each setting by itself.
    pub fn check_each(&self) -> Result<(), ScopeError> {
        let labels = [("--name", &self.name), ("--namespace", &self.namespace)]
            .into_iter()
            .chain(self.hub_id.iter().map(|id| ("--hub-id", id)))
            .chain(self.watch.listed().map(|name| ("--watch-namespaces", name)))
            .chain(self.inventory.iter().map(|name| ("--inventory-namespaces", name)));
        for (flag, value) in labels {
            ensure(
                is_dns_label(value),
                format!("{flag}: {value:?} is not valid; {DNS_LABEL_RULE}"),
            )?;
        }
        for account in &self.delegate_accounts {
            let message =
                format!("--delegate-accounts: {account:?} is not valid; {DNS_SUBDOMAIN_RULE}");
            ensure(is_dns_subdomain(account), message)?;
        }
        ensure(
            !self.delegate_accounts.contains(&self.name),
            format!("--delegate-accounts: {} is the operator's own account; remove it", self.name),
        )?;
        for audience in &self.token_audiences {
            let plain = |c: char| c.is_ascii_alphanumeric() || "-_.:/@".contains(c);
            ensure(
                !audience.is_empty() && audience.chars().all(plain),
                format!(
                    "--token-audiences: {audience:?} is not valid; use letters, digits and -_.:/@"
                ),
            )?;
            ensure(
                !audience.contains("kubernetes.default")
                    && !audience.starts_with(CLUSTER_AUDIENCE_PREFIX),
                format!(
                    "--token-audiences: {audience} is an API server's; use the vault's own, such as vault"
                ),
            )?;
        }
        for kind in &self.injectable_kinds {
            let message =
                format!("--injectable-kinds: {kind:?} is not valid; write it as plural.group");
            ensure(is_dns_subdomain(kind), message)?;
            ensure(
                kind != "secrets",
                "--injectable-kinds: Secrets are never injected; remove secrets",
            )?;
        }
        ensure(
            self.slice_role.starts_with(|c: char| c.is_ascii_alphanumeric())
                && self.slice_role.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)),
            format!("--slice-role: {:?} is not valid; name a ClusterRole", self.slice_role),
        )?;
        ensure(!self.modules.is_empty(), format!("--modules: name at least one of {MODULES}"))?;
        Ok(())
    }

    /// Where the rights that the operator needs in a watched namespace are bound.
    pub fn bound(&self) -> Namespaces {
        match self.rbac {
            RbacScope::Cluster => Namespaces::All,
            RbacScope::Auto | RbacScope::Namespaces => self.watch.clone(),
        }
    }

    /// The namespaces that a reference may point into: the watched ones and the inventory.
    pub fn readable(&self) -> Namespaces {
        match &self.watch {
            Namespaces::All => Namespaces::All,
            Namespaces::Only(watched) => Namespaces::Only(watched | &self.inventory),
        }
    }

    /// The operator's user name at the API server.
    pub fn user(&self) -> String {
        account_user(&self.namespace, &self.name)
    }
}

fn ensure(holds: bool, message: impl Into<String>) -> Result<(), ScopeError> {
    if holds { Ok(()) } else { Err(ScopeError(message.into())) }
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

    /// The names on the list; none for [`Namespaces::All`].
    pub fn listed(&self) -> impl Iterator<Item = &String> {
        let names = match self {
            Self::All => None,
            Self::Only(names) => Some(names),
        };
        names.into_iter().flatten()
    }
}

const MODULES: &str =
    "secrets, access, packages, peering-consumer, peering-provider and peering (both)";

impl Module {
    /// Every module of this version.
    pub const ALL: [Self; 5] =
        [Self::Secrets, Self::Access, Self::PeeringConsumer, Self::PeeringProvider, Self::Packages];

    /// Both sides of peering.
    pub const PEERING: [Self; 2] = [Self::PeeringConsumer, Self::PeeringProvider];

    /// Its name in `--modules`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Secrets => "secrets",
            Self::Access => "access",
            Self::PeeringConsumer => "peering-consumer",
            Self::PeeringProvider => "peering-provider",
            Self::Packages => "packages",
        }
    }

    /// The modules that one entry of `--modules` stands for.
    pub fn named(text: &str) -> Result<Vec<Self>, ScopeError> {
        if text.trim() == "peering" { Ok(Self::PEERING.into()) } else { Ok(vec![text.parse()?]) }
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Module {
    type Err = ScopeError;

    fn from_str(text: &str) -> Result<Self, ScopeError> {
        let found = Self::ALL.into_iter().find(|module| module.name() == text.trim());
        found.ok_or_else(|| ScopeError(format!("this version has the modules {MODULES}")))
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
    type Err = ScopeError;

    fn from_str(text: &str) -> Result<Self, ScopeError> {
        let all = [Self::Auto, Self::Cluster, Self::Namespaces];
        let found = all.into_iter().find(|scope| scope.to_string() == text);
        found.ok_or_else(|| ScopeError("use auto, cluster or namespaces".into()))
    }
}

impl Default for Scope {
    fn default() -> Self {
        let set = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Self {
            name: "lanyard".into(),
            namespace: "lanyard-system".into(),
            hub_id: None,
            modules: [Module::Secrets, Module::Access].into(),
            watch: Namespaces::All,
            rbac: RbacScope::Auto,
            inventory: set(&["lanyard-system"]),
            delegate_accounts: set(&["lanyard-delegate"]),
            token_audiences: vec!["vault".into()],
            injectable_kinds: set(&[
                "configmaps",
                "clusterprofiles.multicluster.x-k8s.io",
                "workloadclusters.infra.nephio.org",
            ]),
            slice_role: DEFAULT_SLICE_ROLE.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watch_scope_and_binding_scope_are_separate() {
        let list = Namespaces::or_all(["a", " b ", ""]);
        let cases = [
            (RbacScope::Auto, Namespaces::All, Some(Namespaces::All)),
            (RbacScope::Auto, list.clone(), Some(Namespaces::or_all(["a", "b"]))),
            (RbacScope::Cluster, Namespaces::All, Some(Namespaces::All)),
            (RbacScope::Cluster, list.clone(), Some(Namespaces::All)),
            (RbacScope::Namespaces, Namespaces::All, None),
            (RbacScope::Namespaces, list.clone(), Some(list)),
        ];
        for (rbac, watch, bound) in cases {
            let scope = Scope { rbac, watch: watch.clone(), ..Scope::default() };
            assert_eq!(
                scope.validated().ok().map(|scope| scope.bound()),
                bound,
                "{rbac} {watch:?}"
            );
        }
    }

    #[test]
    fn a_bad_setting_is_named() {
        let base = Scope::default;
        let cases = [
            ("--name", Scope { name: "My App".into(), ..base() }),
            ("--hub-id", Scope { hub_id: Some("a/b".into()), ..base() }),
            ("--watch-namespaces", Scope { watch: Namespaces::one("*"), ..base() }),
            (
                "--delegate-accounts",
                Scope { delegate_accounts: ["lanyard".into()].into(), ..base() },
            ),
            ("--token-audiences", Scope { token_audiences: vec!["a'b".into()], ..base() }),
            (
                "--token-audiences",
                Scope { token_audiences: vec!["https://kubernetes.default.svc".into()], ..base() },
            ),
            ("--injectable-kinds", Scope { injectable_kinds: ["secrets".into()].into(), ..base() }),
            ("--modules", Scope { modules: [].into(), ..base() }),
            (
                "--modules",
                Scope { modules: Module::PEERING.into(), watch: Namespaces::one("a"), ..base() },
            ),
            ("--slice-role", Scope { slice_role: String::new(), ..base() }),
            ("--slice-role", Scope { slice_role: "a/b".into(), ..base() }),
        ];
        for (flag, scope) in cases {
            let error = scope.validated().unwrap_err().to_string();
            assert!(error.starts_with(flag), "{error}");
        }
    }
}
