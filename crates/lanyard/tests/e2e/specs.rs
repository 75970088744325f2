//! Specs that cannot be carried out, and Secrets that are somebody else's.

use anyhow::{Result, ensure};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::PostParams;
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_sandbox::wait;
use serde_json::json;

use crate::fixture::{Fixture, MARKER, all_clusters, message, password};
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn a_bad_spec_gets_a_clear_condition_and_keeps_the_last_good_data() -> Result<()> {
    let fixture = Fixture::shared("specs").await?;
    fixture.put("big", json!({"a": MARKER.repeat(50_000), "b": MARKER.repeat(50_000)})).await?;
    fixture.vault.put("secret", "specs-outside", &json!({"password": MARKER})).await?;
    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;

    let from = |path: &str, keys| json!({"from": [{"sourceRef": {"name": "vault"}, "path": path, "keys": keys}]});
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    let cases = [
        (from("%2e%2e/specs-outside", json!({})), "ItemNotFound", "no secret at this path"),
        (from("db", json!({"pasword": "p"})), "KeyNotFound", "the keys are [password]"),
        (from("big", json!({})), "LimitExceeded", "1 MiB"),
        (json!({"target": {"type": "kubernetes.io/tls"}}), "InvalidData", "tls.crt"),
        (json!({"target": {"type": "example.com/other"}}), "SecretConflict", "cannot change"),
        (json!({"target": {"labels": {"lanyard.dev/cluster": "east"}}}), "InvalidSpec", "reserved"),
    ];
    for (spec, reason, hint) in cases {
        fixture.a.ask("db", spec).await?;
        let failing = fixture.a.synced("db", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{reason}: {}", message(&failing));
        fixture.a.still_has_password("db", 1).await?;
    }

    fixture
        .a
        .ask("nowhere", json!({"target": {"local": false}, "clusters": fixture.prod()}))
        .await?;
    fixture.a.synced("nowhere", "NoClusterSelected", EVENTUALLY).await?;

    fixture.a.ask("db", from("db", json!({"password": "DB_PASSWORD"}))).await?;
    fixture.a.holds("db", &[("DB_PASSWORD", &password(1))], EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_foreign_secret_is_untouched_until_it_is_handed_over() -> Result<()> {
    let fixture = Fixture::shared("foreign").await?;
    let east = fixture.join(fleet::east().await).await?;
    let theirs =
        json!({"metadata": {"labels": {"team": "theirs"}}, "stringData": {"theirs": "data"}});
    let mut before = Vec::new();
    for ns in [&fixture.a, &east] {
        before.push(ns.apply::<Secret>("db", theirs.clone()).await?);
    }
    let operator = fixture.run().await?;
    fixture.fleet.grant(&fixture.a, all_clusters()).await?;
    let spec = json!({"target": {"labels": {"app": "db"}}, "clusters": fixture.prod()});
    fixture.a.ask("db", spec.clone()).await?;
    fixture.a.synced("db", "SecretConflict", EVENTUALLY).await?;
    fixture
        .a
        .sees("db", EVENTUALLY, |synced: &SyncedSecret| {
            let clusters = synced.status.as_ref().and_then(|status| status.clusters.as_ref());
            clusters.is_some_and(|clusters| {
                clusters.failing.iter().any(|failing| failing.reason == "SecretConflict")
            })
        })
        .await?;
    fixture.a.delete::<SyncedSecret>("db").await?;
    fixture.forgets("db").await?;
    assert_eq!([fixture.a.secret("db").await?, east.secret("db").await?], &before[..]);

    fixture.a.ask("db", spec).await?;
    for ns in [&fixture.a, &east] {
        ns.merge::<Secret>(
            "db",
            json!({"metadata": {"annotations": {"lanyard.dev/adopt": "true"}}}),
        )
        .await?;
        let is_told = |synced: &SyncedSecret| {
            serde_json::to_string(&synced.status).unwrap().contains("drop its keys [theirs]")
        };
        fixture.a.sees("db", EVENTUALLY, is_told).await?;
        ns.merge::<Secret>("db", json!({"data": {"theirs": null}})).await?;
        ns.has_password("db", 1, EVENTUALLY).await?;
    }
    fixture.a.ask("db", json!({"clusters": fixture.prod()})).await?;
    fixture.a.synced("db", "Synced", EVENTUALLY).await?;
    for ns in [&fixture.a, &east] {
        let secret = ns.secret("db").await?;
        assert_eq!(secret.labels().keys().collect::<Vec<_>>(), ["lanyard.dev/instance", "team"]);
    }
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_source_that_cannot_be_used_says_why() -> Result<()> {
    let fixture = Fixture::shared("sources").await?;
    let token = json!({"tokenSecretRef": {"name": "vault-token"}});
    let login = |name, audience| json!({"serviceAccount": {"name": name, "role": "r", "audience": audience}});
    fixture.a.apply::<Secret>("wrong", json!({"stringData": {"token": MARKER}})).await?;
    let cases = [
        (json!({"auth": {}}), "InvalidSpec", "exactly one"),
        (json!({"auth": token, "kvVersion": 3}), "InvalidSpec", "kvVersion"),
        (json!({"auth": token, "pathPrefix": "a/../b"}), "InvalidSpec", "pathPrefix"),
        (json!({"auth": token, "address": "vault:8200"}), "AddressNotAllowed", "http or https"),
        (
            json!({"auth": token, "address": fixture.hub.server()}),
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
    let operator = fixture
        .instance
        .run(&["--allowed-hosts", fixture.vault.address().trim_start_matches("http://")])
        .await?;
    for (vault, reason, hint) in cases {
        fixture.source_with(&fixture.a, "tried", vault).await?;
        let failing = fixture.a.reports::<SecretSource>("tried", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{reason}: {}", message(&failing));
    }
    fixture.a.reports::<SecretSource>("vault", "Available", EVENTUALLY).await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn a_denial_that_quotes_the_secret_is_reported_without_it() -> Result<()> {
    let fixture = Fixture::shared("quoted").await?;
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
    fixture.hub.apply(policy).await?;
    let probe: Secret = serde_json::from_value(
        json!({"metadata": {"name": "probe"}, "data": {"password": "cHJvYmU="}}),
    )?;
    wait::until("the policy to quote a value", EVENTUALLY, async || {
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        let outcome = fixture.a.api().create(&dry_run, &probe).await;
        ensure!(outcome.is_err_and(|error| error.to_string().contains("too weak: cHJvYmU=")));
        Ok(())
    })
    .await?;

    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    let failing = fixture.a.synced("db", "ApiError", EVENTUALLY).await?;
    assert!(message(&failing).ends_with("too weak: [redacted]"), "{}", message(&failing));
    fixture.finish(operator).await
}

#[tokio::test]
async fn an_https_source_is_reached_only_under_its_own_ca() -> Result<()> {
    let fixture = Fixture::shared("tls").await?;
    let operator = fixture.run().await?;
    // The hub is the sandbox's TLS server. An answer from it shows that the handshake succeeded.
    let (own, other) = (fixture.hub.ca_pem(), fleet::east().await.ca_pem());
    let cases = [
        (json!(own), "SourceUnavailable", "is not what Vault sends"),
        (json!(ByteString(own.into())), "SourceUnavailable", "is not what Vault sends"),
        (json!(other), "SourceUnavailable", "not signed by a trusted CA"),
        (json!(null), "SourceUnavailable", "not signed by a trusted CA"),
        (json!("not a certificate"), "InvalidSpec", "caBundle"),
    ];
    for (ca, reason, hint) in cases {
        let auth = json!({"tokenSecretRef": {"name": "vault-token"}});
        let vault = json!({"address": fixture.hub.server(), "caBundle": ca, "auth": auth});
        fixture.source_with(&fixture.a, "vault", vault).await?;
        let failing = fixture.a.reports::<SecretSource>("vault", reason, EVENTUALLY).await?;
        assert!(message(&failing).contains(hint), "{hint}: {}", message(&failing));
    }
    fixture.finish(operator).await
}
