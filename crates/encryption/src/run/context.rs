//! What the steps of a run share.

use std::time::Duration;

use crate::cluster::Cluster;
use crate::console::Console;
use crate::control_plane::Locks;
use crate::owner::Owner;
use crate::resource::Selector;

/// How a command that changes a cluster goes about it.
#[derive(Clone, Debug)]
pub struct Options {
    /// How long a server gets to come back, or to load a file.
    pub timeout: Duration,
    /// Hosts that took part before, and are gone for good.
    pub without: Vec<String>,
    /// Tools whose keys may be changed all the same.
    pub overridden: Vec<Owner>,
    /// Resources whose objects admission or pruning may change when they are rewritten.
    pub may_change: Vec<Selector>,
}

/// What the commands that change a cluster share.
pub struct Run<'a> {
    pub cluster: &'a Cluster,
    pub console: &'a dyn Console,
    /// How long a server gets to come back, or to load a file.
    pub(super) timeout: Duration,
    pub(super) locks: Locks,
}
