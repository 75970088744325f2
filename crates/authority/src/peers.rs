//! How a peer cluster's namespaces and ClusterProfile are marked, and how to recognise them.
//!
//! Peering writes the marks, and other modules must keep their own credentials and Secrets away
//! from what carries them. Both use this file, so that the two cannot disagree.

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use lanyard_api::multicluster::ClusterProfile;

/// With `true`, marks a tenant namespace.
pub const TENANT_NAMESPACE: &str = "liqo.io/tenant-namespace";
/// The peer that a namespace or an object belongs to.
pub const PEER: &str = "liqo.io/remote-cluster-id";
/// On a slice's namespace and what is in it: the slice.
pub const SLICE: &str = "lanyard.dev/slice";
/// The `clusterManager` of a provider's ClusterProfile.
pub const PROFILE_MANAGER: &str = "lanyard-peering";

/// The labels of the tenant namespace for `peer`.
pub fn tenant_namespace_labels(peer: &str) -> [(&str, &str); 2] {
    [(TENANT_NAMESPACE, "true"), (PEER, peer)]
}

/// The labels of the namespace that a provider keeps for one slice of `consumer`.
pub fn slice_namespace_labels<'a>(consumer: &'a str, slice: &'a str) -> [(&'a str, &'a str); 2] {
    [(SLICE, slice), (PEER, consumer)]
}

/// Whether another cluster may create objects in `namespace`.
///
/// Any one mark is enough, whatever its value. Liqo labels a peer's namespaces with [`PEER`] alone,
/// and a slice's namespace may have [`SLICE`] alone until its provider has reconciled it.
pub fn is_peer_namespace(namespace: &Namespace) -> bool {
    [TENANT_NAMESPACE, PEER, SLICE].iter().any(|label| namespace.labels().contains_key(*label))
}

/// Whether `profile` describes a peering's provider. Such a profile offers no way to reach the
/// cluster, and is never selected for delivery.
pub fn is_peer_profile(profile: &ClusterProfile) -> bool {
    profile.spec.cluster_manager.name == PROFILE_MANAGER
}

#[cfg(test)]
mod tests {
    use super::*;

    fn namespace(labels: &[(&str, &str)]) -> Namespace {
        let mut namespace = Namespace::default();
        namespace
            .labels_mut()
            .extend(labels.iter().map(|&(key, value)| (key.into(), value.into())));
        namespace
    }

    #[test]
    fn each_mark_that_peering_writes_is_recognised_alone() {
        for label in [tenant_namespace_labels("c"), slice_namespace_labels("c", "s")].concat() {
            assert!(is_peer_namespace(&namespace(&[label])), "{label:?}");
        }
        assert!(is_peer_namespace(&namespace(&[(TENANT_NAMESPACE, "false")])));
        assert!(!is_peer_namespace(&namespace(&[("team", "a")])));
    }
}
