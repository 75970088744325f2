//! The life of a token, from the login to the revocation.

use std::time::Duration;

use futures::future::join_all;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use lanyard_sandbox::{Method, wait};
use lanyard_stores::{ErrorScope, PollCause, certificate_in};
use secrecy::ExposeSecret;
use serde_json::json;

use super::rig::{Rig, assert_says};

const EVENTUALLY: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_denied_path_spends_no_secret_id_and_closing_revokes_the_token() {
    let rig = Rig::start().await;
    let settings = [
        json!({"secret_id_num_uses": 1}),
        json!({"secret_id_num_uses": 1, "token_no_default_policy": true}),
        json!({"secret_id_num_uses": 1, "token_num_uses": 8}),
    ];
    for (index, settings) in settings.into_iter().enumerate() {
        let (vault, secret_id) = rig.app_role(&format!("role-{index}"), settings).await;
        let (source, others) = (rig.source(vault, &secret_id), rig.live_tokens().await);
        for path in ["other/a", "other/b", "other/c"] {
            assert_says(&source.failure(path).await, &["the token is valid"]);
        }
        source.store.check().await.unwrap();
        source.read("team/db").await.unwrap();
        assert_eq!(rig.requests("/login"), index + 1);

        source.store.close().await;
        // Without the default policy a token may not revoke itself.
        assert_eq!(rig.live_tokens().await, others + usize::from(index == 1), "{index}");
    }
}

#[tokio::test]
async fn a_stored_token_outlives_its_period_with_no_poll_and_the_store_too() {
    let rig = Rig::start().await;
    let periodic = |period| json!({"policies": ["team"], "period": period});
    let source = rig.source(json!({}), &rig.token(periodic("6s")).await);
    source.read("team/db").await.unwrap();

    let neglected = rig.token(periodic("7s")).await;
    let lapsed = wait::until("a token that nobody renews to lapse", EVENTUALLY, async || {
        let lookup = rig.vault.request_as(&neglected, Method::GET, "auth/token/lookup-self", None);
        lookup.await.err().map(drop).ok_or_else(|| std::io::Error::other("it is valid").into())
    });
    tokio::select! { () = source.keep_up() => {}, lapsed = lapsed => lapsed.unwrap() }
    source.read("team/db").await.unwrap();
    source.store.close().await;
    assert_eq!(rig.requests("revoke"), 0);

    source.set_credential(&neglected);
    assert_says(&source.failure("team/db").await, &["has expired"]);
}

#[tokio::test]
async fn a_renewal_finds_that_the_app_role_is_deleted() {
    let rig = Rig::start().await;
    // Renewals come at half of the lifetime, so a short one brings the first forward.
    let (vault, secret_id) = rig.app_role("team", json!({"token_ttl": "8s"})).await;
    let source = rig.source(vault, &secret_id);
    source.read("team/db").await.unwrap();
    rig.vault.request(Method::DELETE, "auth/approle/role/team", None).await.unwrap();

    tokio::time::sleep_until(source.store.upkeep().await.unwrap()).await;
    assert_eq!(source.store.upkeep().await, None);
    assert_eq!((rig.requests("revoke-self"), rig.live_tokens().await), (1, 0));
    assert_says(&source.failure("team/db").await, &["SourceDenied", "refuses the role ID"]);
}

#[tokio::test]
async fn wrong_secret_ids_lock_no_role_and_a_lockout_by_others_is_named() {
    let rig = Rig::start().await;
    let (vault, secret_id) = rig.app_role("team", json!({})).await;
    let log_in = async |secret_id: &str| {
        let login = json!({"role_id": vault["auth"]["appRole"]["roleId"], "secret_id": secret_id});
        rig.vault.request_as("", Method::POST, "auth/approle/login", Some(login)).await
    };
    // Each round stands for an edit of six specs, and a refresh of each.
    for _ in 0..3 {
        let sources = Vec::from_iter((0..6).map(|_| rig.source(vault.clone(), "mistyped")));
        let polls = sources.iter().map(|source| source.poll(PollCause::Refresh, "team/db"));
        for error in join_all(polls).await.into_iter().map(Result::unwrap_err) {
            assert_eq!(error.scope, ErrorScope::Credential);
            assert_says(&error.problem.to_string(), &["new secret ID", "would lock the role out"]);
        }
    }
    assert_eq!(rig.requests("/login"), 2);
    rig.source(vault.clone(), &secret_id).read("team/db").await.unwrap();

    for number in 0..8 {
        rig.source(vault.clone(), &format!("expired-{number}")).read("team/db").await.unwrap_err();
    }
    log_in(&secret_id).await.unwrap();

    let (vault, secret_id) = rig.app_role("locked", json!({})).await;
    let login = json!({"role_id": vault["auth"]["appRole"]["roleId"], "secret_id": "another's"});
    for _ in 0..5 {
        let path = "auth/approle/login";
        rig.vault.request_as("", Method::POST, path, Some(login.clone())).await.unwrap_err();
    }
    let message = rig.source(vault, &secret_id).failure("team/db").await;
    assert_says(&message, &["SourceDenied", "has locked the role out"]);
}

#[tokio::test]
async fn a_certificate_logs_in_is_renewed_rotates_and_serves_no_other_source() {
    let rig = Rig::start().await;
    let tls = rig.vault.tls();
    rig.vault.cert_role("team", "team.example", &["team"]).await.unwrap();
    rig.post("auth/cert/certs/team", json!({"token_ttl": "8s"})).await;
    let certificate = |name| {
        let (certificate, key) = tls.client(name).unwrap();
        let data = [("tls.crt", certificate), ("tls.key", key)]
            .map(|(name, pem)| (name.to_owned(), ByteString(pem.into())));
        let secret = Secret { data: Some(data.into()), ..Secret::default() };
        certificate_in(&secret).unwrap().expose_secret().to_owned()
    };
    let auth = json!({"cert": {"role": "team", "secretRef": {"name": "tls"}}});
    let vault = json!({"address": tls.address(), "caBundle": tls.ca_pem(), "auth": auth});
    let accessors = async || {
        let listed = rig.vault.request(Method::GET, "auth/token/accessors?list=true", None).await;
        listed.unwrap()["data"]["keys"].clone()
    };

    let source = rig.source(vault.clone(), &certificate("team.example"));
    source.read("team/db").await.unwrap();
    let (first, renewal) = (accessors().await, source.store.upkeep().await.unwrap());
    tokio::time::sleep_until(renewal).await;
    let next = source.store.upkeep().await.unwrap();
    assert!(next >= renewal + Duration::from_secs(3), "the renewal has failed");
    assert_eq!(accessors().await, first);

    source.set_credential(&certificate("team.example"));
    source.read("team/db").await.unwrap();
    assert!(accessors().await != first && rig.live_tokens().await == 1);

    // Either would succeed on the first source's open connection.
    let stranger = rig.source(vault.clone(), &certificate("stranger.example"));
    assert_says(&stranger.failure("team/db").await, &["SourceDenied", "trusts the certificate"]);
    let bare = json!({"address": tls.address(), "caBundle": tls.ca_pem()});
    let error = rig.source(bare, rig.vault.root_token()).read("team/db").await.unwrap_err();
    assert!(error.is_outage(), "{error:?}");

    let refusal = rig.open(json!({"auth": auth}), "").err().unwrap();
    assert_says(&refusal.to_string(), &["address is not https"]);
}
