//! Porch's Git layout: which ref and which commit message stands for which revision. No I/O.

use lanyard_api::porch::Lifecycle;
use lanyard_net::GitAddress;
use lanyard_runtime::names::is_dns_label;
use lanyard_runtime::{Problem, Reason};
use serde::{Deserialize, Serialize};

use crate::git::{Oid, Refs};

const DRAFTS: &str = "refs/heads/drafts/";
const PROPOSED: &str = "refs/heads/proposed/";
const TAGS: &str = "refs/tags/";
const DELETION_PROPOSED: &str = "refs/heads/deletionProposed/";

/// How to spell a package's path, for error messages.
pub const PACKAGE_RULE: &str =
    "use letters, digits and -_. between slashes, and end in lower-case letters, digits and '-'";

/// The branch and the folder of a Repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The branch of published packages.
    pub branch: String,
    /// The folder, with no outer slashes.
    pub directory: String,
}

/// One revision of a package.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Revision {
    /// The package's path in the Repository.
    pub package: String,
    /// Porch's name for the draft that it is, or was published from.
    pub workspace: String,
    /// Its number once published, 0 before, and -1 for the branch's tip or a tag with no number.
    #[serde(rename = "revision")]
    pub number: i64,
    /// Whether it is a draft, a proposal or published.
    pub lifecycle: Lifecycle,
    /// Its branch or tag, in full.
    #[serde(rename = "ref")]
    pub reference: String,
    /// The commit that the ref points to.
    pub commit: Oid,
}

impl Layout {
    /// The layout that a Repository's settings give, unless Git could not spell them.
    pub fn new(branch: &str, directory: &str) -> Result<Self, Problem> {
        let branch = if branch.is_empty() { "main" } else { branch };
        let directory = directory.trim_matches('/');
        for (field, path) in [("branch", branch), ("directory", directory)] {
            if !path.is_empty() && !is_path(path) {
                let problem =
                    Problem::new(Reason::InvalidSpec, format!("spec.git.{field} is not valid"));
                return Err(problem.fix("use letters, digits and -_. between slashes"));
            }
        }
        Ok(Self { branch: branch.to_owned(), directory: directory.to_owned() })
    }

    /// A package's path from the root of the Git repository.
    pub fn full(&self, package: &str) -> String {
        format!("{}/{package}", self.directory).trim_start_matches('/').to_owned()
    }

    /// Where `package` is, spelled the same for each Repository that leads there. The branch is no
    /// part of it, since all branches share the package's drafts and tags.
    pub fn location(&self, address: &GitAddress, package: &str) -> String {
        format!("{}//{}", address.identity(), self.full(package))
    }

