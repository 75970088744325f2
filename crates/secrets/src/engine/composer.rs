//! Composes each owner's Secret once for each change of its inputs, within its namespace's budget.
//!
//! An owner is charged for its object, its spec, its Secret's keys and what it generates. The other
//! values belong to the items. An owner keeps the items of its last good data, and so their charges,
//! for as long as it shares their values.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use lanyard_runtime::digest::Digest;
use lanyard_runtime::{Key, Problem};
use parking_lot::Mutex;

use super::budget::{Cost, OwnerCharges, Standing};
use super::compose::{self, LastGood};
use super::merged::MergedItems;
use super::outcome::{ComposeError, DataOutcome};
use super::request::SecretRequest;
use super::sources::Item;
use super::template::Renderer;
use super::writer::{Adoption, DataPolicy, DesiredSecret, Safeguards, StringMap};
use crate::data::{self, Data};

pub type Composed = Result<(Arc<DesiredSecret>, DataOutcome), ComposeError>;

/// For the owners of one kind.
pub struct Composer {
    rules: KindRules,
    charges: OwnerCharges,
    last_good: LastGood,
    owners: Mutex<HashMap<Key, OwnerState>>,
}

/// What a [`SecretKind`](super::SecretKind) adds to each of its Secrets.
pub struct KindRules {
    pub adoption: Adoption,
    pub annotations_for: fn(&Item) -> StringMap,
}

#[derive(Default)]
struct OwnerState {
    attempt: Option<Box<Attempt>>,
    held: Option<Held>,
}

/// The memory of the last Secret that could be composed.
struct Held {
    bytes: usize,
    _items: Vec<Arc<Item>>,
}

struct Attempt {
    inputs: Inputs,
    progress: Progress,
}

/// All that the result depends on.
struct Inputs {
    recipe: Digest,
    items: Vec<Arc<Item>>,
    emptied: Option<Problem>,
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

impl Composer {
    pub fn new(rules: KindRules, charges: OwnerCharges) -> Self {
        Self { rules, charges, last_good: LastGood::default(), owners: Mutex::default() }
    }

    /// Charges for the object and its spec, before anything is read for it. Returns the standing
    /// with which its items are to be charged.
    pub fn admit(&self, request: &SecretRequest) -> Result<Standing, Problem> {
        let owners = self.owners.lock();
        let held = owners.get(&request.owner().key).and_then(|state| state.held.as_ref());
        self.reserve(request, held, 0).map(|()| standing(request, held))
    }

    /// The Secret that `request` makes of `items`. With the same request and the same `Arc`s as last
    /// time, it does no work in proportion to the data.
    pub fn compose(
        &self,
        request: &SecretRequest,
        items: Vec<Arc<Item>>,
        renderer: &Renderer,
    ) -> Composed {
        let emptied = compose::check_items(&request.items, &items)?;
        let inputs = Inputs { recipe: request.recipe(), items, emptied };
        let mut owners = self.owners.lock();
        let OwnerState { attempt, held } = owners.entry(request.owner().key.clone()).or_default();
        attempt.take_if(|attempt| !attempt.inputs.is_same(&inputs));
        let attempt = attempt.get_or_insert_with(|| Box::new(Attempt::start(request, inputs)));
        let draft = match &mut attempt.progress {
            Progress::Done(composed) => return composed.clone(),
            Progress::Merged(draft) => draft,
        };

        self.reserve(request, held.as_ref(), draft.bytes())?;
        let (owner, transform) = (request.owner(), &request.transform);
        let rendered = renderer.render(owner, &transform.templates, &draft.merged)?;
        let generated = compose::generate(transform, &draft.merged, rendered);
        draft.generated_bytes = generated.as_ref().map_or(0, data::footprint);
        self.reserve(request, held.as_ref(), draft.bytes())
            .inspect_err(|_| renderer.cancel(owner))?;

        let composed = generated
            .and_then(|generated| self.finish(request, &attempt.inputs, &draft.merged, generated));
        match composed {
            Ok(_) => {
                *held = Some(Held { bytes: draft.bytes(), _items: attempt.inputs.items.clone() })
            }
            Err(_) => renderer.cancel(owner),
        }
        let composed = composed.map_err(ComposeError::from);
        attempt.progress = Progress::Done(composed.clone());
        self.reserve(request, held.as_ref(), 0)?;
        composed
    }

    /// Lets go of all but the last good data, for an owner whose items cannot be read.
    pub fn abandon_attempt(&self, owner: &Key) {
        if let Some(state) = self.owners.lock().get_mut(owner) {
            state.attempt = None;
        }
    }

    pub fn last_good(&self) -> &LastGood {
        &self.last_good
    }

    /// Drops the values and the charge of an owner that is gone, or may no longer read them.
    pub fn forget(&self, owner: &Key) {
        self.owners.lock().remove(owner);
        self.last_good.forget(owner);
        self.charges.release(owner);
    }

    /// Makes room for a Secret of `bytes`, which will replace the one that is `held`.
    fn reserve(
        &self,
        request: &SecretRequest,
        held: Option<&Held>,
        bytes: usize,
    ) -> Result<(), Problem> {
        let bytes = request.footprint() + bytes.max(held.map_or(0, |held| held.bytes));
        let cost = Cost::OBJECT + Cost::memory(bytes);
        self.charges.set(&request.owner().key, cost, standing(request, held))
    }

    fn finish(
        &self,
        request: &SecretRequest,
        Inputs { items, emptied, .. }: &Inputs,
        merged: &MergedItems,
        generated: Data,
    ) -> Result<(Arc<DesiredSecret>, DataOutcome), Problem> {
        let content =
            compose::finish(&request.items, items, &request.transform, merged, generated)?;
        let is_frozen = items.iter().any(|item| item.is_frozen());
        let outcome = DataOutcome {
            policy: if is_frozen { DataPolicy::KeepExisting } else { DataPolicy::Update },
            warnings: [content.warnings, request.warnings.clone()].concat(),
            key_counts: items.iter().map(|item| item.content.key_count()).collect(),
            is_in_doubt: emptied.is_some(),
        };
        let mut meta = request.secret.clone();
        meta.annotations.extend(items.iter().flat_map(|item| (self.rules.annotations_for)(item)));
        let safeguards = Safeguards { empty_keys: content.skipped_empty, emptied: emptied.clone() };
        let desired = DesiredSecret::new(meta, content.data)?
            .with_policy(outcome.policy)
            .with_safeguards(safeguards)
            .with_adoption(self.rules.adoption);
        Ok((self.last_good.accept(&request.lineage, desired)?, outcome))
    }
}

/// An owner that has had data in this term works, whatever its status says just now.
fn standing(request: &SecretRequest, held: Option<&Held>) -> Standing {
    held.map_or(request.past.standing, |_| Standing::Working)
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
        (self.recipe, &self.emptied) == (other.recipe, &other.emptied)
            && self.items.iter().map(Arc::as_ptr).eq(other.items.iter().map(Arc::as_ptr))
    }
}

impl Draft {
    fn bytes(&self) -> usize {
        self.key_bytes + self.generated_bytes
    }
}
