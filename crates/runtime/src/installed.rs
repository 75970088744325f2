//! The instances that are installed on a hub, and the scope that each has recorded.
//!
//! An instance's ServiceAccount has an annotation for each scope flag, so that other commands need no
//! flags. The operator publishes the scope that it runs with on its Lease, in the same annotations.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_api::GROUP;

use crate::client::Kube;
use crate::error::ApiError;
use crate::key::Key;
use crate::module::Modules;
use crate::scope::Scope;
use crate::scope::flags::{NAME, NAMESPACE};
use crate::settings::Form;

// Not `app.kubernetes.io/instance`, which Argo CD may overwrite.
/// The label that holds the name of the instance that an object is part of.
pub const NAME_LABEL: &str = "lanyard.dev/install";

/// The label that holds that instance's namespace.
pub const NAMESPACE_LABEL: &str = "lanyard.dev/install-namespace";

/// The instance that an object is labelled for, whichever tool installed it.
pub fn labelled_for(meta: &ObjectMeta) -> Option<Key> {
    let labels = meta.labels.as_ref()?;
    Some(Key::new(labels.get(NAMESPACE_LABEL)?, labels.get(NAME_LABEL)?))
}

/// The key of each instance's ServiceAccount. They are found by their ClusterRoles, since a tenant
/// can put any label on a ServiceAccount.
pub async fn accounts(hub: &Kube) -> Result<BTreeSet<Key>, ApiError> {
    let roles = hub.list::<ClusterRole>(None, NAME_LABEL).await?;
    Ok(roles.iter().filter_map(|role| labelled_for(&role.metadata)).collect())
}

/// The scope of each instance that has its ServiceAccount.
pub async fn instances(modules: &Modules, hub: &Kube) -> Result<Vec<Scope>, ApiError> {
    let mut scopes = Vec::new();
    for key in accounts(hub).await? {
        scopes.extend(hub.get(&key).await?.map(|account| scope_of(modules, &account)));
    }
    Ok(scopes)
}

/// The annotations that record `scope`.
pub fn annotations(scope: &Scope) -> BTreeMap<String, String> {
    let recorded = scope.values().into_iter().filter(|(flag, _)| !is_identity(flag));
    recorded.map(|(flag, value)| (annotation(flag), value)).collect()
}

/// The scope that an instance's `account` records, with the default for whatever it does not.
pub fn scope_of(modules: &Modules, account: &ServiceAccount) -> Scope {
    read(modules, Key::of(account), account.annotations())
}

/// The scope that an operator has published on `lease`, if any.
pub fn published_scope(modules: &Modules, lease: &Lease) -> Option<Scope> {
    let is_published = lease.annotations().contains_key(&annotation(modules.flag.flag.name));
    is_published.then(|| read(modules, Key::of(lease), lease.annotations()))
}

fn read(modules: &Modules, key: Key, annotations: &BTreeMap<String, String>) -> Scope {
    let Key { name, namespace } = key;
    let mut scope =
        Scope { name, inventory: [namespace.clone()].into(), namespace, ..modules.default_scope() };
    for flag in modules.scope_flags().into_iter().filter(|flag| !is_identity(flag.name)) {
        let text = annotations.get(&annotation(flag.name));
        if let Some(text) = text.filter(|text| flag.form == Form::List || !text.is_empty()) {
            // A later release may have recorded a module that this one does not have.
            _ = modules.set(&mut scope, flag, text);
        }
    }
    scope
}

/// The object's own name and namespace record these.
fn is_identity(flag: &str) -> bool {
    flag == NAME.flag.name || flag == NAMESPACE.flag.name
}

fn annotation(flag: &str) -> String {
    format!("{GROUP}/{flag}")
}