    /// The ref of the branch.
    pub fn tip(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The ref of `package` in `lifecycle`. `suffix` is the workspace, or `vN` once published.
    pub fn reference(&self, lifecycle: Lifecycle, package: &str, suffix: &str) -> String {
        let prefix = match lifecycle {
            Lifecycle::Draft => DRAFTS,
            Lifecycle::Proposed => PROPOSED,
            Lifecycle::Published => TAGS,
            Lifecycle::DeletionProposed => DELETION_PROPOSED,
        };
        format!("{prefix}{}/{suffix}", self.full(package))
    }

    /// The refs of `package` and of whatever lies inside it.
    pub fn refs_under<'a>(
        &self,
        refs: &'a Refs,
        package: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Oid)> + use<'a> {
        let folder = format!("{}/", self.full(package).trim_end_matches('/'));
        [DRAFTS, PROPOSED, TAGS, DELETION_PROPOSED].into_iter().flat_map(move |prefix| {
            let prefix = format!("{prefix}{}", folder.trim_start_matches('/'));
            refs.range(prefix.clone()..).take_while(move |(name, _)| name.starts_with(&prefix))
        })
    }

    /// What the refs claim for `package`, or with `None` for all: drafts and proposals, then tags,
    /// each with the latest first. A tag's workspace is only its suffix so far.
    pub fn revisions(&self, refs: &Refs, package: Option<&str>) -> Vec<Revision> {
        let named = self.refs_under(refs, package.unwrap_or_default());
        let mut found: Vec<_> =
            named.filter_map(|(name, commit)| self.revision(refs, name, commit)).collect();
        found.retain(|revision| package.is_none_or(|package| revision.package == package));
        found.sort_by_cached_key(|revision| {
            let later = (revision.number, revision.workspace.len(), revision.workspace.clone());
            (
                revision.package.clone(),
                revision.lifecycle.min(Lifecycle::Published),
                std::cmp::Reverse(later),
            )
        });
        found
    }

    /// `package` as the branch's tip has it.
    pub fn at_tip(&self, refs: &Refs, package: &str) -> Option<Revision> {
        Some(Revision {
            package: package.to_owned(),
            workspace: self.branch.clone(),
            number: -1,
            lifecycle: self.published(refs, package, &self.branch),
            reference: self.tip(),
            commit: refs.get(&self.tip())?.clone(),
        })
    }

    fn revision(&self, refs: &Refs, reference: &str, commit: &Oid) -> Option<Revision> {
        let kinds = [
            (DRAFTS, Lifecycle::Draft),
            (PROPOSED, Lifecycle::Proposed),
            (TAGS, Lifecycle::Published),
        ];
        let (rest, lifecycle) = kinds
            .into_iter()
            .find_map(|(prefix, lifecycle)| Some((reference.strip_prefix(prefix)?, lifecycle)))?;
        let (package, suffix) = rest.strip_prefix(&self.full(""))?.rsplit_once('/')?;
        let (number, lifecycle) = match lifecycle {
            Lifecycle::Published => {
                (number_of(suffix).unwrap_or(-1), self.published(refs, package, suffix))
            }
            work => (0, work),
        };
        let (package, workspace) = (package.to_owned(), suffix.to_owned());
        Some(Revision {
            package,
            workspace,
            number,
            lifecycle,
            reference: reference.to_owned(),
            commit: commit.clone(),
        })
    }

    fn published(&self, refs: &Refs, package: &str, suffix: &str) -> Lifecycle {
        let marker = self.reference(Lifecycle::DeletionProposed, package, suffix);
        if refs.contains_key(&marker) { Lifecycle::DeletionProposed } else { Lifecycle::Published }
    }
}

impl Revision {
    /// Whether it is a draft or a proposal.
    pub fn is_unpublished(&self) -> bool {
        self.lifecycle < Lifecycle::Published
    }

    /// Whether it has a tag.
    pub fn is_tagged(&self) -> bool {
        self.reference.starts_with(TAGS)
    }

    /// Its branch or tag, as people write it.
    pub fn short_reference(&self) -> &str {
        self.reference.splitn(3, '/').last().unwrap_or_default()
    }

    /// What its ref ends in, after the package.
    pub fn suffix(&self) -> &str {
        if self.is_tagged() {
            self.reference.rsplit('/').next().unwrap_or_default()
        } else {
            &self.workspace
        }
    }

    /// The name of Porch's PackageRevision for it.
    pub fn name(&self, repository: &str) -> String {
        format!("{repository}.{}.{}", self.package.replace('/', "."), self.workspace)
    }
}

fn number_of(suffix: &str) -> Option<i64> {
    let digits = suffix.strip_prefix('v').unwrap_or(suffix);
    digits
        .parse::<u32>()
        .ok()
        .filter(|&number| number > 0 && !digits.starts_with('+'))
        .map(i64::from)
}

/// Whether `package` can be a package's path, and so a part of a ref.
pub fn is_package(package: &str) -> bool {
    is_path(package) && package.rsplit('/').next().is_some_and(is_dns_label)
}

/// Whether `path` can be a folder and a part of a ref.
pub fn is_path(path: &str) -> bool {
    path.len() <= 200
        && path.split('/').all(|part| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
                && !(part.contains("..") || part.ends_with('.') || part.ends_with(".lock"))
        })
}

/// The line of a commit message that says which revision the commit belongs to.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CommitNote {
    pub package: String,
    pub workspace_name: String,
    #[serde(skip_deserializing)]
    pub revision: String,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub task: Option<CommitTask>,
}

/// What a commit did, with the names of the revisions that it started from.
#[derive(Clone, Debug)]
pub enum CommitTask {
    Clone { upstream: String },
    Edit { source: String },
    Upgrade { old: String, new: String, local: String },
    Render,
}

