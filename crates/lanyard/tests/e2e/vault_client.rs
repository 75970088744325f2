//! The operator as Vault's client: its tokens, its messages, and the names of keys.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::{Method, Vault, wait};
use serde_json::{Value, json};

use crate::explain::whole;
use crate::fixture::{Fixture, message, password};
use crate::fleet::EVENTUALLY;

/// The leases of the live tokens from the auth method at `mount`.
async fn leases(vault: &Vault, mount: &str) -> Vec<Value> {
    let path = format!("sys/leases/lookup/auth/{mount}/login/?list=true");
    // Vault answers 404 for an empty list.
    let listed = vault.request(Method::GET, &path, None).await.unwrap_or_default();
    listed["data"]["keys"].as_array().cloned().unwrap_or_default()
}

/// Waits until the method at `mount` has one live token, and not the one of `old`.
async fn successor(vault: &Vault, mount: &str, old: &[Value]) -> Result<Vec<Value>> {
    wait::until("one new token", EVENTUALLY, async || {
        let live = leases(vault, mount).await;
        ensure!(live.len() == 1 && live != old, "{live:?}");
        Ok(live)
    })
    .await
}

#[tokio::test]
async fn a_certificates_token_goes_with_a_rotation_an_edit_a_deletion_and_a_shutdown() -> Result<()>
{
    let fixture = Fixture::shared("cert").await?;
    let (vault, tls) = (fixture.vault, fixture.vault.tls());
    vault.cert_role("cert", "team.example", &["cert"]).await?;
    let rotate = async || {
        let (certificate, key) = tls.client("team.example")?;
        let data = json!({"tls.crt": certificate, "tls.key": key});
        let secret = json!({"type": "kubernetes.io/tls", "stringData": data});
        fixture.a.apply::<Secret>("identity", secret).await
    };
    let auth = json!({"cert": {"role": "cert", "secretRef": {"name": "identity"}}});
    let source = json!({"address": tls.address(), "caBundle": tls.ca_pem(), "auth": auth});
    rotate().await?;
    fixture.source_with(&fixture.a, "vault", source.clone()).await?;
    fixture.a.ask("db", json!({})).await?;
    let operator = fixture.run().await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    let first = successor(vault, "cert", &[]).await?;

    let explained = whole(&fixture.a, "secretsource/vault").await?;
    assert!(explained.contains("the certificate in Secret cert-a/identity"), "{explained}");

    rotate().await?;
    let refresh = json!({"metadata": {"annotations": {"lanyard.dev/refresh": "now"}}});
    fixture.a.merge::<SecretSource>("vault", refresh).await?;
    let second = successor(vault, "cert", &first).await?;
    fixture.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "2s"}})).await?;
    successor(vault, "cert", &second).await?;

    fixture.a.delete::<SecretSource>("vault").await?;
    wait::until("the token to be revoked", EVENTUALLY, async || {
        ensure!(leases(vault, "cert").await.is_empty(), "it is alive");
        Ok(())
    })
    .await?;

    fixture.source_with(&fixture.a, "vault", source).await?;
    fixture.rotate(2).await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await?;
    assert_eq!(leases(vault, "cert").await, [Value::Null; 0]);
    Ok(())
}

#[tokio::test]
async fn each_refused_login_names_its_mistake_and_a_corrected_secret_id_works() -> Result<()> {
    let fixture = Fixture::shared("refusals").await?;
    let (vault, team, jwt) = (fixture.vault, fixture.a.namespace.as_str(), "refusals-jwt");
    fixture.a.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    vault.trust_cluster(jwt, fixture.hub).await?;
    let hour = Duration::from_secs(3600);
    vault.jwt_role(jwt, "elsewhere", "other", "lanyard-delegate", "vault", &[], hour).await?;
    vault.jwt_role(jwt, "audience", team, "lanyard-delegate", "other", &[], hour).await?;
    let (role_id, secret_id) = vault.app_role("refusals", &["refusals"]).await?;
    fixture.a.apply::<Secret>("role", json!({"stringData": {"secretId": "mistyped"}})).await?;

    let delegate = |mount, role| json!({"serviceAccount": {"name": "lanyard-delegate", "mount": mount, "role": role}});
    let app_role = json!({"appRole": {"roleId": role_id, "secretIdRef": {"name": "role"}}});
    let mut cases = vec![
        (delegate("refusals-typo", "team"), "InvalidSpec", "no auth method is mounted there"),
        (delegate(jwt, "typo"), "SourceDenied", "has no such role"),
        (delegate(jwt, "elsewhere"), "SourceDenied", "another ServiceAccount or namespace"),
        (delegate(jwt, "audience"), "SourceDenied", "another audience"),
    ];
    // More sources than the failed logins that lock a role.
    cases.extend(vec![(app_role, "SourceDenied", "would lock the role out"); 6]);
    for (index, (auth, ..)) in cases.iter().enumerate() {
        fixture.source_with(&fixture.a, &format!("case-{index}"), json!({"auth": auth})).await?;
    }
    let operator = fixture.run().await?;
    for (index, (_, reason, words)) in cases.iter().enumerate() {
        let name = format!("case-{index}");
        let failing = fixture.a.reports::<SecretSource>(&name, reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(words), "{}", message(&failing));
    }

    fixture.a.apply::<Secret>("role", json!({"stringData": {"secretId": secret_id}})).await?;
    fixture.a.reports::<SecretSource>("case-9", "Available", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_key_is_selected_by_its_own_name_in_any_script() -> Result<()> {
    let fixture = Fixture::shared("own-names").await?;
    let [one, two, three, four, five] = [1, 2, 3, 4, 5].map(password);
    let item =
        json!({"пароль": one, "密码": two, "пароль_1": three, "логин_1": four, "API Key": five});
    fixture.put("names", item).await?;
    let operator = fixture.run().await?;
    let from = |keys| json!([{"sourceRef": {"name": "vault"}, "path": "names", "keys": keys}]);

    let keys = json!({"пароль": "a", "密码": "b", "пароль_1": "c", "логин_1": "d", "API Key": "e", "API-Key": "f"});
    fixture.a.ask("keys", json!({"from": from(keys)})).await?;
    let expected =
        [("a", &*one), ("b", &*two), ("c", &*three), ("d", &*four), ("e", &*five), ("f", &*five)];
    fixture.a.holds("keys", &expected, EVENTUALLY).await?;

    let template =
        json!({"both": r#"{{ data["密码"] }} {{ data['логин_1'] }} {{ data["API-Key"] }}"#});
    let target = json!({"template": template, "templateOnly": true});
    fixture.a.ask("template", json!({"from": from(json!({})), "target": target})).await?;
    fixture.a.holds("template", &[("both", &format!("{two} {four} {five}"))], EVENTUALLY).await?;

    fixture.a.ask("whole", json!({"from": from(json!({}))})).await?;
    let whole = fixture.a.synced("whole", "Synced", EVENTUALLY).await?;
    for note in [r#""пароль" is skipped"#, "several entries give the key _1"] {
        assert!(message(&whole).contains(note), "{}", message(&whole));
    }

    // It would become `_1` too, and must not get another key's value.
    fixture.a.ask("absent", json!({"from": from(json!({"ключ_1": "a"}))})).await?;
    let absent = fixture.a.synced("absent", "KeyNotFound", EVENTUALLY).await?;
    assert!(message(&absent).contains("密码"), "{}", message(&absent));
    fixture.finish(operator).await
}
