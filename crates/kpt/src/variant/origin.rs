//! Where a package was cloned from, as its Kptfile records it.

use crate::object::Object;
use crate::yaml::{IfMissing, Node};

/// The commit of a blueprint that a package comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// The repository's URL.
    pub repo: String,
    /// The package's folder, from the repository's root.
    pub directory: String,
    /// The tag or branch.
    pub reference: String,
    /// The full commit ID.
    pub commit: String,
}

impl Origin {
    pub(crate) fn locked_in(kptfile: &Object) -> Option<Self> {
        let git =
            kptfile.root.at(&["upstreamLock", "git"]).filter(|node| node.fields().is_some())?;
        let [repo, directory, reference, commit] = ["repo", "directory", "ref", "commit"]
            .map(|name| git.at(&[name]).and_then(Node::scalar).unwrap_or_default());
        Some(Self { repo, directory, reference, commit })
    }

    pub(super) fn lock(&self, kptfile: &mut Object) {
        for field in ["upstream", "upstreamLock"] {
            kptfile.set(&format!("{field}/type"), "git", IfMissing::Create);
            for (name, value) in
                [("repo", &self.repo), ("directory", &self.directory), ("ref", &self.reference)]
            {
                kptfile.set(&format!("{field}/git/{name}"), value, IfMissing::Create);
            }
        }
        kptfile.set("upstreamLock/git/commit", &self.commit, IfMissing::Create);
    }
}
