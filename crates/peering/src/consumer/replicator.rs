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
use lanyard_runtime::{ApiError, Blocked, Cache, Problem, Reason};

use super::Consumer;
use super::link::{Link, explain, unseen};
use super::replica::{Replica, Replicated};
use crate::names::{self, RECORD, RECORD_LABEL};
use crate::pass::{Pass, together};
use crate::writes::{created, written};

/// One kind, on both sides.
pub struct Sides<'a, K> {
    pub local: &'a Cache<Replica<K>>,
    pub remote: &'a Cache<Replica<K>>,
    pub link: &'a Link,
}

impl Consumer {
    /// The names of the copies of one kind that may exist.
    pub(super) fn recorded<K: Replicated>(&self, pass: &Pass) -> Result<BTreeSet<String>, Blocked> {
        let record = self.records.get(&pass.key(RECORD))?;
        let lines = record.as_ref().and_then(|record| record.data.as_ref()?.get(K::PLURAL));
        Ok(lines.iter().flat_map(|lines| lines.lines()).map(str::to_owned).collect())
    }

    /// Makes the copies follow `originals`, of which only those that are `ready` are sent.
    pub(super) async fn replicate<K: Replicated>(
        &self,
        pass: &Pass,
        sides: &Sides<'_, K>,
        originals: &[Arc<Replica<K>>],
        ready: fn(&Replica<K>) -> bool,
    ) -> Result<(), Blocked> {
        let copies = sides.remote.list(&sides.link.namespace).map_err(unseen)?;
        let mut copies: BTreeMap<_, _> =
            copies.into_iter().map(|(key, it)| (key.name, it)).collect();
        let mut recorded = self.recorded::<K>(pass)?;
        recorded.extend(originals.iter().map(|original| original.name_any()));
        self.record::<K>(pass, &recorded).await?;

        let mut steps = Vec::new();
        for original in originals {
            let copy = copies.remove(&original.name_any());
            if ready(original) {
                let step = async move {
                    _ = pass.note(&**original, self.follow(sides, original, copy).await)
                };
                steps.push(step.boxed());
            }
        }
        together(steps).await;

        // An original that is mislabelled or unreadable has not been deleted, so its copy stays.
        let mut existing = BTreeSet::from_iter(originals.iter().map(|it| it.name_any()));
        existing.extend(pass.list(sides.local)?.iter().map(|it| it.name_any()));
        existing.extend(pass.unreadable(sides.local)?.iter().map(|it| it.key.name.clone()));
        copies.retain(|name, _| !existing.contains(name));

        let (ours, strays): (Vec<_>, Vec<_>) =
            copies.into_iter().partition(|it| recorded.contains(&it.0));
        for (_, copy) in &ours {
            sides.link.kube.delete(&**copy).await.map_err(remote)?;
            sides.remote.record_deletion(copy);
        }
        self.record::<K>(pass, &(&recorded & &existing)).await?;
        let Some((stray, _)) = strays.first() else { return Ok(()) };
        let message = format!(
            "the provider has {} {stray} from this cluster, which has no original and no record of \
             it; create the original again, or delete the copy there",
            K::KIND
        );
        Err(Problem::new(Reason::UnrecordedCopy, message).into())
    }

    /// Labels and annotations are copied once only, so those that the provider adds stay.
    async fn follow<K: Replicated>(
        &self,
        Sides { local, remote: copies, link }: &Sides<'_, K>,
        original: &Replica<K>,
        copy: Option<Arc<Replica<K>>>,
    ) -> Result<(), Blocked> {
        let sent = match copy.as_deref() {
            None => Some(
                link.kube
                    .create(&original.copy(&link.namespace, &self.id))
                    .await
                    .map_err(|it| explain(it).into()),
            ),
            Some(copy) if copy.spec != original.spec => {
                let changed = Replica::<K>::new(copy.metadata.clone(), original.spec.clone());
                Some(link.kube.replace(&changed).await.map_err(remote))
            }
            Some(_) => None,
        };
        let sent = sent.map(|sent| sent.map(|copy| copies.record_write(copy)));
        // With no copy there is no verdict, whatever there was before.
        let status = copy.map(|copy| copy.status.clone()).unwrap_or_default();
        if status != original.status {
            written(local, self.operator.hub.replace_status(original, &status).await)?;
        }
        sent.unwrap_or(Ok(()))
    }

    async fn record<K: Replicated>(
        &self,
        pass: &Pass,
        copies: &BTreeSet<String>,
    ) -> Result<(), Blocked> {
        if self.recorded::<K>(pass)? == *copies {
            return Ok(());
        }
        let (hub, key) = (&self.operator.hub, pass.key(RECORD));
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

fn remote(error: ApiError) -> Blocked {
    if error.lost_race() { Blocked::Waiting } else { explain(error).into() }
}
