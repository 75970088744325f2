//! A local, always current copy of the objects of one kind.
//!
//! With a list of namespaces each has a watch and a shard of its own, so that one without a
//! binding is [`CacheUnavailable`] and disturbs no other. With a selector one watch serves all, and
//! a [`Gate`] hides the namespaces that do not match.

mod allowance;
mod change;
mod feed;
mod gap;
mod gate;
mod grace;
mod selection;
mod shard;
#[cfg(test)]
mod tests;
mod unreadable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use kube::core::ApiResource;
use parking_lot::Mutex;

use self::allowance::Allowance;
pub use self::change::{CacheUnavailable, Change, Edit};
use self::change::{Listeners, tell};
use self::feed::Feed;
pub use self::feed::Watch;
use self::gap::Faults;
use self::gate::Follower;
pub(crate) use self::gate::Membership;
pub use self::gate::{Gate, Selection};
pub(crate) use self::selection::follow_selector;
pub use self::shard::Listed;
use self::shard::{Kept, Shard};
pub use self::unreadable::{Cause, Unreadable};
use crate::scope::Namespaces;
use crate::{Key, Kind, Task, spawn};

/// The objects of kind `K`, each kept as a `T`. Dropping it ends its watches.
pub struct Cache<K, T = K> {
    shards: BTreeMap<Option<String>, Arc<Mutex<Shard<T>>>>,
    keep: fn(K) -> Option<T>,
    listeners: Listeners<T>,
    gate: Option<Gate>,
    _follower: Option<Arc<Follower>>,
    _feeds: Vec<Task>,
}

/// Searches a cache for as long as it lives. It also finds what a selector hides, so it is for
/// requeueing: [`Cache::get`] says whether an object may be acted on.
pub struct Finder<T> {
    shards: Vec<Weak<Mutex<Shard<T>>>>,
    gate: Option<Gate>,
}

impl<T> Finder<T> {
    /// See [`Cache::keys`].
    pub fn keys(&self, chosen: impl FnMut(&Key, &T) -> bool) -> Vec<Key> {
        self.keys_in(None, chosen)
    }

    /// [`Finder::keys`] in one namespace, without a scan of the others; or with `None` in all.
    pub fn keys_in(
        &self,
        namespace: Option<&str>,
        mut chosen: impl FnMut(&Key, &T) -> bool,
    ) -> Vec<Key> {
        self.find_in(namespace, |key, object| chosen(key, object).then(|| key.clone()))
    }

    /// What `pick` makes of each last known object.
    pub fn find<U>(&self, pick: impl FnMut(&Key, &T) -> Option<U>) -> Vec<U> {
        self.find_in(None, pick)
    }

    fn find_in<U>(
        &self,
        namespace: Option<&str>,
        mut pick: impl FnMut(&Key, &T) -> Option<U>,
    ) -> Vec<U> {
        let shards = self.shards.iter().filter_map(Weak::upgrade);
        shards.flat_map(|shard| shard.lock().find(namespace, &mut pick)).collect()
    }

    /// The last known objects that could not be decoded.
    pub fn unreadable(&self) -> Vec<Arc<Unreadable>> {
        let shards = self.shards.iter().filter_map(Weak::upgrade);
        shards.flat_map(|shard| shard.lock().unreadable()).collect()
    }

    /// The last known object at `key`, and why it is unavailable, if it is.
    pub(crate) fn last_known(&self, key: &Key) -> Option<(Option<CacheUnavailable>, Kept<T>)> {
        let mut shards = self.shards.iter().filter_map(Weak::upgrade);
        let (unavailable, kept) = shards.find_map(|shard| shard.lock().last_known(key))?;
        let hidden = || self.gate.as_ref()?.availability(&key.namespace).err();
        Some((unavailable.or_else(hidden), kept))
    }
}

impl<K: Kind> Cache<K> {
    /// Starts a cache that keeps whole objects.
    pub fn start(watch: Watch) -> Self {
        Self::keeping(watch, Some)
    }
}

