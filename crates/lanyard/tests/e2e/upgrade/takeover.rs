//! The upgrade itself, and what users rely on across it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, ResourceQuota, Secret};
use kube::ResourceExt;
use lanyard_api::lanyard::{REVISION, SyncedSecret};
use lanyard_api::liqo::ResourceSlice;
use lanyard_api::porch::PackageVariant;
use lanyard_peering::names;
use lanyard_sandbox::git::Change;
use lanyard_sandbox::{Cluster, Exit, Instance, Operator, wait};
use serde_json::{Value, json};

use super::scenario::LAST_VERSION;
use super::world::{CONSUMER, INSTANCE, PROVIDER, PROVIDER_INSTANCE, World};
use crate::fixture::polls;
use crate::fleet::{self, EVENTUALLY};
use crate::packages::rig::{SETTINGS, current, draft, holds, looks, says, site};
use crate::peering::objects::{filled, list, slice_secret};
use crate::test_namespace::TestNamespace;

/// What must last of each object, by cluster and key: its UID, and its content.
type State = BTreeMap<String, (Value, Value)>;

/// Installs and runs this binary over a release that has stopped.
pub async fn run(world: &World) -> Result<()> {
    let (before, refs) = (state(world).await?, world.sites.refs()?);
    // Only the release's own DeliveryRecord can tell where this one's copy is.
    let team = world.team();
    wait::until("SyncedSecrets", EVENTUALLY, async || team.delete::<SyncedSecret>("retired").await)
        .await?;

    // No scope is given again, and no cluster ID.
    let hub = Instance::install(fleet::binary(), &world.hub, INSTANCE, &[]).await?;
    let edge = Instance::install(fleet::binary(), &world.edge, PROVIDER_INSTANCE, &[]).await?;
    scope_is_kept(world, &hub).await?;
    let operators = [world.run(&hub, &[]).await?, edge.run(&[]).await?];
    let logs = || String::from_iter(operators.iter().map(|operator| operator.process.log()));

    settles(world, &hub, &operators[0]).await.with_context(logs)?;
    let mut settled = state(world).await?;
    settled.retain(|name, _| before.contains_key(name));
    assert_eq!(changed(&before, &settled), ["hub deployments/team-a/held"]);
    assert_eq!(restarts(world).await?, [1, 1, 1]);
    assert_eq!(world.sites.refs()?, refs);

    renews_token(world, &hub).await.with_context(logs)?;
    follows_secrets(world).await.with_context(logs)?;
    follows_slices(world).await.with_context(logs)?;
    follows_packages(world).await.with_context(logs)?;
    is_healthy(world, &hub).await.with_context(logs)?;
    for operator in &operators {
        ensure!(operator.process.terminate().await?.success(), "it did not stop cleanly");
    }
    assert_eq!(restarts(world).await?, [2, 2, 2]);
    let followed = [
        "edge authentication.liqo.io/resourceslices/liqo-tenant-laptop/batch",
        "edge deployments/team-a/app",
        &format!("edge resourcequotas/{}/lanyard-slice", names::slice_namespace(CONSUMER, "batch")),
        "edge secrets/team-a/db",
        "hub authentication.liqo.io/resourceslices/liqo-tenant-datacentre/batch",
        "hub config.porch.kpt.dev/packagevariants/team-a/published",
        "hub configmaps/team-a/moving",
        "hub deployments/team-a/app",
        "hub deployments/team-a/held",
        "hub lanyard.dev/syncedsecrets/team-a/steady",
        "hub secrets/lanyard-system/cluster.fleet.edge",
        "hub secrets/team-a/asked",
        "hub secrets/team-a/db",
        "hub secrets/team-a/item",
        "hub secrets/team-b/db",
    ];
    assert_eq!(changed(&settled, &state(world).await?), followed);
    assert_eq!(
        TestNamespace::new(&world.edge, "team-b").data("db").await?,
        None,
        "it has no grant"
    );
    enrolment_is_known(world, &hub).await
}

async fn scope_is_kept(world: &World, hub: &Instance<'_>) -> Result<()> {
    for (namespace, expected) in [("team-a", "yes"), ("default", "no")] {
        let ask = ["auth", "can-i", "list", "secrets", "-n", namespace, "--as", &hub.user()];
        assert_eq!(Exit::of(world.hub.kubectl(ask)).await?.stdout.trim(), expected, "{namespace}");
    }
    hub.admin(&["install", "--image=registry.example/lanyard:2"]).await?.success()?;
    let deployment =
        TestNamespace::new(&world.hub, hub.namespace()).api::<Deployment>().get(INSTANCE).await?;
    let pod = json!(deployment.spec).to_string();
    for kept in ["lanyard:2", "--cluster-id=laptop", "liqo-tenant-datacentre", "peering-consumer"] {
        assert!(pod.contains(kept), "{kept} is not in {pod}");
    }
    Ok(())
}

