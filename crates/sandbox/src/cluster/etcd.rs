//! A cluster's etcd, with snapshots.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::server::Server;
use crate::{Folder, Port, Program, http, program};

const DATA: &str = "etcd";

/// Everything a cluster stored at one moment. See [`Cluster::snapshot`](crate::Cluster::snapshot).
#[derive(Debug)]
pub struct Snapshot {
    folder: Folder,
}

impl Snapshot {
    fn file(&self) -> PathBuf {
        self.folder.path().join("snapshot.db")
    }
}

/// An etcd of one member.
pub(super) struct Etcd {
    server: Server,
    folder: Arc<Folder>,
    client_port: Port,
    peer_port: Port,
}

impl Etcd {
    /// Prepares an etcd that keeps its data in `folder`.
    pub(super) async fn new(folder: Arc<Folder>) -> Result<Self> {
        let (client_port, peer_port) = (Port::reserve()?, Port::reserve()?);
        let mut flags = member_flags(&peer_port);
        flags.extend([
            format!("--listen-peer-urls={}", url(&peer_port)),
            format!("--listen-client-urls={}", url(&client_port)),
            format!("--advertise-client-urls={}", url(&client_port)),
            "--unsafe-no-fsync".to_owned(),
            // A lone member still waits for an election before it serves.
            "--heartbeat-interval=50".to_owned(),
            "--election-timeout=250".to_owned(),
        ]);
        Ok(Self {
            server: Server::new(Program::Etcd, &folder, flags).await?,
            folder,
            client_port,
            peer_port,
        })
    }

    /// Where clients connect.
    pub(super) fn url(&self) -> String {
        url(&self.client_port)
    }

    /// Starts etcd and waits until it serves.
    pub(super) async fn start(&self) -> Result<()> {
        let (client, health) = (http::client()?, format!("{}/health", self.url()));
        let probe = || async {
            client.get(&health).send().await?.error_for_status()?;
            Ok(())
        };
        self.server.start(probe).await
    }

    /// Saves a snapshot of the running etcd.
    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = Snapshot { folder: Folder::new("snapshot")? };
        let flags = vec![format!("--endpoints={}", self.url())];
        self.etcdctl_snapshot("save", &snapshot, flags).await?;
        Ok(snapshot)
    }

    /// Replaces the data with `snapshot` and starts etcd again.
    pub(super) async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        self.server.stop();
        fs::remove_dir_all(self.folder.path().join(DATA)).context("cannot remove etcd's data")?;
        let flags = member_flags(&self.peer_port);
        self.etcdctl_snapshot("restore", snapshot, flags).await?;
        self.start().await
    }

    async fn etcdctl_snapshot(
        &self,
        verb: &str,
        snapshot: &Snapshot,
        flags: Vec<String>,
    ) -> Result<()> {
        let output = Command::from(self.folder.command(program(Program::Etcdctl).await?))
            .args(["snapshot", verb])
            .arg(snapshot.file())
            .args(flags)
            .current_dir(self.folder.path())
            .kill_on_drop(true)
            .output()
            .await
            .context("cannot run etcdctl")?;
        ensure!(
            output.status.success(),
            "etcdctl snapshot {verb} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }
}

/// The flags on which etcd and a restore must agree.
fn member_flags(peer_port: &Port) -> Vec<String> {
    vec![
        "--name=sandbox".to_owned(),
        format!("--data-dir={DATA}"),
        format!("--initial-cluster=sandbox={}", url(peer_port)),
        format!("--initial-advertise-peer-urls={}", url(peer_port)),
    ]
}

fn url(port: &Port) -> String {
    format!("http://{}", port.address())
}
