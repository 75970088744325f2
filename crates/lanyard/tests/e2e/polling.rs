//! Polling a real Vault under a quota, and behind a replica that lags.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::relay::{Relay, Verdict};
use lanyard_sandbox::{Method, StatusCode, wait};
use serde_json::json;

use crate::fixture::{Fixture, password};
use crate::fleet::EVENTUALLY;

/// Has team a's source reach Vault through a relay.
async fn relayed(fixture: &Fixture<'_>) -> Result<Relay> {
    let relay = Relay::to(fixture.vault.address())?;
    let auth = json!({"tokenSecretRef": {"name": "vault-token"}});
    fixture.source_with(&fixture.a, "vault", json!({"address": relay.url(), "auth": auth})).await?;
    Ok(relay)
}

async fn warnings(fixture: &Fixture<'_>) -> Result<Vec<Option<String>>> {
    let events = fixture.a.api::<Event>().list(&Default::default()).await?.into_iter();
    let warnings = events.filter(|event| event.type_.as_deref() == Some("Warning"));
    Ok(warnings.map(|event| event.message).collect())
}

#[tokio::test]
async fn every_change_arrives_under_a_quota_and_nothing_is_reported_as_failed() -> Result<()> {
    const ITEMS: usize = 30;
    let (fixture, mount) = (Fixture::shared("quota").await?, "quota-kv");
    let vault = fixture.vault;
    // A mount of its own, so that the quota holds for no other test.
    let engine = json!({"type": "kv", "options": {"version": "1"}});
    vault.request(Method::POST, &format!("sys/mounts/{mount}"), Some(engine)).await?;
    vault.policy("quota", &format!(r#"path "{mount}/*" {{ capabilities = ["read"] }}"#)).await?;
    let relay = Relay::to(vault.address())?;
    let auth = json!({"tokenSecretRef": {"name": "vault-token"}});
    let source = json!({"address": relay.url(), "mount": mount, "kvVersion": 1, "auth": auth});
    fixture.source_with(&fixture.a, "vault", source).await?;
    fixture.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "1h"}})).await?;

    let names = Vec::from_iter((0..ITEMS).map(|index| format!("item-{index}")));
    let put_all = async |version| {
        for name in &names {
            let pairs = json!({"password": password(version)});
            vault.request(Method::POST, &format!("{mount}/quota/{name}"), Some(pairs)).await?;
        }
        anyhow::Ok(())
    };
    put_all(1).await?;
    let from = |name| json!({"from": [{"sourceRef": {"name": "vault"}, "path": name}]});
    try_join_all(names.iter().map(|name| fixture.a.ask(name, from(name)))).await?;
    let operator = fixture.run().await?;
    for name in &names {
        fixture.a.synced(name, "Synced", EVENTUALLY).await?;
    }

    put_all(2).await?;
    let quota = json!({"path": format!("{mount}/"), "rate": 5});
    vault.request(Method::POST, "sys/quotas/rate-limit/quota", Some(quota)).await?;
    let before = relay.requests().len();
    let refresh = json!({"metadata": {"annotations": {"lanyard.dev/refresh": "now"}}});
    fixture.a.merge::<SecretSource>("vault", refresh).await?;
    for name in &names {
        fixture.a.has_password(name, 2, EVENTUALLY).await?;
    }
    let sent = relay.requests().split_off(before);
    let reads = sent.iter().filter(|request| request.path.contains(mount)).count();
    assert!((ITEMS + 1..3 * ITEMS).contains(&reads), "{reads} reads");
    assert_eq!(warnings(&fixture).await?, []);
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_old_reply_undoes_no_rotation_and_the_token_secret_is_kept() -> Result<()> {
    let fixture = Fixture::shared("stale").await?;
    let relay = relayed(&fixture).await?;
    let first = fixture.vault.request(Method::GET, "secret/data/stale/db", None).await?.to_string();
    fixture.rotate(2).await?;
    fixture.a.ask("db", json!({})).await?;
    let operator = fixture.run().await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    let rotated = fixture.a.settled("db").await?.resource_version();

    let old_replies = Arc::new(AtomicUsize::new(0));
    let counted = old_replies.clone();
    relay.decide(move |request| {
        if !request.path.ends_with("/db") {
            return Verdict::Pass;
        }
        counted.fetch_add(1, Ordering::SeqCst);
        Verdict::Reply(StatusCode::OK, first.clone())
    });
    wait::until("five old replies", EVENTUALLY, async || {
        ensure!(old_replies.load(Ordering::SeqCst) >= 5, "too few");
        Ok(())
    })
    .await?;
    fixture.a.still_has_password("db", 2).await?;
    assert_eq!(fixture.a.secret("db").await?.resource_version(), rotated);

    let requests = fixture.hub.requests_by(&fixture.instance.user())?;
    let token_reads =
        requests.iter().filter(|request| request.uri.contains("/secrets/vault-token"));
    assert!(token_reads.count() <= 2, "one for six polls, or two on a very slow machine");

    relay.pass_all();
    fixture.rotate(3).await?;
    fixture.a.has_password("db", 3, EVENTUALLY).await?;
    assert_eq!(warnings(&fixture).await?, []);
    fixture.finish(operator).await
}
