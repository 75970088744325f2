//! Looking at drafts and deciding on them, with a person's own Git access.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanyard_api::porch::{DownstreamPlace, Lifecycle};
use lanyard_kpt::Gate;
use lanyard_net::Guard;
use lanyard_runtime::command::Mode;
use lanyard_runtime::conflict::{self, Attempt};
use lanyard_runtime::{Key, Problem, Reason};

use crate::catalog::{Catalog, Snapshot, invalid};
use crate::edit::Edit;
use crate::git::{Author, BareClone, GitIdentity, PushError, Scratch, unavailable};
use crate::layout::{Layout, Revision, is_path};
use crate::programs::{COMMAND_LINE, RenderPool};
use crate::publishing::require_rendered;
use crate::references;
use crate::variants::ownership::OWNER;

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// Publishing moves the branch, which others' packages share, so it is tried again a few times.
const PUBLISH_ATTEMPTS: usize = 5;

/// A fresh clone of one repository.
pub struct Review {
    catalog: Catalog,
    mode: Mode,
    _scratch: Scratch,
}

impl Review {
    /// Fetches the repository of `place`. In a dry run, decisions are checked but never pushed.
    pub async fn open(place: &DownstreamPlace, mode: Mode) -> Result<Self, Problem> {
        let address = Guard::default().admit_git(&place.url).map_err(references::invalid)?;
        let layout = Layout::new(&place.branch, &place.directory)?;
        let scratch = Scratch::new(&std::env::temp_dir())
            .map_err(|error| unavailable(format!("cannot make a temporary folder: {error}")))?;
        let bare = Arc::new(BareClone::new(&scratch, address, GitIdentity::Caller)?);
        let snapshot = Snapshot { refs: bare.refresh().await?, bare, layout };
        Ok(Self { catalog: snapshot.catalog(), mode, _scratch: scratch })
    }

    /// Every package that has a ref or is on the branch.
    pub async fn packages(&self) -> Result<BTreeSet<String>, Problem> {
        let Snapshot { layout, refs, .. } = &self.catalog.snapshot;
        let mut packages =
            if refs.is_empty() { BTreeSet::new() } else { self.catalog.on_branch().await? };
        packages.extend(layout.revisions(refs, None).into_iter().map(|revision| revision.package));
        Ok(packages)
    }

    /// The revisions of `package`: drafts, proposals and tags, each with the latest first, and last
    /// the branch's tip.
    pub async fn revisions(&mut self, package: &str) -> Result<Vec<Revision>, Problem> {
        self.catalog.revisions(package).await
    }

    /// The readiness gates that hold `revision`.
    pub async fn gates(&mut self, revision: &Revision) -> Result<Vec<Gate>, Problem> {
        Ok(self.catalog.summary(revision).await?.unmet_gates)
    }

    /// Whether the Kptfile of `revision` says that it is the work of the variant at `key`.
    pub async fn is_made_by(&mut self, revision: &Revision, key: &Key) -> bool {
        let owner = self
            .catalog
            .summary(revision)
            .await
            .ok()
            .and_then(|mut summary| summary.annotations.remove(OWNER));
        owner.is_some_and(|owner| owner.ends_with(&format!("/{key}")))
    }

    /// What publishing `work` would change on the branch, as a patch.
    pub async fn diff(&mut self, work: &Revision) -> Result<String, Problem> {
        let Catalog { snapshot, objects } = &mut self.catalog;
        let full = snapshot.layout.full(&work.package);
        let old = objects.id(snapshot.tip()?, &full).await?.unwrap_or_else(|| EMPTY_TREE.into());
        let new = objects.id(&work.commit, &full).await?.unwrap_or_else(|| EMPTY_TREE.into());
        let [from, to] = [("src", "a"), ("dst", "b")]
            .map(|(side, name)| format!("--{side}-prefix={name}/{full}/"));
        snapshot.bare.local(&["diff-tree", "--patch", &from, &to, &old, &new]).await
    }

    /// Makes a proposal of a draft that meets its gates.
    pub async fn propose(&mut self, draft: &Revision) -> Result<Revision, Problem> {
        require_ready(&mut self.catalog, draft).await?;
        self.set_lifecycle(draft, Lifecycle::Proposed).await
    }

    /// Publishes exactly this commit of a draft or a proposal that meets its gates.
    pub async fn approve(&self, work: &Revision) -> Result<Revision, Problem> {
        let author = self.author().await?;
        let raced = |error: &PushError| *error == PushError::Raced;
        let publish = |attempt| self.publish(work, &author, attempt);
        conflict::retry_if(PUBLISH_ATTEMPTS, raced, publish)
            .await
            .map_err(|error| push_problem(error, work))
    }

