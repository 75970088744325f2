//! A SyncedSecret's Secret on the hub.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_api::lanyard::{DeletionPolicy, SyncedSecret};
use lanyard_runtime::Blocked;
use lanyard_runtime::status::Reported;

use super::compose;
use crate::secret::{Draft, Failure, Placement, Shape, Shelf};

/// How far the hub has come.
pub struct Kept {
    pub result: Result<(), Blocked>,
    /// Whether the owner references match the deletion policy.
    pub policy_holds: bool,
}

/// Writes `draft`, if there is one, and sees to what earlier specs left.
pub async fn keep(
    shelf: &Shelf,
    synced: &SyncedSecret,
    shape: &Shape,
    draft: Option<&Arc<Draft>>,
) -> Kept {
    let delete = compose::deletion_policy(&synced.spec) == DeletionPolicy::Delete;
    let references = Vec::from_iter(synced.owner_ref(&()).filter(|_| delete));
    let wanted = compose::is_local(&synced.spec).then(|| shape.key());
    let written = match draft.filter(|_| wanted.is_some()) {
        Some(draft) => {
            shelf.ensure(draft, Placement::Local(&references), synced.status.is_none()).await
        }
        None => Ok(()),
    };
    let replaced = draft.is_some() && written.is_ok();
    let tidy = async {
        let (owner, uid) = (&shape.owner, synced.uid().unwrap_or_default());
        for key in shelf.owned_by(owner)? {
            // `Retain` must hold even while there is no data to write.
            if !delete || Some(&key) == wanted.as_ref() {
                shelf.tie(&key, owner, &references).await?;
            } else if replaced {
                shelf.remove(&key, owner, |held| held.depends_on(&uid)).await?;
            }
        }
        Ok::<_, Failure>(())
    };
    let tidied = if may_have_leftovers(synced) { tidy.await } else { Ok(()) };
    Kept { policy_holds: tidied.is_ok(), result: written.and(tidied).map_err(Blocked::from) }
}

/// Whether the spec has changed and has not been carried out in full since.
fn may_have_leftovers(synced: &SyncedSecret) -> bool {
    let generation = synced.metadata.generation;
    let ready = condition::find(synced.conditions(), READY);
    generation > Some(1)
        && !ready.is_some_and(|it| {
            it.status == ConditionStatus::True && it.observed_generation == generation
        })
}
