//! Whether a Secret that is missing has existed before. No I/O.

use k8s_openapi::jiff::SignedDuration;
use lanyard_api::condition::{self, ConditionStatus, READY};
use lanyard_runtime::status::Reported;

/// An object's first status follows its creation within this time, unless the operator is down.
const FIRST_STATUS: SignedDuration = SignedDuration::from_secs(5);

/// What a Secret's owner knows of its past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    /// The owner is new, so creating the Secret is tried before looking for it.
    New,
    /// The Secret has not been written, though the name may be taken.
    Unwritten,
    /// It may have been written. If it is gone and nobody saw it go, its workloads may hold older
    /// data, and are restarted.
    Written,
}

impl History {
    /// What the status of `owner` tells. When in doubt that is `Written`.
    pub fn of(owner: &impl Reported) -> Self {
        let Some(ready) = condition::find(owner.conditions(), READY) else { return Self::New };
        // The transition time moves only when the status flips, so a late one was once `True`.
        let times =
            ready.last_transition_time.as_ref().zip(owner.meta().creation_timestamp.as_ref());
        let flipped =
            times.is_some_and(|(flip, creation)| flip.0.duration_since(creation.0) > FIRST_STATUS);
        if ready.status == ConditionStatus::True || flipped {
            Self::Written
        } else {
            Self::Unwritten
        }
    }
}

#[cfg(test)]
mod tests {
    use lanyard_api::onepassword::OnePasswordItem;
    use serde_json::json;

    use super::*;

    #[test]
    fn an_owner_that_is_or_was_ready_has_written_its_secret() {
        let ready =
            |status, time| json!([{"type": READY, "status": status, "lastTransitionTime": time}]);
        let cases = [
            (json!([]), History::New),
            (ready("False", "2026-01-01T00:00:01Z"), History::Unwritten),
            (ready("True", "2026-01-01T00:00:01Z"), History::Written),
            (ready("False", "2026-01-02T00:00:00Z"), History::Written),
        ];
        for (conditions, expected) in cases {
            let item: OnePasswordItem = serde_json::from_value(json!({
                "metadata": {"creationTimestamp": "2026-01-01T00:00:00Z"},
                "spec": {},
                "status": {"conditions": conditions},
            }))
            .unwrap();
            assert_eq!(History::of(&item), expected, "{conditions}");
        }
    }
}
