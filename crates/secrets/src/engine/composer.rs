//! Composes each owner's Secret once for each change of its inputs, within its namespace's budget.
//!
//! An owner is charged for its object, its spec, its Secret's keys and what it generates. The other
//! values belong to the items. An owner keeps the items of its last good data, and so their charges,
//! for as long as it shares their values.

mod fallback;
mod pass;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lanyard_runtime::{Key, Problem};
use parking_lot::Mutex;

pub use self::fallback::Credentials;
use self::fallback::WithFallback;
pub use self::pass::{KindRules, Variant};
use self::pass::{Pass, charge};
use super::budget::{OwnerCharges, Standing};
use super::compose::Input;
use super::composition::{Composed, Composition};
use super::problem::ComposeError;
use super::request::SecretRequest;
use super::template::Renderer;
use super::writer::GeneratedMark;

/// For the owners of one kind.
pub struct Composer {
    rules: KindRules,
    charges: OwnerCharges,
    owners: Mutex<HashMap<Key, OwnerState>>,
}

#[derive(Default)]
struct OwnerState {
    lineage: String,
    variants: HashMap<Variant, Box<WithFallback>>,
    /// The sum of the variants' `bytes`.
    bytes: usize,
    has_had_data: bool,
}

impl Composer {
    pub fn new(rules: KindRules, charges: OwnerCharges) -> Self {
        Self { rules, charges, owners: Mutex::default() }
    }

    /// Charges for the object and its spec, before anything is read for it. Returns the standing
    /// with which its items are to be charged.
    pub fn admit(&self, request: &SecretRequest) -> Result<Standing, Problem> {
        let owners = self.owners.lock();
        let owner = owners.get(&request.owner().key);
        let standing = owner.map_or(request.past.standing, |owner| owner.standing(request));
        let bytes = request.footprint() + owner.map_or(0, |owner| owner.bytes);
        charge(&self.charges, request, bytes, standing).map(|()| standing)
    }

    /// The Secret that `request` makes of what was read for each variant. Other variants are dropped.
    /// With the same request and the same `Arc`s as last time, it does no work in proportion to the
    /// data.
    pub fn compose(
        &self,
        request: &SecretRequest,
        reads: Vec<(Variant, Result<Vec<Input>, ComposeError>)>,
        (generated, credentials): (Option<&GeneratedMark>, &Credentials),
        renderer: &Renderer,
    ) -> Vec<Composed> {
        let mut owners = self.owners.lock();
        let owner = owners.entry(request.owner().key.clone()).or_default();
        let is_of_lineage = owner.lineage == request.lineage;
        let wanted = HashSet::<_>::from_iter(reads.iter().map(|(variant, _)| variant));
        owner.variants.retain(|variant, _| is_of_lineage && wanted.contains(variant));
        owner.lineage.clone_from(&request.lineage);
        owner.bytes = owner.variants.values().map(|variant| variant.charged()).sum();

        let mut pass = Pass {
            rules: &self.rules,
            charges: &self.charges,
            request,
            renderer,
            generated,
            recipe: request.recipe(),
            spec_bytes: request.footprint(),
            standing: owner.standing(request),
            total: &mut owner.bytes,
        };
        let composed = Vec::from_iter(reads.into_iter().map(|(variant, inputs)| {
            let state = owner.variants.entry(variant.clone()).or_default();
            state.compose(&mut pass, &variant, inputs, credentials)
        }));
        owner.has_had_data |= composed.iter().any(Result::is_ok);
        composed
    }

    /// The last good version of the Secret that `request` names, in its default variant.
    pub fn last_good(&self, request: &SecretRequest) -> Option<Arc<Composition>> {
        let owners = self.owners.lock();
        let owner = owners.get(&request.owner().key)?;
        let last = owner.variants.get(&Variant::default())?.own.last_good.clone()?;
        (owner.lineage == request.lineage && last.desired.meta.name == request.secret.name)
            .then_some(last)
    }

    /// Whether `owner` has composed a Secret since this operator became the leader.
    pub fn knows(&self, owner: &Key) -> bool {
        self.owners.lock().get(owner).is_some_and(|owner| owner.has_had_data)
    }

    /// Drops the values and the charge of an owner that is gone, or may no longer read them.
    pub fn forget(&self, owner: &Key) {
        self.owners.lock().remove(owner);
        self.charges.release(owner);
    }
}

impl OwnerState {
    /// An owner that has had data in this term works, whatever its status says just now.
    fn standing(&self, request: &SecretRequest) -> Standing {
        if self.has_had_data { Standing::Working } else { request.past.standing }
    }
}
