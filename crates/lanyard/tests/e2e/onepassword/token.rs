//! The default token: where it comes from, and whom it serves.

use anyhow::Result;
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::wait;
use serde_json::json;

use super::{Account, DB, login};
use crate::explain::blames;
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY};

#[tokio::test]
async fn a_token_in_a_file_is_followed_with_no_restart() -> Result<()> {
    let (fixture, account, scratch) =
        (Fixture::shared("op-file").await?, Account::start()?, fleet::cli());
    let file = scratch.folder().write("token", "revoked\n")?;
    let flag = format!("--connect-token-file={}", file.display());
    let operator = account.run(&fixture, &[&flag]).await?;
    fixture.a.item("db", DB, json!({})).await?;
    fixture.a.item_reports("db", "SourceDenied").await?;

    scratch.folder().write("token", format!("{}\n", account.token))?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    std::fs::remove_file(&file)?;
    fixture.a.item_reports("db", "CredentialUnavailable").await?;
    account.put(&login("db", 2));
    scratch.folder().write("token", account.connect.token(&[&account.vault]))?;
    fixture.a.has_password("db", 2, EVENTUALLY).await?;

    // A source of that name for another store is no reason to show the default token in use.
    fixture
        .b
        .apply::<SecretSource>(
            "onepassword",
            json!({"spec": {"vault": {
                "address": fixture.vault.address(), "auth": {"tokenSecretRef": {"name": "none"}},
            }}}),
        )
        .await?;
    fixture.b.item("db", DB, json!({})).await?;
    fixture.b.item_reports("db", "InvalidSpec").await?;
    blames(&fixture.b, "onepassworditem/db", "SecretSource", "needs onePasswordConnect").await?;
    fixture.finish(operator).await
}

#[tokio::test]
async fn with_no_watch_list_the_operator_demands_the_namespaces() -> Result<()> {
    let (fixture, account) = (Fixture::shared("op-all").await?, Account::start()?);
    let (name, namespace, cli) = (fixture.name(), fixture.instance.namespace(), fleet::cli());
    let mut run = cli.command(&["run", "--name", name, "--namespace", namespace]);
    run.args(["--admin-address=127.0.0.1:0", "--kubeconfig"]);
    run.arg(fixture.hub.service_account_kubeconfig(namespace, name).await?);
    run.envs([
        ("OP_CONNECT_HOST", account.connect.address()),
        ("OP_CONNECT_TOKEN", &account.token),
        ("WATCH_NAMESPACE", ""),
    ]);
    let process = lanyard_sandbox::Process::spawn(run, cli.folder().path().join("log"))?;
    let ended = async || process.exit_status().ok_or_else(|| anyhow::anyhow!("it runs"));
    assert_eq!(wait::until("a refusal", EVENTUALLY, ended).await?.code(), Some(2));
    assert!(process.log().contains("--default-token-namespaces='*'"), "{}", process.log());

    let operator = account.run(&fixture, &["--default-token-namespaces=*"]).await?;
    fixture.a.item("db", DB, json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    fixture.finish(operator).await
}
