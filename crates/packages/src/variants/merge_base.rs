//! Whether a package is behind its blueprint, and what it was last made from.

use lanyard_kpt::{Origin, Package};
use lanyard_net::Guard;
use lanyard_runtime::{Blocked, Problem, Reason};

use super::job::VariantJob;
use super::lookups::Lookups;
use super::state::Variants;
use crate::layout::is_path;
use crate::repositories::OpenRepository;
use crate::upstream::LoadedBlueprint;

/// The blueprint that `lock` names, unless that is still `source`.
pub async fn find(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    (job, upstream): (&VariantJob, &OpenRepository),
    source: &LoadedBlueprint,
    lock: Option<&Origin>,
) -> Result<Option<Package>, Blocked> {
    // A package that was never cloned merges as if both sides had added everything.
    let Some(lock) = lock else { return Ok(Some(Package::default())) };
    let address = Guard::default().admit_git(&lock.repo).ok();
    let same_repository = address
        .as_ref()
        .is_some_and(|address| address.identity() == upstream.snapshot.bare.address.identity());
    let same_source = same_repository
        && lock.reference == source.origin.reference
        && folders(upstream, lock)
            .any(|folder| folder == source.origin.directory.trim_matches('/'));
    if same_source && lock.commit == source.origin.commit {
        return Ok(None);
    }

    let repositories = &variants.context.repositories;
    let others = address
        .iter()
        .flat_map(|address| repositories.with_clone_of(address))
        .filter(|key| *key != upstream.key);
    for key in [upstream.key.clone()].into_iter().chain(others) {
        let permitted = lookups.permit(&job.key, &job.variant, &key).await;
        let Ok(repository) = permitted.and_then(|()| repositories.open(&key)) else { continue };
        let mut objects = repository.snapshot.catalog().objects;
        for folder in folders(&repository, lock) {
            let Some(found) =
                objects.at(&lock.commit, &folder).await?.filter(|found| found.is_folder)
            else {
                continue;
            };
            if same_source && Some(found.oid) == source.tree {
                return Ok(None);
            }
            return Ok(Some(objects.package(&lock.commit, &folder).await?));
        }
    }
    let cause = format!(
        "the package was made from commit {} of {}, which is in no Repository that this variant may read",
        lock.commit, lock.repo
    );
    Err(Problem::new(Reason::UpstreamNotFound, cause)
        .fix("restore that, or remove upstreamLock from the Kptfile to merge with no base")
        .into())
}

/// Where `lock` may mean. kpt counts from the root, and Porch from the Repository's directory. Only
/// what lies in that directory counts.
fn folders(repository: &OpenRepository, lock: &Origin) -> impl Iterator<Item = String> + use<> {
    let (layout, written) = (&repository.snapshot.layout, lock.directory.trim_matches('/'));
    let usable = is_path(written)
        && lock.commit.len() >= 40
        && lock.commit.chars().all(|c| c.is_ascii_hexdigit());
    let inside = written.starts_with(&layout.full("")).then(|| written.to_owned());
    inside.into_iter().chain([layout.full(written)]).filter(move |_| usable)
}
