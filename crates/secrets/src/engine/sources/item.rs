//! From an item as its store holds it to the keys that a Secret can have. No I/O.

use std::sync::Arc;

use lanyard_stores::{Fields, Listing, Metadata, PathMatch, Version};

use crate::data::{Data, DataWithWarnings, LazyDigest, is_key, key_footprint, key_for};
use crate::engine::budget::Charge;

/// An item whose names have been made into a Secret's keys, or else a folder.
#[derive(Debug, Default)]
pub struct Item {
    /// Shared by all who want the same keys, in any namespace.
    pub content: Arc<DataWithWarnings>,
    pub metadata: Metadata,
    /// Only for a folder, which has no content.
    pub listing: Option<Arc<Listing>>,
    /// Of `content.data`.
    pub digest: LazyDigest,
    /// A namespace pays for as long as any of its objects holds the item.
    pub charge: Option<Charge>,
}

/// Which of an item's values somebody wants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Keys {
    All,
    /// By the names that a spec selects them with.
    Only(Arc<[String]>),
}

impl Keys {
    /// All the keys, if there are no `names`.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let names = Arc::<[String]>::from_iter(names.into_iter().cloned());
        if names.is_empty() { Self::All } else { Self::Only(names) }
    }
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        let is_shared = Arc::ptr_eq(&self.content, &other.content);
        (&self.metadata, &self.listing) == (&other.metadata, &other.listing)
            && (is_shared || self.content == other.content)
    }
}

/// What becomes of a field that was left blank in a form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlankFields {
    Skip,
    KeepAsEmpty,
}

impl Item {
    /// Values that come from no store, under keys that are valid already.
    pub fn of(data: Data, version: String) -> Self {
        Self {
            content: Arc::new(DataWithWarnings { data, ..DataWithWarnings::default() }),
            metadata: Metadata { version: Some(Version(version)), ..Metadata::default() },
            ..Self::default()
        }
    }

    pub fn folder(listing: Listing) -> Self {
        Self { listing: Some(Arc::new(listing)), ..Self::default() }
    }

    /// Done once for each read, however many objects use the item. The result is bounded in size.
    pub fn shape(item: lanyard_stores::Item, blanks: BlankFields) -> Self {
        let mut content = DataWithWarnings::default();
        match item.fields {
            // A name that is a valid key already wins over one that only becomes that key.
            Fields::Unique(fields) => {
                let (exact, altered): (Vec<_>, Vec<_>) =
                    fields.into_iter().partition(|(name, _)| is_key(name));
                for (name, value) in altered.into_iter().chain(exact) {
                    content.add(&name, value);
                }
            }
            Fields::Ranked(fields) => {
                for (name, value) in fields {
                    match (value, blanks) {
                        (Some(value), _) => content.add(&name, value),
                        (None, BlankFields::KeepAsEmpty) => content.add(&name, "".into()),
                        (None, BlankFields::Skip) => content.skipped_empty.extend(key_for(&name)),
                    }
                }
            }
        }
        Self { content: Arc::new(content.bounded()), metadata: item.metadata, ..Self::default() }
    }

    /// The same content, which nobody has paid for yet.
    pub fn share(&self) -> Self {
        Self {
            content: self.content.clone(),
            metadata: self.metadata.clone(),
            listing: self.listing.clone(),
            digest: LazyDigest::default(),
            charge: None,
        }
    }

    /// What is needed to select `keys`.
    pub fn with_only(&self, keys: &Keys) -> Self {
        let Keys::Only(names) = keys else { return self.share() };
        let content = Arc::new(self.content.keeping(names.iter().map(String::as_str)));
        Self { content, ..self.share() }
    }

    /// Its version, if its store has versions. A store that keeps them reads it by this text.
    pub fn version(&self) -> Option<String> {
        let number = self.metadata.sequence.map(|sequence| sequence.number.to_string());
        number.or_else(|| self.metadata.version.as_ref().map(Version::to_string))
    }

    /// The sorted paths of all items below a folder, from that folder. Reading one may find no item.
    pub fn members(&self) -> &[String] {
        self.listing.as_ref().map(|listing| listing.members.as_slice()).unwrap_or_default()
    }

    /// How many requests one read of it is charged for.
    pub(super) fn requests(&self) -> usize {
        self.listing.as_ref().map_or(1, |listing| listing.requests)
    }

