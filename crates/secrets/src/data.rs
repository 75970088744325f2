//! Secret data in memory, and the keys it goes under.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Problem, Reason, text};
use lanyard_stores::ITEM_LIMIT;
pub use lanyard_stores::Value;

const KEY_LIMIT: usize = 253;

/// The longest name by which a value can be selected, if that is no valid key.
pub const NAME_LIMIT: usize = 1024;

/// The most warnings that a status shows.
pub const WARNING_LIMIT: usize = 8;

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
    data.iter().map(|(key, value)| key_footprint(key) + value_footprint(value)).sum()
}

fn value_footprint(value: &Value) -> usize {
    VALUE_OVERHEAD + value.expose().len()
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
    list(data.keys())
}

/// As many of `names` as a status has room for.
fn list<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    const ROOM: usize = 768;
    let mut text = String::new();
    while text.len() < ROOM
        && let Some(name) = names.next()
    {
        text.extend([if text.is_empty() { "" } else { ", " }, name]);
    }
    format!("[{text}{}]", if names.next().is_some() { ", ..." } else { "" })
}

/// The value for `label`, which may be spelled as in the store or as a key.
pub fn select<'a>(data: &'a Data, label: &str) -> Result<&'a Value, Problem> {
    let found = data.get(label).or_else(|| data.get(&key_selected_by(label)?));
    usable(found, label, || listed(data))
}

/// In another script, two names can leave the same digits for a key. Such a label therefore selects
/// only the value that has it as its own name.
fn key_selected_by(label: &str) -> Option<String> {
    key_for(label).filter(|_| !label.chars().any(|c| !c.is_ascii() && c.is_alphanumeric()))
}

fn usable<'a>(
    found: Option<&'a Value>,
    label: &str,
    known: impl FnOnce() -> String,
) -> Result<&'a Value, Problem> {
    if found == Some(&Value::OVERSIZE) {
        let message = format!(
            "the value of {label:?} is over the limit of 1 MiB, or its item over that of 2 MiB"
        );
        return Err(Problem::new(Reason::LimitExceeded, message));
    }
    found.ok_or_else(|| {
        Problem::new(Reason::KeyNotFound, format!("there is no key {label:?}"))
            .fix(format!("the keys are {}", known()))
    })
}

/// The warning for a key that several entries with different values give.
pub fn shared_key_warning(key: &str) -> String {
    format!("several entries give the key {key}")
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
    /// The keys that several names with different values gave.
    pub shared_keys: BTreeSet<String>,
    /// What there was before [`DataWithWarnings::keeping`], if that left something out.
    pub whole: Option<Box<Outline>>,
}

/// What status says about an item, of which only some values are kept.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    key_count: usize,
    has_values: bool,
    names: String,
}

