//! The watch of the hub's namespaces that an instance with a selector has.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::core::ApiResource;
use parking_lot::Mutex;

use super::change::{Change, Listeners};
use super::feed::{Feed, Watch};
use super::gap::Faults;
use super::gate::{Labels, Selection};
use super::shard::Shard;
use crate::scope::WatchSelector;
use crate::{Task, spawn};

/// Follows every namespace until the task is dropped. The server is not given the selector, since it
/// would report a namespace that stops matching as deleted.
pub(crate) fn follow_selector(watch: &Watch, selector: WatchSelector) -> (Arc<Selection>, Task) {
    let shard = Arc::new(Mutex::new(Shard::new(Faults::TellIfLasting)));
    let selection = Arc::new(Selection::new(selector, shard.clone()));
    let (listeners, informed) = (Listeners::<Labels>::default(), selection.clone());
    listeners.write().push(Box::new(move |change: &Change<Labels>| informed.take_in(change)));
    let feed = Feed::<Namespace, Labels>::new(
        &ApiResource::erase::<Namespace>(&()),
        watch,
        None,
        |namespace| Some(namespace.metadata.labels.unwrap_or_default()),
        shard,
        listeners,
        None,
    );
    (selection, spawn(feed.run()))
}
