//! The variants and Repositories of one namespace, read with the caller's permissions.

use anyhow::{Context, Result};
use lanyard_api::porch::{DownstreamPlace, PackageVariant, Repository};
use lanyard_runtime::{Key, Kube};

use crate::layout::Revision;
use crate::repositories::spec::place_of;
use crate::review::Review;

/// The namespace that a command works in.
pub struct HubNamespace {
    /// The hub, with the caller's own credentials.
    pub hub: Kube,
    /// The namespace of the PackageVariants.
    pub namespace: String,
}

impl HubNamespace {
    pub(super) async fn variant(&self, name: &str) -> Result<PackageVariant> {
        let key = Key::new(&self.namespace, name);
        let found = self.hub.get(&key).await?;
        found.with_context(|| {
            format!("there is no PackageVariant {key}; see `lanyard package list`")
        })
    }

    pub(super) async fn repository(&self, key: &Key) -> Result<Repository> {
        self.hub.get(key).await?.with_context(|| format!("there is no Repository {key}"))
    }

    /// The status comes first, since a tenant may have no permission to read a shared Repository.
    pub(super) async fn place(&self, variant: &PackageVariant) -> Result<DownstreamPlace> {
        if let Some(place) = variant.status.as_ref().and_then(|status| status.downstream.clone()) {
            return Ok(place);
        }
        let wanted = &variant.spec.downstream;
        let namespace =
            if wanted.namespace.is_empty() { &self.namespace } else { &wanted.namespace };
        let repository = self.repository(&Key::new(namespace, &wanted.repo)).await;
        let repository = repository.context("the operator has made no package for it yet")?;
        Ok(place_of(&repository, &wanted.package)?)
    }
}

/// The revisions at `place` that are those of `variant`. Until its status names `place`, the
/// package there may belong to another variant.
pub(super) async fn revisions_of(
    review: &mut Review,
    variant: &PackageVariant,
    place: &DownstreamPlace,
) -> Result<Vec<Revision>> {
    let is_confirmed = variant.status.as_ref().is_some_and(|status| status.downstream.is_some());
    let mut revisions = Vec::new();
    for revision in review.revisions(&place.package).await? {
        if is_confirmed || review.is_made_by(&revision, &Key::of(variant)).await {
            revisions.push(revision);
        }
    }
    Ok(revisions)
}