/// Waits until the work that the release left is done, and everything else has been looked at.
async fn settles(world: &World, hub: &Instance<'_>, operator: &Operator) -> Result<()> {
    let team = world.team();
    team.on(&world.edge).lacks::<Secret>("retired", EVENTUALLY).await?;
    carries_revisions(world).await?;
    team.settled("db").await?;
    polls(operator, 6).await?;
    looks(&world.sites, 3).await?;
    is_healthy(world, hub).await
}

/// A release may have kept no revisions. Adding them changes no data and restarts nothing, as the
/// test goes on to check.
async fn carries_revisions(world: &World) -> Result<()> {
    let (team, copies) = (world.team(), world.team().on(&world.edge));
    let revision =
        |synced: &SyncedSecret| Some(synced.status.as_ref()?.revisions.revision?.to_string());
    for name in ["db", "steady"] {
        let is_counted = |synced: &SyncedSecret| revision(synced).is_some();
        let expected = revision(&team.sees(name, EVENTUALLY, is_counted).await?);
        let has_it = |secret: &Secret| secret.annotations().get(REVISION) == expected.as_ref();
        for ns in [&team, &copies] {
            ns.sees(name, EVENTUALLY, has_it).await?;
        }
    }
    Ok(())
}

async fn is_healthy(world: &World, hub: &Instance<'_>) -> Result<()> {
    let team = world.team();
    for name in ["db", "steady"] {
        team.synced(name, "Synced", EVENTUALLY).await?;
    }
    team.item_reports("item", "Synced").await?;
    for name in ["drafted", "proposed", "published", "all-edge-web"] {
        current(&team, name).await?;
    }
    let [kubeconfig, namespace] = world.remote_flags();
    for command in [&["peering", "status", &kubeconfig, &namespace][..], &["cluster", "list"]] {
        wait::until(&command.join(" "), EVENTUALLY, async || hub.admin(command).await?.success())
            .await?;
    }
    Ok(())
}

async fn renews_token(world: &World, hub: &Instance<'_>) -> Result<()> {
    let (own, name) = (TestNamespace::new(&world.hub, hub.namespace()), "cluster.fleet.edge");
    let due = json!({"metadata": {"annotations": {"lanyard.dev/renew-at": null}}});
    let old = own.merge::<Secret>(name, due).await?;
    own.sees(name, EVENTUALLY, |secret: &Secret| secret.data != old.data).await.map(drop)
}

/// `cluster add` with no flag keeps what the release was told.
async fn enrolment_is_known(world: &World, hub: &Instance<'_>) -> Result<()> {
    hub.add_cluster(&world.edge, &[]).await?;
    let listed = hub.admin(&["cluster", "list", "-o", "json"]).await?.success()?;
    let listed: Vec<Value> = serde_json::from_str(&listed)?;
    let edge = listed.iter().find(|cluster| cluster["name"] == "edge").context("it is gone")?;
    assert_eq!(
        [&edge["namespaces"], &edge["labels"]["env"], &edge["allowRestarts"]],
        [&json!(["team-a", "team-b"]), &json!("prod"), &json!(true)]
    );
    Ok(())
}

async fn follows_secrets(world: &World) -> Result<()> {
    let (team, copies) = (world.team(), world.team().on(&world.edge));
    world.rotate(LAST_VERSION + 1).await?;
    for (ns, name) in [(&team, "db"), (&team, "item"), (&team, "asked"), (&copies, "db")] {
        ns.has_password(name, LAST_VERSION + 1, EVENTUALLY).await?;
        let has_revision = ns.settled(name).await?.annotations().contains_key(REVISION);
        assert_eq!(has_revision, name == "db", "only a SyncedSecret has revisions");
    }

    // The release's marks say which labels are Lanyard's to remove.
    team.merge::<SyncedSecret>("steady", json!({"spec": {"target": {"labels": null}}})).await?;
    for ns in [&team, &copies] {
        let lacks_label = |secret: &Secret| names::label(secret, "tier").is_none();
        ns.sees("steady", EVENTUALLY, lacks_label).await?;
    }
    Ok(())
}

