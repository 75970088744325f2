//! The main job, done by the pods under their in-cluster identity.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{Api, ResourceExt};
use lanyard_sandbox::{Node, wait};

use super::hub::{Hub, NAMESPACE, PATIENCE, container, exposed};
use crate::example::{self, INSTANCE, TEAM};

/// Prints the password that it was started with.
const APP: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: team-a, annotations: {lanyard.dev/auto-restart: "true"}}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 0
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: localhost/app:1
          args: [sh, -c, "echo $DB_PASSWORD; exec busybox sleep infinity"]
          envFrom: [{secretRef: {name: db}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
"#;

/// The demo's story, with the files in `examples/`.
pub async fn deliver(hub: &Hub<'_>) -> Result<()> {
    let key = hub.node.run("cat", &["/etc/kubernetes/pki/sa.pub"]).await?;
    hub.vault.trust_issuer("jwt", Node::ISSUER, &key).await?;
    example::admit(&hub.vault, TEAM).await?;
    example::namespaces(&hub.east, &[TEAM]).await?;

    let kubeconfig = exposed(&std::fs::read_to_string(hub.east.kubeconfig())?);
    let kubeconfig = hub.folder.write("east.kubeconfig", kubeconfig)?;
    let remote = format!("--remote-kubeconfig={}", kubeconfig.display());
    hub.lanyard(&["cluster", "add", "east", &remote, "--namespaces", TEAM, "--label", "env=prod"])
        .await?;

    let password = example::write_password(&hub.vault).await?;
    hub.apply(&hub.example("secret-source.yaml")?).await?;
    hub.apply(&hub.example("synced-secret.yaml")?).await?;
    let refused =
        r#"--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=RefNotPermitted"#;
    hub.node.kubectl(&["wait", refused, "--timeout=120s", "-n", TEAM, "syncedsecret/db"]).await?;
    ensure!(on_east(hub)?.get_opt("db").await?.is_none(), "east has a copy with no grant");
    hub.apply(&hub.example("reference-grant.yaml")?).await?;
    arrives(hub, &password).await?;

    // A template is rendered by a child process, under limits of its own.
    let template = r#"{"spec": {"target": {"template": {"url": "app:{{ DB_PASSWORD }}@db"}}}}"#;
    let patch = ["patch", "-n", TEAM, "syncedsecret/db", "--type=merge", "--patch", template];
    hub.node.kubectl(&patch).await?;
    wait::until("the template", PATIENCE, async || {
        holds(&hub.get(TEAM, &["secret/db"]).await?, "url", &format!("app:{password}@db"))
    })
    .await
}

/// Gives the team a new password, and returns it once it has arrived.
pub async fn rotate(hub: &Hub<'_>) -> Result<String> {
    let password = example::write_password(&hub.vault).await?;
    arrives(hub, &password).await.map(|()| password)
}

pub async fn restart(hub: &Hub<'_>) -> Result<()> {
    hub.apply(APP).await?;
    hub.node
        .kubectl(&["rollout", "status", "-n", TEAM, "deployment/app", "--timeout=120s"])
        .await?;
    app_runs_with(hub, &rotate(hub).await?, 2).await
}

/// The leader is frozen first, so that it neither sees the change nor gives up its Lease.
pub async fn fail_over(hub: &Hub<'_>) -> Result<()> {
    let (old, standby) = leader(hub).await?;
    let id = container(&old).context("the leader does not run")?;
    hub.node
        .run("ctr", &["--namespace=k8s.io", "tasks", "kill", "--all", "-s", "STOP", id])
        .await?;
    let password = example::write_password(&hub.vault).await?;
    hub.node.kubectl(&["delete", "pod", "-n", NAMESPACE, "--now", &old.name_any()]).await?;

    arrives(hub, &password).await?;
    app_runs_with(hub, &password, 3).await?;
    let (new, other) = wait::until("two pods", PATIENCE, async || leader(hub).await).await?;
    let pods = [new.name_any(), other.name_any()];
    ensure!(pods.contains(&standby.name_any()), "the standby is not among {pods:?}");
    ensure!(!pods.contains(&old.name_any()), "the old leader is still there");
    Ok(())
}

/// The pod that holds the Lease, and the other one.
async fn leader(hub: &Hub<'_>) -> Result<(Pod, Pod)> {
    let lease: Lease = hub.get(NAMESPACE, &["lease", INSTANCE]).await?;
    let holder = lease.spec.and_then(|spec| spec.holder_identity).unwrap_or_default();
    let pods = hub.operators().await?.into_iter();
    let (mut leaders, mut others): (Vec<_>, Vec<_>) =
        pods.partition(|pod| holder.starts_with(&format!("{}_", pod.name_any())));
    leaders.pop().zip(others.pop()).with_context(|| format!("the Lease is held by {holder:?}"))
}

async fn arrives(hub: &Hub<'_>, password: &str) -> Result<()> {
    wait::until("the password on the hub and on east", PATIENCE, async || {
        holds(&hub.get(TEAM, &["secret/db"]).await?, "DB_PASSWORD", password)?;
        holds(&on_east(hub)?.get("db").await?, "DB_PASSWORD", password)
    })
    .await
}

/// Waits until the application's one pod has `password`, and counts its versions so far.
async fn app_runs_with(hub: &Hub<'_>, password: &str, expected: usize) -> Result<()> {
    wait::until("a pod with the new password", PATIENCE, async || {
        let pods = hub.pods(TEAM, "app=app").await?;
        let [pod] = &pods[..] else { anyhow::bail!("there are {} pods", pods.len()) };
        let log = hub.node.kubectl(&["logs", "-n", TEAM, &pod.name_any()]).await?;
        ensure!(log.trim() == password, "it has another");
        Ok(())
    })
    .await?;
    let replica_sets = ["get", "replicasets", "-n", TEAM, "--selector=app=app", "--output=name"];
    let versions = hub.node.kubectl(&replica_sets).await?.lines().count();
    ensure!(versions == expected, "it has had {versions} versions, not {expected}");
    Ok(())
}

fn on_east(hub: &Hub<'_>) -> Result<Api<Secret>> {
    Ok(Api::namespaced(hub.east.client()?, TEAM))
}

pub fn holds(secret: &Secret, key: &str, value: &str) -> Result<()> {
    let found = secret.data.as_ref().and_then(|data| data.get(key));
    ensure!(found.is_some_and(|bytes| bytes.0 == value.as_bytes()), "its {key} differs");
    Ok(())
}
