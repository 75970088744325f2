//! The flags of a scope that every instance has. Their values are checked as a whole
//! [`Scope`](super::Scope).

use super::selector::WatchSelector;
use crate::settings::{Form, Passing, Setting};

/// A flag of the scope.
pub const fn scope_flag(name: &'static str, form: Form, help: &'static str) -> Setting<String> {
    Setting::new(name, form, help, |text| Ok(text.to_owned())).passing(Passing::Scope)
}

/// `--name`
pub static NAME: Setting<String> =
    scope_flag("name", Form::One("NAME"), "The instance, and its ServiceAccount")
        .default(DEFAULT_NAME);

/// `--namespace`
pub static NAMESPACE: Setting<String> = scope_flag(
    "namespace",
    Form::One("NAMESPACE"),
    "Where the instance runs and keeps cluster credentials",
)
.default(DEFAULT_NAMESPACE);

/// `--hub-id`
pub static HUB_ID: Setting<String> = scope_flag(
    "hub-id",
    Form::One("ID"),
    "Marks what this hub owns; it cannot change while the instance owns anything",
)
.when_unset("the stored ID, or else the UID of kube-system");

/// `--watch-namespaces`
pub static WATCH_NAMESPACES: Setting<String> =
    scope_flag("watch-namespaces", Form::List, "The namespaces to watch")
        .when_unset("$WATCH_NAMESPACE, or else all");

/// `--watch-selector`. The list of modules has it among the settings that they share.
pub static WATCH_SELECTOR: Setting<()> = Setting::new(
    "watch-selector",
    Form::One("SELECTOR"),
    "Watch the namespaces whose labels match, such as `lanyard=enabled`, in place of a watch list. \
     The operator is bound cluster-wide",
    |text| WatchSelector::new(text).map_or(Ok(()), |selector| selector.check()),
)
.when_unset("labels do not matter")
.passing(Passing::Scope)
.guarded()
.in_chart("watchSelector", r#"{"type": "string"}"#);

/// `--rbac-scope`
pub static RBAC_SCOPE: Setting<String> = scope_flag(
    "rbac-scope",
    Form::One("SCOPE"),
    "How permissions are bound: `cluster` by a ClusterRoleBinding, `namespaces` by a RoleBinding in \
     each watched namespace, `auto` by RoleBindings if there is a watch list",
)
.default("auto");

/// `--inventory-namespaces`
pub static INVENTORY_NAMESPACES: Setting<String> = scope_flag(
    "inventory-namespaces",
    Form::List,
    "Administrators' shared namespaces, which are read even when they are not watched",
)
.when_unset("the instance's own");

/// `--delegate-accounts`
pub static DELEGATE_ACCOUNTS: Setting<String> = scope_flag(
    "delegate-accounts",
    Form::List,
    "The only ServiceAccounts that the operator may act as; empty for none",
)
.default(DEFAULT_DELEGATE);

/// `--token-audiences`
pub static TOKEN_AUDIENCES: Setting<String> = scope_flag(
    "token-audiences",
    Form::List,
    "The only audiences for which the operator asks a delegate's token",
)
.default(DEFAULT_AUDIENCE);

pub(super) const DEFAULT_NAME: &str = "lanyard";
pub(super) const DEFAULT_NAMESPACE: &str = "lanyard-system";
pub(super) const DEFAULT_DELEGATE: &str = "lanyard-delegate";
pub(super) const DEFAULT_AUDIENCE: &str = "vault";

/// The items of a list, without the blanks around them. An empty text has none.
pub fn items(text: &str) -> impl Iterator<Item = String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned)
}
