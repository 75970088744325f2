//! What is known of an object that cannot be decoded.

use kube::api::ObjectMeta;
use lanyard_api::condition::Condition;
use serde::Deserialize;

use crate::client::decode;
use crate::{Key, Problem, Reason};

/// An object that exists and does not fit its type, perhaps because a later version wrote it.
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
        let metadata =
            decode::<Described>(json).map_or_else(|_| key.metadata(), |object| object.metadata);
        Self {
            key: key.clone(),
            metadata: ObjectMeta { managed_fields: None, ..metadata },
            conditions: decode::<Conditioned>(json)
                .map(|object| object.status.conditions)
                .unwrap_or_default(),
            problem: Problem::new(Reason::Unreadable, message)
                .fix("correct that field, or upgrade the operator"),
        }
    }
}
