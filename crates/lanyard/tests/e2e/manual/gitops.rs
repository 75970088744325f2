//! The steps of `docs/gitops.md`, with Helm and kubectl for the GitOps tool.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_sandbox::git::Access;
use lanyard_sandbox::{Cli, Cluster, Exit, GitServer, Instance, Process, Vault, wait};
use serde_json::json;

use super::example;
use super::markdown::root;
use crate::fixture::MARKER;
use crate::fleet::commands::kubectl;
use crate::fleet::{self, EVENTUALLY, create_namespaces};
use crate::test_namespace::TestNamespace;

/// The account in `team.yaml`.
const AS_TEAM: &str = "--as=system:serviceaccount:team-a:gitops";

/// Runs `kubectl apply` until it succeeds, as a GitOps tool does.
async fn sync(cluster: &Cluster, yaml: &str, flags: &str) -> Result<()> {
    let cli = fleet::cli();
    let line = format!("apply {flags} -f {}", cli.folder().write("all.yaml", yaml)?.display());
    wait::until("a sync", EVENTUALLY, async || kubectl(cluster, &line).await.map(drop)).await
}

#[tokio::test]
async fn a_hub_a_cluster_and_a_team_come_from_git_and_the_team_leaves() -> Result<()> {
    let (hub, vault) = tokio::try_join!(Cluster::start("hub"), Vault::start())?;
    let (hub, east) = (&hub, fleet::east().await);
    let operator = install(hub).await?;
    let east_in_git = add_cluster(hub, east).await?;

    vault.trust_cluster("jwt", hub).await?;
    vault.policy("team-a", r#"path "secret/data/team-a/*" { capabilities = ["read"] }"#).await?;
    let life = Duration::from_secs(600);
    vault
        .jwt_role("jwt", "team-a", "team-a", "lanyard-delegate", "vault", &["team-a"], life)
        .await?;
    vault.put("secret", "team-a/apps/db", &json!({"password": MARKER})).await?;
    create_namespaces(east, &["team-a"]).await?;
    sync(east, &example("examples/role-binding.yaml", &[]), "").await?;
    sync(hub, &example("examples/reference-grant.yaml", &[]), "").await?;
    let address = [("https://vault.example:8200", vault.address())];
    sync(hub, &example("examples/secret-source.yaml", &address), AS_TEAM).await?;
    sync(hub, &example("examples/synced-secret.yaml", &[]), AS_TEAM).await?;
    let team = TestNamespace::new(hub, "team-a");
    team.on(east).holds("db", &[("DB_PASSWORD", MARKER)], EVENTUALLY).await?;

    drop(operator);
    let rotated = format!("{MARKER}-2");
    vault.put("secret", "team-a/apps/db", &json!({"password": rotated})).await?;
    restore(hub).await?;
    let _operator = install(hub).await?;
    sync(hub, &east_in_git, "").await?;
    let has_token =
        |secret: &Secret| secret.data.as_ref().is_some_and(|data| data.contains_key("token"));
    TestNamespace::new(hub, "lanyard-system")
        .sees("cluster.fleet.east", EVENTUALLY, has_token)
        .await?;
    team.on(east).holds("db", &[("DB_PASSWORD", &rotated)], EVENTUALLY).await?;
    make_packages(hub).await?;

    kubectl(hub, &format!("delete syncedsecret db -n team-a {AS_TEAM}")).await?;
    TestNamespace::new(hub, "lanyard-system")
        .lacks::<DeliveryRecord>("team-a.db", EVENTUALLY)
        .await?;
    assert_eq!(team.on(east).data("db").await?, None);

    bind_a_late_namespace(hub).await?;
    prepare_a_peering(hub).await
}

/// Applies the chart, and runs the operator in place of its pod.
async fn install(hub: &Cluster) -> Result<(Process, Cli)> {
    for file in ["examples/gitops/namespaces.yaml", "examples/gitops/team.yaml"] {
        sync(hub, &example(file, &[]), "").await?;
    }
    let mut helm =
        hub.helm(["template", "lanyard", "charts/lanyard", "--namespace=lanyard-system"]);
    helm.args(["--values", "examples/gitops/values.yaml"]).current_dir(root());
    sync(hub, &Exit::of(helm).await?.success()?, "").await?;

    let cli = fleet::cli();
    let mut run = cli.command(&["run", "--hub-id=hub", "--modules=secrets,access,packages"]);
    run.args(["--watch-namespaces=team-a", "--inventory-namespaces=fleet"]);
    run.args(["--admin-address=127.0.0.1:0", "--kubeconfig"]);
    run.arg(hub.service_account_kubeconfig("lanyard-system", "lanyard").await?);
    run.env("PATH", std::env::var("PATH")?);
    Ok((Process::spawn(run, cli.folder().path().join("operator.log"))?, cli))
}

/// Adds `east` for another namespace than the team's, which Git is to bind. Returns the hub's side.
async fn add_cluster(hub: &Cluster, east: &Cluster) -> Result<String> {
    create_namespaces(east, &["manual-platform"]).await?;
    let remote = format!("--remote-kubeconfig={}", east.kubeconfig().display());
    let add =
        ["cluster", "add", "east", &remote, "--namespaces=manual-platform", "--label=env=prod"];
    let print =
        async |side| fleet::cli().run_on(hub, &[&add[..], &[side]].concat()).await?.success();
    sync(east, &print("--print=remote").await?, "").await?;
    let on_hub = print("--print=hub").await?;
    sync(hub, &on_hub, "").await?;
    let token = east.service_account_token("lanyard-access", "lanyard.hub", &[]).await?;
    let first = json!({"stringData": {"token": token}});
    TestNamespace::new(hub, "lanyard-system").merge::<Secret>("cluster.fleet.east", first).await?;
    Ok(on_hub)
}

/// Backs the operator's Secrets up as the page says, loses all that it keeps, and puts them back.
async fn restore(hub: &Cluster) -> Result<()> {
    let listed = kubectl(hub, "get secrets -n lanyard-system -o json").await?;
    let cli = fleet::cli();
    let file = cli.folder().write("secrets.json", listed)?;
    kubectl(hub, "delete secrets,deliveryrecords --all -n lanyard-system").await?;
    kubectl(hub, "delete clusterprofiles --all -n fleet").await?;
    kubectl(hub, &format!("create --field-manager=lanyard -f {}", file.display())).await.map(drop)
}

async fn make_packages(hub: &Cluster) -> Result<()> {
    let git = GitServer::start()?;
    let (blueprints, east, west) =
        (git.create("blueprints")?, git.create("east")?, git.create("west")?);
    for repository in [&blueprints, &east, &west] {
        repository.set_user("lanyard", MARKER, Access::ReadWrite);
    }
    let commit =
        blueprints.copy_folder("main", None, "dns", &root().join("examples/packages/dns"))?;
    blueprints.tag("dns/v1", &commit)?;
    let login = json!({"stringData": {"username": "lanyard", "password": MARKER}});
    TestNamespace::new(hub, "fleet").apply::<Secret>("git", login).await?;

    let address = [("https://git.example", git.url())];
    sync(hub, &example("examples/packages/inventory.yaml", &address), "").await?;
    sync(hub, &example("examples/packages/grant.yaml", &[]), "").await?;
    for file in ["examples/packages/variant.yaml", "examples/packages/set.yaml"] {
        sync(hub, &example(file, &[]), AS_TEAM).await?;
    }
    for (repository, revision, package, zone) in [
        (&east, "drafts/dns-trial/packagevariant-1", "dns-trial", "zone: eu-east.internal"),
        (&east, "dns/v1", "dns", "zone: eu-east.internal"),
        (&west, "dns/v1", "dns", "zone: eu-west.internal"),
    ] {
        wait::until(revision, EVENTUALLY, async || {
            let text = repository.read(revision, &format!("{package}/settings.yaml"))?;
            let text = String::from_utf8(text)?;
            ensure!(text.contains(zone), "{text}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

async fn bind_a_late_namespace(hub: &Cluster) -> Result<()> {
    create_namespaces(hub, &["team-c"]).await?;
    let may =
        "auth can-i create secrets -n team-c --as=system:serviceaccount:lanyard-system:lanyard";
    assert!(kubectl(hub, may).await.is_err());
    sync(hub, &example("examples/gitops/watched.yaml", &[]), "").await?;
    wait::until("the binding", EVENTUALLY, async || kubectl(hub, may).await.map(drop)).await
}

/// One server judges both sides. `peering_commands` has operators act on what `prepare` prints.
async fn prepare_a_peering(hub: &Cluster) -> Result<()> {
    Instance::install(fleet::binary(), hub, "peer", &["--modules=peering"]).await?;
    for file in ["examples/peering/provider.yaml", "examples/peering/consumer.yaml"] {
        sync(hub, &example(file, &[]), "").await?;
    }
    let names = kubectl(hub, "get tenants,rslice -A -o jsonpath={.items[*].metadata.name}").await?;
    assert_eq!(names, "laptop batch");
    Ok(())
}
