//! One owner's Secrets on the hub.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use lanyard_api::lanyard::DeletionPolicy;
use lanyard_runtime::{Blocked, Key};

use super::delivery::{Offer, Payload};
use super::request::{Recheck, SecretRequest};
use super::writer::{
    History, ObservedSecret, Placement, SecretWriter, Takeover, WriteError, WriteOptions,
};

pub struct HubSecrets<'a> {
    pub writer: &'a SecretWriter,
    pub request: &'a SecretRequest,
}

/// See the fields of the same names in [`WriteOptions`].
#[derive(Clone, Copy)]
pub struct HubOptions<'a> {
    pub history: History,
    pub rival: Option<&'a str>,
    pub is_released: &'a (dyn Fn(&ObservedSecret) -> bool + Sync),
}

pub struct HubOutcome {
    pub result: Result<(), Blocked>,
    /// Whether the owner references match the deletion policy.
    pub owner_references_match: bool,
}

impl HubSecrets<'_> {
    /// Writes what is offered, if there is data, and makes the owner references follow the deletion
    /// policy even if there is none.
    pub async fn apply(&self, offer: &Offer, options: HubOptions<'_>) -> HubOutcome {
        let key = self.request.secret_key();
        let written = match offer {
            _ if !self.request.on_hub => Ok(()),
            Offer::Deliver(payload) | Offer::Keep(Some(payload)) => {
                self.write(payload, options).await
            }
            Offer::Keep(None) => self.writer.get(&key).map(drop).map_err(Blocked::from),
            Offer::Suspend => {
                self.writer.accept_edit(&key);
                Ok(())
            }
            Offer::Hold => Ok(()),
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
        let listed = recorded.iter().chain(request.pending_on_hub()).cloned();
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
        Ok(removed.map_err(WriteError::from)?)
    }

    async fn write(&self, payload: &Payload, options: HubOptions<'_>) -> Result<(), Blocked> {
        let HubOptions { history, rival, is_released } = options;
        let Payload { desired, revision, replaces, .. } = payload;
        let takeover = if self.request.adopts { Takeover::Allowed } else { Takeover::NotAsked };
        let (revision, replaces) = (*revision, *replaces);
        let options = WriteOptions { history, rival, is_released, revision, replaces, takeover };
        let (key, placement) = (self.request.secret_key(), Placement::Hub(self.owner_references()));
        self.writer.apply(&key, desired, placement, options).await?;
        self.writer.check_restarted(&key)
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
