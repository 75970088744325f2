//! Copies on other clusters.
//!
//! Each namespace of each cluster has an [`Outlet`] with its own watch and queue, so a cluster that
//! hangs, or a namespace that is not bound there, delays nothing else.

mod outlet;
mod records;
mod strays;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lanyard_access::Inventory;
use lanyard_api::lanyard::RecordedCopy;
use lanyard_runtime::{Key, Operator, Problem, Queue};
use parking_lot::Mutex;

use self::outlet::{Outlet, Parcel};
pub use self::records::Records;
pub use self::strays::Strays;
use crate::secret::{Draft, Stamp};
use crate::{Engine, Settings};

/// One Secret on one cluster. Its namespace is its owner's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    /// The key of the cluster's profile.
    pub cluster: Key,
    pub secret: String,
}

impl Destination {
    pub fn of(copy: &RecordedCopy) -> Self {
        Self { cluster: Key::new(&copy.inventory, &copy.cluster), secret: copy.secret.clone() }
    }
}

/// What is to be done about a copy.
#[derive(Clone, Debug)]
pub enum Job {
    /// Keep it equal to the draft.
    Deliver(Arc<Draft>, Stamp),
    /// Leave it as it is, and stay connected for when there is data again.
    Hold,
    /// Delete it, if it is one that the record knows of.
    Remove(Stamp),
}

/// How far a job has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Pending,
    Current,
    Failed(Problem),
    Held,
    Removed,
    NotRemoved(Problem),
    /// It has no job: it is neither updated nor removed.
    Stranded,
}

pub struct Deliveries {
    operator: Operator,
    settings: Arc<Settings>,
    inventory: Arc<Inventory>,
    /// Where the owner of a copy is woken when its progress changes.
    owners: Queue<Key>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By profile, then by namespace.
    outlets: HashMap<Key, HashMap<String, Outlet>>,
    assigned: HashMap<Key, BTreeSet<Destination>>,
}

impl Deliveries {
    pub fn start(engine: &Engine, inventory: Arc<Inventory>, owners: Queue<Key>) -> Arc<Self> {
        let deliveries = Arc::new(Self {
            operator: engine.operator.clone(),
            settings: engine.settings.clone(),
            inventory,
            owners,
            state: Mutex::default(),
        });
        let weak = Arc::downgrade(&deliveries);
        deliveries.inventory.listen(move |cluster| {
            let Some(deliveries) = weak.upgrade() else { return };
            deliveries
                .state
                .lock()
                .outlets
                .get(cluster)
                .into_iter()
                .flat_map(HashMap::values)
                .for_each(Outlet::wake);
        });
        deliveries
    }

    /// Replaces all jobs of the SyncedSecret at `owner`, and says how far each has come.
    pub fn assign(
        &self,
        owner: &Key,
        jobs: BTreeMap<Destination, Job>,
    ) -> BTreeMap<Destination, Progress> {
        let parcel = |copy: &Destination| Parcel::of(owner, copy);
        let State { outlets, assigned } = &mut *self.state.lock();
        let before = assigned.remove(owner).unwrap_or_default();
        let mut progress = BTreeMap::new();
        for (copy, job) in jobs {
            let outlet =
                outlets.entry(copy.cluster.clone()).or_default().entry(owner.namespace.clone());
            let outlet =
                outlet.or_insert_with(|| Outlet::start(self, &copy.cluster, &owner.namespace));
            let state = outlet.assign(parcel(&copy), job);
            progress.insert(copy, state);
        }
        for copy in before.iter().filter(|copy| !progress.contains_key(copy)) {
            let Some(namespaces) = outlets.get_mut(&copy.cluster) else { continue };
            if namespaces
                .get(&owner.namespace)
                .is_some_and(|outlet| outlet.cancel(&parcel(copy)) == 0)
            {
                namespaces.remove(&owner.namespace);
            }
            if namespaces.is_empty() {
                outlets.remove(&copy.cluster);
            }
        }
        if !progress.is_empty() {
            assigned.insert(owner.clone(), progress.keys().cloned().collect());
        }
        progress
    }

    /// Whether `copy` of the SyncedSecret at `owner` has been delivered.
    pub fn is_current(&self, owner: &Key, copy: &Destination) -> bool {
        let state = self.state.lock();
        let outlet =
            state.outlets.get(&copy.cluster).and_then(|outlets| outlets.get(&owner.namespace));
        outlet.is_some_and(|outlet| outlet.is_current(&Parcel::of(owner, copy)))
    }

    /// The namespaces of `cluster` that have an outlet.
    fn namespaces(&self, cluster: &Key) -> Vec<String> {
        self.state
            .lock()
            .outlets
            .get(cluster)
            .into_iter()
            .flat_map(HashMap::keys)
            .cloned()
            .collect()
    }
}
