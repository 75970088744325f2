//! The ClusterGrants of the inventories, by the namespaces that they name.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use kube::core::Selector;
use lanyard_api::lanyard::ClusterGrant;
use lanyard_runtime::cache::{Edit, Listed};
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Cache, CacheUnavailable, Fault, Operator, Problem};
use parking_lot::Mutex;

use crate::cluster_access::{ClusterAccess, grant_selector};

pub(crate) struct ClusterGrants {
    cache: Cache<ClusterGrant>,
    /// By inventory, until a grant changes. Every owner asks, and each team may have its own grant.
    parsed: Arc<Mutex<HashMap<String, Arc<InventoryGrants>>>>,
}

/// The ClusterGrants of one inventory.
#[derive(Default)]
pub(crate) struct InventoryGrants {
    pub grantees: Arc<BTreeSet<String>>,
    selectors: BTreeMap<String, Vec<ParsedSelector>>,
    /// Why some grants cannot be read. They may be meant for any namespace.
    fault: Option<Problem>,
}

type ParsedSelector = Result<Arc<Selector>, Problem>;

/// A change that may grant some namespaces other clusters.
pub struct ClusterGrantChange<'a>(pub &'a Edit<'a, ClusterGrant>);

impl ClusterGrants {
    pub fn start(operator: &Operator) -> Self {
        let inventories = Namespaces::Only(operator.scope.inventory.clone());
        let cache = Cache::<ClusterGrant>::start(operator.watch(inventories));
        let parsed = Arc::<Mutex<HashMap<String, Arc<InventoryGrants>>>>::default();
        let outdated = parsed.clone();
        // The first listener, so that no other is given an old answer.
        cache.listen(move |_| outdated.lock().clear());
        Self { cache, parsed }
    }

    pub fn listen(&self, listener: impl Fn(&ClusterGrantChange) + Send + Sync + 'static) {
        self.cache.listen_for_edits(move |edit| listener(&ClusterGrantChange(edit)));
    }

    /// After an upgrade of the binary alone, the kind is not served and the operator may not list it.
    /// Neither stops what ReferenceGrants allow.
    pub fn in_inventory(&self, inventory: &str) -> Result<Arc<InventoryGrants>, CacheUnavailable> {
        match self.cache.check(inventory) {
            Err(
                CacheUnavailable::NotWatched(_)
                | CacheUnavailable::Failed(ApiError { fault: Fault::NotServed, .. }),
            ) => return Ok(Arc::default()),
            Err(CacheUnavailable::Failed(error @ ApiError { fault: Fault::Forbidden(_), .. })) => {
                let fault = Problem::from(error)
                    .about("ClusterGrants grant nothing")
                    .fix("upgrade the operator's roles, with `lanyard install` or `helm upgrade`");
                return Ok(Arc::new(InventoryGrants { fault: Some(fault), ..Default::default() }));
            }
            checked => checked?,
        }
        let mut parsed = self.parsed.lock();
        if let Some(known) = parsed.get(inventory) {
            return Ok(known.clone());
        }
        let grants = Arc::new(InventoryGrants::of(&self.cache.list_partly(inventory)?));
        parsed.insert(inventory.to_owned(), grants.clone());
        Ok(grants)
    }
}

impl InventoryGrants {
    fn of(grants: &Listed<ClusterGrant>) -> Self {
        let mut selectors = BTreeMap::<String, Vec<ParsedSelector>>::new();
        for (_, grant) in &grants.readable {
            let selector = grant_selector(grant).map(Arc::new);
            for namespace in &grant.spec.namespaces {
                selectors.entry(namespace.clone()).or_default().push(selector.clone());
            }
        }
        Self {
            grantees: Arc::new(selectors.keys().cloned().collect()),
            selectors,
            fault: grants.unreadable.first().map(|grant| grant.problem.clone()),
        }
    }

    /// Adds what these give the SyncedSecrets of `namespace`.
    pub fn add_to(&self, access: &mut ClusterAccess, namespace: &str) {
        for selector in self.selectors.get(namespace).into_iter().flatten() {
            access.add(selector);
        }
        if let Some(fault) = &self.fault {
            access.note_fault(fault);
        }
    }
}

impl ClusterGrantChange<'_> {
    /// The inventory whose grants changed. `None` stands for all.
    pub fn inventory(&self) -> Option<&str> {
        match *self.0 {
            Edit::Known { key, .. } => Some(key.namespace.as_str()),
            Edit::Unknown(place) => place,
        }
    }

    /// The namespaces that it can concern, each once. `None` stands for all.
    pub fn grantees(&self) -> BTreeSet<Option<&str>> {
        let Edit::Known { old, new, .. } = *self.0 else { return [None].into() };
        let [before, after] = [old, new].map(|grant| {
            let names = grant.into_iter().flat_map(|grant| &grant.spec.namespaces);
            BTreeSet::from_iter(names.map(|name| Some(name.as_str())))
        });
        let [old, new] = [old, new].map(|grant| grant.map(|grant| &grant.spec.cluster_selector));
        if old == new { &before ^ &after } else { &before | &after }
    }
}
