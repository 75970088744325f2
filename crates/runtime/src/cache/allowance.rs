//! How much of a cache one namespace's objects may take. No I/O.
//!
//! Large and small objects draw on separate allowances, so that a namespace that is full of large
//! ones can still use ordinary ones.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Key;

/// An object that weighs more than this is large.
const LARGE_KIB: usize = 16;

/// What a decoded mapping, and any other value, takes beyond its text. Both are estimates.
const MAPPING_BYTES: usize = 128;
const VALUE_BYTES: usize = 32;

/// Which allowance an object draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Size {
    Small,
    Large,
}

impl Size {
    fn of(weight: usize) -> Self {
        if weight > LARGE_KIB << 10 { Self::Large } else { Self::Small }
    }

    fn mebibytes(self) -> usize {
        match self {
            Self::Small => 128,
            Self::Large => 48,
        }
    }

    /// The limit in words. It names no current use, so a status that quotes it stays the same.
    pub fn limit(self) -> String {
        let bound = match self {
            Self::Small => "up to",
            Self::Large => "over",
        };
        format!("{} MiB for objects of {bound} {LARGE_KIB} KiB", self.mebibytes())
    }
}

/// The objects of one kind that are kept whole.
#[derive(Default)]
pub(super) struct Allowance {
    weights: BTreeMap<Key, usize>,
    used: BTreeMap<(String, Size), usize>,
}

impl Allowance {
    /// Counts the object in place of its last version, or says which allowance has no room for it.
    pub fn admit(&mut self, key: &Key, weight: usize) -> Result<(), Size> {
        self.release(key);
        let size = Size::of(weight);
        let account = (key.namespace.clone(), size);
        let used = self.used.get(&account).copied().unwrap_or_default() + weight;
        if used > size.mebibytes() << 20 {
            return Err(size);
        }
        self.used.insert(account, used);
        self.weights.insert(key.clone(), weight);
        Ok(())
    }

    pub fn release(&mut self, key: &Key) {
        let Some(weight) = self.weights.remove(key) else { return };
        let account = (key.namespace.clone(), Size::of(weight));
        let left = self.used.remove(&account).unwrap_or_default().saturating_sub(weight);
        if left > 0 {
            self.used.insert(account, left);
        }
    }
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(borrow, rename = "managedFields")]
    managed_fields: &'a RawValue,
}

/// About how many bytes an object takes once it is decoded, without the managed fields that no
/// cache keeps.
pub(super) fn weigh(json: &[u8]) -> usize {
    let dropped = serde_json::from_slice::<Object>(json)
        .map_or(0, |object| weigh_all(object.metadata.managed_fields.get().as_bytes()));
    weigh_all(json).saturating_sub(dropped)
}

/// Marks within a text count too, which errs on the safe side.
fn weigh_all(json: &[u8]) -> usize {
    let weights = json.iter().map(|byte| match byte {
        b'{' => MAPPING_BYTES,
        b',' => VALUE_BYTES,
        _ => 1,
    });
    weights.sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(allowance: &mut Allowance, namespace: &str, count: usize, weight: usize) -> usize {
        let keys = (0..count).map(|number| Key::new(namespace, format!("{weight}-{number}")));
        keys.filter(|key| allowance.admit(key, weight).is_ok()).count()
    }

    #[test]
    fn large_objects_crowd_out_neither_small_ones_nor_another_namespace() {
        let mut allowance = Allowance::default();
        assert_eq!(admitted(&mut allowance, "a", 700, 1 << 20), 48);
        assert_eq!(admitted(&mut allowance, "a", 10_000, 12 << 10), 10_000);
        assert_eq!(admitted(&mut allowance, "b", 700, 1 << 20), 48);
        assert_eq!(admitted(&mut allowance, "c", 10_000, 16 << 10), 8192);
    }

    #[test]
    fn an_edit_counts_once_and_a_deletion_makes_room() {
        let mut allowance = Allowance::default();
        let (one, two) = (Key::new("a", "one"), Key::new("a", "two"));
        assert_eq!(allowance.admit(&one, 48 << 20), Ok(()));
        assert_eq!(allowance.admit(&one, 48 << 20), Ok(()));
        assert_eq!(allowance.admit(&two, 1 << 20), Err(Size::Large));
        allowance.release(&one);
        assert!(allowance.used.is_empty() && allowance.weights.is_empty());
        assert_eq!(allowance.admit(&two, 1 << 20), Ok(()));
    }

    #[test]
    fn values_weigh_more_than_their_text_and_managed_fields_nothing() {
        assert_eq!(weigh(b"[{},{}]"), 4 + 2 * MAPPING_BYTES + VALUE_BYTES);
        assert_eq!(
            weigh(br#"{"metadata":{"managedFields":[{},{},{}]}}"#),
            weigh(br#"{"metadata":{"managedFields":[]}}"#)
        );
    }
}
