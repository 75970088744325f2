//! Composes each owner's Secret once for each change of its inputs, within its namespace's budget.
//!
//! An owner is charged for its object, its spec, its Secret's keys and what it generates. The other
//! values belong to the items. An owner keeps the items of its last good data, and so their charges,
//! for as long as it shares their values.

mod fallback;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Problem};
use parking_lot::Mutex;

pub use self::fallback::Credentials;
use self::fallback::Fallback;
use super::budget::{Cost, OwnerCharges, Standing};
use super::compose::{self, Input};
use super::composition::{Composed, Composition, DataOutcome, versions_in_words};
use super::merged::MergedItems;
use super::per_cluster::ClusterFacts;
use super::problem::ComposeError;
use super::request::SecretRequest;
use super::sources::Item;
use super::template::{RenderJob, Renderer};
use super::writer::{Adoption, DataPolicy, DesiredSecret, GeneratedMark, Safeguards, StringMap};
use crate::data::{self, Data};

/// What a further [`Variant`] of a Secret holds, beyond its spec and its data.
const VARIANT_BYTES: usize = 2 << 10;

/// For the owners of one kind.
pub struct Composer {
    rules: KindRules,
    charges: OwnerCharges,
    owners: Mutex<HashMap<Key, OwnerState>>,
}

/// What a [`SecretKind`](super::SecretKind) adds to each of its Secrets.
pub struct KindRules {
    pub adoption: Adoption,
    pub annotations_for: fn(&Item) -> StringMap,
}

/// One of the forms that an owner's Secret has at a time. Most have only the default one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// The revision whose versions are read, or `None` for the latest versions.
    pub pinned: Option<u64>,
    /// The clusters that it is for, if each has its own value.
    pub cluster: Option<Arc<ClusterFacts>>,
}

#[derive(Default)]
struct OwnerState {
    lineage: String,
    variants: HashMap<Variant, Box<VariantState>>,
    /// The sum of the variants' `bytes`.
    bytes: usize,
    has_had_data: bool,
}

#[derive(Default)]
struct VariantState {
    attempt: Option<Attempt>,
    render: Option<RenderJob>,
    /// While a store fails, edited and deleted Secrets are repaired with it.
    last_good: Option<Arc<Composition>>,
    /// What the last Secret that could be composed takes.
    composed_bytes: usize,
    /// What is charged for it now, without its `fallback`.
    bytes: usize,
    /// Only for a Secret with issued credentials.
    fallback: Option<Box<Fallback>>,
}

struct Attempt {
    inputs: Inputs,
    progress: Progress,
}

/// All that the result depends on.
struct Inputs {
    recipe: Digest,
    items: Vec<Input>,
    emptied: Option<Problem>,
    generated: Option<GeneratedMark>,
}

enum Progress {
    /// It waits for templates or for room.
    Merged(Draft),
    Done(Composed),
}

struct Draft {
    merged: MergedItems,
    key_bytes: usize,
    /// Zero until the templates have been rendered once.
    generated_bytes: usize,
}

/// One owner's turn at composing.
struct Pass<'a> {
    composer: &'a Composer,
    request: &'a SecretRequest,
    renderer: &'a Renderer,
    generated: Option<&'a GeneratedMark>,
    credentials: &'a Credentials,
    recipe: Digest,
    spec_bytes: usize,
    standing: Standing,
    /// What is charged for all variants.
    total: &'a mut usize,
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
        self.charge(request, bytes, standing).map(|()| standing)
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
            composer: self,
            request,
            renderer,
            generated,
            credentials,
            recipe: request.recipe(),
            spec_bytes: request.footprint(),
            standing: owner.standing(request),
            total: &mut owner.bytes,
        };
        let composed = Vec::from_iter(reads.into_iter().map(|(variant, inputs)| {
            let state = owner.variants.entry(variant.clone()).or_default();
            pass.compose_or_fall_back(&variant, state, inputs)
        }));
        owner.has_had_data |= composed.iter().any(Result::is_ok);
        composed
    }

    /// The last good version of the Secret that `request` names, in its default variant.
    pub fn last_good(&self, request: &SecretRequest) -> Option<Arc<Composition>> {
        let owners = self.owners.lock();
        let owner = owners.get(&request.owner().key)?;
        let last = owner.variants.get(&Variant::default())?.last_good.clone()?;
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

    fn charge(
        &self,
        request: &SecretRequest,
        bytes: usize,
        standing: Standing,
    ) -> Result<(), Problem> {
        self.charges.set(&request.owner().key, Cost::OBJECT + Cost::memory(bytes), standing)
    }
}

impl OwnerState {
    /// An owner that has had data in this term works, whatever its status says just now.
    fn standing(&self, request: &SecretRequest) -> Standing {
        if self.has_had_data { Standing::Working } else { request.past.standing }
    }
}

impl VariantState {
    fn charged(&self) -> usize {
        self.bytes + self.fallback.as_ref().map_or(0, |fallback| fallback.state.bytes)
    }
}

