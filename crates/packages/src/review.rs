//! Looking at drafts and deciding on them, with a person's own Git access.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanyard_api::porch::{DownstreamPlace, Lifecycle, Repository};
use lanyard_kpt::Gate;
use lanyard_net::Guard;
use lanyard_runtime::{Key, Problem, Reason};

use crate::catalog::{Catalog, Snapshot, invalid};
use crate::edit::Edit;
use crate::git::{Author, Bare, Identity, Scratch, Unpushed};
use crate::layout::{Layout, Revision, is_path};
use crate::programs::Workshop;
use crate::publishing::require_rendered;
use crate::references;
use crate::repositories::spec;
use crate::variants::ownership::OWNER;

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

/// Publishing moves the branch, which others' packages share, so it is tried again a few times.
const TRIES: usize = 5;

/// Where `repository` keeps `package`.
pub fn place_of(repository: &Repository, package: &str) -> Result<DownstreamPlace, Problem> {
    let (_, address, Layout { branch, directory }) =
        spec::source(&repository.spec, &Guard::default())?;
    let Key { namespace, name: repo } = Key::of(repository);
    Ok(DownstreamPlace {
        namespace,
        repo,
        package: package.into(),
        url: address.to_string(),
        branch,
        directory,
    })
}

/// A fresh clone of one repository.
pub struct Review {
    catalog: Catalog,
    is_dry_run: bool,
    _scratch: Scratch,
}

impl Review {
    /// Fetches the repository of `place`.
    pub async fn open(place: &DownstreamPlace) -> Result<Self, Problem> {
        let address = Guard::default().admit_git(&place.url).map_err(references::invalid)?;
        let layout = Layout::new(&place.branch, &place.directory).map_err(references::invalid)?;
        let scratch = Scratch::new(&std::env::temp_dir()).map_err(|error| {
            Problem::new(
                Reason::RepositoryUnavailable,
                format!("cannot make a temporary folder: {error}"),
            )
        })?;
        let bare = Arc::new(Bare::new(&scratch, address, Identity::Caller)?);
        let snapshot = Snapshot { refs: bare.refresh().await?, bare, layout };
        Ok(Self { catalog: snapshot.catalog(), is_dry_run: false, _scratch: scratch })
    }

    /// The same review, whose decisions are checked and worked out as usual, but never pushed.
    #[must_use]
    pub fn without_pushing(self) -> Self {
        Self { is_dry_run: true, ..self }
    }

    /// Every package that has a ref or is on the branch.
    pub async fn packages(&self) -> Result<BTreeSet<String>, Problem> {
        let Snapshot { layout, refs, .. } = &self.catalog.snapshot;
        let mut packages =
            if refs.is_empty() { BTreeSet::new() } else { self.catalog.on_branch().await? };
        packages.extend(layout.revisions(refs, None).into_iter().map(|it| it.package));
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
            .and_then(|mut it| it.annotations.remove(OWNER));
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
        self.require_ready(draft).await?;
        self.turn(draft, Lifecycle::Proposed).await
    }

    /// Publishes exactly this commit of a draft or a proposal that meets its gates.
    pub async fn approve(&mut self, work: &Revision) -> Result<Revision, Problem> {
        let author = self.author().await?;
        for _ in 0..TRIES {
            self.require_ready(work).await?;
            let mut edit = Edit::new(&self.catalog.snapshot, author.clone());
            let published = edit.publish(work).await?;
            match self.push(edit).await {
                Err(Unpushed::Raced) => self.catalog = self.catalog.snapshot.latest().catalog(),
                other => return other.map(|()| published).map_err(|it| unpushed(it, work)),
            }
            if self.catalog.snapshot.refs.get(&work.reference) != Some(&work.commit) {
                break;
            }
        }
        Err(unpushed(Unpushed::Raced, work))
    }

    /// Makes a draft of a proposal again, or takes back the proposal to delete what is published.
    pub async fn reject(&mut self, revision: &Revision) -> Result<Revision, Problem> {
        if revision.is_work() {
            return self.turn(revision, Lifecycle::Draft).await;
        }
        let mut edit = self.edit();
        edit.keep(revision);
        self.push(edit).await.map_err(|it| unpushed(it, revision))?;
        Ok(Revision { lifecycle: Lifecycle::Published, ..revision.clone() })
    }

    /// Removes a draft or a proposal.
    pub async fn discard(&mut self, work: &Revision) -> Result<(), Problem> {
        let mut edit = self.edit();
        edit.remove(work);
        self.push(edit).await.map_err(|it| unpushed(it, work))
    }

    async fn turn(&mut self, work: &Revision, lifecycle: Lifecycle) -> Result<Revision, Problem> {
        let mut edit = self.edit();
        let taken = || {
            Problem::new(
                Reason::NameConflict,
                format!("{} is both a draft and a proposal", work.workspace),
            )
            .fix("delete one of the branches")
        };
        let turned = edit.turn(work, lifecycle).ok_or_else(taken)?;
        self.push(edit).await.map(|()| turned).map_err(|it| unpushed(it, work))
    }

    async fn push(&self, edit: Edit) -> Result<(), Unpushed> {
        if self.is_dry_run { Ok(()) } else { edit.push().await }
    }

    /// A change that makes no commit, and so needs no author.
    fn edit(&self) -> Edit {
        Edit::new(&self.catalog.snapshot, Author::new("", ""))
    }

    async fn require_ready(&mut self, work: &Revision) -> Result<(), Problem> {
        references::ensure(
            is_path(&work.package),
            format_args!("{:?} is no package's path", work.package),
        )?;
        let files = self.catalog.content(work).await?;
        files.objects().map_err(|it| invalid(it).about(work.short_reference()))?;
        let gates =
            Vec::from_iter(self.gates(work).await?.iter().map(ToString::to_string)).join("; ");
        if !gates.is_empty() {
            let message = format!(
                "{} is held until these conditions are True in its Kptfile: {gates}",
                work.short_reference()
            );
            return Err(Problem::new(Reason::InvalidPackage, message));
        }
        self.catalog.require_fresh(work).await?;
        if self.catalog.has_been_edited(work).await? {
            require_rendered(&Workshop::new(&[]), work, files).await?;
        }
        Ok(())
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
        let nameless = "Git does not know who approves; set user.name and user.email with `git config --global`";
        parts
            .map(|(name, email)| Author::new(name, email))
            .ok_or_else(|| references::invalid(nameless))
    }
}

fn unpushed(cause: Unpushed, revision: &Revision) -> Problem {
    match cause {
        Unpushed::Refused(problem) | Unpushed::Failed(problem) => problem,
        Unpushed::Raced => {
            let message = format!(
                "{} changed meanwhile, so nothing was pushed; look at it again",
                revision.short_reference()
            );
            Problem::new(Reason::PushRefused, message)
        }
    }
}
