//! The keys that a request takes from its items, without a copy of them. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::digest::Digest;

use super::sources::Item;
use crate::data::{self, Data, Value};

/// What an entry costs a template's process beyond its key and value, as far as limits go.
const ENTRY_SIZE: usize = 32;

/// Several items, seen as one map in which a later item wins a key. Clones share everything, so a
/// template job that waits with one holds no data of its own.
#[derive(Clone, Debug)]
pub struct MergedItems {
    parts: Arc<[Part]>,
}

/// What is taken from one item.
#[derive(Debug)]
pub enum Part {
    Whole(Arc<Item>),
    /// Some of its values, under their names in the Secret.
    Selected(Data),
}

impl MergedItems {
    pub fn new(parts: Vec<Part>) -> Self {
        Self { parts: parts.into() }
    }

    /// Changes whenever the data does. A whole item's share is computed once for all who read it.
    pub fn digest(&self) -> Digest {
        Digest::of_parts(self.parts.iter().map(|part| match part {
            Part::Whole(item) => item.digest.of(&item.content.data),
            Part::Selected(values) => data::digest(values),
        }))
    }

    /// The bytes that count towards the limit on a template's input: keys too, and something for
    /// each entry. This merges, so call it only when the digest has changed.
    pub fn size(&self) -> usize {
        let size =
            |(key, value): (&str, &Value)| value.size().saturating_add(key.len() + ENTRY_SIZE);
        self.entries().into_iter().map(size).fold(0, usize::saturating_add)
    }

    /// The merged map. It is built on each call, so do not keep it while waiting.
    pub fn entries(&self) -> BTreeMap<&str, &Value> {
        let entries = self.parts.iter().flat_map(Part::data);
        entries.map(|(key, value)| (key.as_str(), value)).collect()
    }
}

impl From<Data> for MergedItems {
    fn from(data: Data) -> Self {
        Self::new(vec![Part::Selected(data)])
    }
}

impl Part {
    fn data(&self) -> &Data {
        match self {
            Self::Whole(item) => &item.content.data,
            Self::Selected(values) => values,
        }
    }
}
