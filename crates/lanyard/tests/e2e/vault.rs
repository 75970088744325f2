//! Vault's engines and logins.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_sandbox::{Cluster, Exit, Method};
use serde_json::json;

use crate::fixture::{Fixture, message, polls};
use crate::fleet::{self, EVENTUALLY};

fn through(source: &str, path: &str) -> serde_json::Value {
    json!({"from": [{"sourceRef": {"name": source}, "path": path}]})
}

#[tokio::test]
async fn both_kv_versions_are_read_and_each_kind_of_absence_is_told_apart() -> Result<()> {
    let fixture = Fixture::shared("kv").await?;
    let pairs = json!({"text": "a\nb ", "port": 5432, "list": [1, {"b": null}], "API Key": "k", "..": "skipped"});
    let expected =
        [("text", "a\nb "), ("port", "5432"), ("list", r#"[1,{"b":null}]"#), ("API-Key", "k")];
    fixture.put("mixed", pairs.clone()).await?;
    fixture.vault.put("kv1", "kv/mixed", &pairs).await?;
    fixture.put("deleted", json!({"a": "b"})).await?;
    fixture.vault.delete("secret", "kv/deleted").await?;
    fixture
        .a
        .apply::<Secret>(
            "root",
            json!({"stringData": {"token": format!("{}\n", fixture.vault.root_token())}}),
        )
        .await?;
    for (name, mount, version) in
        [("one", "kv1", 1), ("mistaken", "secret", 1), ("unmounted", "nowhere", 2)]
    {
        let vault = json!({"mount": mount, "kvVersion": version, "auth": {"tokenSecretRef": {"name": "root"}}});
        fixture.source_with(&fixture.a, name, vault).await?;
    }
    let operator = fixture.run().await?;

    for source in ["vault", "one"] {
        fixture.a.ask(source, through(source, "mixed")).await?;
        fixture.a.holds(source, &expected, EVENTUALLY).await?;
        let synced = fixture.a.synced(source, "Synced", EVENTUALLY).await?;
        assert!(message(&synced).contains(r#"".." is skipped"#), "{}", message(&synced));
    }
    let absences = [
        (through("vault", "absent"), "ItemNotFound", "no secret at this path"),
        (through("vault", "deleted"), "ItemNotFound", "is deleted"),
        (through("mistaken", "mixed"), "InvalidSpec", "set kvVersion: 2"),
        (through("unmounted", "mixed"), "InvalidSpec", "check mount"),
    ];
    for (spec, reason, hint) in absences {
        fixture.a.ask("absent", spec).await?;
        let failing = fixture.a.synced("absent", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{}", message(&failing));
    }

    // Versions start again at 1 after a purge, so only the content can show this change.
    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.vault.request(Method::DELETE, "secret/metadata/kv/db", None).await?;
    fixture.rotate(2).await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_delegate_logs_in_by_either_method_and_again_when_its_token_ends() -> Result<()> {
    let fixture = Fixture::shared("login").await?;
    let (hub, vault, team) = (fixture.hub, fixture.vault, fixture.a.namespace.as_str());
    fixture.a.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    fixture.b.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    fixture.fleet.apply::<ServiceAccount>("reviewer", json!({})).await?;
    let reviewer = format!("--serviceaccount={}:reviewer", fixture.fleet.namespace);
    let bind = [
        "create",
        "clusterrolebinding",
        "login-reviewer",
        "--clusterrole=system:auth-delegator",
        &reviewer,
    ];
    Exit::of(hub.kubectl(bind)).await?.success()?;
    hub.authorizer_synced().await?;
    let reviewer = hub.service_account_token(&fixture.fleet.namespace, "reviewer", &[]).await?;
    vault.trust_cluster("login-jwt", hub).await?;
    vault.trust_cluster_by_token_review("login-kubernetes", hub, &reviewer).await?;
    let (short, long) = (Duration::from_secs(2), Duration::from_secs(3600));
    vault
        .jwt_role("login-jwt", "team", team, "lanyard-delegate", "vault", &["login"], short)
        .await?;
    vault
        .kubernetes_role(
            "login-kubernetes",
            "team",
            team,
            "lanyard-delegate",
            "vault",
            &["login"],
            long,
        )
        .await?;
    let auth = |mount| json!({"auth": {"serviceAccount": {"name": "lanyard-delegate", "mount": mount, "role": "team"}}});
    let mounts = ["login-jwt", "login-kubernetes"];
    for mount in mounts {
        fixture.source_with(&fixture.a, mount, auth(mount)).await?;
        fixture.a.ask(mount, through(mount, "db")).await?;
    }
    let operator = fixture.run().await?;
    for mount in mounts {
        fixture.a.has_password(mount, 1, EVENTUALLY).await?;
    }

    // One token is revoked and the other runs out. Neither shows as a failure.
    vault.request(Method::POST, "sys/leases/revoke-prefix/auth/login-kubernetes", None).await?;
    polls(&operator, 12).await?;
    fixture.rotate(2).await?;
    for mount in mounts {
        fixture.a.has_password(mount, 2, EVENTUALLY).await?;
    }
    assert!(!operator.process.log().contains("not ready"), "{}", operator.process.log());

    // The account is always the one in the source's own namespace.
    fixture.source_with(&fixture.b, "vault", auth("login-jwt")).await?;
    fixture.b.reports::<SecretSource>("vault", "SourceDenied", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_token_that_would_open_the_hub_is_not_sent_out() -> Result<()> {
    let hub = Cluster::builder("audience")
        .without_controllers()
        .api_server_flag("--api-audiences=hub,vault")
        .start()
        .await?;
    let fixture = Fixture::new("audience", &hub, fleet::vault().await, &[]).await?;
    fixture.a.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    let auth = json!({"auth": {"serviceAccount": {"name": "lanyard-delegate", "role": "team"}}});
    fixture.source_with(&fixture.a, "vault", auth).await?;
    let operator = fixture.run().await?;
    let refused = fixture.a.reports::<SecretSource>("vault", "RefNotPermitted", EVENTUALLY).await?;
    assert!(
        message(&refused).contains("accepts tokens for audience vault"),
        "{}",
        message(&refused)
    );
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_app_role_reads_a_pinned_version_and_a_refresh_does_not_wait_for_the_poll() -> Result<()>
{
    let fixture = Fixture::shared("approle").await?;
    let (role_id, secret_id) = fixture.vault.app_role("approle", &["approle"]).await?;
    fixture.a.apply::<Secret>("role", json!({"stringData": {"secretId": secret_id}})).await?;
    let auth = json!({"appRole": {"roleId": role_id, "secretIdRef": {"name": "role"}}});
    fixture.source_with(&fixture.a, "vault", json!({"auth": auth})).await?;
    fixture.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "1h"}})).await?;
    fixture.rotate(2).await?;
    let pinned = |version| json!({"from": [{"sourceRef": {"name": "vault"}, "path": "db", "version": version}]});
    fixture.a.ask("pinned", pinned(1)).await?;
    fixture.a.ask("db", json!({})).await?;
    let operator = fixture.run().await?;
    fixture.a.has_password("pinned", 1, EVENTUALLY).await?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;

    let refresh = |value| json!({"metadata": {"annotations": {"lanyard.dev/refresh": value}}});
    fixture.rotate(3).await?;
    fixture.a.merge::<SyncedSecret>("db", refresh("now")).await?;
    fixture.a.has_password("db", 3, EVENTUALLY).await?;
    fixture.rotate(4).await?;
    fixture.a.merge::<SecretSource>("vault", refresh("again")).await?;
    fixture.a.has_password("db", 4, EVENTUALLY).await?;
    fixture.a.still_has_password("pinned", 1).await?;

    fixture.a.ask("pinned", pinned(9)).await?;
    let absent = fixture.a.synced("pinned", "ItemNotFound", EVENTUALLY).await?;
    assert!(message(&absent).contains("Vault keeps no version 9"), "{}", message(&absent));
    assert!(!operator.process.log().contains(&secret_id));
    fixture.finish(operator).await
}
