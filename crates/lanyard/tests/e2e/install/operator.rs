//! What `lanyard run` takes from the installed instance, and what it says of itself.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::RoleBinding;
use lanyard_sandbox::{Cli, Exit, Process, wait};
use serde_json::{Value, json};

use super::{assert_refused, lanyard};
use crate::explain::{blames, whole};
use crate::fixture::Fixture;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

/// `lanyard run` on the instance's own account, with no scope flags but `flags`.
async fn bare_run(
    fixture: &Fixture<'_>,
    cli: &Cli,
    flags: &[&str],
) -> Result<std::process::Command> {
    let (name, namespace) = (fixture.name(), fixture.instance.namespace());
    let mut command = cli.command(&["run", "--name", name, "--namespace", namespace]);
    command.args(flags).args(["--admin-address=127.0.0.1:0", "--kubeconfig"]);
    command.arg(fixture.hub.service_account_kubeconfig(namespace, name).await?);
    Ok(command)
}

async fn owner_of(ns: &TestNamespace<'_>) -> Result<String> {
    let annotations = ns.secret("db").await?.metadata.annotations.unwrap_or_default();
    Ok(annotations["lanyard.dev/owner"].clone())
}

#[tokio::test]
async fn it_takes_the_installed_scope_and_publishes_the_one_in_use() -> Result<()> {
    let flags = ["--hub-id=blue", "--rbac-scope=cluster"];
    let fixture = Fixture::new("bare", fleet::hub().await, fleet::vault().await, &flags).await?;
    let (cli, extra) = (fleet::cli(), TestNamespace::new(fixture.hub, "bare-extra"));
    create_namespaces(fixture.hub, &["bare-extra"]).await?;
    fixture.source(&extra).await?;
    for ns in [&fixture.a, &extra] {
        ns.ask("db", json!({})).await?;
    }
    let log = |name| cli.folder().path().join(name);

    let operator = Process::spawn(bare_run(&fixture, &cli, &[]).await?, log("first.log"))?;
    fixture.rotate_and_settle(2).await?;
    assert!(owner_of(&fixture.a).await?.starts_with("blue/bare/"));
    assert_eq!(extra.data("db").await?, None);
    operator.terminate().await?;

    let mut edited = bare_run(&fixture, &cli, &[]).await?;
    edited.env("WATCH_NAMESPACE", "bare-a,bare-extra");
    let operator = Process::spawn(edited, log("second.log"))?;
    extra.synced("db", "Synced", EVENTUALLY).await?;
    whole(&extra, "syncedsecret/db").await?;
    let map: Value =
        serde_json::from_str(&cli.run_on(fixture.hub, &["map", "-ojson"]).await?.success()?)?;
    let reaches =
        map["reaches"].as_array().unwrap().iter().filter(|reach| reach["team"] == "bare-extra");
    assert_eq!(Vec::from_iter(reaches.map(|reach| &reach["state"])), ["inUse"]);
    let report: Value =
        serde_json::from_str(&lanyard(fixture.hub, "doctor", "bare", "-o json").await?.stdout)?;
    assert_eq!(report["instances"][0]["watchNamespaces"], json!(["bare-a", "bare-extra"]));
    assert_eq!(report["instances"][0]["scopeFrom"], "operator");

    operator.terminate().await?;
    blames(
        &extra,
        "syncedsecret/db",
        "Operator",
        "no instance runs secrets for namespace bare-extra",
    )
    .await
    .map(drop)
}

#[tokio::test]
async fn a_restored_hub_id_wins_over_this_clusters_and_another_is_refused() -> Result<()> {
    let (fixture, cli) = (Fixture::shared("rebuilt").await?, fleet::cli());
    fixture
        .own()
        .apply::<Secret>("lanyard-hub-id", json!({"stringData": {"id": "old-hub"}}))
        .await?;
    let operator = fixture.run().await?;
    fixture.a.ask("db", json!({})).await?;
    fixture.a.has_password("db", 1, EVENTUALLY).await?;
    assert!(owner_of(&fixture.a).await?.starts_with("old-hub/rebuilt/"));
    fixture.finish(operator).await?;

    let refused = Exit::of(bare_run(&fixture, &cli, &["--hub-id=new-hub"]).await?).await?;
    assert_refused(&refused, 1, "has the hub ID old-hub");
    let absent = ["run", "--name=never-installed", "--admin-address=127.0.0.1:0"];
    assert_refused(&cli.run_on(fixture.hub, &absent).await?, 1, "is not installed");
    Ok(())
}

#[tokio::test]
async fn it_is_unready_until_the_hub_has_answered() -> Result<()> {
    let flags = ["--hub-id=blue"];
    let fixture = Fixture::new("unready", fleet::hub().await, fleet::vault().await, &flags).await?;
    fixture.own().delete::<RoleBinding>("unready:own").await?;
    super::assert_permissions(
        fixture.hub,
        "unready",
        &[("create leases -n unready-system", false)],
    )
    .await?;
    let operator = fixture.instance.spawn(&[], &[]).await?;
    wait::until("its probes", EVENTUALLY, async || operator.get("/healthz").await).await?;
    ensure!(operator.get("/readyz").await.is_err(), "it is ready");

    fixture.instance.reinstall().await?;
    operator.ready().await?;
    fixture.finish(operator).await
}
