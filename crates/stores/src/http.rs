//! HTTP to the addresses that a store's configuration names.

use std::sync::Arc;

use lanyard_net::{Client, Guard, Transports};
use lanyard_runtime::Problem;

use crate::calls::CallCounter;
use crate::error::StoreError;

/// Makes clients for the addresses that a [`Guard`] allows. Clones share connection pools.
#[derive(Clone, Default)]
pub struct Http {
    guard: Arc<Guard>,
    transports: Arc<Transports>,
    pub(crate) calls: CallCounter,
}

impl Http {
    /// The same connection pools, behind another guard.
    pub fn with_guard(&self, guard: Guard) -> Self {
        Self { guard: Arc::new(guard), ..self.clone() }
    }

    /// The same, with each call to a cloud counted in `calls`.
    pub fn counting(self, calls: CallCounter) -> Self {
        Self { calls, ..self }
    }

    /// The same connection pools and proxy, for an address that the administrator gave.
    pub fn for_administrator(&self) -> Self {
        self.with_guard(self.guard.for_administrator())
    }

    /// A client for `address` that trusts `ca_bundle`, or else the system's certificates.
    pub fn client(&self, address: &str, ca_bundle: Option<&str>) -> Result<Client, Problem> {
        let admitted = self.guard.admit(address).map_err(lanyard_net::Error::from);
        let client = admitted.and_then(|address| self.transports.client(address, ca_bundle));
        client.map_err(|error| StoreError::from(error).problem)
    }
}
