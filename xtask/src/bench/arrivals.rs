//! Waiting for a batch of objects by watching, alike for the operators and for the floor.

use std::collections::HashSet;
use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use k8s_openapi::api::core::v1::ResourceQuota;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

/// How long anything may take.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Objects that are made together.
#[derive(Clone, Copy)]
pub struct Batch {
    /// What their names, or their namespaces' names, have in common.
    pub word: &'static str,
    pub count: usize,
}

impl Batch {
    /// The name of each object in the batch.
    pub fn names(self) -> impl Iterator<Item = String> {
        (0..self.count).map(move |index| format!("{}-{index}", self.word))
    }

    /// Starts to watch. The inner future ends with the batch's objects of kind `K`, in the order in
    /// which they became `ready`.
    pub async fn watch<K>(
        self,
        client: &Client,
        ready: fn(&K) -> bool,
    ) -> Result<impl Future<Output = Result<Vec<K>>> + use<K>>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
    {
        let api = Api::<K>::all(client.clone());
        let now = api.list_metadata(&ListParams::default().limit(1)).await?.metadata;
        let mut now = now.resource_version.context("a list has no resource version")?;
        let events = api.watch(&WatchParams::default(), &now).await?;
        Ok(async move {
            let (mut events, mut arrived) = (Box::pin(events), Vec::<K>::new());
            let mut known = HashSet::new();
            let all = timeout(PATIENCE, async {
                while arrived.len() < self.count {
                    // The API server ends a watch whose reader falls behind.
                    let Some(event) = events.try_next().await? else {
                        events = Box::pin(api.watch(&WatchParams::default(), &now).await?);
                        continue;
                    };
                    if let WatchEvent::Added(object) | WatchEvent::Modified(object) = &event {
                        now = object.resource_version().unwrap_or_default();
                    }
                    match event {
                        WatchEvent::Added(object) | WatchEvent::Modified(object)
                            if self.has(&object)
                                && ready(&object)
                                && known.insert(object.uid()) =>
                        {
                            arrived.push(object)
                        }
                        WatchEvent::Error(status) => bail!("a watch failed: {status}"),
                        _ => {}
                    }
                }
                Ok(())
            });
            all.await.with_context(|| {
                format!("only {} of {} {} are ready", arrived.len(), self.count, K::plural(&()))
            })??;
            Ok(arrived)
        })
    }

    fn has(self, object: &impl Resource) -> bool {
        let names = [Some(object.name_any()), object.namespace()];
        names.iter().flatten().any(|name| name.contains(self.word))
    }
}

/// Whether the API server holds pods to this quota.
pub fn is_enforced(quota: &ResourceQuota) -> bool {
    quota.status.as_ref().is_some_and(|status| status.hard.is_some())
}
