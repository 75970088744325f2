//! From a variant to what it may and must do in Git. Nothing here waits for a Git server.

use std::sync::Arc;

use kube::ResourceExt;
use lanyard_api::porch::{FINALIZER, PackageDeletionPolicy, PackageVariant};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem, Reason};

use super::lookups::Lookups;
use super::{Variants, spec};
use crate::catalog::Snapshot;
use crate::references::ensure;
use crate::repositories::Opened;
use crate::{inspect, layout, upstream};

/// One variant's share of a round.
#[derive(Clone)]
pub struct Order {
    pub key: Key,
    pub variant: Arc<PackageVariant>,
    pub downstream: Opened,
    pub package: String,
    /// The blueprint's Repository; none if the package is to be given up.
    pub upstream: Option<Opened>,
}

impl Order {
    /// Changes when anything does that the package is made from, but for injected objects and
    /// the downstream branch.
    pub fn inputs(&self, downstream: &Snapshot) -> Digest {
        let meta = &self.variant.metadata;
        let own = format!(
            "{:?} {:?} {}",
            meta.uid, meta.generation, self.downstream.object.spec.deployment
        );
        let blueprint =
            self.upstream.as_ref().map(|it| upstream::digest(it, &self.variant.spec.upstream));
        Digest::of_parts(
            [Digest::of(own.as_bytes()), downstream.digest(&self.package)]
                .into_iter()
                .chain(blueprint),
        )
    }
}

/// What `variant` has to do. `None` if it leaves its place, and nothing is to be done there.
pub async fn of(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    variant: &Arc<PackageVariant>,
) -> Result<Option<Order>, Blocked> {
    let (key, repositories) = (Key::of(&**variant), &variants.engine.repositories);
    let (home, package) = spec::home(&key, variant);
    let order = |downstream, upstream| Order {
        key: key.clone(),
        variant: variant.clone(),
        downstream,
        package: package.to_owned(),
        upstream,
    };

    if variant.metadata.deletion_timestamp.is_none() {
        let (upstream, downstream) =
            (spec::upstream(&key, variant), spec::downstream(&key, variant));
        spec::check(&variant.spec)?;
        lookups.permit(&key, variant, &upstream).await.map_err(|it| it.about("upstream"))?;
        writable(variants, lookups, &key, variant, &downstream)
            .await
            .map_err(|it| it.about("downstream"))?;
        let wanted = &variant.spec.downstream.package;
        ensure(
            (&upstream, &variant.spec.upstream.package) != (&downstream, wanted),
            "downstream is the upstream itself; name another package",
        )?;
        if (&home, package) == (&downstream, wanted) {
            let opened =
                Blocked::all(vec![repositories.open(&upstream), repositories.open(&downstream)])?;
            let mut opened = opened.into_iter();
            let (upstream, downstream) = (opened.next(), opened.next().ok_or(Blocked::Waiting)?);
            return Ok(Some(order(downstream, upstream)));
        }
        // Another Repository for the same place is no move.
        if variants.location(&home, package) == variants.location(&downstream, wanted) {
            return Ok(None);
        }
    } else if !variant.finalizers().iter().any(|it| it == FINALIZER) {
        return Ok(None);
    }

    if variant.spec.deletion_policy != PackageDeletionPolicy::Delete
        || !layout::is_package(package)
        || spec::check_home(&home).is_err()
    {
        return Ok(None);
    }
    match writable(variants, lookups, &key, variant, &home).await {
        Ok(()) => Ok(Some(order(repositories.open(&home)?, None))),
        // Removing is a push like any other, so a variant that may not push just lets go.
        Err(Blocked::By(problem)) if is_refusal(&problem) => Ok(None),
        Err(blocked) => Err(blocked),
    }
}

async fn writable(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    key: &Key,
    variant: &PackageVariant,
    repository: &Key,
) -> Result<(), Blocked> {
    lookups.permit(key, variant, repository).await?;
    let found = variants.engine.repositories.object(repository)?;
    Ok(inspect::permit_push(&found, &key.namespace)?)
}

fn is_refusal(problem: &Problem) -> bool {
    use Reason::{CredentialUnavailable, NamespaceNotWatched, RefNotPermitted, RepositoryNotFound};
    matches!(
        problem.reason,
        RefNotPermitted | NamespaceNotWatched | RepositoryNotFound | CredentialUnavailable
    )
}
