//! Three-way merge: what upstream changed since `base` is made in `local`.
//!
//! Where both changed a value upstream wins, as with kpt, but each local value that is lost is listed.

mod keys;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use self::keys::Keys;
use self::tree::Merger;
use crate::error::Error;
use crate::identity::{self, Identity};
use crate::object::Object;
use crate::package::Package;
use crate::yaml::{self, IfMissing, Node};
use crate::{kptfile, path};

/// A local value that a merge replaced or removed, or an object that it kept against upstream.
#[derive(Clone, Debug)]
pub struct Loss {
    /// The object as it was locally.
    object: Object,
    /// Empty for the whole object.
    field: String,
    /// `None` if the local change was to delete the field.
    value: Option<Node>,
}

/// An object's identity, with its file where the identity alone is not enough.
type Pairing = (Identity, Option<String>);

/// The merged package, and what it lost of `local`.
pub fn merge(
    base: &Package,
    upstream: &Package,
    local: &Package,
) -> Result<(Package, Vec<Loss>), Error> {
    let sides = [base.objects()?, upstream.objects()?, local.objects()?];
    let (mut merged, objects, losses) = merge_objects([base, upstream, local], sides)?;
    merged.store(&objects)?;
    Ok((merged, losses))
}

/// The merged files, the merged objects that are yet to be stored in them, and the losses.
pub fn merge_objects(
    packages: [&Package; 3],
    mut sides: [Vec<Object>; 3],
) -> Result<(Package, Vec<Object>, Vec<Loss>), Error> {
    let merged = other_files(packages, &sides)?;
    // Every side gets identity comments, or those of the local side would count as changes.
    sides.iter_mut().flatten().for_each(identity::stamp);
    let repeated: BTreeSet<_> = sides.iter().flat_map(|side| repeated(side)).collect();
    let pairing = |object: &Object| {
        let identity = Identity::of(object);
        (identity.clone(), repeated.contains(&identity).then(|| object.path.clone()))
    };
    let [bases, upstreams, locals] = sides.each_ref().map(|side| index(side, pairing));
    let (bases, upstreams, locals) = (bases?, upstreams?, locals?);

    let (mut objects, mut losses) = (Vec::new(), Vec::new());
    for ours in &sides[2] {
        let base = bases.get(&pairing(ours)).map(|object| &object.root);
        let Some(theirs) = upstreams.get(&pairing(ours)) else {
            objects.extend((base != Some(&ours.root)).then(|| ours.clone()));
            if base.is_some_and(|base| *base != ours.root) {
                losses.push(Loss { object: ours.clone(), field: String::new(), value: None });
            }
            continue;
        };
        let mut merger = Merger::default();
        let keys = Keys::of(ours, sides.iter().rev().flatten());
        let root = merger.merge([base, Some(&theirs.root), Some(&ours.root)], keys, "");
        let mut object = Object {
            root: root.map_err(|error| error.about(ours))?.unwrap_or_default(),
            ..ours.clone()
        };
        if kptfile::is_at(&ours.path) {
            kptfile::keep_own(&mut object, ours);
            merger.lost.retain(|(field, _)| !kptfile::is_own(field));
        }
        losses.extend(merger.lost.into_iter().map(|(field, value)| Loss {
            object: ours.clone(),
            field,
            value,
        }));
        objects.push(object);
    }
    let is_new = |object: &&Object| {
        !bases.contains_key(&pairing(object)) && !locals.contains_key(&pairing(object))
    };
    objects.extend(sides[1].iter().filter(is_new).cloned());
    Ok((merged, objects, losses))
}

/// `local`, with upstream's new files and its changes to those that hold no objects.
fn other_files(
    [base, upstream, local]: [&Package; 3],
    sides: &[Vec<Object>; 3],
) -> Result<Package, Error> {
    let of_objects: BTreeSet<_> = sides.iter().flatten().map(|object| &object.path).collect();
    let mut merged = Package::default();
    for path in BTreeSet::from_iter(local.files().keys().chain(upstream.files().keys())) {
        let [base, theirs, ours] = [base, upstream, local].map(|side| side.files().get(path));
        let follows = ours == base && (ours.is_none() || !of_objects.contains(path));
        if let Some(file) = if follows { theirs } else { ours } {
            merged.insert(path, file.clone())?;
        }
    }
    Ok(merged)
}

fn repeated(side: &[Object]) -> Vec<Identity> {
    let mut seen = BTreeSet::new();
    side.iter().map(Identity::of).filter(|identity| !seen.insert(identity.clone())).collect()
}

fn index(
    side: &[Object],
    pairing: impl Fn(&Object) -> Pairing,
) -> Result<BTreeMap<Pairing, &Object>, Error> {
    let mut index = BTreeMap::new();
    for object in side {
        if index.insert(pairing(object), object).is_some() {
            return Err(Error::new("it is there twice, so it cannot be merged").about(object));
        }
    }
    Ok(index)
}

impl Loss {
    /// Whether `objects` have the value again, as they do if a function sets it.
    pub(crate) fn is_restored_in(&self, objects: &mut [Object]) -> bool {
        let same = |object: &&mut Object| {
            object.path == self.object.path && Identity::of(object) == Identity::of(&self.object)
        };
        if self.field.is_empty() {
            return !objects.iter_mut().any(|object| same(&object));
        }
        let found = objects
            .iter_mut()
            .find(same)
            .map(|object| path::find(&mut object.root, &self.field, IfMissing::Skip));
        found.is_some_and(|found| found.as_deref() == self.value.as_ref())
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.is_empty() {
            return write!(
                f,
                "{}: upstream removed it, and it stays because it differs here",
                self.object
            );
        }
        let was = match &self.value {
            None => "deleted".to_owned(),
            Some(_) if self.object.kind() == "Secret" => "set".to_owned(),
            Some(value) => yaml::flow(value),
        };
        write!(f, "{}: {} was {was}", self.object, self.field)
    }
}
