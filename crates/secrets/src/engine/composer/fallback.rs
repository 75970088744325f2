//! Keeps issued credentials coming while another entry of their Secret fails.
//!
//! A Secret that simply kept its last good data would keep a credential past its end. So the
//! newest credentials are composed with the other entries' last good items.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::digest::Digest;

use super::pass::{Pass, Variant, VariantState};
use crate::engine::compose::Input;
use crate::engine::composition::{Composed, Composition, DataOutcome};
use crate::engine::problem::ComposeError;
use crate::engine::request::SecretRequest;
use crate::engine::sources::Item;
use crate::engine::writer::GeneratedMark;

/// The credential of each `issue` entry that has one, by the entry's index.
pub type Credentials = BTreeMap<usize, Arc<Item>>;

/// What is kept of one variant.
#[derive(Default)]
pub struct WithFallback {
    pub own: VariantState,
    /// Only for a Secret with issued credentials.
    fallback: Option<Box<Fallback>>,
}

struct Fallback {
    recipe: Digest,
    generated: Option<GeneratedMark>,
    /// What the last good Secret was made from. That keeps their charges.
    inputs: Vec<Input>,
    /// Apart from the failing attempt, so that neither is made again at each reconcile.
    state: VariantState,
}

impl WithFallback {
    pub fn charged(&self) -> usize {
        self.own.bytes + self.fallback.as_ref().map_or(0, |fallback| fallback.state.bytes)
    }

    /// If the result is from the fallback, its outcome says why what was `read` has failed.
    pub fn compose(
        &mut self,
        pass: &mut Pass,
        variant: &Variant,
        read: Result<Vec<Input>, ComposeError>,
        credentials: &Credentials,
    ) -> Composed {
        let is_needed = variant.pinned.is_none() && !credentials.is_empty();
        let inputs = read.as_ref().ok().filter(|_| is_needed).cloned();
        let failure = match pass.compose(variant, &mut self.own, read) {
            Err(failure) if failure.problem().is_some() => failure,
            Ok(good) if !good.outcome.is_in_doubt => {
                self.fallback.take().into_iter().for_each(|old| pass.release(old.state));
                self.fallback = inputs.map(|inputs| {
                    let (recipe, generated) = (pass.recipe, pass.generated.cloned());
                    Box::new(Fallback { recipe, generated, inputs, state: VariantState::default() })
                });
                return Ok(good);
            }
            other => return other,
        };
        let fallback = self.fallback.as_mut().and_then(|it| it.compose(pass, variant, credentials));
        let composed = match fallback {
            Some(Ok(composed)) => composed,
            // A revision waits for the templates of all clusters.
            Some(Err(waiting)) if waiting.problem().is_none() => return Err(waiting),
            Some(Err(_)) | None => return Err(failure),
        };
        Ok(Arc::new(Composition {
            desired: composed.desired.clone(),
            outcome: DataOutcome { failure: Some(failure), ..composed.outcome.clone() },
            sources: composed.sources.clone(),
            _items: composed._items.clone(),
        }))
    }
}

impl Fallback {
    fn compose(
        &mut self,
        pass: &mut Pass,
        variant: &Variant,
        credentials: &Credentials,
    ) -> Option<Composed> {
        if (self.recipe, self.generated.as_ref()) != (pass.recipe, pass.generated) {
            return None;
        }
        let inputs = self.inputs.iter().map(|input| renewed(input, pass.request, credentials));
        let inputs = inputs.collect::<Option<_>>()?;
        Some(pass.compose(variant, &mut self.state, Ok(inputs)))
    }
}

/// `None` if its entry issues, and has no credential now.
fn renewed(input: &Input, request: &SecretRequest, credentials: &Credentials) -> Option<Input> {
    let mut input = input.clone();
    if request.items.get(input.entry)?.origin.is_issued() {
        input.item = credentials.get(&input.entry)?.clone();
    }
    Some(input)
}
