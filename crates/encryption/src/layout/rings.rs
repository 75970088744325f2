//! Rings and layouts, and how they are compared and combined.

use std::collections::{BTreeMap, BTreeSet};

use crate::file::Configuration;
use crate::key::{Key, Kms, KmsVersion, Label};
use crate::resource::{Resource, Selector};

static PLAINTEXT: Ring = Ring { writer: Key::Identity, others: BTreeMap::new() };

/// The keys of one resource. The order of its readers means nothing, so it is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ring {
    writer: Key,
    others: BTreeMap<Label, Key>,
}

/// The ring of every resource. Two files mean the same if their layouts are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout(BTreeMap<Selector, Ring>);

impl Ring {
    /// Of several keys with one label, the first is kept.
    pub fn new<'a>(writer: &Key, readers: impl IntoIterator<Item = &'a Key>) -> Self {
        let mut others = BTreeMap::new();
        for reader in readers.into_iter().filter(|reader| reader.label() != writer.label()) {
            others.entry(reader.label()).or_insert_with(|| reader.clone());
        }
        Self { writer: writer.clone(), others }
    }

    /// The key that writes.
    pub fn writer(&self) -> &Key {
        &self.writer
    }

    /// Every key that reads: the writer first and, by custom, `identity` last.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        std::iter::once(&self.writer).chain(self.others.values().rev())
    }

    /// Whether it has any key but `identity`.
    pub fn has_keys(&self) -> bool {
        self.keys().any(|key| *key != Key::Identity)
    }

    /// Whether values with this label can be read.
    pub fn reads(&self, label: &Label) -> bool {
        self.writer.label() == *label || self.others.contains_key(label)
    }
}

impl Layout {
    /// Gives each selector the ring that `ring` returns for it.
    pub fn build(
        selectors: impl IntoIterator<Item = Selector>,
        mut ring: impl FnMut(&Selector) -> Ring,
    ) -> Self {
        let mut layout = Self::default();
        // Wide ones first, so that a ring that repeats the one it would inherit is left out.
        for selector in BTreeSet::from_iter(selectors).into_iter().rev() {
            let ring = ring(&selector);
            if ring != *layout.ring(&selector) {
                layout.0.insert(selector, ring);
            }
        }
        layout
    }

    /// The ring of the narrowest selector that applies. Wider ones add nothing to it.
    pub fn ring(&self, selector: &Selector) -> &Ring {
        let mut levels = std::iter::successors(Some(selector.clone()), Selector::wider);
        levels.find_map(|level| self.0.get(&level)).unwrap_or(&PLAINTEXT)
    }

    /// The ring of one resource.
    pub fn ring_of(&self, resource: &Resource) -> &Ring {
        self.ring(&Selector::Exact(resource.clone()))
    }

    /// The selectors that make a difference, narrow ones first.
    pub fn rings(&self) -> impl Iterator<Item = (&Selector, &Ring)> {
        self.0.iter()
    }

    /// Selectors that divide the resources into classes which each of `layouts` treats alike.
    pub fn classes<'a>(layouts: impl IntoIterator<Item = &'a Self>) -> BTreeSet<Selector> {
        layouts.into_iter().flat_map(|layout| layout.0.keys().cloned()).collect()
    }

    /// Every key of every ring.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.0.values().flat_map(Ring::keys)
    }

    /// Every KMS provider of every ring.
    pub fn plugins(&self) -> impl Iterator<Item = &Kms> {
        self.keys().filter_map(|key| if let Key::Kms(kms) = key { Some(kms) } else { None })
    }

    /// The KMS providers that write, and that name the version of their key.
    pub fn remote_writers(&self) -> BTreeSet<Label> {
        let writers = self.0.values().map(|ring| ring.writer.label());
        writers.filter(|label| matches!(label, Label::Kms(KmsVersion::V2, _))).collect()
    }

    /// The same writers, and no other reader.
    pub fn writers(&self) -> Self {
        Self::build(Self::classes([self]), |class| Ring::new(self.ring(class).writer(), []))
    }

    /// These writers, with every reader of this layout and of `others`.
    ///
    /// A KMS provider is defined once for a whole file, so its first definition stands.
    pub fn reading_all_of<'a>(&'a self, others: impl IntoIterator<Item = &'a Self>) -> Self {
        let all: Vec<_> = std::iter::once(self).chain(others).collect();
        let defined = |key: &'a Key| {
            let same = |other: &&Key| matches!(key, Key::Kms(_)) && other.label() == key.label();
            all.iter().flat_map(|layout| layout.keys()).find(same).unwrap_or(key)
        };
        Self::build(Self::classes(all.iter().copied()), |class| {
            let readers = all.iter().flat_map(|layout| layout.ring(class).keys());
            Ring::new(self.ring(class).writer(), readers.map(defined))
        })
    }

    /// The readers that this layout has and `other` lacks, by class.
    pub fn beyond(&self, other: &Self) -> Vec<(Selector, Label)> {
        let extra = |class: Selector| {
            let labels = self.ring(&class).keys().map(Key::label);
            let extra = labels.filter(|label| !other.ring(&class).reads(label));
            extra.map(|label| (class.clone(), label)).collect::<Vec<_>>()
        };
        Self::classes([self, other]).into_iter().flat_map(extra).collect()
    }

    /// The labels that stand for one key here and for another in `other`.
    pub fn clashes(&self, other: &Self) -> BTreeSet<Label> {
        let mut labels = BTreeSet::new();
        for class in Self::classes([self, other]) {
            // A KMS provider's name holds for the whole file.
            let plugins = other.keys().filter(|key| matches!(key, Key::Kms(_)));
            for theirs in other.ring(&class).keys().chain(plugins) {
                let ours = self.ring(&class).keys();
                labels.extend(ours.filter(|key| key.clashes_with(theirs)).map(Key::label));
            }
        }
        labels
    }
}

impl From<&Configuration> for Layout {
    fn from(file: &Configuration) -> Self {
        let entries = file.entries();
        Self::build(entries.iter().flat_map(|entry| entry.selectors.clone()), |selector| {
            let joined = entries.iter().filter(|entry| entry.selectors.contains(selector));
            let mut keys = joined.flat_map(|entry| &entry.keys);
            Ring::new(keys.next().unwrap_or(&Key::Identity), keys)
        })
    }
}
