//! From the variants that a set has and those that it wants, to writes. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference, Time};
use kube::{Resource, ResourceExt};
use lanyard_api::porch::{
    FINALIZER, PackageVariant, PackageVariantSet, PendingVariantRemoval, SET_LABEL,
};
use lanyard_runtime::cache::Unreadable;
use lanyard_runtime::{Key, Problem, Reason};

use super::destination::Destination;
use super::naming;
use super::removal::{RemovalClock, UNWANTED_SINCE, unwanted_since};
use super::targets::{DesiredVariant, DesiredVariants};
use crate::variants::spec;

/// On a set's variant, the object that it was selected for.
const SELECTED_FOR: &str = "lanyard.dev/selected-for";

#[derive(Debug)]
pub enum VariantWrite {
    Create(PackageVariant),
    Replace(PackageVariant),
    /// Stores the start of the removal delay.
    Schedule(PackageVariant),
    Delete(Arc<PackageVariant>),
}

#[derive(Default)]
pub struct SetPlan {
    /// Those for unwanted variants first, and then by Repository.
    pub writes: Vec<VariantWrite>,
    /// How many variants the writes leave.
    pub count: usize,
    /// The variants that wait out the removal delay, soonest first.
    pub pending: Vec<PendingVariantRemoval>,
}

impl SetPlan {
    /// Starts, continues or ends the removal delay of a variant that no target asks for.
    fn retire(&mut self, variant: &Arc<PackageVariant>, clock: RemovalClock) {
        let stored = unwanted_since(variant);
        let since = stored.unwrap_or_else(|| clock.start());
        let Some(deadline) = clock.deadline(since) else {
            return self.writes.push(VariantWrite::Delete(variant.clone()));
        };
        if stored.is_none() {
            let mut marked = PackageVariant::clone(variant);
            marked.annotations_mut().insert(UNWANTED_SINCE.into(), since.to_string());
            self.writes.push(VariantWrite::Schedule(marked));
        }
        self.count += 1;
        self.pending
            .push(PendingVariantRemoval { variant: variant.name_any(), remove_at: Time(deadline) });
    }

    /// Keeps a variant, in the shape of `child` if that is known, and cancels its removal.
    fn keep(&mut self, variant: &PackageVariant, child: Option<&DesiredVariant>) {
        let mut updated = variant.clone();
        updated.annotations_mut().remove(UNWANTED_SINCE);
        if let Some(child) = child {
            updated = with_spec_of(updated, child);
        }
        if updated.spec != variant.spec || updated.annotations() != variant.annotations() {
            self.writes.push(VariantWrite::Replace(updated));
        }
        self.count += 1;
    }
}

/// What brings `existing` in line with `wanted`. What stands in the way is added to the problems.
pub fn plan(
    set: &PackageVariantSet,
    wanted: &mut DesiredVariants,
    existing: &[(Key, Arc<PackageVariant>)],
    clock: RemovalClock,
) -> SetPlan {
    let destination_of = |key: &Key, variant: &PackageVariant| Destination {
        repository: spec::downstream(key, variant),
        package: variant.spec.downstream.package.clone(),
    };
    let (mut plan, mut ours, mut retiring) = (SetPlan::default(), BTreeMap::new(), BTreeSet::new());
    for (key, variant) in existing.iter().filter(|(_, variant)| {
        is_child(set, variant) && variant.metadata.deletion_timestamp.is_none()
    }) {
        let destination = destination_of(key, variant);
        let origin = variant.annotations().get(SELECTED_FOR).map(String::as_str);
        match wanted.variants.get(&destination) {
            Some(Some(_)) if !ours.contains_key(&destination) => {
                _ = ours.insert(destination, variant)
            }
            // One that may be selected unseen gets a whole delay once it is known not to be.
            None if !wanted.may_still_want(origin) => {
                retiring.insert(&key.name);
                plan.retire(variant, clock);
            }
            _ => plan.keep(variant, None),
        }
    }
    plan.pending.sort_by_key(|pending| pending.remove_at.0);

    let named: BTreeMap<_, _> = existing
        .iter()
        .map(|(key, variant)| (&key.name, (destination_of(key, variant), variant)))
        .collect();
    let deleted: BTreeSet<_> = plan
        .writes
        .iter()
        .filter_map(|write| {
            if let VariantWrite::Delete(variant) = write { Some(variant.name_any()) } else { None }
        })
        .collect();
    let mut given = BTreeSet::new();
    for (destination, child) in wanted
        .variants
        .iter()
        .filter_map(|(destination, child)| Some((destination, child.as_ref()?)))
    {
        if let Some(&variant) = ours.get(destination) {
            plan.keep(variant, Some(child));
            continue;
        }
        // Git knows a package's owner by name, so a name that is about to be free is waited for.
        let is_for_here = |name: &String| {
            named.get(name).is_none_or(|(its, _)| its == destination || retiring.contains(name))
        };
        let name = naming::candidates(&set.name_any(), destination)
            .find(|name| !given.contains(name) && is_for_here(name));
        match name.as_ref().map(|name| (name, named.get(name))) {
            Some((name, None)) => {
                given.insert(name.clone());
                plan.count += 1;
                plan.writes.push(VariantWrite::Create(with_spec_of(new(set, name), child)));
            }
            Some((name, Some(_))) if deleted.contains(name) => {}
            _ => {
                let cause = format!(
                    "another PackageVariant, {}, is in the way of package {} in Repository {}",
                    name.unwrap_or_else(|| "of the same name".into()),
                    destination.package,
                    destination.repository
                );
                wanted.problems.push(
                    Problem::new(Reason::NameConflict, cause)
                        .fix("delete it, or wait until it has gone"),
                );
            }
        }
    }
    plan
}

/// Whether `variant` is one of those of `set`.
pub fn is_child(set: &PackageVariantSet, variant: &PackageVariant) -> bool {
    owns(set, &variant.metadata)
}

/// Whether `writes` cannot be trusted while `variant` is unreadable. One of the set's own may be for
/// any target, and another's may have a name that is needed.
pub fn is_blocked_by(
    set: &PackageVariantSet,
    writes: &[VariantWrite],
    variant: &Unreadable,
) -> bool {
    owns(set, &variant.metadata)
        || writes
            .iter()
            .any(|write| matches!(write, VariantWrite::Create(new) if Key::of(new) == variant.key))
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
        .extend(set.owner_ref(&()).map(|owner| OwnerReference { controller: Some(true), ..owner }));
    variant
}

fn with_spec_of(mut variant: PackageVariant, child: &DesiredVariant) -> PackageVariant {
    variant.spec = child.spec.clone();
    variant.annotations_mut().remove(SELECTED_FOR);
    variant
        .annotations_mut()
        .extend(child.origin.clone().map(|origin| (SELECTED_FOR.into(), origin)));
    variant
}

#[cfg(test)]
mod tests;
