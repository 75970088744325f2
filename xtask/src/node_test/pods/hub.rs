//! The node with the chart installed, and the commands that the steps run on it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::core::ObjectList;
use lanyard_sandbox::node::{Forward, Node};
use lanyard_sandbox::{Cluster, Exit, Folder, Vault};
use serde::de::DeserializeOwned;

use crate::dist::{REPOSITORY, Release};
use crate::example::{self, HUB_ID, INSTANCE, INVENTORY, TEAM};

/// Where the chart is installed.
pub const NAMESPACE: &str = "lanyard-system";

/// A team that the first scope leaves out.
pub const OTHER_TEAM: &str = "team-b";

/// The image of the teams' applications, which is busybox.
pub const APP_IMAGE: &str = "localhost/app:1";

/// The longest wait for something that is bound to happen.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The node as a hub, with a cluster and a Vault that its pods can reach.
pub struct Hub<'a> {
    pub node: &'a Node,
    pub binary: &'a Path,
    chart: &'a Path,
    pub east: Cluster,
    pub vault: Vault,
    pub folder: Folder,
    _forwards: [Forward; 2],
}

impl<'a> Hub<'a> {
    /// Starts the other servers, and installs `release`. Its `binary` is the administrator's.
    pub async fn install(node: &'a Node, release: &'a Release, binary: &'a Path) -> Result<Self> {
        let image = release.image.as_deref().context("the release has no image")?;
        let east = Cluster::builder("east").without_controllers().start();
        let (east, vault, ()) = tokio::try_join!(east, Vault::start(), node.import_image(image))?;
        node.import_program(APP_IMAGE, Path::new("/bin/busybox"), &[]).await?;
        let _forwards = [node.expose(east.server())?, node.expose(vault.address())?];
        let (chart, folder) = (release.chart.as_path(), Folder::new("hub")?);
        let hub = Self { node, binary, chart, east, vault, folder, _forwards };

        for name in [NAMESPACE, INVENTORY, TEAM, OTHER_TEAM] {
            node.kubectl(&["create", "namespace", name]).await?;
            let enforce = "pod-security.kubernetes.io/enforce=restricted";
            node.kubectl(&["label", "namespace", name, enforce]).await?;
        }
        hub.helm("install", &[&format!("watchNamespaces={{{TEAM}}}")]).await?;
        let lax = ["run", "lax", "--image=none", "--dry-run=server", "--namespace", NAMESPACE];
        let refusal = format!("{:#}", node.kubectl(&lax).await.err().context("a lax pod passes")?);
        ensure!(refusal.contains("violates PodSecurity"), "a lax pod fails otherwise: {refusal}");
        Ok(hub)
    }

    /// Adds the pods' state and logs to a failure.
    pub async fn explained(&self, result: Result<()>) -> Result<()> {
        if result.is_err() {
            let logs = ["logs", "-n", NAMESPACE, "-l", &selector(), "--prefix", "--tail=30"];
            for args in [&["get", "pods,events", "--all-namespaces"][..], &logs] {
                let shown = self.node.kubectl(args).await;
                eprintln!("{}", shown.unwrap_or_else(|error| format!("{error:#}")));
            }
        }
        result
    }

    /// Installs or upgrades with `values`, and waits until only the new pods are left.
    pub async fn helm(&self, verb: &str, values: &[&str]) -> Result<()> {
        let (chart, deployment) = (self.chart.to_string_lossy(), format!("deployment/{INSTANCE}"));
        let always = format!(
            "hubId={HUB_ID},inventoryNamespaces={{{INVENTORY}}},\
             modules={{secrets,access,packages}},image.repository={REPOSITORY}"
        );
        let mut args = vec![verb, INSTANCE, &chart, "--namespace", NAMESPACE, "--set", &always];
        args.extend(values.iter().flat_map(|value| ["--set", value]));
        self.node.helm(&args).await?;
        let rollout = ["rollout", "status", &deployment, "-n", NAMESPACE, "--timeout=120s"];
        self.node.kubectl(&rollout).await?;
        lanyard_sandbox::wait::until("the old pods to go", PATIENCE, async || {
            let pods = self.operators().await?;
            ensure!(pods.len() == 2, "there are {:?}", lives(&pods));
            Ok(())
        })
        .await
    }

    /// Runs the binary on the node, as the hub's administrator.
    pub async fn lanyard(&self, args: &[&str]) -> Result<String> {
        let mut command = self.node.command(self.binary);
        command.args(args);
        let exit = Exit::of(command).await?;
        let printed = exit.stdout.clone();
        exit.success().with_context(|| format!("`lanyard {}` printed:\n{printed}", args.join(" ")))
    }

    pub async fn apply(&self, yaml: &str) -> Result<()> {
        // Two steps may apply at once.
        let file = self.folder.write(&format!("applied-{}.yaml", fastrand::u64(..)), yaml)?;
        self.node.kubectl(&["apply", "--filename", &file.to_string_lossy()]).await.map(drop)
    }

    /// A file of `examples/`, pointed at the Vault.
    pub fn example(&self, file: &str) -> Result<String> {
        Ok(exposed(&example::read(file, &self.vault)?))
    }

    /// The answer to `kubectl get <what>`.
    pub async fn get<T: DeserializeOwned>(&self, namespace: &str, what: &[&str]) -> Result<T> {
        let args = [&["get", "--output=json", "--namespace", namespace], what].concat();
        Ok(serde_json::from_str(&self.node.kubectl(&args).await?)?)
    }

    pub async fn pods(&self, namespace: &str, selector: &str) -> Result<Vec<Pod>> {
        Ok(self.get::<ObjectList<Pod>>(namespace, &["pods", "--selector", selector]).await?.items)
    }

    pub async fn operators(&self) -> Result<Vec<Pod>> {
        self.pods(NAMESPACE, &selector()).await
    }
}

fn selector() -> String {
    format!("lanyard.dev/install={INSTANCE}")
}

/// `text` with the sandbox's addresses as pods reach them.
pub fn exposed(text: &str) -> String {
    text.replace("127.0.0.1", Node::ADDRESS)
}

/// The runtime's name for the one container of `pod`. A restart changes it.
pub fn container(pod: &Pod) -> Option<&str> {
    let status = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    status.container_id.as_deref()?.strip_prefix("containerd://")
}

/// Each pod's name and container, which differ after a replacement or a restart.
pub fn lives(pods: &[Pod]) -> Vec<(String, Option<&str>)> {
    pods.iter().map(|pod| (pod.name_any(), container(pod))).collect()
}
