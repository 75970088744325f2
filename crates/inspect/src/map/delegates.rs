//! What bindings give to delegates. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_authority::Coverage;
use lanyard_runtime::Key;
use lanyard_runtime::inspect::node_id;
use lanyard_runtime::permissions::Privilege;

use crate::rbac::{Rbac, kind_of, subjects_for};

/// One binding of one account.
pub struct DelegateBinding {
    /// The ID of the binding's node.
    pub id: String,
    /// Empty for every namespace.
    namespace: String,
    privileges: BTreeSet<Privilege>,
}

/// The bindings of each of `accounts`.
pub fn bindings(
    rbac: &Rbac,
    accounts: impl IntoIterator<Item = Key>,
) -> BTreeMap<Key, Vec<DelegateBinding>> {
    let bindings_of = |account: Key| {
        let own =
            rbac.bindings.iter().filter(|binding| subjects_for(binding, &account).next().is_some());
        let own = own.map(|binding| DelegateBinding {
            id: node_id(kind_of(binding), &Key::of(binding)),
            namespace: Key::of(binding).namespace,
            privileges: rbac.given_by(binding),
        });
        (account.clone(), own.collect())
    };
    accounts.into_iter().map(bindings_of).collect()
}

impl DelegateBinding {
    /// The objects in `namespace` for which it gives `wanted`, if there are any.
    pub fn covers(&self, namespace: &str, wanted: &Privilege) -> Option<Coverage> {
        if !self.namespace.is_empty() && self.namespace != namespace {
            return None;
        }
        // A permission for some names counts for those names, but lets nobody list.
        let takes_names = wanted.name.is_none() && wanted.verb != "list";
        let fitting = self.privileges.iter().filter(|held| {
            held.covers(wanted)
                || (takes_names
                    && held.covers(&Privilege { name: held.name.clone(), ..wanted.clone() }))
        });
        match fitting.map(|held| held.name.clone()).collect::<Option<BTreeSet<_>>>() {
            None => Some(Coverage::All),
            Some(names) => (!names.is_empty()).then_some(Coverage::Named(names)),
        }
    }
}
