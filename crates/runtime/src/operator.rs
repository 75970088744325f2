//! What the modules of a running operator share.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::Config;
use tokio::signal::unix::{SignalKind, signal};

use crate::lease::Fence;
use crate::metrics::Metrics;
use crate::mirror::Watch;
use crate::scope::Namespaces;
use crate::{ApiError, Fault, Key, Kube, Scope};

/// One term of one operator.
#[derive(Clone)]
pub struct Operator {
    /// Its settings.
    pub scope: Arc<Scope>,
    /// The hub's ID.
    pub hub_id: Arc<str>,
    /// The hub, under the operator's own identity.
    pub hub: Kube,
    /// How the hub is reached.
    pub hub_config: Arc<Config>,
    /// What every client of this term must obey, if there is an election.
    pub fence: Option<Fence>,
    /// The process's metrics.
    pub metrics: Metrics,
}

impl Operator {
    /// A watch of all objects in `namespaces` on the hub.
    pub fn watch(&self, namespaces: Namespaces) -> Watch<'_> {
        Watch {
            kube: &self.hub,
            cluster: "",
            metrics: &self.metrics,
            namespaces,
            labels: "",
            versions: &[],
        }
    }
}

/// The hub's ID: the configured one, or else the UID of `kube-system`.
pub async fn hub_id(hub: &Kube, configured: Option<&str>) -> Result<String, ApiError> {
    if let Some(id) = configured {
        return Ok(id.to_owned());
    }
    let namespace = hub.get::<Namespace>(&Key::cluster_scoped("kube-system")).await?;
    namespace.and_then(|namespace| namespace.metadata.uid).ok_or_else(|| ApiError {
        action: "learn the hub's ID".to_owned(),
        fault: Fault::NotFound("there is no namespace kube-system; set --hub-id".to_owned()),
    })
}

/// Catches SIGTERM and SIGINT from now on. The future ends when one arrives.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
