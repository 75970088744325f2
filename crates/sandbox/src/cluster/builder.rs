//! Configuring a cluster and starting it for the first time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::config::AuthInfo;
use rcgen::KeyPair;

use super::endpoint::Endpoint;
use super::etcd::Etcd;
use super::{Cluster, audit};
use crate::pki::Authority;
use crate::rsa::new_rsa_key;
use crate::server::Server;
use crate::{Folder, Port, Program, program, tuning};

pub(super) const MASTERS: &[&str] = &["system:masters"];

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    // The endpoint reconciler refuses a loopback address.
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=10.0.0.0/24",
    "--authorization-mode=RBAC",
    "--client-ca-file=ca.crt",
    "--tls-cert-file=server.crt",
    "--tls-private-key-file=server.key",
    "--service-account-key-file=tokens.pub",
    "--service-account-signing-key-file=tokens.key",
    // Streaming lists need progress notifications, which the pinned etcd lacks.
    "--feature-gates=WatchList=false",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
];

const CONTROLLER_MANAGER_FLAGS: &[&str] =
    &["--kubeconfig=controllers.kubeconfig", "--leader-elect=false", "--secure-port=0"];

const HIGH_RATE_LIMITS: &[&str] = &["--kube-api-qps=1000", "--kube-api-burst=2000"];

const CONTROLLERS: &str = "--controllers=garbage-collector-controller,namespace-controller,\
                           serviceaccount-controller,clusterrole-aggregation-controller";

const PROVIDER_FLAGS: &[&str] = &[
    "--controllers=certificatesigningrequest-signing-controller,resourcequota-controller",
    "--cluster-signing-cert-file=ca.crt",
    "--cluster-signing-key-file=ca.key",
];

/// The options of a [`Cluster`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ClusterBuilder {
    name: String,
    audit_log: bool,
    busy: bool,
    controllers: bool,
    provider: bool,
    default_rate_limits: bool,
    api_server_flags: Vec<String>,
    controller_manager_flags: Vec<String>,
}

