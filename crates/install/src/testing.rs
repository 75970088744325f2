//! Instances for the tests.

pub use lanyard_modules::ALL;
use lanyard_runtime::Scope;
use lanyard_runtime::scope::{Namespaces, ScopeFlags};
use lanyard_runtime::settings::Values;

use crate::flags;

/// The flags on a command line of `lanyard install`.
pub fn given(line: &str) -> Values {
    Values::among(&flags::all(&ALL), line.split_whitespace())
}

/// The scope that such a line gives.
pub fn scope(line: &str) -> Scope {
    ScopeFlags::new(&ALL, given(line)).scope().unwrap()
}

/// The default scope, with a watch list unless `namespaces` is empty.
pub fn watching(namespaces: &[&str]) -> Scope {
    Scope { watch: Namespaces::or_all(namespaces), ..ALL.default_scope() }
}
