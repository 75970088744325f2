//! From a SyncedSecret's spec and its items to the Secret's shape and data. No I/O.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use lanyard_api::lanyard::{DeletionPolicy, SourceItem, SyncedSecret, SyncedSecretSpec, Target};
use lanyard_runtime::{Key, Problem, Reason};

use super::forms::{self, REGISTRY_KEY, REGISTRY_TYPE, TLS_TYPE};
use crate::data::{self, Data, Noted, is_key};
use crate::engine::writer::{Owner, Shape};
use crate::settings::parse_removal_delay;
use crate::sources::Item;

pub fn shape(synced: &SyncedSecret) -> Shape {
    let target = synced.spec.target.clone().unwrap_or_default();
    Shape {
        owner: Owner::synced(Key::of(synced)),
        name: target.name.unwrap_or_else(|| synced.name_any()),
        type_: target
            .type_
            .or_else(|| (!target.registries.is_empty()).then(|| REGISTRY_TYPE.to_owned())),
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

/// The spec's delay, or else `default`.
pub fn removal_delay(spec: &SyncedSecretSpec, default: Duration) -> Duration {
    let text = spec.target.as_ref().and_then(|target| target.removal_delay.as_ref());
    text.and_then(|text| parse_removal_delay(text).ok()).unwrap_or(default)
}

/// Refuses a spec that no item could satisfy.
pub fn check(spec: &SyncedSecretSpec) -> Result<(), Problem> {
    let refuse = |message: String| Err(Problem::new(Reason::InvalidSpec, message));
    if !is_local(spec) && spec.clusters.is_none() {
        return refuse(
            "target.local is false and there are no clusters; set one or the other".to_owned(),
        );
    }
    let target = spec.target.clone().unwrap_or_default();
    if let Some(text) = &target.removal_delay
        && let Err(fix) = parse_removal_delay(text)
    {
        return refuse(format!("target.removalDelay {text:?} is not valid; {fix}"));
    }
    let renamed: Vec<_> = spec.from.iter().flat_map(|from| from.keys.values()).collect();
    if let Some(key) =
        renamed.iter().copied().chain(target.template.keys()).find(|key| !is_key(key))
    {
        return refuse(format!("{key:?} cannot be a Secret's key; use letters, digits and -_."));
    }
    let mut seen = BTreeSet::new();
    if let Some(key) = renamed.into_iter().find(|key| !seen.insert(*key)) {
        return refuse(format!(
            "two entries of keys are renamed to {key}; give each a name of its own"
        ));
    }
    if target.registries.is_empty() {
        if target.template_only == Some(true) && target.template.is_empty() {
            return refuse(
                "target.templateOnly leaves nothing without target.template; add one".to_owned(),
            );
        }
    } else if target.template.contains_key(REGISTRY_KEY) {
        return refuse(format!(
            "target.registries and target.template both make {REGISTRY_KEY}; keep one"
        ));
    }
    Ok(())
}

/// Merges the items, which are in the order of `from`. A later one wins a key.
pub fn merge(from: &[SourceItem], items: &[Arc<Item>]) -> Result<Noted, Problem> {
    let mut merged = Noted::default();
    for (from, item) in from.iter().zip(items) {
        let Noted { data, notes, skipped_empty } = &item.content;
        item.remark(&from.path).into_iter().for_each(|remark| merged.note(remark));
        if from.keys.is_empty() {
            merged.skipped_empty.extend(skipped_empty.iter().cloned());
            notes.iter().for_each(|note| merged.note(note.clone()));
            data.iter().for_each(|(key, value)| merged.insert(key.clone(), value.clone()));
        }
        for (selected, renamed) in &from.keys {
            let value =
                data::select(data, selected).map_err(|problem| problem.about(&from.path))?;
            merged.insert(renamed.clone(), value.clone());
        }
    }
    Ok(merged)
}

/// The Secret's data, from what was `read` and what its templates `rendered`.
pub fn finish(target: &Target, mut read: Noted, mut rendered: Data) -> Result<Noted, Problem> {
    if !target.registries.is_empty() {
        rendered
            .insert(REGISTRY_KEY.to_owned(), forms::docker_config(&target.registries, &read.data)?);
    }
    if target.template_only.unwrap_or(!target.registries.is_empty()) {
        read.data.clear();
        read.skipped_empty.clear();
    }
    read.data.extend(rendered);
    if target.type_.as_deref() == Some(TLS_TYPE) {
        read.notes.extend(forms::check_tls(&read.data)?);
    }
    Ok(read)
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
        Arc::new(Item { content: Noted { data: data(pairs), ..Default::default() }, origin: None })
    }

    #[test]
    fn keys_select_and_rename_and_a_later_item_wins() {
        let spec = spec(&[json!({"API Key": "TOKEN", "user": "user"}), json!({})], json!({}));
        let items = [
            item(&[("API-Key", "k"), ("user", "one"), ("unwanted", "x")]),
            item(&[("user", "two")]),
        ];
        let merged = merge(&spec.from, &items).unwrap();
        assert_eq!(merged.data, data(&[("TOKEN", "k"), ("user", "two")]));
        assert_eq!(merged.notes, ["several entries give the key user"]);
    }

    #[test]
    fn an_unknown_key_is_named_beside_the_known_ones() {
        let spec = spec(&[json!({"pasword": "p"})], json!({}));
        let problem = merge(&spec.from, &[item(&[("password", "hunter2")])]).unwrap_err();
        assert_eq!(
            problem,
            Problem::new(
                Reason::KeyNotFound,
                r#"db: there is no key "pasword"; the keys are [password]"#
            )
        );
    }

    #[test]
    fn a_spec_that_cannot_work_is_refused() {
        let cases = [
            (spec(&[json!({"a": "no spaces"})], json!({})), "cannot be a Secret's key"),
            (spec(&[json!({"a": "x"}), json!({"b": "x"})], json!({})), "renamed to x"),
            (spec(&[json!({})], json!({"removalDelay": "1 fortnight"})), "from 0s to 720h"),
            (spec(&[json!({})], json!({"removalDelay": "60"})), "from 0s to 720h"),
            (spec(&[json!({})], json!({"local": false})), "no clusters"),
            (spec(&[json!({})], json!({"template": {"..a": ""}})), "cannot be a Secret's key"),
            (spec(&[json!({})], json!({"templateOnly": true})), "leaves nothing"),
            (
                spec(
                    &[json!({})],
                    json!({"registries": [{"server": "a"}], "template": {REGISTRY_KEY: ""}}),
                ),
                "keep one",
            ),
        ];
        for (spec, expected) in cases {
            let problem = check(&spec).unwrap_err();
            assert!(problem.to_string().contains(expected), "{problem}");
        }
    }
}
