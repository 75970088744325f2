//! Readiness gates, and the conditions that meet them, in a package's own Kptfile.

use std::fmt;

use crate::object::Object;
use crate::yaml::{IfMissing, Node, Value};

/// The condition that every function has run.
pub const RENDERED: &str = "Rendered";
/// The condition that a person has seen what a merge lost.
pub const MERGE_REVIEWED: &str = "MergeReviewed";

/// A list in a Kptfile, and the field that tells its entries apart.
#[derive(Clone, Copy)]
pub struct List {
    pub path: [&'static str; 2],
    key: &'static str,
}

pub const CONDITIONS: List = List { path: ["status", "conditions"], key: "type" };
pub const GATES: List = List { path: ["info", "readinessGates"], key: "conditionType" };

/// A readiness gate that is not met.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    /// The type of the condition that it waits for.
    pub condition: String,
    /// That condition's message, which may be empty.
    pub message: String,
}

impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.message {
            "" => f.write_str(&self.condition),
            message => write!(f, "{} ({message})", self.condition),
        }
    }
}

/// The gates that keep the package from being published.
pub fn unmet(kptfile: &Object) -> Vec<Gate> {
    let gate = |type_: &str| Gate {
        condition: type_.to_owned(),
        message: message(kptfile, type_).unwrap_or_default().to_owned(),
    };
    GATES.types(kptfile).filter(|type_| !is_true(kptfile, type_)).map(gate).collect()
}

/// Whether a condition is true.
pub fn is_true(kptfile: &Object, type_: &str) -> bool {
    CONDITIONS
        .get(kptfile, type_)
        .is_some_and(|condition| condition.text_at(&["status"]) == Some("True"))
}

/// A condition's message.
pub fn message<'a>(kptfile: &'a Object, type_: &str) -> Option<&'a str> {
    CONDITIONS.get(kptfile, type_)?.text_at(&["message"])
}

/// Sets a condition to `True`.
pub fn set_true(kptfile: &mut Object, type_: &str, reason: &str, message: &str) {
    set(kptfile, type_, "True", reason, message);
}

/// Sets a condition to `False`.
pub fn set_false(kptfile: &mut Object, type_: &str, reason: &str, message: &str) {
    set(kptfile, type_, "False", reason, message);
}

fn set(kptfile: &mut Object, type_: &str, status: &str, reason: &str, message: &str) {
    let fields = [("type", type_), ("status", status), ("reason", reason), ("message", message)];
    CONDITIONS.put(kptfile, Node::map(fields.into_iter().filter(|field| !field.1.is_empty())));
}

/// Makes a condition a gate.
pub fn require(kptfile: &mut Object, type_: &str) {
    GATES.put(kptfile, Node::map([(GATES.key, type_)]));
}

impl List {
    pub fn types(self, kptfile: &Object) -> impl Iterator<Item = &str> {
        self.entries(kptfile).iter().filter_map(move |entry| entry.text_at(&[self.key]))
    }

    pub fn get<'a>(self, kptfile: &'a Object, type_: &str) -> Option<&'a Node> {
        self.entries(kptfile).iter().find(|entry| entry.text_at(&[self.key]) == Some(type_))
    }

    /// Puts `entry` in place of any with its key, and sorts the list if that is a change.
    pub fn put(self, kptfile: &mut Object, entry: Node) {
        if self.entries(kptfile).contains(&entry) {
            return;
        }
        let mut entries = self.entries(kptfile).to_vec();
        entries.retain(|other| other.at(&[self.key]) != entry.at(&[self.key]));
        entries.push(entry);
        entries.sort_by(|one, other| one.text_at(&[self.key]).cmp(&other.text_at(&[self.key])));
        self.replace(kptfile, entries);
    }

    pub fn remove(self, kptfile: &mut Object, type_: &str) {
        if self.get(kptfile, type_).is_some() {
            let mut entries = self.entries(kptfile).to_vec();
            entries.retain(|entry| entry.text_at(&[self.key]) != Some(type_));
            self.replace(kptfile, entries);
        }
    }

    pub fn entries(self, kptfile: &Object) -> &[Node] {
        kptfile.root.at(&self.path).map_or(&[], Node::items)
    }

    /// Makes these its entries. An empty list is removed.
    pub fn replace(self, kptfile: &mut Object, entries: Vec<Node>) {
        let [parent, name] = self.path;
        if entries.is_empty() {
            kptfile.root.prune(&self.path);
        } else if let Some(list) = kptfile
            .root
            .field(parent, IfMissing::Create)
            .and_then(|node| node.field(name, IfMissing::Create))
        {
            list.value = Value::List(entries);
        }
    }
}
