//! The Secret in which an owner's generated values are kept. This is a stored format.
//!
//! It has no owner reference and none of the writer's marks, so nothing removes it with its owner.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;
use serde::{Deserialize, Serialize};

use super::watches::{Kept, unless_unchanged};
use crate::data::{self, Data, Value};
use crate::engine::sources::Item;
use crate::engine::writer::{GENERATED_TYPE, GeneratedMark};

/// The annotation that holds the [`Record`], as JSON.
pub const RECORD: &str = "lanyard.dev/generated-record";

const NAME_PREFIX: &str = "lanyard-generated-";
const NAME_LIMIT: usize = 253;

/// What Lanyard notes about the values. None of it is derived from one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// See [`GeneratedMark`].
    pub id: String,
    #[serde(default)]
    pub replaces_others: bool,
    /// Of the Secret that this was last written to. Any other was restored from a backup.
    #[serde(default)]
    pub secret_uid: String,
    /// Of the owner that this was last written for.
    #[serde(default)]
    pub owner_uid: String,
    /// Digests of the last values of the owner's regenerate annotation, the oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub answered: Vec<String>,
    #[serde(default)]
    pub keys: BTreeMap<String, Made>,
}

/// The history of one key.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Made {
    pub time: Time,
    /// How many values it has had.
    pub count: u64,
}

/// The Secret, as it is kept in memory.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub uid: String,
    resource_version: String,
    /// If so, nothing else of it is kept.
    pub has_other_type: bool,
    /// `None` if a person made the Secret.
    pub record: Option<Record>,
    /// An item for each key whose value is not empty.
    pub items: BTreeMap<String, Arc<Item>>,
    footprint: usize,
}

/// Where the generated values of `owner` are.
pub fn key_of(owner: &Key) -> Key {
    let mut name = format!("{NAME_PREFIX}{}", owner.name);
    // Only a shortened name is as long as the limit, so it is no other owner's.
    if name.len() >= NAME_LIMIT {
        let digest = Digest::of(owner.name.as_bytes()).short();
        name.truncate(name.floor_char_boundary(NAME_LIMIT - digest.len()));
        name.push_str(&digest);
    }
    Key::new(&owner.namespace, name)
}

impl Record {
    pub fn mark(&self) -> GeneratedMark {
        GeneratedMark { id: self.id.clone(), replaces_others: self.replaces_others }
    }
}

impl Kept for Stored {
    const FIELD: &'static str = "generate";

    fn of(secret: Secret) -> Self {
        let mut stored = Self {
            uid: secret.metadata.uid.unwrap_or_default(),
            resource_version: secret.metadata.resource_version.unwrap_or_default(),
            has_other_type: secret.type_.as_deref() != Some(GENERATED_TYPE),
            ..Self::default()
        };
        if stored.has_other_type {
            return stored;
        }
        if let Some(json) = secret.metadata.annotations.unwrap_or_default().get(RECORD) {
            stored.record = serde_json::from_str(json).ok();
            stored.footprint += 4 * json.len();
        }
        let values = secret.data.unwrap_or_default().into_iter();
        for (key, value) in values.filter(|(_, value)| !value.0.is_empty()) {
            let made = stored.record.as_ref().and_then(|record| record.keys.get(&key));
            // The count alone would stay the same when a person edits the value.
            let version =
                format!("{}-{}", made.map_or(0, |made| made.count), stored.resource_version);
            let data = Data::from([(key.clone(), Value::from(value.0))]);
            stored.footprint += data::footprint(&data) + size_of::<Item>();
            stored.items.insert(key, Arc::new(Item::of(data, version)));
        }
        stored
    }

    fn after(&self, earlier: &Self) -> Self {
        let items = self.items.iter().map(|(key, item)| {
            (key.clone(), unless_unchanged(item.clone(), earlier.items.get(key)))
        });
        Self { items: items.collect(), ..self.clone() }
    }

    fn resource_version(&self) -> &str {
        &self.resource_version
    }

    fn footprint(&self) -> usize {
        self.footprint
    }
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::names::is_dns_subdomain;

    use super::*;

    #[test]
    fn a_long_name_is_shortened_to_one_that_is_valid_and_its_own() {
        let name = |owner: &str| key_of(&Key::new("team-a", owner)).name;
        assert_eq!(name("db"), "lanyard-generated-db");
        let long = format!("{}.{}", "a".repeat(202), "b".repeat(49));
        let shortened = name(&long);
        assert!(is_dns_subdomain(&shortened), "{shortened}");
        assert_ne!(shortened, name(&format!("{long}c")));
        assert_ne!(shortened, name(shortened.strip_prefix(NAME_PREFIX).unwrap()));
    }

    #[test]
    fn the_stored_format_does_not_change() {
        let json = r#"{"id":"i","replacesOthers":true,"secretUid":"s","ownerUid":"o","answered":["d"],"keys":{"k":{"time":"2030-01-02T03:04:05Z","count":2}}}"#;
        let record: Record = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), json);
    }
}
