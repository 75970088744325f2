//! Packages, as the Git server has them.

use anyhow::{Context, Result, ensure};
use lanyard_api::porch::{PackageVariant, PackageVariantSet};
use lanyard_sandbox::GitRepository;

use crate::example::TEAM;
use crate::soak::changes::{RELEASE_FILE, release_line};
use crate::soak::conditions::ready;
use crate::soak::leaks;
use crate::soak::model::{ClusterName, Model};
use crate::soak::names::{GUEST, STRANGER};
use crate::soak::tenants::{self, BLUEPRINT, TRIAL};
use crate::soak::world::World;

/// Succeeds if each repository has published the latest revision with the latest description.
pub async fn check(world: &World<'_>, model: &Model) -> Result<()> {
    let is_granted = model.withdrawn_at.is_none();
    ready::<PackageVariantSet>(world, TEAM, BLUEPRINT).await?;
    for site in ClusterName::REMOTE {
        ready::<PackageVariant>(world, TEAM, &tenants::child(site, BLUEPRINT)).await?;
    }
    if is_granted {
        ready::<PackageVariant>(world, GUEST, TRIAL).await?;
        ready::<PackageVariantSet>(world, GUEST, BLUEPRINT).await?;
    }
    for site in ClusterName::REMOTE {
        let (repository, name) = (world.servers.repository(site), site.name());
        let latest = check_refs(repository).with_context(|| format!("in {name}'s repository"))?;
        let wanted = model.versions.descriptions[site as usize];
        for revision in ["main", &latest] {
            let found = injected(repository, site, revision, BLUEPRINT)?;
            ensure!(found == wanted, "{revision} of {name} has description {found}, not {wanted}");
            let release = repository.read(revision, &format!("{BLUEPRINT}/{RELEASE_FILE}"))?;
            let (release, number) = (String::from_utf8(release)?, model.revision);
            ensure!(
                release.contains(&release_line(number)),
                "{revision} of {name} is not r{number}:\n{release}"
            );
        }
        let found = guests_description(world, site)?;
        ensure!(
            !is_granted || found == wanted,
            "{GUEST} has description {found} of {name}, not {wanted}"
        );
    }
    Ok(())
}

/// Fails if anything was ever pushed for the stranger, or for the guest since it was refused.
pub fn check_nothing_ungranted(world: &World<'_>, model: &Model) -> Result<()> {
    for site in ClusterName::REMOTE {
        let (history, name) = (leaks::history(world.servers.repository(site))?, site.name());
        ensure!(!history.contains(STRANGER), "{STRANGER} has pushed to {name} with no grant");
        if let Some(last) = model.withdrawn_at {
            let found = guests_description(world, site)?;
            let allowed = found <= last.descriptions[site as usize];
            ensure!(allowed, "{GUEST} got description {found} of {name} with no grant");
        }
    }
    Ok(())
}

/// Makes sure that revisions have no gap and that no draft of the team's is left. Returns the
/// latest revision's tag.
fn check_refs(repository: &GitRepository) -> Result<String> {
    let tag = |number| format!("refs/tags/{BLUEPRINT}/v{number}");
    let mut refs = repository.refs()?;
    let count = (1..).take_while(|number| refs.remove(&tag(*number)).is_some()).count();
    let others = Vec::from_iter(refs.into_keys());
    let expected = [guests_draft(), "refs/heads/main".to_owned()];
    ensure!(count > 0 && others == expected, "beside {count} revisions there are {others:?}");
    Ok(tag(count))
}

fn guests_draft() -> String {
    format!("refs/heads/drafts/{}/packagevariant-1", tenants::package(GUEST))
}

fn guests_description(world: &World<'_>, site: ClusterName) -> Result<u32> {
    injected(world.servers.repository(site), site, &guests_draft(), &tenants::package(GUEST))
}

/// The version of the description of `site` that the functions have put into a package.
fn injected(
    repository: &GitRepository,
    site: ClusterName,
    revision: &str,
    package: &str,
) -> Result<u32> {
    let text = String::from_utf8(repository.read(revision, &format!("{package}/settings.yaml"))?)?;
    let rest = text.split_once(&format!("forward: {}-", site.name())).map(|(_, rest)| rest);
    let version = rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok());
    version.with_context(|| format!("{revision} of {} lacks its description:\n{text}", site.name()))
}
