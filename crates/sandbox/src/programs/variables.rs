//! Paths from the environment.

use std::env;
use std::path::PathBuf;

/// An environment variable as a path. An empty one counts as unset.
pub(super) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
