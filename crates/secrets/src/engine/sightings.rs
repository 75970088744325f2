//! What an owner's Secrets were last seen to hold, on the hub and on its clusters. It reads caches.

use std::collections::BTreeSet;

use lanyard_runtime::{CacheUnavailable, Key};

use super::composition::Composition;
use super::delivery::{CopyProgress, CopyReport, Destination, Presence};
use super::local::Survey;
use super::request::SecretRequest;
use super::revision::Sighting;
use super::shared::Engine;
use super::targets::Targets;
use super::writer::Snapshot;

pub struct Sightings<'a> {
    pub engine: &'a Engine,
    pub request: &'a SecretRequest,
    /// `None` if no cluster could be selected.
    pub selected: Option<&'a BTreeSet<Key>>,
    pub targets: &'a Targets,
}

impl Sightings<'_> {
    /// The Secret in the owner's namespace on the hub.
    pub fn on_hub(&self) -> Result<Option<Snapshot>, CacheUnavailable> {
        let found = self.engine.hub_writer.get(&self.request.secret_key())?;
        Ok(found.map(|found| found.snapshot_for(self.request.owner())).filter(|seen| seen.is_own))
    }

    pub fn of_hub(&self, content: &Composition) -> Sighting {
        match self.on_hub() {
            Ok(found) => sighting(found.as_ref(), content),
            Err(_) => Sighting::Pending,
        }
    }

    /// Each place that is to have `content`, with its wave: one `cluster`, or with `None` all.
    pub fn of_places(
        &self,
        cluster: Option<&Key>,
        content: &Composition,
    ) -> Vec<(Option<usize>, Sighting)> {
        let of_cluster = |cluster: &Key| {
            let seen = match self.report(cluster) {
                Some(CopyReport { presence: Presence::Present(found), .. }) => {
                    sighting(Some(&found).filter(|found| found.is_own), content)
                }
                Some(CopyReport { presence: Presence::Absent, .. }) => Sighting::Missing,
                report if is_awaited(report.as_ref()) => Sighting::Pending,
                _ => Sighting::Away,
            };
            (self.targets.get(cluster).wave, seen)
        };
        if let Some(cluster) = cluster {
            return vec![of_cluster(cluster)];
        }
        let hub = self.request.on_hub.then(|| (None, self.of_hub(content)));
        // With no selection, the waves cannot be seen at all.
        let unseen = (self.selected.is_none() && self.request.rollout().is_some())
            .then_some((None, Sighting::Pending));
        self.selected.into_iter().flatten().map(of_cluster).chain(hub).chain(unseen).collect()
    }

    /// Whether a Secret holds generated values. One on a cluster that is away refuses new ones itself.
    pub fn survey(&self) -> Survey {
        let mut is_complete = self.selected.is_some();
        match self.on_hub() {
            Ok(Some(found)) if found.has_generated_values() => return Survey::Found("the hub".into()),
            Ok(_) => {}
            Err(_) => is_complete = false,
        }
        for cluster in self.selected.into_iter().flatten() {
            let report = self.report(cluster);
            let found = report.as_ref().and_then(|report| report.presence.own());
            if found.is_some_and(Snapshot::has_generated_values) {
                return Survey::Found(cluster.name.clone());
            }
            is_complete &= !is_awaited(report.as_ref());
        }
        if is_complete { Survey::NoneFound } else { Survey::Pending }
    }

    fn report(&self, cluster: &Key) -> Option<CopyReport> {
        let copy = Destination { cluster: cluster.clone(), secret: self.request.secret.name.clone() };
        self.engine.dispatcher.report(self.request.owner(), &copy)
    }
}

/// Whether the cluster has neither answered nor failed.
fn is_awaited(report: Option<&CopyReport>) -> bool {
    report.is_none_or(|report| {
        report.presence == Presence::Unknown && !matches!(report.progress, CopyProgress::Failed(_))
    })
}

fn sighting(found: Option<&Snapshot>, content: &Composition) -> Sighting {
    found.map_or(Sighting::Missing, |found| Sighting::Found {
        revision: found.revision(),
        has_the_data: found.holds(&content.desired),
    })
}
