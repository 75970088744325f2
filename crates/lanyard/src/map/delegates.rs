//! What bindings give to delegates. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use lanyard_authority::Coverage;
use lanyard_runtime::Key;

use super::model::id;
use crate::install::Right;
use crate::survey::rbac::{Rbac, kind_of, subjects_for};

/// One binding of one account.
pub struct Bound {
    /// The binding's ID.
    pub id: String,
    /// Empty for every namespace.
    namespace: String,
    rights: BTreeSet<Right>,
}

/// The bindings of each of `accounts`.
pub fn bindings(rbac: &Rbac, accounts: impl IntoIterator<Item = Key>) -> BTreeMap<Key, Vec<Bound>> {
    let bindings_of = |account: Key| {
        let own = rbac.bindings.iter().filter(|it| subjects_for(it, &account).next().is_some());
        let bound = own.map(|it| Bound {
            id: id(kind_of(it), &Key::of(it)),
            namespace: Key::of(it).namespace,
            rights: rbac.given_by(it),
        });
        (account.clone(), bound.collect())
    };
    accounts.into_iter().map(bindings_of).collect()
}

impl Bound {
    /// The objects in `namespace` for which it gives `wanted`, if there are any.
    pub fn covers(&self, namespace: &str, wanted: &Right) -> Option<Coverage> {
        if !self.namespace.is_empty() && self.namespace != namespace {
            return None;
        }
        // A right to some names lets nobody list them all.
        let is_for_any = wanted.name.is_none() && wanted.verb != "list";
        let rights = self.rights.iter().filter(|it| {
            it.covers(wanted)
                || (is_for_any && it.covers(&Right { name: it.name.clone(), ..wanted.clone() }))
        });
        match rights.map(|it| it.name.clone()).collect() {
            None => Some(Coverage::All),
            Some(names) => {
                Some(Coverage::Named(names)).filter(|it| *it != Coverage::Named([].into()))
            }
        }
    }
}
