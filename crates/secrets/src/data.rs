//! Secret data in memory, and the keys it goes under.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason};
use lanyard_stores::ITEM_LIMIT;
pub use lanyard_stores::Value;

const KEY_LIMIT: usize = 253;

/// The most data that a Secret holds.
pub const SIZE_LIMIT: usize = lanyard_stores::VALUE_LIMIT;

/// The memory that a key takes beyond its text: its allocation, and its share of a half-full node.
const KEY_OVERHEAD: usize = 96;

/// The memory that a value takes beyond its bytes, in its two allocations.
const VALUE_OVERHEAD: usize = 80;

/// The keys and values of an item or a Secret.
pub type Data = BTreeMap<String, Value>;

/// The bytes that count towards a Secret's limit.
pub fn size(data: &Data) -> usize {
    data.values().map(Value::size).fold(0, usize::saturating_add)
}

/// For comparing data in memory.
pub fn digest(data: &Data) -> Digest {
    Digest::of_parts(data.iter().flat_map(|(key, value)| [key.as_bytes(), value.expose()]))
}

/// The memory that an entry under `key` holds, if its value is shared with another.
pub fn key_footprint(key: &str) -> usize {
    KEY_OVERHEAD + key.len()
}

/// The memory that `data` holds, if it shares no value.
pub fn footprint(data: &Data) -> usize {
    data.iter().map(|(key, value)| key_footprint(key) + VALUE_OVERHEAD + value.expose().len()).sum()
}

/// The [`digest`] of data that no longer changes, computed when it is first needed.
#[derive(Clone, Debug, Default)]
pub struct LazyDigest(OnceLock<Digest>);

impl LazyDigest {
    /// `data` must be the same on every call.
    pub fn of(&self, data: &Data) -> Digest {
        *self.0.get_or_init(|| digest(data))
    }
}

/// It says nothing that the data beside it does not.
impl PartialEq for LazyDigest {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The keys, for a message.
pub fn listed(data: &Data) -> String {
    format!("[{}]", data.keys().map(String::as_str).collect::<Vec<_>>().join(", "))
}

/// The value for `label`, which may be spelled as in the store or as a key.
pub fn select<'a>(data: &'a Data, label: &str) -> Result<&'a Value, Problem> {
    let found = key_for(label).and_then(|key| data.get(&key));
    if found == Some(&Value::OVERSIZE) {
        let message = format!(
            "the value of {label:?} is over the limit of 1 MiB, or its item over that of 2 MiB"
        );
        return Err(Problem::new(Reason::LimitExceeded, message));
    }
    found.ok_or_else(|| {
        Problem::new(Reason::KeyNotFound, format!("there is no key {label:?}"))
            .fix(format!("the keys are {}", listed(data)))
    })
}

/// Whether the API server accepts `key` in a Secret.
pub fn is_key(key: &str) -> bool {
    (1..=KEY_LIMIT).contains(&key.len())
        && key.chars().all(is_key_char)
        && key != "."
        && !key.starts_with("..")
}

/// The Secret key for a store's label: other characters go from both ends, and each run of them
/// inside becomes one `-`. Case is kept.
pub fn key_for(label: &str) -> Option<String> {
    let runs: Vec<_> = label.split(|c| !is_key_char(c)).filter(|run| !run.is_empty()).collect();
    let mut key = runs.join("-");
    key.truncate(KEY_LIMIT);
    Some(key).filter(|key| is_key(key))
}

fn is_key_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// Data, with warnings about what could not be carried over as it was. Warnings name keys, never values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DataWithWarnings {
    pub data: Data,
    pub warnings: Vec<String>,
    /// The keys of empty values that were left out of `data`.
    pub skipped_empty: BTreeSet<String>,
    /// The values whose names in the store are no valid keys, under those names.
    pub own_names: Data,
}

impl DataWithWarnings {
    /// Adds a value under the key for `label`. One that cannot have a key can only be selected.
    pub fn add(&mut self, label: &str, value: Value) {
        if !is_key(label) {
            self.own_names.insert(label.to_owned(), value.clone());
        }
        match key_for(label) {
            Some(key) => self.insert(key, value),
            None => self.warn(format!("{label:?} is skipped because it gives no valid key")),
        }
    }

