//! What the tasks of all issued credentials share.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_authority::{Grants, Party};
use lanyard_runtime::{Blocked, CacheUnavailable, Key, Operator, Reporter, Slots, Width};
use tokio::sync::watch;

use super::issuance::{Access, Issuance};
use super::orders::View;
use crate::engine::owner::{OwnerQueues, SecretOwner};
use crate::engine::request::IssuedItem;
use crate::engine::sources::Sources;

pub struct Context {
    pub operator: Operator,
    pub issuance: Issuance,
    pub sources: Arc<Sources>,
    pub queues: OwnerQueues,
    pub reporter: Reporter,
    /// Namespaces take turns at writing their records.
    pub record_writes: Slots,
    grants: Arc<Grants>,
}

impl Context {
    pub fn new(
        operator: &Operator,
        issuance: Issuance,
        (grants, sources): (&Arc<Grants>, &Arc<Sources>),
        queues: &OwnerQueues,
    ) -> Self {
        Self {
            operator: operator.clone(),
            issuance,
            sources: sources.clone(),
            queues: queues.clone(),
            reporter: Reporter::new(operator),
            record_writes: Slots::new(Width::shared(8)),
            grants: grants.clone(),
        }
    }

    /// Asked before every call to a store. The grant is checked first, so that a refusal does not
    /// reveal whether the source exists.
    pub fn access(&self, owner: &Key, item: &IssuedItem) -> Result<Access, Blocked> {
        if !self.operator.serves(&owner.namespace) {
            return Err(CacheUnavailable::NotWatched(owner.namespace.clone()).into());
        }
        let from = Party::of::<SyncedSecret>(&owner.namespace);
        let to = Party::of::<SecretSource>(&item.source.namespace);
        self.grants.permit(&from, &to, &item.source.name)?;
        self.issuance.issuers.open(&self.sources, item)
    }

    /// Makes a `call` to a store, in the turn of the owner's namespace.
    pub async fn call<T>(&self, owner: &SecretOwner, call: impl Future<Output = T>) -> T {
        self.issuance.pollers.in_turn(&owner.key.namespace, call).await
    }

    /// Requeues `owner` if `view` is news.
    pub fn publish(&self, owner: &SecretOwner, sender: &watch::Sender<View>, view: View) {
        if *sender.borrow() != view {
            sender.send_replace(view);
            self.queues.requeue(owner.clone());
        }
    }

    /// The fence stops only writes to clusters, and a call to a store may change that too.
    pub fn is_leading(&self) -> bool {
        self.operator.fence.as_ref().is_none_or(|fence| !fence.is_shut())
    }

    pub fn now(&self) -> Timestamp {
        self.issuance.issuers.now()
    }
}
