//! One cluster's objects of one kind, and the watches on them. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::object::{METADATA_TYPE, Object};
use crate::refusal::Refusal;
use crate::request::{Form, Options, Selector};

/// How many changes back a watch can start. Each keeps its object in memory, on every cluster.
const HISTORY: usize = 400;

/// A namespace, which is empty for a Namespace, and a name.
pub type Key = (String, String);

/// What a store holds.
#[derive(Clone, Copy, Default)]
pub enum Kind {
    #[default]
    Secret,
    Namespace,
}

#[derive(Default)]
pub struct Store {
    pub objects: BTreeMap<Key, Arc<Object>>,
    /// How many writes have created an object or changed its data.
    pub changes: usize,
    pub last_change: Option<SystemTime>,
    /// How many objects lists have returned.
    pub listed: usize,
    kind: Kind,
    /// How many writes there have been. The last ones are in `history`.
    version: u64,
    history: VecDeque<Event>,
    watches: Vec<Watch>,
}

struct Event {
    namespace: String,
    old: Option<Arc<Object>>,
    new: Arc<Object>,
    outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Stored,
    Deleted,
}

struct Watch {
    namespace: Option<String>,
    selector: Selector,
    form: Form,
    lines: UnboundedSender<Bytes>,
}

impl Store {
    pub fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn get(&self, key: &Key) -> Result<Arc<Object>, Refusal> {
        self.objects.get(key).cloned().ok_or(Refusal::NotFound)
    }

    pub fn create(&mut self, key: Key, object: Value) -> Result<Arc<Object>, Refusal> {
        if self.objects.contains_key(&key) {
            return Err(Refusal::AlreadyExists);
        }
        let uid = format!("00000000-0000-4000-8000-{:012x}", self.version);
        self.record(key, object, &uid, Outcome::Stored).inspect(|_| self.count_change())
    }

    /// The `uid` and `resourceVersion` of `object` are preconditions, if it has them.
    pub fn replace(&mut self, key: Key, object: Value) -> Result<Arc<Object>, Refusal> {
        let (old, uid) = self.meeting(&key, &object["metadata"])?;
        if old["data"] != object["data"] {
            self.count_change();
        }
        self.record(key, object, &uid, Outcome::Stored)
    }

    pub fn delete(&mut self, key: Key, preconditions: &Value) -> Result<Arc<Object>, Refusal> {
        let (old, uid) = self.meeting(&key, preconditions)?;
        self.record(key, old, &uid, Outcome::Deleted)
    }

