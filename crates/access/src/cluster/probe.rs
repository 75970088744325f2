//! Calling a cluster with its stored credential, to see whether that works and has its permissions.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::stream::{self, StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::PolicyRule;
use lanyard_runtime::permissions::{Privilege, own_privileges};
use lanyard_runtime::{ApiError, Fault, Kube, Problem};

use crate::credential::unavailable;
use crate::kubeconfig::StoredContext;
use crate::route::{CredentialKind, Pinning, Route};

/// How long a cluster has for its first answer.
const DEADLINE: Duration = Duration::from_secs(5);

/// How many namespaces of one cluster are checked at once.
const CONCURRENCY: usize = 4;

/// A client that the cluster has accepted. The credential goes only to its pinned server.
pub async fn connect(route: &Route, secret: &Secret) -> Result<Kube, ApiError> {
    let failed = |fault| ApiError { action: format!("reach {}", route.endpoint.server), fault };
    let remote =
        Kube::new(config(route, secret).map_err(|problem| failed(Fault::Credential(problem)))?)?;
    match tokio::time::timeout(DEADLINE, remote.touch("/api")).await {
        Ok(Ok(()) | Err(ApiError { fault: Fault::Forbidden(_), .. })) => Ok(remote),
        Ok(Err(error)) => Err(failed(error.fault)),
        Err(_elapsed) => Err(failed(Fault::Unreachable(format!(
            "it did not answer within {} s",
            DEADLINE.as_secs()
        )))),
    }
}

fn config(route: &Route, secret: &Secret) -> Result<kube::Config, Problem> {
    let credential = route.release(secret, Pinning::Required, Timestamp::now())?;
    match (&route.kind, credential.token) {
        (CredentialKind::Kubeconfig { key, context, .. }, _) => {
            StoredContext::read(secret, key, context.as_deref())?.config()
        }
        (_, Some(token)) => route.config(token),
        (_, None) => Err(unavailable("no token is stored")),
    }
}

/// Those of `namespaces` in which the client lacks a permission of `rules`.
pub(super) async fn lacking(
    remote: &Kube,
    rules: &[PolicyRule],
    namespaces: &BTreeSet<String>,
) -> Result<Vec<String>, ApiError> {
    let needed = Vec::from_iter(rules.iter().flat_map(Privilege::all_in));
    let check = async |namespace: &String| {
        let given = own_privileges(remote, namespace).await?.listed;
        // A cloud's authorizer may allow what it does not list.
        for privilege in
            needed.iter().filter(|privilege| !given.iter().any(|held| held.covers(privilege)))
        {
            if !may(remote, Some(namespace.as_str()), privilege).await? {
                return Ok(Some(namespace.clone()));
            }
        }
        Ok::<_, ApiError>(None)
    };
    let found: Vec<_> =
        stream::iter(namespaces).map(check).buffered(CONCURRENCY).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Whether the client may list `resource` of `group`, in one namespace or in all. Asking first keeps
/// a refused request out of the cluster's audit log.
pub async fn may_list(
    kube: &Kube,
    namespace: Option<&str>,
    group: &str,
    resource: &str,
) -> Result<bool, ApiError> {
    let (group, resource) = (group.to_owned(), resource.to_owned());
    may(kube, namespace, &Privilege { group, resource, name: None, verb: "list".to_owned() }).await
}

async fn may(
    remote: &Kube,
    namespace: Option<&str>,
    privilege: &Privilege,
) -> Result<bool, ApiError> {
    let attributes = ResourceAttributes {
        namespace: namespace.map(str::to_owned),
        group: Some(privilege.group.clone()),
        resource: Some(privilege.resource.clone()),
        verb: Some(privilege.verb.clone()),
        ..Default::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = remote.create(&SelfSubjectAccessReview { spec, ..Default::default() }).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}
