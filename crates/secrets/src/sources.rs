//! The SecretSources: one poller for each, shared by everything that reads through it.
//!
//! A value is cached in the poller that fetched it and nowhere else, so it reaches only those who
//! may use that source's credential.

mod credential;
mod poller;
mod provider;
mod subscriptions;
mod vault;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use lanyard_api::lanyard::{SecretSource, SecretSourceStatus};
use lanyard_authority::Delegates;
use lanyard_runtime::status::{self, Reported, Success};
use lanyard_runtime::{Blocked, Change, Controller, Key, Next, Operator, Problem, Reason, Task};
use parking_lot::Mutex;

use self::credential::Credentials;
pub use self::poller::{Item, ItemRef, Poller};
pub use self::provider::Network;
use self::provider::Provider;
pub use self::subscriptions::Subscriptions;

/// Tells one version of a SecretSource's spec from another.
type Revision = (Option<String>, Option<i64>);

/// Follows SecretSources and reports on them.
pub struct Sources {
    operator: Operator,
    network: Arc<Network>,
    delegates: Arc<Delegates>,
    controller: Controller<SecretSource>,
    pollers: Mutex<HashMap<Key, (Revision, Weak<Poller>)>>,
    /// A source in a watched namespace is polled even while unused, so that its status is true.
    reported: Mutex<HashMap<Key, Arc<Poller>>>,
}

impl Sources {
    pub fn start(operator: &Operator, network: Arc<Network>) -> (Arc<Self>, Task) {
        let sources = Arc::new(Self {
            operator: operator.clone(),
            network,
            delegates: Arc::new(Delegates::new(operator)),
            controller: Controller::start(operator, operator.watch(operator.scope.readable())),
            pollers: Mutex::default(),
            reported: Mutex::default(),
        });
        let task = sources.controller.queue.serve(
            operator.metrics.passes("secretsource"),
            sources.clone(),
            Self::pass,
        );
        (sources, task)
    }

    /// Calls `listener` whenever a SecretSource changes.
    pub fn listen(&self, listener: impl Fn(&Change<SecretSource>) + Send + Sync + 'static) {
        self.controller.objects.listen(listener);
    }

    /// The poller of the SecretSource at `key`. The caller has checked that it may use it.
    pub fn poller(&self, key: &Key) -> Result<Arc<Poller>, Blocked> {
        let source = self.controller.objects.get(key)?.ok_or_else(|| {
            Problem::new(
                Reason::SourceNotFound,
                format!("there is no SecretSource {key}; create it, or correct sourceRef"),
            )
        })?;
        Ok(self
            .poller_of(key, &source)
            .map_err(|problem| problem.about(format!("SecretSource {key}")))?)
    }

    fn poller_of(&self, key: &Key, source: &SecretSource) -> Result<Arc<Poller>, Problem> {
        let revision = (source.metadata.uid.clone(), source.metadata.generation);
        let mut pollers = self.pollers.lock();
        let running = pollers.get(key).filter(|(known, _)| *known == revision);
        if let Some(poller) = running.and_then(|(_, poller)| poller.upgrade()) {
            return Ok(poller);
        }
        let credentials =
            Credentials::new(self.operator.hub.clone(), self.delegates.clone(), &key.namespace);
        let provider = Provider::new(&source.spec, &self.network, credentials)?;
        let interval = provider::refresh_interval(&source.spec)?;
        let (queue, woken) = (self.controller.queue.clone(), key.clone());
        let poller = Arc::new(Poller::start(provider, interval, self.network.clone(), move || {
            queue.push(woken.clone())
        }));
        pollers.insert(key.clone(), (revision, Arc::downgrade(&poller)));
        Ok(poller)
    }

    async fn pass(self: Arc<Self>, key: Key) -> Next {
        let source = match self.controller.get(&key) {
            Ok(Some(source)) => source,
            Err(Blocked::Waiting) => return Next::Rest,
            Ok(None) | Err(Blocked::By(_)) => {
                self.reported.lock().remove(&key);
                self.pollers.lock().remove(&key);
                return Next::Rest;
            }
        };
        // An inventory is shared among instances, and each only reads it.
        if !self.operator.scope.watch.contains(&key.namespace) {
            return Next::Rest;
        }
        let health = match self.poller_of(&key, &source) {
            Ok(poller) => {
                self.reported.lock().insert(key, poller.clone());
                let Some(health) = poller.health() else { return Next::Rest };
                health
            }
            Err(problem) => {
                self.reported.lock().remove(&key);
                Err(problem)
            }
        };
        let message = "the vault answers and accepts the credential".to_owned();
        let outcome = health.map(|()| Success { reason: "Available", message });
        let observed_generation = source.metadata.generation;
        let conditions = vec![status::ready(source.conditions(), observed_generation, &outcome)];
        self.controller
            .report(&source, &outcome, SecretSourceStatus { observed_generation, conditions })
            .await
    }
}
