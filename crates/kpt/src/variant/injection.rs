//! Filling the places that a blueprint leaves open with objects from a cluster.

use std::collections::BTreeSet;

use crate::error::Error;
use crate::object::Object;
use crate::package::Package;
use crate::yaml::Node;
use crate::{gates, kptfile};

const MARK: &str = "kpt.dev/config-injection";
const INJECTED: &str = "kpt.dev/injected-resource";

/// An injection point: an object in a package whose data comes from the cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Point {
    /// The `apiVersion` that the object must have.
    pub api_version: String,
    /// The kind that the object must have.
    pub kind: String,
    /// Whether the package is held until it has one.
    pub required: bool,
    condition: String,
}

/// An object from a cluster.
#[derive(Clone, Debug)]
pub struct Injected(pub Node);

/// The points of `package`, for which the caller is to find objects.
pub fn points(package: &Package) -> Result<Vec<Point>, Error> {
    points_among(&package.objects()?)
}

pub fn points_among(objects: &[Object]) -> Result<Vec<Point>, Error> {
    objects.iter().filter_map(|object| Point::of(object).transpose()).collect()
}

impl Point {
    fn of(object: &Object) -> Result<Option<Self>, Error> {
        let required = match object.meta("annotations", MARK).as_deref() {
            None => return Ok(None),
            Some("required") => true,
            Some("optional") => false,
            Some(_) => {
                return Err(
                    Error::new(format!("{MARK} must be required or optional")).about(object)
                );
            }
        };
        let (api_version, kind) = (object.api_version().to_owned(), object.kind().to_owned());
        let condition = format!("config.injection.{kind}.{}", object.name());
        Ok(Some(Self { api_version, kind, required, condition }))
    }

    /// The one field that is copied. A Secret has none, whatever it is made to look like.
    fn field(&self) -> Option<&'static str> {
        match (&*self.api_version, &*self.kind) {
            ("v1", "Secret") => None,
            ("v1", "ConfigMap") => Some("data"),
            _ => Some("spec"),
        }
    }
}

/// A point whose object has gone keeps its data, and loses its condition.
pub fn inject(objects: &mut [Object], found: &[Injected]) -> Result<(), Error> {
    let (mut outcomes, mut types) = (Vec::new(), BTreeSet::new());
    for object in objects.iter_mut() {
        let Some(point) = Point::of(object)? else { continue };
        if !types.insert(point.condition.clone()) {
            return Err(Error::new("another injection point has its kind and name").about(object));
        }
        let fits = |candidate: &&Node| {
            candidate.text_at(&["apiVersion"]) == Some(&point.api_version)
                && candidate.text_at(&["kind"]) == Some(&point.kind)
        };
        let source = found.iter().map(|injected| &injected.0).find(fits).and_then(|source| {
            let field = point.field()?;
            Some((source.text_at(&["metadata", "name"])?, field, source.at(&[field])?))
        });
        if let Some((name, field, value)) = source {
            let mut value = value.clone();
            object.root.at(&[field]).into_iter().for_each(|old| value.inherit(old));
            object.root.put(field, Some(value));
            object.annotate(INJECTED, name);
        }
        outcomes.push((point, source.map(|(name, ..)| name)));
    }
    let root = kptfile::root(objects)?;
    for (point, source) in outcomes {
        let Point { kind, condition, .. } = &point;
        match source {
            Some(name) => gates::set_true(
                root,
                condition,
                "ConfigInjected",
                &format!("{kind} {name} is injected"),
            ),
            None => gates::set_false(
                root,
                condition,
                "NoResourceSelected",
                &format!("no injector gives a {kind}"),
            ),
        }
        if point.required {
            gates::require(root, &point.condition);
        }
    }
    Ok(())
}
