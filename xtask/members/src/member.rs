//! One member cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use lanyard_members::{Binding, Copies, Counts, Identity, Namespaces};
use parking_lot::Mutex;
use serde_json::json;

use crate::store::Store;

pub struct Member {
    pub address: SocketAddr,
    pub identity: Identity,
    pub binding: Arc<Binding>,
    pub secrets: Mutex<Store>,
    pub namespaces: Mutex<Store>,
    /// The counts of connections and requests. The stores have the others.
    pub traffic: Mutex<Counts>,
}

impl Member {
    /// Whether the token is bound in `namespace`, or with none in all namespaces.
    pub fn allows(&self, namespace: Option<&str>) -> bool {
        match &*self.binding {
            Binding::ClusterWide => true,
            Binding::Namespaces(bound) => namespace.is_some_and(|name| bound.contains(name)),
        }
    }

    pub fn counts(&self) -> Counts {
        let traffic = self.traffic.lock().clone();
        let mut store = self.secrets.lock();
        let Store { changes, last_change, listed, .. } = *store;
        let watches = store.watches() + self.namespaces.lock().watches();
        Counts { watches, changes, last_change, listed, ..traffic }
    }

    pub fn add(&self, Namespaces { names, labels }: &Namespaces) -> Result<()> {
        let mut store = self.namespaces.lock();
        for name in names {
            let mut namespace = json!({
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": name, "labels": labels},
                "spec": {"finalizers": ["kubernetes"]},
                "status": {"phase": "Active"},
            });
            namespace["metadata"]["labels"]["kubernetes.io/metadata.name"] = name.as_str().into();
            let created = store.create((String::new(), name.clone()), namespace);
            created.map_err(|refusal| anyhow!("cannot create namespace {name}: {refusal:?}"))?;
        }
        Ok(())
    }

    /// Fails unless the cluster has these Secrets and no others.
    pub fn check(&self, Copies { name, data }: &Copies) -> Result<()> {
        let (store, address) = (self.secrets.lock(), self.address);
        for (namespace, data) in data {
            let copy = store.get(&(namespace.clone(), name.clone())).and_then(|copy| copy.parsed());
            let is_right = copy.is_ok_and(|copy| copy["data"] == *data);
            ensure!(is_right, "{namespace}/{name} on {address} is missing or has the wrong data");
        }
        ensure!(store.objects.len() == data.len(), "{address} has Secrets that nobody asked for");
        Ok(())
    }
}
