//! What a cache tells its users.

use std::sync::Arc;

use parking_lot::RwLock;

use super::unreadable::Unreadable;
use crate::{ApiError, Fault, Key};

/// Why a cache cannot say what a namespace holds. This is never the same as an object being absent.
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
    /// The object exists, and cannot be decoded or has no room in the cache.
    Unreadable(Arc<Unreadable>),
}

impl CacheUnavailable {
    /// Whether a reconcile should wait, and not report it. One that lasts becomes overdue.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Starting | Self::Failed(ApiError { fault: Fault::Unreachable(_), .. }))
    }
}

/// What a cache tells its listeners.
#[derive(Debug)]
pub enum Change<'a, T> {
    /// Somebody else created, changed or deleted an object.
    Object {
        /// The object's namespace and name.
        key: &'a Key,
        /// What the cache held before; `None` if the object was absent or unreadable. For a deleted
        /// object that had no room, it is the last version.
        old: Option<&'a T>,
        /// What it holds now; `None` if the object is gone.
        new: Option<&'a T>,
    },
    /// An object was created or changed, and cannot be decoded. It has not been deleted.
    Unreadable {
        /// The object's namespace and name.
        key: &'a Key,
        /// What the cache held before.
        old: Option<&'a T>,
    },
    /// The cache became unavailable, or usable again, in one namespace or, with `None`, in all.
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

/// A [`Change`], for a listener that compares an object's two versions to see whom it concerns.
#[derive(Debug)]
pub enum Edit<'a, T> {
    /// Somebody else created, changed or deleted an object.
    Known {
        /// The object's namespace and name.
        key: &'a Key,
        /// `None` if the object did not exist.
        old: Option<&'a T>,
        /// `None` if it is gone.
        new: Option<&'a T>,
    },
    /// Anything may have changed in one namespace or, with `None`, in all. One of the two versions
    /// is unreadable, or the cache's availability changed.
    Unknown(Option<&'a str>),
}

type Listener<T> = Box<dyn Fn(&Change<T>) + Send + Sync>;
pub(super) type Listeners<T> = Arc<RwLock<Vec<Listener<T>>>>;

pub(super) fn tell<T>(listeners: &Listeners<T>, change: &Change<T>) {
    listeners.read().iter().for_each(|listener| listener(change));
}
