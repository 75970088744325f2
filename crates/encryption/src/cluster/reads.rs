//! Sending one request for each of many stored objects.
//!
//! Objects are found in etcd and asked for by name: a list may be answered from the watch cache,
//! which goes on serving what can no longer be read.

use std::pin::pin;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{TryStreamExt, future};
use indicatif::ProgressBar;
use k8s_openapi::api::core::v1::Secret;
use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{ApiError, Fault, Key, Kube};

use super::{Catalog, Store, Survey, running};
use crate::etcd::EtcdError;
use crate::key::Label;
use crate::resource::Resource;
use crate::stored::Form;

const AT_ONCE: usize = 16;
const MOST_FAILURES: usize = 50;

/// What to ask for an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Read,
    Rewrite,
}

/// What went wrong, one line for each object. A pass ends when there are too many.
#[derive(Default)]
pub struct Failures(pub Vec<String>);

impl Action {
    /// Does this to the objects of `resource` that are `wanted`, through `servers` in turn.
    /// Returns false if etcd was compacted before all of them were reached.
    pub async fn on_each(
        self,
        (store, catalog, servers): (&Store, &Catalog, &[&Kube]),
        resource: &Resource,
        wanted: impl Fn(&Form) -> bool,
        bar: &ProgressBar,
        failures: &mut Failures,
    ) -> Result<bool> {
        let mut servers = servers.iter().cycle();
        let objects = store.objects(catalog, resource).try_filter_map(|(object, form)| {
            future::ok(wanted(&form).then(|| servers.next().map(|kube| (*kube, object))).flatten())
        });
        let outcomes = objects
            .map_ok(async |(kube, object)| Ok(self.on(kube, catalog, resource, &object).await))
            .try_buffer_unordered(AT_ONCE);
        let mut outcomes = pin!(outcomes);
        while failures.0.len() < MOST_FAILURES {
            match outcomes.try_next().await {
                Ok(Some(outcome)) => failures.0.extend(outcome.err()),
                Ok(None) => break,
                Err(EtcdError::Compacted) => return Ok(false),
                Err(error) => return Err(error.into()),
            }
            bar.inc(1);
        }
        Ok(true)
    }

    /// Does this to one object.
    pub async fn on(
        self,
        kube: &Kube,
        catalog: &Catalog,
        resource: &Resource,
        object: &Key,
    ) -> Result<(), String> {
        let Some(api) = catalog.api(resource) else {
            return Err(format!("cannot reach {resource} {object}: no version of it is served"));
        };
        let mut failures = 0;
        loop {
            let outcome = match self {
                Self::Read => kube.reread(api, object).await,
                Self::Rewrite => kube.rewrite(api, object).await,
            };
            let Err(error) = outcome else { return Ok(()) };
            failures += 1;
            let tries = match error.fault {
                Fault::Unreachable(_) | Fault::Conflict(_) => 6,
                Fault::Rejected(_) => 3,
                _ => 1,
            };
            if failures >= tries {
                let secret = self == Self::Rewrite && *resource == Resource::new("", "secrets");
                let error = if secret { redacted(error, kube, object).await } else { error };
                return Err(error.to_string());
            }
            tokio::time::sleep(Backoff::API.after(failures)).await;
        }
    }
}

/// An admission policy or webhook can quote the Secret that it refuses.
async fn redacted(error: ApiError, kube: &Kube, object: &Key) -> ApiError {
    let secret = kube.get::<Secret>(object).await.ok().flatten();
    let values = secret.and_then(|secret| secret.data).unwrap_or_default().into_values();
    error.redacting(values.flat_map(|value| {
        [BASE64_STANDARD.encode(&value.0), String::from_utf8_lossy(&value.0).into_owned()]
    }))
}

impl Survey<'_> {
    /// Has each server read one value under each key that it claims to have. A key with the right
    /// name and the wrong secret shows in no other way.
    pub async fn require_samples_read(&self) -> Result<()> {
        let encrypted = self.observed.census.tallies().filter(|(resource, form, _)| {
            form.label != Label::Identity && self.catalog.api(resource).is_some()
        });
        for (resource, form, tally) in encrypted {
            for (member, kube) in running(&self.members) {
                let loaded = member.seen.known.as_ref();
                if loaded.is_some_and(|it| it.ring_of(resource).reads(&form.label))
                    && let Err(why) =
                        Action::Read.on(kube, &self.catalog, resource, &tally.sample).await
                {
                    bail!(
                        "the API server of {} has {} but {why}; do not restart it, and see that \
                         the key, or its KMS plugin, is the one that wrote the value",
                        member.host.name,
                        form.label
                    );
                }
            }
        }
        Ok(())
    }
}
