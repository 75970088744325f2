//! What to do about an owner's generated values. No I/O.
//!
//! The rule behind every case: a value that workloads may use is replaced only on schedule, or
//! because a person asked for that just now.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::digest::Digest;

use super::stored::{Made, Record, Stored};
use crate::engine::request::GeneratedKey;

/// How many values of the regenerate annotation are remembered, so that one which Git puts back is
/// not taken for new.
const ANSWERED_LIMIT: usize = 64;

/// Whether a Secret of an owner carries a generated value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Survey {
    /// Not every cluster has been looked at yet.
    Pending,
    NoneFound,
    /// Where: "the hub", or a cluster's name.
    Found(String),
}

/// What an owner asks for.
pub struct Wanted<'a> {
    pub keys: &'a [&'a GeneratedKey],
    pub owner_uid: &'a str,
    /// The value of its regenerate annotation.
    pub regenerate: Option<&'a str>,
    /// Whether that is the value which the report of a loss named.
    pub accepts_loss: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Every value is there, and nothing is due.
    Keep,
    Write(Update),
    AwaitSurvey,
    /// The Secret has another type.
    Conflict,
    Lost(Loss),
}

#[derive(Debug, PartialEq)]
pub struct Update {
    pub record: Record,
    /// The keys that get a new value, each with its length.
    pub fresh: BTreeMap<String, usize>,
}

#[derive(Debug, PartialEq)]
pub enum Loss {
    /// The whole Secret. `held_by` is where its values still are.
    Secret {
        held_by: String,
    },
    Key(String),
}

/// `survey` is asked only if a value is missing that may have existed.
pub fn plan(
    wanted: &Wanted,
    stored: Option<&Stored>,
    survey: impl FnOnce() -> Survey,
    now: Timestamp,
) -> Step {
    if stored.is_some_and(|stored| stored.has_other_type) {
        return Step::Conflict;
    }
    let before = stored.and_then(|stored| stored.record.as_ref());
    let secret_uid = stored.map_or("", |stored| stored.uid.as_str());
    // One that was restored or made by hand may know less than the copies do.
    let is_original = before.is_some_and(|record| record.secret_uid == secret_uid);
    let is_same_owner = before.is_some_and(|record| record.owner_uid == wanted.owner_uid);
    let unanswered = wanted
        .regenerate
        .map(|value| Digest::of(value.as_bytes()).short())
        .filter(|digest| before.is_none_or(|record| !record.answered.contains(digest)));
    // An annotation that was there when either object came into being may be of any age.
    let regenerates =
        unanswered.is_some() && (wanted.accepts_loss || (is_original && is_same_owner));

    let has = |key: &String| stored.is_some_and(|stored| stored.items.contains_key(key));
    let absent = Vec::from_iter(wanted.keys.iter().map(|entry| &entry.key).filter(|key| !has(key)));
    if !regenerates {
        let is_listed = |key: &String| before.is_some_and(|record| record.keys.contains_key(key));
        if let Some(key) = absent.iter().find(|key| is_listed(key)) {
            return Step::Lost(Loss::Key(key.to_string()));
        }
        if !is_original && let Some(key) = absent.first() {
            match (survey(), stored) {
                (Survey::Pending, _) => return Step::AwaitSurvey,
                (Survey::Found(held_by), None) => return Step::Lost(Loss::Secret { held_by }),
                (Survey::Found(_), Some(_)) => return Step::Lost(Loss::Key(key.to_string())),
                (Survey::NoneFound, _) => {}
            }
        }
    }

    let mut record = before.cloned().unwrap_or_default();
    if regenerates || before.is_none() {
        record.id = unique_id();
        // With no key absent, a person has given every value.
        record.replaces_others = regenerates || absent.is_empty();
    }
    secret_uid.clone_into(&mut record.secret_uid);
    wanted.owner_uid.clone_into(&mut record.owner_uid);
    record.answered.extend(unanswered);
    record.answered =
        record.answered.split_off(record.answered.len().saturating_sub(ANSWERED_LIMIT));

    let mut fresh = BTreeMap::new();
    for entry in wanted.keys {
        let is_due = time_left(entry, &record, now) == Some(Duration::ZERO);
        let is_made =
            !fresh.contains_key(&entry.key) && (regenerates || is_due || !has(&entry.key));
        if is_made {
            fresh.insert(entry.key.clone(), entry.length);
        }
        let count = record.keys.get(&entry.key).map(|made| made.count);
        if is_made || count.is_none() {
            let count = count.unwrap_or_default().saturating_add(1);
            record.keys.insert(entry.key.clone(), Made { time: Time(now), count });
        }
    }
    if fresh.is_empty() && before == Some(&record) {
        Step::Keep
    } else {
        Step::Write(Update { record, fresh })
    }
}

/// How long the value of `entry` has until it is rotated, if it ever is.
pub fn time_left(entry: &GeneratedKey, record: &Record, now: Timestamp) -> Option<Duration> {
    let age = now.duration_since(record.keys.get(&entry.key)?.time.0);
    Some(entry.rotate_every?.saturating_sub(Duration::try_from(age).unwrap_or_default()))
}

/// It only has to differ from every earlier one, and is no secret.
pub fn unique_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

#[cfg(test)]
mod tests {
    use k8s_openapi::jiff::SignedDuration;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// A Secret with `values`, whose record lists `listed` as made an hour ago.
    fn stored(values: &[&str], listed: &[&str]) -> Stored {
        let made = Made { time: Time(NOW - SignedDuration::from_hours(1)), count: 3 };
        let mut stored = Stored::default();
        stored.uid = "secret".into();
        stored.items = values.iter().map(|key| (key.to_string(), Default::default())).collect();
        stored.record = Some(Record {
            id: "first".into(),
            replaces_others: false,
            secret_uid: "secret".into(),
            owner_uid: "owner".into(),
            answered: vec![Digest::of(b"old").short()],
            keys: listed.iter().map(|key| (key.to_string(), made.clone())).collect(),
        });
        stored
    }

