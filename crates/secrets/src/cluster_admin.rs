//! This module's part in the `lanyard cluster` commands.

use std::collections::BTreeSet;

use lanyard_access::cluster::{
    DeliveryState, PurgeOutcome, PurgeTarget, RecordedCopies, SecretDelivery,
};
use lanyard_access::enrolment::RemotePermissions;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Key, Kube, Scope};

use crate::engine::delivery::purge::{self, Purge, PurgeError};
use crate::remote_permissions::remote_permissions;
use crate::statuses::Statuses;

/// Tells the `cluster` commands about SyncedSecrets and their copies, and purges those.
pub struct ClusterAdmin;

impl SecretDelivery for ClusterAdmin {
    type PurgeError = PurgeError;

    fn permissions(&self) -> RemotePermissions {
        remote_permissions()
    }

    async fn state(&self, reader: &HubReader, scope: &Scope) -> DeliveryState {
        Statuses::read(reader, scope).await.delivery_state()
    }

    async fn recorded(&self, hub: &Kube, instance: &Key) -> Result<RecordedCopies, ApiError> {
        let mut recorded = purge::recorded(hub, instance).await?;
        recorded.retain(|cluster, _| !purge::is_hub(cluster));
        Ok(recorded)
    }

    async fn find_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
        namespaces: &Namespaces,
    ) -> Result<BTreeSet<Key>, ApiError> {
        Purge::new(target).find_copies(remote, namespaces).await
    }

    async fn delete_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
        namespaces: &Namespaces,
    ) -> Result<PurgeOutcome, Self::PurgeError> {
        Purge::new(target).delete_copies(remote, namespaces).await
    }

    async fn forget(&self, target: &PurgeTarget) -> Result<(), ApiError> {
        Purge::new(target).forget().await
    }
}
