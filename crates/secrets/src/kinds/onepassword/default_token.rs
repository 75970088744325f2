//! The Connect server that the operator reads with its own token.

use std::sync::{Arc, Weak};

use lanyard_net::Client;
use lanyard_runtime::Problem;
use lanyard_stores::CredentialHandle;
use lanyard_stores::connect::{ConnectStore, check_token};
use parking_lot::Mutex;

use crate::engine::sources::{PollTarget, Poller, PollerFactory};
use crate::settings::DefaultToken;

/// Serves 1Password items in the namespaces that have no SecretSource for them.
pub struct DefaultStore {
    settings: DefaultToken,
    client: Client,
    factory: Arc<PollerFactory>,
    poller: Mutex<Weak<Poller>>,
}

impl DefaultStore {
    /// Fails if the token or the address cannot be used. This does not contact the server.
    pub fn new(settings: DefaultToken, factory: Arc<PollerFactory>) -> Result<Self, Problem> {
        let usable = settings.token.read().and_then(|token| check_token(&token));
        usable.map_err(|problem| problem.about(settings.token.setting()))?;
        // The administrator's own address need not be on the list that confines tenants.
        let http = factory.http.for_administrator();
        let client = http.client(&settings.address, settings.ca_bundle.as_deref());
        let client = client.map_err(|problem| problem.about("the default Connect server"))?;
        Ok(Self { settings, client, factory, poller: Mutex::default() })
    }

    /// Whether `--default-token-namespaces` covers `namespace`.
    pub fn serves(&self, namespace: &str) -> bool {
        self.settings.namespaces.contains(namespace)
    }

    /// The poller, which runs only while somebody reads through it.
    pub fn poller(&self) -> Arc<Poller> {
        let mut slot = self.poller.lock();
        if let Some(running) = slot.upgrade() {
            return running;
        }
        let source = self.settings.token.clone();
        let token = CredentialHandle::new(move || std::future::ready(source.read()));
        let store = ConnectStore::new(self.client.clone(), token, Vec::new());
        let target = PollTarget {
            store: Box::new(store),
            interval: self.settings.interval,
            namespace: "".into(),
            credentials: None,
        };
        let poller = self.factory.start(target, || {});
        *slot = Arc::downgrade(&poller);
        poller
    }
}
