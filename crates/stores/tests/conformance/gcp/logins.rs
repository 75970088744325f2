//! Federation, impersonation and keys.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_net::Guard;
use lanyard_runtime::{Problem, Reason};
use lanyard_sandbox::google::{Fault, Google, Operation, Role};
use lanyard_sandbox::tokens::{TestIssuer, Trust, subject};
use lanyard_stores::{CredentialRef, CredentialResolver, Http, Poll};
use secrecy::SecretString;
use serde_json::json;
use tokio::time;

use super::rig::{DELEGATE, Federation, Login, Rig, StoredKey, assert_says, db};
use crate::cloud_suite::{AsBackend, Cloud};
use crate::suite::{INTERVAL, Opened};

/// Moves only the store's clock.
async fn pass(seconds: u64) {
    time::pause();
    time::advance(Duration::from_secs(seconds)).await;
    time::resume();
}

#[tokio::test]
async fn a_federated_token_is_renewed_before_it_ends_with_the_delegates() {
    let rig = Rig::<Federation>::with_db().await;
    let mut opened = Opened::new(&rig);
    for (seconds, logins) in [(0, 1), (200, 1), (220, 2)] {
        pass(seconds).await;
        assert_eq!(db(&mut opened).await.unwrap(), b"1");
        assert_eq!(rig.0.google.count(Operation::ExchangeToken), logins);
    }

    rig.0.google.expire_tokens();
    assert_eq!(db(&mut opened).await.unwrap(), b"1");
    assert_eq!(rig.0.google.count(Operation::ExchangeToken), 3);
}

#[tokio::test]
async fn a_refused_token_says_what_google_compared() {
    let (mut rig, hub) = (Rig::<Federation>::with_db().await, TestIssuer::new().unwrap());
    let long = "d".repeat(127);
    for account in [DELEGATE, long.as_str()] {
        rig.0.google.federate(hub.issuer(), "team", account);
    }
    for (namespace, account, audience, words) in [
        ("other", DELEGATE, Google::PROVIDER, "attribute condition"),
        ("team", DELEGATE, "sts.googleapis.com", "allowed audiences"),
        ("team", long.as_str(), Google::PROVIDER, "127 bytes"),
    ] {
        rig.0.identity.credential = hub.token(namespace, account, audience).unwrap();
        let refusal = db(&mut Opened::new(&rig)).await.unwrap_err();
        let (issuer, subject) = (hub.issuer().url(), subject(namespace, account));
        let claims = format!("issuer {issuer}, subject {subject} and audience {audience}");
        assert_says(&refusal, Reason::SourceDenied, &[words, claims.as_str()]);
    }
    assert_eq!(rig.0.google.count(Operation::AccessSecretVersion), 0);
}

#[tokio::test]
async fn a_refused_login_is_tried_again_slowly_and_passes_once_it_is_trusted() {
    let (mut rig, hub) = (Rig::<Federation>::with_db().await, TestIssuer::new().unwrap());
    // On GKE, the form's audience is not the token's.
    let (pool, cluster) =
        ("shop.svc.id.goog", "https://container.test/v1/projects/shop/clusters/hub");
    let provider = format!("identitynamespace:{pool}:{cluster}");
    rig.0.configure(|gcp| gcp["auth"]["serviceAccount"]["stsAudience"] = provider.as_str().into());
    rig.0.identity.credential = hub.token("team", DELEGATE, pool).unwrap();
    let mut opened = Opened::new(&rig);
    let error = opened.store.begin_poll(Poll::scheduled(INTERVAL)).await.unwrap_err();
    assert_says(&error.problem, Reason::SourceDenied, &["invalid_target", "stsAudience"]);
    assert!(error.retry_after.is_some_and(|wait| wait >= Duration::from_secs(1)), "{error:?}");

    rig.0.google.trust(&provider, Trust::new(hub.issuer(), "team", DELEGATE, pool));
    pass(60).await;
    assert_eq!(db(&mut opened).await.unwrap(), b"1");
}

