//! The names, labels and annotations by which both sides, and Liqo, know each other's objects.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
pub use lanyard_authority::peers::{PEER, PROFILE_MANAGER, SLICE, TENANT_NAMESPACE};
use lanyard_runtime::Key;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::names::is_dns_label;

/// The consumer's name in `--modules`.
pub const CONSUMER_MODULE: &str = "peering-consumer";

/// The provider's name in `--modules`.
pub const PROVIDER_MODULE: &str = "peering-provider";

/// The ClusterRole for slices that comes with the provider.
pub const DEFAULT_SLICE_ROLE: &str = "lanyard-slice-workloads";

/// With `true`, marks the provider's nonce.
pub const NONCE_LABEL: &str = "liqo.io/nonce";
/// With `true`, marks the nonce that the consumer is to sign.
pub const SIGNED_NONCE_LABEL: &str = "liqo.io/signed-nonce";
/// On a kubeconfig Secret: `ControlPlane` or `ResourceSlice`.
pub const IDENTITY_TYPE: &str = "liqo.io/identity-type";
/// On a slice's Identity: the slice.
pub const SLICE_NAME: &str = "liqo.io/resourceslice-name";
/// With `true`, marks an original that is to be copied to a provider.
pub const REPLICATION: &str = "liqo.io/replication";
/// With `true`, marks the copy.
pub const REPLICATED: &str = "liqo.io/replicated";
/// On an original and its copy: the provider.
pub const REMOTE_ID: &str = "liqo.io/remoteID";
/// On a copy: the consumer.
pub const ORIGIN_ID: &str = "liqo.io/originID";
/// On the provider's CertificateSigningRequests.
pub const REQUEST_LABEL: &str = "liqo.io/remote-tenant-csr";
/// The annotation of a control-plane kubeconfig that names the tenant namespace on the provider.
pub const REMOTE_NAMESPACE: &str = "liqo.io/remote-tenant-namespace";
/// The annotation on each slice of a cordoned Tenant.
pub const CORDON_TENANT: &str = "liqo.io/cordon-tenant";
/// The annotation that cordons one slice.
pub const CORDON: &str = "liqo.io/cordon";

/// A Tenant's annotation: its ceiling across its slices, as `cpu=8,memory=32Gi`.
pub const CEILING: &str = "lanyard.dev/ceiling";
/// A Tenant's annotation: under `TolerateNoHandshake`, the user to bind while it is not drained.
pub const PEER_USER: &str = "lanyard.dev/peer-user";
/// A Tenant's annotation that, with `true`, admits an ID which other bindings name already.
pub const ALLOW_BOUND_ID: &str = "lanyard.dev/allow-bound-id";
/// On what the provider makes outside a tenant namespace: that namespace.
pub const MADE_FOR: &str = "lanyard.dev/tenant-namespace";
/// The entry of a slice's `status.nodeLabels` that names its namespace on the provider.
pub const SLICE_NAMESPACE: &str = "lanyard.dev/namespace";

/// The Secret, in the operator's namespace, with `privateKey` and `publicKey`.
pub const KEYS_SECRET: &str = "authentication-keys";
/// The ConfigMap, in the operator's namespace, with `CLUSTER_ID`.
pub const ID_CONFIG_MAP: &str = "liqo-clusterid-configmap";
/// The provider's Secret with `nonce`.
pub const NONCE_SECRET: &str = "liqo-nonce";
/// The consumer's Secret with `nonce` and `signedNonce`.
pub const SIGNED_NONCE_SECRET: &str = "liqo-signed-nonce";
/// The consumer's ConfigMap that lists the copies which it has made.
pub const RECORD: &str = "lanyard-replicated";
/// With `true`, marks that ConfigMap.
pub const RECORD_LABEL: &str = "lanyard.dev/replicated";
/// The ClusterRole of a consumer's control plane, in its tenant namespace.
pub const CONTROL_PLANE_ROLE: &str = "liqo-remote-controlplane";
/// The RoleBinding to that role.
pub const CONTROL_PLANE_BINDING: &str = "liqo-binding-liqo-remote-controlplane";
/// The group of every control-plane certificate.
pub const CONTROL_PLANE_GROUP: &str = "liqo.io";
/// The ResourceQuota and the RoleBinding in a slice's namespace.
pub const SLICE_OBJECTS: &str = "lanyard-slice";

