//! What a reconcile tells the task of an `issue` entry, and what that task reports back.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::DeletionPolicy;
use lanyard_runtime::{Blocked, Problem};

use crate::data::{Data, DataWithWarnings, Value};
use crate::engine::sources::Item;

#[derive(Clone, Debug, PartialEq)]
pub struct Orders {
    pub duty: Duty,
    /// The last version that was seen in every Secret, with the restarts for it done.
    pub everywhere: Option<String>,
    pub deletion_policy: DeletionPolicy,
    /// The name of the owner's Secret.
    pub secret: String,
    /// The refresh that the owner owes.
    pub refresh: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    /// Nothing, until more is known of the owner.
    Idle,
    /// Have a credential at all times.
    Supply,
    /// Renew those that Secrets may hold, and issue none.
    Renew,
    /// Let all of them end, since no Secret holds one.
    Lapse,
    /// The owner is deleted.
    Revoke,
    /// The owner is deleted, and its Secrets stay. They work until their credentials end.
    Forget,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// The credential to deliver.
    pub item: Result<Arc<Item>, Blocked>,
    /// Why it cannot be checked, renewed or replaced. It may still work.
    pub problem: Option<Problem>,
    /// The credentials that Secrets may hold, the oldest first.
    pub held: Vec<Held>,
    /// The last [`Orders::refresh`] that has been carried out.
    pub refreshed: Option<String>,
    /// Whether neither a credential nor a record is left, and none is wanted.
    pub is_done: bool,
}

/// Nothing here changes with a renewal that succeeds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held {
    pub version: String,
    pub issued_at: Timestamp,
    pub replace_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    /// Whether too little time is left for a rollout to wait.
    pub is_ending: bool,
    pub has_ended: bool,
    /// Whether it cannot be checked, renewed or replaced.
    pub is_failing: bool,
}

impl Duty {
    pub fn after_deletion(policy: DeletionPolicy) -> Self {
        match policy {
            DeletionPolicy::Delete => Self::Revoke,
            DeletionPolicy::Retain => Self::Forget,
        }
    }

    /// Whether no other duty can follow it.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Revoke | Self::Forget)
    }
}

impl Default for View {
    fn default() -> Self {
        Self {
            item: Err(Blocked::Waiting),
            problem: None,
            held: Vec::new(),
            refreshed: None,
            is_done: false,
        }
    }
}

/// The item for a credential, whose `fields` are named as its store names them.
pub fn item_of_fields<'a>(
    fields: impl Iterator<Item = (&'a String, Value)>,
    warnings: Vec<String>,
    version: String,
) -> Item {
    let mut content = DataWithWarnings { warnings, ..DataWithWarnings::default() };
    fields.for_each(|(name, value)| content.add(name, value));
    Item { content: Arc::new(content), ..Item::of(Data::new(), version) }
}
