//! A ResourceSlice, as its consumer sees it.

use k8s_openapi::api::core::v1::Secret;
use lanyard_api::liqo::{Amount, Aspect, ResourceSlice, ResourceSliceSpec, Verdict};
use lanyard_peering::names;
use lanyard_runtime::Key;

/// What each slice asks for.
pub const AMOUNTS: [(&str, &str); 3] = [("cpu", "1"), ("memory", "1Gi"), ("pods", "10")];

/// The slice `name`, which asks `provider` for the [`AMOUNTS`].
pub fn request(provider: &str, name: &str) -> ResourceSlice {
    let key = Key::new(names::tenant_namespace(provider), name);
    let labels = [(names::REPLICATION, "true"), (names::REMOTE_ID, provider)];
    let resources = AMOUNTS.map(|(name, amount)| (name.into(), Amount::Text(amount.into())));
    ResourceSlice {
        metadata: names::labelled(&key, &labels),
        spec: ResourceSliceSpec { resources: resources.into(), ..ResourceSliceSpec::default() },
        status: None,
    }
}

/// Whether it has both its certificate and its resources.
pub fn is_accepted(slice: &ResourceSlice) -> bool {
    let verdict = |aspect| slice.status.as_ref()?.verdict(aspect);
    [Aspect::Authentication, Aspect::Resources].map(verdict) == [Some(Verdict::Accepted); 2]
}

/// The kubeconfig in a slice's Secret.
pub fn kubeconfig(secret: &Secret) -> Option<&[u8]> {
    Some(&secret.data.as_ref()?.get("kubeconfig")?.0)
}
