//! This module's part in the `lanyard cluster` commands.

use std::collections::BTreeSet;

use lanyard_access::cluster::{
    DeliveryState, PurgeOutcome, PurgeTarget, RecordedCopies, SecretDelivery,
};
use lanyard_access::enrolment::RemotePermissions;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::inspect::HubReader;
use lanyard_runtime::{ApiError, Key, Kube, Scope, unless_unserved};

use crate::engine::delivery::purge::{Purge, PurgeError, Purged};
use crate::statuses::{Statuses, remote_permissions};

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

    async fn recorded(&self, target: &PurgeTarget) -> Result<RecordedCopies, ApiError> {
        let records = target.hub.list(Some(&target.instance.namespace), "").await;
        let mut recorded = RecordedCopies::new();
        for DeliveryRecord { spec, .. } in unless_unserved(records)? {
            for copy in spec.copies {
                let there = recorded.entry(Key::new(copy.inventory, copy.cluster)).or_default();
                there.insert(Key::new(&spec.synced_secret.namespace, copy.secret));
            }
        }
        Ok(recorded)
    }

    async fn namespaces_with_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
    ) -> Result<BTreeSet<String>, ApiError> {
        purge(target).namespaces_with_copies(remote).await
    }

    async fn find_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
        namespaces: BTreeSet<String>,
    ) -> Result<BTreeSet<Key>, ApiError> {
        purge(target).find_copies(remote, namespaces).await
    }

    async fn delete_copies(
        &self,
        target: &PurgeTarget,
        remote: &Kube,
        namespaces: BTreeSet<String>,
    ) -> Result<PurgeOutcome, Self::PurgeError> {
        let Purged { deleted, forbidden } = purge(target).delete_copies(remote, namespaces).await?;
        Ok(PurgeOutcome { deleted, forbidden })
    }

    async fn forget(&self, target: &PurgeTarget) -> Result<(), ApiError> {
        purge(target).forget().await
    }
}

fn purge(target: &PurgeTarget) -> Purge {
    Purge::new(target.hub.clone(), &target.hub_id, &target.instance, target.cluster.clone())
}
