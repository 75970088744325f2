//! Asking for slices and using them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Pod, Secret, ServiceAccount};
use kube::api::PostParams;
use kube::config::Kubeconfig;
use kube::{Api, ResourceExt};
use lanyard_sandbox::{Cluster, wait};
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::bench::arrivals::{Batch, PATIENCE, is_enforced};
use crate::bench::bulk;
use crate::bench::plain::{self, Caller};
use crate::slice::{self, is_accepted, kubeconfig};

/// The time until the whole of `batch` is usable.
///
/// The floor creates no pods, so the clock stops when all that a pod needs is there and the last
/// slice has created one. The others must then do so at their first try.
pub async fn time(consumer: &Cluster, provider: &Cluster, batch: Batch) -> Result<Duration> {
    let writes = batch.names().map(|name| bulk::create(&slice::request(provider.name(), &name)));
    let caller = Caller::of_kubeconfig(consumer.kubeconfig()).await?;
    let writes = plain::Batch::by(caller, &writes.collect::<Result<Vec<_>>>()?)?;
    let (here, there) = (consumer.client()?, provider.client()?);
    let accepted = batch.watch(&here, is_accepted).await?;
    let secrets = batch.watch(&here, names_a_namespace).await?;
    let quotas = batch.watch(&there, is_enforced).await?;
    let accounts = batch
        .watch(&there, |serviceaccount: &ServiceAccount| serviceaccount.name_any() == "default")
        .await?;

    let started = Instant::now();
    let sent = async { spawn_blocking(|| writes.send()).await? };
    let ((), _, secrets, ..) = tokio::try_join!(sent, accepted, secrets, quotas, accounts)?;
    let (last, others) = secrets.split_last().context("there are no slices")?;
    wait::until("the last slice's pod", PATIENCE, async || create_pod(last).await).await?;
    let time = started.elapsed();

    for secret in others {
        create_pod(secret).await?;
    }
    Ok(time)
}

/// A slice's certificate can arrive before its namespace does.
fn names_a_namespace(secret: &Secret) -> bool {
    let text = kubeconfig(secret).and_then(|bytes| str::from_utf8(bytes).ok());
    let file = text.and_then(|text| Kubeconfig::from_yaml(text).ok()).unwrap_or_default();
    file.contexts
        .into_iter()
        .any(|named| named.context.is_some_and(|context| context.namespace.is_some()))
}

async fn create_pod(secret: &Secret) -> Result<()> {
    let amounts = json!({"cpu": "100m", "memory": "64Mi", "ephemeral-storage": "64Mi"});
    let pod: Pod = serde_json::from_value(json!({
        "metadata": {"name": "work"},
        "spec": {"containers": [{
            "name": "work",
            "image": "work",
            "resources": {"requests": amounts, "limits": amounts},
            "securityContext": {
                "runAsNonRoot": true,
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }]},
    }))?;
    let client = Cluster::client_from(kubeconfig(secret).unwrap_or_default()).await?;
    let created = Api::default_namespaced(client).create(&PostParams::default(), &pod).await;
    created.map(drop).with_context(|| format!("Secret {} cannot create a pod", secret.name_any()))
}
