//! The planner's steps, as tables. The seeded test of whole rollouts is in `revision`.

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::Revisions;
use lanyard_api::lanyard::RolloutPhase::{AwaitingApproval, Blocked, Halted, Pausing, Progressing};
use lanyard_api::lanyard::{RolloutPhase, RolloutStatus};
use lanyard_runtime::{Key, Problem, Reason};
use serde_json::json;

use super::Step::{Act, Finish};
use super::{HealthRound, Member, RolloutPlan, Step, WaveState, describe, start, step};

/// The clusters as [`waves`] reads them, and the second. Then the wave, phase and step that follow.
type Row<'a> = (&'a str, i64, u32, RolloutPhase, Step);

const IDLE: Step = Step::Wait(None);

/// Three waves. The first pauses for a minute, and the second needs approval.
struct Rollout {
    plan: RolloutPlan,
    state: RolloutStatus,
    round: HealthRound,
}

impl Rollout {
    /// With `wave` just started.
    fn at(wave: u32) -> Self {
        let spec = json!({"timeout": "2m", "waves": [
            {"selector": {}, "pause": "1m"},
            {"selector": {}, "approval": true},
            {"selector": {}},
        ]});
        let plan = RolloutPlan::of(&serde_json::from_value(spec).unwrap()).unwrap();
        let state = RolloutStatus { wave, ..start(&plan) };
        Self { plan, state, round: HealthRound::default() }
    }

    #[track_caller]
    fn expect(&mut self, rows: &[Row]) {
        for &(clusters, second, wave, phase, expected) in rows {
            let (waves, now) = (waves(clusters), time(second));
            let taken = step(&self.plan, &mut self.state, &mut self.round, &waves, now);
            let outcome = (self.state.wave, self.state.phase, taken);
            assert_eq!(outcome, (wave, phase, expected), "{clusters} at {second} s");
        }
    }

    fn message(&self, clusters: &str) -> String {
        let rollout = Some(self.state.clone());
        let revisions = Revisions { revision: Some(7), rollout, ..Revisions::default() };
        describe(&self.plan, &self.state, &waves(clusters), &Key::new("team-a", "db"), &revisions)
            .to_string()
    }
}

