//! Composes one variant of a Secret from its inputs, and charges for what that holds.

use std::sync::Arc;

use lanyard_runtime::Problem;
use lanyard_runtime::digest::Digest;

use crate::data::{self, Data};
use crate::engine::budget::{Cost, OwnerCharges, Standing};
use crate::engine::compose::{self, Input};
use crate::engine::composition::{Composed, Composition, DataOutcome, versions_in_words};
use crate::engine::merged::MergedItems;
use crate::engine::per_cluster::ClusterFacts;
use crate::engine::problem::ComposeError;
use crate::engine::request::SecretRequest;
use crate::engine::sources::Item;
use crate::engine::template::{RenderJob, Renderer};
use crate::engine::writer::{
    Adoption, DataPolicy, DesiredSecret, GeneratedMark, Safeguards, StringMap,
};

/// What a further [`Variant`] of a Secret holds, beyond its spec and its data.
const VARIANT_BYTES: usize = 2 << 10;

/// What a [`SecretKind`](crate::engine::SecretKind) adds to each of its Secrets.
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
pub struct VariantState {
    attempt: Option<Attempt>,
    render: Option<RenderJob>,
    /// While a store fails, edited and deleted Secrets are repaired with it.
    pub last_good: Option<Arc<Composition>>,
    /// What the last Secret that could be composed takes.
    composed_bytes: usize,
    /// What is charged for it now.
    pub bytes: usize,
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
pub struct Pass<'a> {
    pub rules: &'a KindRules,
    pub charges: &'a OwnerCharges,
    pub request: &'a SecretRequest,
    pub renderer: &'a Renderer,
    pub generated: Option<&'a GeneratedMark>,
    pub recipe: Digest,
    pub spec_bytes: usize,
    pub standing: Standing,
    /// What is charged for all variants.
    pub total: &'a mut usize,
}

impl Pass<'_> {
    pub fn compose(
        &mut self,
        variant: &Variant,
        state: &mut VariantState,
        read: Result<Vec<Input>, ComposeError>,
    ) -> Composed {
        let items = read.inspect_err(|_| state.attempt = None)?;
        let request = self.request;
        let accepted = request.revisions.as_ref().map(|revisions| &revisions.stored.sources[..]);
        let emptied = compose::check_items(&request.items, &items, accepted.unwrap_or_default())?;
        let generated = self.generated.cloned();
        let inputs = Inputs { recipe: self.recipe, items, emptied, generated };
        let VariantState { attempt, render, last_good, composed_bytes, bytes } = state;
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

    /// Gives back what is charged for a `state` that is dropped.
    pub fn release(&mut self, mut state: VariantState) {
        // A smaller charge is never refused.
        _ = self.reserve(&mut state.bytes, 0);
    }

    /// Changes what is `charged` for one variant to `bytes`.
    fn reserve(&mut self, charged: &mut usize, bytes: usize) -> Result<(), Problem> {
        let total = *self.total - *charged + bytes;
        charge(self.charges, self.request, self.spec_bytes + total, self.standing)?;
        (*self.total, *charged) = (total, bytes);
        Ok(())
    }

    fn finish(
        &self,
        Inputs { items: inputs, emptied, generated: mark, .. }: &Inputs,
        merged: &MergedItems,
        generated: Data,
    ) -> Result<Composition, Problem> {
        let (request, rules) = (self.request, self.rules);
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

/// Sets what the owner of `request` is charged: its object, and so many `bytes`.
pub fn charge(
    charges: &OwnerCharges,
    request: &SecretRequest,
    bytes: usize,
    standing: Standing,
) -> Result<(), Problem> {
    charges.set(&request.owner().key, Cost::OBJECT + Cost::memory(bytes), standing)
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
