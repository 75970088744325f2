//! Specs that cannot be carried out, and Secrets that are somebody else's.

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::PostParams;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_sandbox::wait;
use serde_json::json;

use crate::fleet::{self, EVENTUALLY};
use crate::scene::{MARKER, Scene, all_clusters, message, password};

#[tokio::test]
async fn a_bad_spec_gets_a_clear_condition_and_keeps_the_last_good_data() -> Result<()> {
    let scene = Scene::shared("specs").await?;
    scene.put("big", json!({"a": MARKER.repeat(50_000), "b": MARKER.repeat(50_000)})).await?;
    scene.vault.put("secret", "specs-outside", &json!({"password": MARKER})).await?;
    let operator = scene.run().await?;
    scene.a.ask("db", json!({})).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;

    let from = |path: &str, keys| json!({"from": [{"sourceRef": {"name": "vault"}, "path": path, "keys": keys}]});
    let selector = json!({"matchExpressions": [{"key": "env", "operator": "Near"}]});
    scene.fleet.grant(&scene.a, all_clusters()).await?;
    let cases = [
        (from("../specs-outside", json!({})), "InvalidSpec", "'..' segment"),
        (from("%2e%2e/specs-outside", json!({})), "ItemNotFound", "no secret at this path"),
        (from("db", json!({"pasword": "p"})), "KeyNotFound", "the keys are [password]"),
        (from("db", json!({"password": "..a"})), "InvalidSpec", "cannot be a Secret's key"),
        (from("big", json!({})), "LimitExceeded", "1 MiB"),
        (json!({"target": {"name": "not..a.name"}}), "InvalidSpec", "cannot name a Secret"),
        (
            json!({"target": {"type": "kubernetes.io/service-account-token"}}),
            "InvalidSpec",
            "mints credentials",
        ),
        (json!({"target": {"type": "kubernetes.io/tls"}}), "InvalidData", "tls.crt"),
        (json!({"target": {"type": "example.com/other"}}), "SecretConflict", "cannot change"),
        (json!({"target": {"labels": {"lanyard.dev/cluster": "east"}}}), "InvalidSpec", "reserved"),
        (
            json!({"clusters": {"namespace": scene.fleet.namespace, "selector": selector}}),
            "InvalidSpec",
            "clusters.selector",
        ),
    ];
    for (spec, reason, hint) in cases {
        scene.a.ask("db", spec).await?;
        let failing = scene.a.synced("db", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{reason}: {}", message(&failing));
        scene.a.still_has_password("db", 1).await?;
    }

    // The commonest slips fail `kubectl apply --dry-run=server` already.
    for (spec, field) in [
        (json!({"target": {"name": "Not_A_Name"}}), "spec.target.name"),
        (from("db", json!({"password": "a b"})), "spec.from[0].keys.password"),
        (from("/apps/db", json!({})), "spec.from[0].path"),
    ] {
        let refusal = scene.a.ask("db", spec).await.unwrap_err().to_string();
        assert!(refusal.contains(field), "{refusal}");
    }

    scene.a.ask("nowhere", json!({"target": {"local": false}, "clusters": scene.prod()})).await?;
    scene.a.synced("nowhere", "NoClusterSelected", EVENTUALLY).await?;

    scene.a.ask("db", from("db", json!({"password": "DB_PASSWORD"}))).await?;
    scene.a.holds("db", &[("DB_PASSWORD", &password(1))], EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_foreign_secret_is_untouched_until_it_is_handed_over() -> Result<()> {
    let scene = Scene::shared("foreign").await?;
    let east = scene.join(fleet::east().await).await?;
    let theirs =
        json!({"metadata": {"labels": {"team": "theirs"}}, "stringData": {"theirs": "data"}});
    let mut before = Vec::new();
    for place in [&scene.a, &east] {
        before.push(place.apply::<Secret>("db", theirs.clone()).await?);
    }
    let operator = scene.run().await?;
    scene.fleet.grant(&scene.a, all_clusters()).await?;
    let spec = json!({"target": {"labels": {"app": "db"}}, "clusters": scene.prod()});
    scene.a.ask("db", spec.clone()).await?;
    scene.a.synced("db", "SecretConflict", EVENTUALLY).await?;
    scene
        .a
        .sees("db", EVENTUALLY, |it: &SyncedSecret| {
            let clusters = it.status.as_ref().and_then(|status| status.clusters.as_ref());
            clusters.is_some_and(|it| {
                it.failing.iter().any(|failing| failing.reason == "SecretConflict")
            })
        })
        .await?;
    scene.a.delete::<SyncedSecret>("db").await?;
    scene.forgets("db").await?;
    assert_eq!([scene.a.secret("db").await?, east.secret("db").await?], &before[..]);

    scene.a.ask("db", spec).await?;
    for place in [&scene.a, &east] {
        place
            .merge::<Secret>(
                "db",
                json!({"metadata": {"annotations": {"lanyard.dev/adopt": "true"}}}),
            )
            .await?;
        let is_told = |it: &SyncedSecret| {
            serde_json::to_string(&it.status).unwrap().contains("drop its keys [theirs]")
        };
        scene.a.sees("db", EVENTUALLY, is_told).await?;
        place.merge::<Secret>("db", json!({"data": {"theirs": null}})).await?;
        place.has_password("db", 1, EVENTUALLY).await?;
    }
    scene.a.ask("db", json!({"clusters": scene.prod()})).await?;
    scene.a.synced("db", "Synced", EVENTUALLY).await?;
    for place in [&scene.a, &east] {
        let secret = place.secret("db").await?;
        assert_eq!(secret.labels().keys().collect::<Vec<_>>(), ["lanyard.dev/instance", "team"]);
    }
    scene.finish(operator).await
}

#[tokio::test]
async fn a_source_that_cannot_be_used_says_why() -> Result<()> {
    let scene = Scene::shared("sources").await?;
    let token = json!({"tokenSecretRef": {"name": "vault-token"}});
    let login = |name, audience| json!({"serviceAccount": {"name": name, "role": "r", "audience": audience}});
    scene.a.apply::<Secret>("wrong", json!({"stringData": {"token": MARKER}})).await?;
    let cases = [
        (json!({"auth": {}}), "InvalidSpec", "exactly one"),
        (json!({"auth": token, "kvVersion": 3}), "InvalidSpec", "kvVersion"),
        (json!({"auth": token, "pathPrefix": "a/../b"}), "InvalidSpec", "pathPrefix"),
        (json!({"auth": token, "address": "vault:8200"}), "AddressNotAllowed", "http or https"),
        (
            json!({"auth": token, "address": scene.hub.server()}),
            "AddressNotAllowed",
            "--allowed-hosts",
        ),
        (
            json!({"auth": {"tokenSecretRef": {"name": "absent"}}}),
            "CredentialUnavailable",
            "no Secret",
        ),
        (
            json!({"auth": {"tokenSecretRef": {"name": "wrong", "key": "k"}}}),
            "CredentialUnavailable",
            "key k",
        ),
        (json!({"auth": {"tokenSecretRef": {"name": "wrong"}}}), "SourceDenied", "expired"),
        (json!({"auth": login("default", "vault")}), "RefNotPermitted", "--delegate-accounts"),
        (
            json!({"auth": login("lanyard-delegate", "other")}),
            "RefNotPermitted",
            "--token-audiences",
        ),
        (
            json!({"auth": login("lanyard-delegate", "vault")}),
            "CredentialUnavailable",
            "does not exist",
        ),
    ];
    let operator = scene
        .instance
        .run(&["--allowed-hosts", scene.vault.address().trim_start_matches("http://")])
        .await?;
    for (vault, reason, hint) in cases {
        scene.source_with(&scene.a, "tried", vault).await?;
        let failing = scene.a.reports::<SecretSource>("tried", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{reason}: {}", message(&failing));
    }
    scene.a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn a_denial_that_quotes_the_secret_is_reported_without_it() -> Result<()> {
    let scene = Scene::shared("quoted").await?;
    let policy = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: quoting}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: quoted-a}}
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: 'false', messageExpression: \"'too weak: ' + object.data.password\"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: quoting}
spec: {policyName: quoting, validationActions: [Deny]}";
    scene.hub.apply(policy).await?;
    let probe: Secret = serde_json::from_value(
        json!({"metadata": {"name": "probe"}, "data": {"password": "cHJvYmU="}}),
    )?;
    wait::until("the policy to quote a value", EVENTUALLY, async || {
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        let outcome = scene.a.api().create(&dry_run, &probe).await;
        ensure!(outcome.is_err_and(|error| error.to_string().contains("too weak: cHJvYmU=")));
        Ok(())
    })
    .await?;

    let operator = scene.run().await?;
    scene.a.ask("db", json!({})).await?;
    let failing = scene.a.synced("db", "ApiError", EVENTUALLY).await?;
    assert!(message(&failing).ends_with("too weak: [redacted]"), "{}", message(&failing));
    scene.finish(operator).await
}

#[tokio::test]
async fn an_https_source_is_reached_only_under_its_own_ca() -> Result<()> {
    let scene = Scene::shared("tls").await?;
    let operator = scene.run().await?;
    // The hub is the sandbox's TLS server. An answer from it shows that the handshake succeeded.
    let (own, other) = (scene.hub.ca_pem(), fleet::east().await.ca_pem());
    let cases = [
        (json!(own), "SourceUnavailable", "is not what Vault sends"),
        (json!(ByteString(own.into())), "SourceUnavailable", "is not what Vault sends"),
        (json!(other), "SourceUnavailable", "invalid peer certificate"),
        (json!(null), "SourceUnavailable", "cannot be reached"),
        (json!("not a certificate"), "InvalidSpec", "caBundle"),
    ];
    for (ca, reason, hint) in cases {
        let auth = json!({"tokenSecretRef": {"name": "vault-token"}});
        let vault = json!({"address": scene.hub.server(), "caBundle": ca, "auth": auth});
        scene.source_with(&scene.a, "vault", vault).await?;
        let failing = scene.a.reports::<SecretSource>("vault", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{hint}: {}", message(&failing));
    }
    scene.finish(operator).await
}
