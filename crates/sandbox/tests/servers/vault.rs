//! Vault's secrets, logins and outages.

use std::time::Duration;

use anyhow::Result;
use lanyard_sandbox::{Cluster, Method, Vault};
use serde_json::{Value, json};

const READER: &str = r#"path "secret/data/app" { capabilities = ["read"] }"#;
const TTL: Duration = Duration::from_secs(600);

const REVIEWER: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: app}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reviewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'system:auth-delegator'}
subjects: [{kind: ServiceAccount, namespace: default, name: app}]
";

async fn read(vault: &Vault, token: &str, path: &str) -> Result<Value> {
    Ok(vault.request_as(token, Method::GET, path, None).await?["data"].take())
}

/// Logs in and reads the one secret that the policy allows.
async fn password(vault: &Vault, mount: &str, credentials: Value) -> Result<Value> {
    let path = format!("auth/{mount}/login");
    let login = vault.request_as("", Method::POST, &path, Some(credentials)).await?;
    let token = login["auth"]["client_token"].as_str().unwrap();
    Ok(read(vault, token, "secret/data/app").await?["data"]["password"].take())
}

#[tokio::test]
async fn secrets_and_tokens_survive_sealing() -> Result<()> {
    let vault = tokio::spawn(Vault::start()).await??;
    let (root, pairs) = (vault.root_token(), json!({"password": "swordfish"}));
    vault.put("secret", "app", &pairs).await?;
    vault.put("kv1", "app", &pairs).await?;
    vault.policy("reader", READER).await?;
    let reader = vault.token(&["reader"]).await?;

    vault.seal().await?;
    let error = read(&vault, root, "kv1/app").await.unwrap_err();
    assert!(error.to_string().contains("503"), "{error}");
    vault.unseal().await?;

    let versioned = read(&vault, &reader, "secret/data/app").await?;
    assert_eq!(versioned["data"], pairs);
    assert_eq!(read(&vault, root, "kv1/app").await?, pairs);
    let nobody = vault.token(&[]).await?;
    let error = read(&vault, &nobody, "kv1/app").await.unwrap_err();
    assert!(error.to_string().contains("403"), "{error}");

    for (mount, path) in [("secret", "secret/data/app"), ("kv1", "kv1/app")] {
        vault.delete(mount, "app").await?;
        let error = read(&vault, root, path).await.unwrap_err();
        assert!(error.to_string().contains("404"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn every_way_to_log_in_works() -> Result<()> {
    let cluster = Cluster::builder("login").without_controllers().start();
    let (cluster, vault) = tokio::try_join!(cluster, Vault::start())?;
    cluster.apply(REVIEWER).await?;
    let pairs = json!({"password": "swordfish"});
    vault.put("secret", "app", &pairs).await?;
    vault.policy("reader", READER).await?;

    let own = cluster.service_account_token("default", "app", &[]).await?;
    vault.trust_cluster("jwt", &cluster).await?;
    vault.jwt_role("jwt", "app", "default", "app", "vault", &["reader"], TTL).await?;
    vault.trust_cluster_by_token_review("k8s", &cluster, &own).await?;
    vault.kubernetes_role("k8s", "app", "default", "app", "vault", &["reader"], TTL).await?;
    let jwt = cluster.service_account_token("default", "app", &["vault"]);
    let jwt = jwt.await?;
    for mount in ["jwt", "k8s"] {
        let right = json!({"role": "app", "jwt": jwt});
        assert_eq!(password(&vault, mount, right).await?, "swordfish");
        let wrong_audience = json!({"role": "app", "jwt": own});
        assert!(password(&vault, mount, wrong_audience).await.is_err());
    }

    for role in ["first", "second"] {
        let (role_id, secret_id) = vault.app_role(role, &["reader"]).await?;
        let ids = json!({"role_id": role_id, "secret_id": secret_id});
        assert_eq!(password(&vault, "approle", ids).await?, "swordfish");
    }
    Ok(())
}

#[tokio::test]
async fn a_durable_vault_keeps_secrets_and_tokens_through_a_kill() -> Result<()> {
    let vault = Vault::start_durable().await?;
    vault.put("secret", "app", &json!({"password": "swordfish"})).await?;
    vault.policy("reader", READER).await?;
    let reader = vault.token(&["reader"]).await?;

    vault.stop();
    let error = read(&vault, &reader, "secret/data/app").await.unwrap_err();
    assert!(error.to_string().contains("did not answer"), "{error}");
    vault.restart().await?;
    assert_eq!(read(&vault, &reader, "secret/data/app").await?["data"]["password"], "swordfish");
    Ok(())
}
