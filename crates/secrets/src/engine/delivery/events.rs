//! The events that tell an owner of removals.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ObjectReference;
use lanyard_api::lanyard::{DeliveryRecordSpec, PendingRemoval, RecordedCopy};
use lanyard_runtime::Reporter;

use super::job::Destination;
use super::plan::{self, Timing};

/// How the hub is named beside clusters.
const HUB: &str = "the hub";

/// One event, with its message.
#[derive(Debug, PartialEq)]
pub enum RemovalEvent {
    Scheduled(String),
    Removed(String),
    Forgotten(String),
}

impl RemovalEvent {
    pub fn removed_from_hub(secret: &str) -> Self {
        Self::removed(secret, HUB)
    }

    fn removed(secret: &str, clusters: &str) -> Self {
        Self::Removed(format!("removed Secret {secret} from {clusters}"))
    }

    pub async fn record(self, reporter: &Reporter, object: &ObjectReference) {
        let object = object.clone();
        match self {
            Self::Scheduled(message) => reporter.warn(object, "RemovalScheduled", &message).await,
            Self::Removed(message) => reporter.inform(object, "SecretRemoved", &message).await,
            Self::Forgotten(message) => reporter.warn(object, "CopyForgotten", &message).await,
        }
    }
}

/// The events for a record that goes from `before` to `after`. Each event covers all the clusters
/// of one Secret, so that a change to a large fleet is not a thousand events.
pub fn of_record<'a>(
    before: Option<&DeliveryRecordSpec>,
    after: &DeliveryRecordSpec,
    removed: impl Iterator<Item = &'a RecordedCopy>,
    timing: Timing,
) -> Vec<RemovalEvent> {
    let known = before.map(|before| plan::pending(before, timing)).unwrap_or_default();
    let known = BTreeSet::from_iter(known.iter().map(|known| (&known.cluster, &known.secret)));
    let pending = plan::pending(after, timing);
    let new =
        pending.iter().filter(|removal| !known.contains(&(&removal.cluster, &removal.secret)));
    let scheduled = new.map(|removal| {
        ((&removal.secret, removal.remove_at.0), removal.cluster.as_deref().unwrap_or(HUB))
    });
    let scheduled = grouped(scheduled).map(|((secret, time), clusters)| {
        RemovalEvent::Scheduled(format!(
            "Secret {secret} will be removed at {time} unless it is selected again; it is no longer wanted on {clusters}"
        ))
    });

    let removed = grouped(removed.map(|copy| (&copy.secret, copy.cluster.as_str())));
    let removed = removed.map(|(secret, clusters)| RemovalEvent::removed(secret, &clusters));

    let copies = before.iter().flat_map(|before| &before.copies);
    let mut forgotten = BTreeMap::from_iter(
        copies
            .filter(|copy| copy.profile_missing_since.is_some())
            .map(|copy| (Destination::of(copy), copy)),
    );
    if !forgotten.is_empty() {
        after.copies.iter().for_each(|listed| _ = forgotten.remove(&Destination::of(listed)));
    }
    let forgotten =
        grouped(forgotten.into_values().map(|copy| (&copy.secret, copy.cluster.as_str())));
    let forgotten = forgotten.map(|(secret, clusters)| {
        RemovalEvent::Forgotten(format!(
            "Secret {secret} stays, and is no longer tracked, on these clusters that lost their profile: {clusters}"
        ))
    });
    scheduled.chain(removed).chain(forgotten).collect()
}

/// The event for those of the `pending` removals from single namespaces that are not `known`.
pub fn of_namespaces(known: &[PendingRemoval], pending: &[PendingRemoval]) -> Option<RemovalEvent> {
    let new = Vec::from_iter(pending.iter().filter(|removal| !known.contains(removal)));
    let first = new.iter().min_by_key(|removal| removal.remove_at.0)?;
    let places = new.iter().filter_map(|removal| {
        Some(format!("{} on {}", removal.namespace.as_ref()?, removal.cluster.as_ref()?))
    });
    Some(RemovalEvent::Scheduled(format!(
        "Secret {} will be removed from {} on unless it is selected again; it is no longer wanted in {}",
        first.secret,
        first.remove_at.0,
        Vec::from_iter(places).join(", ")
    )))
}

fn grouped<'a, K: Ord>(
    clusters: impl Iterator<Item = (K, &'a str)>,
) -> impl Iterator<Item = (K, String)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    clusters.for_each(|(key, cluster)| groups.entry(key).or_default().push(cluster));
    groups.into_iter().map(|(key, clusters)| (key, clusters.join(", ")))
}
