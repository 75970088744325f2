//! What a kind of object tells the engine.

use std::sync::Arc;

use lanyard_runtime::{Blocked, Key, Kind};

use super::outcome::SyncOutcome;
use super::owner::OwnerKind;
use super::request::SecretRequest;
use super::sources::{Item, Poller, Sources};
use super::writer::{Adoption, StringMap};

/// A kind of object that asks for a Secret. Grants, polling, templates, writes, delivery to other
/// clusters and restarts are the engine's job, and are the same for every kind.
///
/// A kind that runs without a [`KindController`](super::KindController), and asks for copies, must
/// tell the pipeline of its deletions as that does.
pub trait SecretKind: Send + Sync + 'static {
    /// The Kubernetes kind, as a ReferenceGrant's `from` names it.
    type Resource: Kind;
    /// What asks for one Secret. For most kinds that is one [`SecretKind::Resource`].
    type Object: Send + Sync;
    /// What the object's user is told.
    type Status;

    const KIND: OwnerKind;

    const ADOPTION: Adoption = Adoption::BY_ANNOTATION_ONLY;

    /// Whether each Secret has its owner's name, so that no two objects of this kind can ask for
    /// the same one. The engine then does not track rivals.
    const IS_NAMED_AFTER_OWNER: bool = false;

    /// No I/O. An object whose spec cannot work has a request too, which says why.
    fn request(&self, object: &Self::Object) -> SecretRequest;

    /// No I/O. `None` leaves the status as it is, while it is too early to say.
    fn status(&self, object: &Self::Object, outcome: &SyncOutcome) -> Option<Self::Status>;

    /// The poller that reads for the SecretSource at `source`. The engine has checked the grant.
    fn poller(
        &self,
        sources: &Sources,
        source: &Key,
    ) -> impl Future<Output = Result<Arc<Poller>, Blocked>> + Send {
        std::future::ready(sources.poller(source))
    }

    /// The annotations that tell, on the Secret, of an item that it was made from.
    fn annotations_for(_item: &Item) -> StringMap {
        StringMap::new()
    }
}
