//! Waiting for the API server's authorizer, which reads RBAC from caches.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::authorization::v1::SubjectAccessReview;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use kube::{Api, Client, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::wait;

/// The API group of roles and bindings.
pub(super) const GROUP: &str = "rbac.authorization.k8s.io";

/// Every cluster has this namespace, and no test uses it.
const NAMESPACE: &str = "kube-public";
const TIMEOUT: Duration = Duration::from_secs(60);

/// Returns once every earlier change to a role or a binding is in force.
///
/// Each of the four kinds has a cache that applies changes in order. So this writes one more object
/// of each kind, and waits until the authorizer acts on those.
pub(super) async fn synced(client: &Client) -> Result<()> {
    let name = &format!("sandbox-probe-{:016x}", fastrand::u64(..));
    let role =
        |verb| json!({"rules": [{"apiGroups": [name], "resources": [name], "verbs": [verb]}]});
    let binding = |kind| {
        json!({
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"kind": "User", "name": name}],
        })
    };
    let roles = Api::<Role>::namespaced(client.clone(), NAMESPACE);
    let bindings = Api::<RoleBinding>::namespaced(client.clone(), NAMESPACE);
    let cluster_roles = Api::<ClusterRole>::all(client.clone());
    let cluster_bindings = Api::<ClusterRoleBinding>::all(client.clone());
    create(&roles, name, role("get")).await?;
    create(&bindings, name, binding("Role")).await?;
    create(&cluster_roles, name, role("list")).await?;
    create(&cluster_bindings, name, binding("ClusterRole")).await?;
    for verb in ["get", "list"] {
        wait::until_send("the authorizer", TIMEOUT, || is_allowed(client, name, verb)).await?;
    }

    let at_once = Default::default();
    bindings.delete(name, &at_once).await?;
    roles.delete(name, &at_once).await?;
    cluster_bindings.delete(name, &at_once).await?;
    cluster_roles.delete(name, &at_once).await?;
    Ok(())
}

async fn create<K>(api: &Api<K>, name: &str, mut fields: Value) -> Result<()>
where
    K: Resource + Clone + std::fmt::Debug + Serialize + DeserializeOwned,
{
    fields["metadata"] = json!({"name": name});
    api.create(&Default::default(), &serde_json::from_value(fields)?).await?;
    Ok(())
}

async fn is_allowed(client: &Client, name: &str, verb: &str) -> Result<()> {
    let request = json!({"namespace": NAMESPACE, "group": name, "resource": name, "verb": verb});
    let review: SubjectAccessReview = serde_json::from_value(
        json!({"metadata": {}, "spec": {"user": name, "resourceAttributes": request}}),
    )?;
    let review = Api::all(client.clone()).create(&Default::default(), &review).await?;
    ensure!(review.status.is_some_and(|status| status.allowed), "it is behind");
    Ok(())
}
