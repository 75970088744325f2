//! Copies on other clusters.
//!
//! Each namespace of each cluster has an [`Outlet`] with its own watch and queue, so a cluster that
//! hangs, or a namespace that is not bound there, delays nothing else.

mod outlet;
pub mod purge;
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
use crate::engine::writer::{Draft, History, Stamp};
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

    /// A record's entry for a copy that is wanted here.
    pub fn recorded(self) -> RecordedCopy {
        RecordedCopy {
            inventory: self.cluster.namespace,
            cluster: self.cluster.name,
            secret: self.secret,
            leaving: false,
            unwanted_since: None,
            profile_missing_since: None,
        }
    }
}

/// What is to be done about a copy.
#[derive(Clone, Debug)]
pub enum Job {
    /// Keep it equal to a draft.
    Deliver(Order),
    /// Leave it as it is, and stay connected for when there is data again.
    Hold,
    /// Leave it as it is, and let another SyncedSecret take it over.
    Release(Stamp),
    /// Delete it, if it is one that the record knows of and nobody takes it over.
    Remove(Stamp),
}

/// What to deliver.
#[derive(Clone, Debug)]
pub struct Order {
    pub draft: Arc<Draft>,
    pub stamp: Stamp,
    /// See [`crate::engine::writer::WriteOptions::rival`].
    pub rival: Option<String>,
}

/// How far a job has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Pending,
    /// The data is there, and the restarts for it are done.
    Current,
    Failed(Problem),
    Held,
    /// Lanyard has deleted it.
    Removed,
    /// It was to be released or removed, and is gone or has another owner.
    Gone,
    NotRemoved(Problem),
    /// It has no job: it is neither updated nor removed.
    Stranded,
}

/// What was last seen at a destination.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Presence {
    /// The cluster has not been asked yet.
    #[default]
    Unknown,
    Unreachable,
    /// None of this instance's Secrets.
    Absent,
    /// The Secret with this UID.
    Present(String),
}

/// What is known of one copy that has a job.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub progress: Progress,
    pub presence: Presence,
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

    /// Replaces all jobs of the SyncedSecret at `owner`, and says how far each has come. A
    /// history counts only for a copy that had no job.
    pub fn assign(
        &self,
        owner: &Key,
        jobs: BTreeMap<Destination, (Job, History)>,
    ) -> BTreeMap<Destination, Progress> {
        let parcel = |copy: &Destination| Parcel::of(owner, copy);
        let State { outlets, assigned } = &mut *self.state.lock();
        let before = assigned.remove(owner).unwrap_or_default();
        let mut progress = BTreeMap::new();
        for (copy, (job, history)) in jobs {
            let outlet =
                outlets.entry(copy.cluster.clone()).or_default().entry(owner.namespace.clone());
            let outlet =
                outlet.or_insert_with(|| Outlet::start(self, &copy.cluster, &owner.namespace));
            let state = outlet.assign(parcel(&copy), job, history);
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

    /// What is known of `copy` of the SyncedSecret at `owner`, if it has a job.
    pub fn report(&self, owner: &Key, copy: &Destination) -> Option<Report> {
        let state = self.state.lock();
        state.outlets.get(&copy.cluster)?.get(&owner.namespace)?.report(&Parcel::of(owner, copy))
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