impl CommitNote {
    pub fn message(&self, subject: &str) -> String {
        format!("{subject}\n\nkpt:{}\n", serde_json::to_string(self).unwrap_or_default())
    }

    /// The workspace that `message` gives for the package at `full`.
    pub fn workspace_in(message: &str, full: &str) -> Option<String> {
        let lines = message.lines().filter_map(|line| line.trim().strip_prefix("kpt:"));
        let notes = lines.filter_map(|json| serde_json::from_str::<Self>(json).ok());
        notes
            .filter(|note| note.package == full)
            .map(|note| note.workspace_name)
            .find(|workspace| !workspace.is_empty())
    }
}

impl Serialize for CommitTask {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde_json::json;
        let named = |name: &str| json!({"name": name});
        match self {
            Self::Clone { upstream } => {
                json!({"type": "clone", "clone": {"upstreamRef": {"upstreamRef": named(upstream)}}})
            }
            Self::Edit { source } => json!({"type": "edit", "edit": {"sourceRef": named(source)}}),
            Self::Upgrade { old, new, local } => json!({"type": "upgrade", "upgrade": {
                "oldUpstreamRef": named(old), "newUpstreamRef": named(new),
                "localPackageRevisionRef": named(local), "strategy": "resource-merge",
            }}),
            Self::Render => json!({"type": "render"}),
        }
        .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refs_give_revisions_with_the_latest_first() {
        let names = [
            "heads/main",
            "heads/drafts/dir/a/packagevariant-9",
            "heads/drafts/dir/a/packagevariant-10",
            "heads/proposed/dir/a/fix",
            "heads/deletionProposed/dir/a/v10",
            "tags/dir/a/v10",
            "tags/dir/a/9",
            "tags/dir/a/v2.0.0",
            "tags/dir/a/inner/v1",
            "tags/dir/v1",
            "tags/dir-two/a/v1",
        ];
        let refs = names.map(|name| (format!("refs/{name}"), "c".to_owned())).into();
        let layout = Layout::new("", "/dir/").unwrap();
        let found = layout.revisions(&refs, Some("a"));
        assert_eq!(
            Vec::from_iter(found.iter().map(|revision| (
                revision.suffix(),
                revision.number,
                revision.lifecycle
            ))),
            [
                ("packagevariant-10", 0, Lifecycle::Draft),
                ("packagevariant-9", 0, Lifecycle::Draft),
                ("fix", 0, Lifecycle::Proposed),
                ("v10", 10, Lifecycle::DeletionProposed),
                ("9", 9, Lifecycle::Published),
                ("v2.0.0", -1, Lifecycle::Published),
            ]
        );
        assert_eq!(layout.revisions(&refs, None).last().unwrap().name("r"), "r.a.inner.v1");
        assert_eq!(Layout::new("", "").unwrap().revisions(&refs, None).len(), 9);
    }

    #[test]
    fn a_package_path_stays_inside_its_repository_and_its_ref() {
        for good in ["a", "Team_1/v1.2/app"] {
            assert!(is_package(good), "{good}");
        }
        for bad in
            ["", "/a", "a/", "../a", ".github/a", "a b", "a.lock/b", "A", "-a/b", "a:b", "a\nb"]
        {
            assert!(!is_package(bad), "{bad:?}");
        }
    }

    #[test]
    fn a_note_is_found_among_lines_that_are_none() {
        let note = CommitNote {
            package: "d/a".into(),
            workspace_name: "w".into(),
            revision: "0".into(),
            task: Some(CommitTask::Render),
        };
        let message = note.message("Subject");
        assert!(message.ends_with(
            r#"kpt:{"package":"d/a","workspaceName":"w","revision":"0","task":{"type":"render"}}
"#
        ));
        let cluttered = format!("kpt:{{bad\n  kpt:{{\"package\":\"d/a\",\"task\":7}}\n{message}");
        assert_eq!(CommitNote::workspace_in(&cluttered, "d/a").as_deref(), Some("w"));
        assert_eq!(CommitNote::workspace_in(&cluttered, "a"), None);
    }
}
