//! The scope flags, which are the same on every command that has them.

use std::collections::BTreeSet;

use lanyard_runtime::Scope;
use lanyard_runtime::scope::{Module, Namespaces, RbacScope};

use super::UsageError;

/// The flags that name an instance.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Scope")]
pub struct InstanceArgs {
    /// The instance, and its ServiceAccount
    #[arg(long = "name", id = "instance", value_name = "NAME", default_value_t = Scope::default().name)]
    pub name: String,
    /// Where the instance runs and keeps cluster credentials
    #[arg(long, short, default_value_t = Scope::default().namespace)]
    pub namespace: String,
    /// Marks what this hub owns; it cannot change while the instance owns anything [default: the
    /// stored ID, or else the UID of kube-system]
    #[arg(long, value_name = "ID")]
    pub hub_id: Option<String>,
}

/// The flags that say what an instance does, and where.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Scope")]
pub struct ScopeArgs {
    #[command(flatten)]
    instance: InstanceArgs,
    /// The modules that get CRDs and rights, and that run: secrets, access, packages,
    /// peering-consumer, peering-provider, or peering for both
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = Module::named, default_values = Scope::default().modules.into_iter().map(Module::name))]
    modules: Vec<Modules>,
    /// The namespaces to watch [default: $WATCH_NAMESPACE, or else all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    watch_namespaces: Option<Vec<String>>,
    /// How rights are bound: `cluster` by a ClusterRoleBinding, `namespaces` by a RoleBinding in
    /// each watched namespace, `auto` by RoleBindings if there is a watch list
    #[arg(long, value_name = "SCOPE", default_value_t = Scope::default().rbac)]
    rbac_scope: RbacScope,
    /// Administrators' shared namespaces, which are read even when they are not watched [default:
    /// the instance's own]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    inventory_namespaces: Vec<String>,
    /// The only ServiceAccounts that the operator may act as; empty for none
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values_t = Scope::default().delegate_accounts)]
    delegate_accounts: Vec<String>,
    /// The only audiences for which the operator asks a delegate's token
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values_t = Scope::default().token_audiences)]
    token_audiences: Vec<String>,
    /// What packages may read as the operator, as plural.group; never Secrets
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values_t = Scope::default().injectable_kinds)]
    injectable_kinds: Vec<String>,
    /// The ClusterRole that a provider gives a slice's user in the slice's namespace
    #[arg(long, value_name = "NAME", default_value_t = Scope::default().slice_role)]
    slice_role: String,
}

/// What one name stands for. Spelled out, clap would take it for a group of values.
type Modules = Vec<Module>;

impl ScopeArgs {
    /// The scope that the flags describe.
    pub fn scope(self) -> Result<Scope, UsageError> {
        validated(self.unchecked(watch_variable().unwrap_or(Namespaces::All))?)
    }

    /// The scope with each flag checked by itself, for a command that has yet to fill in the rest.
    pub fn each_checked(self) -> Result<Scope, UsageError> {
        let scope = self.unchecked(watch_variable().unwrap_or(Namespaces::All))?;
        scope.check_each().map_err(|error| UsageError(error.to_string()))?;
        Ok(scope)
    }

    /// It watches `unlisted` unless a flag says otherwise.
    fn unchecked(self, unlisted: Namespaces) -> Result<Scope, UsageError> {
        let InstanceArgs { name, namespace, hub_id } = self.instance;
        let mut inventory: BTreeSet<_> = trimmed(self.inventory_namespaces);
        if inventory.is_empty() {
            inventory.insert(namespace.clone());
        }
        let watch = match self.watch_namespaces.map(Namespaces::or_all) {
            // An unset shell variable must not turn into rights over the whole cluster.
            Some(Namespaces::All) => {
                return Err(UsageError(
                    "--watch-namespaces is empty; list the namespaces, or leave the flag out"
                        .into(),
                ));
            }
            Some(listed) => listed,
            None => unlisted,
        };
        Ok(Scope {
            name,
            namespace,
            hub_id: hub_id.filter(|id| !id.is_empty()),
            modules: self.modules.into_iter().flatten().collect(),
            watch,
            rbac: self.rbac_scope,
            inventory,
            delegate_accounts: trimmed(self.delegate_accounts),
            token_audiences: trimmed(self.token_audiences),
            injectable_kinds: trimmed(self.injectable_kinds),
            slice_role: self.slice_role,
        })
    }

    /// The instance `base`, with the flags whose IDs are `given` in place of its own settings.
    pub fn over(&self, base: &Scope, given: &BTreeSet<String>) -> Result<Scope, UsageError> {
        let mut flags = self.clone();
        flags.instance.namespace.clone_from(&base.namespace);
        let (asked, mut scope) = (flags.unchecked(base.watch.clone())?, base.clone());
        scope.watch = asked.watch;
        macro_rules! take {
            ($($field:ident: $id:literal),*) => {
                $(if given.contains($id) { scope.$field = asked.$field; })*
            };
        }
        take!(
            hub_id: "hub_id",
            modules: "modules",
            rbac: "rbac_scope",
            inventory: "inventory_namespaces",
            delegate_accounts: "delegate_accounts",
            token_audiences: "token_audiences",
            injectable_kinds: "injectable_kinds",
            slice_role: "slice_role"
        );
        validated(scope)
    }
}

/// What `WATCH_NAMESPACE` says, if it is set.
pub fn watch_variable() -> Option<Namespaces> {
    std::env::var("WATCH_NAMESPACE").ok().map(|list| Namespaces::or_all(list.split(',')))
}

fn validated(scope: Scope) -> Result<Scope, UsageError> {
    scope.validated().map_err(|error| UsageError(error.to_string()))
}

fn trimmed<C: FromIterator<String>>(list: Vec<String>) -> C {
    list.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}
