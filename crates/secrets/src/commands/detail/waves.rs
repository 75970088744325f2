//! How far each wave is, and what a rollout waits for. No I/O.

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{RolloutPhase, RolloutStatus};
use lanyard_runtime::duration;
use serde::Serialize;

use crate::commands::groups::{Group, GroupState};
use crate::commands::layout::selector;
use crate::commands::object::Observed;

#[derive(Debug, Serialize)]
pub struct WaveRow {
    /// From 1. Absent for the hub and the clusters that match no wave, which go last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    pub approval: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<String>,
    pub state: WaveState,
    /// Worst first.
    pub clusters: Vec<String>,
    /// How many of them hold the revision.
    pub current: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum WaveState {
    /// It has not started.
    Pending,
    /// It has not started, and has the approval that it needs.
    Approved,
    AwaitingApproval,
    /// It has no cluster, or none that can take the revision.
    Blocked,
    Progressing,
    Pausing,
    Halted,
    /// It has started, and one of its clusters is not current.
    Incomplete,
    /// It has no cluster with a copy, and will block the next rollout.
    Empty,
    Done,
}

/// A row for each wave, and one for whatever goes last. There are none without waves.
pub fn rows(object: &Observed) -> Vec<WaveRow> {
    let count = u32::try_from(object.waves().len()).unwrap_or_default();
    let has_rest = object.status.hub_revision.is_some()
        || object.groups().iter().any(|group| group.wave.is_none());
    let numbers = (1..=count).map(Some).chain((count > 0 && has_rest).then_some(None));
    numbers.map(|number| row(object, number)).collect()
}

fn row(object: &Observed, number: Option<u32>) -> WaveRow {
    let groups = Vec::from_iter(object.groups().into_iter().filter(|group| group.wave == number));
    let is_empty = groups.iter().all(|group| group.state == GroupState::Skipped);
    let spec = number.and_then(|number| object.wave(number));
    let approval = spec.is_some_and(|wave| wave.approval == Some(true));
    let state = match (number, object.rollout()) {
        (Some(number), Some(rollout)) => staged(number, approval, rollout, &groups),
        (None, Some(_)) => WaveState::Pending,
        (Some(_), None) if is_empty => WaveState::Empty,
        (_, None) => settled(&groups),
    };
    let current = groups.iter().filter(|group| group.state == GroupState::Current);
    WaveRow {
        wave: number,
        selector: spec.map(|wave| selector(&wave.selector)),
        approval,
        pause: spec.and_then(|wave| wave.pause.clone()),
        state,
        clusters: groups.iter().flat_map(|group| &group.clusters).cloned().collect(),
        current: current.map(|group| group.clusters.len()).sum(),
    }
}

fn staged(number: u32, approval: bool, rollout: &RolloutStatus, groups: &[Group]) -> WaveState {
    let is_next = number - 1 == rollout.wave;
    let is_stuck = groups.iter().all(|group| {
        matches!(group.state, GroupState::Failing | GroupState::Unreachable | GroupState::Skipped)
    });
    match rollout.phase {
        RolloutPhase::Blocked if is_stuck && (is_next || number <= rollout.wave) => {
            WaveState::Blocked
        }
        RolloutPhase::AwaitingApproval if is_next => WaveState::AwaitingApproval,
        _ if number > rollout.wave && approval && rollout.approved_wave >= Some(number) => {
            WaveState::Approved
        }
        _ if number > rollout.wave => WaveState::Pending,
        RolloutPhase::Progressing if number == rollout.wave => WaveState::Progressing,
        RolloutPhase::Pausing if number == rollout.wave => WaveState::Pausing,
        RolloutPhase::Halted if number == rollout.wave => WaveState::Halted,
        _ => settled(groups),
    }
}

fn settled(groups: &[Group]) -> WaveState {
    let is_done = groups.iter().all(|group| group.state >= GroupState::Skipped);
    if is_done { WaveState::Done } else { WaveState::Incomplete }
}

/// What the rollout waits for, unless there is none or it is on hold.
pub fn awaited(object: &Observed) -> Option<String> {
    let rollout = object.rollout().filter(|_| object.hold().is_none())?;
    let wave = rollout.wave;
    Some(match rollout.phase {
        RolloutPhase::Progressing => format!(
            "the copies of wave {} to be current, and the workloads that were restarted to be available",
            wave.max(1)
        ),
        RolloutPhase::Pausing => {
            let end = end_of_pause(object, rollout).map(|end| format!(", at {end}"));
            format!("the end of wave {wave}'s pause{}", end.unwrap_or_default())
        }
        RolloutPhase::AwaitingApproval => format!("approval of wave {}", wave.saturating_add(1)),
        RolloutPhase::Blocked => {
            "a cluster that can take the revision, in the wave that is blocked".to_owned()
        }
        RolloutPhase::Halted => return None,
    })
}

fn end_of_pause(object: &Observed, rollout: &RolloutStatus) -> Option<Timestamp> {
    let pause = duration::parse(object.wave(rollout.wave)?.pause.as_deref()?).ok()?;
    rollout.healthy_since.as_ref()?.0.checked_add(pause).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::WaveState::*;
    use super::*;
    use crate::commands::fixture::{group, observed, rolling, west_fails};

    #[test]
    fn each_wave_has_a_state() {
        let approved = json!({"status": {"rollout": {"approvedWave": 2}}});
        let only_east =
            || json!({"status": {"clusters": {"revisions": [group("Current", 8, 1, "east")]}}});
        let west_has_no_copy = || {
            let west = json!({"state": "Current", "wave": 2, "clusters": ["west"]});
            let groups = [group("Current", 8, 1, "east"), west, group("Current", 8, 3, "north")];
            json!({"status": {"clusters": {"revisions": groups}}})
        };
        let cases = [
            (vec![west_has_no_copy()], vec![Done, Empty, Done, Done]),
            (
                vec![rolling(2, "Blocked"), west_has_no_copy()],
                vec![Done, Blocked, Pending, Pending],
            ),
            (vec![], vec![Done, Done, Done, Done]),
            (vec![west_fails()], vec![Done, Incomplete, Done, Done]),
            (vec![only_east()], vec![Done, Empty, Empty, Done]),
            (vec![rolling(1, "Progressing")], vec![Progressing, Pending, Pending, Pending]),
            (vec![rolling(1, "Pausing"), approved], vec![Pausing, Approved, Pending, Pending]),
            (vec![rolling(1, "AwaitingApproval")], vec![Done, AwaitingApproval, Pending, Pending]),
            (vec![rolling(1, "Blocked"), only_east()], vec![Done, Blocked, Pending, Pending]),
            (vec![rolling(2, "Halted")], vec![Done, Halted, Pending, Pending]),
            (vec![json!({"status": {"hubRevision": null}})], vec![Done, Done, Done]),
            (vec![json!({"spec": {"rollout": null}})], vec![]),
        ];
        for (changes, expected) in cases {
            let states = Vec::from_iter(rows(&observed(&changes)).iter().map(|row| row.state));
            assert_eq!(states, expected, "{changes:?}");
        }
    }

    #[test]
    fn a_pause_is_shown_with_its_end() {
        let pausing = json!({
            "spec": {"rollout": {"waves": [{"selector": {}, "pause": "10m"}]}},
            "status": {"rollout": {"healthySince": "1970-01-01T00:00:00Z"}},
        });
        let awaited = awaited(&observed(&[rolling(1, "Pausing"), pausing]));
        assert_eq!(awaited.unwrap(), "the end of wave 1's pause, at 1970-01-01T00:10:00Z");
    }
}
