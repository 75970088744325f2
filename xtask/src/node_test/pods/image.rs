//! What the operator's container is like from within.

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use lanyard_sandbox::wait;

use super::{Hub, NAMESPACE, PATIENCE};

pub async fn test(hub: &Hub<'_>) -> Result<()> {
    let pod = hub.operators().await?.first().context("there is no pod")?.name_any();
    let sh = async |script: &str| {
        hub.node.kubectl(&["exec", "--namespace", NAMESPACE, &pod, "--", "sh", "-c", script]).await
    };
    let show = |file| format!("while read -r line; do echo $line; done < {file}");

    let status = sh(&show("/proc/1/status")).await?;
    for line in ["Uid: 65532 65532 65532 65532", "CapBnd: 0000000000000000", "NoNewPrivs: 1"] {
        ensure!(status.contains(line), "no `{line}` in:\n{status}");
    }
    let mounts = sh(&show("/proc/mounts")).await?;
    ensure!(mounts.contains(" / overlay ro,"), "the root can be written:\n{mounts}");

    // The inner shell outlives its parent, as the helpers of a killed `git` do.
    let orphan = sh("sh -c 'while [ -d /proc/$1 ]; do :; done' - $$ > /dev/null 2>&1 & echo $!");
    let gone = format!("[ ! -d /proc/{} ]", orphan.await?.trim().parse::<u32>()?);
    wait::until("the orphan to be reaped", PATIENCE, async || sh(&gone).await.map(drop)).await
}
