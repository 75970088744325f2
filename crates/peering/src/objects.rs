//! The objects of a peering, and how to know them. No I/O.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Event, Namespace, Secret};
use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use lanyard_access::credential::Credential;
use lanyard_access::kubeconfig::StoredContext;
use lanyard_api::liqo::{Identity, IdentityType, Tenant};
use lanyard_authority::peers::tenant_namespace_labels;
use lanyard_runtime::{Key, Problem};

use crate::amounts::Amounts;
use crate::names::{self, label, labelled};

/// The annotation of a tenant namespace that `establish` made, and that `remove` may delete.
pub const ESTABLISHED: &str = "lanyard.dev/made-by-establish";
/// The entry of both nonce Secrets.
pub const NONCE: &str = "nonce";
/// The entry that the consumer's operator adds.
pub const SIGNATURE: &str = "signedNonce";
/// The entry of a credential Secret.
pub const KUBECONFIG: &str = "kubeconfig";
/// The value of [`names::IDENTITY_TYPE`] on the credential with which slices are asked for.
pub const CONTROL_PLANE: &str = "ControlPlane";

/// The tenant namespace for `peer`.
pub fn namespace(name: &str, peer: &str) -> Namespace {
    let labels = tenant_namespace_labels(peer);
    Namespace { metadata: labelled(&Key::cluster_scoped(name), &labels), ..Default::default() }
}

/// A Secret of the peering with `peer`, with one more label.
pub fn secret(key: &Key, peer: &str, mark: (&str, &str), data: &[(&str, &[u8])]) -> Secret {
    let data = data.iter().map(|&(name, value)| (name.to_owned(), ByteString(value.to_vec())));
    Secret {
        metadata: labelled(key, &[(names::PEER, peer), mark]),
        data: Some(data.collect()),
        ..Default::default()
    }
}

/// The credential in a Secret's kubeconfig, if an operator would use it.
pub fn credential(secret: &Secret) -> Result<Credential, Problem> {
    let context = StoredContext::read(secret, KUBECONFIG, None)?;
    let endpoint = context.endpoint.clone();
    context.release(&endpoint)
}

/// Whether this is a credential for asking for slices.
pub fn is_credential(secret: &Secret) -> bool {
    label(secret, names::IDENTITY_TYPE) == Some(CONTROL_PLANE)
}

/// Whether this is the Identity that a handshake yields.
pub fn is_control_plane(identity: &Identity) -> bool {
    identity.spec.type_ == Some(IdentityType::ControlPlane)
}

/// Whether a consumer made this for `provider`.
pub fn is_original(object: &impl Resource, provider: &str) -> bool {
    names::is_marked(object, names::REPLICATION)
        && label(object, names::REMOTE_ID) == Some(provider)
}

/// Whether this is a provider's copy.
pub fn is_copy(object: &impl Resource) -> bool {
    names::is_marked(object, names::REPLICATED)
}

/// Whether the provider's operator bound the consumer's control plane with this.
pub fn is_tenant_binding(binding: &impl Resource) -> bool {
    binding.owner_references().iter().any(|owner| owner.kind == Tenant::kind(&()))
}

/// The slice of `consumer` for which a provider made this namespace, if it is such a one.
pub fn slice_of<'a>(namespace: &'a Namespace, consumer: &str) -> Option<&'a str> {
    label(namespace, names::MADE_FOR)?;
    let slice = label(namespace, names::SLICE)?;
    (namespace.name_any() == names::slice_namespace(consumer, slice)).then_some(slice)
}

/// Reads a ceiling. An empty one, as from an unset shell variable, is refused, since it would lift
/// the provider's default.
pub fn parse_ceiling(text: &str) -> Result<Amounts, String> {
    let ceiling = text.parse()?;
    if ceiling == Amounts::default() {
        return Err("it names no resource; write it as cpu=8,memory=32Gi".to_owned());
    }
    Ok(ceiling)
}

/// The annotation that sets the limits in `asked`, and keeps the others that `tenant` has.
pub fn ceiling(tenant: Option<&Tenant>, asked: Option<&Amounts>) -> Option<String> {
    let stored = tenant.and_then(|tenant| tenant.annotations().get(names::CEILING));
    let Some(asked) = asked else { return stored.cloned() };
    // One that cannot be read has no limits to keep, and is being corrected.
    let kept = stored.and_then(|text| text.parse().ok()).unwrap_or_default();
    Some(asked.clone().or(&kept).to_string())
}

/// Whether an object has been deleted, and is only waiting for its finalizers.
pub fn is_being_deleted(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The operator's latest warning about `object`.
pub fn warning(events: &[Event], object: &impl Resource) -> Option<String> {
    let about = events.iter().filter(|event| {
        event.type_.as_deref() == Some("Warning") && event.involved_object.uid == object.meta().uid
    });
    // Times are in whole seconds, and an API server's versions count up.
    let version = |event: &Event| event.resource_version()?.parse::<u64>().ok();
    let event = about.max_by_key(|event| (event.last_timestamp.clone(), version(event)))?;
    Some(format!("{}: {}", event.reason.as_deref()?, event.message.as_deref()?))
}

/// The cause and the fix for an object that cannot be decoded. The decoder's own message is left
/// out, since it may quote a value.
pub fn unreadable<K: Resource<DynamicType = ()>>(metadata: &ObjectMeta) -> (String, String) {
    let (kind, plural, group) = (K::kind(&()), K::plural(&()), K::group(&()));
    let [namespace, name] =
        [&metadata.namespace, &metadata.name].map(|part| part.as_deref().unwrap_or_default());
    let edit = format!("kubectl edit {plural}.{group} {name} -n {namespace}");
    let cause = format!("{kind} {namespace}/{name} cannot be decoded");
    (cause, format!("correct it with `{edit}`, or upgrade Lanyard"))
}

/// The fix to suggest when an operator has neither acted nor reported a problem.
pub fn operator_hint(module: &str) -> String {
    format!("see that the operator runs with the module {module}")
}
