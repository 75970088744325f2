//! The links for what holds a SyncedSecret back on purpose: `suspend`, and its waves. No I/O.

use lanyard_api::lanyard::{CopyState, RolloutPhase, SyncedSecret, SyncedSecretStatus};
use lanyard_runtime::Reason;
use lanyard_runtime::inspect::{ChainLink, ReportedStatus};
use lanyard_runtime::text::some_of;

/// The reasons that say how far a rollout has come.
pub const OF_ROLLOUTS: [Reason; 5] = [
    Reason::RolloutInProgress,
    Reason::AwaitingApproval,
    Reason::RolloutBlocked,
    Reason::RolloutHalted,
    Reason::RolloutUndone,
];

pub fn suspension(synced: &SyncedSecret) -> Option<ChainLink> {
    let detail = "nothing is read, written, repaired or removed until this is false";
    (synced.spec.suspend == Some(true)).then(|| ChainLink::held("suspend", detail))
}

/// A link while a revision is on its way or undone, or if the spec has waves.
pub fn explain(
    synced: &SyncedSecret,
    status: &ReportedStatus,
    details: &SyncedSecretStatus,
) -> Option<ChainLink> {
    let revisions = &details.revisions;
    let name = match revisions.revision {
        Some(revision) => format!("The rollout of revision {revision}"),
        None => "The rollout".to_owned(),
    };
    // `Ready` may be about something else, such as a store that is down.
    let link = match &revisions.rollout {
        _ if status.is_for(&OF_ROLLOUTS) => ChainLink::reported(name, status),
        _ if synced.spec.rollout.is_none() => return None,
        Some(rollout) if rollout.phase == RolloutPhase::Halted => {
            let cause = rollout.halt_cause.as_deref().unwrap_or("a wave did not recover");
            ChainLink::failing(name, format!("it has halted: {cause}")).independent()
        }
        Some(_) => ChainLink::held(name, "it has not passed every wave"),
        None if revisions.revision.is_some() => ChainLink::ok(name, "no wave is waited for"),
        None => ChainLink::waiting(name),
    };
    let Some(rollout) = &revisions.rollout else { return Some(link) };
    let waves = synced.spec.rollout.iter().flat_map(|plan| &plan.waves);
    Some(link.with((1u32..).zip(waves).map(|(number, wave)| {
        let groups = details.clusters.iter().flat_map(|clusters| &clusters.revisions);
        let groups = Vec::from_iter(groups.filter(|group| group.wave == Some(number)));
        let name = match some_of(groups.iter().flat_map(|group| &group.clusters)) {
            none if none.is_empty() => format!("Wave {number}: no cluster"),
            clusters => format!("Wave {number}: {clusters}"),
        };
        let is_approved = rollout.approved_wave.is_some_and(|approved| approved >= number);
        if number > rollout.wave && wave.approval == Some(true) && !is_approved {
            ChainLink::held(name, "it has not started, and needs `lanyard rollout approve`")
        } else if number > rollout.wave {
            ChainLink::held(name, "it has not started")
        } else if groups.iter().all(|group| group.is_skipped()) {
            ChainLink::held(name, "it has no cluster with a copy")
        } else if groups.iter().all(|group| group.state == CopyState::Current) {
            ChainLink::ok(name, "its copies are current")
        } else {
            ChainLink::held(name, "it has started; its clusters are listed below")
        }
    })))
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::inspect::LinkState::{self, Broken, Held};
    use serde_json::json;

    use super::*;

    #[test]
    fn waiting_as_asked_is_held_and_a_halt_is_broken() {
        let cases = [
            ("RolloutInProgress", "Pausing", Held),
            ("AwaitingApproval", "AwaitingApproval", Held),
            ("RolloutBlocked", "Blocked", Broken),
            ("RolloutHalted", "Halted", Broken),
            ("SourceUnavailable", "Halted", Broken),
            ("SourceUnavailable", "Pausing", Held),
        ];
        for (reason, phase, expected) in cases {
            let waves = json!([{"selector": {}}, {"selector": {}, "approval": true}]);
            let groups = json!([
                {"state": "Current", "revision": 2, "wave": 1, "clusters": ["east"]},
                {"state": "Held", "wave": 2, "clusters": ["west"]},
            ]);
            let synced: SyncedSecret = serde_json::from_value(json!({
                "metadata": {},
                "spec": {"from": [], "rollout": {"waves": waves}},
                "status": {
                    "conditions": [{"type": "Ready", "status": "False", "reason": reason}],
                    "revision": 2,
                    "rollout": {"wave": 1, "phase": phase, "wavesDigest": ""},
                    "clusters": {"selected": 2, "current": 1, "revisions": groups},
                },
            }))
            .unwrap();
            let details = synced.status.as_ref().unwrap();
            let link = explain(&synced, &ReportedStatus::of(&synced), details).unwrap();
            let states = Vec::from_iter(link.all().into_iter().map(|link| link.state));
            assert_eq!(states, [expected, LinkState::Ok, Held], "{reason} {phase}");
            assert!(link.links[1].detail.contains("rollout approve"));
        }
    }
}
