//! The plugin keeps a valid token.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lanyard_sandbox::{Method, Vault, wait};
use serde_json::json;

use super::rig::{Plugin, policy};
use super::unhealthy;
use crate::fleet::{self, EVENTUALLY};

const LIFETIME: Duration = Duration::from_secs(6);
const HOUR: Duration = Duration::from_secs(3600);
const APP_ROLE: [&str; 2] = ["--role-id-file=role", "--secret-id-file=secret"];

#[tokio::test]
async fn a_short_lived_token_outlives_its_lifetime_with_no_calls() -> Result<()> {
    let vault = fleet::vault().await;
    let mut plugin = Plugin::prepare(vault, "kms-renewal").await?;
    let token = vault.periodic_token("kms-renewal", LIFETIME).await?;
    plugin.spawn(&[], &[("VAULT_TOKEN", &token)])?;
    plugin.healthy().await?;

    let younger = vault.periodic_token("kms-renewal", LIFETIME * 2).await?;
    wait::until("a token that nobody renews to lapse", EVENTUALLY, async || {
        let found =
            vault.request(Method::POST, "auth/token/lookup", Some(json!({"token": younger})));
        ensure!(found.await.is_err(), "it is valid");
        Ok(())
    })
    .await?;
    plugin.key_id().await?;
    assert!(!plugin.process().log().contains(&token));
    Ok(())
}

#[tokio::test]
async fn the_token_file_may_come_late_be_replaced_and_go() -> Result<()> {
    let vault = fleet::vault().await;
    let mut plugin = Plugin::prepare(vault, "kms-file").await?;
    plugin.spawn(&["--token-file=token"], &[])?;
    unhealthy(&plugin, "cannot read token").await?;

    let first = vault.periodic_token("kms-file", HOUR).await?;
    plugin.write("token", &first)?;
    plugin.key_id().await?;
    vault.request(Method::POST, "auth/token/revoke", Some(json!({"token": first}))).await?;
    unhealthy(&plugin, "denies").await?;

    plugin.write("token", &vault.periodic_token("kms-file", HOUR).await?)?;
    plugin.key_id().await?;
    plugin.write("token", "")?;
    plugin.key_id().await.map(drop)
}

#[tokio::test]
async fn an_app_role_logs_in_again_before_its_token_ends() -> Result<()> {
    let vault = fleet::vault().await;
    let mut plugin = Plugin::prepare(vault, "kms-role").await?;
    let (role, secret) = vault.app_role("kms-role", &["kms-role"]).await?;
    let limits = json!({"token_ttl": LIFETIME.as_secs(), "token_max_ttl": LIFETIME.as_secs() + 2});
    vault.request(Method::POST, "auth/approle/role/kms-role", Some(limits)).await?;
    plugin.write("role", &role)?;
    plugin.write("secret", &secret)?;
    plugin.spawn(&APP_ROLE, &[])?;
    plugin.healthy().await?;

    let started = Instant::now();
    wait::until("a second login with no call", EVENTUALLY, async || {
        ensure!(logins(&plugin) > 1, "only one");
        Ok(())
    })
    .await?;
    assert!(started.elapsed() < LIFETIME + Duration::from_secs(2));
    plugin.key_id().await.map(drop)
}

#[tokio::test]
async fn an_app_role_logs_in_again_only_when_that_can_help() -> Result<()> {
    let vault = &Vault::start().await?;
    let mut plugin = Plugin::prepare(vault, "key").await?;
    let (role, secret) = vault.app_role("role", &["key"]).await?;
    plugin.write("role", &role)?;
    plugin.write("secret", "mistyped")?;
    plugin.spawn(&APP_ROLE, &[])?;
    // More calls than the failed logins after which Vault locks a role out.
    for _ in 0..10 {
        unhealthy(&plugin, "cannot log in").await?;
    }
    plugin.write("secret", &secret)?;
    plugin.key_id().await?;

    vault.policy("key", &policy("key").replace("decrypt", "other")).await?;
    unhealthy(&plugin, "denies").await?;
    vault.policy("key", &policy("key")).await?;
    assert_eq!(logins(&plugin), 1);

    vault.request(Method::POST, "sys/leases/revoke-prefix/auth/approle", None).await?;
    wait::until("the revoked token to be replaced", EVENTUALLY, async || {
        plugin.key_id().await.expect("no call fails");
        ensure!(logins(&plugin) == 2, "not yet");
        Ok(())
    })
    .await?;
    assert!(!plugin.process().log().contains(&secret));

    plugin.stop().await?;
    let tokens = vault.request(Method::GET, "auth/token/accessors?list=true", None).await?;
    assert_eq!(tokens["data"]["keys"].as_array().map(Vec::len), Some(1), "only root's is left");
    Ok(())
}

fn logins(plugin: &Plugin) -> usize {
    plugin.process().log().matches("logged in").count()
}
