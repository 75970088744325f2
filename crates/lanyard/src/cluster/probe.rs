//! Calling a cluster with its stored credential, to see whether that works and has its permissions.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::stream::{self, StreamExt, TryStreamExt};
use jiff::Timestamp;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::ClusterRole;
use lanyard_access::kubeconfig::StoredContext;
use lanyard_access::{CredentialKind, Pinning, Route};
use lanyard_runtime::{ApiError, Fault, Kube, Problem, Reason};

use crate::doctor::own_rights;
use crate::install::Right;

/// How long a cluster has for its first answer.
const DEADLINE: Duration = Duration::from_secs(5);

/// How many namespaces of one cluster are checked at once.
const WIDTH: usize = 4;

/// A client that the cluster has accepted. The credential goes only to its pinned server.
pub async fn connect(route: &Route, secret: &Secret) -> Result<Kube, ApiError> {
    let failed = |fault| ApiError { action: format!("reach {}", route.endpoint.server), fault };
    let remote = Kube::new(config(route, secret).map_err(|it| failed(Fault::Credential(it)))?)?;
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
        (_, None) => Err(Problem::new(Reason::CredentialUnavailable, "no token is stored")),
    }
}

/// Those of `namespaces` in which the client lacks a permission of `role`.
pub async fn lacking(
    remote: &Kube,
    role: &ClusterRole,
    namespaces: &BTreeSet<String>,
) -> Result<Vec<String>, ApiError> {
    let needed = Vec::from_iter(role.rules.iter().flatten().flat_map(Right::all_in));
    let check = async |namespace: &String| {
        let (given, _) = own_rights(remote, namespace).await?;
        // A cloud's authorizer may allow what it does not list.
        for right in needed.iter().filter(|right| !given.iter().any(|it| it.covers(right))) {
            if !may(remote, namespace, right).await? {
                return Ok(Some(namespace.clone()));
            }
        }
        Ok::<_, ApiError>(None)
    };
    let found: Vec<_> = stream::iter(namespaces).map(check).buffered(WIDTH).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn may(remote: &Kube, namespace: &str, right: &Right) -> Result<bool, ApiError> {
    let attributes = ResourceAttributes {
        namespace: Some(namespace.to_owned()),
        group: Some(right.group.clone()),
        resource: Some(right.resource.clone()),
        verb: Some(right.verb.clone()),
        ..Default::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = remote.create(&SelfSubjectAccessReview { spec, ..Default::default() }).await?;
    Ok(review.status.is_some_and(|it| it.allowed))
}
