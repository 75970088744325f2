//! What the modules of a running operator share.

use std::sync::Arc;

use kube::Config;
use tokio::signal::unix::{SignalKind, signal};

use crate::cache::Watch;
use crate::lease::Fence;
use crate::metrics::Metrics;
use crate::scope::Namespaces;
use crate::{Kube, Scope};

/// One term of one operator.
#[derive(Clone)]
pub struct Operator {
    /// What the instance is called, and what it watches.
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
            fields: "",
            versions: &[],
        }
    }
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
