//! Looking at the node with Kubernetes' own tools, never through Lanyard.

use std::fs;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use lanyard_sandbox::{Exit, Folder, Node};

pub const MANIFESTS: &str = "/etc/kubernetes/manifests";

/// The bytes that etcd holds under `key`, as lossy text.
pub async fn stored(node: &Node, key: &str) -> Result<String> {
    let args = [
        "--cacert=/etc/kubernetes/pki/etcd/ca.crt",
        "--cert=/etc/kubernetes/pki/apiserver-etcd-client.crt",
        "--key=/etc/kubernetes/pki/apiserver-etcd-client.key",
        "--endpoints=https://127.0.0.1:2379",
        "get",
        "--print-value-only",
        key,
    ];
    node.run("etcdctl", &args).await
}

/// The API server's manifest, as it lies on disk.
pub async fn manifest(node: &Node) -> Result<String> {
    node.run("cat", &[&format!("{MANIFESTS}/kube-apiserver.yaml")]).await
}

/// The API server's manifest, as an upgrade would rebuild it from `kubeadm-config`.
pub async fn rebuilt_manifest(node: &Node) -> Result<String> {
    let field = "--output=jsonpath={.data.ClusterConfiguration}";
    let cluster = node
        .kubectl(&["get", "--namespace=kube-system", "configmap/kubeadm-config", field])
        .await?;
    // With no default route, kubeadm cannot find the node's address by itself.
    let init = serde_json::json!({
        "apiVersion": "kubeadm.k8s.io/v1beta4",
        "kind": "InitConfiguration",
        "localAPIEndpoint": {"advertiseAddress": Node::ADDRESS},
    });
    let folder = Folder::new("rebuild")?;
    let init = serde_saphyr::to_string(&init)?;
    let config = folder.write("kubeadm.yaml", format!("{init}---\n{cluster}"))?;
    let mut kubeadm = node.command("kubeadm");
    kubeadm.args(["init", "phase", "control-plane", "apiserver", "--dry-run", "--config"]);
    kubeadm.arg(config).env("KUBEADM_INIT_DRYRUN_DIR", folder.path());
    Exit::of(kubeadm).await?.success()?;
    fs::read_to_string(folder.path().join("kube-apiserver.yaml")).context("kubeadm wrote nothing")
}

/// The pod of a manifest.
pub fn pod(manifest: &str) -> Result<PodSpec> {
    let pod: Pod = serde_saphyr::from_str(manifest)?;
    pod.spec.with_context(|| format!("this is no pod:\n{manifest}"))
}
