//! From an item as its store holds it to the keys that a Secret can have. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::{Problem, Reason};
use lanyard_stores::{Fields, Listing, Metadata, PathMatch, Value, Version};
use serde_json::value::RawValue;

use crate::data::{Data, DataWithWarnings, LazyDigest, is_key, key_footprint, key_for};
use crate::engine::budget::Charge;

/// The key of a value that has no name in its store.
const VALUE_KEY: &str = "value";

/// An item whose names have been made into a Secret's keys, or else a folder.
#[derive(Debug, Default)]
pub struct Item {
    /// Shared by all who want the same keys, in any namespace.
    pub content: Arc<DataWithWarnings>,
    pub naming: Naming,
    pub metadata: Metadata,
    /// Only for a folder, which has no content.
    pub listing: Option<Arc<Listing>>,
    /// Of `content.data`.
    pub digest: LazyDigest,
    /// A namespace pays for as long as any of its objects holds the item.
    pub charge: Option<Charge>,
}

/// Where an item's keys come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Own,
    /// The store keeps one value with no name, which is under [`VALUE_KEY`].
    Unnamed,
}

/// How an item is made into keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueForm {
    AsStored,
    /// Its one value is a JSON object, whose members are the keys.
    JsonObject,
}

/// Which of an item's values somebody wants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Keys {
    All,
    /// By the names that a spec selects them with.
    Only(Arc<[String]>),
    /// Among the members of the JSON object that is the item's one value.
    Members(Box<Keys>),
}

impl Keys {
    /// All the keys, if there are no `names`.
    pub fn named<'a>(names: impl IntoIterator<Item = &'a String>) -> Self {
        let names = Arc::<[String]>::from_iter(names.into_iter().cloned());
        if names.is_empty() { Self::All } else { Self::Only(names) }
    }

    /// The same keys, of an item that is taken in this `form`.
    pub fn of(self, form: ValueForm) -> Self {
        match form {
            ValueForm::AsStored => self,
            ValueForm::JsonObject => Self::Members(Box::new(self)),
        }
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
        let (mut content, mut naming) = (DataWithWarnings::default(), Naming::Own);
        match item.fields {
            Fields::Single(value) => {
                content.add(VALUE_KEY, value);
                naming = Naming::Unnamed;
            }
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
        Self {
            content: Arc::new(content.bounded()),
            naming,
            metadata: item.metadata,
            ..Self::default()
        }
    }

    /// The same content, which nobody has paid for yet.
    pub fn share(&self) -> Self {
        Self {
            content: self.content.clone(),
            naming: self.naming,
            metadata: self.metadata.clone(),
            listing: self.listing.clone(),
            digest: LazyDigest::default(),
            charge: None,
        }
    }

    /// What is needed to select `keys`.
    pub fn with_only(&self, keys: &Keys) -> Result<Self, Problem> {
        match keys {
            Keys::All => Ok(self.share()),
            Keys::Only(names) => {
                let content = Arc::new(self.content.keeping(names.iter().map(String::as_str)));
                Ok(Self { content, ..self.share() })
            }
            Keys::Members(keys) => self.extracted()?.with_only(keys),
        }
    }

    /// As with Vault, a string gives its text, and any other member its JSON as it is written.
    fn extracted(&self) -> Result<Self, Problem> {
        if self.naming == Naming::Own {
            let cause = "extract is for a cloud's single value, and this item has keys of its own";
            return Err(Problem::new(Reason::InvalidSpec, cause).fix("remove extract"));
        }
        let json = self.content.select(VALUE_KEY)?.expose();
        // The parser's own message may quote the value.
        let members: BTreeMap<String, &RawValue> = serde_json::from_slice(json).map_err(|_| {
            Problem::new(Reason::InvalidData, "its value is not a JSON object, which extract needs")
                .fix("correct the value in the store, or remove extract to get it whole as the key value")
        })?;
        let fields = members.into_iter().map(|(name, member)| {
            let text = serde_json::from_str::<String>(member.get());
            (name, Value::from(text.unwrap_or_else(|_| member.get().to_owned())))
        });
        let (fields, metadata) = (Fields::Unique(fields.collect()), self.metadata.clone());
        Ok(Self::shape(lanyard_stores::Item { raw: None, fields, metadata }, BlankFields::Skip))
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

    /// What status should say about the item at `path`, or about how the path led here.
    pub fn path_warning(&self, path: &str) -> Option<String> {
        match &self.metadata.matched {
            PathMatch::Exact => {
                self.metadata.warning.as_ref().map(|warning| format!("{path}: {warning}"))
            }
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
        let selection = item.with_only(&Keys::named([&"a".to_owned()])).unwrap();
        assert_eq!(selection.content.data, data(&[("a", "1")]));
        assert_eq!((selection.version(), Item::default().version()), (Some("7".to_owned()), None));
    }

    #[test]
    fn extract_makes_keys_of_an_objects_members_and_quotes_no_other_value() {
        let extract = |fields| {
            let item = lanyard_stores::Item { raw: None, fields, metadata: Metadata::default() };
            Item::shape(item, BlankFields::Skip).with_only(&Keys::All.of(ValueForm::JsonObject))
        };
        let json = r#"{"user": "a\n", "port": 1.50, "more": {"b": null}, "a b": ""}"#;
        let expected = [("user", "a\n"), ("port", "1.50"), ("more", r#"{"b": null}"#), ("a-b", "")];
        assert_eq!(extract(Fields::Single(json.into())).unwrap().content.data, data(&expected));

        for other in ["hunter2", r#""hunter2""#, r#"["hunter2"]"#, r#"{"a": hunter2}"#, ""] {
            let problem = extract(Fields::Single(other.into())).unwrap_err();
            assert_eq!(problem.reason, Reason::InvalidData, "{other}");
            assert!(!problem.to_string().contains("hunter2"), "{problem}");
        }
        let with_keys = Fields::Unique(data(&[("value", "{}")]));
        assert_eq!(extract(with_keys).unwrap_err().reason, Reason::InvalidSpec);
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
