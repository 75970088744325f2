//! Microsoft Entra ID, and who may reach the key vault.

use lanyard_runtime::Reason;
use lanyard_sandbox::Azure;
use lanyard_sandbox::azure::{Fault, Operation};
use lanyard_sandbox::tokens::{Claims, TestIssuer};
use lanyard_stores::{ErrorScope, ItemRef, Poll, PollCause};
use serde_json::json;

use super::rig::{Delegate, ISSUER, Rig, source};
use crate::cloud_suite::{AsBackend, value_of};
use crate::suite::{INTERVAL, Opened};

#[tokio::test]
async fn a_token_that_is_not_trusted_is_refused_with_its_claims() {
    let (mut source, stranger) = (source(json!({})), TestIssuer::new().unwrap());
    let db = source.put_value("db", b"1").await;
    let trusted = ISSUER.claims("team", "delegate", Azure::AUDIENCE);
    let cases = [
        (
            &*ISSUER,
            ISSUER.claims("other", "delegate", Azure::AUDIENCE),
            "for the subject (AADSTS700213)",
        ),
        (&*ISSUER, ISSUER.claims("team", "delegate", "vault"), "for the audience (AADSTS700212)"),
        (&*ISSUER, Claims { expires: 1, ..trusted.clone() }, "check the hub's clock"),
        (
            &stranger,
            stranger.claims("team", "delegate", Azure::AUDIENCE),
            "for the issuer (AADSTS700211)",
        ),
        (&stranger, trusted, "signature"),
    ];
    for (signer, claims, words) in cases {
        source.0.credential = signer.sign(&claims).unwrap();
        let error = Opened::new(&source).read(&db).await.unwrap_err();
        assert_eq!(
            (error.problem.reason, error.scope),
            (Reason::SourceDenied, ErrorScope::Credential)
        );
        let message = error.problem.to_string();
        for part in
            [words, claims.issuer.as_str(), claims.subject.as_str(), claims.audiences[0].as_str()]
        {
            assert!(message.contains(part), "{part}: {message}");
        }
        assert!(
            !message.contains("Trace ID") && !message.contains(&source.0.credential),
            "{message}"
        );
    }
    assert_eq!(source.0.azure.count(Operation::Read), 0);
}

#[tokio::test]
async fn a_login_that_is_refused_while_trust_spreads_is_tried_again_slowly() {
    let source = source(json!({}));
    let (db, mut opened, azure) =
        (source.put_value("db", b"1").await, Opened::new(&source), &source.0.azure);
    azure.fail_operation(Operation::Login, Fault::Denied);
    let error = opened.read(&db).await.unwrap_err();
    assert!(
        error.problem.cause().contains("AADSTS70021") && error.retry_after.is_some(),
        "{error:?}"
    );
    for _ in 0..3 {
        assert_eq!(opened.store.check().await.unwrap_err().problem, error.problem);
    }
    assert_eq!(azure.count(Operation::Login), 1);

    azure.heal();
    opened.store.begin_poll(Poll { interval: INTERVAL, cause: PollCause::Refresh }).await.unwrap();
    assert_eq!(value_of(&opened.read(&db).await.unwrap()), b"1");
}

#[tokio::test]
async fn one_login_serves_until_the_key_vault_rejects_its_token() {
    let source = source(json!({}));
    let (db, mut opened, azure) =
        (source.put_value("db", b"1").await, Opened::new(&source), &source.0.azure);
    for _ in 0..2 {
        opened.read(&db).await.unwrap();
    }
    azure.expire_tokens();
    opened.read(&db).await.unwrap();

    // No call asks for the challenge: the tenant and the scope are the spec's.
    let calls = Vec::from_iter(azure.calls().iter().map(|call| (call.operation, call.succeeded)));
    let (login, read) = ((Operation::Login, true), (Operation::Read, true));
    assert_eq!(calls, [login, read, read, (Operation::Read, false), login, read]);
}

#[tokio::test]
async fn each_cloud_is_asked_for_a_token_of_its_own_key_vaults() {
    for (suffix, cloud, is_right) in [
        ("vault.usgovcloudapi.net", "USGovernment", true),
        ("vault.azure.cn", "China", true),
        ("vault.azure.cn", "Public", false),
    ] {
        let source = AsBackend(Rig::<Delegate>::on(
            Azure::start_in(suffix).unwrap(),
            json!({"cloud": cloud}),
        ));
        let db = source.put_value("db", b"1").await;
        let error =
            Opened::new(&source).read(&db).await.err().map(|error| error.problem.to_string());
        assert_eq!(error.is_none(), is_right, "{cloud}: {error:?}");
        assert!(error.is_none_or(|message| message.contains("check cloud")));
    }
}

#[tokio::test]
async fn a_mistake_in_the_spec_is_named_by_its_field() {
    let unknown_client = json!({"serviceAccount": {"name": "delegate", "clientId": "unknown"}});
    for (changes, field) in [
        (json!({"tenantId": "other.example"}), "tenantId"),
        (json!({"auth": unknown_client}), "clientId"),
        (json!({"apiVersion": "1999-01-01"}), "apiVersion"),
    ] {
        let source = source(changes);
        let error = Opened::new(&source).read(&ItemRef::latest("db")).await.unwrap_err();
        assert!(error.problem.suggested_fix().unwrap().contains(field), "{error:?}");
    }
}

#[tokio::test]
async fn the_firewall_fails_the_source_and_a_missing_role_only_its_items() {
    let source = source(json!({}));
    let (db, mut opened, azure) =
        (source.put_value("db", b"1").await, Opened::new(&source), &source.0.azure);
    azure.fail_vault(Fault::Firewall);
    let error = opened.read(&db).await.unwrap_err();
    assert!(error.is_outage() && error.problem.cause().contains("firewall"), "{error:?}");
    assert_eq!(opened.store.check().await, Err(error));

    azure.fail_vault(Fault::Denied);
    let error = opened.read(&db).await.unwrap_err();
    assert!(error.problem.suggested_fix().unwrap().contains("Key Vault Secrets User"), "{error:?}");
    assert_eq!(opened.store.check().await, Ok(()));
}
