//! The scope itself.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;

use super::flags::{
    self, DELEGATE_ACCOUNTS, HUB_ID, INVENTORY_NAMESPACES, NAME, NAMESPACE, RBAC_SCOPE,
    TOKEN_AUDIENCES, WATCH_NAMESPACES, WATCH_SELECTOR,
};
use super::namespaces::{Namespaces, RbacScope};
use super::selector::WatchSelector;
use crate::error::UsageError;
use crate::key::Key;
use crate::names::{
    DNS_LABEL_RULE, DNS_SUBDOMAIN_RULE, account_user, is_dns_label, is_dns_subdomain,
};
use crate::settings::Flag;
use crate::text::commas;

/// What the audience of a cluster that trusts the hub starts with. No delegate's token has one.
pub const CLUSTER_AUDIENCE_PREFIX: &str = "lanyard:";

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
    /// The names of the modules that get CRDs and permissions, and that run.
    pub modules: Vec<&'static str>,
    /// Where it acts, unless [`Scope::watch_selector`] narrows that.
    pub watch: Namespaces,
    /// How its permissions in the watched namespaces are bound.
    pub rbac: RbacScope,
    /// Administrators' shared namespaces, which it reads even when they are not watched.
    pub inventory: BTreeSet<String>,
    /// The only ServiceAccounts that it may act as.
    pub delegate_accounts: BTreeSet<String>,
    /// The only audiences for which it asks a delegate's token; the first is the default.
    pub token_audiences: Vec<String>,
    /// The values of the modules' own scope flags, by name.
    pub settings: BTreeMap<&'static str, String>,
}

impl Scope {
    /// Whether the instance runs this module.
    pub fn runs(&self, module: impl AsRef<str>) -> bool {
        self.modules.contains(&module.as_ref())
    }

    /// The key of the instance's ServiceAccount, which is also that of its Deployment and its Lease.
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    /// The value of a module's scope flag.
    pub fn value(&self, flag: &Flag) -> &str {
        self.settings.get(flag.name).map(String::as_str).or(flag.default).unwrap_or_default()
    }

    /// The items of a module's scope flag that is a list.
    pub fn items(&self, flag: &Flag) -> BTreeSet<String> {
        flags::items(self.value(flag)).collect()
    }

    /// `--watch-selector`, if the instance has one. It then has no watch list.
    pub fn watch_selector(&self) -> Option<WatchSelector> {
        WatchSelector::new(self.value(&WATCH_SELECTOR.flag))
    }

    /// Whether the instance acts in `namespace`, by its watch list or its selector.
    pub fn serves(&self, namespace: &Namespace) -> bool {
        self.watch.contains(&namespace.name_any())
            && self.watch_selector().is_none_or(|selector| selector.matches(namespace.labels()))
    }

    /// Where the instance acts on a hub that has `namespaces`. Those matter only to a selector.
    pub fn served(&self, namespaces: &[Namespace]) -> Namespaces {
        if self.watch_selector().is_none() {
            return self.watch.clone();
        }
        let served = namespaces.iter().filter(|namespace| self.serves(namespace));
        Namespaces::Only(served.map(ResourceExt::name_any).collect())
    }

    /// Each scope flag's name and value. An empty watch list stands for all namespaces.
    pub fn values(&self) -> Vec<(&'static str, String)> {
        let mut values = vec![
            (NAME.flag.name, self.name.clone()),
            (NAMESPACE.flag.name, self.namespace.clone()),
            ("modules", commas(&self.modules)),
            (WATCH_NAMESPACES.flag.name, commas(self.watch.listed())),
            (RBAC_SCOPE.flag.name, self.rbac.to_string()),
            (INVENTORY_NAMESPACES.flag.name, commas(&self.inventory)),
            (DELEGATE_ACCOUNTS.flag.name, commas(&self.delegate_accounts)),
            (TOKEN_AUDIENCES.flag.name, commas(&self.token_audiences)),
        ];
        values.extend(self.hub_id.clone().map(|id| (HUB_ID.flag.name, id)));
        values.extend(self.settings.clone());
        values
    }

    /// The flags that give this scope, except for the watch list. An empty selector is left out,
    /// since a command line refuses one.
    pub fn arguments(&self) -> Vec<String> {
        let values = self.values().into_iter().filter(|(flag, value)| {
            *flag != WATCH_NAMESPACES.flag.name
                && !(*flag == WATCH_SELECTOR.flag.name && value.is_empty())
        });
        values.map(|(flag, value)| format!("--{flag}={value}")).collect()
    }

    /// The name of one of the instance's admission policies. An instance's name has no dot, so two
    /// instances cannot arrive at the same name.
    pub fn policy_name(&self, part: &str) -> String {
        format!("{}.{part}", self.name)
    }

    /// Checks each of the settings that every instance has by itself.
    pub(crate) fn check_each(&self) -> Result<(), UsageError> {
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
                    "--token-audiences: {audience} is an API server's; use the store's own, such as vault"
                ),
            )?;
        }
        Ok(())
    }

    /// Where the permissions that the operator needs in a watched namespace are bound.
    pub fn bound(&self) -> Namespaces {
        match self.rbac {
            RbacScope::Cluster => Namespaces::All,
            RbacScope::Auto | RbacScope::Namespaces => self.watch.clone(),
        }
    }

    /// The namespaces that a reference may point into: the watched ones and the inventory. This
    /// ignores a selector, which [`Operator::reads`](crate::Operator::reads) does not.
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

fn ensure(holds: bool, message: impl Into<String>) -> Result<(), UsageError> {
    if holds { Ok(()) } else { Err(UsageError(message.into())) }
}

/// The defaults of the flags that every instance has. It runs no module.
impl Default for Scope {
    fn default() -> Self {
        Self {
            name: flags::DEFAULT_NAME.into(),
            namespace: flags::DEFAULT_NAMESPACE.into(),
            hub_id: None,
            modules: Vec::new(),
            watch: Namespaces::All,
            rbac: RbacScope::Auto,
            inventory: [flags::DEFAULT_NAMESPACE.into()].into(),
            delegate_accounts: [flags::DEFAULT_DELEGATE.into()].into(),
            token_audiences: vec![flags::DEFAULT_AUDIENCE.into()],
            settings: BTreeMap::new(),
        }
    }
}
