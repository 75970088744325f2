//! The SyncedSecret `a/db` in each of its states, and a hub that holds it.

use std::cell::RefCell;
use std::fmt::Display;

use lanyard_api::lanyard::SyncedSecret;
use lanyard_fakekube::FakeKube;
use lanyard_runtime::command::Output;
use lanyard_runtime::inspect::HubFlags;
use lanyard_runtime::{Key, Kube};
use serde_json::{Value, json};

use super::advice::Advice;
use super::object::Observed;
use super::target::Target;

pub fn advice() -> Advice {
    Advice { key: Key::new("a", "db"), flags: HubFlags(vec!["--context blue".into()]) }
}

/// Revision 8, Ready on three clusters in three waves, with each of `changes` as a merge patch.
pub fn manifest(changes: &[Value]) -> Value {
    let wave =
        |env: &str| json!({"selector": {"matchLabels": {"env": env}}, "approval": env != "test"});
    let sources = |version: &str| json!([{"source": "vault", "path": "apps/db", "version": version, "written": version, "keys": 1}]);
    let groups = [
        group("Current", 8, 1, "east"),
        group("Current", 8, 2, "west"),
        group("Current", 8, 3, "north"),
    ];
    let mut object = json!({
        "metadata": {"namespace": "a", "name": "db", "generation": 1},
        "spec": {"from": [], "rollout": {"waves": [wave("test"), wave("staging"), wave("prod")]}},
        "status": {
            "conditions": [condition("True", "Synced")],
            "revision": 8,
            "hubRevision": 8,
            "lastChangeTime": "1970-01-01T00:00:00Z",
            "sources": sources("12"),
            "previous": {"revision": 7, "sources": sources("11")},
            "clusters": {"selected": 3, "current": 3, "revisions": groups},
        },
    });
    changes.iter().for_each(|change| merge(&mut object, change));
    object
}

pub fn observed(changes: &[Value]) -> Observed {
    serde_json::from_str(&manifest(changes).to_string()).unwrap()
}

/// A status that is not Ready.
pub fn failing(reason: &str) -> Value {
    json!({"conditions": [condition("False", reason)]})
}

pub fn group(state: &str, revision: u64, wave: u32, cluster: &str) -> Value {
    json!({"state": state, "revision": revision, "wave": wave, "clusters": [cluster]})
}

pub fn west_fails() -> Value {
    let mut status = failing("ClustersNotCurrent");
    status["clusters"] = json!({
        "current": 2,
        "failing": [{"name": "west", "reason": "Forbidden", "message": "denied"}],
        "revisions": [group("Current", 8, 1, "east"), group("Failing", 7, 2, "west"), group("Current", 8, 3, "north")],
    });
    json!({"status": status})
}

/// A rollout in which `wave` is the last that has started.
pub fn rolling(wave: u32, phase: &str) -> Value {
    let mut status = failing(match phase {
        "AwaitingApproval" => phase,
        "Blocked" => "RolloutBlocked",
        "Halted" => "RolloutHalted",
        _ => "RolloutInProgress",
    });
    let groups = (1..).zip(["east", "west", "north"]).map(|(number, name)| match number <= wave {
        true => group("Current", 8, number, name),
        false => group("Held", 7, number, name),
    });
    let groups = Vec::from_iter(groups);
    status["rollout"] = json!({"wave": wave, "phase": phase, "wavesDigest": ""});
    status["clusters"] = json!({"current": wave, "revisions": groups});
    status["hubRevision"] = json!(7);
    json!({"status": status})
}

pub fn undone() -> Value {
    let mut status = failing("RolloutUndone");
    merge(&mut status, &json!({"revision": 7, "undoneRevision": 8, "highestRevision": 8}));
    status["previous"] = Value::Null;
    json!({"status": status})
}

/// Revision 8 began while the undo of an earlier one was held.
pub fn changed_after_undo() -> Value {
    json!({"status": {"undoneRevision": 6}})
}

pub fn suspended() -> Value {
    json!({"spec": {"suspend": true}, "status": failing("Suspended")})
}

fn condition(status: &str, reason: &str) -> Value {
    json!({"type": "Ready", "status": status, "reason": reason, "message": "why", "observedGeneration": 1})
}

fn merge(object: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return object.clone_from(patch) };
    if !object.is_object() {
        *object = json!({});
    }
    for (name, change) in changes {
        match change {
            Value::Null => _ = object.as_object_mut().unwrap().remove(name),
            _ => merge(&mut object[name], change),
        }
    }
}

pub struct Hub {
    pub server: FakeKube,
    pub target: Target,
}

impl Hub {
    pub fn with(changes: &[Value]) -> Self {
        let (server, Advice { key, flags }) = (FakeKube::default(), advice());
        let hub = Self { target: Target::new(Kube::from(server.client()), flags, key), server };
        hub.report(changes);
        hub
    }

    /// Stores [`manifest`], and keeps the annotations that the object has.
    pub fn report(&self, changes: &[Value]) {
        let mut synced: SyncedSecret = serde_json::from_value(manifest(changes)).unwrap();
        synced.metadata.annotations = self.stored().and_then(|it| it.metadata.annotations);
        self.server.put(&synced);
    }

    pub fn remove(&self) {
        self.server.remove::<SyncedSecret>("a", "db");
    }

    pub fn annotation(&self, key: &str) -> Option<String> {
        self.stored()?.metadata.annotations?.remove(key)
    }

    fn stored(&self) -> Option<SyncedSecret> {
        self.server.get("a", "db")
    }
}

/// Everything that a command has printed.
#[derive(Default)]
pub struct Transcript(RefCell<Vec<String>>);

impl Transcript {
    pub fn text(&self) -> String {
        self.0.borrow().join("\n")
    }
}

impl Output for Transcript {
    fn line(&self, text: &dyn Display) -> std::io::Result<()> {
        self.0.borrow_mut().push(text.to_string());
        Ok(())
    }

    fn note(&self, text: &dyn Display) {
        self.0.borrow_mut().push(format!("note: {text}"));
    }

    fn warning(&self, text: &dyn Display) {
        self.0.borrow_mut().push(format!("warning: {text}"));
    }
}
