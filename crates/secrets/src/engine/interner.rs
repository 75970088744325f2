//! One allocation for values that are equal.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

const FIRST_SWEEP: usize = 16;

/// Values that nobody holds any more are dropped whenever their number has doubled.
pub struct Interner<T>(Mutex<Pool<T>>);

struct Pool<T> {
    values: HashSet<Arc<T>>,
    sweep_at: usize,
}

impl<T: Eq + Hash> Interner<T> {
    pub fn share(&self, value: T) -> Arc<T> {
        let Pool { values, sweep_at } = &mut *self.0.lock();
        if let Some(known) = values.get(&value) {
            return known.clone();
        }
        if values.len() >= *sweep_at {
            values.retain(|known| Arc::strong_count(known) > 1);
            *sweep_at = FIRST_SWEEP.max(2 * values.len());
        }
        let value = Arc::new(value);
        values.insert(value.clone());
        value
    }
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(Mutex::new(Pool { values: HashSet::new(), sweep_at: FIRST_SWEEP }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_value_is_shared_and_the_others_do_not_pile_up() {
        let interner = Interner::default();
        let held = interner.share(0);
        (1..1000).for_each(|value| drop(interner.share(value)));
        assert!(Arc::ptr_eq(&held, &interner.share(0)));
        assert!(interner.0.lock().values.len() <= FIRST_SWEEP);
    }
}
