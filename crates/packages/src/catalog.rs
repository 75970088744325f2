//! The packages of one Repository, as they were at one moment.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanyard_kpt::{File, Package, Summary};
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason};

use crate::git::{BareClone, Objects, Oid, Refs, unavailable};
use crate::layout::{CommitNote, Layout, Revision};

const KPTFILE: &str = "Kptfile";

/// A clone, with the refs that it had.
#[derive(Clone)]
pub struct Snapshot {
    pub bare: Arc<BareClone>,
    pub layout: Layout,
    pub refs: Arc<Refs>,
}

/// A reader of a [`Snapshot`].
pub struct Catalog {
    pub snapshot: Snapshot,
    pub objects: Objects,
}

impl Snapshot {
    /// The same repository as the server has it now.
    pub async fn refreshed(&self) -> Result<Self, Problem> {
        Ok(Self { refs: self.bare.refresh().await?, ..self.clone() })
    }

    /// The same repository as it was last seen.
    pub fn latest(&self) -> Self {
        Self { refs: self.bare.refs(), ..self.clone() }
    }

    /// The tip of the branch.
    pub fn tip(&self) -> Result<&Oid, Problem> {
        self.refs.get(&self.layout.tip()).ok_or_else(|| {
            unavailable(format!("there is no branch {}", self.layout.branch))
                .fix("create it, or set spec.git.createBranch")
        })
    }

    /// See [`Layout::location`].
    pub fn location(&self, package: &str) -> String {
        self.layout.location(&self.bare.address, package)
    }

    /// Changes with any ref of `package`. The branch is not among them.
    pub fn digest(&self, package: &str) -> Digest {
        let place = [self.bare.address.to_string(), self.layout.full(package), self.layout.tip()];
        let refs =
            self.layout.refs_under(&self.refs, package).flat_map(|(name, commit)| [name, commit]);
        Digest::of_parts(place.iter().chain(refs))
    }

    pub fn catalog(&self) -> Catalog {
        Catalog { objects: Objects::new(&self.bare), snapshot: self.clone() }
    }
}

impl Catalog {
    /// The revisions of `package`, in the order of [`Layout::revisions`], and last the branch's tip.
    pub async fn revisions(&mut self, package: &str) -> Result<Vec<Revision>, Problem> {
        let Snapshot { layout, refs, .. } = self.snapshot.clone();
        let (full, mut found) = (layout.full(package), Vec::new());
        for mut revision in
            layout.revisions(&refs, Some(package)).into_iter().chain(layout.at_tip(&refs, package))
        {
            if self.kptfile(&revision.commit, package).await?.is_none() {
                continue;
            }
            if revision.number > 0 {
                let noted =
                    CommitNote::workspace_in(&self.objects.commit(&revision.commit).await?, &full);
                revision.workspace = noted.unwrap_or_else(|| format!("v{}", revision.number));
            }
            found.push(revision);
        }
        Ok(found)
    }

    /// The packages on the branch. One inside another is a part of it.
    pub async fn on_branch(&self) -> Result<BTreeSet<String>, Problem> {
        let Snapshot { bare, layout, .. } = &self.snapshot;
        let listed =
            bare.local(&["ls-tree", "-r", "-z", "--name-only", self.snapshot.tip()?]).await?;
        let (prefix, suffix) = (layout.full(""), format!("/{KPTFILE}"));
        let all: BTreeSet<_> = listed
            .split('\0')
            .filter_map(|path| path.strip_prefix(&prefix)?.strip_suffix(&suffix))
            .collect();
        Ok(all
            .iter()
            .filter(|path| !parents(path).any(|parent| all.contains(parent)))
            .map(|&path| path.to_owned())
            .collect())
    }

    /// The files of `revision`.
    pub async fn content(&mut self, revision: &Revision) -> Result<Package, Problem> {
        let full = self.snapshot.layout.full(&revision.package);
        self.objects
            .package(&revision.commit, &full)
            .await
            .map_err(|problem| problem.about(revision.short_reference()))
    }

    /// What the Kptfile of `revision` says.
    pub async fn summary(&mut self, revision: &Revision) -> Result<Summary, Problem> {
        let bytes = self.kptfile(&revision.commit, &revision.package).await?.unwrap_or_default();
        let mut package = Package::default();
        let read = package.insert(KPTFILE, File { bytes: bytes.into(), mode: File::PLAIN });
        read.and_then(|()| Summary::of(&package))
            .map_err(|error| invalid(error).about(revision.short_reference()))
    }

    /// The Kptfile of `package` in `commit`.
    pub async fn kptfile(
        &mut self,
        commit: &str,
        package: &str,
    ) -> Result<Option<Vec<u8>>, Problem> {
        let path = format!("{}/{KPTFILE}", self.snapshot.layout.full(package));
        Ok(self
            .objects
            .at(commit, &path)
            .await?
            .filter(|found| !found.is_folder)
            .map(|found| found.bytes))
    }
}

/// The folders that `path` lies in.
pub fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

pub fn invalid(error: lanyard_kpt::Error) -> Problem {
    Problem::new(Reason::InvalidPackage, error)
}
