//! The stored objects, and the history that watches replay. No I/O.

use std::collections::BTreeMap;
use std::ops::Range;

use http::StatusCode;
use serde_json::{Value, json};

use crate::request::{Address, Request, Verb};

/// A version is the length of the history after the change that made it.
#[derive(Default)]
pub struct Objects {
    current: BTreeMap<Address, Value>,
    history: Vec<Change>,
}

struct Change {
    address: Address,
    old: Option<Value>,
    new: Option<Value>,
}

impl Objects {
    pub fn get(&self, address: &Address) -> Option<&Value> {
        self.current.get(address)
    }

    pub fn version(&self) -> usize {
        self.history.len()
    }

    /// Carries out any request but a watch.
    pub fn answer(&mut self, request: &Request) -> Result<Value, StatusCode> {
        let Request { address, body, .. } = request;
        if request.verb == Verb::List {
            let selected =
                self.current.iter().filter(|(address, object)| request.selects(address, object));
            let items = Vec::from_iter(selected.map(|(_, object)| object));
            return Ok(
                json!({"metadata": {"resourceVersion": self.version().to_string()}, "items": items}),
            );
        }
        let stored = match (request.verb, self.get(address)) {
            (Verb::Create, None) => return Ok(self.store(address, body.clone())),
            (Verb::Create, Some(_)) => return Err(StatusCode::CONFLICT),
            (_, stored) => stored.ok_or(StatusCode::NOT_FOUND)?.clone(),
        };
        let asked = match request.verb {
            Verb::Update => body.clone(),
            Verb::Patch => patched(stored.clone(), body),
            Verb::Delete => json!({"metadata": body["preconditions"]}),
            _ => return Ok(stored),
        };
        let differs = |field: &str| {
            let expected = &asked["metadata"][field];
            !expected.is_null() && *expected != stored["metadata"][field]
        };
        if differs("resourceVersion") || differs("uid") {
            return Err(StatusCode::CONFLICT);
        }
        let (mut object, status) = match request.verb {
            Verb::Delete => {
                let deleted = json!({"metadata": {"deletionTimestamp": "2000-01-01T00:00:00Z"}});
                return Ok(self.store(address, patched(stored, &deleted)));
            }
            _ if request.subresource.as_deref() == Some("status") => {
                (stored, asked["status"].clone())
            }
            _ => (asked, stored["status"].clone()),
        };
        if !status.is_null() {
            object["status"] = status;
        }
        Ok(self.store(address, object))
    }

    /// Stores `object` whatever is there, and returns it with the fields that the server sets.
    pub fn store(&mut self, address: &Address, mut object: Value) -> Value {
        let (old, version) = (self.get(address).cloned(), (self.version() + 1).to_string());
        let before =
            old.clone().unwrap_or_else(|| json!({"metadata": {"uid": format!("uid-{version}")}}));
        let is_new_spec = old.is_none() || before["spec"] != object["spec"];
        let generation =
            before["metadata"]["generation"].as_i64().unwrap_or_default() + i64::from(is_new_spec);
        let meta = &mut object["metadata"];
        meta["generation"] = generation.into();
        meta["uid"] = before["metadata"]["uid"].clone();
        meta["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
        if old.as_ref() == Some(&object) {
            return object;
        }
        let meta = &mut object["metadata"];
        meta["resourceVersion"] = version.into();
        let is_held =
            meta["finalizers"].as_array().is_some_and(|finalizers| !finalizers.is_empty());
        if meta["deletionTimestamp"].is_null() || is_held {
            self.current.insert(address.clone(), object.clone());
            self.history.push(Change { address: address.clone(), old, new: Some(object.clone()) });
        } else {
            self.remove(address);
        }
        object
    }

    /// Removes an object, finalizers or not.
    pub fn remove(&mut self, address: &Address) {
        let old = self.current.remove(address);
        self.history.push(Change { address: address.clone(), old, new: None });
    }

    /// The lines that `watch` gets for the changes from one version to another.
    pub fn events(&self, watch: &Request, versions: Range<usize>) -> String {
        let changes = self.history.iter().zip(1_usize..).take(versions.end).skip(versions.start);
        let lines = changes.filter_map(|(Change { address, old, new }, version)| {
            let selected = |object: &Option<Value>| {
                object.clone().filter(|object| watch.selects(address, object))
            };
            let (type_, mut object) = match (selected(old), selected(new)) {
                (None, new) => ("ADDED", new?),
                (Some(_), Some(new)) => ("MODIFIED", new),
                (Some(old), None) => ("DELETED", old),
            };
            object["metadata"]["resourceVersion"] = version.to_string().into();
            Some(format!("{}\n", json!({"type": type_, "object": object})))
        });
        lines.collect()
    }
}

/// Applies a merge patch, or a JSON patch that adds and replaces members of objects.
fn patched(mut object: Value, patch: &Value) -> Value {
    let Value::Array(operations) = patch else { return merged(object, patch) };
    for operation in operations {
        let path = operation["path"].as_str().unwrap_or_default().split('/').skip(1);
        *path.fold(&mut object, |parent, name| &mut parent[name]) = operation["value"].clone();
    }
    object
}

fn merged(object: Value, patch: &Value) -> Value {
    let Value::Object(changes) = patch else { return patch.clone() };
    let mut members =
        if let Value::Object(members) = object { members } else { Default::default() };
    for (name, change) in changes {
        let member = members.remove(name).unwrap_or_default();
        if !change.is_null() {
            members.insert(name.clone(), merged(member, change));
        }
    }
    Value::Object(members)
}
