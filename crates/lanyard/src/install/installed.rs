//! What an instance's ServiceAccount records of its scope, so that other commands need no flags.
//!
//! The operator publishes the scope that it runs with on its Lease, in the same annotations.

use std::collections::BTreeMap;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::ResourceExt;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{Key, Scope};

use super::wanted::commas;

const HUB_ID: &str = "lanyard.dev/hub-id";
const MODULES: &str = "lanyard.dev/modules";
/// Empty for all.
const WATCH: &str = "lanyard.dev/watch-namespaces";
const RBAC: &str = "lanyard.dev/rbac-scope";
const INVENTORY: &str = "lanyard.dev/inventory-namespaces";
const DELEGATES: &str = "lanyard.dev/delegate-accounts";
const AUDIENCES: &str = "lanyard.dev/token-audiences";
const INJECTABLE: &str = "lanyard.dev/injectable-kinds";
const SLICE_ROLE: &str = "lanyard.dev/slice-role";

/// The instance's ServiceAccount, which records `scope`.
pub fn service_account(scope: &Scope) -> ServiceAccount {
    let mut metadata = Key::new(&scope.namespace, &scope.name).metadata();
    metadata.annotations = Some(scope_annotations(scope));
    ServiceAccount { metadata, ..Default::default() }
}

/// The annotations that record `scope`.
pub fn scope_annotations(scope: &Scope) -> BTreeMap<String, String> {
    let always = [
        (MODULES, commas(&scope.modules)),
        (WATCH, commas(scope.watch.listed())),
        (RBAC, scope.rbac.to_string()),
        (INVENTORY, commas(&scope.inventory)),
        (DELEGATES, commas(&scope.delegate_accounts)),
        (AUDIENCES, commas(&scope.token_audiences)),
        (INJECTABLE, commas(&scope.injectable_kinds)),
        (SLICE_ROLE, scope.slice_role.clone()),
    ];
    let all = always.into_iter().chain(scope.hub_id.clone().map(|id| (HUB_ID, id)));
    all.map(|(key, value)| (key.to_owned(), value)).collect()
}

/// The scope that an operator has published on `lease`, if any.
pub fn published_scope(lease: &Lease) -> Option<Scope> {
    lease.annotations().contains_key(MODULES).then(|| read(Key::of(lease), lease.annotations()))
}

/// The scope that an instance's `account` records, with the default for whatever it does not.
pub fn scope_of(account: &ServiceAccount) -> Scope {
    read(Key::of(account), account.annotations())
}

fn read(Key { name, namespace }: Key, annotations: &BTreeMap<String, String>) -> Scope {
    let text = |key| annotations.get(key).filter(|text| !text.is_empty()).cloned();
    let list = |key| {
        let items = annotations.get(key)?.split(',').map(str::trim).filter(|it| !it.is_empty());
        Some(Vec::from_iter(items.map(str::to_owned)))
    };
    let default = Scope::default();
    Scope {
        hub_id: text(HUB_ID),
        modules: list(MODULES)
            .map_or(default.modules, |it| it.iter().flat_map(|it| it.parse()).collect()),
        watch: Namespaces::or_all(list(WATCH).unwrap_or_default()),
        rbac: text(RBAC).and_then(|it| it.parse().ok()).unwrap_or(default.rbac),
        inventory: list(INVENTORY)
            .filter(|it| !it.is_empty())
            .unwrap_or(vec![namespace.clone()])
            .into_iter()
            .collect(),
        delegate_accounts: list(DELEGATES)
            .map_or(default.delegate_accounts, FromIterator::from_iter),
        token_audiences: list(AUDIENCES).unwrap_or(default.token_audiences),
        injectable_kinds: list(INJECTABLE)
            .map_or(default.injectable_kinds, FromIterator::from_iter),
        slice_role: text(SLICE_ROLE).unwrap_or(default.slice_role),
        name,
        namespace,
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::scope::{Module, RbacScope};

    use super::*;

    #[test]
    fn a_scope_is_read_back_as_it_was_recorded() {
        let unusual = Scope {
            name: "other".into(),
            namespace: "elsewhere".into(),
            hub_id: Some("hub".into()),
            modules: Module::ALL.into(),
            watch: Namespaces::or_all(["a", "b"]),
            rbac: RbacScope::Cluster,
            inventory: ["fleet".into()].into(),
            delegate_accounts: [].into(),
            token_audiences: vec!["z".into(), "a".into()],
            injectable_kinds: [].into(),
            slice_role: "edit".into(),
        };
        for recorded in [Scope::default(), unusual] {
            assert_eq!(scope_of(&service_account(&recorded)), recorded);
        }
    }
}
