//! The size of a fleet, and how its clusters bind the operator's account.

use std::fmt;
use std::str::FromStr;

use crate::bench::table::number;

/// Each namespace has one SyncedSecret, which goes to every cluster.
#[derive(Clone, Copy)]
pub struct Shape {
    pub clusters: usize,
    pub namespaces: usize,
    pub scope: Scope,
}

/// How the operator's account is bound on each cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Cluster,
    Namespaces,
}

impl Shape {
    pub fn copies(self) -> usize {
        self.clusters * self.namespaces
    }

    /// The fewest watches that see every copy.
    pub fn watches(self) -> usize {
        match self.scope {
            Scope::Cluster => self.clusters,
            Scope::Namespaces => self.copies(),
        }
    }

    /// The target for the operator's peak memory, in MiB.
    pub fn memory_target(self) -> f64 {
        match self.scope {
            Scope::Cluster => 512.0,
            Scope::Namespaces => 120.0,
        }
    }

    /// Whether this differs from `smaller` only in having more clusters.
    pub fn has_grown_from(self, smaller: Self) -> bool {
        (self.namespaces, self.scope) == (smaller.namespaces, smaller.scope)
            && self.clusters > smaller.clusters
    }
}

impl FromStr for Shape {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let count = |text: &str| text.parse().ok().filter(|count| (1..=1000).contains(count));
        let parse = || {
            let (size, scope) = match text.split_once(':')? {
                (size, "cluster") => (size, Scope::Cluster),
                (size, "namespaces") => (size, Scope::Namespaces),
                _ => return None,
            };
            let (clusters, namespaces) = size.split_once('x')?;
            Some(Self { clusters: count(clusters)?, namespaces: count(namespaces)?, scope })
        };
        parse()
            .ok_or("write it as 200x20:namespaces or 100x200:cluster, with counts from 1 to 1000")
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [clusters, namespaces] = [self.clusters, self.namespaces].map(number);
        let bound = match self.scope {
            Scope::Cluster => "bound cluster-wide",
            Scope::Namespaces => "on RoleBindings",
        };
        write!(f, "{clusters} clusters x {namespaces} namespaces, {bound}")
    }
}
