//! What `doctor`, `explain` and `map` say of peerings. All three render the report that
//! `lanyard peering status` prints.

mod doctor;
mod explain;
mod map;

use futures::future::LocalBoxFuture;
use lanyard_api::liqo::{Identity, Renew, Tenant};
use lanyard_authority::inspect::{ExplainedKind, Inspector, Mapper, ServedIn};
use lanyard_runtime::Scope;
use lanyard_runtime::inspect::{HubReader, ModuleFindings};

/// Both sides of peering, as the commands see them.
pub struct PeeringInspector;

impl Inspector for PeeringInspector {
    fn explained_kinds(&self) -> Vec<ExplainedKind> {
        let watched = Some(ServedIn::Watched);
        vec![
            ExplainedKind::of(watched, explain::object::<Tenant>),
            ExplainedKind::of(watched, explain::object::<Identity>),
            ExplainedKind::of(watched, explain::slice),
            ExplainedKind::of(watched, explain::object::<Renew>),
        ]
    }

    fn check<'a>(
        &'a self,
        reader: &'a HubReader,
        scope: &'a Scope,
    ) -> LocalBoxFuture<'a, ModuleFindings> {
        Box::pin(async move { doctor::check(reader, scope).await.into() })
    }

    fn mapper(&self) -> Option<Box<dyn Mapper>> {
        Some(Box::<map::PeerMapper>::default())
    }
}
