//! What an owner's Secrets were last seen to hold, on the hub and on its clusters. It reads caches.

use lanyard_runtime::{Blocked, CacheUnavailable, Key};

use super::budget::Selection;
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
    pub selection: &'a Selection,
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
        // Without waves, a selection that is refused must not keep the hub from its data.
        let is_unseen = self
            .selection
            .as_ref()
            .is_err_and(|blocked| *blocked == Blocked::Waiting || self.request.rollout().is_some());
        let unseen = is_unseen.then_some((None, Sighting::Pending));
        self.selection.iter().flatten().map(of_cluster).chain(hub).chain(unseen).collect()
    }

    /// Whether a Secret holds generated values. One on a cluster that is away refuses new ones itself.
    pub fn survey(&self) -> Survey {
        let mut is_complete = self.selection.is_ok();
        match self.on_hub() {
            Ok(Some(found)) if found.has_generated_values() => {
                return Survey::Found("the hub".into());
            }
            Ok(_) => {}
            Err(_) => is_complete = false,
        }
        for cluster in self.selection.iter().flatten() {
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
        let copy =
            Destination { cluster: cluster.clone(), secret: self.request.secret.name.clone() };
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
