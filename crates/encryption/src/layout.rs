//! What a file means: for each resource, the key that writes and the keys that read.

mod compose;
mod rings;

pub use self::rings::{Layout, Ring};
