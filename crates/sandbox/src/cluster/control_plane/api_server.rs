//! One of a control plane's API servers.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use kube::Client;
use kube::config::AuthInfo;

use super::ControlPlane;
use super::restarter::Restarter;
use crate::cluster::builder::{api_server_flags, write_keys};
use crate::cluster::endpoint::Endpoint;
use crate::cluster::lifecycle::api_server_ready;
use crate::server::Server;
use crate::{Folder, Port, Program};

/// Tokens must be good at every server, so the issuer is none of their addresses.
const ISSUER: &str = "https://kubernetes.default.svc";

/// How an API server comes to use a changed encryption configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loading {
    /// It looks at the file once a minute.
    Reload,
    /// It reads the file only when it starts.
    Restart,
}

/// A kube-apiserver with an encryption configuration of its own.
pub struct ApiServer {
    // Fields drop in order: nothing may restart the server once it has gone.
    restarter: Restarter,
    server: Arc<Server>,
    loading: Loading,
    endpoint: Endpoint,
    admin: AuthInfo,
    config_file: PathBuf,
    kubeconfig: PathBuf,
    _folder: Folder,
    _port: Port,
}

impl ApiServer {
    /// Prepares the next server of `plane`, without starting it.
    pub(super) async fn new(plane: &ControlPlane, loading: Loading, config: &str) -> Result<Self> {
        let name = format!("cp-{}", plane.servers.len() + 1);
        let (folder, port) = (Folder::new(&name)?, Port::reserve()?);
        let url = format!("https://{}", port.address());
        let endpoint = Endpoint { name, url, ca_pem: plane.authority.pem().to_owned() };
        write_keys(&folder, &plane.authority, &plane.token_key)?;
        folder.path().join(&plane.config_path).parent().map_or(Ok(()), fs::create_dir_all)?;
        let config_file = folder.write(&plane.config_path, config)?;
        fs::set_permissions(&config_file, Permissions::from_mode(0o600))?;

        let mut flags = api_server_flags(&port, ISSUER, &plane.etcd);
        flags.push(format!("--encryption-provider-config={}", config_file.display()));
        if loading == Loading::Reload {
            flags.push("--encryption-provider-config-automatic-reload=true".to_owned());
        }
        flags.extend_from_slice(&plane.flags);
        let server = Arc::new(Server::new(Program::KubeApiServer, &folder, flags).await?);
        let kubeconfig = endpoint.kubeconfig(plane.admin.clone(), "default")?;
        Ok(Self {
            restarter: Restarter::new(server.clone(), folder.path().join("restarts"))?,
            kubeconfig: folder.write("admin.kubeconfig", kubeconfig)?,
            admin: plane.admin.clone(),
            server,
            loading,
            endpoint,
            config_file,
            _folder: folder,
            _port: port,
        })
    }

    /// Its name in a hosts file: `cp-1` and onwards.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// The `https` URL on loopback, which stays the same across restarts.
    pub fn url(&self) -> &str {
        &self.endpoint.url
    }

    /// How it loads its encryption configuration.
    pub fn loading(&self) -> Loading {
        self.loading
    }

    /// Its encryption configuration, alone in a folder.
    pub fn config_file(&self) -> &Path {
        &self.config_file
    }

    /// The administrator's kubeconfig for this server.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A new administrator's client, which never retries and lives on the calling runtime.
    pub fn client(&self) -> Result<Client> {
        self.endpoint.client(self.admin.clone())
    }

    /// A command that kills the server and starts it again, and needs no environment.
    ///
    /// It returns once the old process is gone. A server that then exits stays down.
    pub fn restart_command(&self) -> Vec<String> {
        self.restarter.command()
    }

    /// How often [`restart_command`](Self::restart_command) has run.
    pub fn restarts(&self) -> usize {
        self.restarter.count()
    }

    /// Kills the server.
    pub fn stop(&self) {
        self.server.stop();
    }

    /// Freezes the server. Connections are accepted and get no answer.
    pub fn pause(&self) -> Result<()> {
        self.server.pause()
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> Result<()> {
        self.server.resume()
    }

    /// Starts the server, in place of any that is running, and waits until it is ready.
    pub async fn start(&self) -> Result<()> {
        self.spawn()?;
        self.ready().await
    }

    /// Starts the server without waiting, as for one that will never be ready.
    pub fn spawn(&self) -> Result<()> {
        self.server.spawn()
    }

    /// Waits until the server is ready. If it has exited, this fails at once with its log.
    pub async fn ready(&self) -> Result<()> {
        let client = self.client()?;
        self.server.ready(|| api_server_ready(&client)).await
    }
}
