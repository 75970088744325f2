//! What the operator's container is like from within.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use lanyard_sandbox::wait;

use super::hub::{Hub, NAMESPACE, PATIENCE, container};

pub async fn test(hub: &Hub<'_>) -> Result<()> {
    let pod = hub.operators().await?.pop().context("there is no pod")?;
    is_confined(hub, &pod.name_any()).await?;
    obeys_sigterm(hub, &pod).await
}

async fn is_confined(hub: &Hub<'_>, pod: &str) -> Result<()> {
    let sh = async |script: &str| {
        hub.node.kubectl(&["exec", "--namespace", NAMESPACE, pod, "--", "sh", "-c", script]).await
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

/// Only the first process gets the signal, as when a pod is deleted, but no SIGKILL follows.
async fn obeys_sigterm(hub: &Hub<'_>, pod: &Pod) -> Result<()> {
    let (name, id) = (pod.name_any(), container(pod).context("the pod does not run")?);
    hub.node.run("ctr", &["--namespace=k8s.io", "tasks", "kill", "-s", "TERM", id]).await?;
    let clean = "--for=jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=0";
    for condition in [clean, "--for=condition=Ready"] {
        let pod = ["-n", NAMESPACE, "--timeout=120s", "pod", &name];
        hub.node.kubectl(&[&["wait", condition][..], &pod].concat()).await?;
    }
    let log = hub.node.kubectl(&["logs", "-n", NAMESPACE, "--previous", &name]).await?;
    ensure!(log.contains("stopped"), "the operator did not stop by itself:\n{log}");
    Ok(())
}
