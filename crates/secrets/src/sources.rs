//! The SecretSources: one poller for each, shared by everything that reads through it.
//!
//! A value is cached in the poller that fetched it and nowhere else, so it reaches only those who
//! may use that source's credential.

mod connect;
mod credential;
mod item;
mod network;
mod poller;
mod provider;
mod round;
mod subscriptions;
mod vault;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use kube::ResourceExt;
use lanyard_api::lanyard::{SecretSource, SecretSourceStatus};
use lanyard_authority::Delegates;
use lanyard_runtime::status::{self, Reported, Success};
use lanyard_runtime::{Action, Blocked, Change, Controller, Key, Operator, Problem, Reason, Task};
use parking_lot::Mutex;

use self::connect::{ConnectSource, Token};
use self::credential::Credentials;
pub use self::item::{Item, ItemRef};
pub use self::network::Network;
pub use self::poller::Poller;
use self::provider::Provider;
pub use self::subscriptions::Subscriptions;
use crate::Settings;

/// Giving this annotation a new value has an object's items read now.
pub const REFRESH: &str = "lanyard.dev/refresh";

/// Tells one version of a SecretSource's spec from another.
type Revision = (Option<String>, Option<i64>);

/// Follows SecretSources and reports on them.
pub struct Sources {
    operator: Operator,
    settings: Arc<Settings>,
    network: Arc<Network>,
    delegates: Arc<Delegates>,
    controller: Controller<SecretSource>,
    pollers: Mutex<HashMap<Key, (Revision, Weak<Poller>)>>,
    /// A source in a watched namespace is polled even while unused, so that its status is true.
    reported: Mutex<HashMap<Key, Arc<Poller>>>,
    default: Mutex<Weak<Poller>>,
    /// The last seen value of each source's [`REFRESH`].
    refreshes: Mutex<HashMap<Key, String>>,
}

impl Sources {
    pub fn start(
        operator: &Operator,
        settings: Arc<Settings>,
        network: Arc<Network>,
    ) -> (Arc<Self>, Task) {
        let sources = Arc::new(Self {
            operator: operator.clone(),
            settings,
            network,
            delegates: Arc::new(Delegates::new(operator)),
            controller: Controller::start(operator, operator.watch(operator.scope.readable())),
            pollers: Mutex::default(),
            reported: Mutex::default(),
            default: Mutex::default(),
            refreshes: Mutex::default(),
        });
        let task = sources.controller.queue.serve(
            operator.metrics.reconciles("secretsource"),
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
            Problem::new(Reason::SourceNotFound, format!("there is no SecretSource {key}"))
                .fix("create it, or correct sourceRef")
        })?;
        Ok(self
            .poller_of(key, &source)
            .map_err(|problem| problem.about(format!("SecretSource {key}")))?)
    }

    /// The poller of the SecretSource at `key`, which must be on Connect if it exists.
    pub fn connect_poller(&self, key: &Key) -> Result<Option<Arc<Poller>>, Blocked> {
        let Some(source) = self.controller.objects.get(key)? else { return Ok(None) };
        if source.spec.one_password_connect.is_none() {
            let message = format!(
                "SecretSource {key} serves 1Password items, so it needs onePasswordConnect"
            );
            return Err(Problem::new(Reason::InvalidSpec, message).into());
        }
        self.poller(key).map(Some)
    }

    /// The poller of the default token, which runs only while somebody reads through it.
    pub fn default_poller(&self) -> Option<Arc<Poller>> {
        let mut slot = self.default.lock();
        if let Some(running) = slot.upgrade() {
            return Some(running);
        }
        let (default, client) =
            (self.settings.default_token.as_ref()?, self.network.default_client.clone()?);
        let (token, allow_empty) =
            (Token::Default(default.token.clone()), self.settings.allow_empty_values);
        let source = ConnectSource::new(client, token, Vec::new(), allow_empty, default.interval);
        let poller = Arc::new(Poller::start(
            Provider::Connect(Box::new(source)),
            default.interval,
            self.network.clone(),
            || {},
        ));
        *slot = Arc::downgrade(&poller);
        Some(poller)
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
        let provider = Provider::new(&source.spec, &self.settings, &self.network, credentials)?;
        let interval = provider::refresh_interval(&source.spec)?;
        let (queue, woken) = (self.controller.queue.clone(), key.clone());
        let poller = Arc::new(Poller::start(provider, interval, self.network.clone(), move || {
            queue.push(woken.clone())
        }));
        pollers.insert(key.clone(), (revision, Arc::downgrade(&poller)));
        Ok(poller)
    }

    async fn pass(self: Arc<Self>, key: Key) -> Action {
        let source = match self.controller.get(&key) {
            Ok(Some(source)) => source,
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Ok(None) | Err(Blocked::By(_)) => {
                self.reported.lock().remove(&key);
                self.pollers.lock().remove(&key);
                self.refreshes.lock().remove(&key);
                return Action::AwaitChange;
            }
        };
        if let Some(value) = source.annotations().get(REFRESH)
            && self.refreshes.lock().insert(key.clone(), value.clone()).as_ref() != Some(value)
            && let Some(poller) =
                self.pollers.lock().get(&key).and_then(|(_, poller)| poller.upgrade())
        {
            poller.refresh();
        }
        // An inventory is shared among instances, and each only reads it.
        if !self.operator.scope.watch.contains(&key.namespace) {
            return Action::AwaitChange;
        }
        let health = match self.poller_of(&key, &source) {
            Ok(poller) => {
                self.reported.lock().insert(key, poller.clone());
                let Some(health) = poller.health() else { return Action::AwaitChange };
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
