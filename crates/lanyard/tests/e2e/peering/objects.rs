//! The objects of a peering, and waiting for them.

use std::fmt::Debug;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Event, Pod, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::{Api, Client};
use lanyard_api::liqo::{Aspect, AuthParams, ResourceSlice, Tenant, TenantSpec, Verdict};
use lanyard_peering::crypto::{KeyPair, Subject};
use lanyard_peering::names::{self, PEER};
use lanyard_sandbox::wait;
use serde_json::{Value, json};

use super::rig::{CONSUMER, PROVIDER};
use crate::fleet::EVENTUALLY;
use crate::test_namespace::{Namespaced, TestNamespace};

/// Makes `ns` the tenant namespace for `peer`.
pub async fn label(ns: &TestNamespace<'_>, peer: &str) -> Result<()> {
    let metadata =
        json!({"name": ns.namespace, "labels": {names::TENANT_NAMESPACE: "true", PEER: peer}});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    ns.cluster.apply(&namespace.to_string()).await
}

/// Makes a tenant namespace on the provider, and returns its nonce.
pub async fn invite(ns: &TestNamespace<'_>, consumer: &str) -> Result<Vec<u8>> {
    label(ns, consumer).await?;
    let empty = json!({"metadata": {"labels": {names::NONCE_LABEL: "true", PEER: consumer}}});
    ns.apply::<Secret>(names::NONCE_SECRET, empty).await?;
    filled(ns, names::NONCE_SECRET, "nonce").await
}

/// Asks the consumer to sign `nonce`.
pub async fn offer_nonce(ns: &TestNamespace<'_>, name: &str, nonce: &[u8]) -> Result<()> {
    let labels = json!({names::SIGNED_NONCE_LABEL: "true", PEER: PROVIDER});
    let secret =
        json!({"metadata": {"labels": labels}, "data": {"nonce": ByteString(nonce.into())}});
    ns.apply::<Secret>(name, secret).await.map(drop)
}

/// The Tenant of an honest consumer.
pub fn proof(id: &str, keys: &KeyPair, nonce: &[u8]) -> TenantSpec {
    TenantSpec {
        cluster_id: Some(id.into()),
        public_key: Some(ByteString(keys.public().pem().into())),
        csr: Some(ByteString(keys.request(&Subject::control_plane(id)).unwrap())),
        signature: Some(ByteString(keys.sign(nonce).unwrap())),
        ..Default::default()
    }
}

/// Waits for a Tenant's certificate.
pub async fn admitted(ns: &TestNamespace<'_>, name: &str) -> Result<AuthParams> {
    let params = |tenant: &Tenant| tenant.status.clone()?.auth_params;
    let tenant = ns.sees(name, EVENTUALLY, |tenant| params(tenant).is_some()).await?;
    params(&tenant).context("a certificate")
}

/// The fields of a control-plane Identity.
pub fn identity(params: &AuthParams, remote_namespace: &str) -> Value {
    json!({"metadata": {"labels": {PEER: PROVIDER}}, "spec": {
        "clusterID": PROVIDER, "type": "ControlPlane",
        "authParams": params, "namespace": remote_namespace,
    }})
}

/// The fields of a control-plane credential that no Identity yields.
pub fn credential(kubeconfig: &str) -> Value {
    json!({"data": {"kubeconfig": ByteString(kubeconfig.into())}, "metadata": {
        "labels": {names::IDENTITY_TYPE: "ControlPlane", PEER: PROVIDER},
        "annotations": {names::REMOTE_NAMESPACE: names::tenant_namespace(CONSUMER)},
    }})
}

/// The metadata of what is to be copied to the provider.
pub fn original() -> Value {
    json!({"labels": {names::REPLICATION: "true", names::REMOTE_ID: PROVIDER, PEER: PROVIDER}})
}

/// The metadata of a copy from `consumer`.
pub fn copy(consumer: &str) -> Value {
    json!({"labels": {
        names::REPLICATION: "false", names::REPLICATED: "true",
        names::ORIGIN_ID: consumer, PEER: consumer,
    }})
}

pub fn slice_secret(slice: &str) -> String {
    names::kubeconfig_secret(&names::slice_identity(slice))
}

/// A slice's verdicts on authentication and on resources.
pub fn verdicts(slice: &ResourceSlice) -> [Option<Verdict>; 2] {
    [Aspect::Authentication, Aspect::Resources].map(|aspect| slice.status.as_ref()?.verdict(aspect))
}

/// Waits for one value of a Secret.
pub async fn filled(ns: &TestNamespace<'_>, secret: &str, key: &str) -> Result<Vec<u8>> {
    wait::until(&format!("{key} in the Secret {secret}"), EVENTUALLY, async || {
        let value = ns.secret(secret).await?.data.unwrap_or_default().remove(key);
        Ok(value.context("it has none")?.0)
    })
    .await
}

/// Waits for an Event about `name` with `reason`, whose message has `why`.
pub async fn told(ns: &TestNamespace<'_>, name: &str, reason: &str, why: &str) -> Result<()> {
    wait::until(&format!("{reason} ({why}) about {name}"), EVENTUALLY, async || {
        let events = ns.api::<Event>().list(&Default::default()).await?.into_iter();
        let about = events.filter(|event| event.involved_object.name.as_deref() == Some(name));
        let said = Vec::from_iter(about.filter_map(|event| event.reason.zip(event.message)));
        ensure!(
            said.iter().any(|event| event.0 == reason && event.1.contains(why)),
            "only {said:?}"
        );
        Ok(())
    })
    .await
}

/// Checks that a request was refused with a message that has `why`.
pub fn forbidden<T: Debug>(outcome: kube::Result<T>, why: &str) -> Result<()> {
    match outcome {
        Err(kube::Error::Api(status)) if status.code == 403 && status.message.contains(why) => {
            Ok(())
        }
        other => bail!("not forbidden with {why:?}: {other:?}"),
    }
}

/// Waits until `client` may not list `K` in `namespace`.
pub async fn locked_out<K: Namespaced>(client: &Client, namespace: &str) -> Result<()> {
    wait::until(&format!("the end of access to {namespace}"), EVENTUALLY, async || {
        forbidden(list::<K>(client, namespace).await, "cannot list")
    })
    .await
}

/// How many `K` the `client` sees in `namespace`.
pub async fn list<K: Namespaced>(client: &Client, namespace: &str) -> kube::Result<usize> {
    let api = Api::<K>::namespaced(client.clone(), namespace);
    Ok(api.list(&Default::default()).await?.items.len())
}

pub async fn has<K: Namespaced>(ns: &TestNamespace<'_>, name: &str) -> Result<bool> {
    Ok(ns.api::<K>().get_opt(name).await?.is_some())
}

/// Binds `user` to the control plane's role, by hand.
pub async fn bind(ns: &TestNamespace<'_>, name: &str, user: &str) -> Result<()> {
    let binding = json!({
        "roleRef": {"kind": "ClusterRole", "name": names::CONTROL_PLANE_ROLE},
        "subjects": [{"kind": "User", "name": user}],
    });
    ns.apply::<RoleBinding>(name, binding).await.map(drop)
}

pub fn pod(cpu: &str, privileged: bool) -> Pod {
    let container = json!({
        "name": "main", "image": "none", "securityContext": {"privileged": privileged},
        "resources": {"requests": {"cpu": cpu, "memory": "1Mi", "ephemeral-storage": "1Mi"}},
    });
    let pod = json!({"metadata": {"generateName": "pod-"}, "spec": {"containers": [container]}});
    serde_json::from_value(pod).unwrap()
}
