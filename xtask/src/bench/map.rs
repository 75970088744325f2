//! What `lanyard map` takes on a large hub.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use lanyard_sandbox::{Cli, Cluster, Instance};
use serde_json::{Value, json};

use super::plain::Caller;
use super::table::{self, compare, median, millis};
use crate::example::{INSTANCE, INVENTORY};

const RUNS: u32 = 5;
const TEAMS: usize = 50;
const CLUSTERS: usize = 100;
const REGIONS: usize = 10;
/// The first teams each have a grant for one region.
const REGIONAL: usize = 40;
/// The last have no grant. Those between share one for all clusters, and the inventory's vault.
const REFUSED: usize = 2;
const FORMATS: [&str; 4] = ["table", "json", "svg", "html"];

/// Prints the table, and leaves each format's output in `keep`.
pub async fn run(binary: &Path, runs: Option<u32>, keep: Option<&Path>) -> Result<()> {
    keep.map(fs::create_dir_all).transpose()?;
    let runs = runs.unwrap_or(RUNS) as usize;
    let hub = Cluster::builder("hub").without_controllers().audit_log().start().await?;
    hub.apply(&namespace(INVENTORY).to_string()).await?;
    Instance::install(binary, &hub, INSTANCE, &["--inventory-namespaces", INVENTORY]).await?;
    hub.apply(&Vec::from_iter(objects().iter().map(Value::to_string)).join("\n---\n")).await?;

    let (cli, kubeconfig) =
        (Cli::new(binary)?, hub.user_kubeconfig("auditor", &["system:masters"])?);
    let flag = format!("--kubeconfig={}", kubeconfig.display());
    check(&serde_json::from_str(&cli.run(&["map", "-ojson", &flag]).await?.success()?)?)?;

    let formats = FORMATS.map(|format| (format, vec!["map", "-o", format]));
    let without = vec!["map", "--without", "referencegrant/platform", "-n", INVENTORY];
    let mut ours = Vec::new();
    for (name, args) in formats.into_iter().chain([("without", without)]) {
        let mut times = Vec::new();
        for _ in 0..runs {
            let started = Instant::now();
            let printed = cli.run_on(&hub, &args).await?.success()?;
            times.push(started.elapsed());
            keep.map(|folder| fs::write(folder.join(format!("map.{name}")), printed))
                .transpose()?;
        }
        ours.push((format!("`lanyard {}`", args.join(" ")), median(times.into_iter())));
    }

    let caller = Caller::of_kubeconfig(&kubeconfig).await?;
    let lists = hub
        .audit_events()?
        .into_iter()
        .filter(|request| request.user == "auditor" && request.verb == "list");
    // The kinds of modules that are not installed answer 404.
    let lists = lists.filter(|request| request.code == 200);
    let lists =
        lists.map(|request| caller.encode(&http::Request::get(request.uri).body(Vec::new())?));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    let floors = (0..runs).map(|_| {
        let (started, mut connection) = (Instant::now(), caller.connect()?);
        lists.iter().try_for_each(|request| connection.send(request))?;
        Ok(started.elapsed())
    });
    let floor = median(floors.collect::<Result<Vec<_>>>()?.into_iter());
    let floor_is = format!("a plain client makes the same {} lists, and parses none", lists.len());
    let rows =
        ours.iter().map(|(what, time)| compare(what, [*time, floor].map(millis), "ms", &floor_is));
    let title =
        format!("The map of {TEAMS} namespaces and {CLUSTERS} clusters, {}", table::runs(runs));
    println!("\n{}", table::beside_floors(&title, &Vec::from_iter(rows)));
    Ok(())
}

fn check(map: &Value) -> Result<()> {
    let count = |state: &str| {
        let reaches = map["reaches"].as_array().into_iter().flatten();
        reaches.filter(|reach| reach["access"] == "deliver" && reach["state"] == state).count()
    };
    // Half of the clusters are selected.
    let granted = REGIONAL * CLUSTERS / REGIONS + (TEAMS - REGIONAL - REFUSED) * CLUSTERS;
    let found = (count("inUse"), count("refused"));
    ensure!(found == (granted / 2, REFUSED), "the map has {found:?} deliveries in use and refused");
    Ok(())
}

fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn source(namespace: &str) -> Value {
    let auth = json!({"tokenSecretRef": {"name": "token"}});
    let vault = json!({"address": "https://vault.example", "pathPrefix": namespace, "auth": auth});
    object("lanyard.dev/v1alpha1", "SecretSource", namespace, "vault", json!({"vault": vault}))
}

fn grant(name: &str, teams: &[String], to: Vec<Value>) -> Value {
    let from = teams
        .iter()
        .map(|team| json!({"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": team}));
    let spec = json!({"from": Vec::from_iter(from), "to": to});
    object("gateway.networking.k8s.io/v1beta1", "ReferenceGrant", INVENTORY, name, spec)
}

fn objects() -> Vec<Value> {
    let teams = Vec::from_iter((0..TEAMS).map(|number| format!("team-{number:02}")));
    let cluster = |index: usize| format!("r{}-{}", index % REGIONS, index / REGIONS);
    let profiles =
        |name| json!({"group": "multicluster.x-k8s.io", "kind": "ClusterProfile", "name": name});
    let mut objects = Vec::from_iter((0..CLUSTERS).map(|index| {
        let spec = json!({"clusterManager": {"name": "bench"}});
        let mut profile = object(
            "multicluster.x-k8s.io/v1alpha1",
            "ClusterProfile",
            INVENTORY,
            &cluster(index),
            spec,
        );
        profile["metadata"]["labels"] =
            json!({"env": if index < CLUSTERS / 2 { "prod" } else { "test" }});
        profile
    }));
    for (index, team) in teams.iter().enumerate() {
        let clusters =
            json!({"namespace": INVENTORY, "selector": {"matchLabels": {"env": "prod"}}});
        let spec =
            json!({"from": [{"sourceRef": {"name": "vault"}, "path": "db"}], "clusters": clusters});
        let synced = object("lanyard.dev/v1alpha1", "SyncedSecret", team, "db", spec);
        objects.extend([namespace(team), source(team), synced]);
        if index < REGIONAL {
            let region = (index % REGIONS..CLUSTERS).step_by(REGIONS);
            objects.push(grant(
                team,
                &teams[index..=index],
                region.map(|number| profiles(Some(cluster(number)))).collect(),
            ));
        }
    }
    let everything = vec![profiles(None), json!({"group": "lanyard.dev", "kind": "SecretSource"})];
    objects.extend([
        source(INVENTORY),
        grant("platform", &teams[REGIONAL..TEAMS - REFUSED], everything),
    ]);
    objects
}
