//! Vault's engines and logins.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_sandbox::{Cluster, Exit, Method};
use serde_json::json;

use crate::fleet::{self, EVENTUALLY};
use crate::scene::{Scene, message, polls};

fn through(source: &str, path: &str) -> serde_json::Value {
    json!({"from": [{"sourceRef": {"name": source}, "path": path}]})
}

#[tokio::test]
async fn both_kv_versions_are_read_and_each_kind_of_absence_is_told_apart() -> Result<()> {
    let scene = Scene::shared("kv").await?;
    let pairs = json!({"text": "a\nb ", "port": 5432, "list": [1, {"b": null}], "API Key": "k", "..": "skipped"});
    let expected =
        [("text", "a\nb "), ("port", "5432"), ("list", r#"[1,{"b":null}]"#), ("API-Key", "k")];
    scene.put("mixed", pairs.clone()).await?;
    scene.vault.put("kv1", "kv/mixed", &pairs).await?;
    scene.put("deleted", json!({"a": "b"})).await?;
    scene.vault.delete("secret", "kv/deleted").await?;
    scene
        .a
        .apply::<Secret>(
            "root",
            json!({"stringData": {"token": format!("{}\n", scene.vault.root_token())}}),
        )
        .await?;
    for (name, mount, version) in
        [("one", "kv1", 1), ("mistaken", "secret", 1), ("unmounted", "nowhere", 2)]
    {
        let vault = json!({"mount": mount, "kvVersion": version, "auth": {"tokenSecretRef": {"name": "root"}}});
        scene.source_with(&scene.a, name, vault).await?;
    }
    let operator = scene.run().await?;

    for source in ["vault", "one"] {
        scene.a.ask(source, through(source, "mixed")).await?;
        scene.a.holds(source, &expected, EVENTUALLY).await?;
        let synced = scene.a.synced(source, "Synced", EVENTUALLY).await?;
        assert!(message(&synced).contains(r#"".." is skipped"#), "{}", message(&synced));
    }
    let absences = [
        (through("vault", "absent"), "ItemNotFound", "no secret at this path"),
        (through("vault", "deleted"), "ItemNotFound", "is deleted"),
        (through("mistaken", "mixed"), "InvalidSpec", "set kvVersion: 2"),
        (through("unmounted", "mixed"), "InvalidSpec", "check mount"),
    ];
    for (spec, reason, hint) in absences {
        scene.a.ask("absent", spec).await?;
        let failing = scene.a.synced("absent", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{}", message(&failing));
    }

    // Versions start again at 1 after a purge, so only the content can show this change.
    scene.a.ask("db", json!({})).await?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    scene.vault.request(Method::DELETE, "secret/metadata/kv/db", None).await?;
    scene.rotate(2).await?;
    scene.a.has_password("db", 2, EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_delegate_logs_in_by_either_method_and_again_when_its_token_ends() -> Result<()> {
    let scene = Scene::shared("login").await?;
    let (hub, vault, team) = (scene.hub, scene.vault, scene.a.namespace.as_str());
    scene.a.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    scene.b.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    scene.fleet.apply::<ServiceAccount>("reviewer", json!({})).await?;
    let reviewer = format!("--serviceaccount={}:reviewer", scene.fleet.namespace);
    let bind = [
        "create",
        "clusterrolebinding",
        "login-reviewer",
        "--clusterrole=system:auth-delegator",
        &reviewer,
    ];
    Exit::of(hub.kubectl(bind)).await?.success()?;
    hub.authorizer_synced().await?;
    let reviewer = hub.service_account_token(&scene.fleet.namespace, "reviewer", &[]).await?;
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
        scene.source_with(&scene.a, mount, auth(mount)).await?;
        scene.a.ask(mount, through(mount, "db")).await?;
    }
    let operator = scene.run().await?;
    for mount in mounts {
        scene.a.has_password(mount, 1, EVENTUALLY).await?;
    }

    // One token is revoked and the other runs out. Neither shows as a failure.
    vault.request(Method::POST, "sys/leases/revoke-prefix/auth/login-kubernetes", None).await?;
    polls(&operator, 12).await?;
    scene.rotate(2).await?;
    for mount in mounts {
        scene.a.has_password(mount, 2, EVENTUALLY).await?;
    }
    assert!(!operator.process.log().contains("not ready"), "{}", operator.process.log());

    // The account is always the one in the source's own namespace.
    scene.source_with(&scene.b, "vault", auth("login-jwt")).await?;
    scene.b.reports::<SecretSource>("vault", "SourceDenied", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_token_that_would_open_the_hub_is_not_sent_out() -> Result<()> {
    let hub = Cluster::builder("audience")
        .without_controllers()
        .api_server_flag("--api-audiences=hub,vault")
        .start()
        .await?;
    let scene = Scene::new("audience", &hub, fleet::vault().await, &[]).await?;
    scene.a.apply::<ServiceAccount>("lanyard-delegate", json!({})).await?;
    let auth = json!({"auth": {"serviceAccount": {"name": "lanyard-delegate", "role": "team"}}});
    scene.source_with(&scene.a, "vault", auth).await?;
    let operator = scene.run().await?;
    let refused = scene.a.reports::<SecretSource>("vault", "RefNotPermitted", EVENTUALLY).await?;
    assert!(
        message(&refused).contains("accepts tokens for audience vault"),
        "{}",
        message(&refused)
    );
    scene.finish(operator).await
}

#[tokio::test]
async fn an_app_role_reads_a_pinned_version_and_a_refresh_does_not_wait_for_the_poll() -> Result<()>
{
    let scene = Scene::shared("approle").await?;
    let (role_id, secret_id) = scene.vault.app_role("approle", &["approle"]).await?;
    scene.a.apply::<Secret>("role", json!({"stringData": {"secretId": secret_id}})).await?;
    let auth = json!({"appRole": {"roleId": role_id, "secretIdRef": {"name": "role"}}});
    scene.source_with(&scene.a, "vault", json!({"auth": auth})).await?;
    scene.a.merge::<SecretSource>("vault", json!({"spec": {"refreshInterval": "1h"}})).await?;
    scene.rotate(2).await?;
    let pinned = |version| json!({"from": [{"sourceRef": {"name": "vault"}, "path": "db", "version": version}]});
    scene.a.ask("pinned", pinned(1)).await?;
    scene.a.ask("db", json!({})).await?;
    let operator = scene.run().await?;
    scene.a.has_password("pinned", 1, EVENTUALLY).await?;
    scene.a.has_password("db", 2, EVENTUALLY).await?;

    let refresh = |value| json!({"metadata": {"annotations": {"lanyard.dev/refresh": value}}});
    scene.rotate(3).await?;
    scene.a.merge::<SyncedSecret>("db", refresh("now")).await?;
    scene.a.has_password("db", 3, EVENTUALLY).await?;
    scene.rotate(4).await?;
    scene.a.merge::<SecretSource>("vault", refresh("again")).await?;
    scene.a.has_password("db", 4, EVENTUALLY).await?;
    scene.a.still_has_password("pinned", 1).await?;

    scene.a.ask("pinned", pinned(9)).await?;
    scene.a.synced("pinned", "ItemNotFound", EVENTUALLY).await?;
    assert!(!operator.process.log().contains(&secret_id));
    scene.finish(operator).await
}
