//! Keeps a GrantedClusters object in each namespace that a ClusterGrant names, so that a team can
//! write its selectors with no access to the inventory.
//!
//! A key is that object's: the team's namespace, and the inventory as the name.

mod listing;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use lanyard_access::Inventory;
use lanyard_api::lanyard::{GrantedClusters, GrantedClustersSpec, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::{Grants, Party};
use lanyard_runtime::cache::Edit;
use lanyard_runtime::digest::Digest;
use lanyard_runtime::{
    Action, ApiError, Blocked, Cache, CacheUnavailable, Change, Key, Operator, Queue, Task,
};

use super::delivery::selection::Candidate;
use super::shared::Engine;

/// The label that names the instance which wrote an object.
const PUBLISHED_BY: &str = "lanyard.dev/published-by";

/// How long changes are gathered before a write.
const DEBOUNCE: Duration = Duration::from_secs(1);

/// One profile can change every team's object. Its changes are gathered this long for each team, so
/// that adding many clusters costs the hub about 20 writes a second at most.
const DEBOUNCE_PER_TEAM: Duration = Duration::from_millis(50);

/// When to try again after something that no watch reports, such as a missing namespace.
const RECHECK: Duration = Duration::from_secs(15);

struct Publisher {
    operator: Operator,
    grants: Arc<Grants>,
    inventory: Arc<Inventory>,
    published: Cache<GrantedClusters, Published>,
    queue: Queue<Key>,
}

/// What is kept of an object on the hub.
#[derive(Clone)]
struct Published {
    uid: Option<String>,
    resource_version: Option<String>,
    instance: Option<String>,
    /// `None` if its spec cannot be decoded.
    digest: Option<Digest>,
}

/// Publishes until the task is dropped. An engine without an inventory has nothing to publish.
pub fn start_granted_clusters(engine: &Arc<Engine>) -> Option<Task> {
    Some(Publisher::start(&engine.operator, &engine.grants, engine.inventory.as_ref()?))
}

impl Publisher {
    fn start(operator: &Operator, grants: &Arc<Grants>, inventory: &Arc<Inventory>) -> Task {
        let keep = |object: GrantedClusters| {
            Some(Published::of(&object.metadata, Some(digest(&object.spec))))
        };
        let publisher = Arc::new(Self {
            operator: operator.clone(),
            grants: grants.clone(),
            inventory: inventory.clone(),
            published: Cache::keeping(operator.watch(operator.scope.watch.clone()), keep),
            queue: Queue::default(),
        });

        // The publisher holds these caches, so their listeners must not hold the publisher.
        let weak = Arc::downgrade(&publisher);
        publisher.published.listen(move |change| {
            let Some(this) = weak.upgrade() else { return };
            match *change {
                Change::Object { key, .. } | Change::Unreadable { key, .. } => {
                    this.queue.push_within(key.clone(), DEBOUNCE);
                }
                Change::Availability(_) => this.requeue(None, |key| change.touches(&key.namespace)),
            }
        });
        let weak = Arc::downgrade(&publisher);
        grants.listen_for_cluster_grants(move |change| {
            let (Some(this), grantees) = (weak.upgrade(), change.grantees()) else { return };
            this.requeue(change.inventory(), |key| {
                grantees.iter().any(|grantee| grantee.is_none_or(|name| name == key.namespace))
            });
        });
        let weak = Arc::downgrade(&publisher);
        grants.listen(move |change| {
            let Some(this) = weak.upgrade() else { return };
            this.requeue(change.namespace(), |key| {
                let from = Party::of::<SyncedSecret>(&key.namespace);
                change.affects(&from, &Party::of::<ClusterProfile>(&key.name), None)
            });
        });
        let weak = Arc::downgrade(&publisher);
        inventory.profiles().listen_for_edits(move |edit| {
            let Some(this) = weak.upgrade() else { return };
            match *edit {
                Edit::Known { key, old, new } => this.requeue_for_profile(key, [old, new]),
                Edit::Unknown(place) => this.requeue(place, |_| true),
            }
        });

        let metrics = operator.metrics.reconciles("grantedclusters");
        publisher.queue.clone().serve(metrics, publisher, Self::reconcile)
    }

    /// Requeues those objects that exist or should, for one inventory or with `None` for any, that
    /// `is_affected` accepts.
    fn requeue(&self, inventory: Option<&str>, is_affected: impl Fn(&Key) -> bool) {
        let inventories = &self.operator.scope.inventory;
        if inventory.is_some_and(|name| !inventories.contains(name)) {
            return;
        }
        let mut keys = BTreeSet::from_iter(self.published.keys(|_, _| true));
        keys.extend(self.published.finder().unreadable().iter().map(|object| object.key.clone()));
        for name in inventories {
            let grantees = self.grants.cluster_grantees(name).unwrap_or_default();
            keys.extend(grantees.iter().map(|namespace| Key::new(namespace, name)));
        }
        for key in keys {
            if inventory.is_none_or(|name| name == key.name) && is_affected(&key) {
                self.queue.push_within(key, DEBOUNCE);
            }
        }
    }

    fn requeue_for_profile(&self, cluster: &Key, versions: [Option<&ClusterProfile>; 2]) {
        let [old, new] = versions.map(|profile| {
            let candidate = profile.map(Candidate::of).filter(|candidate| !candidate.is_peer);
            candidate.map(|candidate| candidate.labels)
        });
        if old == new {
            return;
        }
        let inventory = &cluster.namespace;
        let grantees = self.grants.cluster_grantees(inventory).unwrap_or_default();
        let teams = u32::try_from(grantees.len()).unwrap_or(u32::MAX);
        let wait = DEBOUNCE.max(DEBOUNCE_PER_TEAM.saturating_mul(teams));
        for namespace in grantees.iter() {
            let access =
                self.grants.cluster_access(&Party::of::<SyncedSecret>(namespace), inventory);
            let is_affected = access.ok().is_none_or(|access| {
                old.into_iter().chain(new).any(|labels| access.covers(&cluster.name, labels))
            });
            if is_affected {
                self.queue.push_within(Key::new(namespace, inventory), wait);
            }
        }
    }

    async fn reconcile(self: Arc<Self>, key: Key) -> Action {
        // A cache that cannot answer requeues the key once it can, and logs its own fault.
        let stored = match self.published.get(&key) {
            Ok(stored) => stored.map(Arc::unwrap_or_clone),
            Err(CacheUnavailable::Unreadable(object)) => {
                Some(Published::of(&object.metadata, None))
            }
            Err(_) => return Action::AwaitChange,
        };
        let Ok(wanted) = self.wanted(&key) else { return Action::AwaitChange };
        let done = match (wanted, stored) {
            (Some(spec), Some(stored)) if stored.digest == Some(digest(&spec)) => {
                Ok(Action::AwaitChange)
            }
            (Some(spec), stored) => self.write(&key, stored, spec).await,
            (None, Some(stored)) if self.is_ours(&key, &stored) => self.remove(&key, stored).await,
            (None, _) => Ok(Action::AwaitChange),
        };
        done.unwrap_or_else(|error| {
            if error.lost_race() {
                return Action::Retry;
            }
            tracing::warn!(object = %key, %error, "cannot publish the granted clusters");
            Action::RequeueAfter(RECHECK)
        })
    }

    /// `None` unless a ClusterGrant names the namespace, so a ReferenceGrant alone reveals nothing.
    fn wanted(&self, key: &Key) -> Result<Option<GrantedClustersSpec>, Blocked> {
        let (namespace, inventory) = (&key.namespace, &key.name);
        if !self.grants.cluster_grantees(inventory)?.contains(namespace) {
            return Ok(None);
        }
        let access =
            self.grants.cluster_access(&Party::of::<SyncedSecret>(namespace), inventory)?;
        let profiles = self.inventory.profiles().list_partly(inventory)?;
        Ok(Some(listing::granted(&access, Candidate::all(&profiles))))
    }

    /// An object for an inventory that this instance no longer has is known by its label.
    fn is_ours(&self, key: &Key, stored: &Published) -> bool {
        let scope = &self.operator.scope;
        scope.inventory.contains(&key.name) || stored.instance.as_ref() == Some(&scope.name)
    }

    async fn write(
        &self,
        key: &Key,
        stored: Option<Published>,
        spec: GrantedClustersSpec,
    ) -> Result<Action, ApiError> {
        let (hub, is_new) = (&self.operator.hub, stored.is_none());
        if is_new {
            let namespace = hub.get::<Namespace>(&Key::cluster_scoped(&key.namespace)).await?;
            if namespace.is_none_or(|namespace| namespace.metadata.deletion_timestamp.is_some()) {
                return Ok(Action::RequeueAfter(RECHECK));
            }
        }
        let metadata = stored.map_or_else(|| key.metadata(), |stored| stored.into_metadata(key));
        let mut object = GrantedClusters { metadata, spec };
        object.labels_mut().insert(PUBLISHED_BY.to_owned(), self.operator.scope.name.clone());
        let written =
            if is_new { hub.create(&object).await? } else { hub.replace(&object).await? };
        self.published.record_write(written);
        // A grant that went while the object was being created found nothing to requeue.
        Ok(if is_new { Action::RequeueAfter(DEBOUNCE) } else { Action::AwaitChange })
    }

    async fn remove(&self, key: &Key, stored: Published) -> Result<Action, ApiError> {
        let (metadata, spec) = (stored.into_metadata(key), GrantedClustersSpec::default());
        let object = GrantedClusters { metadata, spec };
        self.operator.hub.delete(&object).await?;
        self.published.record_deletion(&object);
        Ok(Action::AwaitChange)
    }
}

impl Published {
    fn of(metadata: &ObjectMeta, digest: Option<Digest>) -> Self {
        Self {
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
            instance: metadata.labels.as_ref().and_then(|labels| labels.get(PUBLISHED_BY)).cloned(),
            digest,
        }
    }

    /// For a write that fails if the object has changed since it was read.
    fn into_metadata(self, key: &Key) -> ObjectMeta {
        ObjectMeta { uid: self.uid, resource_version: self.resource_version, ..key.metadata() }
    }
}

fn digest(spec: &GrantedClustersSpec) -> Digest {
    Digest::of(&serde_json::to_vec(spec).unwrap_or_default())
}
