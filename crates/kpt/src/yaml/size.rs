//! Bounding the memory that trees take, by counting their values.
//!
//! A value takes about 170 bytes in each copy of a tree, however short its text. So a package's size
//! in bytes says little.

use std::cell::Cell;

use super::node::{Node, Value};

/// How many values a package, or a function's output, may hold.
pub const VALUE_LIMIT: usize = 150_000;
pub const TOO_MANY: &str = "the package is over the limit of 150,000 values; split it";

/// What a mapping or a list counts as, since it has room for four members from the start.
pub const COLLECTION: usize = 4;
/// How many bytes of text count as one value.
pub const TEXT: usize = 64;

thread_local! {
    /// How many more values the work on this thread may make. See [`within_values`].
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

/// The values that have been read from one package.
#[derive(Default)]
pub struct Tally(usize);

impl Tally {
    /// Counts values before they are made.
    pub fn add(&mut self, values: usize) -> Result<(), &'static str> {
        self.0 = self.0.saturating_add(values);
        if self.0 > VALUE_LIMIT { Err(TOO_MANY) } else { spend(values) }
    }

    pub fn total(&self) -> usize {
        self.0
    }
}

/// What `work` returns, or `None` if it had to be stopped because it reads and writes more than
/// `allowance` values in all. By this a caller learns that work is large before it takes the memory.
pub fn within_values<T>(allowance: usize, work: impl FnOnce() -> T) -> Option<T> {
    struct Lift;
    impl Drop for Lift {
        fn drop(&mut self) {
            ALLOWANCE.set(None);
        }
    }
    let _even_after_a_panic = Lift;
    ALLOWANCE.set(Some(allowance));
    Some(work()).filter(|_| ALLOWANCE.get() != Some(0))
}

/// Takes `values` from the allowance, if the thread has one.
pub fn spend(values: usize) -> Result<(), &'static str> {
    let left = ALLOWANCE.get().map(|left| left.saturating_sub(values));
    ALLOWANCE.set(left);
    if left == Some(0) { Err("the work is past its allowance") } else { Ok(()) }
}

/// How many values a tree counts as, and how deep it is.
pub fn measure(node: &Node) -> (usize, usize) {
    let (own, opens) = match &node.value {
        Value::List(_) => (COLLECTION, 1),
        Value::Map(fields) => {
            (COLLECTION + fields.keys().map(|name| name.len() / TEXT).sum::<usize>(), 1)
        }
        Value::Text(text) | Value::Float(text) => (1 + text.len() / TEXT, 0),
        Value::Null | Value::Bool(_) | Value::Integer(_) => (1, 0),
    };
    let own = own + node.note.as_ref().map_or(0, |note| note.len() / TEXT);
    let fields = node.fields().into_iter().flat_map(|fields| fields.values());
    node.items().iter().chain(fields).map(measure).fold((own, opens), |(values, height), member| {
        (values + member.0, height.max(member.1 + 1))
    })
}
