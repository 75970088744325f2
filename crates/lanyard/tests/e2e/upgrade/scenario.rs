//! What a release is made to store. It uses only what that release documented.

use std::path::Path;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use kube::api::PostParams;
use lanyard_api::lanyard::SecretSource;
use lanyard_api::liqo::{ResourceSlice, Verdict};
use lanyard_api::porch::PackageVariantSet;
use lanyard_peering::names;
use lanyard_sandbox::git::Change;
use lanyard_sandbox::{Instance, wait};
use serde_json::json;

use super::world::{CONSUMER, INSTANCE, ITEM, PROVIDER, PROVIDER_INSTANCE, World};
use crate::fixture::all_clusters;
use crate::fleet::commands::kubectl;
use crate::fleet::{EVENTUALLY, create_namespaces};
use crate::onepassword::{asking, warned, workload};
use crate::packages::rig::{INJECTED, current, register, says, site, variant};
use crate::peering::objects::{filled, label, slice_secret, verdicts};
use crate::test_namespace::TestNamespace;

/// The version of the passwords when the release stops.
pub const LAST_VERSION: u32 = 2;

const SCOPE: [&str; 3] = [
    "--modules=secrets,access,packages,peering-consumer",
    "--watch-namespaces=team-a,team-b,liqo-tenant-datacentre",
    "--inventory-namespaces=fleet",
];

const SLICE: &str = include_str!("../../../../../examples/peering/slice.yaml");

const HOLD: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: hold}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments], resourceNames: [held]}]
  validations: [{expression: 'false'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: hold}
spec: {policyName: hold, validationActions: [Deny]}";

/// Installs and runs `binary` until everything has settled, and stops it.
pub async fn run(world: &World, binary: &Path) -> Result<()> {
    create_namespaces(&world.hub, &["team-a", "team-b", "fleet"]).await?;
    create_namespaces(&world.edge, &["team-a", "team-b"]).await?;
    label(&TestNamespace::new(&world.hub, &names::tenant_namespace(PROVIDER)), PROVIDER).await?;
    let id = format!("--cluster-id={CONSUMER}");
    let hub = Instance::install(binary, &world.hub, INSTANCE, &SCOPE).await?;
    let with_pod = [&["install", "--image=registry.example/lanyard:1", &id], &SCOPE[..]].concat();
    hub.admin(&with_pod).await?.success()?;
    let modules = ["--modules=peering-provider"];
    let edge = Instance::install(binary, &world.edge, PROVIDER_INSTANCE, &modules).await?;
    let operators = [world.run(&hub, &[&id]).await?, edge.run(&["--cluster-id", PROVIDER]).await?];

    deliver(world, &hub).await?;
    restart_workloads(world).await?;
    peer(world, &hub).await?;
    make_packages(world, binary).await?;

    for operator in operators {
        ensure!(operator.process.terminate().await?.success(), "it did not stop cleanly");
    }
    let policy = "validatingadmissionpolicybinding,validatingadmissionpolicy";
    kubectl(&world.hub, &format!("delete {policy} hold")).await.map(drop)
}

/// A Secret for each kind of owner, copies on the edge, and a team that has no grant.
async fn deliver(world: &World, hub: &Instance<'_>) -> Result<()> {
    let (team, other) = (world.team(), TestNamespace::new(&world.hub, "team-b"));
    let flags = ["--namespaces=team-a,team-b", "--label=env=prod", "--allow-restarts"];
    hub.add_cluster(&world.edge, &flags).await?;
    TestNamespace::new(&world.hub, "fleet").grant(&team, all_clusters()).await?;
    let clusters = json!({"namespace": "fleet", "selector": {"matchLabels": {"env": "prod"}}});
    for ns in [&team, &other] {
        let token = json!({"stringData": {"token": world.vault_token}});
        ns.apply::<Secret>("vault-token", token).await?;
        let auth = json!({"tokenSecretRef": {"name": "vault-token"}});
        let vault = json!({"address": world.vault.address(), "auth": auth});
        let source = json!({"spec": {"refreshInterval": "1s", "vault": vault}});
        ns.apply::<SecretSource>("vault", source).await?;
        ns.ask("db", json!({"clusters": clusters})).await?;
    }
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "steady"}]);
    let target = json!({"labels": {"tier": "gold"}, "annotations": {"team": "a"}});
    team.ask("steady", json!({"from": from, "clusters": clusters, "target": target})).await?;
    team.ask("retired", json!({"from": from, "clusters": clusters})).await?;
    team.item("item", ITEM, json!({})).await?;
    team.apply::<Deployment>("asking", workload(asking(ITEM, "asked"), &[])).await?;

    for name in ["db", "steady", "retired"] {
        team.synced(name, "Synced", EVENTUALLY).await?;
    }
    other.synced("db", "RefNotPermitted", EVENTUALLY).await?;
    team.item_reports("item", "Synced").await?;
    team.has_password("asked", 1, EVENTUALLY).await
}

