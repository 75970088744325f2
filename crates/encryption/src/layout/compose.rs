//! Writing a layout as a file.
//!
//! A KMS provider may be listed once, a wildcard in one entry only, and nothing after a wildcard
//! that covers it. An exact name may be in several entries, whose lists are joined, and that is how
//! one provider serves resources that differ in their other keys.

use super::rings::{Layout, Ring};
use crate::file::{Configuration, Entry};
use crate::key::Key;
use crate::resource::Selector;

impl Layout {
    /// A file that means exactly this, unless no file can.
    pub fn compose(&self) -> Option<Configuration> {
        let mut builder = FileBuilder::default();
        for (selector, ring) in self.rings() {
            builder.add(selector, self.pieces(selector, ring));
        }
        if builder.entries.is_empty() {
            builder.add(&Selector::secrets(), vec![vec![Key::Identity]]);
        }
        let file = Configuration::new(builder.ordered()?).ok()?;
        (Self::from(&file) == *self).then_some(file)
    }

    /// The lists that join to `ring`, the writer's first.
    fn pieces(&self, selector: &Selector, ring: &Ring) -> Vec<Vec<Key>> {
        let list = |ring: &Ring| ring.keys().cloned().collect::<Vec<_>>();
        let users = |key: &Key| {
            let label = key.label();
            self.rings().filter(move |(_, other)| other.reads(&label))
        };
        let plugins = || ring.keys().filter(|key| is_plugin(key));
        if !is_exact(selector) || plugins().flat_map(users).all(|(_, other)| other == ring) {
            return vec![list(ring)];
        }

        let mut pieces = Vec::new();
        for plugin in plugins() {
            let wildcard = users(plugin).find(|(user, _)| !is_exact(user));
            let piece = wildcard.map_or_else(|| vec![plugin.clone()], |(_, ring)| list(ring));
            if !pieces.contains(&piece) {
                pieces.push(piece);
            }
        }
        match pieces.iter().position(|piece| piece.first() == Some(ring.writer())) {
            Some(first) => pieces.swap(0, first),
            None => pieces.insert(0, vec![ring.writer().clone()]),
        }
        let mut rest = list(ring);
        rest.retain(|key| !pieces.iter().flatten().any(|placed| placed == key));
        pieces.extend(Some(rest).filter(|rest| !rest.is_empty()));
        pieces
    }
}

#[derive(Default)]
struct FileBuilder {
    entries: Vec<Entry>,
    /// Pairs of entries of which the first holds a writer, and so must come before the second.
    before: Vec<(usize, usize)>,
}

impl FileBuilder {
    fn add(&mut self, selector: &Selector, pieces: Vec<Vec<Key>>) {
        let whole = pieces.len() == 1 && is_exact(selector);
        let mut first = None;
        for keys in pieces {
            let shares = |(at, entry): (usize, &Entry)| {
                let free = !self.before.iter().any(|&(one, other)| one == at || other == at);
                let tidy = whole && free && entry.selectors.iter().all(is_exact);
                entry.keys == keys && (tidy || keys.iter().any(is_plugin))
            };
            let at = self.entries.iter().enumerate().position(shares).unwrap_or_else(|| {
                self.entries.push(Entry { selectors: Vec::new(), keys });
                self.entries.len() - 1
            });
            self.entries[at].selectors.push(selector.clone());
            match first {
                None => first = Some(at),
                Some(first) => self.before.push((first, at)),
            }
        }
    }

    /// The entries in an order that keeps every writer first and masks nothing.
    fn ordered(self) -> Option<Vec<Entry>> {
        let precedes = |one: usize, other: usize| {
            let (narrow, wide) = (&self.entries[one].selectors, &self.entries[other].selectors);
            self.before.contains(&(one, other))
                || wide.iter().any(|wide| narrow.iter().any(|narrow| wide.covers(narrow)))
        };
        let mut left: Vec<_> = (0..self.entries.len()).collect();
        let mut ordered = Vec::new();
        while !left.is_empty() {
            let next = left
                .iter()
                .position(|&candidate| !left.iter().any(|&one| precedes(one, candidate)))?;
            ordered.push(self.entries[left.remove(next)].clone());
        }
        Some(ordered)
    }
}

fn is_exact(selector: &Selector) -> bool {
    matches!(selector, Selector::Exact(_))
}

fn is_plugin(key: &Key) -> bool {
    matches!(key, Key::Kms(_))
}
