//! The default token: where it comes from, and whom it serves.

use anyhow::Result;
use lanyard_api::lanyard::SecretSource;
use lanyard_sandbox::wait;
use serde_json::json;

use super::{Account, DB, login};
use crate::explain::blames;
use crate::fleet::{self, EVENTUALLY};
use crate::scene::Scene;

#[tokio::test]
async fn a_token_in_a_file_is_followed_with_no_restart() -> Result<()> {
    let (scene, account, scratch) =
        (Scene::shared("op-file").await?, Account::start()?, fleet::cli());
    let file = scratch.folder().write("token", "revoked\n")?;
    let flag = format!("--connect-token-file={}", file.display());
    let operator = account.run(&scene, &[&flag]).await?;
    scene.a.item("db", DB, json!({})).await?;
    scene.a.item_reports("db", "SourceDenied").await?;

    scratch.folder().write("token", format!("{}\n", account.token))?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    std::fs::remove_file(&file)?;
    scene.a.item_reports("db", "CredentialUnavailable").await?;
    account.put(&login("db", 2));
    scratch.folder().write("token", account.connect.token(&[&account.vault]))?;
    scene.a.has_password("db", 2, EVENTUALLY).await?;

    // A source of that name for another store is no reason to show the default token in use.
    scene
        .b
        .apply::<SecretSource>(
            "onepassword",
            json!({"spec": {"vault": {
                "address": scene.vault.address(), "auth": {"tokenSecretRef": {"name": "none"}},
            }}}),
        )
        .await?;
    scene.b.item("db", DB, json!({})).await?;
    scene.b.item_reports("db", "InvalidSpec").await?;
    blames(&scene.b, "onepassworditem/db", "SecretSource", "needs onePasswordConnect").await?;
    scene.finish(operator).await
}

#[tokio::test]
async fn with_no_watch_list_the_operator_demands_the_namespaces() -> Result<()> {
    let (scene, account) = (Scene::shared("op-all").await?, Account::start()?);
    let (name, namespace, cli) = (scene.name(), scene.instance.namespace(), fleet::cli());
    let mut run = cli.command(&["run", "--name", name, "--namespace", namespace]);
    run.args(["--admin-address=127.0.0.1:0", "--kubeconfig"]);
    run.arg(scene.hub.service_account_kubeconfig(namespace, name).await?);
    run.envs([
        ("OP_CONNECT_HOST", account.connect.address()),
        ("OP_CONNECT_TOKEN", &account.token),
        ("WATCH_NAMESPACE", ""),
    ]);
    let process = lanyard_sandbox::Process::spawn(run, cli.folder().path().join("log"))?;
    let ended = async || process.exit_status().ok_or_else(|| anyhow::anyhow!("it runs"));
    assert_eq!(wait::until("a refusal", EVENTUALLY, ended).await?.code(), Some(2));
    assert!(process.log().contains("--default-token-namespaces='*'"), "{}", process.log());

    let operator = account.run(&scene, &["--default-token-namespaces=*"]).await?;
    scene.a.item("db", DB, json!({})).await?;
    scene.a.has_password("db", 1, EVENTUALLY).await?;
    scene.finish(operator).await
}
