//! Refs, and changes to them.

use std::collections::BTreeMap;

use lanyard_runtime::Problem;

/// An object's ID, in hexadecimal.
pub type Oid = String;

/// The commit of each branch and tag, by its full name.
pub type Refs = BTreeMap<String, Oid>;

/// A change to one ref. `None` stands for a ref that does not exist.
#[derive(Clone, Debug, PartialEq)]
pub struct RefUpdate {
    pub reference: String,
    pub old: Option<Oid>,
    pub new: Option<Oid>,
}

/// Why a push changed nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum PushError {
    /// Somebody moved one of the refs first. The clone knows of it now.
    Raced,
    /// The server refuses one of the refs.
    Refused(Problem),
    /// The push did not get that far, or its answer was lost.
    Failed(Problem),
}

/// The branches and tags in a listing. An annotated tag's line is followed by that of its commit.
pub fn parse_refs(listing: &str) -> Refs {
    let lines = listing.lines().filter_map(|line| line.split_once([' ', '\t']));
    let kept =
        lines.filter(|(_, name)| name.starts_with("refs/heads/") || name.starts_with("refs/tags/"));
    kept.map(|(oid, name)| (name.trim_end_matches("^{}").to_owned(), oid.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotated_tag_stands_for_its_commit() {
        let listing =
            "a\trefs/heads/main\nb refs/lanyard/work\nc\trefs/tags/p/v1\nd\trefs/tags/p/v1^{}\n";
        let expected = [("refs/heads/main", "a"), ("refs/tags/p/v1", "d")];
        assert_eq!(
            parse_refs(listing),
            expected.map(|(name, oid)| (name.into(), oid.into())).into()
        );
    }
}
