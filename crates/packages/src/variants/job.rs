//! From a variant to what it may and must do in Git. Nothing here waits for a Git server.

use std::sync::Arc;

use kube::ResourceExt;
use lanyard_api::porch::{FINALIZER, PackageDeletionPolicy, PackageVariant};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Blocked, Key, Problem, Reason};

use super::lookups::Lookups;
use super::spec;
use crate::catalog::Snapshot;
use crate::context::ModuleContext;
use crate::references::ensure_or;
use crate::repositories::OpenRepository;
use crate::repositories::spec::permit_push;
use crate::{layout, upstream};

/// The work in Git for one variant.
#[derive(Clone)]
pub struct VariantJob {
    pub key: Key,
    pub variant: Arc<PackageVariant>,
    pub downstream: OpenRepository,
    pub package: String,
    /// The blueprint's Repository; none if the package is to be given up.
    pub upstream: Option<OpenRepository>,
}

impl VariantJob {
    /// A digest of all that the package is made from, except injected objects and the downstream
    /// branch.
    pub fn inputs(&self, downstream: &Snapshot) -> Digest {
        let meta = &self.variant.metadata;
        let own = format!(
            "{:?} {:?} {}",
            meta.uid, meta.generation, self.downstream.object.spec.deployment
        );
        let blueprint = self
            .upstream
            .as_ref()
            .map(|opened| upstream::digest(opened, &self.variant.spec.upstream));
        Digest::of_parts(
            [Digest::of(own.as_bytes()), downstream.digest(&self.package)]
                .into_iter()
                .chain(blueprint),
        )
    }
}

/// What `variant` has to do. `None` if it gives up its package, and that needs no push.
pub async fn plan(
    context: &ModuleContext,
    lookups: &mut Lookups<'_>,
    variant: &Arc<PackageVariant>,
) -> Result<Option<VariantJob>, Blocked> {
    let (key, repositories) = (Key::of(&**variant), &context.repositories);
    let (current, package) = spec::current_package(&key, variant);
    let job = |downstream, upstream| VariantJob {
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
        lookups
            .permit(&key, variant, &upstream)
            .await
            .map_err(|blocked| blocked.about("upstream"))?;
        writable(context, lookups, &key, variant, &downstream)
            .await
            .map_err(|blocked| blocked.about("downstream"))?;
        let wanted = &variant.spec.downstream.package;
        ensure_or(
            (&upstream, &variant.spec.upstream.package) != (&downstream, wanted),
            "downstream is the upstream itself",
            "name another package",
        )?;
        if (&current, package) == (&downstream, wanted) {
            let opened =
                Blocked::all(vec![repositories.open(&upstream), repositories.open(&downstream)])?;
            let mut opened = opened.into_iter();
            let (upstream, downstream) = (opened.next(), opened.next().ok_or(Blocked::Waiting)?);
            return Ok(Some(job(downstream, upstream)));
        }
        // Another Repository for the same URL and folder is not a move.
        if repositories.locate(&current, package) == repositories.locate(&downstream, wanted) {
            return Ok(None);
        }
    } else if !variant.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
        return Ok(None);
    }

    if variant.spec.deletion_policy != PackageDeletionPolicy::Delete
        || !layout::is_package(package)
        || spec::check_repository_key(&current).is_err()
    {
        return Ok(None);
    }
    match writable(context, lookups, &key, variant, &current).await {
        Ok(()) => Ok(Some(job(repositories.open(&current)?, None))),
        // Removing is a push like any other, so a variant that may not push just lets go.
        Err(Blocked::By(problem)) if is_refusal(&problem) => Ok(None),
        Err(blocked) => Err(blocked),
    }
}

async fn writable(
    context: &ModuleContext,
    lookups: &mut Lookups<'_>,
    key: &Key,
    variant: &PackageVariant,
    repository: &Key,
) -> Result<(), Blocked> {
    lookups.permit(key, variant, repository).await?;
    let found = context.repositories.object(repository)?;
    Ok(permit_push(&found, &key.namespace)?)
}

fn is_refusal(problem: &Problem) -> bool {
    use Reason::{CredentialUnavailable, NamespaceNotWatched, RefNotPermitted, RepositoryNotFound};
    matches!(
        problem.reason,
        RefNotPermitted | NamespaceNotWatched | RepositoryNotFound | CredentialUnavailable
    )
}
