//! The access module, as the commands see it.

use futures::future::LocalBoxFuture;
use jiff::Timestamp;
use lanyard_authority::inspect::{ExplainedKind, Inspector, Mapper, ServedIn};
use lanyard_runtime::Scope;
use lanyard_runtime::inspect::{Finding, HubReader, ModuleFindings};

use super::clusters::InstanceClusters;
use super::credentials;
use super::explain::explain_profile;
use super::map::ClusterMapper;
use crate::cluster::DeliveryState;
use crate::cluster::diagnosis::{InventoryCluster, Probing};
use crate::declaration::MODULE;

/// Checks each cluster for what `user` needs of it.
pub struct AccessInspector<U> {
    /// The module that writes to the clusters.
    pub user: U,
    /// Whether `doctor` may call the clusters.
    pub probing: Probing,
}

/// A module that reaches other clusters through this one.
pub trait ClusterUser {
    /// What the instance delivers to each cluster, and the failures that it reports.
    fn delivery_state(
        &self,
        reader: &HubReader,
        scope: &Scope,
    ) -> impl Future<Output = DeliveryState>;

    /// The module's own findings on those of `clusters` that are `answering`.
    fn check_on(
        &self,
        reader: &HubReader,
        scope: &Scope,
        clusters: &InstanceClusters,
        answering: &[InventoryCluster<'_>],
    ) -> impl Future<Output = Vec<Finding>>;
}

impl<U: ClusterUser> Inspector for AccessInspector<U> {
    fn explained_kinds(&self) -> Vec<ExplainedKind> {
        vec![ExplainedKind::of(Some(ServedIn::Inventory), explain_profile)]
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
            let Ok(clusters) = InstanceClusters::read(reader, scope).await else {
                return ModuleFindings::default();
            };
            let deliveries = self.user.delivery_state(reader, scope).await;
            let (mut found, answering) = clusters.check(reader, &deliveries, self.probing).await;
            found.findings.extend(credentials::check(&clusters, scope, Timestamp::now()));
            found.findings.extend(self.user.check_on(reader, scope, &clusters, &answering).await);
            found
        })
    }

    fn mapper(&self) -> Option<Box<dyn Mapper>> {
        Some(Box::<ClusterMapper>::default())
    }
}
