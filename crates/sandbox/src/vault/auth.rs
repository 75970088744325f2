//! Vault's policies, tokens and ways to log in.

use std::time::Duration;

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Vault;
use super::api::Data;
use crate::Cluster;

#[derive(Deserialize)]
struct Issued {
    auth: Token,
}

#[derive(Deserialize)]
struct Token {
    client_token: String,
}

#[derive(Deserialize)]
struct RoleId {
    role_id: String,
}

#[derive(Deserialize)]
struct SecretId {
    secret_id: String,
}

impl Vault {
    /// Creates or replaces a policy.
    pub async fn policy(&self, name: &str, hcl: &str) -> Result<()> {
        let path = format!("sys/policies/acl/{name}");
        self.api.post(&path, json!({"policy": hcl})).await
    }

    /// A new token with `policies` and Vault's `default` policy.
    pub async fn token(&self, policies: &[&str]) -> Result<String> {
        // A token that names no policy would inherit root's.
        let body = json!({"policies": ([policies, &["default"]].concat())});
        let path = "auth/token/create";
        let issued: Issued = self.api.send(Method::POST, path, Some(body)).await?;
        Ok(issued.auth.client_token)
    }

    /// A new token with no policy but `policy`, which lapses unless renewed within each `period`.
    pub async fn periodic_token(&self, policy: &str, period: Duration) -> Result<String> {
        let period = format!("{}s", period.as_secs());
        let body = json!({"policies": [policy], "no_default_policy": true, "period": period});
        let issued: Issued = self.api.send(Method::POST, "auth/token/create", Some(body)).await?;
        Ok(issued.auth.client_token)
    }

    /// Sets up JWT auth at `auth_mount`, verifying the cluster's tokens with its public key.
    pub async fn trust_cluster(&self, auth_mount: &str, cluster: &Cluster) -> Result<()> {
        let key = cluster.service_account_public_key_pem();
        self.trust_issuer(auth_mount, cluster.issuer(), key).await
    }

    /// The same for any issuer of tokens, given its public key in PEM.
    pub async fn trust_issuer(&self, auth_mount: &str, issuer: &str, key: &str) -> Result<()> {
        let config = json!({"jwt_validation_pubkeys": [key], "bound_issuer": issuer});
        self.enable_auth(auth_mount, "jwt").await?;
        let path = format!("auth/{auth_mount}/config");
        self.api.post(&path, config).await
    }

    /// Lets a ServiceAccount log in at a mount made by [`trust_cluster`](Self::trust_cluster).
    #[expect(clippy::too_many_arguments, reason = "they are the fields of a role")]
    pub async fn jwt_role(
        &self,
        auth_mount: &str,
        role: &str,
        namespace: &str,
        service_account: &str,
        audience: &str,
        policies: &[&str],
        ttl: Duration,
    ) -> Result<()> {
        let body = json!({
            "role_type": "jwt",
            "user_claim": "sub",
            "bound_subject": format!("system:serviceaccount:{namespace}:{service_account}"),
            "bound_audiences": [audience],
            "token_policies": policies,
            "token_ttl": ttl.as_secs(),
        });
        let path = format!("auth/{auth_mount}/role/{role}");
        self.api.post(&path, body).await
    }

    /// Sets up Kubernetes auth at `auth_mount`, which asks the cluster about each token.
    ///
    /// The owner of `reviewer_token` needs the ClusterRole `system:auth-delegator`.
    pub async fn trust_cluster_by_token_review(
        &self,
        auth_mount: &str,
        cluster: &Cluster,
        reviewer_token: &str,
    ) -> Result<()> {
        let config = json!({
            "kubernetes_host": cluster.server(),
            "kubernetes_ca_cert": cluster.ca_pem(),
            "token_reviewer_jwt": reviewer_token,
            // If the tests run in a pod, Vault must not pick up that pod's credentials.
            "disable_local_ca_jwt": true,
        });
        self.enable_auth(auth_mount, "kubernetes").await?;
        let path = format!("auth/{auth_mount}/config");
        self.api.post(&path, config).await
    }

    /// Lets a ServiceAccount log in at a mount made by
    /// [`trust_cluster_by_token_review`](Self::trust_cluster_by_token_review).
    #[expect(clippy::too_many_arguments, reason = "they are the fields of a role")]
    pub async fn kubernetes_role(
        &self,
        auth_mount: &str,
        role: &str,
        namespace: &str,
        service_account: &str,
        audience: &str,
        policies: &[&str],
        ttl: Duration,
    ) -> Result<()> {
        let body = json!({
            "bound_service_account_namespaces": [namespace],
            "bound_service_account_names": [service_account],
            "audience": audience,
            "token_policies": policies,
            "token_ttl": ttl.as_secs(),
        });
        let path = format!("auth/{auth_mount}/role/{role}");
        self.api.post(&path, body).await
    }

    /// Creates a role at the mount `approle`, and returns its role id and a new secret id.
    pub async fn app_role(&self, role: &str, policies: &[&str]) -> Result<(String, String)> {
        self.enable_auth("approle", "approle").await?;
        let role = format!("auth/approle/role/{role}");
        let body = json!({"token_policies": policies});
        self.api.post(&role, body).await?;
        let id: Data<RoleId> = self.api.get(&format!("{role}/role-id")).await?;
        let path = format!("{role}/secret-id");
        let secret: Data<SecretId> = self.api.send(Method::POST, &path, None).await?;
        Ok((id.data.role_id, secret.data.secret_id))
    }

    /// Lets the [clients](super::TlsListener::client) called `common_name` log in at the mount `cert`.
    pub async fn cert_role(&self, role: &str, common_name: &str, policies: &[&str]) -> Result<()> {
        self.enable_auth("cert", "cert").await?;
        let body = json!({
            "certificate": self.tls.ca_pem(),
            "allowed_common_names": [common_name],
            "token_policies": policies,
        });
        self.api.post(&format!("auth/cert/certs/{role}"), body).await
    }

    async fn enable_auth(&self, mount: &str, method: &str) -> Result<()> {
        self.enable(&format!("sys/auth/{mount}"), method).await
    }

    /// Mounts an auth method or an engine, unless an earlier or concurrent caller has.
    pub(super) async fn enable(&self, path: &str, kind: &str) -> Result<()> {
        match self.api.post(path, json!({"type": kind})).await {
            Err(error) if self.api.get::<Value>(path).await.is_err() => Err(error),
            _ => Ok(()),
        }
    }
}
