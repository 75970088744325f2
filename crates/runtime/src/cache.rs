//! A local, always current copy of the objects of one kind.
//!
//! With a list of namespaces each has a watch and a store of its own, so that one without a
//! binding leaves a [`CacheUnavailable`] for that namespace and disturbs no other.

mod feed;
mod grace;
mod store;
mod unreadable;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use kube::core::ApiResource;
use parking_lot::{Mutex, RwLock};

use self::feed::Feed;
use self::store::{Kept, Store};
pub use self::unreadable::Unreadable;
use crate::metrics::Metrics;
use crate::scope::Namespaces;
use crate::{ApiError, Key, Kind, Kube, Task, spawn};

/// Why a cache cannot say what a namespace holds. A gap is never the same as absence.
#[derive(Clone, Debug, PartialEq)]
pub enum CacheUnavailable {
    /// The cache does not cover this namespace.
    NotWatched(String),
    /// The first list has not arrived.
    Starting,
    /// The list or the watch fails.
    Failed(ApiError),
    /// The list has failed for over a minute, at a server that is up.
    Overdue(ApiError),
    /// The object exists and cannot be decoded.
    Unreadable(Arc<Unreadable>),
}

/// What a cache tells its listeners.
#[derive(Debug)]
pub enum Change<'a, T> {
    /// Somebody else created, changed or deleted an object.
    Object {
        /// Which.
        key: &'a Key,
        /// What the cache held before; `None` if the object was absent or unreadable.
        old: Option<&'a T>,
        /// What it holds now; `None` if the object is gone.
        new: Option<&'a T>,
    },
    /// An object was created or changed, and cannot be decoded. It has not been deleted.
    Unreadable {
        /// Which.
        key: &'a Key,
        /// What the cache held before.
        old: Option<&'a T>,
    },
    /// A [`CacheUnavailable`] opened, changed or closed, in one namespace or, with `None`, in all.
    Availability(Option<&'a str>),
}

impl<T> Change<'_, T> {
    /// Whether the change can affect what the cache says about the object at `key`.
    pub fn concerns(&self, key: &Key) -> bool {
        match self {
            Self::Object { key: changed, .. } | Self::Unreadable { key: changed, .. } => {
                *changed == key
            }
            Self::Availability(_) => self.touches(&key.namespace),
        }
    }

    /// Whether the change can affect what the cache says about `namespace`.
    pub fn touches(&self, namespace: &str) -> bool {
        match self {
            Self::Object { key, .. } | Self::Unreadable { key, .. } => key.namespace == namespace,
            Self::Availability(place) => place.is_none_or(|place| place == namespace),
        }
    }
}

type Listener<T> = Box<dyn Fn(&Change<T>) + Send + Sync>;
type Listeners<T> = Arc<RwLock<Vec<Listener<T>>>>;
type Shard<T> = Arc<Mutex<Store<T>>>;

/// The objects of kind `K`, each kept as a `T`. Dropping it ends its watches.
pub struct Cache<K, T = K> {
    shards: BTreeMap<Option<String>, Shard<T>>,
    keep: fn(K) -> Option<T>,
    listeners: Listeners<T>,
    _feeds: Vec<Task>,
}

/// The objects of one namespace.
pub struct Listed<T> {
    /// Those that could be decoded, by name.
    pub readable: Vec<(Key, Arc<T>)>,
    /// Those that could not. They exist all the same.
    pub unreadable: Vec<Arc<Unreadable>>,
}

/// Searches a cache for as long as it lives.
pub struct Finder<T>(Vec<Weak<Mutex<Store<T>>>>);

impl<T> Finder<T> {
    /// See [`Cache::keys`].
    pub fn keys(&self, mut chosen: impl FnMut(&Key, &T) -> bool) -> Vec<Key> {
        self.find(|key, object| chosen(key, object).then(|| key.clone()))
    }

    /// What `pick` makes of each last known object.
    pub fn find<U>(&self, mut pick: impl FnMut(&Key, &T) -> Option<U>) -> Vec<U> {
        let shards = self.0.iter().filter_map(Weak::upgrade);
        shards.flat_map(|shard| shard.lock().find(&mut pick)).collect()
    }

