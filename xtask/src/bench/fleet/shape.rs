//! The size of a fleet, and how its clusters bind the operator's account.

use std::fmt;
use std::str::FromStr;

use crate::bench::table::number;

/// Each namespace of each cluster gets one copy.
#[derive(Clone, Copy)]
pub struct Shape {
    pub clusters: usize,
    pub namespaces: usize,
    pub scope: Scope,
    pub owners: Owners,
}

/// Whose SyncedSecrets the copies belong to.
#[derive(Clone, Copy, PartialEq)]
pub enum Owners {
    /// Each namespace has its own.
    Teams,
    /// A platform namespace has one, which selects the namespaces by a label.
    Platform,
}

/// How the operator's account is bound on each cluster.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Cluster,
    Namespaces,
}

impl Shape {
    /// Reads `1000x200` as a fleet of [`Owners::Platform`].
    pub fn of_platform(size: &str) -> Result<Self, &'static str> {
        let shape = format!("{size}:cluster").parse::<Self>();
        let shape = shape.map_err(|_| "write it as 1000x200, with counts from 1 to 1000")?;
        Ok(Self { owners: Owners::Platform, ..shape })
    }

    pub fn copies(self) -> usize {
        self.clusters * self.namespaces
    }

    /// The fewest watches that see every copy, and every namespace if those are selected.
    pub fn watches(self) -> usize {
        match (self.scope, self.owners) {
            (Scope::Cluster, Owners::Teams) => self.clusters,
            (Scope::Cluster, Owners::Platform) => 2 * self.clusters,
            (Scope::Namespaces, _) => self.copies(),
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
        (self.namespaces, self.scope, self.owners)
            == (smaller.namespaces, smaller.scope, smaller.owners)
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
            let (clusters, namespaces) = (count(clusters)?, count(namespaces)?);
            Some(Self { clusters, namespaces, scope, owners: Owners::Teams })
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
        if self.owners == Owners::Platform {
            f.write_str("One SyncedSecret into ")?;
        }
        write!(f, "{clusters} clusters x {namespaces} namespaces, {bound}")
    }
}
