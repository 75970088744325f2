//! Serving namespaces in turn, so that a busy or stuck one delays no other. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// How much work may run at once.
#[derive(Clone, Copy, Debug)]
pub struct Width {
    total: usize,
    /// The last slots, which go only to a namespace that has nothing running.
    spare: usize,
}

impl Width {
    /// One namespace may take three quarters of `total`. The rest are for namespaces that have
    /// nothing running.
    pub const fn shared(total: usize) -> Self {
        Self { total, spare: total / 4 }
    }

    /// A namespace may take one of `total`.
    pub const fn one_each(total: usize) -> Self {
        Self { total, spare: total }
    }

    /// Whether a namespace that has `own` of `all` the running work may start more.
    fn admits(self, own: usize, all: usize) -> bool {
        all < if own == 0 { self.total } else { self.total - self.spare }
    }
}

/// Work that waits or runs, by namespace.
///
/// The next to start is from the namespace that has the least running, and among those from the one
/// that has waited longest for a turn. A namespace's own work starts in order.
pub(crate) struct Turns<T> {
    lines: BTreeMap<Arc<str>, Line<T>>,
    /// The namespaces that have work waiting, next first.
    order: BTreeMap<Place, Arc<str>>,
    running: usize,
    tickets: u64,
}

struct Line<T> {
    waiting: VecDeque<T>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    running: usize,
    /// Drawn on arrival, and again at each start.
    ticket: u64,
}

impl<T> Turns<T> {
    pub fn push(&mut self, namespace: &str, work: T) {
        if !self.lines.contains_key(namespace) {
            let place = Place { running: 0, ticket: self.draw() };
            self.lines.insert(namespace.into(), Line { waiting: VecDeque::new(), place });
        }
        self.edit(namespace, |line| line.waiting.push_back(work));
    }

    /// The work whose turn it is, if `width` has room. It runs until [`Turns::finish`].
    pub fn start(&mut self, width: Width) -> Option<T> {
        let (place, namespace) = self.order.first_key_value()?;
        if !width.admits(place.running, self.running) {
            return None;
        }
        let (namespace, ticket) = (namespace.clone(), self.draw());
        self.running += 1;
        self.edit(&namespace, |line| {
            line.place = Place { running: line.place.running + 1, ticket };
            line.waiting.pop_front()
        })?
    }

    pub fn finish(&mut self, namespace: &str) {
        self.running -= 1;
        self.edit(namespace, |line| line.place.running -= 1);
    }

    fn draw(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }

    /// Changes a namespace's line, and keeps its place in the order true.
    fn edit<R>(&mut self, namespace: &str, change: impl FnOnce(&mut Line<T>) -> R) -> Option<R> {
        let name = self.lines.get_key_value(namespace)?.0.clone();
        let line = self.lines.get_mut(namespace)?;
        self.order.remove(&line.place);
        let result = change(line);
        if !line.waiting.is_empty() {
            self.order.insert(line.place, name);
        } else if line.place.running == 0 {
            self.lines.remove(namespace);
        }
        if self.lines.is_empty() {
            // An emptied map keeps its last node.
            *self = Self::default();
        }
        Some(result)
    }
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { lines: BTreeMap::new(), order: BTreeMap::new(), running: 0, tickets: 0 }
    }
}
