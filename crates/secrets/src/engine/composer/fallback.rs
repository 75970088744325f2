//! Keeps issued credentials coming while another entry of their Secret fails.
//!
//! A Secret that simply kept its last good data would keep a credential past its end. So the
//! newest credentials are composed with the other entries' last good items.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::digest::Digest;

use super::{Pass, Variant, VariantState};
use crate::engine::compose::Input;
use crate::engine::composition::{Composed, Composition, DataOutcome};
use crate::engine::problem::ComposeError;
use crate::engine::sources::Item;
use crate::engine::writer::GeneratedMark;

/// The credential of each `issue` entry that has one, by the entry's index.
pub type Credentials = BTreeMap<usize, Arc<Item>>;

pub struct Fallback {
    recipe: Digest,
    generated: Option<GeneratedMark>,
    /// What the last good Secret was made from. That keeps their charges.
    inputs: Vec<Input>,
    /// Apart from the failing attempt, so that neither is made again at each reconcile.
    pub(super) state: VariantState,
}

impl Pass<'_> {
    /// Like [`Pass::compose`], for what was `read`. If the result is from the fallback, its outcome
    /// has the failure.
    pub(super) fn compose_or_fall_back(
        &mut self,
        variant: &Variant,
        state: &mut VariantState,
        read: Result<Vec<Input>, ComposeError>,
    ) -> Composed {
        let is_needed = variant.pinned.is_none() && !self.credentials.is_empty();
        let inputs = read.as_ref().ok().filter(|_| is_needed).cloned();
        let read = read.inspect_err(|_| state.attempt = None);
        let failure = match read.and_then(|read| self.compose(variant, state, read)) {
            Err(failure) if failure.problem().is_some() => failure,
            Ok(good) if !good.outcome.is_in_doubt => {
                *self.total -= state.fallback.as_ref().map_or(0, |old| old.state.bytes);
                state.fallback = inputs.map(|inputs| {
                    let (recipe, generated) = (self.recipe, self.generated.cloned());
                    Box::new(Fallback { recipe, generated, inputs, state: VariantState::default() })
                });
                return Ok(good);
            }
            other => return other,
        };
        let fallback = state.fallback.as_deref_mut().filter(|fallback| {
            (fallback.recipe, fallback.generated.as_ref()) == (self.recipe, self.generated)
        });
        let composed = fallback.and_then(|Fallback { inputs, state, .. }| {
            let inputs = inputs.iter().map(|input| self.renewed(input)).collect::<Option<_>>()?;
            self.compose(variant, state, inputs).ok()
        });
        let Some(composed) = composed else { return Err(failure) };
        Ok(Arc::new(Composition {
            desired: composed.desired.clone(),
            outcome: DataOutcome { failure: Some(failure), ..composed.outcome.clone() },
            sources: composed.sources.clone(),
            _items: composed._items.clone(),
        }))
    }

    /// `None` if its entry issues, and has no credential now.
    fn renewed(&self, input: &Input) -> Option<Input> {
        let mut input = input.clone();
        if self.request.items.get(input.entry)?.origin.is_issued() {
            input.item = self.credentials.get(&input.entry)?.clone();
        }
        Some(input)
    }
}