/// Restarts `app` on both clusters. The restart of `held` is refused, and so stays owed.
async fn restart_workloads(world: &World) -> Result<()> {
    let (team, copies) = (world.team(), world.team().on(&world.edge));
    let uses_db = workload(json!({"lanyard.dev/auto-restart": "true"}), &["db"]);
    for ns in [&team, &copies] {
        ns.apply::<Deployment>("app", uses_db.clone()).await?;
    }
    let held = team.apply::<Deployment>("held", uses_db).await?;
    world.hub.apply(HOLD).await?;
    wait::until("the policy", EVENTUALLY, async || {
        let dry_run = PostParams { dry_run: true, ..Default::default() };
        ensure!(team.api().replace("held", &dry_run, &held).await.is_err(), "it is not in force");
        Ok(())
    })
    .await?;

    world.rotate(LAST_VERSION).await?;
    for (ns, name) in [(&team, "db"), (&team, "item"), (&team, "asked"), (&copies, "db")] {
        ns.has_password(name, LAST_VERSION, EVENTUALLY).await?;
    }
    for (ns, name) in [(&team, "item"), (&team, "asked"), (&copies, "db")] {
        ns.settled(name).await?;
    }
    for ns in [&team, &copies] {
        ns.sees("app", EVENTUALLY, |deployment: &Deployment| {
            deployment.metadata.generation == Some(2)
        })
        .await?;
    }
    warned(&team, "held", "RestartFailed", "denied").await
}

async fn peer(world: &World, hub: &Instance<'_>) -> Result<()> {
    let [kubeconfig, namespace] = world.remote_flags();
    let establish = ["peering", "establish", "--ceiling=cpu=8", &kubeconfig, &namespace];
    hub.admin(&establish).await?.success()?;
    world.hub.apply(SLICE).await?;
    let here = TestNamespace::new(&world.hub, &names::tenant_namespace(PROVIDER));
    let granted = |slice: &ResourceSlice| verdicts(slice) == [Some(Verdict::Accepted); 2];
    here.sees("batch", EVENTUALLY, granted).await?;
    filled(&here, &slice_secret("batch"), "kubeconfig").await.map(drop)
}

/// A draft, a proposal, a published package and a set's draft.
async fn make_packages(world: &World, binary: &Path) -> Result<()> {
    let team = world.team();
    let files = INJECTED.iter().map(|(path, text)| Change::write(&format!("web/{path}"), *text));
    let commit = world.blueprints.commit("main", None, "Add web\n", &Vec::from_iter(files))?;
    world.blueprints.tag("web/v1", &commit)?;
    world.sites.commit("main", None, "Start\n", &[Change::write("README.md", "# Sites\n")])?;
    register(&team, "blueprints", world.blueprints.url(), json!({})).await?;
    register(&team, "edge", world.sites.url(), json!({})).await?;

    for name in ["moving", "steady"] {
        site(&team, name, "north").await?;
    }
    let from = |site| json!([{"kind": "ConfigMap", "name": site}]);
    let always = json!({"approval.nephio.org/policy": "always"});
    variant(&team, "drafted", json!({"injectors": from("moving")})).await?;
    variant(&team, "proposed", json!({"injectors": from("steady")})).await?;
    variant(&team, "published", json!({"injectors": from("steady"), "annotations": always}))
        .await?;
    let upstream = json!({"repo": "blueprints", "package": "web", "revision": 1});
    let target =
        json!({"repositories": [{"name": "edge"}], "template": {"injectors": from("steady")}});
    let set = json!({"spec": {"upstream": upstream, "targets": [target]}});
    team.apply::<PackageVariantSet>("all", set).await?;

    for name in ["drafted", "proposed", "all-edge-web"] {
        current(&team, name).await?;
    }
    says(&team, "published", "NoErrors", "at published/v1").await?;
    world.package(binary, &["propose", "proposed"]).await?;
    says(&team, "proposed", "NoErrors", "at proposed/proposed/").await.map(drop)
}
