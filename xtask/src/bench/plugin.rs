//! What one call of `lanyard credential secret` costs.

mod program;

use std::path::Path;

use anyhow::Result;
use k8s_openapi::ByteString;
use lanyard_runtime::Key;
use lanyard_sandbox::{Cluster, Folder, wait};
use serde_json::{Value, json};

use self::program::{PATIENCE, Program};
use super::table::{self, compare, median, mib, millis, number};
use super::{bulk, credential};
use crate::example;

const NAMESPACE: &str = "consumer";
const ACCOUNT: &str = "reader";
const SECRET: &str = "east";

/// The target for a call's time, as a multiple of the floor's.
const TIME_TARGET: f64 = 1.3;

/// Memory hardly varies, and each of these calls waits to be looked at.
const HELD_CALLS: u32 = 21;

/// Prints the table for this many `calls` of `binary` and of `floor`.
pub async fn run(binary: &Path, floor: &Path, calls: u32) -> Result<()> {
    eprintln!("plugin: starting a cluster");
    let cluster = Cluster::builder("plugin").without_controllers().start().await?;
    let token = store_token(&cluster).await?;
    let kubeconfig = cluster.service_account_kubeconfig(NAMESPACE, ACCOUNT).await?;
    let home = Folder::new("plugin")?;

    let mut plugin = home.command(binary);
    plugin.args(["credential", "secret", "--kubeconfig"]).arg(&kubeconfig);
    plugin.args(["--namespace", NAMESPACE, "--require-pin"]);
    plugin.env("KUBERNETES_EXEC_INFO", request(&cluster).to_string());
    let mut floor = home.command(floor);
    floor.arg(&kubeconfig).args([NAMESPACE, SECRET]);
    let mut plugin = Program::new(plugin, &token, token_of_reply);
    let mut floor = Program::new(floor, &token, |line| Some(line.trim_end().to_owned()));

    // The first calls also bring both programs into the page cache.
    wait::until("the reader's role to hold", PATIENCE, async || floor.time()).await?;
    plugin.time()?;

    eprintln!("plugin: timing {calls} calls");
    let times = (0..calls).map(|_| Ok([plugin.time()?, floor.time()?]));
    let times = times.collect::<Result<Vec<_>>>()?;
    let time = [0, 1].map(|side| median(times.iter().map(|pair| pair[side])));
    let cpu_time = [plugin.cpu_time(calls)?, floor.cpu_time(calls)?];
    let held = calls.min(HELD_CALLS);
    let peak = [plugin.peak(held).await?, floor.peak(held).await?];

    let minimal = "a minimal Rust program that does the one GET with kube, called in turn";
    let memory = format!("Peak resident memory, median of {held}");
    let rows = [
        compare("From start to exit, median", time.map(millis), "ms", minimal),
        compare("Processor time, mean", cpu_time.map(millis), "ms", "that program"),
        compare(&memory, peak.map(mib), "MiB", "that program"),
    ];
    let title = format!("`lanyard credential secret`, {} calls", number(calls as usize));
    println!("\n{}", table::beside_floors(&title, &rows));
    let outcome = if time[0] <= time[1].mul_f64(TIME_TARGET) { "met" } else { "MISSED" };
    println!("\nThe target is {TIME_TARGET} x the floor's time from start to exit: {outcome}.");
    Ok(())
}

/// Stores a token where the reader may get it, and returns it.
async fn store_token(cluster: &Cluster) -> Result<String> {
    let admin = cluster.client()?;
    example::namespaces(cluster, &[NAMESPACE]).await?;
    credential::allow(cluster, NAMESPACE, "get", NAMESPACE).await?;
    credential::account(cluster, &admin, &Key::new(NAMESPACE, ACCOUNT)).await?;
    // Another account's, so that printing the kubeconfig's own token would be caught.
    let key = Key::new(NAMESPACE, SECRET);
    let token = credential::account(cluster, &admin, &key).await?;
    let write = bulk::create(&credential::secret(&key, cluster.server(), cluster.ca_pem(), &token));
    bulk::send(&admin, [write].into_iter()).await?;
    Ok(token)
}

/// What a client asks of its plugin.
fn request(cluster: &Cluster) -> Value {
    let cluster = json!({
        "server": cluster.server(),
        "certificate-authority-data": ByteString(cluster.ca_pem().into()),
        "config": {"clusterName": SECRET},
    });
    json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "spec": {"interactive": false, "cluster": cluster},
    })
}

fn token_of_reply(reply: &str) -> Option<String> {
    let reply: Value = serde_json::from_str(reply).ok()?;
    reply.pointer("/status/token")?.as_str().map(str::to_owned)
}
