//! Bringing a variant to a new commit of its blueprint.

use super::customize::Variant;
use super::origin::Origin;
use crate::error::Error;
use crate::gates::{self, CONDITIONS, GATES, MERGE_REVIEWED, RENDERED};
use crate::kptfile;
use crate::merge::{Loss, merge_objects};
use crate::object::Object;
use crate::package::Package;
use crate::render::Programs;
use crate::yaml::Node;

impl Variant {
    /// `local` with what has changed from `base` to `upstream`. If that costs a local value, a gate
    /// holds the package until a person has looked.
    pub fn upgrade(
        &self,
        packages @ [base, upstream, local]: [&Package; 3],
        origin: &Origin,
        programs: &dyn Programs,
    ) -> Result<(Package, Vec<Loss>), Error> {
        let mut sides = [base.objects()?, upstream.objects()?, local.objects()?];
        // So that a blueprint's new name for itself is no change.
        sides[..2].iter_mut().for_each(|side| self.name_context(side));
        let [base, upstream, local] = sides.each_mut().map(|side| self.set_aside(side));
        // A package that was never cloned has no base.
        let base = base.unwrap_or_else(|_| Object::new("", Node::default()));
        let kptfiles = [base, upstream?, local?];

        let (files, mut objects, mut losses) = merge_objects(packages, sides)?;
        let root = kptfile::root(&mut objects)?;
        restore_readiness(root, &kptfiles);
        origin.lock(root);
        self.apply(&mut objects)?;
        self.render(&mut objects, programs)?;

        losses.retain(|loss| !loss.is_restored_in(&mut objects));
        if !losses.is_empty() {
            gate_on_losses(kptfile::root(&mut objects)?, &losses);
        }
        Ok((files.parse()?.with(&objects)?, losses))
    }

    /// Takes out of a side's Kptfile what is not to be merged, and returns it as it was.
    fn set_aside(&self, side: &mut [Object]) -> Result<Object, Error> {
        let kptfile = kptfile::root(side)?;
        let before = kptfile.clone();
        // Named functions beside unnamed ones would make the whole list one value.
        self.set_functions(kptfile, [&[], &[]]);
        for key in self.annotations.keys() {
            kptfile.root.prune(&["metadata", "annotations", key]);
        }
        kptfile.root.prune(&["status"]);
        kptfile.root.prune(&GATES.path);
        Ok(before)
    }
}

/// The status is the local package's own. Upstream can add gates and conditions, and remove gates.
fn restore_readiness(merged: &mut Object, [base, upstream, local]: &[Object; 3]) {
    merged.root.put("status", local.root.at(&["status"]).cloned());
    GATES.replace(merged, GATES.entries(local).to_vec());
    let is_inherited = |type_: &&str| ![MERGE_REVIEWED, RENDERED].contains(type_);
    for list in [GATES, CONDITIONS] {
        for type_ in list.types(upstream).filter(is_inherited) {
            if let [None, Some(new), None] =
                [base, upstream, local].map(|side| list.get(side, type_))
            {
                list.put(merged, new.clone());
            }
        }
    }
    for type_ in GATES.types(base).filter(is_inherited) {
        if GATES.get(upstream, type_).is_none() {
            GATES.remove(merged, type_);
        }
    }
}

/// Lists `losses` in a gate, after those of an earlier merge that nobody has looked at yet.
fn gate_on_losses(kptfile: &mut Object, losses: &[Loss]) {
    let earlier = gates::message(kptfile, MERGE_REVIEWED)
        .filter(|_| !gates::is_true(kptfile, MERGE_REVIEWED))
        .map(str::to_owned);
    let listed = Vec::from_iter(earlier.into_iter().chain(losses.iter().map(Loss::to_string)));
    gates::set_false(kptfile, MERGE_REVIEWED, "LocalValuesLost", &listed.join("\n"));
    gates::require(kptfile, MERGE_REVIEWED);
}
