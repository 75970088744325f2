//! One owner's Secrets on the hub.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use lanyard_api::lanyard::DeletionPolicy;
use lanyard_runtime::{Blocked, Key};

use super::request::{Recheck, SecretRequest};
use super::writer::{DesiredSecret, Placement, SecretWriter, WriteError, WriteOptions};

pub struct HubSecrets<'a> {
    pub writer: &'a SecretWriter,
    pub request: &'a SecretRequest,
}

pub struct HubOutcome {
    pub result: Result<(), Blocked>,
    /// Whether the owner references match the deletion policy.
    pub owner_references_match: bool,
}

impl HubSecrets<'_> {
    /// Writes `desired`, if there is data, and makes the owner references follow the deletion
    /// policy even if there is none.
    pub async fn apply(
        &self,
        desired: Option<&DesiredSecret>,
        options: WriteOptions<'_>,
    ) -> HubOutcome {
        let written = match desired.filter(|_| self.request.on_hub) {
            Some(desired) => self.write(desired, options).await,
            None => Ok(()),
        };
        let references = self.set_owner_references().await;
        HubOutcome {
            owner_references_match: references.is_ok(),
            result: written.and(references.map_err(Blocked::from)),
        }
    }

    /// The Secrets that an earlier spec left behind. `recorded` are those that the DeliveryRecord
    /// lists. While the cache is unavailable, every candidate counts.
    pub fn unwanted(&self, recorded: &[String]) -> BTreeSet<String> {
        let Self { writer, request } = self;
        let scans = request.past.recheck == Recheck::AllOwnedSecrets;
        let owned = scans.then(|| writer.owned_by(request.owner()).ok()).flatten();
        let listed = recorded.iter().chain(&request.past.pending_removal).cloned();
        let candidates = listed.chain(owned.into_iter().flatten().map(|key| key.name));
        let is_ours = |name: &String| match writer.get(&self.key(name)) {
            Ok(observed) => observed.is_some_and(|secret| {
                secret.owner == *request.owner() && secret.depends_on(request.owner_uid())
            }),
            Err(_) => true,
        };
        candidates.filter(|name| !self.wants(name) && is_ours(name)).collect()
    }

    /// Removes an unwanted Secret, and returns whether it was still there.
    pub async fn remove(&self, name: &str) -> Result<bool, Blocked> {
        let (secret, owner, uid) = (self.key(name), self.request.owner(), self.request.owner_uid());
        let removed = self.writer.remove(&secret, owner, |found| found.depends_on(uid)).await;
        let removed = removed.map_err(WriteError::from)?;
        if removed {
            tracing::info!(%secret, %owner, "removed a Secret on the hub that is no longer wanted");
        }
        Ok(removed)
    }

    async fn write(
        &self,
        desired: &DesiredSecret,
        options: WriteOptions<'_>,
    ) -> Result<(), Blocked> {
        self.writer.apply(desired, Placement::Hub(self.owner_references()), options).await?;
        self.writer.check_restarted(&self.request.secret_key())
    }

    async fn set_owner_references(&self) -> Result<(), WriteError> {
        let Self { writer, request } = self;
        let secrets = match request.past.recheck {
            Recheck::Nothing => Vec::new(),
            Recheck::OwnerReferences => vec![request.secret_key()],
            Recheck::AllOwnedSecrets => writer.owned_by(request.owner())?,
        };
        for key in secrets {
            // A Secret that an earlier spec retained must not be made deletable again.
            if request.deletion_policy == DeletionPolicy::Retain || self.wants(&key.name) {
                writer.set_owner_references(&key, request.owner(), self.owner_references()).await?;
            }
        }
        Ok(())
    }

    fn owner_references(&self) -> &[OwnerReference] {
        match self.request.deletion_policy {
            DeletionPolicy::Delete => &self.request.owner_references,
            DeletionPolicy::Retain => &[],
        }
    }

    fn wants(&self, name: &str) -> bool {
        self.request.on_hub && name == self.request.secret.name
    }

    fn key(&self, name: &str) -> Key {
        Key::new(&self.request.owner().key.namespace, name)
    }
}
