//! Which variant a package belongs to, as its Kptfile records it.

use std::collections::BTreeMap;

use lanyard_api::porch::AdoptionPolicy;
use lanyard_runtime::{Key, Problem, Reason};

use super::job::VariantJob;
use super::state::Variants;
use crate::catalog::{Catalog, parents};
use crate::edit::Edit;
use crate::layout::Revision;

/// `<hub ID>/<instance>/<namespace>/<variant>`.
pub const OWNER: &str = "lanyard.dev/owner";
/// Where the owner made the package. A copy made elsewhere inherits both, and so has no owner.
const OWNED_AT: &str = "lanyard.dev/owned-at";

/// What the operator's workspaces start with.
pub const WORKSPACE_PREFIX: &str = "packagevariant-";

/// One variant's claim to one package.
pub struct PackageClaim<'a> {
    variants: &'a Variants,
    job: &'a VariantJob,
    instance: String,
    location: String,
}

impl<'a> PackageClaim<'a> {
    pub fn new(variants: &'a Variants, job: &'a VariantJob) -> Self {
        let operator = &variants.context.operator;
        let instance = format!("{}/{}/", operator.hub_id, operator.scope.name);
        Self { variants, job, instance, location: job.downstream.snapshot.location(&job.package) }
    }

    /// What records the claim in a Kptfile.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        [(OWNER.into(), self.name()), (OWNED_AT.into(), self.location.clone())].into()
    }

    /// Those of `revisions` that the variant may work on. If there are none, it may make the package.
    pub async fn take(
        &self,
        catalog: &mut Catalog,
        edit: &Edit,
        revisions: &[Revision],
    ) -> Result<Vec<Revision>, Problem> {
        if edit.touches(&self.job.package) {
            return Err(self
                .conflict("is also asked for by an older PackageVariant")
                .fix("name another package"));
        }
        if revisions.is_empty() {
            return self.require_free_path(catalog, edit).await.map(|()| Vec::new());
        }
        // Drafts and proposals are asked first, since an adoption is recorded in a draft.
        let latest_published = revisions
            .iter()
            .filter(|revision| !revision.is_unpublished())
            .min_by_key(|revision| revision.is_tagged());
        let mut owners = Vec::new();
        for revision in
            revisions.iter().filter(|revision| revision.is_unpublished()).chain(latest_published)
        {
            owners.push((revision, self.owner(catalog, revision).await?));
        }
        let (name, adopts) =
            (self.name(), self.job.variant.spec.adoption_policy == AdoptionPolicy::AdoptExisting);
        let owner = owners
            .iter()
            .filter_map(|(_, owner)| owner.as_ref())
            .find(|owner| **owner == name || self.is_live(owner));
        match owner {
            Some(owner) if *owner != name => Err(self
                .conflict(&format!("belongs to {owner} (hub, instance, namespace, variant)"))
                .fix(format!("name another package, or remove {OWNER} from its Kptfile"))),
            None if !adopts => Err(self
                .conflict("exists already")
                .fix("set adoptionPolicy to adoptExisting, or name another package")),
            _ => {
                let is_ours = |revision: &Revision| {
                    is_operators(revision)
                        && owners.iter().any(|(owned, owner)| {
                            *owned == revision && owner.as_ref() == Some(&name)
                        })
                };
                Ok(revisions
                    .iter()
                    .filter(|revision| adopts || !revision.is_unpublished() || is_ours(revision))
                    .cloned()
                    .collect())
            }
        }
    }

    /// Those of `revisions` to remove along with the variant. A draft with a person's commit stays.
    pub async fn removable(
        &self,
        catalog: &mut Catalog,
        revisions: Vec<Revision>,
    ) -> Result<Vec<Revision>, Problem> {
        let mut removable = Vec::new();
        for revision in revisions {
            let is_plain = revision.is_unpublished()
                && is_operators(&revision)
                && !catalog.has_been_edited(&revision).await?;
            if !is_plain && !revision.is_tagged() {
                continue;
            }
            match self.owner(catalog, &revision).await {
                Err(problem) if problem.reason != Reason::InvalidPackage => return Err(problem),
                owner => removable.extend((owner == Ok(Some(self.name()))).then_some(revision)),
            }
        }
        Ok(removable)
    }

    fn name(&self) -> String {
        format!("{}{}", self.instance, self.job.key)
    }

    async fn owner(
        &self,
        catalog: &mut Catalog,
        revision: &Revision,
    ) -> Result<Option<String>, Problem> {
        let mut annotations = catalog.summary(revision).await?.annotations;
        Ok(annotations.remove(OWNER).filter(|_| annotations.get(OWNED_AT) == Some(&self.location)))
    }

    /// Whether `owner` still wants the package, so giving one up needs no commit. A variant of
    /// another hub or instance is assumed to.
    fn is_live(&self, owner: &str) -> bool {
        let ours = owner.strip_prefix(&self.instance).and_then(|key| key.split_once('/'));
        ours.is_none_or(|(namespace, name)| {
            self.variants.wants(&Key::new(namespace, name), &self.location)
        })
    }

    /// A new package replaces nothing, and neither lies in another nor holds one.
    async fn require_free_path(&self, catalog: &mut Catalog, edit: &Edit) -> Result<(), Problem> {
        let (package, layout, tip) =
            (&self.job.package, catalog.snapshot.layout.clone(), catalog.snapshot.tip()?.clone());
        let full = layout.full(package);
        let mut taken = catalog.objects.at(&tip, &full).await?.is_some()
            || layout.refs_under(&edit.refs, package).any(|(name, _)| {
                !name.rsplit_once('/').is_some_and(|parts| parts.0.ends_with(&full))
            });
        for parent in parents(&full) {
            taken |= catalog.objects.at(&tip, parent).await?.is_some_and(|found| !found.is_folder);
        }
        for parent in parents(package) {
            taken |= !layout.revisions(&edit.refs, Some(parent)).is_empty()
                || catalog.kptfile(&tip, parent).await?.is_some();
        }
        if taken {
            Err(self
                .conflict("would replace other files, or nest with another package")
                .fix("name another"))
        } else {
            Ok(())
        }
    }

    fn conflict(&self, cause: &str) -> Problem {
        Problem::new(
            Reason::NameConflict,
            format!(
                "package {} in Repository {} {cause}",
                self.job.package, self.job.downstream.key
            ),
        )
    }
}

/// A person's own draft of a variant's package inherits the annotations, but not this name.
pub fn is_operators(work: &Revision) -> bool {
    work.workspace.starts_with(WORKSPACE_PREFIX)
}
