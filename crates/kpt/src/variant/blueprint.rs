//! A package that is read once, however many variants are made of it.

use std::sync::Arc;

use super::injection::{self, Point};
use crate::error::Error;
use crate::gates::{CONDITIONS, GATES, MERGE_REVIEWED, RENDERED};
use crate::package::{Package, Parsed};
use crate::{identity, kptfile};

/// The most values that a blueprint keeps parsed. Every Repository may hold one between renders.
const MOST_KEPT_PARSED: usize = 5000;

/// An upstream package, ready to be cloned.
#[derive(Debug)]
pub struct Blueprint {
    package: Package,
    /// With all that its clones have in common.
    stamped: Package,
    parsed: Option<Arc<Parsed>>,
    points: Vec<Point>,
}

impl Blueprint {
    /// Parses `package`, and gives its objects their identities.
    pub fn new(package: Package) -> Result<Self, Error> {
        let parsed = package.parse()?;
        let mut objects = parsed.objects();
        objects.iter_mut().for_each(identity::stamp);
        // A blueprint may itself be a variant. Its merge and render status does not apply to clones.
        let root = kptfile::root(&mut objects)?;
        root.root.prune(&["status", "renderStatus"]);
        for type_ in [MERGE_REVIEWED, RENDERED] {
            CONDITIONS.remove(root, type_);
            GATES.remove(root, type_);
        }
        let points = injection::points_among(&objects)?;
        let stamped = parsed.with(&objects)?;
        let is_small = parsed.values <= MOST_KEPT_PARSED;
        let parsed = is_small.then(|| stamped.parse().map(Arc::new)).transpose()?;
        Ok(Self { package, stamped, parsed, points })
    }

    /// The package with all that its clones have in common.
    pub(super) fn stamped(&self) -> Result<Arc<Parsed>, Error> {
        self.parsed.clone().map_or_else(|| self.stamped.parse().map(Arc::new), Ok)
    }

    /// The package as it was given.
    pub fn package(&self) -> &Package {
        &self.package
    }

    /// Its points, for which the caller is to find objects.
    pub fn points(&self) -> &[Point] {
        &self.points
    }
}