    fn original(values: &[&str], listed: &[&str]) -> Option<Stored> {
        Some(stored(values, listed))
    }

    fn restored(keys: &[&str]) -> Option<Stored> {
        let mut stored = stored(keys, keys);
        stored.uid = "restored".into();
        Some(stored)
    }

    fn by_hand(keys: &[&str]) -> Option<Stored> {
        let mut stored = stored(keys, &[]);
        stored.record = None;
        Some(stored)
    }

    fn entry(key: &str, rotate_every: Option<Duration>) -> GeneratedKey {
        GeneratedKey { key: key.into(), length: 32, rotate_every }
    }

    fn in_words(step: Step) -> String {
        let Step::Write(Update { record, fresh }) = step else { return format!("{step:?}") };
        let id = match (record.id == "first", record.replaces_others) {
            (true, _) => "same ID",
            (false, false) => "new ID",
            (false, true) => "new ID that replaces",
        };
        format!("make {:?}, {id}", Vec::from_iter(fresh.keys()))
    }

    #[test]
    fn a_value_is_made_only_if_none_can_be_in_use_or_a_person_has_just_asked() {
        use Survey::{NoneFound, Pending};
        let found = || Survey::Found("east".into());
        let (lost, lost_b) = (r#"Lost(Secret { held_by: "east" })"#, r#"Lost(Key("b"))"#);
        let replaced = r#"make ["a", "b"], new ID that replaces"#;
        let both: &[&str] = &["a", "b"];
        let cases = [
            ("first", None, NoneFound, None, r#"make ["a", "b"], new ID"#),
            ("first, annotated", None, NoneFound, Some("new"), r#"make ["a", "b"], new ID"#),
            ("not surveyed", None, Pending, None, "AwaitSurvey"),
            ("lost", None, found(), None, lost),
            ("lost, with a stale annotation", None, found(), Some("new"), lost),
            ("lost, and accepted", None, found(), Some("named"), replaced),
            ("at rest", original(both, both), Pending, None, "Keep"),
            (
                "an entry is gone",
                original(&["a", "b", "c"], &["a", "b", "c"]),
                Pending,
                None,
                "Keep",
            ),
            ("a new entry", original(&["a"], &["a"]), found(), None, r#"make ["b"], same ID"#),
            ("a value put in", original(both, &["a"]), found(), None, "make [], same ID"),
            ("a key is lost", original(&["a"], both), NoneFound, None, lost_b),
            ("regenerate", original(both, both), found(), Some("new"), replaced),
            ("an old annotation is back", original(both, both), found(), Some("old"), "Keep"),
            ("restored", restored(both), found(), None, "make [], same ID"),
            ("restored, annotated", restored(both), found(), Some("new"), "make [], same ID"),
            ("restored from before a key", restored(&["a"]), found(), Some("new"), lost_b),
            ("by hand", by_hand(both), found(), Some("new"), "make [], new ID that replaces"),
            ("by hand, misspelled", by_hand(&["a", "B"]), found(), None, lost_b),
            ("by hand, in part", by_hand(&["a"]), NoneFound, None, r#"make ["b"], new ID"#),
        ];
        let keys = [&entry("a", None), &entry("b", None)];
        for (case, stored, survey, regenerate, expected) in cases {
            let accepts_loss = regenerate == Some("named");
            let wanted = Wanted { keys: &keys, owner_uid: "owner", regenerate, accepts_loss };
            assert_eq!(
                in_words(plan(&wanted, stored.as_ref(), || survey, NOW)),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn the_annotation_of_an_owner_that_was_made_anew_is_noted_and_not_obeyed() {
        let keys = [&entry("a", None)];
        let wanted = Wanted {
            keys: &keys,
            owner_uid: "again",
            regenerate: Some("new"),
            accepts_loss: false,
        };
        let mut stored = stored(&["a"], &["a"]);
        let Step::Write(update) = plan(&wanted, Some(&stored), || Survey::Pending, NOW) else {
            panic!("the new owner is not noted");
        };
        assert!(update.fresh.is_empty());
        stored.record = Some(update.record);
        assert_eq!(plan(&wanted, Some(&stored), || Survey::Pending, NOW), Step::Keep);
    }

    #[test]
    fn only_a_value_whose_time_is_up_is_rotated() {
        let [due, later] = [("a", 60), ("b", 61)]
            .map(|(key, minutes)| entry(key, Some(Duration::from_mins(minutes))));
        let keys = [&due, &later];
        let wanted =
            Wanted { keys: &keys, owner_uid: "owner", regenerate: None, accepts_loss: false };
        let stored = stored(&["a", "b"], &["a", "b"]);
        let Step::Write(Update { record, fresh }) =
            plan(&wanted, Some(&stored), || Survey::Pending, NOW)
        else {
            panic!("nothing is rotated");
        };
        assert_eq!(fresh, BTreeMap::from([("a".to_owned(), 32)]));
        assert_eq!((&*record.id, record.keys["a"].count, record.keys["b"].count), ("first", 4, 3));
        assert_eq!(time_left(&due, &record, NOW), Some(Duration::from_hours(1)));
        assert_eq!(time_left(&later, &record, NOW), Some(Duration::from_mins(1)));
    }
}
