//! Keeps the profiles that this instance manages: publishes them from credential Secrets, renews
//! and backs up their tokens, and reports their health. Other managers' profiles are only ever read.

pub mod health;
mod publication;
mod successor;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use lanyard_api::multicluster::{ClusterProfile, ClusterProfileStatus};
use lanyard_runtime::backoff::jitter;
use lanyard_runtime::metrics::{Metrics, ScopedGauge};
use lanyard_runtime::{
    Action, ApiError, Blocked, Change, Fault, Key, Problem, Queue, Reason, Reporter, Task, spawn,
};
use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use self::publication::Publication;
pub use self::publication::{check_credential, cluster_labels, profile_of};
use crate::backup::{self, BackupWrite};
use crate::credential::REMOVING_ANNOTATION;
use crate::entry::Entry;
use crate::inventory::index::Index;
use crate::inventory::{Inventory, SecretMetadata};
use crate::renewal;

/// A reconcile waits on another cluster, so many must be able to hang at once.
const CONCURRENCY: usize = 256;

/// The part of the access module that writes. It outlives the operator's terms as leader.
#[derive(Clone)]
pub struct Manager {
    interval: Duration,
    expiry: ByCluster,
    renewal: ByCluster,
}

type ByCluster = Family<[(&'static str, String); 1], Gauge>;

/// The manager during one term as leader.
struct ProfileReconciler {
    manager: Manager,
    inventory: Arc<Inventory>,
    /// The credential Secrets, by the profile that each is labelled for.
    by_profile: Index,
    /// What each credential last said, with its resource version, so that it is read once.
    known: Mutex<HashMap<Key, CachedCredential>>,
    reporter: Reporter,
}

/// What was read from one credential Secret.
struct CachedCredential {
    version: Option<String>,
    publication: Result<Arc<Publication>, Problem>,
    /// The resource version of its backup, when that was last seen to agree with it.
    backup: Option<String>,
    _metrics: [Option<ScopedGauge>; 2],
}

impl Manager {
    /// A manager that checks each cluster's health every `interval`.
    pub fn new(interval: Duration, metrics: &Metrics) -> Self {
        let help = "When a cluster's stored credential ends, in seconds since 1970";
        Self {
            interval,
            expiry: metrics.register(
                "credential_expiry_timestamp_seconds",
                help,
                Family::default(),
            ),
            renewal: metrics.register(
                "credential_renewal_timestamp_seconds",
                "When a cluster's token is due for renewal, in seconds since 1970",
                Family::default(),
            ),
        }
    }

    /// Runs until the task is dropped. A reconcile is for one profile, which need not exist yet.
    pub fn start(&self, inventory: &Arc<Inventory>) -> Task {
        let (queue, operator) = (Queue::default(), &inventory.operator);
        let scope = operator.scope.clone();
        let by_profile = Index::follow(&inventory.credentials, move |secret| {
            profile_of(secret, &scope.inventory)
        });
        let wake = queue.clone();
        inventory.listen(move |profile| wake.push(profile.clone()));
        let named = || {
            let (credentials, scope, wake) =
                (inventory.credentials.finder(), operator.scope.clone(), queue.clone());
            move || wake.extend(credentials.find(|_, secret| profile_of(secret, &scope.inventory)))
        };
        let (wake_named, scope, wake) = (named(), operator.scope.clone(), queue.clone());
        inventory.credentials.listen(move |change| match change {
            Change::Object { old, new, .. } => wake.extend(
                old.iter().chain(new).filter_map(|secret| profile_of(*secret, &scope.inventory)),
            ),
            Change::Unreadable { .. } | Change::Availability(_) => wake_named(),
        });
        let wake_named = named();
        inventory.profiles().listen(move |change| {
            if let Change::Availability(_) = change {
                wake_named();
            }
        });

        let metrics = operator.metrics.reconciles("clusterprofile");
        let reconciler = Arc::new(ProfileReconciler {
            manager: self.clone(),
            inventory: inventory.clone(),
            by_profile,
            known: Mutex::default(),
            reporter: Reporter::new(operator),
        });
        spawn(async move {
            queue.run(metrics, CONCURRENCY, |key| reconciler.clone().reconcile(key)).await
        })
    }
}

impl ProfileReconciler {
    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        let subject = key.reference("ClusterProfile");
        let (problem, next) = match self.keep(&key).await {
            Ok(None) => {
                self.known.lock().remove(&key);
                self.reporter.forget(&key);
                return Action::AwaitChange;
            }
            Ok(Some(Ok(()))) => (None, Action::RequeueAfter(jitter(self.manager.interval))),
            Ok(Some(Err(problem))) | Err(Blocked::By(problem)) => (Some(problem), Action::Retry),
            Err(Blocked::Waiting) => return Action::Retry,
        };
        self.reporter.track(&subject, problem.as_ref());
        next
    }

    /// How the cluster is doing, or `None` if its profile is not ours to keep.
    async fn keep(&self, key: &Key) -> Result<Option<Result<(), Problem>>, Blocked> {
        let (inventory, scope) = (&self.inventory, &self.inventory.operator.scope);
        let entry = inventory.entry(key);
        let credential = self.credential_of(key)?;
        if credential
            .as_ref()
            .is_some_and(|secret| secret.annotations().contains_key(REMOVING_ANNOTATION))
        {
            return Ok(None);
        }
        if credential.is_some() && !scope.inventory.contains(&key.namespace) {
            let message = format!(
                "a credential is labelled for it, but its label lanyard.dev/inventory must name one of the inventories {:?}",
                scope.inventory
            );
            return Err(Problem::new(Reason::NamespaceNotWatched, message).into());
        }
        let found = inventory.profiles().get(key).or_else(|unavailable| {
            if credential.is_some() { Err(unavailable) } else { Ok(None) }
        })?;
        let publication = match &credential {
            Some(secret) => Some(self.read(key, secret).await?),
            None => self.known.lock().remove(key).and(None),
        };
        let renewable = credential
            .filter(|_| publication.iter().flatten().any(|publication| publication.renewable));
        // A backup that cannot be written must not stop the token from being renewed.
        let backed_up = match &renewable {
            Some(secret) => match self.back_up(key, secret).await {
                Ok(()) => Ok(()),
                Err(Blocked::By(problem)) => Err(problem.about("the token's backup")),
                Err(Blocked::Waiting) => return Err(Blocked::Waiting),
            },
            None => Ok(()),
        };
        let profile = match (&publication, found) {
            (Some(Ok(publication)), found) => self.publish(&entry, publication, found).await?,
            (_, Some(profile)) if entry.check_profile(&profile).is_ok() => profile,
            (Some(Err(problem)), _) => return Err(problem.clone().into()),
            (None, _) => return Ok(None),
        };

        let health = match &publication {
            Some(Err(problem)) => Err(problem.clone()),
            _ => health::probe(inventory, key).await?,
        };
        let renewal = match &renewable {
            Some(secret) => Some(self.renew(key, secret, &health).await?.and(backed_up)),
            None => None,
        };
        self.write_status(&profile, health::status(&profile, &health, renewal.as_ref())).await?;
        Ok(Some(health.and(renewal.unwrap_or(Ok(())))))
    }

    /// The one Secret that is labelled for the profile at `key`.
    fn credential_of(&self, key: &Key) -> Result<Option<Arc<SecretMetadata>>, Blocked> {
        let scope = &self.inventory.operator.scope;
        match &self.by_profile.naming(key)[..] {
            // An unread namespace must not look like one without credentials.
            [] => Ok(self.inventory.credentials.get(&Key::new(&scope.namespace, ""))?),
            [only] => Ok(self.inventory.credentials.get(only)?),
            [one, other, ..] => {
                let cause =
                    format!("the Secrets {one} and {other} are both labelled as its credential");
                Err(Problem::new(Reason::SecretConflict, cause).fix("keep one").into())
            }
        }
    }

    async fn read(
        &self,
        key: &Key,
        metadata: &SecretMetadata,
    ) -> Result<Result<Arc<Publication>, Problem>, Blocked> {
        if let Some(known) =
            self.known.lock().get(key).filter(|known| known.version == metadata.resource_version())
        {
            return Ok(known.publication.clone());
        }
        let secret = self.secret(metadata).await?;
        let publication = Publication::of(&secret)
            .map(Arc::new)
            .map_err(|problem| problem.about(format!("credential {}", Key::of(&secret))));
        let mut known = self.known.lock();
        known.remove(key);
        let end = publication.as_ref().ok().and_then(|publication| publication.expires);
        let due = (publication.as_ref().is_ok_and(|publication| publication.renewable))
            .then(|| renewal::due_at(secret.annotations(), Timestamp::now()));
        let metrics =
            [(&self.manager.expiry, end), (&self.manager.renewal, due)].map(|(family, time)| {
                Some(ScopedGauge::set(family, [("cluster", key.to_string())], time?.as_second()))
            });
        known.insert(
            key.clone(),
            CachedCredential {
                version: secret.resource_version(),
                publication: publication.clone(),
                backup: None,
                _metrics: metrics,
            },
        );
        Ok(publication)
    }

    /// Saves the credential's token in its backup, or puts back one that it has lost.
    async fn back_up(&self, key: &Key, metadata: &SecretMetadata) -> Result<(), Blocked> {
        let (hub, backup_key) = (&self.inventory.operator.hub, backup::key_for(&Key::of(metadata)));
        let version = self
            .inventory
            .credentials
            .get(&backup_key)?
            .and_then(|backup| backup.resource_version());
        if version.is_some()
            && self.known.lock().get(key).is_some_and(|known| known.backup == version)
        {
            return Ok(());
        }
        // In this order, so that a backup which `cluster remove` has deleted is not made again.
        let found = hub.get::<Secret>(&backup_key).await.map_err(retry_on_conflict)?;
        let credential = self.unchanged(metadata).await?;
        let agreeing = match backup::plan(&credential, found.as_ref())? {
            None => Ok(found),
            Some(BackupWrite::Save(new)) if found.is_some() => hub.replace(&new).await.map(Some),
            Some(BackupWrite::Save(new)) => hub.create(&new).await.map(Some),
            Some(BackupWrite::Restore(credential)) => {
                hub.replace(&credential).await.map_err(retry_on_conflict)?;
                tracing::info!(credential = %Key::of(&credential), "put a cluster's token back from its backup");
                // The watch event of that write starts the next reconcile.
                return Err(Blocked::Waiting);
            }
        };
        let version =
            agreeing.map_err(retry_on_conflict)?.and_then(|backup| backup.resource_version());
        self.known.lock().entry(key.clone()).and_modify(|known| known.backup = version);
        Ok(())
    }

    /// Makes the profile, its labels and its access provider follow the credential.
    async fn publish(
        &self,
        entry: &Entry,
        publication: &Publication,
        found: Option<Arc<ClusterProfile>>,
    ) -> Result<Arc<ClusterProfile>, Blocked> {
        let hub = &self.inventory.operator.hub;
        let wanted = publication.profile(entry, found.as_deref())?;
        let profile = match found {
            Some(found) if found.metadata == wanted.metadata => found,
            Some(_) => self.record_write(hub.replace(&wanted).await)?,
            None => self.record_write(hub.create(&wanted).await)?,
        };
        let status = publication.status(profile.status.clone().unwrap_or_default());
        self.write_status(&profile, status).await
    }

    /// A cluster that is not ready may still issue a token, so only one that is away is not asked.
    async fn renew(
        &self,
        key: &Key,
        metadata: &SecretMetadata,
        health: &health::Health,
    ) -> Result<Result<(), Problem>, Blocked> {
        if !renewal::is_due(metadata.annotations(), Timestamp::now()) {
            return Ok(Ok(()));
        }
        if let Err(
            problem @ Problem {
                reason: Reason::ClusterUnreachable | Reason::CredentialExpired, ..
            },
        ) = health
        {
            return Ok(Err(problem.clone()));
        }
        let operator = &self.inventory.operator;
        let advice = self.inventory.advice(key);
        let credential = self.unchanged(metadata).await?;
        let renewed = match successor::renew(operator, &advice, credential).await {
            Ok(renewed) => renewed,
            Err(problem) => return Ok(Err(problem)),
        };
        // The watch event of this write makes the inventory reconnect with the new token.
        operator.hub.replace(&renewed).await.map_err(retry_on_conflict)?;
        tracing::info!(credential = %Key::of(&renewed), "renewed a cluster's token");
        Ok(Ok(()))
    }

    async fn write_status(
        &self,
        profile: &Arc<ClusterProfile>,
        status: ClusterProfileStatus,
    ) -> Result<Arc<ClusterProfile>, Blocked> {
        if profile.status.as_ref() == Some(&status) {
            return Ok(profile.clone());
        }
        self.record_write(self.inventory.operator.hub.replace_status(&**profile, &status).await)
    }

    /// Puts a profile that was just written into the cache.
    fn record_write(
        &self,
        written: Result<ClusterProfile, ApiError>,
    ) -> Result<Arc<ClusterProfile>, Blocked> {
        let written = written.map_err(retry_on_conflict)?;
        self.inventory.profiles().record_write_and_notify(written.clone());
        Ok(Arc::new(written))
    }

    /// The whole Secret, unless the cache is behind it. A write that was decided from the cache,
    /// such as a renewal, may then have been made already.
    async fn unchanged(&self, metadata: &SecretMetadata) -> Result<Secret, Blocked> {
        let secret = self.secret(metadata).await?;
        if secret.resource_version() != metadata.resource_version() {
            return Err(Blocked::Waiting);
        }
        Ok(secret)
    }

    async fn secret(&self, metadata: &impl Resource) -> Result<Secret, Blocked> {
        self.inventory
            .operator
            .hub
            .get(&Key::of(metadata))
            .await
            .map_err(retry_on_conflict)?
            .ok_or(Blocked::Waiting)
    }
}

fn retry_on_conflict(error: ApiError) -> Blocked {
    match error.fault {
        Fault::Conflict(_) => Blocked::Waiting,
        _ => Problem::from(error).into(),
    }
}
