//! Configuring a control plane and starting it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{ApiServer, ControlPlane, Loading};
use crate::cluster::builder::MASTERS;
use crate::cluster::etcd::Etcd;
use crate::pki::{Authority, new_key};
use crate::{Folder, tuning};

/// The options of a [`ControlPlane`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ControlPlaneBuilder {
    servers: usize,
    loading: Loading,
    exceptions: BTreeMap<usize, Loading>,
    config: String,
    config_path: String,
    /// The flags that leave out unused APIs.
    fewer_apis: Vec<String>,
    flags: Vec<String>,
    overridden: Option<String>,
}

impl ControlPlaneBuilder {
    pub(super) fn new() -> Self {
        Self {
            servers: 2,
            loading: Loading::Restart,
            exceptions: BTreeMap::new(),
            config: ControlPlane::IDENTITY_ONLY.to_owned(),
            config_path: "encryption/config.yaml".to_owned(),
            fewer_apis: tuning::api_server_flags(),
            flags: Vec::new(),
            overridden: None,
        }
    }

    /// Sets the number of API servers.
    pub fn servers(mut self, count: usize) -> Self {
        self.servers = count;
        self
    }

    /// Sets how the servers load their encryption configuration.
    pub fn loading(mut self, loading: Loading) -> Self {
        self.loading = loading;
        self
    }

    /// Sets that for one server, counting from 0.
    pub fn loading_of(mut self, index: usize, loading: Loading) -> Self {
        self.exceptions.insert(index, loading);
        self
    }

    /// Sets the encryption configuration with which every server starts.
    pub fn config(mut self, text: impl Into<String>) -> Self {
        self.config = text.into();
        self
    }

    /// Sets where each server has that file, relative to its own folder.
    pub fn config_path(mut self, path: impl Into<String>) -> Self {
        self.config_path = path.into();
        self
    }

    /// Keeps one resource, such as `/events`, in a second etcd.
    pub fn second_etcd_for(mut self, resource: impl Into<String>) -> Self {
        self.overridden = Some(resource.into());
        self
    }

    /// Serves every API that Kubernetes does by default, though the servers then start more slowly.
    pub fn all_apis(mut self) -> Self {
        self.fewer_apis.clear();
        self
    }

    /// Passes a flag to every kube-apiserver, after the sandbox's own.
    pub fn api_server_flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Starts the control plane and waits until every server is ready.
    pub async fn start(self) -> Result<ControlPlane> {
        ensure!(self.servers > 0, "a control plane needs a server");
        let folder = Arc::new(Folder::new("control-plane")?);
        let authority = Authority::new()?;
        let etcd_authority = Authority::new()?;
        let mut plane = ControlPlane {
            servers: Vec::new(),
            etcd: Etcd::with_tls(folder.clone(), &etcd_authority).await?,
            second_etcd: None,
            config_path: self.config_path,
            admin: authority.client("admin", MASTERS)?.into(),
            token_key: new_key()?,
            flags: [self.fewer_apis, self.flags].concat(),
            authority,
            folder,
        };
        plane.etcd.start().await?;
        if let Some(resource) = self.overridden {
            let folder = Arc::new(Folder::new("second-etcd")?);
            let etcd = plane.second_etcd.insert(Etcd::with_tls(folder, &etcd_authority).await?);
            etcd.start().await?;
            plane.flags.push(format!("--etcd-servers-overrides={resource}#{}", etcd.url()));
        }
        for index in 0..self.servers {
            let loading = self.exceptions.get(&index).copied().unwrap_or(self.loading);
            let server = ApiServer::new(&plane, loading, &self.config).await?;
            plane.servers.push(server);
        }
        // Servers that fill an empty etcd together race, and the loser may exit.
        plane.servers[0].start().await?;
        super::start_all(&plane.servers[1..]).await?;
        Ok(plane)
    }
}
