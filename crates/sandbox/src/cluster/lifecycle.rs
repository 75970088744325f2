//! Taking a cluster away and bringing it back.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::{Api, Client};

use super::{Cluster, Snapshot};

impl Cluster {
    /// Kills the API server and the controllers. Connections are refused until a restart.
    pub async fn stop(&self) -> Result<()> {
        self.stop_controllers();
        self.api_server.stop();
        Ok(())
    }

    /// Kills kube-controller-manager, until [`restart_controllers`](Self::restart_controllers).
    pub fn stop_controllers(&self) {
        if let Some(controllers) = &self.controllers {
            controllers.stop();
        }
    }

    /// Starts the API server and the controllers afresh, on the same port with the same data.
    pub async fn restart(&self) -> Result<()> {
        self.stop().await?;
        let client = self.client()?;
        self.api_server.start(|| api_server_ready(&client)).await?;
        self.restart_controllers().await
    }

    /// Starts kube-controller-manager afresh, if the cluster has one.
    ///
    /// The garbage collector looks for new kinds only every 30 seconds. Call this after installing
    /// CRDs to have it follow their owner references at once.
    pub async fn restart_controllers(&self) -> Result<()> {
        let Some(controllers) = &self.controllers else {
            return Ok(());
        };
        let client = self.client()?;
        controllers.start(|| controllers_have_run(&client)).await
    }

    /// Freezes the API server. Connections are accepted and get no answer.
    pub fn pause(&self) -> Result<()> {
        self.api_server.pause()
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self) -> Result<()> {
        self.api_server.resume()
    }

    /// Takes an etcd snapshot.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.etcd.snapshot().await
    }

    /// Restores an etcd snapshot and restarts the cluster on the same port.
    ///
    /// As after a real restore, resource versions go back to what they were.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        self.stop().await?;
        self.etcd.restore(snapshot).await?;
        self.restart().await
    }
}

/// Succeeds once the API server is ready for use.
pub(super) async fn api_server_ready(client: &Client) -> Result<()> {
    let request = http::Request::get("/readyz").body(Vec::new())?;
    client.request_text(request).await?;
    // Readiness does not wait for the built-in namespaces.
    Api::<Namespace>::all(client.clone()).get("default").await?;
    Ok(())
}

async fn controllers_have_run(client: &Client) -> Result<()> {
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), "default");
    accounts.get("default").await?;
    // Rules flow from `view` through `edit`, so `admin` is the last to be complete.
    let admin = Api::<ClusterRole>::all(client.clone()).get("admin").await?;
    let reads_pods = admin.rules.iter().flatten().any(|rule| {
        rule.verbs.iter().any(|verb| verb == "get")
            && rule.resources.iter().flatten().any(|name| name == "pods")
    });
    ensure!(reads_pods, "the built-in roles are not aggregated yet");
    Ok(())
}