impl ClusterBuilder {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            audit_log: false,
            busy: false,
            controllers: true,
            provider: false,
            default_rate_limits: false,
            api_server_flags: Vec::new(),
            controller_manager_flags: Vec::new(),
        }
    }

    /// Records requests, for [`Cluster::audit_events`].
    pub fn audit_log(mut self) -> Self {
        self.audit_log = true;
        self
    }

    /// Lets the API server use every core, since many tests will call it at once.
    pub fn busy(mut self) -> Self {
        self.busy = true;
        self
    }

    /// Leaves out kube-controller-manager, and with it garbage collection, namespace deletion,
    /// default ServiceAccounts and role aggregation.
    pub fn without_controllers(mut self) -> Self {
        self.controllers = false;
        self
    }

    /// Passes a flag such as `--watch-cache=false` to kube-apiserver, after the sandbox's own.
    pub fn api_server_flag(mut self, flag: impl Into<String>) -> Self {
        self.api_server_flags.push(flag.into());
        self
    }

    /// Has kube-controller-manager keep ResourceQuotas, and sign with the cluster's authority the
    /// CertificateSigningRequests that somebody else approves.
    pub fn provider(mut self) -> Self {
        self.provider = true;
        self
    }

    /// Sets the longest life of a certificate that a [`provider`](Self::provider) signs.
    pub fn signing_duration(self, life: Duration) -> Self {
        self.controller_manager_flag(format!("--cluster-signing-duration={}ms", life.as_millis()))
    }

    /// Leaves kube-controller-manager at its own rate limits, which the sandbox otherwise raises.
    pub fn default_rate_limits(mut self) -> Self {
        self.default_rate_limits = true;
        self
    }

    /// Passes a flag to kube-controller-manager, which overrides the sandbox's own.
    ///
    /// Lists of controllers add up. Leave one out with `--controllers=-resourcequota-controller`
    /// or `--controllers=-certificatesigningrequest-signing-controller`.
    pub fn controller_manager_flag(mut self, flag: impl Into<String>) -> Self {
        self.controller_manager_flags.push(flag.into());
        self
    }

    /// Starts the cluster and waits until it is ready.
    pub async fn start(self) -> Result<Cluster> {
        let folder = Arc::new(Folder::new(&self.name)?);
        let port = Port::reserve()?;
        let authority = Authority::new()?;
        let endpoint = Endpoint {
            name: self.name.clone(),
            url: format!("https://{}", port.address()),
            ca_pem: authority.pem().to_owned(),
        };
        // RSA, as kubeadm makes it: some clouds verify no other signature.
        let token_key = new_rsa_key()?;
        write_keys(&folder, &authority, &token_key)?;
        let admin = AuthInfo::from(authority.client("admin", MASTERS)?);
        let kubeconfig = endpoint.kubeconfig(admin.clone(), "default")?;

        let etcd = Etcd::new(folder.clone()).await?;
        let api_server = self.api_server(&folder, &port, &endpoint, &etcd).await?;
        let controllers = if self.controllers {
            Some(self.controller_manager(&folder, &authority, &endpoint).await?)
        } else {
            None
        };
        let cluster = Cluster {
            controllers,
            api_server,
            etcd,
            kubeconfig: folder.write("admin.kubeconfig", kubeconfig)?,
            kubectl: program(Program::Kubectl).await?,
            helm: program(Program::Helm).await?,
            token_public_key: token_key.public_key_pem(),
            audit_log: audit::Log::new(folder.path().join(audit::LOG)),
            admin,
            authority,
            endpoint,
            folder,
            _port: port,
        };
        cluster.etcd.start().await?;
        cluster.restart().await?;
        Ok(cluster)
    }

    async fn api_server(
        &self,
        folder: &Folder,
        port: &Port,
        endpoint: &Endpoint,
        etcd: &Etcd,
    ) -> Result<Server> {
        let mut flags = api_server_flags(port, &endpoint.url, etcd);
        flags.extend(tuning::api_server_flags());
        if self.audit_log {
            folder.write("audit-policy.yaml", audit::policy())?;
            flags.extend([
                "--audit-policy-file=audit-policy.yaml".to_owned(),
                format!("--audit-log-path={}", audit::LOG),
                // In megabytes. Rotation would hide the early events.
                "--audit-log-maxsize=100000".to_owned(),
            ]);
        }
        flags.extend_from_slice(&self.api_server_flags);
        let server = Server::new(Program::KubeApiServer, folder, flags).await?;
        Ok(if self.busy { server.with_all_cores() } else { server })
    }

    async fn controller_manager(
        &self,
        folder: &Folder,
        authority: &Authority,
        endpoint: &Endpoint,
    ) -> Result<Server> {
        let identity = authority.client("system:kube-controller-manager", MASTERS)?;
        let kubeconfig = endpoint.kubeconfig(identity.into(), "default")?;
        folder.write("controllers.kubeconfig", kubeconfig)?;
        let mut flags = owned(CONTROLLER_MANAGER_FLAGS);
        flags.extend(tuning::controller_manager_flags());
        if !self.default_rate_limits {
            flags.extend(owned(HIGH_RATE_LIMITS));
        }
        // The last value of a flag counts, but the first mention of a controller.
        flags.extend_from_slice(&self.controller_manager_flags);
        flags.push(CONTROLLERS.to_owned());
        if self.provider {
            folder.write("ca.key", authority.key_pem())?;
            flags.extend(owned(PROVIDER_FLAGS));
        }
        Server::new(Program::KubeControllerManager, folder, flags).await
    }
}

/// The flags that every API server has.
pub(super) fn api_server_flags(port: &Port, issuer: &str, etcd: &Etcd) -> Vec<String> {
    let mut flags = owned(API_SERVER_FLAGS);
    flags.push(format!("--secure-port={}", port.number()));
    flags.push(format!("--service-account-issuer={issuer}"));
    flags.extend(etcd.client_flags([
        "etcd-servers",
        "etcd-cafile",
        "etcd-certfile",
        "etcd-keyfile",
    ]));
    flags
}

/// Writes the files that [`API_SERVER_FLAGS`] names.
pub(super) fn write_keys(
    folder: &Folder,
    authority: &Authority,
    token_key: &KeyPair,
) -> Result<()> {
    let server = authority.server()?;
    folder.write("ca.crt", authority.pem())?;
    folder.write("server.crt", server.certificate)?;
    folder.write("server.key", server.key)?;
    folder.write("tokens.pub", token_key.public_key_pem())?;
    folder.write("tokens.key", token_key.serialize_pem())?;
    Ok(())
}

fn owned(flags: &[&str]) -> Vec<String> {
    flags.iter().map(|&flag| flag.to_owned()).collect()
}
