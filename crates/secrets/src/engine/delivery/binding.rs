//! Asks a cluster where a credential may watch Secrets, so that no request has to be refused.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use lanyard_runtime::{ApiError, Fault, Kube};

/// How a credential's role is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// One watch serves the whole cluster.
    ClusterWide,
    /// Each namespace needs a watch of its own.
    Namespaces,
}

/// Fails only if no other call would succeed either. A cluster that will not say is taken for one
/// with RoleBindings, which works with any credential.
pub async fn review(kube: &Kube) -> Result<Binding, ApiError> {
    for verb in ["list", "watch"] {
        match is_allowed_everywhere(kube, verb).await {
            Ok(true) => {}
            Err(ApiError { fault, .. }) if is_cut_off(&fault) || fault == Fault::NotLeader => {
                return Err(ApiError { action: "watch secrets".to_owned(), fault });
            }
            Ok(false) | Err(_) => return Ok(Binding::Namespaces),
        }
    }
    Ok(Binding::ClusterWide)
}

/// Whether `fault` may well concern the whole cluster, and not one namespace.
pub fn is_cut_off(fault: &Fault) -> bool {
    matches!(fault, Fault::Unreachable(_) | Fault::Unauthenticated | Fault::Credential(_))
}

async fn is_allowed_everywhere(kube: &Kube, verb: &str) -> Result<bool, ApiError> {
    let attributes = ResourceAttributes {
        resource: Some("secrets".to_owned()),
        verb: Some(verb.to_owned()),
        ..Default::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let reviewed = kube.create(&SelfSubjectAccessReview { spec, ..Default::default() }).await?;
    Ok(reviewed.status.is_some_and(|status| status.allowed))
}
