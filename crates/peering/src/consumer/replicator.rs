//! Copies originals to the provider, and brings their status back.
//!
//! There is no finalizer, which a dead provider would hold for good. Each copy is recorded before it
//! is made, and only a recorded one is deleted: a consumer that is restored from a backup must not
//! destroy what it has forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use lanyard_runtime::{ApiError, Cache, Problem, Reason};

use super::connection::{ProviderConnection, provider_cache_error, provider_problem};
use super::replica::{Replica, Replicated};
use super::state::Consumer;
use crate::names::{self, RECORD, RECORD_LABEL};
use crate::reconcile::{Reconciliation, run_concurrently};
use crate::step_error::StepError;
use crate::writes::{created, written};

/// The caches of one kind's originals and of their copies on the provider.
pub struct ReplicaCaches<'a, K> {
    pub local: &'a Cache<Replica<K>>,
    pub remote: &'a Cache<Replica<K>>,
    pub connection: &'a ProviderConnection,
}

impl Consumer {
    /// The names of the copies of one kind that may exist.
    pub(super) fn recorded<K: Replicated>(
        &self,
        run: &Reconciliation,
    ) -> Result<BTreeSet<String>, StepError> {
        let record = self.records.get(&run.key(RECORD))?;
        let lines = record.as_ref().and_then(|record| record.data.as_ref()?.get(K::PLURAL));
        Ok(lines.iter().flat_map(|lines| lines.lines()).map(str::to_owned).collect())
    }

    /// Makes the copies follow `originals`, of which only those that are `ready` are sent.
    pub(super) async fn replicate<K: Replicated>(
        &self,
        run: &Reconciliation,
        caches: &ReplicaCaches<'_, K>,
        originals: &[Arc<Replica<K>>],
        ready: fn(&Replica<K>) -> bool,
    ) -> Result<(), StepError> {
        let copies =
            caches.remote.list(&caches.connection.namespace).map_err(provider_cache_error)?;
        let mut copies: BTreeMap<_, _> =
            copies.into_iter().map(|(key, copy)| (key.name, copy)).collect();
        let mut recorded = self.recorded::<K>(run)?;
        recorded.extend(originals.iter().map(|original| original.name_any()));
        self.record::<K>(run, &recorded).await?;

        let mut steps = Vec::new();
        for original in originals {
            let copy = copies.remove(&original.name_any());
            if ready(original) {
                let step = async move {
                    _ = run.record_outcome(&**original, self.follow(caches, original, copy).await)
                };
                steps.push(step.boxed());
            }
        }
        run_concurrently(steps).await;

        // An original that is mislabelled or unreadable has not been deleted, so its copy stays.
        let mut existing =
            BTreeSet::from_iter(originals.iter().map(|original| original.name_any()));
        existing.extend(run.list(caches.local)?.iter().map(|original| original.name_any()));
        existing.extend(run.unreadable(caches.local)?.iter().map(|object| object.key.name.clone()));
        copies.retain(|name, _| !existing.contains(name));

        let (ours, strays): (Vec<_>, Vec<_>) =
            copies.into_iter().partition(|copy| recorded.contains(&copy.0));
        for (_, copy) in &ours {
            caches.connection.kube.delete(&**copy).await.map_err(remote)?;
            caches.remote.record_deletion(copy);
        }
        self.record::<K>(run, &(&recorded & &existing)).await?;
        let Some((stray, _)) = strays.first() else { return Ok(()) };
        let cause = format!(
            "the provider has {} {stray} from this cluster, which has no original and no record of it",
            K::KIND
        );
        let fix = "create the original again, or delete the copy there";
        Err(Problem::new(Reason::UnrecordedCopy, cause).fix(fix).into())
    }

    /// Labels and annotations are copied once only, so those that the provider adds stay.
    async fn follow<K: Replicated>(
        &self,
        ReplicaCaches { local, remote: copies, connection }: &ReplicaCaches<'_, K>,
        original: &Replica<K>,
        copy: Option<Arc<Replica<K>>>,
    ) -> Result<(), StepError> {
        let sent = match copy.as_deref() {
            None => Some(
                connection
                    .kube
                    .create(&original.copy(&connection.namespace, &self.id))
                    .await
                    .map_err(|error| provider_problem(error).into()),
            ),
            Some(copy) if copy.spec != original.spec => {
                let changed = Replica::<K>::new(copy.metadata.clone(), original.spec.clone());
                Some(connection.kube.replace(&changed).await.map_err(remote))
            }
            Some(_) => None,
        };
        let sent = sent.map(|sent| sent.map(|copy| copies.record_write(copy)));
        // Without a copy the provider has decided nothing, so an old status is cleared.
        let status = copy.map(|copy| copy.status.clone()).unwrap_or_default();
        if status != original.status {
            written(local, self.operator.hub.replace_status(original, &status).await)?;
        }
        sent.unwrap_or(Ok(()))
    }

    async fn record<K: Replicated>(
        &self,
        run: &Reconciliation,
        copies: &BTreeSet<String>,
    ) -> Result<(), StepError> {
        if self.recorded::<K>(run)? == *copies {
            return Ok(());
        }
        let (hub, key) = (&self.operator.hub, run.key(RECORD));
        let blank = ConfigMap {
            metadata: names::labelled(&key, &[(RECORD_LABEL, "true")]),
            ..Default::default()
        };
        let mut record = self.records.get(&key)?.map_or(blank, |found| (*found).clone());
        let lines = copies.iter().flat_map(|name| [name, "\n"]).collect();
        record.data.get_or_insert_default().insert(K::PLURAL.to_owned(), lines);
        match record.resource_version() {
            Some(_) => written(&self.records, hub.replace(&record).await).map(drop),
            None => created(&self.records, hub.create(&record).await).map(drop),
        }
    }
}

fn remote(error: ApiError) -> StepError {
    if error.lost_race() { StepError::Transient } else { provider_problem(error).into() }
}
