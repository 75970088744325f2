//! Whether the values of each encrypted resource are in the etcd that is counted.
//!
//! `--etcd-servers-overrides` keeps a built-in resource in another etcd. Its values would not be
//! rewritten, and `prune` would drop the key that reads them. Only a static pod shows that flag, so
//! the API servers' answers are compared with this etcd too.

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Resource as _;
use kube::api::ObjectMeta;
use kube::core::{ApiResource, DynamicObject, ListMeta};
use lanyard_runtime::{ApiError, Kube};
use serde::Deserialize;

use super::objects::Objects;
use crate::layout::Layout;
use crate::resource::Resource;
use crate::stored::Census;

const AT_ONCE: usize = 8;

/// An object can be deleted between the list and the look at etcd.
const TRIES: usize = 3;

#[derive(Deserialize)]
struct Page {
    metadata: ListMeta,
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: ObjectMeta,
}

impl Objects<'_> {
    /// Refuses a layout with keys for a resource whose values are not those of `census`.
    pub async fn require_in_this_etcd(&self, layout: &Layout, census: &Census) -> Result<()> {
        let is_keyed = |resource: &Resource| layout.ring_of(resource).has_keys();
        if let Some(resource) = self.storage.elsewhere.iter().find(|resource| is_keyed(resource)) {
            return refuse(resource);
        }
        let keyed = self.catalog.built_in().filter(|(resource, _)| is_keyed(resource));
        let checks = stream::iter(keyed).map(async |(resource, api)| {
            for _ in 0..TRIES {
                if self.is_here(resource, api, census).await? {
                    return Ok(());
                }
            }
            refuse(resource)
        });
        checks.buffered(AT_ONCE).try_collect().await
    }

    /// Whether a list is at a revision of this etcd, and its first object is in it. The revision
    /// tells even for a resource that has no objects yet.
    async fn is_here(
        &self,
        resource: &Resource,
        api: &ApiResource,
        census: &Census,
    ) -> Result<bool> {
        let etcd = &self.storage.etcd;
        let earliest = etcd.revision().await?;
        let Page { metadata, items } = match self.first_page(api).await {
            Ok(page) => page,
            // Servers that lack a key cannot list, and must still be given it.
            Err(_) if census.resources.contains_key(resource) => return Ok(true),
            Err(error) => bail!("cannot tell which etcd keeps {resource}: {error}"),
        };
        let revision = |version: Option<String>| version.and_then(|text| text.parse::<i64>().ok());
        let revisions = earliest..=etcd.revision().await?;
        if !revision(metadata.resource_version).is_some_and(|listed| revisions.contains(&listed)) {
            return Ok(false);
        }
        let Some(Item { metadata }) = items.into_iter().flatten().next() else { return Ok(true) };
        let path = Vec::from_iter(metadata.namespace.into_iter().chain(metadata.name)).join("/");
        let stored = etcd.get(&(self.storage.folder(self.catalog, resource) + &path)).await?;
        Ok(stored
            .is_some_and(|stored| Some(stored.modified) >= revision(metadata.resource_version)))
    }

    async fn first_page(&self, api: &ApiResource) -> Result<Page, ApiError> {
        let path = format!("{}?limit=1", DynamicObject::url_path(api, None));
        self.servers.any(async |kube: &Kube| kube.get_path(&path).await).await
    }
}

fn refuse(resource: &Resource) -> Result<()> {
    bail!(
        "the API servers keep {resource} in another etcd (--etcd-servers-overrides), where Lanyard \
         can neither rewrite nor count them; leave {resource} out, or give them `identity` alone \
         in an entry before any wildcard"
    )
}
