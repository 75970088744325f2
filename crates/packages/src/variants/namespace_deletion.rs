//! Removing finalizers before a namespace's deletion takes away the permission to do so.
//!
//! A RoleBinding is deleted along with the variants, after which nothing can remove a finalizer.
//! Kubernetes waits five seconds before it empties a namespace, and this uses them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::core::PartialObjectMetaExt;
use lanyard_api::porch::{FINALIZER, PackageVariant};
use lanyard_runtime::Action;
use lanyard_runtime::cache::Unreadable;

use super::state::Variants;
use super::status;

/// A RoleBinding allows reading its Namespace, but not watching it.
const INTERVAL: Duration = Duration::from_secs(2);
const CALLS_AT_ONCE: usize = 16;

/// Never ends, unless the operator's permissions outlast every namespace.
pub async fn release_in_time(variants: Arc<Variants>) {
    let bound = variants.context.operator.scope.bound();
    while bound.listed().next().is_some() {
        tokio::time::sleep(INTERVAL).await;
        let objects = variants.controller.objects.finder();
        let mut keys = objects.keys(|_, _| true);
        keys.extend(objects.unreadable().iter().map(|variant| variant.key.clone()));
        let used = BTreeSet::from_iter(keys.into_iter().map(|key| key.namespace));
        variants.terminating.lock().retain(|namespace| used.contains(namespace));
        futures::future::join_all(
            used.into_iter().map(|namespace| release_if_terminating(&variants, namespace)),
        )
        .await;
    }
}

async fn release_if_terminating(variants: &Variants, namespace: String) {
    if !status::is_terminating(variants, &namespace).await {
        variants.terminating.lock().remove(&namespace);
        return;
    }
    variants.terminating.lock().insert(namespace.clone());
    let objects = &variants.controller.objects;
    let with_finalizer = objects.keys(|key, variant| {
        key.namespace == namespace
            && variant.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
    });
    let release = |key| async move {
        let Ok(Some(variant)) = objects.get(&key) else { return };
        tracing::warn!(object = %key, "left a package in Git, so that its namespace can go");
        status::release(variants, &*variant).await;
    };
    futures::stream::iter(with_finalizer).for_each_concurrent(CALLS_AT_ONCE, release).await;
    for variant in
        objects.finder().unreadable().iter().filter(|variant| variant.key.namespace == namespace)
    {
        release_by_metadata(variants, variant).await;
    }
}

/// A deleted variant that cannot be decoded waits to be corrected, but not beyond its namespace.
pub async fn release_unreadable(variants: &Variants, variant: &Unreadable) -> Action {
    if variant.metadata.deletion_timestamp.is_none() {
        Action::AwaitChange
    } else if status::is_terminating(variants, &variant.key.namespace).await {
        release_by_metadata(variants, variant).await
    } else {
        variants.context.resync()
    }
}

async fn release_by_metadata(variants: &Variants, variant: &Unreadable) -> Action {
    let metadata = variant.metadata.clone().into_request_partial::<PackageVariant>();
    status::release(variants, &metadata).await
}
