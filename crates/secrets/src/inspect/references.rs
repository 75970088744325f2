//! The references of a SyncedSecret, taken from the request that the operator carries out. No I/O.

use k8s_openapi::api::core::v1::Secret;
use kube::core::ApiResource;
use lanyard_api::gateway::SecretAccess;
use lanyard_api::lanyard::SyncedSecret;
use lanyard_authority::Target;
use lanyard_authority::inspect::{ReferencePolicy, ResourceReference};
use lanyard_runtime::Scope;

use crate::engine::request::Origin;
use crate::kinds::synced::synced_request;

/// The references of one SyncedSecret, by the field that they are for.
pub struct References {
    /// One for each entry of `from`, with `None` for a generated value.
    pub entries: Vec<Option<ResourceReference>>,
    /// To the Secret in each other namespace.
    pub namespaces: Vec<ResourceReference>,
    pub clusters: Option<ResourceReference>,
}

impl References {
    pub fn of(synced: &SyncedSecret) -> Self {
        let request = synced_request(synced);
        let mut all = request.references().into_iter().map(|reference| {
            let (kind, name) = (&reference.kind, reference.name.as_deref());
            let target = Target { kind, namespace: &reference.namespace, name };
            ResourceReference::new(synced, &reference.field, ReferencePolicy::Grant, target)
        });
        let to_secret = |access, reference: ResourceReference| ResourceReference {
            policy: ReferencePolicy::SecretGrant(access),
            ..reference
        };
        let entries = Vec::from_iter(request.items.iter().map(|item| match item.origin {
            Origin::Item { .. } | Origin::Folder { .. } | Origin::Issued { .. } => all.next(),
            Origin::HubSecret(_) => Some(to_secret(SecretAccess::Read, all.next()?)),
            Origin::Generated(_) => None,
        }));
        let clusters = request.clusters().and_then(|_| all.next_back());
        let namespaces = all.map(|reference| to_secret(SecretAccess::Write, reference)).collect();
        Self { entries, namespaces, clusters }
    }
}

/// All of them, in the order of the spec.
pub fn of_synced(synced: &SyncedSecret) -> Vec<ResourceReference> {
    let References { entries, namespaces, clusters } = References::of(synced);
    entries.into_iter().flatten().chain(namespaces).chain(clusters).collect()
}

pub fn secrets() -> ApiResource {
    ApiResource::erase::<Secret>(&())
}

/// Why the instance with `scope` refuses a `secretRef`, whatever the grants say.
pub fn check_secret_ref(scope: &Scope, reference: &ResourceReference) -> Result<(), String> {
    if reference.namespace != scope.namespace {
        return Ok(());
    }
    Err(format!(
        "secretRef never reads namespace {}, which is the operator's; keep the Secret in another namespace",
        scope.namespace
    ))
}