    /// One page. Later pages show the present, under the version of the first: a watch from there
    /// repeats what they have already shown, and misses nothing.
    pub fn list(&mut self, namespace: Option<&str>, options: &Options) -> Result<Bytes, Refusal> {
        let (version, start) = match options.after.as_deref() {
            None => {
                let first = (namespace.unwrap_or_default().to_owned(), String::new());
                (self.version.to_string(), Bound::Included(first))
            }
            Some(token) => {
                let (version, last): (String, Key) = serde_json::from_str(token)?;
                (version, Bound::Excluded(last))
            }
        };
        let rest = self.objects.range((start, Bound::Unbounded));
        let mut selected = rest
            .take_while(|((found, _), _)| namespace.is_none_or(|only| only == found))
            .filter(|(_, object)| options.selector.matches(&object.labels));
        let page = Vec::from_iter(selected.by_ref().take(options.limit.unwrap_or(usize::MAX)));
        let last = page.last().filter(|_| selected.next().is_some());
        let token = last.map(|(key, _)| serde_json::to_string(&(&version, key))).transpose()?;
        let metadata = serde_json::json!({"resourceVersion": version, "continue": token});
        let items = page.iter().map(|(_, object)| object.bytes(options.form));
        let items = items.collect::<Result<Vec<_>, _>>()?.join(&b","[..]);
        self.listed += page.len();
        let head = format!(r#"{{"metadata":{metadata},"items":["#);
        Ok([head.as_bytes(), &items, b"]}"].concat().into())
    }

    /// The lines of a watch, which ends when they are dropped.
    pub fn watch(
        &mut self,
        namespace: Option<&str>,
        options: &Options,
    ) -> Result<UnboundedReceiver<Bytes>, Refusal> {
        let missed = self.version.saturating_sub(options.version.ok_or(Refusal::Unsupported)?);
        let seen = self.history.len().checked_sub(missed as usize).ok_or(Refusal::Expired)?;
        let (lines, receiver) = mpsc::unbounded_channel();
        let (namespace, selector) = (namespace.map(str::to_owned), options.selector.clone());
        let watch = Watch { namespace, selector, form: options.form, lines };
        self.history.range(seen..).try_for_each(|event| watch.tell(event))?;
        self.watches.push(watch);
        Ok(receiver)
    }

    /// How many watches are open.
    pub fn watches(&mut self) -> usize {
        self.watches.retain(|watch| !watch.lines.is_closed());
        self.watches.len()
    }

    pub fn send_bookmarks(&self) {
        for watch in &self.watches {
            let type_ = match (watch.form, self.kind) {
                (Form::Whole, Kind::Secret) => r#""apiVersion":"v1","kind":"Secret""#,
                (Form::Whole, Kind::Namespace) => r#""apiVersion":"v1","kind":"Namespace""#,
                (Form::Metadata, _) => METADATA_TYPE,
            };
            let version = self.version;
            let object = format!(r#"{{{type_},"metadata":{{"resourceVersion":"{version}"}}}}"#);
            watch.send("BOOKMARK", object.as_bytes());
        }
    }

    /// The object at `key` and its UID, if it meets the `preconditions`.
    fn meeting(&self, key: &Key, preconditions: &Value) -> Result<(Value, String), Refusal> {
        let found = self.get(key)?.parsed()?;
        let holds = |field: &&str| {
            preconditions[*field].is_null() || preconditions[*field] == found["metadata"][*field]
        };
        if !["uid", "resourceVersion"].iter().all(holds) {
            return Err(Refusal::Conflict);
        }
        let uid = found["metadata"]["uid"].as_str().unwrap_or_default().to_owned();
        Ok((found, uid))
    }

    fn count_change(&mut self) {
        (self.changes, self.last_change) = (self.changes + 1, Some(SystemTime::now()));
    }

    fn record(
        &mut self,
        key: Key,
        object: Value,
        uid: &str,
        outcome: Outcome,
    ) -> Result<Arc<Object>, Refusal> {
        let new = Arc::new(Object::new(object, uid, self.version + 1)?);
        self.version += 1;
        let namespace = key.0.clone();
        let old = match outcome {
            Outcome::Stored => self.objects.insert(key, new.clone()),
            Outcome::Deleted => self.objects.remove(&key),
        };
        let event = Event { namespace, old, new: new.clone(), outcome };
        self.watches.iter().try_for_each(|watch| watch.tell(&event))?;
        self.history.push_back(event);
        if self.history.len() > HISTORY {
            self.history.pop_front();
        }
        Ok(new)
    }
}

impl Watch {
    fn tell(&self, Event { namespace, old, new, outcome }: &Event) -> Result<(), Refusal> {
        if self.namespace.as_ref().is_some_and(|only| only != namespace) {
            return Ok(());
        }
        let was = old.as_ref().is_some_and(|old| self.selector.matches(&old.labels));
        let is = *outcome == Outcome::Stored && self.selector.matches(&new.labels);
        let type_ = match (was, is) {
            (false, false) => return Ok(()),
            (false, true) => "ADDED",
            (true, true) => "MODIFIED",
            (true, false) => "DELETED",
        };
        self.send(type_, &new.bytes(self.form)?);
        Ok(())
    }

    fn send(&self, type_: &str, object: &[u8]) {
        let line = [br#"{"type":""#, type_.as_bytes(), br#"","object":"#, object, b"}\n"].concat();
        _ = self.lines.send(line.into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key(namespace: &str, name: &str) -> Key {
        (namespace.to_owned(), name.to_owned())
    }

    fn secret(name: &str, owner: &str) -> Value {
        json!({"metadata": {"name": name, "labels": {"owner": owner}}})
    }

    fn ours() -> Options {
        Options { selector: Selector::parse("owner=us").unwrap(), ..Options::default() }
    }

    #[test]
    fn pages_hold_each_selected_secret_once() {
        let mut store = Store::default();
        for (namespace, name, owner) in [
            ("a", "1", "us"),
            ("b", "2", "us"),
            ("b", "3", "them"),
            ("b", "4", "us"),
            ("c", "5", "us"),
        ] {
            store.create(key(namespace, name), secret(name, owner)).unwrap();
        }
        for (namespace, expected) in [(None, "1245"), (Some("b"), "24")] {
            let (mut options, mut names) = (Options { limit: Some(1), ..ours() }, String::new());
            while names.is_empty() || options.after.is_some() {
                let page = store.list(namespace, &options).unwrap();
                let page: Value = serde_json::from_slice(&page).unwrap();
                names += page["items"][0]["metadata"]["name"].as_str().unwrap();
                options.after = page["metadata"]["continue"].as_str().map(str::to_owned);
            }
            assert_eq!(names, expected);
        }
    }

    #[test]
    fn a_watch_starts_after_its_version_and_follows_its_selector() {
        let mut store = Store::default();
        store.create(key("a", "x"), secret("x", "us")).unwrap();
        store.replace(key("a", "x"), secret("x", "us")).unwrap();
        let mut lines = store.watch(Some("a"), &Options { version: Some(1), ..ours() }).unwrap();
        store.create(key("b", "x"), secret("x", "us")).unwrap();
        store.replace(key("a", "x"), secret("x", "them")).unwrap();
        store.replace(key("a", "x"), secret("x", "us")).unwrap();
        store.delete(key("a", "x"), &Value::Null).unwrap();

        let events = std::iter::from_fn(|| lines.try_recv().ok());
        let types =
            events.map(|line| serde_json::from_slice::<Value>(&line).unwrap()["type"].take());
        assert_eq!(Vec::from_iter(types), ["MODIFIED", "DELETED", "ADDED", "DELETED"]);
        drop(lines);
        assert_eq!(store.watches(), 0);
    }

    #[test]
    fn a_namespace_that_comes_after_a_list_is_watched_as_metadata() {
        let mut store = Store::of(Kind::Namespace);
        let namespace = |name: &str| json!({"metadata": {"name": name}, "spec": {}});
        let mut options = Options { form: Form::Metadata, ..Options::default() };
        store.create(key("", "a"), namespace("a")).unwrap();
        let list: Value = serde_json::from_slice(&store.list(None, &options).unwrap()).unwrap();
        store.create(key("", "b"), namespace("b")).unwrap();
        options.version = list["metadata"]["resourceVersion"].as_str().unwrap().parse().ok();
        let line = store.watch(None, &options).unwrap().try_recv().unwrap();
        let event: Value = serde_json::from_slice(&line).unwrap();

        for (object, name) in [(&list["items"][0], "a"), (&event["object"], "b")] {
            assert_eq!(object["kind"], "PartialObjectMetadata");
            assert_eq!(object["metadata"]["name"], name);
            assert!(object["spec"].is_null());
        }
    }

    #[test]
    fn a_write_from_a_stale_version_is_refused() {
        let mut store = Store::default();
        let first = store.create(key("a", "x"), secret("x", "us")).unwrap().parsed().unwrap();
        store.replace(key("a", "x"), first.clone()).unwrap();
        let refusals = [
            store.create(key("a", "x"), secret("x", "us")).err(),
            store.delete(key("a", "x"), &first["metadata"]).err(),
            store.replace(key("a", "x"), first).err(),
        ];
        assert_eq!(
            refusals,
            [Refusal::AlreadyExists, Refusal::Conflict, Refusal::Conflict].map(Some)
        );
    }
}
