//! What a fleet's state costs to store on the hub, and to show with `lanyard status`.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use kube::api::ListParams;
use kube::{Client, Resource};
use lanyard_api::lanyard::{DeliveryRecord, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_sandbox::Cli;
use serde_json::Value;

use super::world::World;
use crate::bench::bulk;
use crate::bench::table::{Table, median, over_floor, runs, target, time};

/// The largest request that etcd takes by default, in KiB.
const ETCD_LIMIT: f64 = 1536.0;

/// How often each command is timed.
const RUNS: usize = 3;

/// Reports the size of the largest object of each kind that grows with the fleet.
pub async fn sizes(world: &World<'_>, table: &mut Table) -> Result<()> {
    let admin = &world.rig.admin;
    let synced = largest::<SyncedSecret>(admin).await?;
    let record = largest::<DeliveryRecord>(admin).await?;
    table.add(
        "The largest SyncedSecret / DeliveryRecord, as JSON",
        format!(
            "{synced:.0} / {record:.0} KiB{}",
            target(synced.max(record), ETCD_LIMIT / 2.0, "KiB")
        ),
        format!("{ETCD_LIMIT} KiB"),
        "no floor, but etcd's limit",
    );
    Ok(())
}

/// Times `lanyard status`, of everything and of one SyncedSecret. Both must find nothing wrong.
pub async fn commands(world: &World<'_>, table: &mut Table) -> Result<()> {
    let (rig, cli) = (world.rig, Cli::new(world.rig.subject.binary)?);
    let key = &world.logins.first().context("there is no SyncedSecret")?.key;
    let (name, namespace) = (key.name.as_str(), key.namespace.as_str());
    let commands =
        [(vec!["status"], None), (vec!["status", name, "-n", namespace], Some(namespace))];
    for (args, namespace) in commands {
        let (command, mut samples) = (format!("`lanyard {}`", args.join(" ")), Vec::new());
        for _ in 0..RUNS {
            let started = Instant::now();
            let exit = cli.run_on(rig.hub, &args).await?;
            let took = started.elapsed();
            ensure!(exit.code == Some(0) && !exit.stdout.is_empty(), "{command} gave {exit:?}");

            let started = Instant::now();
            list::<SyncedSecret>(&rig.admin, namespace).await?;
            if namespace.is_none() {
                list::<ClusterProfile>(&rig.admin, None).await?;
            }
            samples.push([took, started.elapsed()]);
        }
        let [took, floor] = [0, 1].map(|index| median(samples.iter().map(|sample| sample[index])));
        let lists = if namespace.is_none() { "SyncedSecrets and profiles" } else { "SyncedSecret" };
        table.add(
            &format!("{command}, {}", runs(RUNS)),
            over_floor(took, floor) + &target(took.as_secs_f64(), 2.0, "s"),
            time(floor),
            &format!("a client lists the {lists} on an open connection, and parses nothing"),
        );
    }
    Ok(())
}

/// In KiB, with the managed fields, which etcd stores too.
async fn largest<K: Resource<DynamicType = ()>>(client: &Client) -> Result<f64> {
    let all: Value = serde_json::from_str(&list::<K>(client, None).await?)?;
    let sizes = all["items"].as_array().into_iter().flatten().map(|item| item.to_string().len());
    let bytes = sizes.max().with_context(|| format!("there is no {}", K::kind(&())))?;
    Ok(bytes as f64 / 1024.0)
}

async fn list<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: Option<&str>,
) -> Result<String> {
    let request = bulk::requests::<K>(namespace).list(&ListParams::default())?;
    Ok(client.request_text(request).await?)
}
