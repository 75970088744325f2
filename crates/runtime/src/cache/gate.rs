//! Which namespaces a cache of the hub shows to an instance that has a selector. No I/O.
//!
//! The cache still follows the whole cluster with one watch. A namespace that stops matching is thus
//! not watched, and none of its objects seems to be deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::change::{CacheUnavailable, Change};
use super::shard::Shard;
use crate::Key;
use crate::scope::WatchSelector;

pub(super) type Labels = BTreeMap<String, String>;

/// Hears that the answer may have changed for one namespace or, with `None`, for all.
pub(super) type Follower = dyn Fn(Option<&str>) + Send + Sync;

/// The hub's namespaces, held against the selector. All caches of one term share it.
pub struct Selection {
    selector: WatchSelector,
    namespaces: Arc<Mutex<Shard<Labels>>>,
    followers: Mutex<Vec<Weak<Follower>>>,
    /// The namespaces that were seen to stop matching.
    deselected: Mutex<BTreeSet<String>>,
}

/// What was last seen of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Membership {
    Selected,
    NotSelected,
    /// It is deleted, or too new to have been seen.
    Absent,
}

/// One cache's use of the [`Selection`].
#[derive(Clone)]
pub struct Gate {
    selection: Arc<Selection>,
    /// These are shown whatever their labels.
    exempt: BTreeSet<String>,
    when_absent: WhenAbsent,
}

/// What a cache says of a namespace that does not exist.
#[derive(Clone, Copy)]
enum WhenAbsent {
    NotWatched,
    Empty,
}

impl Selection {
    pub(super) fn new(selector: WatchSelector, namespaces: Arc<Mutex<Shard<Labels>>>) -> Self {
        Self { selector, namespaces, followers: Mutex::default(), deselected: Mutex::default() }
    }

    pub(crate) fn membership(&self, namespace: &str) -> Membership {
        let known = self.namespaces.lock().last_known(&Key::cluster_scoped(namespace));
        match known {
            Some((_, Ok(labels))) if self.selector.matches(&labels) => Membership::Selected,
            Some(_) => Membership::NotSelected,
            None => Membership::Absent,
        }
    }

    /// Whether `namespace` has stopped matching during this term.
    pub(crate) fn was_deselected(&self, namespace: &str) -> bool {
        self.deselected.lock().contains(namespace)
    }

    /// Tells the followers of a change to the namespaces, if it can change an answer.
    pub(super) fn take_in(&self, change: &Change<Labels>) {
        let (key, old) = match *change {
            Change::Availability(place) => return self.tell(place),
            Change::Object { key, old, .. } | Change::Unreadable { key, old } => (key, old),
        };
        let was_selected = old.is_some_and(|labels| self.selector.matches(labels));
        match (was_selected, self.membership(&key.name)) {
            (true, Membership::Selected) | (false, Membership::NotSelected) => return,
            (true, Membership::NotSelected) => _ = self.deselected.lock().insert(key.name.clone()),
            (false, Membership::Selected) | (_, Membership::Absent) => {
                self.deselected.lock().remove(&key.name);
            }
        }
        self.tell(Some(&key.name));
    }

    fn tell(&self, place: Option<&str>) {
        let followers = Vec::from_iter(self.followers.lock().iter().filter_map(Weak::upgrade));
        followers.iter().for_each(|follower| follower(place));
    }
}

impl Gate {
    pub(crate) fn new(selection: Arc<Selection>, exempt: BTreeSet<String>) -> Self {
        Self { selection, exempt, when_absent: WhenAbsent::NotWatched }
    }

    pub(super) fn empty_when_absent(self) -> Self {
        Self { when_absent: WhenAbsent::Empty, ..self }
    }

    /// Calls `follower` for as long as it lives.
    pub(super) fn follow(&self, follower: &Arc<Follower>) {
        let mut followers = self.selection.followers.lock();
        followers.retain(|known| known.strong_count() > 0);
        followers.push(Arc::downgrade(follower));
    }

    /// Cluster-scoped objects, whose namespace is empty, are always shown.
    pub(super) fn membership(&self, namespace: &str) -> Membership {
        if self.is_exempt(namespace) {
            return Membership::Selected;
        }
        self.selection.membership(namespace)
    }

    /// Whether `namespace` can be read. If not, the followers hear when it can. Of one that is
    /// [`Membership::Absent`] a cache may say only what it lacks.
    pub(super) fn check(&self, namespace: &str) -> Result<Membership, CacheUnavailable> {
        self.decide(namespace, |namespaces| namespaces.check(namespace))
    }

    /// [`Gate::check`] for a caller that will ask again by itself.
    pub(super) fn availability(&self, namespace: &str) -> Result<Membership, CacheUnavailable> {
        self.decide(namespace, |namespaces| namespaces.availability())
    }

    fn decide(
        &self,
        namespace: &str,
        check_list: impl FnOnce(&mut Shard<Labels>) -> Result<(), CacheUnavailable>,
    ) -> Result<Membership, CacheUnavailable> {
        let membership = self.membership(namespace);
        // A fault of the list must not be reported in another instance's namespaces.
        if membership != Membership::NotSelected && !self.is_exempt(namespace) {
            check_list(&mut self.selection.namespaces.lock())?;
        }
        match (membership, self.when_absent) {
            (Membership::Selected, _) | (Membership::Absent, WhenAbsent::Empty) => Ok(membership),
            _ => Err(CacheUnavailable::NotWatched(namespace.to_owned())),
        }
    }

    fn is_exempt(&self, namespace: &str) -> bool {
        namespace.is_empty() || self.exempt.contains(namespace)
    }
}
