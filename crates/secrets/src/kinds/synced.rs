//! SyncedSecret, Lanyard's own kind.

mod entry;
mod request;
mod status;

use std::sync::Arc;

use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::Task;

pub use self::request::synced_request;
use super::onepassword::SOURCE_ANNOTATIONS;
use crate::engine::outcome::SyncOutcome;
use crate::engine::owner::OwnerKind;
use crate::engine::request::SecretRequest;
use crate::engine::writer::Adoption;
use crate::engine::{Engine, KindController, SecretKind, StatusUpdate};

pub struct SyncedSecrets;

/// Runs the controller until the task is dropped.
pub fn start(engine: &Arc<Engine>) -> Task {
    KindController::start(engine, SyncedSecrets, "syncedsecret", None)
}

impl SecretKind for SyncedSecrets {
    type Resource = SyncedSecret;
    type Object = SyncedSecret;
    type Status = StatusUpdate<SyncedSecret>;

    const KIND: OwnerKind = OwnerKind::SyncedSecret;

    /// A Secret that is handed over must not look like the 1Password operator's any longer.
    const ADOPTION: Adoption =
        Adoption { source_annotations: SOURCE_ANNOTATIONS, ..Adoption::BY_ANNOTATION_ONLY };

    fn request(&self, synced: &SyncedSecret) -> SecretRequest {
        synced_request(synced)
    }

    fn status(&self, synced: &SyncedSecret, outcome: &SyncOutcome) -> Option<Self::Status> {
        status::update(synced, outcome)
    }
}