/// A letter for each cluster, and a bar between two waves.
fn waves(clusters: &str) -> Vec<WaveState> {
    let member = |letter: char| match letter {
        'p' => Member::Pending,
        'a' => Member::Absent(Problem::new(Reason::ClusterUnreachable, "down")),
        'f' => Member::Failing(Problem::new(Reason::WorkloadUnavailable, "crashing")),
        'h' => Member::Healthy,
        'b' => Member::Behind,
        'u' => Member::Unaffected,
        '+' => Member::Ahead,
        other => panic!("{other} stands for no member"),
    };
    let wave = |letters: &str| {
        let mut wave = WaveState::default();
        for (index, letter) in letters.char_indices() {
            wave.add(&format!("c{index}"), member(letter));
        }
        wave
    };
    clusters.split('|').map(wave).collect()
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn until(second: i64) -> Step {
    Step::Wait(Some(time(second)))
}

#[test]
fn each_wave_waits_for_health_then_the_pause_then_approval_then_a_last_check() {
    let mut rollout = Rollout::at(0);
    rollout.expect(&[
        ("pp|p|p", 0, 0, Progressing, IDLE),
        ("bp|p|p", 0, 1, Progressing, Act),
        ("hp|b|b", 1, 1, Progressing, IDLE),
        // The stored time is rounded down, so the pause has a second more.
        ("hh|b|b", 10, 1, Pausing, until(71)),
        ("hh|b|b", 70, 1, Pausing, until(71)),
        ("hh|b|b", 71, 1, AwaitingApproval, IDLE),
        ("hh|b|b", 9000, 1, AwaitingApproval, IDLE),
    ]);
    assert!(rollout.message("hh|b|b").ends_with("`lanyard rollout approve db -n team-a`"));
    assert_eq!(rollout.round.number, 0);

    (rollout.state.approved_wave, rollout.state.phase) = (Some(2), Progressing);
    rollout.expect(&[
        ("hh|b|b", 9000, 1, Progressing, Act),
        ("hp|b|b", 9000, 1, Progressing, IDLE),
        ("hh|b|b", 9001, 2, Progressing, Act),
        ("hh|h|b", 9002, 2, Progressing, Act),
        ("hh|h|b", 9003, 3, Progressing, Act),
        ("hh|h|h", 9004, 3, Progressing, Act),
        ("hh|h|h", 9005, 3, Progressing, Finish),
    ]);
    assert_eq!(rollout.round.number, 3, "one check before each wave, and one before the rest");
}

#[test]
fn an_early_approval_shortens_no_pause() {
    let mut rollout = Rollout::at(0);
    rollout.state.approved_wave = Some(2);
    rollout.expect(&[
        ("b|b|b", 0, 1, Progressing, Act),
        ("h|b|b", 0, 1, Pausing, until(61)),
        ("h|b|b", 61, 1, Pausing, Act),
        ("h|b|b", 61, 2, Progressing, Act),
    ]);
}

#[test]
fn a_wave_that_stays_unhealthy_halts_and_its_recovery_does_not_end_the_halt() {
    let mut rollout = Rollout::at(1);
    rollout.expect(&[
        ("hf|b|b", 0, 1, Progressing, until(121)),
        // A cluster that is asked again gains no time by that.
        ("hp|b|b", 60, 1, Progressing, IDLE),
        ("hf|b|b", 120, 1, Progressing, until(121)),
        ("hf|b|b", 121, 1, Halted, Act),
        ("hh|b|b", 9000, 1, Halted, IDLE),
    ]);
    let cause = rollout.state.halt_cause.as_deref();
    assert_eq!(cause, Some("wave 1 did not recover within 2m: c1: crashing"));
}

#[test]
fn a_relapse_starts_the_pause_and_the_timeout_again_and_the_third_halts() {
    let mut rollout = Rollout::at(1);
    rollout.expect(&[
        ("f|b|b", 0, 1, Progressing, until(121)),
        ("h|b|b", 100, 1, Pausing, until(161)),
        ("f|b|b", 110, 1, Progressing, until(231)),
        ("f|b|b", 115, 1, Progressing, until(231)),
        ("h|b|b", 120, 1, Pausing, until(181)),
        ("f|b|b", 130, 1, Progressing, until(251)),
        ("h|b|b", 140, 1, Pausing, until(201)),
        ("f|b|b", 150, 1, Halted, Act),
    ]);
    let cause = rollout.state.halt_cause.as_deref();
    assert_eq!(cause, Some("wave 1 keeps turning unhealthy: c0: crashing"));
}

#[test]
fn only_a_wave_that_has_started_can_halt_the_rollout() {
    Rollout::at(1).expect(&[("h|f|f", 0, 1, Pausing, until(61))]);
    let mut rollout = Rollout::at(3);
    rollout.expect(&[("f|h|h", 0, 3, Progressing, until(121)), ("f|h|h", 121, 3, Halted, Act)]);
    assert!(rollout.message("f|h|h").starts_with("revision 7 is halted: wave 1 "));
}

#[test]
fn a_cluster_that_is_away_holds_nobody_unless_its_whole_wave_is() {
    let mut rollout = Rollout::at(1);
    rollout.expect(&[
        ("ha|b|b", 0, 1, Pausing, until(61)),
        ("aa|b|b", 30, 1, Blocked, IDLE),
        ("aa|b|b", 9000, 1, Blocked, IDLE),
    ]);
    let message = rollout.message("aa|b|b");
    assert!(message.contains("wave 1 has no cluster that can take it: c0: down"), "{message}");
    rollout.expect(&[("ah|b|b", 9001, 1, Pausing, until(9062))]);

    Rollout::at(2).expect(&[("a|h|b", 0, 2, Blocked, IDLE)]);
}

#[test]
fn a_wave_that_matches_no_cluster_blocks() {
    // The wave that has started, the clusters, and the wave to blame.
    for (wave, clusters, empty) in [(0, "|b|b", 1), (2, "h|h|", 3), (2, "|h|b", 1)] {
        let mut rollout = Rollout::at(wave);
        rollout
            .expect(&[(clusters, 0, wave, Blocked, IDLE), (clusters, 9000, wave, Blocked, IDLE)]);
        let message = rollout.message(clusters);
        assert!(
            message.contains(&format!("wave {empty} matches no selected cluster")),
            "{message}"
        );
    }
}

#[test]
fn a_wave_that_the_revision_does_not_change_needs_health_but_no_pause_or_approval() {
    Rollout::at(0).expect(&[
        ("up|u|b", 0, 0, Progressing, IDLE),
        ("uu|u|b", 0, 1, Progressing, Act),
        ("hf|u|b", 0, 1, Progressing, until(121)),
        ("hh|up|b", 1, 1, Progressing, IDLE),
        ("hh|uu|b", 1, 1, Progressing, Act),
        ("hh|uu|b", 1, 2, Progressing, Act),
    ]);
}

#[test]
fn a_wave_counts_as_unchanged_only_if_each_of_its_clusters_is_known_to_be() {
    for first in ["ub|b|b", "ua|b|b", "u+|b|b", "++|b|b"] {
        Rollout::at(0)
            .expect(&[(first, 0, 1, Progressing, Act), ("hh|b|b", 0, 1, Pausing, until(61))]);
    }
    let cases = [("h|ub|b", IDLE), ("h|ua|b", IDLE), ("h|uf|b", IDLE), ("h|u+|b", Act)];
    for (clusters, expected) in cases {
        let mut rollout = Rollout::at(1);
        rollout.state.wave_unchanged = true;
        let phase = if expected == Act { Progressing } else { AwaitingApproval };
        rollout.expect(&[(clusters, 0, 1, phase, expected)]);
    }
}

#[test]
fn the_last_check_is_made_again_after_it_fails_and_after_a_restart() {
    let mut rollout = Rollout::at(2);
    rollout.expect(&[
        ("h|h|b", 0, 2, Progressing, Act),
        ("f|h|b", 1, 2, Progressing, until(122)),
        ("h|h|b", 2, 2, Progressing, Act),
    ]);
    assert_eq!((rollout.round.number, rollout.state.relapses), (2, Some(1)));

    rollout.round = HealthRound::default();
    rollout.expect(&[("h|h|b", 3, 2, Progressing, Act), ("h|h|b", 3, 3, Progressing, Act)]);
    assert_eq!(rollout.state.relapses, None, "each wave has its own count");
}
