//! What is known of an object that cannot be decoded, or has no room in the cache.

use kube::api::ObjectMeta;
use lanyard_api::condition::{Condition, READY};
use serde::{Deserialize, Serialize};

use super::allowance::{Size, weigh};
use crate::client::decode;
use crate::{Key, Problem, Reason};

/// The most that each part of an object without room may weigh. A heavier part is left out whole.
const PART_BYTES: usize = 2 << 10;

/// An object that exists and does not fit its type, perhaps because a later version wrote it, or
/// does not fit its namespace's allowance.
#[derive(Debug, PartialEq)]
pub struct Unreadable {
    /// Its namespace and name.
    pub key: Key,
    /// Its metadata, which the API server checks for every kind.
    pub metadata: ObjectMeta,
    /// The conditions in its status, if those can be decoded.
    pub conditions: Vec<Condition>,
    /// The field that does not fit, and the fix. It quotes no value.
    pub problem: Problem,
    /// Why it is not kept whole.
    pub cause: Cause,
}

/// Why an object is [`Unreadable`].
#[derive(Debug, PartialEq)]
pub enum Cause {
    /// It does not fit its type.
    Undecodable,
    /// It does not fit its namespace's allowance.
    NoRoom,
}

#[derive(Deserialize)]
struct Described {
    metadata: ObjectMeta,
}

#[derive(Deserialize)]
struct Conditioned {
    status: Status,
}

#[derive(Deserialize)]
struct Status {
    conditions: Vec<Condition>,
}

impl Unreadable {
    /// The `kind` at `key`, whose `json` cannot be decoded at `field`.
    pub(super) fn new(kind: &str, key: &Key, json: &[u8], field: &str) -> Self {
        let message = format!(
            "{kind} {key} cannot be decoded at {field}, so all that depends on it stays as it is"
        );
        let problem = Problem::new(Reason::Unreadable, message)
            .fix("correct that field, or upgrade the operator");
        Self::described(key, json, problem, Cause::Undecodable)
    }

    /// The `kind` at `key`, for which its namespace's allowance for `size` has no room.
    pub(super) fn without_room(kind: &str, key: &Key, json: &[u8], size: Size) -> Self {
        let message = format!(
            "{kind} {key} is not read, so all that depends on it stays as it is: its namespace's \
             objects of this kind are over the limit of {}",
            size.limit()
        );
        let problem = Problem::new(Reason::Unreadable, message)
            .fix("delete or shrink some of them, or move them to another namespace");
        let mut object = Self::described(key, json, problem, Cause::NoRoom);
        let meta = &mut object.metadata;
        drop_if_heavy(&mut meta.annotations);
        drop_if_heavy(&mut meta.labels);
        drop_if_heavy(&mut meta.finalizers);
        drop_if_heavy(&mut meta.owner_references);
        // Without `Ready`, the refusal would be written again and again.
        if is_heavy(&object.conditions) {
            let mut all = std::mem::take(&mut object.conditions).into_iter();
            object.conditions.extend(all.find(|condition| condition.type_ == READY));
            drop_if_heavy(&mut object.conditions);
        }
        object
    }

    fn described(key: &Key, json: &[u8], problem: Problem, cause: Cause) -> Self {
        let metadata =
            decode::<Described>(json).map_or_else(|_| key.metadata(), |object| object.metadata);
        Self {
            key: key.clone(),
            metadata: ObjectMeta { managed_fields: None, ..metadata },
            conditions: decode::<Conditioned>(json)
                .map(|object| object.status.conditions)
                .unwrap_or_default(),
            problem,
            cause,
        }
    }
}

fn is_heavy(part: &impl Serialize) -> bool {
    !serde_json::to_vec(part).is_ok_and(|json| weigh(&json) <= PART_BYTES)
}

fn drop_if_heavy<T: Default + Serialize>(part: &mut T) {
    if is_heavy(&*part) {
        *part = T::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_without_room_keeps_only_its_light_metadata() {
        let metadata = serde_json::json!({
            "uid": "u", "finalizers": ["f"], "annotations": {"a": "x".repeat(PART_BYTES)},
        });
        let json = serde_json::json!({"metadata": metadata}).to_string();
        let key = Key::new("a", "one");
        let object = Unreadable::without_room("Thing", &key, json.as_bytes(), Size::Large);
        let expected = ObjectMeta {
            uid: Some("u".to_owned()),
            finalizers: Some(vec!["f".to_owned()]),
            ..Default::default()
        };
        assert_eq!(object.metadata, expected);
        assert!(object.problem.cause().ends_with("limit of 48 MiB for objects of over 16 KiB"));
    }
}
