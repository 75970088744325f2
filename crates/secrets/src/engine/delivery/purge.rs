//! Takes an instance's copies off a cluster that is being removed.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::core::PartialObjectMeta;
use lanyard_access::cluster::{PurgeOutcome, PurgeTarget, RecordedCopies, RecordedSecret};
use lanyard_api::lanyard::DeliveryRecord;
use lanyard_runtime::scope::Namespaces;
use lanyard_runtime::{ApiError, Fault, Key, Kube, unless_unserved};
use tokio::time::sleep;

use super::job::cluster_of;
use crate::engine::writer::{InstanceId, RecordEpoch};

/// An operator that still delivers to the cluster puts a copy back well within this time.
const QUIET: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 10;

type SecretMetadata = PartialObjectMeta<Secret>;

/// The removal of one instance's copies from one cluster.
pub struct Purge<'a> {
    target: &'a PurgeTarget,
    instance: InstanceId,
}

/// Why a purge did not finish.
#[derive(Debug, thiserror::Error)]
pub enum PurgeError {
    /// A request to the hub or to the cluster failed.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// An operator still delivers to the cluster.
    #[error("deleted copies keep coming back; stop the operator that delivers them")]
    PutBack,
}

/// What one search of a cluster found.
#[derive(Default)]
struct Search {
    copies: Vec<SecretMetadata>,
    /// See [`PurgeOutcome::unrecorded`].
    unrecorded: BTreeSet<Key>,
    forbidden: BTreeSet<String>,
}

/// What the records of the instance whose ServiceAccount is `instance` list, the hub's entries too.
pub async fn recorded(hub: &Kube, instance: &Key) -> Result<RecordedCopies, ApiError> {
    let mut recorded = RecordedCopies::new();
    for DeliveryRecord { spec, .. } in records(hub, instance).await? {
        let owner = Key::new(spec.synced_secret.namespace, spec.synced_secret.name);
        for copy in spec.copies {
            let cluster = cluster_of(&copy);
            let (namespaces, by_selector) = match copy.namespaces {
                Some(others) => (others.names, others.any),
                None => (BTreeSet::from([owner.namespace.clone()]), false),
            };
            let secret =
                RecordedSecret { owner: owner.clone(), name: copy.secret, namespaces, by_selector };
            recorded.entry(cluster).or_default().push(secret);
        }
    }
    Ok(recorded)
}

/// Whether a key of [`recorded`] stands for the hub's other namespaces, which have no profile.
pub fn is_hub(cluster: &Key) -> bool {
    cluster.namespace.is_empty()
}

impl<'a> Purge<'a> {
    pub fn new(target: &'a PurgeTarget) -> Self {
        Self { target, instance: InstanceId::new(&target.hub_id, &target.instance.name) }
    }

    /// The copies that [`Purge::delete_copies`] would delete.
    pub async fn find_copies(
        &self,
        remote: &Kube,
        namespaces: &Namespaces,
    ) -> Result<BTreeSet<Key>, ApiError> {
        Ok(self.search(remote, namespaces).await?.copies.iter().map(Key::of).collect())
    }

    /// Deletes the copies in `namespaces`, again and again until none comes back.
    pub async fn delete_copies(
        &self,
        remote: &Kube,
        namespaces: &Namespaces,
    ) -> Result<PurgeOutcome, PurgeError> {
        let mut outcome = PurgeOutcome::default();
        for attempt in 0..ATTEMPTS {
            let Search { copies, unrecorded, forbidden } = self.search(remote, namespaces).await?;
            outcome.unrecorded = unrecorded;
            outcome.forbidden.extend(forbidden);
            let mut deleted = Vec::new();
            for copy in &copies {
                let key = Key::of(copy);
                match remote.delete(copy).await {
                    // The next search reads it again.
                    Ok(()) | Err(ApiError { fault: Fault::Conflict(_), .. }) => deleted.push(key),
                    Err(ApiError { fault: Fault::Forbidden(_), .. }) => {
                        outcome.forbidden.insert(key.namespace);
                    }
                    Err(error) => return Err(error.into()),
                }
            }
            // Even a first search that finds nothing may have overtaken a delivery.
            if deleted.is_empty() && attempt > 0 {
                return Ok(outcome);
            }
            outcome.deleted.extend(deleted);
            sleep(QUIET).await;
        }
        Err(PurgeError::PutBack)
    }