impl DataWithWarnings {
    /// Adds a value under the key for `label`, replacing any earlier one. One that cannot have a key
    /// can only be selected.
    pub fn add(&mut self, label: &str, value: Value) {
        if !is_key(label) && label.len() <= NAME_LIMIT {
            self.own_names.insert(label.to_owned(), value.clone());
        }
        let Some(key) = key_for(label) else {
            let label = text::clip(label, KEY_LIMIT);
            return self.warn(format!(
                "{label:?} is skipped because it gives no valid key (`keys` can rename it)"
            ));
        };
        if self.data.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            self.warn(shared_key_warning(&key));
            self.shared_keys.insert(key);
        }
    }

    /// The value that has `label` as its own name, or else the one under its key.
    pub fn select(&self, label: &str) -> Result<&Value, Problem> {
        let found = self.own_names.get(label).or_else(|| self.data.get(&key_selected_by(label)?));
        usable(found, label, || match &self.whole {
            Some(whole) => whole.names.clone(),
            None => self.names(),
        })
    }

    /// What status should say if `label` selects one of several values.
    pub fn selection_warning(&self, label: &str) -> Option<String> {
        let key = key_selected_by(label).filter(|_| !self.own_names.contains_key(label))?;
        self.shared_keys.contains(&key).then(|| shared_key_warning(&key))
    }

    /// How many keys the whole item has.
    pub fn key_count(&self) -> usize {
        self.whole.as_ref().map_or(self.data.len(), |whole| whole.key_count)
    }

    /// Whether the whole item has anything to select.
    pub fn has_values(&self) -> bool {
        let has_own = !(self.data.is_empty() && self.own_names.is_empty());
        self.whole.as_ref().map_or(has_own, |whole| whole.has_values)
    }

    /// The memory that this holds, which is what an item is charged.
    pub fn footprint(&self) -> usize {
        let named = self.own_names.iter().map(|(name, value)| {
            let keyed = key_for(name).and_then(|key| self.data.get(&key));
            let is_counted =
                keyed.is_some_and(|keyed| std::ptr::eq(keyed.expose(), value.expose()));
            key_footprint(name) + if is_counted { 0 } else { value_footprint(value) }
        });
        let texts = self.skipped_empty.iter().chain(&self.shared_keys).chain(&self.warnings);
        let texts = texts.chain(self.whole.iter().map(|whole| &whole.names));
        footprint(&self.data) + named.chain(texts.map(|text| key_footprint(text))).sum::<usize>()
    }

    /// Only what selecting `labels` needs. The work does not grow with the rest.
    pub fn keeping<'a>(&self, labels: impl IntoIterator<Item = &'a str>) -> Self {
        let entry = |map: &Data, name: &str| Some((name.to_owned(), map.get(name)?.clone()));
        let mut kept = Self::default();
        for label in labels {
            kept.own_names.extend(entry(&self.own_names, label));
            if let Some(key) = key_selected_by(label) {
                kept.data.extend(entry(&self.data, &key));
                kept.shared_keys.extend(self.shared_keys.get(&key).cloned());
            }
        }
        let counts = |content: &Self| (content.data.len(), content.own_names.len());
        kept.whole = self.whole.clone().or_else(|| {
            let (key_count, has_values) = (self.key_count(), self.has_values());
            let outline = || Box::new(Outline { key_count, has_values, names: self.names() });
            (counts(&kept) != counts(self)).then(outline)
        });
        kept
    }

    /// Lets go of the largest values, until the rest is within the limits.
    pub fn bounded(mut self) -> Self {
        for map in [&mut self.data, &mut self.own_names] {
            let mut values: Vec<_> = map.values_mut().collect();
            values.sort_by_key(|value| value.size());
            let mut total = 0_usize;
            for value in values {
                total = total.saturating_add(value.size());
                if value.size() > SIZE_LIMIT || total > ITEM_LIMIT {
                    *value = Value::OVERSIZE;
                }
            }
        }
        self
    }

    /// Adds a warning, unless it is a repeat or status would become too long.
    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < WARNING_LIMIT && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// The keys, and then those own names that no key stands for.
    fn names(&self) -> String {
        let own = self.own_names.keys().filter(|name| key_selected_by(name).is_none());
        list(self.data.keys().chain(own))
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
                r#""..x" is skipped because it gives no valid key (`keys` can rename it)"#,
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

    fn content(fields: &[(&str, &str)]) -> DataWithWarnings {
        let mut content = DataWithWarnings::default();
        fields.iter().for_each(|&(name, value)| content.add(name, value.into()));
        content
    }

    #[test]
    fn a_label_selects_its_own_value_and_never_that_of_a_name_with_the_same_key() {
        let fields = [("пароль", "p"), ("логин_1", "l"), ("a b", "one"), ("a:b", "two")];
        // The label, the value and whether there is a warning.
        let cases = [
            ("пароль", Some("p"), false),
            ("логин_1", Some("l"), false),
            ("_1", Some("l"), false),
            ("пароль_1", None, false),
            ("a b", Some("one"), false),
            ("a-b", Some("two"), true),
            ("a/b", Some("two"), true),
        ];
        for (label, value, warns) in cases {
            for content in [content(&fields), content(&fields).keeping([label])] {
                assert_eq!(content.select(label).ok(), value.map(Value::from).as_ref(), "{label}");
                assert_eq!(content.selection_warning(label).is_some(), warns, "{label}");
            }
        }
    }

    #[test]
    fn an_item_that_keeps_some_values_still_tells_of_the_others() {
        let whole = content(&[("user", "u"), ("ключ", "k"), ("large", &"x".repeat(SIZE_LIMIT))]);
        let kept = whole.keeping(["typo"]);
        assert_eq!((kept.key_count(), kept.has_values()), (2, true));
        assert_eq!(
            kept.select("typo").unwrap_err().to_string(),
            r#"there is no key "typo"; the keys are [large, user, ключ]"#
        );
        assert!(kept.footprint() < 1024 && whole.footprint() > SIZE_LIMIT);
    }

    #[test]
    fn keys_count_towards_memory_and_a_value_counts_once() {
        let entry = KEY_OVERHEAD + 3;
        assert_eq!(content(&[("a-b", "")]).footprint(), entry + VALUE_OVERHEAD);
        assert_eq!(content(&[("a b", "xy")]).footprint(), 2 * entry + VALUE_OVERHEAD + 2);
    }

    #[test]
    fn a_long_list_of_keys_is_cut() {
        let many = Data::from_iter((0..9000).map(|key| (key.to_string(), "x".into())));
        let listed = listed(&many);
        assert!(listed.len() < 800 && listed.ends_with(", ...]"), "{listed}");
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
