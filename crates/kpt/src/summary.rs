//! What a package's own Kptfile says about it.

use std::collections::BTreeMap;

use crate::error::Error;
use crate::gates::{self, Gate};
use crate::package::Package;
use crate::variant::Origin;
use crate::yaml::Node;

/// A package's annotations, upstream and unmet readiness gates.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The Kptfile's annotations.
    pub annotations: BTreeMap<String, String>,
    /// Its `upstreamLock.git`.
    pub lock: Option<Origin>,
    /// What keeps the package from being published.
    pub unmet_gates: Vec<Gate>,
}

impl Summary {
    /// Reads the root Kptfile of `package`, and no other file.
    pub fn of(package: &Package) -> Result<Self, Error> {
        let kptfile = package.kptfile()?;
        let annotations = kptfile.root.at(&["metadata", "annotations"]).and_then(Node::fields);
        let annotations = annotations.into_iter().flatten();
        Ok(Self {
            annotations: annotations
                .filter_map(|(key, node)| Some((key.clone(), node.scalar()?)))
                .collect(),
            lock: Origin::locked_in(&kptfile),
            unmet_gates: gates::unmet(&kptfile),
        })
    }
}
