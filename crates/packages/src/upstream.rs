//! Which revision of a blueprint a spec means, and its content.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use lanyard_api::porch::Upstream;
use lanyard_kpt::{Blueprint, Origin};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::git::Oid;
use crate::layout::Revision;
use crate::programs::RenderPool;
use crate::repositories::OpenRepository;

/// A blueprint, ready to be cloned.
pub struct LoadedBlueprint {
    pub blueprint: Blueprint,
    pub origin: Origin,
    /// The name of its revision.
    pub name: String,
    /// The ID of its folder, which changes only when it does.
    pub tree: Option<Oid>,
}

/// Keeps a [`LoadedBlueprint`] in memory for as long as it is held.
pub type BlueprintSlot = Arc<OnceCell<Arc<LoadedBlueprint>>>;

/// The blueprints that are in use just now, so that the batches of many repositories read each once.
#[derive(Default)]
pub struct BlueprintCache(Mutex<HashMap<Digest, Weak<OnceCell<Arc<LoadedBlueprint>>>>>);

impl BlueprintCache {
    /// The slot for the revision that `wanted` means in `repository`.
    pub fn hold(&self, repository: &OpenRepository, wanted: &Upstream) -> BlueprintSlot {
        let mut known = self.0.lock();
        known.retain(|_, source| source.strong_count() > 0);
        let entry = known.entry(digest(repository, wanted)).or_default();
        let held = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&held);
        held
    }
}

/// A digest that changes whenever `wanted` may mean another revision.
pub fn digest(repository: &OpenRepository, wanted: &Upstream) -> Digest {
    let tip = repository.snapshot.tip().ok().filter(|_| wanted.revision < 1);
    let named = format!("{} {} {} {tip:?}", repository.key, wanted.revision, wanted.workspace_name);
    Digest::of_parts([named.as_bytes(), repository.snapshot.digest(&wanted.package).as_ref()])
}

/// The revision that `wanted` means.
pub async fn find(repository: &OpenRepository, wanted: &Upstream) -> Result<Revision, Problem> {
    choose(repository.snapshot.catalog().revisions(&wanted.package).await?, wanted)
        .map_err(|problem| about(problem, repository, wanted))
}

/// Reads that revision, in the turn of `namespace`.
pub async fn read(
    repository: &OpenRepository,
    wanted: &Upstream,
    render_pool: &RenderPool,
    namespace: &str,
) -> Result<Arc<LoadedBlueprint>, Problem> {
    let (snapshot, mut catalog) = (&repository.snapshot, repository.snapshot.catalog());
    let read = async {
        let revision = choose(catalog.revisions(&wanted.package).await?, wanted)?;
        let (full, content) =
            (snapshot.layout.full(&wanted.package), catalog.content(&revision).await?);
        Ok(Arc::new(LoadedBlueprint {
            blueprint: render_pool.run(namespace, move |_| Blueprint::new(content.clone())).await?,
            tree: catalog.objects.id(&revision.commit, &full).await?,
            name: revision.name(&repository.key.name),
            origin: Origin {
                repo: snapshot.bare.address.to_string(),
                directory: format!("/{full}"),
                reference: revision.short_reference().to_owned(),
                commit: revision.commit,
            },
        }))
    };
    read.await.map_err(|problem| about(problem, repository, wanted))
}

fn about(problem: Problem, repository: &OpenRepository, wanted: &Upstream) -> Problem {
    problem.about(format!("upstream {} in Repository {}", wanted.package, repository.key))
}

/// A draft or a proposal is never an upstream: nobody has approved it.
fn choose(revisions: Vec<Revision>, wanted: &Upstream) -> Result<Revision, Problem> {
    let published: Vec<_> =
        revisions.into_iter().filter(|revision| !revision.is_unpublished()).collect();
    let workspace = &wanted.workspace_name;
    let named =
        |revision: &Revision| revision.workspace == *workspace || revision.suffix() == workspace;
    let found = match wanted.revision {
        1.. => published.iter().find(|revision| revision.number == wanted.revision),
        _ if workspace.is_empty() => published.iter().find(|revision| !revision.is_tagged()),
        // The branch's name means its tip, even if some workspace was called that too.
        _ => published
            .iter()
            .filter(|revision| named(revision))
            .min_by_key(|revision| revision.is_tagged()),
    };
    match found {
        Some(found) if workspace.is_empty() || named(found) => Ok(found.clone()),
        Some(found) => {
            let cause = format!(
                "revision {} is workspace {}, not {workspace}",
                found.number, found.workspace
            );
            Err(Problem::new(Reason::InvalidSpec, cause).fix("give only one of them"))
        }
        None if published.is_empty() => {
            Err(Problem::new(Reason::UpstreamNotFound, "no such package is published")
                .fix("correct upstream.package"))
        }
        None => {
            let known =
                Vec::from_iter(published.iter().rev().take(20).map(Revision::suffix)).join(", ");
            Err(Problem::new(Reason::UpstreamNotFound, "there is no such revision")
                .fix(format!("it has {known}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::Layout;

    #[test]
    fn a_number_and_a_workspace_are_both_honoured() {
        let names =
            ["heads/main", "heads/drafts/a/work", "tags/a/v1", "tags/a/v2", "tags/a/v2.0.0"];
        let refs = names.map(|name| (format!("refs/{name}"), String::new())).into();
        let layout = Layout::new("", "").unwrap();
        let mut revisions = layout.revisions(&refs, Some("a"));
        revisions[1].workspace = "second".into();
        revisions.extend(layout.at_tip(&refs, "a"));
        let cases = [
            (1, "", Ok("a/v1")),
            (2, "second", Ok("a/v2")),
            (0, "second", Ok("a/v2")),
            (0, "v2", Ok("a/v2")),
            (0, "v2.0.0", Ok("a/v2.0.0")),
            (0, "main", Ok("main")),
            (-1, "", Ok("main")),
            (1, "second", Err(Reason::InvalidSpec)),
            (3, "", Err(Reason::UpstreamNotFound)),
            (0, "work", Err(Reason::UpstreamNotFound)),
        ];
        for (revision, workspace, expected) in cases {
            let wanted =
                Upstream { revision, workspace_name: workspace.into(), ..Upstream::default() };
            let chosen = choose(revisions.clone(), &wanted);
            assert_eq!(
                chosen.as_ref().map(Revision::short_reference).map_err(|problem| problem.reason),
                expected,
                "{wanted:?}"
            );
        }
    }
}
