//! Three ways to rewrite every Secret. Each acts as the administrator, and connects afresh.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, Patch, PatchParams};
use lanyard_sandbox::{Folder, Process, Program, program};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::rig::Rig;
use crate::bench::bulk;
use crate::bench::logs::tail;
use crate::bench::plain::{Batch, Caller};
use crate::proc;

const INTERVAL: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// What a process took.
pub struct Cost {
    /// From before its start until after its exit.
    pub time: Duration,
    /// Its peak resident memory, in KiB.
    pub peak: u64,
}

/// The least that any tool must do: list the Secrets' metadata, and patch each with nothing.
///
/// The patches are prepared beforehand, and no reply is parsed.
pub async fn floor(rig: &Rig) -> Result<Duration> {
    let caller = Caller::of_kubeconfig(rig.plane.kubeconfig()).await?;
    let list = bulk::requests::<Secret>(None).list_metadata(&ListParams::default())?;
    let list = caller.encode(&list)?;
    let (params, nothing) = (PatchParams::default(), Patch::Merge(json!({})));
    let patches = rig.secrets().map(|key| {
        bulk::requests::<Secret>(Some(&key.namespace)).patch_metadata(&key.name, &params, &nothing)
    });
    let batch = Batch::by(caller.clone(), &patches.collect::<Result<Vec<_>, _>>()?)?;

    let started = Instant::now();
    spawn_blocking(move || caller.connect()?.send(&list).and_then(|()| batch.send())).await??;
    Ok(started.elapsed())
}

/// The way that Kubernetes' manual gives.
pub async fn kubectl(rig: &Rig) -> Result<Duration> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#""$0" get secrets -A -o json | "$0" replace -f -"#]);
    command.arg(program(Program::Kubectl).await?).env("KUBECONFIG", rig.plane.kubeconfig());
    Ok(cost_of("kubectl", command).await?.time)
}

/// Applies the file that is in force, which leaves Lanyard to observe, rewrite and prove.
pub async fn lanyard(rig: &Rig, binary: &Path) -> Result<Cost> {
    let (folder, server, text) = (Folder::new("encryption")?, rig.server(), rig.file());
    let mut command = Command::new(binary);
    command.args(["encryption", "apply"]).arg(folder.write("config.yaml", &text)?).arg("--yes");
    command.arg("--hosts").arg(rig.plane.hosts_file(None)?);
    command.arg("--kubeconfig").arg(rig.plane.kubeconfig());
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let cost = cost_of("Lanyard", command).await?;
    ensure!(server.restarts() == 0, "Lanyard restarted a server that already had the file");
    ensure!(fs::read_to_string(server.config_file())? == text, "Lanyard changed the file");
    Ok(cost)
}

/// Runs `command`, and reads its peak every [`INTERVAL`]. The figure that Linux gives after an
/// exit would be at least the size of this process, which started it.
async fn cost_of(who: &str, command: Command) -> Result<Cost> {
    let home = Folder::new(who)?;
    let started = Instant::now();
    let process = Process::spawn(command, home.path().join("log"))?;
    let mut peak = 0;
    let status = loop {
        // A process that has just ended has no memory.
        peak = proc::memory(process.pid()).map_or(peak, |memory| memory.peak.max(peak));
        if let Some(status) = process.exit_status() {
            break status;
        }
        ensure!(started.elapsed() < PATIENCE, "{who} did not end:\n{}", tail(&process));
        sleep(INTERVAL).await;
    };
    let time = started.elapsed();
    ensure!(status.success(), "{who} ended with {status}:\n{}", tail(&process));
    Ok(Cost { time, peak })
}