impl Pass<'_> {
    fn compose(
        &mut self,
        variant: &Variant,
        state: &mut VariantState,
        items: Vec<Input>,
    ) -> Composed {
        let request = self.request;
        let accepted = request.revisions.as_ref().map(|revisions| &revisions.stored.sources[..]);
        let emptied = compose::check_items(&request.items, &items, accepted.unwrap_or_default())?;
        let generated = self.generated.cloned();
        let inputs = Inputs { recipe: self.recipe, items, emptied, generated };
        let VariantState { attempt, render, last_good, composed_bytes, bytes, .. } = state;
        attempt.take_if(|attempt| !attempt.inputs.is_same(&inputs));
        let attempt = attempt.get_or_insert_with(|| Attempt::start(request, inputs));
        let draft = match &mut attempt.progress {
            Progress::Done(composed) => return composed.clone(),
            Progress::Merged(draft) => draft,
        };

        let overhead =
            if *variant == Variant::default() { 0 } else { VARIANT_BYTES + self.spec_bytes };
        self.reserve(bytes, (overhead + draft.bytes()).max(*composed_bytes))?;
        let (owner, transform, cluster) = (request.owner(), &request.transform, &variant.cluster);
        let rendered = self.renderer.render(
            render,
            owner,
            &transform.templates,
            &draft.merged,
            cluster.as_ref(),
        )?;
        let generated = compose::generate(transform, &draft.merged, rendered);
        draft.generated_bytes = generated.as_ref().map_or(0, data::footprint);
        let needed = overhead + draft.bytes();
        self.reserve(bytes, needed.max(*composed_bytes)).inspect_err(|_| *render = None)?;

        let composed = generated
            .and_then(|generated| self.finish(&attempt.inputs, &draft.merged, generated))
            .and_then(|composition| accept(last_good, composition));
        match composed {
            Ok(_) => *composed_bytes = needed,
            Err(_) => *render = None,
        }
        let composed = composed.map_err(ComposeError::from);
        attempt.progress = Progress::Done(composed.clone());
        self.reserve(bytes, *composed_bytes)?;
        composed
    }

    /// Changes what is `charged` for one variant to `bytes`.
    fn reserve(&mut self, charged: &mut usize, bytes: usize) -> Result<(), Problem> {
        let total = *self.total - *charged + bytes;
        self.composer.charge(self.request, self.spec_bytes + total, self.standing)?;
        (*self.total, *charged) = (total, bytes);
        Ok(())
    }

    fn finish(
        &self,
        Inputs { items: inputs, emptied, generated: mark, .. }: &Inputs,
        merged: &MergedItems,
        generated: Data,
    ) -> Result<Composition, Problem> {
        let (request, rules) = (self.request, &self.composer.rules);
        let content =
            compose::finish(&request.items, inputs, &request.transform, merged, generated)?;
        let items = Vec::from_iter(inputs.iter().map(|input| input.item.clone()));
        let is_frozen = items.iter().any(|item| item.is_frozen());
        let outcome = DataOutcome {
            policy: if is_frozen { DataPolicy::KeepExisting } else { DataPolicy::Update },
            warnings: [content.warnings, request.warnings.clone()].concat(),
            is_in_doubt: emptied.is_some(),
            failure: None,
        };
        let mut meta = request.secret.clone();
        meta.annotations.extend(items.iter().flat_map(|item| (rules.annotations_for)(item)));
        let safeguards = Safeguards { empty_keys: content.skipped_empty, emptied: emptied.clone() };
        // A warning about an item often says why a key that the type needs is missing.
        let explained = |problem: Problem| match outcome.warnings.first() {
            Some(warning) if problem.suggested_fix().is_none() => problem.fix(warning),
            _ => problem,
        };
        let desired = DesiredSecret::new(meta, content.data)
            .map_err(explained)?
            .with_policy(outcome.policy)
            .with_safeguards(safeguards)
            .with_adoption(rules.adoption);
        let sources = compose::describe(&request.items, inputs);
        let versions = versions_in_words(&sources);
        let desired = Arc::new(DesiredSecret { generated: mark.clone(), versions, ..desired });
        Ok(Composition { desired, outcome, sources, _items: items })
    }
}

/// Makes `new` the `last_good` Secret, unless an empty item has cost it keys that the last one had.
fn accept(
    last_good: &mut Option<Arc<Composition>>,
    new: Composition,
) -> Result<Arc<Composition>, Problem> {
    if let Some(last) = last_good {
        let before = last.desired.data.iter().map(|(key, value)| (key, value.expose()));
        new.desired.check_loses_none(before)?;
    }
    let new = Arc::new(new);
    // With nothing to compare it with, only the stored Secret can show that no key is lost.
    if last_good.is_some() || !new.outcome.is_in_doubt {
        *last_good = Some(new.clone());
    }
    Ok(new)
}

impl Attempt {
    fn start(request: &SecretRequest, inputs: Inputs) -> Self {
        let progress = match compose::merge(&request.items, &inputs.items, &request.transform) {
            Ok(merged) => {
                let key_bytes = compose::key_footprint(&request.transform, &inputs.items, &merged);
                Progress::Merged(Draft { merged, key_bytes, generated_bytes: 0 })
            }
            Err(error) => Progress::Done(Err(error)),
        };
        Self { inputs, progress }
    }
}

impl Inputs {
    fn is_same(&self, other: &Self) -> bool {
        (self.recipe, &self.emptied, &self.generated, self.items.len())
            == (other.recipe, &other.emptied, &other.generated, other.items.len())
            && self.items.iter().zip(&other.items).all(|(one, other)| one.is_same(other))
    }
}

impl Draft {
    fn bytes(&self) -> usize {
        self.key_bytes + self.generated_bytes
    }
}
