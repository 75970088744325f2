//! The removal delay of a variant that its set no longer asks for. No I/O.
//!
//! The delay starts at a time that is stored on the variant, so it survives a restart.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::porch::{PackageVariant, PendingVariantRemoval};

/// On a set's variant, when the set was first seen not to ask for it.
pub const UNWANTED_SINCE: &str = "lanyard.dev/unwanted-since";

const MOST_NAMED_IN_EVENT: usize = 5;

/// The present, and the operator's `--removal-delay`.
#[derive(Clone, Copy)]
pub struct RemovalClock {
    pub now: Timestamp,
    pub delay: Duration,
}

impl RemovalClock {
    /// The start of a delay that begins now. Status keeps whole seconds, so this rounds up.
    pub fn start(&self) -> Timestamp {
        let second = self.now.as_second() + i64::from(self.now.subsec_nanosecond() > 0);
        Timestamp::from_second(second).unwrap_or(self.now)
    }

    /// When a variant that has been unwanted `since` then is deleted, or `None` if that is now.
    pub fn deadline(&self, since: Timestamp) -> Option<Timestamp> {
        let deadline = since.checked_add(self.delay).unwrap_or(Timestamp::MAX);
        (!self.delay.is_zero() && deadline > self.now).then_some(deadline)
    }
}

/// The stored start of the delay. One that is not a time counts as none, so the delay starts again.
pub fn unwanted_since(variant: &PackageVariant) -> Option<Timestamp> {
    variant.annotations().get(UNWANTED_SINCE)?.parse().ok()
}

/// The text of the event for variants whose delay has just begun, if there are any.
pub fn announcement(scheduled: &[&PendingVariantRemoval]) -> Option<String> {
    let time = scheduled.first()?.remove_at.0;
    let named = scheduled.iter().take(MOST_NAMED_IN_EVENT).map(|pending| pending.variant.as_str());
    let names = Vec::from_iter(named).join(", ");
    let more = match scheduled.len().saturating_sub(MOST_NAMED_IN_EVENT) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    Some(format!(
        "no target asks for these variants any more, so they will be deleted at {time}: \
         {names}{more}; to keep them, correct the targets or the labels before then"
    ))
}
