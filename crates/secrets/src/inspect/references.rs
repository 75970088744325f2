//! The references of a SyncedSecret, taken from the request that the operator carries out. No I/O.

use lanyard_api::lanyard::SyncedSecret;
use lanyard_authority::Target;
use lanyard_authority::inspect::{ReferencePolicy, ResourceReference};

use crate::kinds::synced::synced_request;

/// One for each entry of `from`, in order, and then one for `clusters` if that is set.
pub fn of_synced(synced: &SyncedSecret) -> Vec<ResourceReference> {
    let references = synced_request(synced).references().into_iter().map(|reference| {
        let (kind, name) = (&reference.kind, reference.name.as_deref());
        let target = Target { kind, namespace: &reference.namespace, name };
        ResourceReference::new(synced, &reference.field, ReferencePolicy::Grant, target)
    });
    references.collect()
}
