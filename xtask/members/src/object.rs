//! One version of a Secret or a Namespace, kept as the bytes that are sent.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::refusal::Refusal;
use crate::request::Form;

const TIME: &str = "2000-01-01T00:00:00Z";

/// How an object starts when only its metadata is sent.
pub const METADATA_TYPE: &str = r#""apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata""#;

pub struct Object {
    pub labels: BTreeMap<String, String>,
    json: Bytes,
}

#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow)]
    metadata: &'a RawValue,
}

impl Object {
    /// Adds what a real server would, so that a client has as much to decode.
    pub fn new(mut object: Value, uid: &str, version: u64) -> Result<Self, Refusal> {
        let labels = Option::deserialize(&object["metadata"]["labels"])?.unwrap_or_default();
        let owned = json!({
            "f:data": fields(&object["data"]),
            "f:metadata": {
                "f:annotations": fields(&object["metadata"]["annotations"]),
                "f:labels": fields(&object["metadata"]["labels"]),
            },
            "f:type": {},
        });
        let mut manager = json!({
            "manager": "lanyard",
            "operation": "Update",
            "apiVersion": "v1",
            "time": TIME,
            "fieldsType": "FieldsV1",
        });
        manager["fieldsV1"] = owned;
        let metadata = object.get_mut("metadata").filter(|metadata| metadata.is_object());
        let metadata = metadata.ok_or(Refusal::Unsupported)?;
        metadata["uid"] = uid.into();
        metadata["resourceVersion"] = version.to_string().into();
        metadata["creationTimestamp"] = TIME.into();
        metadata["managedFields"] = Value::Array(vec![manager]);
        Ok(Self { labels, json: serde_json::to_vec(&object)?.into_boxed_slice().into() })
    }

    pub fn parsed(&self) -> Result<Value, Refusal> {
        Ok(serde_json::from_slice(&self.json)?)
    }

    pub fn bytes(&self, form: Form) -> Result<Bytes, Refusal> {
        Ok(match form {
            Form::Whole => self.json.clone(),
            Form::Metadata => {
                let Header { metadata } = serde_json::from_slice(&self.json)?;
                format!(r#"{{{METADATA_TYPE},"metadata":{metadata}}}"#).into()
            }
        })
    }
}

/// The keys of `map`, as managed fields list them.
fn fields(map: &Value) -> Value {
    let keys = map.as_object().into_iter().flat_map(Map::keys).map(|key| format!("f:{key}"));
    Value::from_iter(keys.chain([".".to_owned()]).map(|key| (key, Map::new())))
}

/// Applies a JSON merge patch.
pub fn merge(object: &mut Value, patch: Value) {
    let Value::Object(changes) = patch else { return *object = patch };
    let mut members = if let Value::Object(members) = object.take() { members } else { Map::new() };
    for (name, change) in changes {
        match change {
            Value::Null => drop(members.remove(&name)),
            change => merge(members.entry(name).or_insert(Value::Null), change),
        }
    }
    *object = members.into();
}
