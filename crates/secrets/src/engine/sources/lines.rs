//! The order of one source's reads: namespaces in turn, and in each the most pressing first. No I/O.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::Arc;

use lanyard_runtime::{Turns, Width};
use lanyard_stores::ItemRef;
use tokio::time::Instant;

/// Eight reads at once, and two more for namespaces that have none.
const WIDTH: Width = Width::shared(10);

/// A read's place in the line of its namespace. The least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    /// Somebody is waiting for it.
    Urgent(Instant),
    Routine(Instant),
}

type Line = BinaryHeap<Reverse<(Place, Arc<ItemRef>)>>;

/// An item waits in the line of each namespace that reads it, and the first turn serves them all.
#[derive(Default)]
pub struct Lines {
    /// Each of these namespaces is either waiting in `turns`, or is `next`.
    lines: HashMap<Arc<str>, Line>,
    turns: Turns<Arc<str>>,
    next: Option<Arc<str>>,
}

impl Lines {
    pub fn push(&mut self, namespace: &Arc<str>, place: Place, item: &Arc<ItemRef>) {
        let line = self.lines.entry(namespace.clone()).or_insert_with(|| {
            self.turns.push(namespace, namespace.clone());
            Line::new()
        });
        line.push(Reverse((place, item.clone())));
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Whether some namespace may start a read now.
    pub fn has_turn(&mut self) -> bool {
        self.next = self.next.take().or_else(|| self.turns.start(WIDTH));
        self.next.is_some()
    }

    /// That namespace, and its first item that `is_waiting` still. The turn lasts until
    /// [`Lines::end_turn`].
    pub fn take_turn(
        &mut self,
        is_waiting: impl Fn(&ItemRef) -> bool,
    ) -> Option<(Arc<str>, Arc<ItemRef>)> {
        let namespace = self.next.take()?;
        let mut line = self.lines.remove(&namespace).unwrap_or_default();
        let mut items = std::iter::from_fn(|| line.pop()).map(|Reverse((_, item))| item);
        let item = items.find(|item| is_waiting(item));
        if !line.is_empty() {
            self.turns.push(&namespace, namespace.clone());
            self.lines.insert(namespace.clone(), line);
        }
        if item.is_none() {
            self.end_turn(&namespace);
        }
        Some((namespace, item?))
    }

    pub fn end_turn(&mut self, namespace: &str) {
        self.turns.finish(namespace);
    }
}
