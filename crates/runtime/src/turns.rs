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
pub struct Turns<T> {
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
    /// Adds `work` at the end of the line of `namespace`.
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

    /// Ends one piece of work that `namespace` has started.
    pub fn finish(&mut self, namespace: &str) {
        self.running -= 1;
        self.edit(namespace, |line| line.place.running -= 1);
    }

    /// Drops the waiting work of `namespace` that `is_unwanted` picks.
    pub fn withdraw(&mut self, namespace: &str, is_unwanted: impl Fn(&T) -> bool) {
        self.edit(namespace, |line| line.waiting.retain(|work| !is_unwanted(work)));
    }

    pub(crate) fn has_waiting(&self) -> bool {
        !self.order.is_empty()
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn namespaces_alternate_however_much_each_has_waiting() {
        let mut turns = Turns::default();
        for work in ["a1", "a2", "a3", "a4", "b1", "b2", "c1"] {
            turns.push(&work[..1], work);
        }
        let served = std::iter::from_fn(|| {
            turns.start(Width::shared(1)).inspect(|work| turns.finish(&work[..1]))
        });
        assert_eq!(Vec::from_iter(served), ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]);
    }

    #[derive(Clone, Debug)]
    enum Step {
        Push(usize),
        Finish(prop::sample::Index),
        Withdraw(usize),
    }

    fn step() -> impl Strategy<Value = Step> {
        prop_oneof![
            4 => Just(Step::Push(0)),
            4 => (0..5_usize).prop_map(Step::Push),
            5 => any::<prop::sample::Index>().prop_map(Step::Finish),
            1 => (0..5_usize).prop_map(Step::Withdraw),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn all_work_starts_once_in_order_within_the_width_and_in_turn(
            steps in prop::collection::vec(step(), 0..200),
            total in 1..10_usize,
            is_shared: bool,
        ) {
            let width = if is_shared { Width::shared(total) } else { Width::one_each(total) };
            let (mut turns, mut running) = (Turns::default(), Vec::<usize>::new());
            let mut waiting: [VecDeque<usize>; 5] = Default::default();
            // Who has started while each namespace waited with nothing running.
            let mut passed_by: [Vec<usize>; 5] = Default::default();
            for (number, step) in steps.into_iter().enumerate() {
                match step {
                    Step::Push(namespace) => {
                        turns.push(&namespace.to_string(), (namespace, number));
                        waiting[namespace].push_back(number);
                    }
                    Step::Finish(_) if running.is_empty() => {}
                    Step::Finish(which) => {
                        turns.finish(&running.remove(which.index(running.len())).to_string());
                    }
                    Step::Withdraw(namespace) => {
                        turns.withdraw(&namespace.to_string(), |_| true);
                        waiting[namespace].clear();
                        passed_by[namespace].clear();
                    }
                }
                while let Some((namespace, number)) = turns.start(width) {
                    prop_assert_eq!(waiting[namespace].pop_front(), Some(number));
                    let is_first = !running.contains(&namespace);
                    running.push(namespace);
                    let room = if is_first { total } else { total - width.spare };
                    prop_assert!(running.len() <= room);
                    passed_by[namespace].clear();
                    for other in (0..5).filter(|n| !waiting[*n].is_empty() && !running.contains(n)) {
                        prop_assert!(is_first && !passed_by[other].contains(&namespace));
                        passed_by[other].push(namespace);
                    }
                }
                for namespace in (0..5).filter(|n| !waiting[*n].is_empty()) {
                    let room = if running.contains(&namespace) { total - width.spare } else { total };
                    prop_assert!(running.len() >= room, "work waits beside a slot that it may use");
                }
                let is_idle = running.is_empty() && waiting.iter().all(VecDeque::is_empty);
                prop_assert_eq!(turns.lines.is_empty(), is_idle);
            }
        }
    }
}
