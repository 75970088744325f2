//! What the modules of a running operator share.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::Config;
use tokio::signal::unix::{SignalKind, signal};

use crate::cache::{Gate, Membership, Selection, Watch, follow_selector};
use crate::lease::Fence;
use crate::metrics::Metrics;
use crate::scope::Namespaces;
use crate::{Kube, Scope, Task};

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
    /// The namespaces that match `--watch-selector`. [`Operator::following_selector`] sets it.
    pub selection: Option<Arc<Selection>>,
}

impl Operator {
    /// The same term, which obeys the scope's selector, if any. The task follows the namespaces.
    pub fn following_selector(self) -> (Self, Option<Task>) {
        let follow = |selector| follow_selector(&self.watch_with(Namespaces::All, None), selector);
        let (selection, task) = self.scope.watch_selector().map(follow).unzip();
        (Self { selection, ..self }, task)
    }

    /// Whether the instance acts in `namespace`, by its watch list or by the labels last seen. A cache
    /// from [`Operator::watch`] tells its listeners when that changes.
    pub fn serves(&self, namespace: &str) -> bool {
        let selection = self.selection.as_deref();
        self.scope.watch.contains(namespace)
            && selection.is_none_or(|known| known.membership(namespace) == Membership::Selected)
    }

    /// Whether a reference may point into `namespace`: it is served, or an inventory.
    pub fn reads(&self, namespace: &str) -> bool {
        self.serves(namespace) || self.scope.inventory.contains(namespace)
    }

    /// A watch of all objects in `namespaces` on the hub. A selector leaves of all namespaces those
    /// that match, and of a list also the inventory and the instance's own.
    pub fn watch(&self, namespaces: Namespaces) -> Watch<'_> {
        let Scope { inventory, namespace: own, .. } = &*self.scope;
        let exempt = namespaces.listed().filter(|name| inventory.contains(*name) || *name == own);
        let exempt = BTreeSet::from_iter(exempt.cloned());
        let needs_gate = !Namespaces::Only(exempt.clone()).covers(&namespaces);
        self.watch_with(namespaces, self.gate(exempt).filter(|_| needs_gate))
    }

    /// A watch of all objects in the namespaces that the instance [reads](Operator::reads).
    pub fn watch_readable(&self) -> Watch<'_> {
        self.watch_with(self.scope.readable(), self.gate(self.scope.inventory.clone()))
    }

    fn gate(&self, exempt: BTreeSet<String>) -> Option<Gate> {
        self.selection.clone().map(|selection| Gate::new(selection, exempt))
    }

    fn watch_with(&self, namespaces: Namespaces, gate: Option<Gate>) -> Watch<'_> {
        Watch {
            kube: &self.hub,
            cluster: "",
            metrics: &self.metrics,
            namespaces,
            labels: "",
            fields: "",
            versions: &[],
            gate,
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
