//! What has become of the noisy tenant's objects.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::{Api, Client, Resource};
use lanyard_api::condition::{self, Condition, ConditionStatus, READY};
use lanyard_api::lanyard::{SecretSource, SyncedSecret};
use lanyard_api::porch::PackageVariant;
use lanyard_runtime::Key;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::plan::{NOISY, Plan};
use crate::bench::bulk;
use crate::bench::table::number;

/// The SecretSources, SyncedSecrets and PackageVariants, by their `Ready` condition.
#[derive(Default)]
pub struct Tally {
    /// How many have none yet.
    pub pending: usize,
    ready: usize,
    /// Those that are not ready, by reason.
    refused: BTreeMap<String, usize>,
    /// The SyncedSecrets that are ready.
    synced: HashSet<Key>,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    metadata: Name,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Name {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl Tally {
    pub async fn take(client: &Client, plan: &Plan) -> Result<Self> {
        let mut tally = Self::default();
        tally.add::<SecretSource>(client, plan).await?;
        tally.add::<PackageVariant>(client, plan).await?;
        tally.synced = tally.add::<SyncedSecret>(client, plan).await?;
        Ok(tally)
    }

    /// Fails unless each SyncedSecret that is ready has a Secret with the plan's password.
    pub async fn verify(&self, client: &Client, plan: &Plan) -> Result<()> {
        let api = Api::<Secret>::namespaced(client.clone(), NOISY);
        let all = api.list_metadata(&ListParams::default()).await?;
        let all: HashSet<_> = all.iter().map(Key::of).collect();
        ensure!(self.synced.is_subset(&all), "a noisy SyncedSecret is ready and has no Secret");
        for secret in api.list(&ListParams { limit: plan.sample, ..ListParams::default() }).await? {
            let key = Key::of(&secret);
            let password = secret.data.unwrap_or_default().remove("password");
            let is_right = password.is_some_and(|value| value.0 == plan.password.as_bytes());
            ensure!(is_right || !self.synced.contains(&key), "{key} is ready with the wrong data");
        }
        Ok(())
    }

    /// Counts the objects of one kind, and returns those that are ready.
    async fn add<K: Resource<DynamicType = ()>>(
        &mut self,
        client: &Client,
        plan: &Plan,
    ) -> Result<HashSet<Key>> {
        let mut ready = HashSet::new();
        if plan.objects.iter().all(|object| object["kind"] != *K::kind(&())) {
            return Ok(ready);
        }
        let text =
            client.request_text(bulk::requests::<K>(None).list(&ListParams::default())?).await?;
        // This thread has the quiet tenant's clock to stop.
        let List { items } = spawn_blocking(move || serde_json::from_str(&text)).await??;
        for Object { metadata, status } in items {
            if !metadata.namespace.starts_with(NOISY) {
                continue;
            }
            match condition::find(&status.conditions, READY) {
                Some(found) if found.status == ConditionStatus::True => {
                    ready.insert(Key::new(metadata.namespace, metadata.name));
                }
                Some(found) if found.status == ConditionStatus::False => {
                    *self.refused.entry(found.reason.clone().unwrap_or_default()).or_default() += 1;
                }
                _ => self.pending += 1,
            }
        }
        self.ready += ready.len();
        Ok(ready)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ready", number(self.ready))?;
        for (reason, count) in &self.refused {
            write!(f, ", {} `{reason}`", number(*count))?;
        }
        if self.pending > 0 {
            write!(f, ", {} with no status yet", number(self.pending))?;
        }
        Ok(())
    }
}
