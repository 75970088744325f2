//! A vault for each team.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::Exit;
use lanyard_sandbox::connect::Fault;
use serde_json::{Value, json};

use super::{Account, DB, login};
use crate::fixture::{Fixture, message};
use crate::fleet::EVENTUALLY;
use crate::test_namespace::TestNamespace;

/// Gives `ns` the SecretSource `onepassword`, with more of `spec.onePasswordConnect`.
pub async fn own_source(
    ns: &TestNamespace<'_>,
    account: &Account,
    token: &str,
    mut connect: Value,
) -> Result<()> {
    ns.apply::<Secret>("connect", json!({"stringData": {"token": token}})).await?;
    connect["address"] = account.connect.address().into();
    connect["tokenSecretRef"] = json!({"name": "connect"});
    let spec = json!({"spec": {"refreshInterval": "1s", "onePasswordConnect": connect}});
    ns.apply::<SecretSource>("onepassword", spec).await.map(drop)
}

#[tokio::test]
async fn a_namespaces_own_source_serves_it_and_never_falls_back() -> Result<()> {
    let (fixture, default, own) =
        (Fixture::shared("op-teams").await?, Account::start()?, Account::start()?);
    own.put(&login("db", 20));
    let other = own.connect.vault("Other");
    own.connect.put(&other, &login("db", 30));
    own_source(
        &fixture.b,
        &own,
        &own.connect.token(&[&own.vault, &other]),
        json!({"vaults": ["team"]}),
    )
    .await?;
    for ns in [&fixture.a, &fixture.b] {
        ns.item("db", DB, json!({})).await?;
    }
    fixture.b.item("named", "vaults/Other/items/db", json!({})).await?;
    fixture.b.item("by-id", &format!("vaults/{other}/items/db"), json!({})).await?;
    let operator = default.run(&fixture, &[]).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.b.has_password("db", 20, EVENTUALLY).await?;
    fixture.b.item_reports("named", "ItemNotFound").await?;
    fixture.b.item_reports("by-id", "ItemNotFound").await?;

    // What one token fetched is not served to the next.
    let cases = [
        (own.connect.token(&[&other]), "ItemNotFound"),
        ("wrong".into(), "SourceDenied"),
        ("ops_abc".into(), "CredentialUnavailable"),
    ];
    for (token, reason) in cases {
        own_source(&fixture.b, &own, &token, json!({"vaults": ["team"]})).await?;
        fixture.b.item_reports("db", reason).await?;
    }
    let token = json!({"auth": {"tokenSecretRef": {"name": "connect"}}});
    fixture.source_with(&fixture.b, "onepassword", token).await?;
    fixture.b.item_reports("db", "InvalidSpec").await?;
    fixture.b.still_has_password("db", 20).await?;

    own.connect.fail("", Fault::Hang);
    own_source(&fixture.b, &own, &own.token, json!({})).await?;
    default.put(&login("db", 2));
    fixture.a.has_password("db", 2, EVENTUALLY).await?;
    assert!(
        message(&fixture.b.item_reports("db", "SourceUnavailable").await?)
            .contains("did not answer")
    );
    fixture.b.still_has_password("db", 20).await?;
    own.connect.heal();
    fixture.b.item_reports("db", "Synced").await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn the_default_token_serves_only_its_namespaces_and_no_peers() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-default").await?, Account::start()?);
    let label = ["label", "namespace", &fixture.a.namespace];
    Exit::of(fixture.hub.kubectl([&label[..], &["liqo.io/tenant-namespace=true"]].concat()))
        .await?
        .success()?;
    for ns in [&fixture.a, &fixture.b] {
        ns.item("db", DB, json!({})).await?;
    }
    let operator = fixture.run().await?;
    fixture.b.item_reports("db", "SourceNotFound").await?;
    fixture.finish(operator).await?;

    let operator =
        account.run(&fixture, &["--default-token-namespaces", &fixture.a.namespace]).await?;
    assert!(message(&fixture.a.item_reports("db", "RefNotPermitted").await?).contains("peer"));
    assert!(
        message(&fixture.b.item_reports("db", "RefNotPermitted").await?)
            .contains("--default-token-namespaces")
    );
    assert_eq!(account.connect.requests(), [""; 0]);

    Exit::of(fixture.hub.kubectl([&label[..], &["liqo.io/tenant-namespace-"]].concat()))
        .await?
        .success()?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    assert_eq!(fixture.b.data("db").await?, None);
    fixture.finish(operator).await
}

#[tokio::test]
async fn two_instances_serve_their_own_namespaces_with_their_own_tokens() -> Result<()> {
    let (one, two, account) =
        (Fixture::shared("op-one").await?, Fixture::shared("op-two").await?, Account::start()?);
    let other = account.connect.vault("Other");
    account.connect.put(&other, &login("db", 2));
    for fixture in [&one, &two] {
        fixture.a.item("team", DB, json!({})).await?;
        fixture.a.item("other", "vaults/Other/items/db", json!({})).await?;
    }
    let first = account.run(&one, &[]).await?;
    let second = account
        .run_with(&two, &[], &[("OP_CONNECT_TOKEN", &account.connect.token(&[&other]))])
        .await?;
    one.a.has_password("team", 1, EVENTUALLY).await?;
    two.a.has_password("other", 2, EVENTUALLY).await?;
    one.a.item_reports("other", "ItemNotFound").await?;
    two.a.item_reports("team", "ItemNotFound").await?;
    one.finish(first).await?;
    two.finish(second).await
}
