//! The entries whose values are on the hub and in no store: `secretRef` and `generate`.
//!
//! Both are Secrets that are watched by name, so a change arrives at once and nothing is polled.

mod cycles;
mod generator;
mod plan;
mod random;
mod references;
mod stored;
#[cfg(test)]
mod tests;
mod watches;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::core::ApiResource;
use lanyard_authority::Grants;
use lanyard_runtime::{Action, Blocked, Key, Operator, Queue};

use self::generator::Generator;
pub use self::plan::Survey;
use self::references::References;
use super::budget::{Budgets, Standing};
use super::request::SecretRequest;
use super::requeue;
use super::sources::{Freshness, Item};
use super::writer::GeneratedMark;

/// A watch that is behind the API server usually requeues sooner. One from before a restore does not.
const CONFIRM_AGAIN: Duration = Duration::from_secs(2);

/// For the owners of one kind.
pub struct LocalSources {
    references: References,
    generator: Generator,
}

pub struct LocalReads {
    /// One for each `secretRef` and `generate` entry, by its index in the request.
    pub items: BTreeMap<usize, Result<Arc<Item>, Blocked>>,
    /// Set if there are generated values, and they could be read.
    pub generated: Option<GeneratedMark>,
    pub freshness: Freshness,
    pub action: Action,
}

impl LocalSources {
    /// An owner is pushed to `queue` when a Secret that it reads changes. Changes of grants are for
    /// the caller to follow.
    pub fn new(
        operator: &Operator,
        grants: &Arc<Grants>,
        budgets: &Budgets,
        owner_resource: &ApiResource,
        queue: &Queue<Key>,
    ) -> Self {
        Self {
            references: References::new(operator, grants, budgets, owner_resource, queue),
            generator: Generator::new(operator, budgets, queue),
        }
    }

    /// Generated values are stored on the hub before they are returned. `survey` is called only if
    /// one may have been lost.
    pub async fn read(
        &self,
        request: &SecretRequest,
        standing: Standing,
        survey: impl FnOnce() -> Survey + Send,
    ) -> LocalReads {
        let referenced = self.references.read(request, standing).await;
        let generated = self.generator.read(request, standing, survey).await;
        let mut reads = LocalReads {
            items: BTreeMap::new(),
            generated: generated.mark,
            freshness: Freshness::Fresh,
            action: generated.next_rotation.map_or(Action::AwaitChange, Action::RequeueAfter),
        };
        for (index, read) in referenced.into_iter().chain(generated.entries) {
            reads.action = reads.action.sooner(requeue::after(read.item.as_ref()));
            if read.freshness == Freshness::Awaited {
                reads.freshness = Freshness::Awaited;
                reads.action = reads.action.sooner(Action::RequeueAfter(CONFIRM_AGAIN));
            }
            reads.items.insert(index, read.item);
        }
        reads
    }

    /// Ends the watches of `owner`, and drops the values that nobody else reads.
    pub fn forget(&self, owner: &Key) {
        self.references.forget(owner);
        self.generator.forget(owner);
    }
}
