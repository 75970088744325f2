//! One vault and its items.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use jiff::Timestamp;

use super::item::Item;
use super::reply::to_json;
use super::wire::{self, FullItem, History, Summary};

/// A vault. Its history's version is its `contentVersion`.
pub(super) struct Vault {
    pub(super) name: String,
    pub(super) history: History,
    /// By the time of creation, which no two items share.
    items: BTreeMap<Timestamp, Stored>,
    by_id: HashMap<String, Timestamp>,
    by_title: HashMap<String, BTreeSet<Timestamp>>,
}

/// An item with its replies, made in advance so that serving costs a benchmark little.
pub(super) struct Stored {
    history: History,
    pub(super) item: Item,
    pub(super) summary: Bytes,
    pub(super) full: Bytes,
    /// In the order of the item's files.
    pub(super) files: Vec<Bytes>,
}

impl Vault {
    pub(super) fn new(id: &str, name: &str, now: Timestamp) -> Self {
        Self {
            name: name.to_owned(),
            history: History::new(id.to_owned(), now),
            items: BTreeMap::new(),
            by_id: HashMap::new(),
            by_title: HashMap::new(),
        }
    }

    pub(super) fn to_json(&self) -> Bytes {
        let active = self.items.values().filter(|stored| !stored.item.archived).count();
        to_json(&wire::Vault::new(&self.history, &self.name, active))
    }

    /// Every item, newest first.
    pub(super) fn items(&self) -> impl Iterator<Item = &Stored> {
        self.items.values().rev()
    }

    /// The items with exactly this title, newest first.
    pub(super) fn titled(&self, title: &str) -> impl Iterator<Item = &Stored> {
        let times = self.by_title.get(title).into_iter().flatten().rev();
        times.filter_map(|created| self.items.get(created))
    }

    pub(super) fn item(&self, id: &str) -> Option<&Stored> {
        self.items.get(self.by_id.get(id)?)
    }

    pub(super) fn put(&mut self, item: &Item, now: Timestamp) -> String {
        let old = match &item.id {
            Some(id) => self.item(id),
            None => self.titled(&item.title).last(),
        };
        match old {
            Some(old) => self.insert(old.history.next(now), item),
            None => self.add(item, now),
        }
    }

    pub(super) fn add(&mut self, item: &Item, now: Timestamp) -> String {
        self.insert(History::new(item.id.clone().unwrap_or_else(super::id::new_id), now), item)
    }

    pub(super) fn remove(&mut self, id: &str) {
        if let Some(created) = self.by_id.remove(id)
            && let Some(old) = self.items.remove(&created)
        {
            self.by_title.entry(old.item.title).or_default().remove(&created);
        }
    }

    fn insert(&mut self, history: History, item: &Item) -> String {
        let (id, created) = (history.id.clone(), history.created);
        self.remove(&id);
        self.by_id.insert(id.clone(), created);
        self.by_title.entry(item.title.clone()).or_default().insert(created);
        self.items.insert(created, Stored::new(&self.history.id, history, item));
        id
    }
}

impl Stored {
    fn new(vault_id: &str, history: History, item: &Item) -> Self {
        let summary = Summary::new(vault_id, &history, item);
        let full = FullItem::new(&summary, item);
        Self {
            summary: to_json(&summary),
            files: full.files.iter().map(to_json).collect(),
            full: to_json(&full),
            item: item.clone(),
            history,
        }
    }
}