    /// Makes a draft of a proposal again, or takes back the proposal to delete what is published.
    pub async fn reject(&mut self, revision: &Revision) -> Result<Revision, Problem> {
        if revision.is_unpublished() {
            return self.set_lifecycle(revision, Lifecycle::Draft).await;
        }
        let mut edit = self.edit();
        edit.keep(revision);
        self.push(edit).await.map_err(|error| push_problem(error, revision))?;
        Ok(Revision { lifecycle: Lifecycle::Published, ..revision.clone() })
    }

    /// Removes a draft or a proposal.
    pub async fn discard(&mut self, work: &Revision) -> Result<(), Problem> {
        let mut edit = self.edit();
        edit.remove(work);
        self.push(edit).await.map_err(|error| push_problem(error, work))
    }

    async fn publish(
        &self,
        work: &Revision,
        author: &Author,
        attempt: Attempt,
    ) -> Result<Revision, PushError> {
        let snapshot = match attempt {
            Attempt::First => self.catalog.snapshot.clone(),
            Attempt::AfterConflict => self.catalog.snapshot.latest(),
        };
        // Another package may move the branch, but only the commit that was reviewed is published.
        if snapshot.refs.get(&work.reference) != Some(&work.commit) {
            return Err(PushError::Failed(push_problem(PushError::Raced, work)));
        }
        require_ready(&mut snapshot.catalog(), work).await.map_err(PushError::Failed)?;
        let mut edit = Edit::new(&snapshot, author.clone());
        let published = edit.publish(work).await.map_err(PushError::Failed)?;
        self.push(edit).await.map(|()| published)
    }

    async fn set_lifecycle(
        &mut self,
        work: &Revision,
        lifecycle: Lifecycle,
    ) -> Result<Revision, Problem> {
        let mut edit = self.edit();
        let taken = || {
            Problem::new(
                Reason::NameConflict,
                format!("{} is both a draft and a proposal", work.workspace),
            )
            .fix("delete one of the branches")
        };
        let changed = edit.set_lifecycle(work, lifecycle).ok_or_else(taken)?;
        self.push(edit).await.map(|()| changed).map_err(|error| push_problem(error, work))
    }

    async fn push(&self, edit: Edit) -> Result<(), PushError> {
        if self.mode == Mode::DryRun { Ok(()) } else { edit.push().await }
    }

    /// A change that makes no commit, and so needs no author.
    fn edit(&self) -> Edit {
        Edit::new(&self.catalog.snapshot, Author::new("", ""))
    }

    async fn author(&self) -> Result<Author, Problem> {
        let ident = self
            .catalog
            .snapshot
            .bare
            .local(&["var", "GIT_AUTHOR_IDENT"])
            .await
            .unwrap_or_default();
        let parts =
            ident.split_once('<').and_then(|(name, rest)| Some((name, rest.split_once('>')?.0)));
        parts.map(|(name, email)| Author::new(name, email)).ok_or_else(|| {
            references::invalid("Git does not know who approves")
                .fix("set user.name and user.email with `git config --global`")
        })
    }
}

/// Refuses a draft or a proposal that must not be published as it is.
async fn require_ready(catalog: &mut Catalog, work: &Revision) -> Result<(), Problem> {
    references::ensure(
        is_path(&work.package),
        format_args!("{:?} is no package's path", work.package),
    )?;
    let files = catalog.content(work).await?;
    files.objects().map_err(|error| invalid(error).about(work.short_reference()))?;
    let gates =
        Vec::from_iter(catalog.summary(work).await?.unmet_gates.iter().map(ToString::to_string))
            .join("; ");
    if !gates.is_empty() {
        let message = format!(
            "{} is held until these conditions are True in its Kptfile: {gates}",
            work.short_reference()
        );
        return Err(Problem::new(Reason::InvalidPackage, message));
    }
    catalog.require_fresh(work).await?;
    if catalog.has_been_edited(work).await? {
        require_rendered(&RenderPool::new(&[]), COMMAND_LINE, work, files).await?;
    }
    Ok(())
}

fn push_problem(cause: PushError, revision: &Revision) -> Problem {
    match cause {
        PushError::Refused(problem) | PushError::Failed(problem) => problem,
        PushError::Raced => {
            let cause =
                format!("{} changed meanwhile, so nothing was pushed", revision.short_reference());
            Problem::new(Reason::PushRefused, cause).fix("look at it again")
        }
    }
}
