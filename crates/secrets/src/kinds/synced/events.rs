//! The events that tell a SyncedSecret's owner of removals.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ObjectReference;
use lanyard_api::lanyard::{DeliveryRecordSpec, RecordedCopy};
use lanyard_runtime::Reporter;

use super::record::{self, Timing};
use crate::engine::delivery::Destination;

/// How the hub is named beside clusters.
pub const HUB: &str = "the hub";

/// One event, with its message.
#[derive(Debug, PartialEq)]
pub enum Event {
    RemovalScheduled(String),
    SecretRemoved(String),
    CopyForgotten(String),
}

impl Event {
    pub fn removed(secret: &str, places: &str) -> Self {
        Self::SecretRemoved(format!("removed Secret {secret} from {places}"))
    }

    pub async fn record(self, reporter: &Reporter, object: ObjectReference) {
        match self {
            Self::RemovalScheduled(message) => {
                reporter.warn(object, "RemovalScheduled", &message).await
            }
            Self::SecretRemoved(message) => {
                reporter.inform(object, "SecretRemoved", &message).await
            }
            Self::CopyForgotten(message) => reporter.warn(object, "CopyForgotten", &message).await,
        }
    }
}

/// What there is to tell when a record goes from `before` to `after`. Each event covers all the
/// places of one Secret, so that a change to a large fleet is not a thousand events.
pub fn of_record<'a>(
    before: Option<&DeliveryRecordSpec>,
    after: &DeliveryRecordSpec,
    removed: impl Iterator<Item = &'a RecordedCopy>,
    timing: Timing,
) -> Vec<Event> {
    let known = before.map(|before| record::pending(before, timing)).unwrap_or_default();
    let known = BTreeSet::from_iter(known.iter().map(|it| (&it.cluster, &it.secret)));
    let pending = record::pending(after, timing);
    let scheduled = pending.iter().filter(|it| !known.contains(&(&it.cluster, &it.secret)));
    let scheduled =
        scheduled.map(|it| ((&it.secret, it.remove_at.0), it.cluster.as_deref().unwrap_or(HUB)));
    let scheduled = grouped(scheduled).map(|((secret, time), places)| {
        Event::RemovalScheduled(format!(
            "Secret {secret} will be removed at {time} unless it is selected again; it is no longer wanted on {places}"
        ))
    });

    let removed = grouped(removed.map(|copy| (&copy.secret, copy.cluster.as_str())));
    let removed = removed.map(|(secret, places)| Event::removed(secret, &places));

    let copies = before.iter().flat_map(|before| &before.copies);
    let is_listed =
        |copy| after.copies.iter().any(|it| Destination::of(it) == Destination::of(copy));
    let forgotten = copies.filter(|copy| copy.profile_missing_since.is_some() && !is_listed(copy));
    let forgotten = grouped(forgotten.map(|copy| (&copy.secret, copy.cluster.as_str()))).map(|(secret, places)| {
        Event::CopyForgotten(format!(
            "Secret {secret} stays, and is no longer tracked, on these clusters that lost their profile: {places}"
        ))
    });
    scheduled.chain(removed).chain(forgotten).collect()
}

fn grouped<'a, K: Ord>(
    places: impl Iterator<Item = (K, &'a str)>,
) -> impl Iterator<Item = (K, String)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    places.for_each(|(key, place)| groups.entry(key).or_default().push(place));
    groups.into_iter().map(|(key, places)| (key, places.join(", ")))
}
