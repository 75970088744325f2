//! A slice that cannot be decoded. It keeps what it had, within its tenant's terms.

use kube::ResourceExt;
use lanyard_api::liqo::{Aspect, ResourceSlice, SliceCondition, Verdict};
use lanyard_runtime::cache::Unreadable;

use super::allocation::Allocation;
use super::slice_status;
use super::state::Provider;
use crate::names;
use crate::reconcile::Reconciliation;
use crate::step_error::StepError;
use crate::writes::hub_error;

/// A slice with the metadata of `object`, which is enough to find its grant and to delete it.
pub fn metadata_only(object: &Unreadable) -> ResourceSlice {
    ResourceSlice { metadata: object.metadata.clone(), spec: Default::default(), status: None }
}

impl Provider {
    /// Tells the consumer through the slice's conditions, and leaves the rest of its status alone.
    pub(super) async fn report_unreadable(
        &self,
        run: &Reconciliation,
        object: &Unreadable,
        allocation: Option<&Allocation>,
    ) -> Result<(), StepError> {
        let slice = metadata_only(object);
        let message = match allocation.and_then(|allocation| allocation.granted.as_ref()) {
            Some(_) => format!("on the provider, {}; it keeps what it had", object.problem),
            None => format!("on the provider, {}; it has no grant", object.problem),
        };
        if object.conditions.iter().any(|condition| condition.message.as_ref() == Some(&message)) {
            return Ok(());
        }
        let certificate = self.secrets.get(&Self::certificate_key(run, Some(&slice.name_any())))?;
        let issued = certificate.filter(|secret| names::is_owned_by(&**secret, &slice));
        let denied = slice_status::condition(&slice, Aspect::Resources, Verdict::Denied, &message);
        let conditions: Vec<SliceCondition> =
            issued.map(|_| slice_status::issued(&slice)).into_iter().chain([denied]).collect();
        let hub = &self.operator.hub;
        hub.set_conditions::<ResourceSlice>(&object.metadata, &conditions).await.map_err(hub_error)
    }
}
