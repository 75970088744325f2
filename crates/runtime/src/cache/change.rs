//! What a cache tells its users.

use std::sync::Arc;

use parking_lot::RwLock;

use super::unreadable::Unreadable;
use crate::{ApiError, Key};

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
    /// The object exists and cannot be decoded.
    Unreadable(Arc<Unreadable>),
}

/// What a cache tells its listeners.
#[derive(Debug)]
pub enum Change<'a, T> {
    /// Somebody else created, changed or deleted an object.
    Object {
        /// The object's namespace and name.
        key: &'a Key,
        /// What the cache held before; `None` if the object was absent or unreadable.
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

type Listener<T> = Box<dyn Fn(&Change<T>) + Send + Sync>;
pub(super) type Listeners<T> = Arc<RwLock<Vec<Listener<T>>>>;
