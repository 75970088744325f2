//! A Kubernetes control plane made of plain processes.

mod apply;
mod audit;
mod authorizer;
mod builder;
mod control_plane;
mod endpoint;
mod etcd;
mod lifecycle;
mod stored;
mod users;

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use kube::Client;
use kube::config::AuthInfo;
use tokio::process::Command;

pub use self::audit::AuditEvent;
pub use self::builder::ClusterBuilder;
pub use self::control_plane::{ApiServer, ControlPlane, ControlPlaneBuilder, Loading};
use self::endpoint::Endpoint;
use self::etcd::Etcd;
pub use self::etcd::Snapshot;
use crate::pki::Authority;
use crate::relay::Relay;
use crate::server::Server;
use crate::{Folder, Port, tuning};

/// etcd, kube-apiserver with RBAC, and kube-controller-manager. It has no nodes, so no pod runs.
pub struct Cluster {
    // Fields drop in order: the servers must go before their folder and port.
    controllers: Option<Server>,
    api_server: Server,
    etcd: Etcd,
    endpoint: Endpoint,
    authority: Authority,
    admin: AuthInfo,
    audit_log: audit::Log,
    token_public_key: String,
    kubeconfig: PathBuf,
    kubectl: PathBuf,
    helm: PathBuf,
    folder: Arc<Folder>,
    _port: Port,
}

impl Cluster {
    /// Starts a cluster with the default options and waits until it is ready.
    pub async fn start(name: &str) -> Result<Self> {
        Self::builder(name).start().await
    }

    /// The options for a cluster called `name`.
    pub fn builder(name: &str) -> ClusterBuilder {
        ClusterBuilder::new(name)
    }

    /// The cluster's name, which is also that of the context in its kubeconfigs.
    pub fn name(&self) -> &str {
        &self.endpoint.name
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.endpoint.url
    }

    /// A new relay to the API server, with a certificate from the same authority.
    pub fn relay(&self) -> Result<Relay> {
        Relay::start(self.server(), Some(&self.authority))
    }

    /// The certificate of the authority that signed the API server's.
    pub fn ca_pem(&self) -> &str {
        &self.endpoint.ca_pem
    }

    /// The `iss` claim of ServiceAccount tokens, and their default audience.
    pub fn issuer(&self) -> &str {
        &self.endpoint.url
    }

    /// The key that verifies this cluster's ServiceAccount tokens.
    pub fn service_account_public_key_pem(&self) -> &str {
        &self.token_public_key
    }

    /// The kubeconfig of the administrator, the user `admin` in `system:masters`.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A new administrator's client, which never retries and lives on the calling runtime.
    pub fn client(&self) -> Result<Client> {
        self.endpoint.client(self.admin.clone())
    }

    /// Applies YAML documents in order, server-side, forcibly and as the administrator.
    ///
    /// An object that needs a namespace and names none goes to `default`. When this returns, any
    /// CRDs are established, and any roles and bindings in force. If the API server refuses an
    /// object, the error holds its [`kube::Error`].
    pub async fn apply(&self, yaml: &str) -> Result<()> {
        apply::apply(&self.client()?, yaml).await
    }

    /// Waits until every change that has been made to a role or a binding is in force.
    pub async fn authorizer_synced(&self) -> Result<()> {
        authorizer::synced(&self.client()?).await
    }

    /// A kubectl command that acts as the administrator.
    pub fn kubectl(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        self.command(&self.kubectl, args)
    }

    /// A helm command that acts as the administrator.
    pub fn helm(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        self.command(&self.helm, args)
    }

    /// The requests answered so far, oldest first. Needs [`ClusterBuilder::audit_log`].
    ///
    /// A request is logged just after its response is sent, so wait for the latest to appear. Unless
    /// [`tuning`] is off, the administrator's reads and the control plane's own requests are left out.
    pub fn audit_events(&self) -> Result<Vec<AuditEvent>> {
        self.audit_log.events(|_| true)
    }

    /// Those of the [`audit_events`](Self::audit_events) that `user` made.
    pub fn requests_by(&self, user: &str) -> Result<Vec<AuditEvent>> {
        self.audit_log.events(|event| event.user == user)
    }

    fn command(&self, program: &Path, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
        let mut command = Command::from(self.folder.command(program));
        command.args(args).env("KUBECONFIG", &self.kubeconfig).kill_on_drop(true);
        command.envs(tuning::go_variables());
        command
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster")
            .field("name", &self.name())
            .field("server", &self.server())
            .finish_non_exhaustive()
    }
}
