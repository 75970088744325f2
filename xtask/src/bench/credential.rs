//! ServiceAccounts, and their tokens stored as an administrator would store them.

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use kube::api::ObjectMeta;
use kube::{Api, Client};
use lanyard_runtime::Key;
use lanyard_sandbox::Cluster;

/// Creates the ServiceAccount `key` through `admin`, a client of `cluster`, and returns a token.
pub async fn account(cluster: &Cluster, admin: &Client, key: &Key) -> Result<String> {
    let account = ServiceAccount { metadata: key.metadata(), ..ServiceAccount::default() };
    Api::namespaced(admin.clone(), &key.namespace).create(&Default::default(), &account).await?;
    cluster.service_account_token(&key.namespace, &key.name, &[]).await
}

/// Lets every ServiceAccount of the namespace `accounts` do `verbs` to the Secrets of `namespace`.
pub async fn allow(cluster: &Cluster, accounts: &str, verbs: &str, namespace: &str) -> Result<()> {
    let yaml = format!(
        "apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: secrets, namespace: {namespace}}}
rules: [{{apiGroups: [''], resources: [secrets], verbs: [{verbs}]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: secrets, namespace: {namespace}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: secrets}}
subjects: [{{kind: Group, name: 'system:serviceaccounts:{accounts}'}}]"
    );
    cluster.apply(&yaml).await
}

/// The Secret `key`, which holds `token` and is pinned to `server`.
pub fn secret(key: &Key, server: &str, ca_pem: &str, token: &str) -> Secret {
    let annotations = Some([("lanyard.dev/server".into(), server.into())].into());
    let data = [("token", token), ("ca.crt", ca_pem)];
    Secret {
        metadata: ObjectMeta { annotations, ..key.metadata() },
        data: Some(data.map(|(key, value)| (key.into(), ByteString(value.into()))).into()),
        ..Secret::default()
    }
}
