//! Where one of a set's variants puts its package.

use lanyard_runtime::Key;

/// What tells one of a set's variants from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Destination {
    pub repository: Key,
    pub package: String,
}
