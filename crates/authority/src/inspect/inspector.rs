//! The trait through which the commands know a module.

use futures::future::{LocalBoxFuture, ready};
use lanyard_runtime::Scope;
use lanyard_runtime::inspect::{HubReader, ModuleFindings};

use super::explainer::ExplainedKind;
use super::reference::ReferringKind;
use super::topology::Mapper;

/// All that `doctor`, `explain` and `map` know of one module.
pub trait Inspector {
    /// The kinds that `explain` takes. Every kind that has a CRD must be among some module's.
    fn explained_kinds(&self) -> Vec<ExplainedKind>;

    /// The kinds that a ReferenceGrant can be from.
    fn referring_kinds(&self) -> Vec<ReferringKind> {
        Vec::new()
    }

    /// What `doctor` reports of the instance with `scope`, which may not run this module.
    fn check<'a>(
        &'a self,
        _reader: &'a HubReader,
        _scope: &'a Scope,
    ) -> LocalBoxFuture<'a, ModuleFindings> {
        Box::pin(ready(ModuleFindings::default()))
    }

    /// The module's part of one map.
    fn mapper(&self) -> Option<Box<dyn Mapper>> {
        None
    }
}
