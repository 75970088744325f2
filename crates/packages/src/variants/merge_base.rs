//! Whether a package is behind its blueprint, and what it was last made from.

use lanyard_kpt::{Origin, Package};
use lanyard_net::Guard;
use lanyard_runtime::{Blocked, Problem, Reason};

use super::Variants;
use super::lookups::Lookups;
use super::order::Order;
use crate::layout::is_path;
use crate::repositories::Opened;
use crate::upstream::Source;

/// The blueprint that `lock` names, unless that is still `source`.
pub async fn find(
    variants: &Variants,
    lookups: &mut Lookups<'_>,
    (order, upstream): (&Order, &Opened),
    source: &Source,
    lock: Option<&Origin>,
) -> Result<Option<Package>, Blocked> {
    // A package that was never cloned merges as if both sides had added everything.
    let Some(lock) = lock else { return Ok(Some(Package::default())) };
    let address = Guard::default().admit_git(&lock.repo).ok();
    let same_repository = address
        .as_ref()
        .is_some_and(|it| it.identity() == upstream.snapshot.bare.address.identity());
    let same_source = same_repository
        && lock.reference == source.origin.reference
        && folders(upstream, lock)
            .any(|folder| folder == source.origin.directory.trim_matches('/'));
    if same_source && lock.commit == source.origin.commit {
        return Ok(None);
    }

    let repositories = &variants.engine.repositories;
    let others = address
        .iter()
        .flat_map(|it| repositories.leading_to(it))
        .filter(|key| *key != upstream.key);
    for key in [upstream.key.clone()].into_iter().chain(others) {
        let permitted = lookups.permit(&order.key, &order.variant, &key).await;
        let Ok(repository) = permitted.and_then(|()| repositories.open(&key)) else { continue };
        let mut objects = repository.snapshot.catalog().objects;
        for folder in folders(&repository, lock) {
            let Some(found) = objects.at(&lock.commit, &folder).await?.filter(|it| it.is_folder)
            else {
                continue;
            };
            if same_source && Some(found.oid) == source.tree {
                return Ok(None);
            }
            return Ok(Some(objects.package(&lock.commit, &folder).await?));
        }
    }
    let message = format!(
        "the package was made from commit {} of {}, which is in no Repository that this variant may read; \
         restore that, or remove upstreamLock from the Kptfile to merge with no base",
        lock.commit, lock.repo
    );
    Err(Problem::new(Reason::UpstreamNotFound, message).into())
}

/// Where `lock` may mean. kpt counts from the root, and Porch from the Repository's directory. Only
/// what lies in that directory counts.
fn folders(repository: &Opened, lock: &Origin) -> impl Iterator<Item = String> + use<> {
    let (layout, written) = (&repository.snapshot.layout, lock.directory.trim_matches('/'));
    let usable = is_path(written)
        && lock.commit.len() >= 40
        && lock.commit.chars().all(|c| c.is_ascii_hexdigit());
    let inside = written.starts_with(&layout.full("")).then(|| written.to_owned());
    inside.into_iter().chain([layout.full(written)]).filter(move |_| usable)
}