    /// The memory that it holds.
    pub fn footprint(&self) -> usize {
        let members: usize = self.members().iter().map(|member| key_footprint(member)).sum();
        self.content.footprint() + members
    }

    /// What status should say about the path that led here.
    pub fn path_warning(&self, path: &str) -> Option<String> {
        match &self.metadata.matched {
            PathMatch::Exact => None,
            PathMatch::OtherCase => Some(format!("{path} matches a title in another case")),
            PathMatch::Ambiguous(namesakes) => Some(format!("{namesakes}, and the oldest is read")),
        }
    }

    /// The namesakes among which the path had to choose, if it did.
    pub fn ambiguity(&self) -> Option<&str> {
        match &self.metadata.matched {
            PathMatch::Ambiguous(namesakes) => Some(namesakes),
            PathMatch::Exact | PathMatch::OtherCase => None,
        }
    }

    /// Whether Secrets made from it are to keep the data that they have.
    pub fn is_frozen(&self) -> bool {
        self.metadata.frozen
    }
}

#[cfg(test)]
mod tests {
    use lanyard_stores::Value;

    use super::*;
    use crate::data::SIZE_LIMIT;
    use crate::data::tests::data;

    fn shape(fields: Fields, blanks: BlankFields) -> DataWithWarnings {
        let item = lanyard_stores::Item { raw: None, fields, metadata: Metadata::default() };
        Arc::unwrap_or_clone(Item::shape(item, blanks).content)
    }

    #[test]
    fn a_selection_keeps_the_version() {
        let item = Item::of(data(&[("a", "1"), ("b", "2")]), "7".to_owned());
        let selection = item.with_only(&Keys::named([&"a".to_owned()]));
        assert_eq!(selection.content.data, data(&[("a", "1")]));
        assert_eq!((selection.version(), Item::default().version()), (Some("7".to_owned()), None));
    }

    #[test]
    fn among_unique_names_a_valid_key_wins_and_an_empty_value_stays() {
        let fields =
            [("a b", "before"), ("a-b", "exact"), ("a:b", "after"), ("e", ""), ("..", "x")];
        let content = shape(Fields::Unique(data(&fields)), BlankFields::Skip);
        assert_eq!(content.data, data(&[("a-b", "exact"), ("e", "")]));
        assert_eq!(
            content.warnings,
            [
                r#"".." is skipped because it gives no valid key (`keys` can rename it)"#,
                "several entries give the key a-b"
            ]
        );
    }

    #[test]
    fn collisions_in_a_form_are_settled_on_the_final_key() {
        let entries = [
            ("f.txt", Some("second file")),
            ("f.txt", Some("first file")),
            ("site", Some("file")),
            ("site", Some("later")),
            ("x y", Some("earlier")),
            ("x:y", Some("last")),
            ("empty", Some("url")),
            ("a-b", Some("url")),
            ("site", Some("primary")),
            ("a b", Some("first field")),
            ("a:b", Some("last field")),
            ("empty", None),
            ("absent", None),
        ];
        let entries = entries.map(|(label, value)| (label.to_owned(), value.map(Value::from)));
        let form = || Fields::Ranked(entries.to_vec());
        let common =
            [("a-b", "last field"), ("site", "primary"), ("x-y", "last"), ("f.txt", "first file")];

        let skipping = shape(form(), BlankFields::Skip);
        assert_eq!(skipping.data, data(&[&common[..], &[("empty", "url")]].concat()));
        assert_eq!(skipping.skipped_empty, ["absent".to_owned(), "empty".to_owned()].into());
        assert_eq!(skipping.warnings.len(), 4, "{:?}", skipping.warnings);
        let keeping = shape(form(), BlankFields::KeepAsEmpty);
        assert_eq!(keeping.data, data(&[&common[..], &[("empty", ""), ("absent", "")]].concat()));
    }

    #[test]
    fn a_value_that_fits_no_secret_is_not_kept() {
        let fields = [("huge".to_owned(), Value::from(vec![0; SIZE_LIMIT + 1]))];
        let content = shape(Fields::Unique(fields.into()), BlankFields::Skip);
        assert_eq!(content.data["huge"], Value::OVERSIZE);
    }
}
