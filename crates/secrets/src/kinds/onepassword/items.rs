//! OnePasswordItem.

use std::sync::Arc;

use kube::{Resource, ResourceExt};
use lanyard_api::condition::Condition;
use lanyard_api::lanyard::REFRESH;
use lanyard_api::onepassword::{OnePasswordItem, OnePasswordItemStatus};
use lanyard_runtime::status::{self, Outcome, Reported, Success};
use lanyard_runtime::{Blocked, Key};

use super::metadata::MetadataRules;
use super::tokens::Tokens;
use super::{adoption, item_secret};
use crate::engine::budget::Standing;
use crate::engine::outcome::SyncOutcome;
use crate::engine::owner::OwnerKind;
use crate::engine::request::SecretRequest;
use crate::engine::sources::{Item, Poller, Sources};
use crate::engine::writer::{Adoption, History, StringMap};
use crate::engine::{SecretKind, StatusUpdate};

pub struct OnePasswordItems {
    pub tokens: Arc<Tokens>,
    pub metadata: MetadataRules,
}

impl SecretKind for OnePasswordItems {
    type Resource = OnePasswordItem;
    type Object = OnePasswordItem;
    type Status = StatusUpdate<OnePasswordItem>;

    const KIND: OwnerKind = OwnerKind::OnePasswordItem;
    const ADOPTION: Adoption = adoption::FOR_ITEMS;
    const IS_NAMED_AFTER_OWNER: bool = true;

    fn request(&self, item: &OnePasswordItem) -> SecretRequest {
        let (secret, warnings) = self.metadata.secret_for(item);
        let path = item.spec.item_path.as_deref().unwrap_or_default();
        let mut request = SecretRequest {
            owner_references: Vec::from_iter(item.owner_ref(&())),
            refresh: item.annotations().get(REFRESH).cloned(),
            warnings,
            ..item_secret::request(secret, item.object_ref(&()), path, History::of(item))
        };
        request.past.standing = Standing::of(item);
        request
    }

    fn status(&self, item: &OnePasswordItem, sync: &SyncOutcome) -> Option<Self::Status> {
        let outcome = match sync.result() {
            Ok(data) => {
                let current = ["the Secret is current".to_owned()].into_iter();
                let parts = Vec::from_iter(current.chain(item_secret::data_notes(data)));
                Ok(Success { reason: "Synced", message: parts.join("; ") })
            }
            Err(Blocked::By(problem)) => Err(problem),
            Err(Blocked::Waiting) => return None,
        };
        let status = OnePasswordItemStatus { conditions: vec![ready(item, &outcome)] };
        Some(StatusUpdate { outcome, status })
    }

    async fn poller(&self, sources: &Sources, source: &Key) -> Result<Arc<Poller>, Blocked> {
        self.tokens.poller(sources, source).await
    }

    fn annotations_for(item: &Item) -> StringMap {
        item_secret::annotations_for(item)
    }
}

/// The 1Password operator's CRD prunes `reason` and `observedGeneration`. A stored condition that
/// lacks just those is as complete as it can be, and writing it again would never end.
fn ready(item: &OnePasswordItem, outcome: &Outcome) -> Condition {
    let ready = status::ready(item.conditions(), item.metadata.generation, outcome);
    let pruned = Condition { reason: None, observed_generation: None, ..ready.clone() };
    if item.conditions() == std::slice::from_ref(&pruned) { pruned } else { ready }
}