async fn only_the_impersonated_account_reads<L: Login>() {
    let (mut rig, reader) = (Rig::<L>::with_db().await, Google::service_account("reader"));
    let address = rig.0.google.address().to_owned();
    rig.0.configure(|gcp| {
        gcp["auth"]["impersonate"] = reader.as_str().into();
        gcp["iamCredentialsEndpoint"] = address.into();
    });
    let google = &rig.0.google;
    let refusal = db(&mut Opened::new(&rig)).await.unwrap_err();
    assert_says(
        &refusal,
        Reason::SourceDenied,
        &[reader.as_str(), "iam.serviceAccounts.getAccessToken"],
    );

    // The login's own right to read does not count.
    google.grant(&rig.0.identity.principal, Role::TokenCreator, &reader);
    let refusal = db(&mut Opened::new(&rig)).await.unwrap_err();
    let fix = format!("grant {reader} roles/secretmanager.secretAccessor");
    assert_says(&refusal, Reason::SourceDenied, &[fix.as_str()]);

    google.grant(&reader, Role::Accessor, "team-");
    assert_eq!(db(&mut Opened::new(&rig)).await.unwrap(), b"1");

    google.fail_operation(Operation::GenerateAccessToken, Fault::ServiceDisabled);
    let refusal = db(&mut Opened::new(&rig)).await.unwrap_err();
    assert_says(&refusal, Reason::SourceDenied, &["enable iamcredentials.googleapis.com"]);
}

#[tokio::test]
async fn a_delegate_and_a_key_can_each_impersonate() {
    only_the_impersonated_account_reads::<Federation>().await;
    only_the_impersonated_account_reads::<StoredKey>().await;
}

#[tokio::test]
async fn a_key_of_a_sovereign_universe_signs_its_own_token_and_serves_no_other() {
    let mut rig = Rig::<StoredKey>::with_db().await;
    let credential = &mut rig.0.identity.credential;
    *credential = credential.replace("googleapis.com", "apis.test");
    let refusal = db(&mut Opened::new(&rig)).await.unwrap_err();
    assert_says(&refusal, Reason::CredentialUnavailable, &["universeDomain"]);

    rig.0.configure(|gcp| gcp["universeDomain"] = json!("apis.test"));
    let mut opened = Opened::new(&rig);
    assert_eq!(db(&mut opened).await.unwrap(), b"1");
    assert_eq!(rig.0.google.count(Operation::GrantJwt), 0);

    rig.0.google.delete_keys(&rig.0.identity.principal);
    assert_says(&db(&mut opened).await.unwrap_err(), Reason::SourceDenied, &["UNAUTHENTICATED"]);
}

struct Fixed(String);

impl CredentialResolver for Fixed {
    fn resolve(&self, _: &CredentialRef) -> BoxFuture<'_, Result<SecretString, Problem>> {
        async { Ok(self.0.as_str().into()) }.boxed()
    }
}

/// The guard lists one of the stand-in's two ports, and the key names the other.
#[tokio::test]
async fn a_keys_token_uri_passes_the_guard() {
    let AsBackend(mut rig) = Rig::<StoredKey>::with_db().await;
    let address = rig.google.regional_address().to_owned();
    let guard = Guard::new(vec![address.trim_start_matches("https://").parse().unwrap()]);
    rig.configure(|gcp| gcp["endpoint"] = address.into());
    lanyard_net::install_tls_provider();
    let (http, resolver) = (Http::default().with_guard(guard), Arc::new(Fixed(rig.credential())));
    let store = lanyard_stores::open(rig.config(), http, resolver).unwrap();

    let error = store.begin_poll(Poll::scheduled(INTERVAL)).await.unwrap_err();
    assert_says(&error.problem, Reason::AddressNotAllowed, &["token_uri", "--allowed-hosts"]);
    assert!(rig.google.calls().is_empty());
}
