//! From the variants that a set has and those that it wants, to writes. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, ResourceExt};
use lanyard_api::porch::{FINALIZER, PackageVariant, PackageVariantSet, SET_LABEL};
use lanyard_runtime::cache::Unreadable;
use lanyard_runtime::{Key, Problem, Reason};

use super::targets::{Child, Wanted};
use super::{Place, naming};
use crate::variants::spec;

/// On a set's variant, the object that it was selected for.
const SELECTED_FOR: &str = "lanyard.dev/selected-for";

#[derive(Debug)]
pub enum Write {
    Create(PackageVariant),
    Replace(PackageVariant),
    Delete(Arc<PackageVariant>),
}

/// The writes, deletions first and then by Repository, and how many variants they leave. What
/// stands in the way is added to the problems.
pub fn plan(
    set: &PackageVariantSet,
    wanted: &mut Wanted,
    existing: &[(Key, Arc<PackageVariant>)],
) -> (Vec<Write>, usize) {
    let place_of = |key: &Key, variant: &PackageVariant| Place {
        repository: spec::downstream(key, variant),
        package: variant.spec.downstream.package.clone(),
    };
    let (mut writes, mut ours, mut count) = (Vec::new(), BTreeMap::new(), 0);
    for (key, variant) in existing
        .iter()
        .filter(|(_, it)| is_child(set, it) && it.metadata.deletion_timestamp.is_none())
    {
        let place = place_of(key, variant);
        let origin = variant.annotations().get(SELECTED_FOR).map(String::as_str);
        if wanted.variants.contains_key(&place) || wanted.spares(origin) {
            count += 1;
            ours.entry(place).or_insert(variant);
        } else {
            writes.push(Write::Delete(variant.clone()));
        }
    }

    let named: BTreeMap<_, _> =
        existing.iter().map(|(key, it)| (&key.name, (place_of(key, it), it))).collect();
    let deleted: BTreeSet<_> = writes
        .iter()
        .filter_map(|it| if let Write::Delete(it) = it { Some(it.name_any()) } else { None })
        .collect();
    let mut given = BTreeSet::new();
    for (place, child) in
        wanted.variants.iter().filter_map(|(place, child)| Some((place, child.as_ref()?)))
    {
        if let Some(&variant) = ours.get(place) {
            let updated = shaped(PackageVariant::clone(variant), child);
            let changed =
                updated.spec != variant.spec || updated.annotations() != variant.annotations();
            writes.extend(changed.then_some(Write::Replace(updated)));
            continue;
        }
        // Git knows a package's owner by name, so a name that is about to be free is waited for.
        let is_for_here = |name: &String| {
            named.get(name).is_none_or(|(its, _)| its == place || deleted.contains(name))
        };
        let name = naming::candidates(&set.name_any(), place)
            .find(|name| !given.contains(name) && is_for_here(name));
        match name.as_ref().map(|name| (name, named.get(name))) {
            Some((name, None)) => {
                given.insert(name.clone());
                count += 1;
                writes.push(Write::Create(shaped(new(set, name), child)));
            }
            Some((name, Some(_))) if deleted.contains(name) => {}
            _ => {
                let message = format!(
                    "another PackageVariant, {}, is in the way of package {} in Repository {}; delete it, or wait until it has gone",
                    name.unwrap_or_else(|| "of the same name".into()),
                    place.package,
                    place.repository
                );
                wanted.problems.push(Problem::new(Reason::NameConflict, message));
            }
        }
    }
    (writes, count)
}

/// Whether `variant` is one of those of `set`.
pub fn is_child(set: &PackageVariantSet, variant: &PackageVariant) -> bool {
    owns(set, &variant.metadata)
}

/// Whether `writes` cannot be trusted while `variant` is unreadable. One of the set's own may be for
/// any target, and another's may have a name that is needed.
pub fn spoils(set: &PackageVariantSet, writes: &[Write], variant: &Unreadable) -> bool {
    owns(set, &variant.metadata)
        || writes.iter().any(|it| matches!(it, Write::Create(new) if Key::of(new) == variant.key))
}

fn owns(set: &PackageVariantSet, variant: &ObjectMeta) -> bool {
    let mut owners = variant.owner_references.iter().flatten();
    owners.any(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())
}

fn new(set: &PackageVariantSet, name: &str) -> PackageVariant {
    let mut variant = PackageVariant::new(name, Default::default());
    variant.metadata.namespace = set.namespace();
    variant.labels_mut().insert(SET_LABEL.into(), set.uid().unwrap_or_default());
    variant.finalizers_mut().push(FINALIZER.into());
    variant
        .owner_references_mut()
        .extend(set.owner_ref(&()).map(|it| OwnerReference { controller: Some(true), ..it }));
    variant
}

fn shaped(mut variant: PackageVariant, child: &Child) -> PackageVariant {
    variant.spec = child.spec.clone();
    variant.annotations_mut().remove(SELECTED_FOR);
    variant
        .annotations_mut()
        .extend(child.origin.clone().map(|origin| (SELECTED_FOR.into(), origin)));
    variant
}
