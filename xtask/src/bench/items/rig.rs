//! The servers of one benchmark, and what is put in them.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::Client;
use kube::api::{DeleteParams, ListParams};
use lanyard_runtime::{Key, Kind};
use lanyard_sandbox::connect::Connect;
use lanyard_sandbox::{Cluster, Instance};

use super::logins::{Login, NAMESPACES, VAULT, namespace};
use super::resource::OnePasswordItem;
use crate::bench::bulk::{self, Write};

/// How many Secrets that are none of the operator's business are put beside its own.
pub const UNRELATED_SECRETS: usize = 10_000;

/// The size of each of the [`UNRELATED_SECRETS`].
pub const UNRELATED_KIB: usize = 4;

/// A cluster with Lanyard installed for all namespaces, and a Connect server.
pub struct Rig<'a> {
    pub cluster: &'a Cluster,
    /// A client with the cluster administrator's permissions.
    pub admin: Client,
    pub instance: Instance<'a>,
    /// The stand-in for Connect.
    pub connect: Connect,
    /// The operator's token for Connect.
    pub token: String,
    /// What is to be synced.
    pub logins: Vec<Login>,
    vault: String,
}

impl<'a> Rig<'a> {
    /// A rig for `count` logins, which are in neither the vault nor the cluster yet.
    pub async fn new(binary: &Path, cluster: &'a Cluster, count: usize) -> Result<Self> {
        let connect = Connect::start()?;
        let vault = connect.vault(VAULT);
        let rig = Self {
            cluster,
            admin: cluster.client()?,
            instance: Instance::install(binary, cluster, "lanyard", &[]).await?,
            token: connect.token(&[&vault]),
            logins: (0..count).map(Login::new).collect(),
            connect,
            vault,
        };
        rig.send((0..NAMESPACES).map(|number| {
            let metadata = Key::cluster_scoped(namespace(number)).metadata();
            bulk::create(&Namespace { metadata, ..Namespace::default() })
        }))
        .await?;
        Ok(rig)
    }

    /// How long one life of the operator may last: many times what even a debug build needs.
    pub fn patience(&self) -> Duration {
        Duration::from_millis(60_000 + 50 * self.logins.len() as u64)
    }

    /// Puts the logins in the vault.
    pub fn fill_vault(&self) {
        for login in &self.logins {
            self.connect.add(&self.vault, &login.item());
        }
    }

    /// Leaves the cluster with a new `OnePasswordItem` for each login, and no Secrets.
    pub async fn reset(&self) -> Result<()> {
        self.delete_all::<Secret>().await?;
        self.delete_all::<OnePasswordItem>().await?;
        self.send(self.logins.iter().map(|login| bulk::create(&login.resource()))).await
    }

    /// Creates the [`UNRELATED_SECRETS`].
    pub async fn add_unrelated_secrets(&self) -> Result<()> {
        let mut payload = vec![0; UNRELATED_KIB << 10];
        fastrand::fill(&mut payload);
        let data = Some([("payload".to_owned(), ByteString(payload))].into());
        self.send((0..UNRELATED_SECRETS).map(|number| {
            let metadata = Key::new(namespace(0), format!("unrelated-{number}")).metadata();
            bulk::create(&Secret { metadata, data: data.clone(), ..Secret::default() })
        }))
        .await
    }

    async fn delete_all<K: Kind>(&self) -> Result<()> {
        self.send((0..NAMESPACES).map(|number| {
            let requests = bulk::requests::<K>(Some(&namespace(number)));
            Ok(requests.delete_collection(&DeleteParams::default(), &ListParams::default())?)
        }))
        .await
    }

    async fn send(&self, writes: impl Iterator<Item = Result<Write>>) -> Result<()> {
        bulk::send(&self.admin, writes).await
    }
}