/// The longest name of a slice, so that its user's name fits in a certificate.
pub const LONGEST_SLICE_NAME: usize = 51;

/// The usual name of the tenant namespace for `peer`. Any name will do, since labels count.
pub fn tenant_namespace(peer: &str) -> String {
    fitted("liqo-tenant", peer, "")
}

/// The control-plane Identity for `provider`.
pub fn control_plane_identity(provider: &str) -> String {
    format!("controlplane-{provider}")
}

/// The Identity of a slice.
pub fn slice_identity(slice: &str) -> String {
    format!("resourceslice-{slice}")
}

/// The Secret that an Identity yields.
pub fn kubeconfig_secret(identity: &str) -> String {
    format!("kubeconfig-{identity}")
}

/// The user of a slice's certificate.
pub fn slice_user(consumer: &str, slice: &str) -> String {
    format!("{slice}{}", suffix(consumer))
}

/// The namespace that a provider keeps for a slice.
pub fn slice_namespace(consumer: &str, slice: &str) -> String {
    fitted("slice", slice, &suffix(consumer))
}

/// The peer whose tenant namespace this is, if it is one.
pub fn peer_of(namespace: &impl Resource) -> Option<&str> {
    label(namespace, PEER).filter(|_| is_marked(namespace, TENANT_NAMESPACE))
}

/// One label's value.
pub fn label<'a>(object: &'a impl Resource, key: &str) -> Option<&'a str> {
    object.labels().get(key).map(String::as_str)
}

/// Whether a label is `true`.
pub fn is_marked(object: &impl Resource, key: &str) -> bool {
    label(object, key) == Some("true")
}

/// Whether `owner` is among the owners of `object`.
pub fn is_owned_by(object: &impl Resource, owner: &impl Resource) -> bool {
    object
        .owner_references()
        .iter()
        .any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref())
}

/// The metadata of a new object with these labels, which goes when `owner` does.
pub fn owned(
    key: &Key,
    labels: &[(&str, &str)],
    owner: &impl Resource<DynamicType = ()>,
) -> ObjectMeta {
    let owner_references = Some(Vec::from_iter(owner.controller_owner_ref(&())));
    ObjectMeta { owner_references, ..labelled(key, labels) }
}

/// The metadata of a new object with these labels.
pub fn labelled(key: &Key, labels: &[(&str, &str)]) -> ObjectMeta {
    ObjectMeta { labels: Some(map(labels)), ..key.metadata() }
}

/// Labels or annotations.
pub fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn suffix(text: &str) -> String {
    format!("-{:.12}", Digest::of(text.as_bytes()).hex())
}

/// A namespace's name. A middle that does not fit gives way to its digest.
fn fitted(start: &str, middle: &str, end: &str) -> String {
    let name = format!("{start}-{middle}{end}");
    if is_dns_label(&name) {
        return name;
    }
    format!("{start}-{:.24}{}{end}", middle.replace('.', "-"), suffix(middle))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slices_user_is_the_one_that_liqo_expects() {
        assert_eq!(slice_user("cl-consumer", "test"), "test-573ffa690333");
    }

    #[test]
    fn every_slice_has_a_valid_namespace_of_its_own() {
        let (long, longer) = ("x".repeat(50), "x".repeat(51));
        let names = ["a-b", "a.b", &long, &longer].map(|slice| slice_namespace("c", slice));
        assert!(names.iter().all(|name| is_dns_label(name)), "{names:?}");
        assert_eq!(std::collections::BTreeSet::from(names).len(), 4);
    }
}
