//! Changes to a repository's revisions, gathered for one atomic push.

use std::collections::BTreeSet;

use lanyard_api::porch::Lifecycle;
use lanyard_kpt::{File, Package};
use lanyard_runtime::Problem;

use crate::catalog::{Snapshot, invalid};
use crate::git::{Author, Commit, Content, Import, PushError, RefUpdate, Refs};
use crate::layout::{CommitNote, CommitTask, Layout, Revision};

/// The refs as they are to be, and the commits that they need.
pub struct Edit {
    before: Snapshot,
    /// The refs, with the changes so far.
    pub refs: Refs,
    import: Import,
    author: Author,
}

impl Edit {
    pub fn new(snapshot: &Snapshot, author: Author) -> Self {
        Self {
            refs: Refs::clone(&snapshot.refs),
            import: Import::new(&snapshot.bare),
            before: snapshot.clone(),
            author,
        }
    }

    /// Starts the branch, with a commit that has no parent.
    pub async fn create_branch(&mut self) -> Result<(), Problem> {
        let mut readme = Package::default();
        let bytes = b"This branch holds kpt packages.\n"[..].into();
        readme.insert("README.md", File { bytes, mode: File::PLAIN }).map_err(invalid)?;
        let (message, content) = ("Start the branch\n", Content::Files(&readme));
        let commit = self
            .import
            .commit(Commit { parents: &[], author: &self.author, message, path: "", content })
            .await?;
        self.refs.insert(self.layout().tip(), commit);
        Ok(())
    }

    /// Adds a commit with `content` to `parent`, and makes that the draft `workspace`.
    pub async fn save(
        &mut self,
        (package, workspace): (&str, &str),
        parent: &str,
        content: &Package,
        task: CommitTask,
    ) -> Result<Revision, Problem> {
        let path = &self.layout().full(package);
        let subject = match &task {
            CommitTask::Clone { upstream } => format!("Clone {path} from {upstream}"),
            CommitTask::Upgrade { new, .. } => format!("Upgrade {path} to {new}"),
            CommitTask::Edit { .. } | CommitTask::Render => format!("Update {path}"),
        };
        let note = CommitNote {
            package: path.clone(),
            workspace_name: workspace.into(),
            revision: "0".into(),
            task: Some(task),
        };
        let (message, content) = (&note.message(&subject), Content::Files(content));
        let commit = self
            .import
            .commit(Commit { parents: &[parent], author: &self.author, message, path, content })
            .await?;
        let reference = self.layout().reference(Lifecycle::Draft, package, workspace);
        self.refs.insert(reference.clone(), commit.clone());
        let (package, workspace) = (package.to_owned(), workspace.to_owned());
        Ok(Revision {
            package,
            workspace,
            number: 0,
            lifecycle: Lifecycle::Draft,
            reference,
            commit,
        })
    }

    /// Puts `work` on the branch, as the package's next revision.
    pub async fn publish(&mut self, work: &Revision) -> Result<Revision, Problem> {
        let layout = self.layout().clone();
        let numbers = layout
            .revisions(&self.refs, Some(&work.package))
            .into_iter()
            .map(|revision| revision.number);
        let number = numbers.max().unwrap_or_default().max(0) + 1;
        let (path, tip) = (
            &layout.full(&work.package),
            self.refs.get(&layout.tip()).unwrap_or(self.before.tip()?),
        );
        let note = CommitNote {
            package: path.clone(),
            workspace_name: work.workspace.clone(),
            revision: number.to_string(),
            task: None,
        };
        let (message, content) =
            (&note.message(&format!("Publish {path}/v{number}")), Content::From(&work.commit));
        let parents = &[tip.as_str(), &work.commit];
        let commit = self
            .import
            .commit(Commit { parents, author: &self.author, message, path, content })
            .await?;

        let reference =
            layout.reference(Lifecycle::Published, &work.package, &format!("v{number}"));
        self.refs.remove(&work.reference);
        self.refs.extend([(layout.tip(), commit.clone()), (reference.clone(), commit.clone())]);
        Ok(Revision { number, lifecycle: Lifecycle::Published, reference, commit, ..work.clone() })
    }

    /// Makes a proposal of a draft, or a draft of a proposal. `None` if that branch exists.
    pub fn set_lifecycle(&mut self, work: &Revision, lifecycle: Lifecycle) -> Option<Revision> {
        let reference = self.layout().reference(lifecycle, &work.package, &work.workspace);
        if self.refs.contains_key(&reference) {
            return None;
        }
        self.refs.remove(&work.reference);
        self.refs.insert(reference.clone(), work.commit.clone());
        Some(Revision { lifecycle, reference, ..work.clone() })
    }

    /// Removes a draft or a proposal. For what is published, that is only proposed.
    pub fn remove(&mut self, revision: &Revision) {
        if revision.is_unpublished() {
            self.refs.remove(&revision.reference);
        } else {
            self.refs.entry(self.marker(revision)).or_insert_with(|| revision.commit.clone());
        }
    }

    /// Takes back the proposal to delete what is published.
    pub fn keep(&mut self, published: &Revision) {
        self.refs.remove(&self.marker(published));
    }

    /// Whether it changes a ref of `package`, or of one inside it.
    pub fn touches(&self, package: &str) -> bool {
        self.layout()
            .refs_under(&self.refs, package)
            .ne(self.layout().refs_under(&self.before.refs, package))
    }

    /// Pushes all of it or nothing. No ref that has moved since the snapshot is overwritten.
    pub async fn push(self) -> Result<(), PushError> {
        let names: BTreeSet<_> = self.refs.keys().chain(self.before.refs.keys()).collect();
        let update = |name: &String| {
            let [old, new] = [&*self.before.refs, &self.refs].map(|refs| refs.get(name));
            (old != new).then(|| RefUpdate {
                reference: name.clone(),
                old: old.cloned(),
                new: new.cloned(),
            })
        };
        let updates: Vec<_> = names.into_iter().filter_map(update).collect();
        self.import.finish().await.map_err(PushError::Failed)?;
        if updates.is_empty() { Ok(()) } else { self.before.bare.push(&updates).await }
    }

    fn marker(&self, published: &Revision) -> String {
        self.layout().reference(Lifecycle::DeletionProposed, &published.package, published.suffix())
    }

    fn layout(&self) -> &Layout {
        &self.before.layout
    }
}
