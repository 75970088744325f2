//! Several API servers over one etcd, for tests of encryption at rest.

mod api_server;
mod builder;
mod restarter;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use kube::config::AuthInfo;
use rcgen::KeyPair;
use serde_json::{Value, json};

pub use self::api_server::{ApiServer, Loading};
pub use self::builder::ControlPlaneBuilder;
use super::etcd::Etcd;
use super::{Snapshot, apply};
use crate::pki::Authority;
use crate::{Folder, Sshd};

/// API servers that share an etcd, which demands a client certificate. It has no controllers.
pub struct ControlPlane {
    // Fields drop in order: the servers must go before their folder.
    servers: Vec<ApiServer>,
    etcd: Etcd,
    second_etcd: Option<Etcd>,
    config_path: String,
    authority: Authority,
    admin: AuthInfo,
    token_key: KeyPair,
    flags: Vec<String>,
    folder: Arc<Folder>,
}

impl ControlPlane {
    /// The encryption configuration that servers have by default.
    pub const IDENTITY_ONLY: &str = "apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
- resources: [secrets]
  providers:
  - identity: {}
";

    /// Starts two servers that load by restart, and waits until they are ready.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// The options for a control plane.
    pub fn builder() -> ControlPlaneBuilder {
        ControlPlaneBuilder::new()
    }

    /// The API servers, of which there is at least one.
    pub fn servers(&self) -> &[ApiServer] {
        &self.servers
    }

    /// Starts one more server, with `config` as its encryption configuration.
    pub async fn add_server(&mut self, loading: Loading, config: &str) -> Result<&ApiServer> {
        let server = self.add_stopped_server(loading, config).await?;
        server.start().await?;
        Ok(server)
    }

    /// Adds a server that is yet to be started, like a host that has not joined.
    pub async fn add_stopped_server(
        &mut self,
        loading: Loading,
        config: &str,
    ) -> Result<&ApiServer> {
        let server = ApiServer::new(self, loading, config).await?;
        Ok(self.servers.push_mut(server))
    }

    /// Starts every server afresh, and waits until all are ready.
    pub async fn start_servers(&self) -> Result<()> {
        start_all(&self.servers).await
    }

    /// The administrator's kubeconfig, which names the first server and is good for all.
    pub fn kubeconfig(&self) -> &Path {
        self.servers[0].kubeconfig()
    }

    /// Applies YAML through the first server, as [`Cluster::apply`](crate::Cluster::apply) does.
    pub async fn apply(&self, yaml: &str) -> Result<()> {
        apply::apply(&self.servers[0].client()?, yaml).await
    }

    /// A `ControlPlane` document for these servers, reached locally or through `sshd`.
    pub fn hosts(&self, sshd: Option<&Sshd>) -> Value {
        let host = |server: &ApiServer| {
            let mut host = json!({
                "name": server.name(),
                "apiServer": server.url(),
                "configFile": server.config_file(),
            });
            match server.loading() {
                Loading::Reload => host["reload"] = json!(true),
                Loading::Restart => host["restartCommand"] = json!(server.restart_command()),
            }
            if let Some(sshd) = sshd {
                host["ssh"] = json!(sshd.alias());
            }
            host
        };
        let [ca, certificate, key] = self.etcd.client_files();
        let mut hosts = json!({
            "apiVersion": "lanyard.dev/v1alpha1",
            "kind": "ControlPlane",
            "hosts": self.servers.iter().map(host).collect::<Vec<_>>(),
            "etcd": {
                "endpoints": [self.etcd.url()],
                "caFile": ca,
                "certFile": certificate,
                "keyFile": key,
            },
        });
        if let Some(sshd) = sshd {
            hosts["sshConfig"] = json!(sshd.config_file());
        }
        hosts
    }

    /// Writes [`hosts`](Self::hosts) to a new file.
    pub fn hosts_file(&self, sshd: Option<&Sshd>) -> Result<PathBuf> {
        self.write_hosts(&self.hosts(sshd))
    }

    /// Writes an edited [`hosts`](Self::hosts) to a new file.
    pub fn write_hosts(&self, hosts: &Value) -> Result<PathBuf> {
        let name = format!("hosts-{:016x}.yaml", fastrand::u64(..));
        self.folder.write(&name, serde_json::to_string_pretty(hosts)?)
    }

    /// The keys that start with `prefix`, in order, and their values as etcd stores them.
    pub async fn raw(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        self.etcd.raw(prefix).await
    }

    /// Runs etcdctl as a client of this etcd, and returns what it printed.
    pub async fn etcdctl(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.etcd.etcdctl(args).await
    }

    /// Takes an etcd snapshot.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.etcd.snapshot().await
    }

    /// Stops the API servers and restores an etcd snapshot.
    ///
    /// They stay down until [`start_servers`](Self::start_servers), as they may lack its keys.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        self.servers.iter().for_each(ApiServer::stop);
        self.etcd.restore(snapshot).await
    }
}

async fn start_all(servers: &[ApiServer]) -> Result<()> {
    servers.iter().try_for_each(ApiServer::spawn)?;
    for server in servers {
        server.ready().await?;
    }
    Ok(())
}
