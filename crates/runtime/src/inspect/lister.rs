//! Listing a kind across the hub, or else in each namespace that the caller knows of.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::core::ApiResource;

use super::reader::{HubReader, Unseen};
use crate::names::is_dns_label;
use crate::scope::Namespaces;
use crate::{AnyMetadata, Kind};

/// How many requests are in flight.
const CONCURRENCY: usize = 16;

/// Lists all that the caller may of a kind.
pub struct Lister<'a> {
    /// Notes what could not be listed.
    pub reader: &'a HubReader,
    /// The hub's namespaces, if the caller may list them.
    pub namespaces: Vec<Namespace>,
    /// Where to look for a kind that cannot be listed across the cluster.
    fallback: BTreeSet<String>,
}

/// The objects of one kind that the caller could list.
pub struct Visible<K> {
    /// Every object in those namespaces.
    pub objects: Vec<K>,
    /// The namespaces that could be listed. Of any other, nothing is known.
    pub seen_in: Namespaces,
}

impl<K> From<Vec<K>> for Visible<K> {
    fn from(objects: Vec<K>) -> Self {
        Self { objects, seen_in: Namespaces::All }
    }
}

impl<K> Default for Visible<K> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<'a> Lister<'a> {
    /// A lister that knows of the namespaces that the caller may list.
    pub async fn new(reader: &'a HubReader) -> Self {
        let namespaces = reader.list::<Namespace>(None).await.unwrap_or_default();
        Self {
            reader,
            fallback: namespaces.iter().map(ResourceExt::name_any).collect(),
            namespaces,
        }
    }

    /// Adds namespaces to try for a kind that cannot be listed across the cluster.
    pub fn also_try(&mut self, namespaces: impl IntoIterator<Item = String>) {
        self.fallback.extend(namespaces.into_iter().filter(|name| is_dns_label(name)));
    }

    /// The objects of kind `K`.
    pub async fn all<K: Kind>(&self) -> Visible<K> {
        self.everywhere(&K::kind(&()), async |reader, namespace| reader.list(namespace).await).await
    }

    /// The metadata of the objects of `kind`.
    pub async fn metadata(&self, kind: &ApiResource) -> Visible<AnyMetadata> {
        self.everywhere(&kind.kind, async |reader, namespace| {
            reader.seen(reader.hub.list_as(kind, namespace, "").await)
        })
        .await
    }

    async fn everywhere<K>(
        &self,
        kind: &str,
        list: impl AsyncFn(&HubReader, Option<&str>) -> Result<Vec<K>, Unseen>,
    ) -> Visible<K> {
        // A reader of its own, so that the failures make one note and not one for each namespace.
        let quiet = HubReader::new(self.reader.hub.clone());
        if let Ok(all) = list(&quiet, None).await {
            return all.into();
        }
        let cause = quiet.unseen().join("; ");
        let lists =
            stream::iter(&self.fallback).map(async |name| (name, list(&quiet, Some(name)).await));
        let (mut objects, mut seen) = (Vec::new(), BTreeSet::new());
        for (namespace, list) in lists.buffered(CONCURRENCY).collect::<Vec<_>>().await {
            if let Ok(listed) = list {
                objects.extend(listed);
                seen.insert(namespace.clone());
            }
        }
        self.reader.miss(match Vec::from_iter(seen.iter().map(String::as_str)).join(", ") {
            none if none.is_empty() => format!("any {kind}: {cause}"),
            some => format!("any {kind} outside {some}: {cause}"),
        });
        Visible { objects, seen_in: Namespaces::Only(seen) }
    }
}