async fn follows_slices(world: &World) -> Result<()> {
    let here = TestNamespace::new(&world.hub, &names::tenant_namespace(PROVIDER));
    let slice_ns = TestNamespace::new(&world.edge, &names::slice_namespace(CONSUMER, "batch"));
    here.merge::<ResourceSlice>("batch", json!({"spec": {"resources": {"cpu": "3"}}})).await?;
    let has_grown = |quota: &ResourceQuota| json!(quota.spec)["hard"]["cpu"] == "3";
    slice_ns.sees(names::SLICE_OBJECTS, EVENTUALLY, has_grown).await?;
    let kubeconfig = filled(&here, &slice_secret("batch"), "kubeconfig").await?;
    list::<Pod>(&Cluster::client_from(&kubeconfig).await?, &slice_ns.namespace).await?;
    Ok(())
}

async fn follows_packages(world: &World) -> Result<()> {
    let (team, sites, reference) = (world.team(), &world.sites, draft("drafted", 1));
    let before = sites.refs()?;
    site(&team, "moving", "south").await?;
    holds(sites, &reference, "drafted/site.yaml", "south").await?;
    assert_eq!(sites.git(&["rev-parse", &format!("{reference}^")])?, before[&reference]);

    // A merge needs the blueprint's commit that the release wrote into the Kptfile.
    let green = Change::write("web/settings.yaml", SETTINGS.replace("blue", "green"));
    let commit = world.blueprints.commit("main", None, "Turn green\n", &[green])?;
    world.blueprints.tag("web/v2", &commit)?;
    team.merge::<PackageVariant>("published", json!({"spec": {"upstream": {"revision": 2}}}))
        .await?;
    says(&team, "published", "NoErrors", "at published/v2").await?;
    holds(sites, "main", "published/settings.yaml", "green").await?;

    let approved = world.package(fleet::binary(), &["approve", "proposed"]).await?;
    assert_eq!(approved, "Published proposed/v1\n");
    assert_eq!(sites.refs()?[&draft("web", 1)], before[&draft("web", 1)]);
    Ok(())
}

/// How often `app` and `held` on the hub, and `app` on the edge, have been restarted.
async fn restarts(world: &World) -> Result<Vec<i64>> {
    let (team, copies) = (world.team(), world.team().on(&world.edge));
    let mut counts = Vec::new();
    for (ns, name) in [(&team, "app"), (&team, "held"), (&copies, "app")] {
        let generation = ns.api::<Deployment>().get(name).await?.metadata.generation;
        counts.push(generation.context("no generation")? - 1);
    }
    Ok(counts)
}

async fn state(world: &World) -> Result<State> {
    let mut state = State::new();
    for cluster in [&world.hub, &world.edge] {
        for (key, object) in world.objects(cluster).await? {
            if let Some(content) = lasting_content(&object).filter(|_| !key.ends_with("retired")) {
                let uid = object["metadata"]["uid"].clone();
                state.insert(format!("{} {key}", cluster.name()), (uid, content));
            }
        }
    }
    Ok(state)
}

/// What an upgrade may not change in `object`. `None` if it may even replace the object.
fn lasting_content(object: &Value) -> Option<Value> {
    let (kind, metadata) = (object["kind"].as_str()?, &object["metadata"]);
    let is_installed = metadata["labels"]["app.kubernetes.io/managed-by"] == "lanyard"
        && metadata["labels"]["lanyard.dev/install"].is_string();
    match kind {
        // Lanyard's own bookkeeping and definitions, whose form may grow.
        "CustomResourceDefinition" | "ClusterRole" | "DeliveryRecord" if !is_installed => {
            Some(Value::Null)
        }
        "ServiceAccount" | "Deployment" if is_installed => Some(Value::Null),
        _ if is_installed => None,
        _ => {
            // A default that a newer CRD fills in changes a stored spec, but not its generation.
            let spec = metadata.get("generation").unwrap_or(&object["spec"]);
            Some(json!([spec, object["data"], object["rules"], object["subjects"]]))
        }
    }
}

/// The objects of `before` whose content has changed. None may be gone, or have been made anew.
#[track_caller]
fn changed<'a>(before: &'a State, after: &State) -> Vec<&'a str> {
    let mut changed = Vec::new();
    for (name, (uid, content)) in before {
        assert_eq!(after.get(name).map(|(uid, _)| uid), Some(uid), "{name} was deleted");
        changed.extend((after[name].1 != *content).then_some(name.as_str()));
    }
    changed
}
