//! The keys that a request takes from its items, without a copy of them. No I/O.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use lanyard_runtime::digest::Digest;

use super::sources::Item;
use crate::data::{self, Data, Value};

/// What an entry costs a template's process beyond its key and value, as far as limits go.
const ENTRY_SIZE: usize = 32;

/// Several items, seen as one map in which a later item wins a key. Clones share everything, so a
/// template job that waits with one holds no data of its own.
#[derive(Clone, Debug)]
pub struct MergedItems(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    parts: Vec<Part>,
    digest: OnceLock<Digest>,
    size: OnceLock<usize>,
}

/// What is taken from one item.
#[derive(Debug)]
pub enum Part {
    Whole(Arc<Item>),
    /// Some of its values, under the names by which they are asked for.
    Selected(Data),
}

impl MergedItems {
    pub fn new(parts: Vec<Part>) -> Self {
        Self(Arc::new(Shared { parts, digest: OnceLock::new(), size: OnceLock::new() }))
    }

    /// Changes whenever the data does. A whole item's share is computed once for all who read it.
    pub fn digest(&self) -> Digest {
        *self.0.digest.get_or_init(|| Digest::of_parts(self.0.parts.iter().map(Part::digest)))
    }

    /// The bytes that count towards the limit on a template's input: keys too, and something for
    /// each entry.
    pub fn size(&self) -> usize {
        let size =
            |(key, value): (&str, &Value)| value.size().saturating_add(key.len() + ENTRY_SIZE);
        let sum = || self.entries().into_iter().map(size).fold(0, usize::saturating_add);
        *self.0.size.get_or_init(sum)
    }

    /// The merged map. It is built on each call, so do not keep it while waiting.
    pub fn entries(&self) -> BTreeMap<&str, &Value> {
        let mut entries = BTreeMap::new();
        entries.extend(self.unmerged());
        entries
    }

    /// A map of its own, which shares the values.
    pub fn to_data(&self) -> Data {
        self.entries().into_iter().map(|(key, value)| (key.to_owned(), value.clone())).collect()
    }

    /// The most memory that [`MergedItems::to_data`] takes.
    pub fn key_footprint(&self) -> usize {
        self.unmerged().map(|(key, _)| data::key_footprint(key)).sum()
    }

    /// Each key whose value a later item replaces with another.
    pub fn overridden_keys(&self) -> impl Iterator<Item = &str> {
        let mut seen = HashMap::new();
        let entries = (self.0.parts.len() > 1).then(|| self.unmerged()).into_iter().flatten();
        entries.filter_map(move |(key, value)| {
            seen.insert(key, value).is_some_and(|earlier| earlier != value).then_some(key)
        })
    }

    fn unmerged(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.parts.iter().flat_map(Part::data).map(|(key, value)| (key.as_str(), value))
    }
}

impl From<Data> for MergedItems {
    fn from(data: Data) -> Self {
        Self::new(vec![Part::Selected(data)])
    }
}

impl Part {
    fn digest(&self) -> Digest {
        match self {
            Self::Whole(item) => item.digest.of(&item.content.data),
            Self::Selected(values) => data::digest(values),
        }
    }

    fn data(&self) -> &Data {
        match self {
            Self::Whole(item) => &item.content.data,
            Self::Selected(values) => values,
        }
    }
}
