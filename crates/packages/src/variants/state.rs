//! What the parts of the PackageVariant controller share.

use std::collections::BTreeSet;
use std::sync::Arc;

use lanyard_api::porch::PackageVariant;
use lanyard_runtime::{Controller, Key, Slots};
use parking_lot::Mutex;

use super::batcher::Batcher;
use super::results::ResultCache;
use super::spec;
use crate::context::ModuleContext;
use crate::programs::RenderPool;
use crate::repositories::Location;
use crate::upstream::BlueprintCache;

pub struct Variants {
    pub(super) context: Arc<ModuleContext>,
    pub controller: Controller<PackageVariant>,
    pub batcher: Batcher,
    pub(super) render_pool: RenderPool,
    /// A batch holds one for as long as it has packages in memory.
    pub(super) working: Slots,
    pub(super) blueprints: BlueprintCache,
    pub(super) results: ResultCache,
    /// The namespaces that are being deleted, in which no variant gets a finalizer.
    pub(super) terminating: Mutex<BTreeSet<String>>,
}

impl Variants {
    /// Whether `key` is a variant that asks for the package at `location`, or may be one.
    pub(super) fn wants(&self, key: &Key, location: &str) -> bool {
        let Ok(found) = self.controller.objects.get(key) else {
            // One that a selector leaves out keeps its package, since the label may come back.
            return self.context.operator.scope.watch.contains(&key.namespace);
        };
        found.is_some_and(|variant| {
            let (repository, package) = spec::current_package(key, &variant);
            match self.context.repositories.locate(&repository, package) {
                Location::At(found) => found == location,
                Location::Nowhere => false,
                Location::Unknown => true,
            }
        })
    }
}