    /// The last known objects that could not be decoded.
    pub fn unreadable(&self) -> Vec<Arc<Unreadable>> {
        let shards = self.0.iter().filter_map(Weak::upgrade);
        shards.flat_map(|shard| shard.lock().unreadable()).collect()
    }

    /// The last known object at `key`, with the gap that hides it, if there is one.
    pub(crate) fn last_known(&self, key: &Key) -> Option<(Option<CacheUnavailable>, Kept<T>)> {
        self.0.iter().filter_map(Weak::upgrade).find_map(|shard| shard.lock().last_known(key))
    }
}

/// What a cache follows.
pub struct Watch<'a> {
    /// The cluster.
    pub kube: &'a Kube,
    /// The cluster's name in logs and metrics; empty for the hub.
    pub cluster: &'a str,
    /// Where to count failures.
    pub metrics: &'a Metrics,
    /// The namespaces.
    pub namespaces: Namespaces,
    /// A label selector; empty for all objects.
    pub labels: &'a str,
    /// The API versions to try, in order; empty for the type's own.
    pub versions: &'static [&'static str],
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

    /// [`Cache::keeping`] for a kind that is known only at run time, and is read as a `K`.
    pub fn of_kind(resource: &ApiResource, watch: Watch, keep: fn(K) -> Option<T>) -> Self {
        let places: Vec<_> = match &watch.namespaces {
            Namespaces::All => vec![None],
            Namespaces::Only(names) => names.iter().cloned().map(Some).collect(),
        };
        let listeners = Listeners::default();
        let mut shards = BTreeMap::new();
        let mut feeds = Vec::new();
        for place in places {
            let shard = Shard::default();
            let feed =
                Feed::new(resource, &watch, place.clone(), keep, shard.clone(), listeners.clone());
            feeds.push(spawn(feed.run()));
            shards.insert(place, shard);
        }
        Self { shards, keep, listeners, _feeds: feeds }
    }

    /// Calls `listener` on every change from now on, and once at the start as if a gap had closed.
    pub fn listen(&self, listener: impl Fn(&Change<T>) + Send + Sync + 'static) {
        let mut listeners = self.listeners.write();
        listener(&Change::Availability(None));
        listeners.push(Box::new(listener));
    }

    /// The object at `key`, or `None` if there is none.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<T>>, CacheUnavailable> {
        self.shard(&key.namespace)?.lock().get(key)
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
        self.shard(namespace)?.lock().list(namespace)
    }

    /// The keys of the last known objects that `chosen` accepts, gap or no gap. For waking passes.
    pub fn keys(&self, chosen: impl FnMut(&Key, &T) -> bool) -> Vec<Key> {
        self.finder().keys(chosen)
    }

    /// [`Cache::keys`] for a listener, which must not keep the cache alive.
    pub fn finder(&self) -> Finder<T> {
        Finder(self.shards.values().map(Arc::downgrade).collect())
    }

    /// Takes in the result of our own write, so that the next pass does not see an older version
    /// and the write's echo wakes nobody.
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

    /// Behind a gap nothing is announced, since `new: None` would mean a deletion.
    fn announce(&self, key: &Key, old: Option<&T>) {
        if let Ok(new) = self.get(key) {
            let change = Change::Object { key, old, new: new.as_deref() };
            self.listeners.read().iter().for_each(|listener| listener(&change));
        }
    }

    /// Takes in our own deletion of `object`, so that the next pass does not find it.
    pub fn record_deletion(&self, object: &K) {
        let key = Key::of(object);
        if let Ok(shard) = self.shard(&key.namespace) {
            shard.lock().record_deletion(&key, feed::version_of(object.meta()));
        }
    }

    fn shard(&self, namespace: &str) -> Result<&Shard<T>, CacheUnavailable> {
        let shard = self.shards.get(&None).or_else(|| self.shards.get(&Some(namespace.to_owned())));
        shard.ok_or_else(|| CacheUnavailable::NotWatched(namespace.to_owned()))
    }
}
