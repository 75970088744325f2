//! Making the node a cluster, with kubeadm.

use std::fs;

use anyhow::{Context, Result};
use rustix::process::{Resource, getrlimit};
use serde_json::{Value, json};

use super::handle::Node;
use super::identity::ADDRESS;
use super::machine::{PATIENCE, utf8};
use super::network::SERVICES;
use crate::{Program, program, wait};

const REPOSITORY: &str = "localhost/sandbox";

/// What must exist before a kubelet starts. With no systemd, starting it falls to us.
const EARLY_PHASES: [&[&str]; 3] = [&["certs", "all"], &["kubeconfig", "all"], &["kubelet-start"]];

/// These check or restart system services, or install pods that we have no images for.
const UNWANTED_PHASES: [&str; 4] = ["preflight", "kubelet-finalize", "addon", "show-join-command"];

pub(super) async fn init(node: &mut Node) -> Result<()> {
    let versions = import_control_plane(node).await?;
    let config = write_config(node, &versions)?;
    for phase in EARLY_PHASES {
        node.run("kubeadm", &[&["init", "phase"], phase, &["--config", &config]].concat()).await?;
    }
    let kubelet = [
        "--config=/var/lib/kubelet/config.yaml",
        "--kubeconfig=/etc/kubernetes/kubelet.conf",
        &format!("--node-ip={ADDRESS}"),
    ];
    node.start_daemon("kubelet", &kubelet)?;
    let skipped = [&EARLY_PHASES.map(|phase| phase[0])[..], &UNWANTED_PHASES].concat().join(",");
    node.run("kubeadm", &["init", "--config", &config, "--skip-phases", &skipped]).await?;

    let ready = ["wait", "--for=condition=Ready", "node", Node::NAME];
    wait::until("the node", PATIENCE, async || node.kubectl(&ready).await).await?;
    // Every pod mounts these two.
    for object in ["serviceaccount/default", "configmap/kube-root-ca.crt"] {
        let created = ["wait", "--for=create", object];
        wait::until(object, PATIENCE, async || node.kubectl(&created).await).await?;
    }
    Ok(())
}

/// The versions of the programs, which kubeadm takes for the tags of their images.
struct Versions {
    kubernetes: String,
    etcd: String,
}

async fn import_control_plane(node: &Node) -> Result<Versions> {
    let etcd = node.run("etcdctl", &["version"]).await?;
    let versions = Versions {
        kubernetes: node.run("kubeadm", &["version", "--output=short"]).await?.trim().into(),
        etcd: etcd.split_whitespace().nth(2).context("etcdctl names no version")?.into(),
    };
    for (server, tag) in [
        (Program::Etcd, &versions.etcd),
        (Program::KubeApiServer, &versions.kubernetes),
        (Program::KubeControllerManager, &versions.kubernetes),
        (Program::KubeScheduler, &versions.kubernetes),
    ] {
        let reference = format!("{REPOSITORY}/{server}:{tag}");
        node.import_program(&reference, &program(server).await?, &[]).await?;
    }
    Ok(versions)
}

/// Returns the path of kubeadm's configuration.
fn write_config(node: &Node, versions: &Versions) -> Result<String> {
    let folder = node.machine.folder();
    let patches = folder.path().join("patches");
    fs::create_dir(&patches)?;
    fs::write(patches.join("etcd.json"), etcd_patch().to_string())?;
    let documents = [init_config(utf8(&patches)?), cluster_config(versions), kubelet_config()];
    let path = folder.write("kubeadm.yaml", serde_saphyr::to_string_multiple(&documents)?)?;
    Ok(utf8(&path)?.into())
}

/// kubeadm probes paths that etcd 3.4 does not have.
fn etcd_patch() -> Value {
    let mut container = json!({"name": "etcd"});
    for probe in ["startupProbe", "readinessProbe", "livenessProbe"] {
        container[probe] = json!({"httpGet": {"path": "/health"}});
    }
    json!({"spec": {"containers": [container]}})
}

fn init_config(patches: &str) -> Value {
    json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": ADDRESS},
        "nodeRegistration": {"imagePullPolicy": "Never", "taints": []},
        "patches": {"directory": patches},
    })
}

fn cluster_config(versions: &Versions) -> Value {
    let arg = |name, value| json!({"name": name, "value": value});
    // With a lease to lose, these would exit whenever the API server restarts.
    let unelected = json!({"extraArgs": [arg("leader-elect", "false")]});
    json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "ClusterConfiguration",
        "kubernetesVersion": versions.kubernetes,
        "imageRepository": REPOSITORY,
        "networking": {"serviceSubnet": SERVICES},
        "etcd": {"local": {"imageTag": versions.etcd}},
        "apiServer": {"extraArgs": [
            // Otherwise open watches hold a stopping server for its whole grace period.
            arg("shutdown-watch-termination-grace-period", "2s"),
            // Streamed lists need progress reports that the pinned etcd does not send.
            arg("feature-gates", "WatchList=false"),
        ]},
        "controllerManager": unelected,
        "scheduler": unelected,
    })
}

fn kubelet_config() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "cgroupDriver": "cgroupfs",
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        // It may change no kernel setting, and ask for no more than we have.
        "protectKernelDefaults": true,
        "maxOpenFiles": getrlimit(Resource::Nofile).maximum,
        "oomScoreAdj": 1,
        // A full disk must not cost an image: none can be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"imagefs.available": "0%", "nodefs.available": "0%"},
    })
}
