//! From a SyncedSecret's spec and its items to the Secret's shape and data. No I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use lanyard_api::lanyard::{DeletionPolicy, SourceItem, SyncedSecret, SyncedSecretSpec};
use lanyard_runtime::{Key, Problem, Reason};

use crate::data::{Noted, is_key, key_for};
use crate::secret::{Owner, Shape};
use crate::sources::Item;

pub fn shape(synced: &SyncedSecret) -> Shape {
    let target = synced.spec.target.clone().unwrap_or_default();
    Shape {
        owner: Owner::synced(Key::of(synced)),
        name: target.name.unwrap_or_else(|| synced.name_any()),
        type_: target.type_,
        labels: target.labels,
        annotations: target.annotations,
    }
}

pub fn is_local(spec: &SyncedSecretSpec) -> bool {
    spec.target.as_ref().and_then(|target| target.local).unwrap_or(true)
}

pub fn deletion_policy(spec: &SyncedSecretSpec) -> DeletionPolicy {
    spec.target.as_ref().and_then(|target| target.deletion_policy).unwrap_or_default()
}

/// Refuses a spec that no item could satisfy.
pub fn check(spec: &SyncedSecretSpec) -> Result<(), Problem> {
    let refuse = |message: String| Err(Problem::new(Reason::InvalidSpec, message));
    if !is_local(spec) && spec.clusters.is_none() {
        return refuse(
            "target.local is false and there are no clusters; set one or the other".to_owned(),
        );
    }
    let mut renamed = BTreeSet::new();
    for key in spec.from.iter().flat_map(|from| from.keys.values()) {
        if !is_key(key) {
            return refuse(format!(
                "{key:?} cannot be a Secret's key; use letters, digits and -_."
            ));
        }
        if !renamed.insert(key) {
            return refuse(format!(
                "two entries of keys are renamed to {key}; give each a name of its own"
            ));
        }
    }
    Ok(())
}

/// Merges the items, which are in the order of `from`. A later one wins a key.
pub fn content(from: &[SourceItem], items: &[Arc<Item>]) -> Result<Noted, Problem> {
    let mut merged = Noted::default();
    for (from, item) in from.iter().zip(items) {
        let Noted { data, notes } = &item.content;
        if from.keys.is_empty() {
            notes.iter().for_each(|note| merged.note(note.clone()));
            data.iter().for_each(|(key, value)| merged.insert(key.clone(), value.clone()));
        }
        for (selected, renamed) in &from.keys {
            let value = key_for(selected).and_then(|key| data.get(&key)).ok_or_else(|| {
                let known = data.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
                Problem::new(
                    Reason::KeyNotFound,
                    format!("{} has no key {selected:?}; its keys are [{known}]", from.path),
                )
            })?;
            merged.insert(renamed.clone(), value.clone());
        }
    }
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::data::tests::data;

    fn spec(keys: &[Value], target: Value) -> SyncedSecretSpec {
        let from: Vec<_> = keys
            .iter()
            .map(|keys| json!({"sourceRef": {"name": "v"}, "path": "db", "keys": keys}))
            .collect();
        serde_json::from_value(json!({"from": from, "target": target})).unwrap()
    }

    fn item(pairs: &[(&str, &str)]) -> Arc<Item> {
        Arc::new(Item { content: Noted { data: data(pairs), notes: vec![] } })
    }

    #[test]
    fn keys_select_and_rename_and_a_later_item_wins() {
        let spec = spec(&[json!({"API Key": "TOKEN", "user": "user"}), json!({})], json!({}));
        let items = [
            item(&[("API-Key", "k"), ("user", "one"), ("unwanted", "x")]),
            item(&[("user", "two")]),
        ];
        let merged = content(&spec.from, &items).unwrap();
        assert_eq!(merged.data, data(&[("TOKEN", "k"), ("user", "two")]));
        assert_eq!(merged.notes, ["several entries give the key user"]);
    }

    #[test]
    fn an_unknown_key_is_named_beside_the_known_ones() {
        let spec = spec(&[json!({"pasword": "p"})], json!({}));
        let problem = content(&spec.from, &[item(&[("password", "hunter2")])]).unwrap_err();
        assert_eq!(
            problem,
            Problem::new(
                Reason::KeyNotFound,
                r#"db has no key "pasword"; its keys are [password]"#
            )
        );
    }

    #[test]
    fn a_spec_that_cannot_work_is_refused() {
        let cases = [
            (spec(&[json!({"a": "no spaces"})], json!({})), "cannot be a Secret's key"),
            (spec(&[json!({"a": "x"}), json!({"b": "x"})], json!({})), "renamed to x"),
            (spec(&[json!({})], json!({"local": false})), "no clusters"),
        ];
        for (spec, expected) in cases {
            let problem = check(&spec).unwrap_err();
            assert!(problem.to_string().contains(expected), "{problem}");
        }
    }
}
