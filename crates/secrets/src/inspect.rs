//! What `doctor`, `explain` and `map` say of Secrets, their sources and their copies.
//!
//! A spec is read through the request that the operator carries out, and a store through its
//! description. What only the operator can know, such as a store's answer, comes from the status.

mod clusters;
mod copies;
mod entries;
mod explain;
mod exposure;
mod holders;
mod layout;
mod map;
mod namespaces;
mod places;
mod reaches;
mod readiness;
mod references;
mod rollout;
mod sources;
mod trace;

use futures::future::LocalBoxFuture;
use lanyard_access::cluster::DeliveryState;
use lanyard_access::cluster::diagnosis::InventoryCluster;
use lanyard_access::inspect::{ClusterUser, InstanceClusters};
use lanyard_authority::inspect::{ExplainedKind, Inspector, Mapper, ReferringKind, ServedIn};
use lanyard_runtime::Scope;
use lanyard_runtime::inspect::{Finding, HubReader, ModuleFindings};

pub use self::map::SecretsMapper;
use crate::declaration::MODULE;
use crate::statuses::Statuses;

/// The secrets module, as the commands see it.
pub struct SecretsInspector;

impl Inspector for SecretsInspector {
    fn explained_kinds(&self) -> Vec<ExplainedKind> {
        vec![
            ExplainedKind::of(Some(ServedIn::Watched), explain::synced),
            ExplainedKind::of(Some(ServedIn::Readable), sources::explain),
            ExplainedKind::of(Some(ServedIn::Watched), explain::onepassword_item),
            ExplainedKind::of(None, explain::record),
        ]
    }

    fn referring_kinds(&self) -> Vec<ReferringKind> {
        vec![ReferringKind::of(references::of_synced)]
    }

    fn check<'a>(
        &'a self,
        reader: &'a HubReader,
        scope: &'a Scope,
    ) -> LocalBoxFuture<'a, ModuleFindings> {
        Box::pin(async move {
            if !scope.runs(&MODULE) {
                return ModuleFindings::default();
            }
            let (mut found, exposure) =
                futures::join!(readiness::check(reader, scope), exposure::notes(reader, scope));
            found.notes.extend(exposure);
            found
        })
    }

    fn mapper(&self) -> Option<Box<dyn Mapper>> {
        Some(Box::<SecretsMapper>::default())
    }
}

impl ClusterUser for SecretsInspector {
    async fn delivery_state(&self, reader: &HubReader, scope: &Scope) -> DeliveryState {
        Statuses::read(reader, &reader.narrowed(scope).await).await.delivery_state()
    }

    async fn check_on(
        &self,
        reader: &HubReader,
        scope: &Scope,
        clusters: &InstanceClusters,
        answering: &[InventoryCluster<'_>],
    ) -> Vec<Finding> {
        if answering.is_empty() || !scope.runs(&MODULE) {
            return Vec::new();
        }
        copies::check(reader, scope, clusters, answering).await.unwrap_or_default()
    }
}