    /// Adds a value, replacing any earlier one under `key`.
    pub fn insert(&mut self, key: String, value: Value) {
        if self.data.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            self.warn(format!("several entries give the key {key}"));
        }
    }

    /// The memory that this holds, which is what an item is charged. A value that has both a name
    /// and a key counts twice.
    pub fn footprint(&self) -> usize {
        let texts = self.skipped_empty.iter().chain(&self.warnings).map(|text| key_footprint(text));
        footprint(&self.data) + footprint(&self.own_names) + texts.sum::<usize>()
    }

    /// Keeps only the values that selecting `labels` can lead to.
    pub fn keeping<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let labels = BTreeSet::from_iter(labels);
        let keys = BTreeSet::from_iter(labels.iter().copied().filter_map(key_for));
        let mut kept = self.clone();
        kept.data.retain(|key, _| keys.contains(key));
        kept.own_names.retain(|name, _| labels.contains(name.as_str()));
        kept
    }

    /// Lets go of the largest values, until the rest is within the limits.
    pub fn bounded(mut self) -> Self {
        let mut values: Vec<_> = self.data.values_mut().collect();
        values.sort_by_key(|value| value.size());
        let mut total = 0_usize;
        for value in values {
            total = total.saturating_add(value.size());
            if value.size() > SIZE_LIMIT || total > ITEM_LIMIT {
                *value = Value::OVERSIZE;
            }
        }
        self
    }

    /// Adds a warning, unless it is a repeat or status would become too long.
    pub fn warn(&mut self, warning: String) {
        const WARNING_LIMIT: usize = 8;
        if self.warnings.len() < WARNING_LIMIT && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub fn data(pairs: &[(&str, &str)]) -> Data {
        pairs.iter().map(|&(key, value)| (key.to_owned(), value.into())).collect()
    }

    pub fn seeded() -> ProptestConfig {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        }
    }

    #[test]
    fn labels_become_keys() {
        let cases = [
            ("API Key", Some("API-Key")),
            ("a - b", Some("a---b")),
            ("a  b:c", Some("a-b-c")),
            ("  lead/trail!! ", Some("lead-trail")),
            ("pässwörd", Some("p-ssw-rd")),
            ("éa", Some("a")),
            (".dockerconfigjson", Some(".dockerconfigjson")),
            (&"k".repeat(300), Some(&*"k".repeat(253))),
            ("ключ", None),
            ("", None),
            (".", None),
            ("..x", None),
        ];
        for (label, key) in cases {
            assert_eq!(key_for(label).as_deref(), key, "{label:?}");
        }
    }

    #[test]
    fn skips_and_collisions_are_reported_own_names() {
        let mut content = DataWithWarnings::default();
        content.add("..x", "one".into());
        content.add("a b", "two".into());
        content.add("a:b", "three".into());
        assert_eq!(content.data, data(&[("a-b", "three")]));
        assert_eq!(
            content.warnings,
            [
                r#""..x" is skipped because it gives no valid key"#,
                "several entries give the key a-b"
            ]
        );
        assert!(!format!("{content:?}").contains("three"));
    }

    #[test]
    fn an_items_small_values_stay_usable_beside_large_ones() {
        let sized = |key: &str, size| (key.to_owned(), Value::from(vec![0; size]));
        let data = [
            sized("small", 1),
            sized("a", SIZE_LIMIT),
            sized("b", SIZE_LIMIT),
            sized("huge", SIZE_LIMIT + 1),
        ]
        .into();
        let DataWithWarnings { data, .. } =
            DataWithWarnings { data, ..Default::default() }.bounded();
        let sizes = ["small", "a", "b", "huge"]
            .map(|key| select(&data, key).map(Value::size).map_err(|problem| problem.reason));
        assert_eq!(
            sizes,
            [Ok(1), Ok(SIZE_LIMIT), Err(Reason::LimitExceeded), Err(Reason::LimitExceeded)]
        );
        assert_eq!(size(&data), usize::MAX);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_key_is_its_own_key(label in "[a-c. /é_-]{0,8}") {
            if let Some(key) = key_for(&label) {
                prop_assert_eq!(key_for(&key), Some(key));
            }
        }
    }
}
