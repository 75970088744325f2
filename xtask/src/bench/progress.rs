//! When writes happened, found out without competing with them.
//!
//! A watch or a list would cost as much as a good part of the work. But each write raises etcd's
//! revision by one, and becomes the object's resource version. So it is enough to note the revision
//! now and then, and to look up afterwards when it reached that of the last object.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client};
use tokio::time::sleep;

/// Looks are rare while many writes are to come, and frequent near the end.
const GAP_PER_WRITE: Duration = Duration::from_micros(100);
const SHORTEST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// The revisions of a cluster over time.
pub struct Progress {
    client: Client,
    goal: u64,
    samples: Vec<(Instant, u64)>,
}

impl Progress {
    /// Prepares to follow about this many `writes`.
    pub async fn expect(client: &Client, writes: usize) -> Result<Self> {
        let goal = revision(client).await? + writes as u64;
        Ok(Self { client: client.clone(), goal, samples: Vec::new() })
    }

    /// Takes a sample, after a pause. Returns whether the expected writes are over.
    pub async fn sample(&mut self) -> Result<bool> {
        let before = self.samples.last().map(|&(_, revision)| revision);
        let left = u32::try_from(before.map_or(0, |before| self.goal.saturating_sub(before)))?;
        sleep((GAP_PER_WRITE * left).clamp(SHORTEST_GAP, LONGEST_GAP)).await;
        let now = revision(&self.client).await?;
        self.samples.push((Instant::now(), now));
        Ok(now >= self.goal && before == Some(now))
    }

    /// Takes samples until it is dropped.
    pub async fn follow(&mut self) -> Result<Infallible> {
        loop {
            self.sample().await?;
        }
    }

    /// When `revision` was first seen to be written. This is late by up to one gap, never early.
    pub fn reached(&self, revision: u64) -> Option<Instant> {
        self.samples.iter().find(|&&(_, seen)| seen >= revision).map(|&(time, _)| time)
    }
}

/// The revision for which a resource version stands.
pub fn parse(resource_version: Option<&str>) -> Result<u64> {
    resource_version.and_then(|text| text.parse().ok()).context("a resource version is no number")
}

/// The cluster's revision now.
pub async fn revision(client: &Client) -> Result<u64> {
    // The API server has no cache of events, so an empty list of them comes from etcd.
    let probe = Api::<Event>::namespaced(client.clone(), "kube-public");
    let list = probe.list(&ListParams::default().limit(1)).await?;
    parse(list.metadata.resource_version.as_deref())
}