    /// Drops the cluster from the records. Its profile must be gone, or it is recorded again.
    ///
    /// A conflict means that the operator wrote a record meanwhile; call this again.
    pub async fn forget(&self) -> Result<(), ApiError> {
        let PurgeTarget { hub, instance, cluster, .. } = self.target;
        for mut record in records(hub, instance).await? {
            let before = record.spec.copies.len();
            record.spec.copies.retain(|copy| cluster_of(copy) != *cluster);
            if record.spec.copies.len() == before {
                continue;
            }
            if record.spec.copies.is_empty() {
                hub.delete(&record).await?;
            } else {
                hub.replace(&record).await?;
            }
        }
        Ok(())
    }

    async fn search(&self, remote: &Kube, namespaces: &Namespaces) -> Result<Search, ApiError> {
        let (mut search, mut elsewhere) = (Search::default(), Vec::new());
        for place in namespaces.to_list() {
            let listed = remote.list::<SecretMetadata>(place, &self.instance.selector()).await;
            let marked = match (listed, place) {
                (Err(ApiError { fault: Fault::Forbidden(_), .. }), Some(namespace)) => {
                    search.forbidden.insert(namespace.to_owned());
                    continue;
                }
                (listed, _) => listed?,
            };
            for secret in marked {
                match self.owner_of_copy(&secret) {
                    Some(owner) if Key::of(&secret).namespace == owner.namespace => {
                        search.copies.push(secret);
                    }
                    Some(owner) => elsewhere.push((owner, secret)),
                    None => {}
                }
            }
        }
        if !elsewhere.is_empty() {
            self.sort_by_records(elsewhere, &mut search).await?;
        }
        Ok(search)
    }

    /// The owner that `secret` was delivered for. The cluster may be the hub itself, whose Secrets in
    /// their owners' namespaces name no record.
    fn owner_of_copy(&self, secret: &SecretMetadata) -> Option<Key> {
        let owner = self.instance.owner(secret.annotations())?;
        let is_copy = RecordEpoch::read(secret.annotations()).is_some()
            && secret.metadata.deletion_timestamp.is_none();
        is_copy.then_some(owner.key)
    }

    /// Outside its owner's namespace, marks do not make a Secret a copy: a clone has them too. The
    /// records are read after the Secrets, since a copy is recorded before it is written.
    async fn sort_by_records(
        &self,
        marked: Vec<(Key, SecretMetadata)>,
        search: &mut Search,
    ) -> Result<(), ApiError> {
        let PurgeTarget { hub, instance, cluster, .. } = self.target;
        let recorded = recorded(hub, instance).await?;
        let here = recorded.get(cluster).map(Vec::as_slice).unwrap_or_default();
        let on_hub = recorded.iter().find(|(key, _)| is_hub(key));
        let on_hub = on_hub.map(|(_, secrets)| secrets.as_slice()).unwrap_or_default();
        let lists = |secrets: &[RecordedSecret], owner: &Key, copy: &Key| {
            secrets.iter().any(|secret| secret.owner == *owner && secret.covers(copy))
        };
        let sample = marked.iter().find(|(owner, secret)| lists(on_hub, owner, &Key::of(secret)));
        let cluster_is_hub = match sample {
            Some((_, secret)) => self.is_on_hub(secret).await?,
            None => false,
        };
        for (owner, secret) in marked {
            let key = Key::of(&secret);
            // The hub's own copies are still wanted when it leaves its inventory.
            if cluster_is_hub && lists(on_hub, &owner, &key) {
                continue;
            }
            if lists(here, &owner, &key) {
                search.copies.push(secret);
            } else {
                search.unrecorded.insert(key);
            }
        }
        Ok(())
    }

    /// Whether the hub has this very Secret, and so is the cluster that it was found on.
    async fn is_on_hub(&self, secret: &SecretMetadata) -> Result<bool, ApiError> {
        match self.target.hub.get::<SecretMetadata>(&Key::of(secret)).await {
            // If it is the hub after all, the operator puts its copy back and the purge says so.
            Err(ApiError { fault: Fault::Forbidden(_), .. }) => Ok(false),
            on_hub => Ok(on_hub?.is_some_and(|on_hub| on_hub.metadata.uid == secret.metadata.uid)),
        }
    }
}

