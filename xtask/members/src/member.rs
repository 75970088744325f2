//! One member cluster.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use lanyard_members::{Binding, Copies, Counts, Identity};
use parking_lot::Mutex;

use crate::store::Store;

pub struct Member {
    pub address: SocketAddr,
    pub identity: Identity,
    pub binding: Arc<Binding>,
    pub store: Mutex<Store>,
    /// The counts of connections and requests. The store has the others.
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
        let mut store = self.store.lock();
        let Store { changes, last_change, listed, .. } = *store;
        Counts { watches: store.watches(), changes, last_change, listed, ..traffic }
    }

    /// Fails unless the cluster has these Secrets and no others.
    pub fn check(&self, Copies { name, data }: &Copies) -> Result<()> {
        let (store, address) = (self.store.lock(), self.address);
        for (namespace, data) in data {
            let copy = store.get(&(namespace.clone(), name.clone())).and_then(|copy| copy.parsed());
            let is_right = copy.is_ok_and(|copy| copy["data"] == *data);
            ensure!(is_right, "{namespace}/{name} on {address} is missing or has the wrong data");
        }
        ensure!(store.secrets.len() == data.len(), "{address} has Secrets that nobody asked for");
        Ok(())
    }
}
