//! A cluster's etcd, with snapshots.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tokio::process::Command;

use crate::pki::Authority;
use crate::server::Server;
use crate::{Folder, Port, Program, http, program};

const DATA: &str = "etcd";

/// The authority, and a client's certificate and key.
const CLIENT_FILES: [&str; 3] = ["etcd-ca.crt", "etcd-client.crt", "etcd-client.key"];

const TLS_FLAGS: [&str; 4] = [
    "--client-cert-auth",
    "--trusted-ca-file=etcd-ca.crt",
    "--cert-file=etcd.crt",
    "--key-file=etcd.key",
];

/// Everything a cluster stored at one moment. See [`Cluster::snapshot`](crate::Cluster::snapshot).
#[derive(Debug)]
pub struct Snapshot {
    folder: Folder,
}

impl Snapshot {
    fn file(&self) -> String {
        self.folder.path().join("snapshot.db").display().to_string()
    }
}

/// An etcd of one member.
pub(super) struct Etcd {
    server: Server,
    folder: Arc<Folder>,
    client_port: Port,
    peer_port: Port,
    /// Where `/health` is served without TLS.
    health_port: Port,
    tls: bool,
}

impl Etcd {
    /// Prepares an etcd that keeps its data in `folder`.
    pub(super) async fn new(folder: Arc<Folder>) -> Result<Self> {
        Self::prepare(folder, false).await
    }

    /// Prepares one that demands a client certificate from `authority`.
    pub(super) async fn with_tls(folder: Arc<Folder>, authority: &Authority) -> Result<Self> {
        let (server, client) = (authority.server()?, authority.client("etcd-client", &[])?);
        folder.write("etcd.crt", server.certificate)?;
        folder.write("etcd.key", server.key)?;
        let contents = [authority.pem(), &client.certificate, &client.key];
        for (name, contents) in CLIENT_FILES.into_iter().zip(contents) {
            folder.write(name, contents)?;
        }
        Self::prepare(folder, true).await
    }

    async fn prepare(folder: Arc<Folder>, tls: bool) -> Result<Self> {
        let (client_port, peer_port) = (Port::reserve()?, Port::reserve()?);
        let health_port = Port::reserve()?;
        let mut flags = member_flags(&peer_port);
        flags.extend([
            format!("--listen-peer-urls={}", url(&peer_port)),
            format!("--listen-client-urls={}", client_url(&client_port, tls)),
            format!("--advertise-client-urls={}", client_url(&client_port, tls)),
            format!("--listen-metrics-urls={}", url(&health_port)),
            "--unsafe-no-fsync".to_owned(),
            // A lone member still waits for an election before it serves.
            "--heartbeat-interval=50".to_owned(),
            "--election-timeout=250".to_owned(),
        ]);
        if tls {
            flags.extend(TLS_FLAGS.map(str::to_owned));
        }
        Ok(Self {
            server: Server::new(Program::Etcd, &folder, flags).await?,
            folder,
            client_port,
            peer_port,
            health_port,
            tls,
        })
    }

    /// Where clients connect.
    pub(super) fn url(&self) -> String {
        client_url(&self.client_port, self.tls)
    }

    /// The authority's certificate, and a client's certificate and key, if it has TLS.
    pub(super) fn client_files(&self) -> [PathBuf; 3] {
        CLIENT_FILES.map(|name| self.folder.path().join(name))
    }

    /// A client's flags, given its names for the URL and for each of the client files.
    pub(super) fn client_flags(&self, [url, files @ ..]: [&str; 4]) -> Vec<String> {
        let mut flags = vec![format!("--{url}={}", self.url())];
        if self.tls {
            let files = files.into_iter().zip(self.client_files());
            flags.extend(files.map(|(name, file)| format!("--{name}={}", file.display())));
        }
        flags
    }

    /// Starts etcd and waits until it serves.
    pub(super) async fn start(&self) -> Result<()> {
        let (client, health) = (http::client()?, format!("{}/health", url(&self.health_port)));
        let probe = || async {
            client.get(&health).send().await?.error_for_status()?;
            Ok(())
        };
        self.server.start(probe).await
    }

    /// Saves a snapshot of the running etcd.
    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let snapshot = Snapshot { folder: Folder::new("snapshot")? };
        self.etcdctl(&["snapshot", "save", &snapshot.file()]).await?;
        Ok(snapshot)
    }

    /// Replaces the data with `snapshot` and starts etcd again.
    pub(super) async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        self.server.stop();
        fs::remove_dir_all(self.folder.path().join(DATA)).context("cannot remove etcd's data")?;
        let (file, flags) = (snapshot.file(), member_flags(&self.peer_port));
        let mut args = vec!["snapshot", "restore", &file];
        args.extend(flags.iter().map(String::as_str));
        self.etcdctl(&args).await?;
        self.start().await
    }

    /// The keys that start with `prefix`, and their values.
    pub(super) async fn raw(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let output = self.etcdctl(&["get", "--prefix", "--write-out=json", prefix]).await?;
        let decode = |Pair { key, value }| {
            Ok((String::from_utf8(BASE64_STANDARD.decode(key)?)?, BASE64_STANDARD.decode(value)?))
        };
        serde_json::from_slice::<Range>(&output)?.kvs.into_iter().map(decode).collect()
    }

    /// Runs etcdctl against this etcd, and returns what it printed.
    pub(super) async fn etcdctl(&self, args: &[&str]) -> Result<Vec<u8>> {
        let output = Command::from(self.folder.command(program(Program::Etcdctl).await?))
            .args(self.client_flags(["endpoints", "cacert", "cert", "key"]))
            .args(args)
            .current_dir(self.folder.path())
            .kill_on_drop(true)
            .output()
            .await
            .context("cannot run etcdctl")?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "etcdctl {} failed: {errors}", args.join(" "));
        Ok(output.stdout)
    }
}

#[derive(Deserialize)]
struct Range {
    #[serde(default)]
    kvs: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    key: String,
    #[serde(default)]
    value: String,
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

fn client_url(port: &Port, tls: bool) -> String {
    if tls { format!("https://{}", port.address()) } else { url(port) }
}

fn url(port: &Port) -> String {
    format!("http://{}", port.address())
}