async fn records(hub: &Kube, instance: &Key) -> Result<Vec<DeliveryRecord>, ApiError> {
    // The kind is not served if the secrets module was never installed.
    unless_unserved(hub.list(Some(&instance.namespace), "").await)
}

#[cfg(test)]
mod tests {
    use lanyard_fakekube::FakeKube;
    use serde_json::{Value, json};

    use super::*;
    use crate::engine::fixture::put;

    /// Stores a Secret with the marks of a copy of the SyncedSecret `platform/<name>`.
    fn mark(server: &FakeKube, namespace: &str, name: &str) {
        let labels = json!({"lanyard.dev/instance": InstanceId::new("hub", "lanyard").label()});
        let owner = format!("hub/lanyard/SyncedSecret/platform/{name}");
        let annotations = json!({"lanyard.dev/owner": owner, "lanyard.dev/delivery": "uid/1"});
        let metadata = json!({
            "namespace": namespace, "name": name, "labels": labels, "annotations": annotations,
        });
        put::<Secret>(server, json!({"metadata": metadata}));
    }

    /// Records the Secret of `platform/<name>` on each of `places`: inventory, cluster and namespaces.
    fn record(hub: &FakeKube, name: &str, places: &[(&str, &str, Value)]) {
        let copies = Vec::from_iter(places.iter().map(|(inventory, cluster, namespaces)| {
            json!({
                "inventory": inventory, "cluster": cluster, "secret": name, "namespaces": namespaces,
            })
        }));
        let owner = json!({"namespace": "platform", "name": name, "uid": "1"});
        let spec = json!({"syncedSecret": owner, "deletionPolicy": "Delete", "epoch": 1, "copies": copies});
        let metadata = json!({"namespace": "system", "name": format!("platform.{name}")});
        put::<DeliveryRecord>(hub, json!({"metadata": metadata, "spec": spec}));
    }

    fn east(hub: &FakeKube) -> PurgeTarget {
        PurgeTarget {
            hub: hub.client().into(),
            hub_id: "hub".into(),
            instance: Key::new("system", "lanyard"),
            cluster: Key::new("fleet", "east"),
        }
    }

    fn names(keys: &BTreeSet<Key>) -> Vec<String> {
        keys.iter().map(Key::to_string).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn outside_its_owners_namespace_only_what_is_recorded_is_deleted() {
        let (hub, cluster) = (FakeKube::default(), FakeKube::default());
        let named = |name: &str| json!({"names": [name]});
        record(&hub, "db", &[("fleet", "east", named("shop")), ("fleet", "west", named("blog"))]);
        record(&hub, "pull", &[("fleet", "east", json!({"any": true}))]);
        for (namespace, name) in
            [("shop", "db"), ("blog", "db"), ("blog", "pull"), ("platform", "lost")]
        {
            mark(&cluster, namespace, name);
        }
        let (target, remote) = (east(&hub), Kube::from(cluster.client()));
        let purge = Purge::new(&target);
        let outcome = purge.delete_copies(&remote, &Namespaces::All).await.unwrap();
        assert_eq!(names(&outcome.deleted), ["blog/pull", "platform/lost", "shop/db"]);
        assert_eq!(names(&outcome.unrecorded), ["blog/db"]);
        assert!(cluster.get::<Secret>("blog", "db").is_some());

        purge.forget().await.unwrap();
        let left = recorded(&target.hub, &target.instance).await.unwrap();
        assert_eq!(Vec::from_iter(left.into_keys()), [Key::new("fleet", "west")]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_hub_that_leaves_its_own_inventory_keeps_its_own_copies() {
        let hub = FakeKube::default();
        let on_hub = ("", "(hub)", json!({"names": ["shop"]}));
        record(&hub, "pull", &[on_hub, ("fleet", "east", json!({"any": true}))]);
        mark(&hub, "shop", "pull");
        mark(&hub, "blog", "pull");
        let target = east(&hub);
        let outcome =
            Purge::new(&target).delete_copies(&target.hub, &Namespaces::All).await.unwrap();
        assert_eq!(names(&outcome.deleted), ["blog/pull"]);
        assert!(outcome.unrecorded.is_empty());
    }
}
