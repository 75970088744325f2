//! Follows SecretSources, hands out their pollers, and reports their health.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use lanyard_api::lanyard::{REFRESH, SecretSource, SecretSourceSpec, SecretSourceStatus};
use lanyard_authority::Delegates;
use lanyard_runtime::duration::{DurationRange, hours, seconds};
use lanyard_runtime::status::{self, Reported, Success};
use lanyard_runtime::{
    Action, Blocked, Change, Controller, Key, Operator, Problem, Reason, Retry, Task,
};
use parking_lot::Mutex;

use super::credentials::HubCredentials;
use super::factory::PollerFactory;
use super::poll::PollTarget;
use super::poller::Poller;
use super::registry::{PollerKey, PollerRegistry};
use crate::engine::budget::{Budgets, Cost, OwnerCharges, Returning, Standing};

const INTERVALS: DurationRange = DurationRange::new(seconds(1), hours(720)).such_as("60s");

/// The controller of SecretSources.
pub struct Sources {
    operator: Operator,
    factory: Arc<PollerFactory>,
    delegates: Arc<Delegates>,
    controller: Controller<SecretSource>,
    pollers: PollerRegistry,
    charges: OwnerCharges,
    returning: Returning,
    /// A source in a watched namespace is polled even while unused, so that its status is true.
    reported: Mutex<HashMap<Key, Arc<Poller>>>,
    /// The last seen value of each source's [`REFRESH`].
    refreshes: Mutex<HashMap<Key, String>>,
}

impl Sources {
    pub fn start(
        operator: &Operator,
        factory: Arc<PollerFactory>,
        delegates: Arc<Delegates>,
    ) -> (Arc<Self>, Task) {
        let controller = Controller::start(operator, operator.watch_readable());
        let sources = Arc::new(Self {
            operator: operator.clone(),
            charges: OwnerCharges::new(&factory.budgets, &controller.queue),
            returning: Returning::new(&factory.budgets),
            factory,
            delegates,
            controller,
            pollers: PollerRegistry::default(),
            reported: Mutex::default(),
            refreshes: Mutex::default(),
        });
        let task = sources.controller.queue.serve(
            operator.metrics.reconciles("secretsource"),
            sources.clone(),
            Self::reconcile,
        );
        (sources, task)
    }

    pub fn budgets(&self) -> &Budgets {
        &self.factory.budgets
    }

    /// Calls `listener` whenever a SecretSource changes.
    pub fn listen(&self, listener: impl Fn(&Change<SecretSource>) + Send + Sync + 'static) {
        self.controller.objects.listen(listener);
    }

