//! The node's container runtime.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::handle::Node;
use super::machine::{PATIENCE, utf8};
use super::network;
use crate::wait;

pub(super) const BUSYBOX: &str = "/bin/busybox";
pub(super) const CNI_PLUGINS: &str = "/usr/lib/cni";
const PAUSE: &str = "localhost/sandbox/pause:1";

/// Starts containerd, with the image that holds a pod's namespaces open.
pub(super) async fn start(node: &mut Node) -> Result<()> {
    let folder = node.machine.folder();
    let networks = folder.path().join("cni");
    fs::create_dir(&networks)?;
    fs::write(networks.join("pods.conflist"), network::pod_network().to_string())?;
    let config = folder.write("containerd.toml", config(utf8(&networks)?))?;

    node.start_daemon("containerd", &["--config", utf8(&config)?])?;
    wait::until("containerd", PATIENCE, async || node.run("ctr", &["version"]).await).await?;
    node.import_program(PAUSE, Path::new(BUSYBOX), &["sleep", "infinity"]).await
}

fn config(networks: &str) -> String {
    // `opt` would write to the machine's /opt, and these snapshotters probe for kernel modules.
    let snapshotters = ["aufs", "btrfs", "devmapper", "zfs"];
    let mut disabled =
        snapshotters.map(|name| format!("io.containerd.snapshotter.v1.{name}")).to_vec();
    disabled.push("io.containerd.internal.v1.opt".into());
    format!(
        r#"
        version = 2
        disabled_plugins = {disabled:?}

        [plugins."io.containerd.grpc.v1.cri"]
        cni = {{ bin_dir = "{CNI_PLUGINS}", conf_dir = "{networks}" }}
        sandbox_image = "{PAUSE}"
        # Root in a container may not lower a process's OOM score.
        restrict_oom_score_adj = true
        # Loading a profile would change the whole machine.
        disable_apparmor = true
        "#
    )
}