impl<K: Kind, T: Send + Sync + 'static> Cache<K, T> {
    /// Starts a cache that keeps what `keep` makes of each object, so that memory follows what
    /// is managed.
    pub fn keeping(watch: Watch, keep: fn(K) -> Option<T>) -> Self {
        Self::of_kind(&ApiResource::erase::<K>(&()), watch, keep)
    }

    /// [`Cache::keeping`] for a kind that tenants write. Objects past their namespace's allowance
    /// are [`Unreadable`] until a list or an edit finds room for them.
    pub fn bounded(watch: Watch, keep: fn(K) -> Option<T>) -> Self {
        Self::open(&ApiResource::erase::<K>(&()), watch, keep, || Some(Allowance::default()))
    }

    /// [`Cache::keeping`] for a kind that is known only at run time, and is read as a `K`.
    pub fn of_kind(resource: &ApiResource, watch: Watch, keep: fn(K) -> Option<T>) -> Self {
        Self::open(resource, watch, keep, || None)
    }

    fn open(
        resource: &ApiResource,
        watch: Watch,
        keep: fn(K) -> Option<T>,
        allowance: fn() -> Option<Allowance>,
    ) -> Self {
        let places: Vec<_> = match &watch.namespaces {
            Namespaces::All => vec![None],
            Namespaces::Only(names) => names.iter().cloned().map(Some).collect(),
        };
        // Another cluster's fault belongs in a status. The hub's would only add to its load.
        let faults =
            if watch.cluster.is_empty() { Faults::TellIfLasting } else { Faults::TellAtOnce };
        let listeners = Listeners::default();
        let mut shards = BTreeMap::new();
        let mut feeds = Vec::new();
        for place in places {
            let shard = Arc::new(Mutex::new(Shard::new(faults)));
            let feed = Feed::new(
                resource,
                &watch,
                place.clone(),
                keep,
                shard.clone(),
                listeners.clone(),
                allowance(),
            );
            feeds.push(spawn(feed.run()));
            shards.insert(place, shard);
        }
        let gate = watch.hub_gate();
        let cache = Self { shards, keep, listeners, gate, _follower: None, _feeds: feeds };
        Self { _follower: cache.follow_gate(watch.namespaces), ..cache }
    }

    /// Tells the listeners when one of `namespaces` starts or stops matching the selector.
    fn follow_gate(&self, namespaces: Namespaces) -> Option<Arc<Follower>> {
        let gate = self.gate.as_ref()?;
        let (finder, listeners, shown) = (self.finder(), self.listeners.clone(), gate.clone());
        let follower: Arc<Follower> = Arc::new(move |place: Option<&str>| {
            if place.is_some_and(|namespace| !namespaces.contains(namespace)) {
                return;
            }
            let availability = Change::<T>::Availability(place);
            tell(&listeners, &availability);
            // Listeners find the readable objects by themselves.
            for object in finder.unreadable() {
                let namespace = &object.key.namespace;
                if availability.touches(namespace)
                    && shown.membership(namespace) == Membership::Selected
                {
                    tell(&listeners, &Change::Unreadable { key: &object.key, old: None });
                }
            }
        });
        gate.follow(&follower);
        Some(follower)
    }

    /// Calls `listener` on every change from now on, and once at the start as if the cache had just become usable.
    pub fn listen(&self, listener: impl Fn(&Change<T>) + Send + Sync + 'static) {
        let mut listeners = self.listeners.write();
        listener(&Change::Availability(None));
        listeners.push(Box::new(listener));
    }

    /// [`Cache::listen`], for a listener that compares versions.
    pub fn listen_for_edits(&self, listener: impl Fn(&Edit<T>) + Send + Sync + 'static) {
        let unreadable = self.finder().unreadable().into_iter().map(|object| object.key.clone());
        let unreadable = Mutex::new(BTreeSet::from_iter(unreadable));
        self.listen(move |change| {
            listener(&match *change {
                Change::Object { key, .. } if unreadable.lock().remove(key) => {
                    Edit::Unknown(key.scope())
                }
                Change::Object { key, old, new } => Edit::Known { key, old, new },
                Change::Unreadable { key, .. } => {
                    unreadable.lock().insert(key.clone());
                    Edit::Unknown(key.scope())
                }
                Change::Availability(place) => Edit::Unknown(place),
            });
        });
    }

    /// Whether `namespace` can be read just now, for a caller that keeps what it made of a list.
    pub fn check(&self, namespace: &str) -> Result<(), CacheUnavailable> {
        self.pass_gate(namespace)?;
        self.shard(namespace)?.lock().check(namespace)
    }

    /// [`Cache::check`] for a caller that will ask again by itself, so that nobody is woken for it.
    pub fn availability(&self, namespace: &str) -> Result<(), CacheUnavailable> {
        if let Some(gate) = &self.gate {
            gate.availability(namespace)?;
        }
        self.shard(namespace)?.lock().availability()
    }

    /// The object at `key`, or `None` if there is none.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<T>>, CacheUnavailable> {
        let membership = self.pass_gate(&key.namespace)?;
        let found = self.shard(&key.namespace)?.lock().get(key);
        let exists = matches!(found, Ok(Some(_)) | Err(CacheUnavailable::Unreadable(_)));
        if exists && membership == Membership::Absent {
            return Err(CacheUnavailable::NotWatched(key.namespace.clone()));
        }
        found
    }

    /// All the objects of one namespace, by name. One that cannot be decoded fails the list, so
    /// that no caller takes it for deleted.
    pub fn list(&self, namespace: &str) -> Result<Vec<(Key, Arc<T>)>, CacheUnavailable> {
        let Listed { readable, unreadable } = self.list_partly(namespace)?;
        unreadable
            .into_iter()
            .next()
            .map_or(Ok(readable), |first| Err(CacheUnavailable::Unreadable(first)))
    }

    /// [`Cache::list`] for a caller that can go on beside unreadable objects.
    pub fn list_partly(&self, namespace: &str) -> Result<Listed<T>, CacheUnavailable> {
        let membership = self.pass_gate(namespace)?;
        let listed = self.shard(namespace)?.lock().list(namespace)?;
        let is_empty = listed.readable.is_empty() && listed.unreadable.is_empty();
        if !is_empty && membership == Membership::Absent {
            return Err(CacheUnavailable::NotWatched(namespace.to_owned()));
        }
        Ok(listed)
    }

    /// The keys of the last known objects that `chosen` accepts, even while the cache is unavailable. For
    /// requeueing.
    pub fn keys(&self, chosen: impl FnMut(&Key, &T) -> bool) -> Vec<Key> {
        self.finder().keys(chosen)
    }

    /// [`Cache::keys`] for a listener, which must not keep the cache alive.
    pub fn finder(&self) -> Finder<T> {
        Finder {
            shards: self.shards.values().map(Arc::downgrade).collect(),
            gate: self.gate.clone(),
        }
    }

    /// Takes in the result of our own write, so that the next reconcile does not see an older version
    /// and the write's own watch event requeues nothing.
    pub fn record_write(&self, object: K) {
        let key = Key::of(&object);
        if let Ok(shard) = self.shard(&key.namespace) {
            let (version, kept) = feed::reduce(object, self.keep);
            shard.lock().record_write(key, version, kept);
        }
    }

    /// [`Cache::record_write`], for a write that other controllers of ours must hear of.
    pub fn record_write_and_notify(&self, object: K) {
        let key = Key::of(&object);
        let old = self.get(&key).ok().flatten();
        self.record_write(object);
        self.announce(&key, old.as_deref());
    }

    /// Calls the listeners as if the object at `key` had been written again, unchanged.
    pub fn notify(&self, key: &Key) {
        self.announce(key, self.get(key).ok().flatten().as_deref());
    }

    /// While the cache is unavailable nothing is announced, since `new: None` would mean a deletion.
    fn announce(&self, key: &Key, old: Option<&T>) {
        if let Ok(new) = self.get(key) {
            tell(&self.listeners, &Change::Object { key, old, new: new.as_deref() });
        }
    }

    /// Takes in our own deletion of `object`, so that the next reconcile does not find it.
    pub fn record_deletion(&self, object: &K) {
        let key = Key::of(object);
        if let Ok(shard) = self.shard(&key.namespace) {
            shard.lock().record_deletion(&key, feed::version_of(object.meta()));
        }
    }

    fn pass_gate(&self, namespace: &str) -> Result<Membership, CacheUnavailable> {
        self.gate.as_ref().map_or(Ok(Membership::Selected), |gate| gate.check(namespace))
    }

    fn shard(&self, namespace: &str) -> Result<&Arc<Mutex<Shard<T>>>, CacheUnavailable> {
        let shard = self.shards.get(&None).or_else(|| self.shards.get(&Some(namespace.to_owned())));
        shard.ok_or_else(|| CacheUnavailable::NotWatched(namespace.to_owned()))
    }
}