    /// The SecretSource at `key`, if there is one.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<SecretSource>>, Blocked> {
        Ok(self.controller.objects.get(key)?)
    }

    /// The poller of the SecretSource at `key`. The caller has checked that it may use it.
    pub fn poller(&self, key: &Key) -> Result<Arc<Poller>, Blocked> {
        let source = self.get(key)?.ok_or_else(|| {
            Problem::new(Reason::SourceNotFound, format!("there is no SecretSource {key}"))
                .fix("create it, or correct sourceRef")
        })?;
        self.poller_of(key, &source).map_err(|problem| {
            // Only the source itself is requeued when its namespace has room for it.
            let waits_for_room = problem.reason == Reason::BudgetExceeded;
            let retry = if waits_for_room { Retry::Backoff } else { problem.retry };
            problem.about(format!("SecretSource {key}")).retry(retry).into()
        })
    }

    fn poller_of(&self, key: &Key, source: &SecretSource) -> Result<Arc<Poller>, Problem> {
        self.pollers.get_or_start(&poller_key(key), &source.metadata, || {
            self.expect_working_sources(&key.namespace);
            self.charges.set(key, Cost::SOURCE, Standing::of(source))?;
            let target = self.open(key, source).inspect_err(|_| self.charges.release(key))?;
            let (queue, key) = (self.controller.queue.clone(), key.clone());
            Ok(self.factory.start(target, move || queue.push(key.clone())))
        })
    }

    fn open(&self, key: &Key, source: &SecretSource) -> Result<PollTarget, Problem> {
        let namespace = poller_key(key).credential_namespace;
        let hub = HubCredentials {
            hub: self.operator.hub.clone(),
            delegates: self.delegates.clone(),
            namespace: namespace.clone(),
        };
        let credentials = self.factory.keep(hub, &namespace);
        let config = lanyard_stores::config(&source.spec)?;
        Ok(PollTarget {
            store: lanyard_stores::open(config, self.factory.http.clone(), credentials.clone())?,
            interval: refresh_interval(&source.spec)?,
            namespace: namespace.into(),
            credentials: Some(credentials),
        })
    }

    /// After a restart, a source that was refused must not take the place of one that worked.
    fn expect_working_sources(&self, namespace: &str) {
        self.returning.expect(namespace, || {
            let listed = self.controller.objects.list_partly(namespace);
            let sources = listed.into_iter().flat_map(|listed| listed.readable);
            let working =
                sources.filter(|(_, source)| Standing::of(&**source) == Standing::Working);
            working.map(|(key, _)| key).collect()
        });
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        let source = match self.controller.get(&key) {
            Ok(Some(source)) => source,
            Err(Blocked::Waiting) => return Action::AwaitChange,
            Ok(None) | Err(Blocked::By(_)) => {
                self.reported.lock().remove(&key);
                self.pollers.remove(&poller_key(&key));
                self.refreshes.lock().remove(&key);
                self.charges.release(&key);
                self.returning.settle(&key);
                return Action::AwaitChange;
            }
        };
        self.expect_working_sources(&key.namespace);
        self.returning.settle(&key);
        if let Some(value) = source.annotations().get(REFRESH)
            && self.refreshes.lock().insert(key.clone(), value.clone()).as_ref() != Some(value)
            && let Some(poller) = self.pollers.running(&poller_key(&key))
        {
            poller.refresh();
        }
        // An inventory is shared among instances, and each only reads it.
        if !self.operator.serves(&key.namespace) {
            return Action::AwaitChange;
        }
        let health = match self.poller_of(&key, &source) {
            Ok(poller) => {
                self.reported.lock().insert(key, poller.clone());
                let Some(health) = poller.health() else { return Action::AwaitChange };
                // The poller retries, and requeues the source when its health changes.
                health.map_err(|problem| problem.retry(Retry::OnChange))
            }
            Err(problem) => {
                self.reported.lock().remove(&key);
                Err(problem)
            }
        };
        let message = "the store answers and accepts the credential".to_owned();
        let outcome = health.map(|()| Success { reason: "Available", message });
        let observed_generation = source.metadata.generation;
        let conditions = vec![status::ready(source.conditions(), observed_generation, &outcome)];
        let status = SecretSourceStatus { observed_generation, conditions };
        self.controller.report(&source, &outcome, status).await
    }
}

/// A SecretSource uses the credentials of its own namespace, whoever reads through it.
fn poller_key(source: &Key) -> PollerKey {
    let credential_namespace = source.namespace.clone();
    PollerKey {
        kind: <SecretSource as kube::Resource>::kind(&()),
        store: source.clone(),
        credential_namespace,
    }
}

fn refresh_interval(spec: &SecretSourceSpec) -> Result<Duration, Problem> {
    let Some(text) = &spec.refresh_interval else {
        return Ok(lanyard_stores::config(spec)?.default_interval());
    };
    INTERVALS.parse(text).map_err(|fix| {
        Problem::new(Reason::InvalidSpec, format!("refreshInterval {text:?} is not valid")).fix(fix)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn the_interval_has_a_default_and_bounds() {
        let cases = [
            (None, Some(60)),
            (Some("1h30m"), Some(5400)),
            (Some("0s"), None),
            (Some("60"), None),
            (Some("9999y"), None),
        ];
        for (text, seconds) in cases {
            let vault = json!({"address": "https://vault.example", "auth": {}});
            let spec = from_value(json!({"refreshInterval": text, "vault": vault})).unwrap();
            assert_eq!(refresh_interval(&spec).ok(), seconds.map(Duration::from_secs), "{text:?}");
        }
        let billed = from_value(json!({"gcp": {"project": "shop", "auth": {}}})).unwrap();
        assert_eq!(refresh_interval(&billed), Ok(Duration::from_secs(300)));
    }
}
