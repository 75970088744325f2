//! Sending requests for each of many stored objects.
//!
//! Objects are found in etcd and asked for by name: a list may be answered from the watch cache,
//! which goes on serving what can no longer be read.

use std::collections::BTreeSet;
use std::pin::pin;

use anyhow::Result;
use futures::{TryStreamExt, future};
use indicatif::ProgressBar;
use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{ApiError, Fault, Key, Kube};

use super::catalog::Catalog;
use super::member::Member;
use super::servers::Servers;
use super::storage::{EtcdStorage, Object};
use crate::etcd::EtcdError;
use crate::key::Label;
use crate::resource::Resource;
use crate::stored::{Census, Form};

const AT_ONCE: usize = 16;
const MOST_FAILURES: usize = 50;

/// The objects of a cluster: where they are stored, and who serves them.
pub struct Objects<'a> {
    pub(super) storage: &'a EtcdStorage,
    pub catalog: &'a Catalog,
    pub servers: Servers<'a>,
    /// The keys that the servers have.
    known: BTreeSet<Label>,
}

/// What went wrong, one line for each object. The work stops when there are too many.
#[derive(Default)]
pub struct ObjectErrors(pub Vec<String>);

impl<'a> Objects<'a> {
    pub fn new(
        storage: &'a EtcdStorage,
        catalog: &'a Catalog,
        members: &[Member<'a>],
    ) -> Result<Self> {
        let known = members.iter().flat_map(|member| member.host_state.labels()).collect();
        Ok(Self { storage, catalog, servers: Servers::of(members)?, known })
    }

    /// Counts every value, at one revision.
    pub async fn census(&self) -> Result<Census> {
        self.storage.census(self.catalog, &self.known).await
    }

    /// Does `action` for the objects of `resource` that are `wanted`, through each server in turn.
    /// Returns false if etcd was compacted before all of them were reached.
    pub async fn for_each(
        &self,
        resource: &Resource,
        wanted: impl Fn(&Form) -> bool,
        action: impl AsyncFn(&Kube, &Object) -> Result<(), String>,
        bar: &ProgressBar,
        failures: &mut ObjectErrors,
    ) -> Result<bool> {
        let mut servers = self.servers.iter().cycle();
        let objects = self.storage.objects(self.catalog, &self.known, resource);
        let objects = objects.try_filter_map(|object| {
            future::ok(wanted(&object.form).then(|| servers.next().zip(Some(object))).flatten())
        });
        let outcomes = objects
            .map_ok(async |(kube, object)| Ok(action(kube, &object).await))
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
}

/// Has a server read one object from etcd.
pub async fn read(
    kube: &Kube,
    catalog: &Catalog,
    resource: &Resource,
    object: &Key,
) -> Result<(), String> {
    let Some(api) = catalog.api(resource) else {
        return Err(format!("cannot reach {resource} {object}: no version of it is served"));
    };
    retrying(async || kube.reread(api, object).await).await.map_err(|error| error.to_string())
}

/// Repeats `call` a few times while its error may be transient.
pub async fn retrying<T>(call: impl AsyncFn() -> Result<T, ApiError>) -> Result<T, ApiError> {
    let mut failures = 0;
    loop {
        let outcome = call().await;
        failures += 1;
        let tries = match outcome.as_ref().map_err(|error| &error.fault) {
            Err(Fault::Unreachable(_) | Fault::Conflict(_)) => 6,
            Err(Fault::Rejected(_)) => 3,
            _ => 1,
        };
        if failures >= tries {
            return outcome;
        }
        tokio::time::sleep(Backoff::API.after(failures)).await;
    }
}
