//! A SyncedSecret's Secrets on the hub.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::{Resource, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::{DeletionPolicy, SyncedSecret};
use lanyard_runtime::status::Reported;
use lanyard_runtime::{Blocked, Key};

use super::compose;
use crate::engine::writer::{Draft, Failure, Placement, Shape, Shelf, WriteOptions};

/// One SyncedSecret, and the hub's Secrets.
pub struct Local<'a> {
    pub shelf: &'a Shelf,
    pub synced: &'a SyncedSecret,
    pub shape: &'a Shape,
}

/// How far the hub has come.
pub struct Kept {
    pub result: Result<(), Blocked>,
    /// Whether the owner references match the deletion policy.
    pub policy_holds: bool,
}

impl Local<'_> {
    /// Writes `draft`, if there is one, and makes the owner references follow the deletion policy.
    pub async fn keep(&self, draft: Option<&Arc<Draft>>, options: WriteOptions<'_>) -> Kept {
        let Self { shelf, synced, shape } = self;
        let delete = compose::deletion_policy(&synced.spec) == DeletionPolicy::Delete;
        let references = Vec::from_iter(synced.owner_ref(&()).filter(|_| delete));
        let written = async {
            let Some(draft) = draft.filter(|_| self.wants(&shape.name)) else { return Ok(()) };
            shelf.ensure(draft, Placement::Local(&references), options).await?;
            shelf.restarted(&shape.key())
        };
        let written = written.await;
        // `Retain` must hold even while there is no data to write.
        let tie = async {
            for key in shelf.owned_by(&shape.owner)? {
                if !delete || self.wants(&key.name) {
                    shelf.tie(&key, &shape.owner, &references).await?;
                }
            }
            Ok::<_, Failure>(())
        };
        let tied = if self.has_changed() { tie.await } else { Ok(()) };
        Kept { policy_holds: tied.is_ok(), result: written.and(tied.map_err(Blocked::from)) }
    }

    /// The Secrets that an earlier spec left. The `recorded` ones count while the cache cannot tell.
    pub fn unwanted(&self, recorded: impl Iterator<Item = String>) -> BTreeSet<String> {
        let Self { shelf, synced, shape } = self;
        let listed = synced.status.iter().flat_map(|status| &status.pending_removal);
        let listed = listed.filter(|it| it.cluster.is_none()).map(|it| it.secret.clone());
        // Searching the namespace for every object at every start would cost too much.
        let found = self.has_changed().then(|| shelf.owned_by(&shape.owner).ok()).flatten();
        let candidates =
            recorded.chain(listed).chain(found.into_iter().flatten().map(|key| key.name));
        let uid = synced.uid().unwrap_or_default();
        let is_ours = |name: &String| match shelf.get(&self.key(name)) {
            Ok(held) => held.is_some_and(|it| it.owner == shape.owner && it.depends_on(&uid)),
            Err(_) => true,
        };
        candidates.filter(|name| !self.wants(name) && is_ours(name)).collect()
    }

    /// Removes an unwanted Secret, and returns whether it was still there.
    pub async fn remove(&self, name: &str) -> Result<bool, Blocked> {
        let (secret, owner, uid) =
            (self.key(name), &self.shape.owner, self.synced.uid().unwrap_or_default());
        let removed = self.shelf.remove(&secret, owner, |held| held.depends_on(&uid)).await;
        let removed = removed.map_err(Failure::from)?;
        if removed {
            tracing::info!(%secret, %owner, "removed a Secret on the hub that is no longer wanted");
        }
        Ok(removed)
    }

    fn wants(&self, name: &str) -> bool {
        compose::is_local(&self.synced.spec) && name == self.shape.name
    }

    fn key(&self, name: &str) -> Key {
        Key::new(&self.shape.owner.key.namespace, name)
    }

    /// Whether the spec has changed and has not been carried out in full since.
    fn has_changed(&self) -> bool {
        let generation = self.synced.metadata.generation;
        let ready = condition::find(self.synced.conditions(), READY);
        generation > Some(1)
            && !ready.is_some_and(|it| {
                it.status == ConditionStatus::True && it.observed_generation == generation
            })
    }
}
