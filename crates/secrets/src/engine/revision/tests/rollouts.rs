//! Whole rollouts, in seeded and in chosen orders. The model checks the gates at every reconcile.

use lanyard_api::lanyard::RolloutPhase::{AwaitingApproval, Blocked, Halted, Pausing};
use lanyard_api::lanyard::RolloutVerb::{Promote, Resume, Undo};

use super::gates::Password::{Bad, Good};
use super::model::Event::*;
use super::model::{APPROVE, CLUSTERS, Event, Milestone, Model, Setup};

const SEEDS: u64 = 160;
const EVENTS: usize = 100;

const VERSIONED: Setup = Setup { has_versions: true, on_hub: true };

/// Prints how to repeat a run that fails.
struct Run {
    setup: Setup,
    events: Vec<Event>,
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}, {:?}", self.setup, self.events);
        }
    }
}

fn random_events(rng: &mut fastrand::Rng) -> Vec<Event> {
    let cluster = rng.usize(..CLUSTERS.len());
    vec![match rng.u32(..100) {
        0..4 => Settle,
        4..16 => return vec![Settle, Wait(70), Settle],
        16..26 => Round,
        26..31 => Reconcile,
        31 => ReconcileBeforeTheStoreAnswers,
        32..39 => RunJob(cluster),
        39..45 => Wait(rng.u64(1..90)),
        45..53 => return vec![MendAll, Settle],
        53..56 => StoreGood,
        56..58 => StoreBad,
        58..60 => StoreEarlier(rng.usize(1..3)),
        60..62 => Crash,
        62 => return vec![Crash, StoreBad],
        63..66 => CrashBeforeTheStatus(cluster),
        66..68 => Deselect(cluster),
        68..71 => CutOff(cluster),
        71..74 => LoseCopy(cluster),
        74..77 => Disrupt(cluster),
        77..82 => Mend(cluster),
        82..87 => MendAll,
        87..94 => Command(APPROVE),
        94..96 => ApproveLate,
        96 => Command(Undo),
        _ => Command(Resume),
    }]
}

#[test]
fn in_any_order_of_events_no_gate_is_skipped_and_a_good_change_then_reaches_everyone() {
    let mut milestones = Vec::new();
    for seed in 0..SEEDS {
        let setup = Setup { has_versions: seed & 1 == 0, on_hub: seed & 2 == 0 };
        let (mut rng, mut run) =
            (fastrand::Rng::with_seed(seed), Run { setup, events: Vec::new() });
        let mut model = Model::new(setup);
        let once_all_is_well = [MendAll, Settle, Command(Resume), Settle, StoreGood];
        for event in (0..EVENTS).flat_map(|_| random_events(&mut rng)).chain(once_all_is_well) {
            run.events.push(event);
            model.run(&[event]);
        }
        milestones.append(&mut model.milestones);
        model.finish_rollout();
        model.assert_all_hold_the_latest();
    }

    // The runs prove nothing about a state that they do not reach.
    let expected = [
        (Milestone::Phase(Pausing), 150),
        (Milestone::Phase(AwaitingApproval), 80),
        (Milestone::Phase(Blocked), 2),
        (Milestone::Phase(Halted), 70),
        (Milestone::PassedEveryWave, 25),
        (Milestone::Accepted(APPROVE), 200),
        (Milestone::Refused(APPROVE), 150),
        (Milestone::Accepted(Undo), 10),
        (Milestone::Accepted(Resume), 40),
        (Milestone::RolloutWentOnAfterCrash, 80),
        (Milestone::ChangeFoundAfterCrash, 100),
        (Milestone::StatusLeftBehind, 50),
        (Milestone::RepairedWithPrevious, 40),
        (Milestone::LastCheckFailed, 1),
    ];
    for (milestone, least) in expected {
        let count = milestones.iter().filter(|reached| **reached == milestone).count();
        assert!(count >= least, "{milestone:?} was reached only {count} times");
    }
}

#[test]
#[should_panic(expected = "bad data has reached the last wave")]
fn the_model_notices_bad_data_in_the_last_wave() {
    Model::new(VERSIONED).run(&[StoreBad, Settle, Command(Promote), Settle]);
}

#[test]
#[should_panic(expected = "skips a gate")]
fn the_model_notices_good_data_that_has_not_paused() {
    Model::new(VERSIONED).run(&[
        StoreGood,
        Settle,
        Command(APPROVE),
        Settle,
        Command(Promote),
        Settle,
    ]);
}

#[test]
fn a_halt_and_an_undo_outlast_crashes_and_a_good_change_follows_only_once_resumed() {
    let mut model = Model::new(VERSIONED);
    model.run(&[StoreBad, Settle, Wait(130), Settle, Crash, Settle]);
    assert_eq!((model.status().revision, model.phase()), (Some(2), Some(Halted)));
    assert_eq!(model.passwords(), [Bad(2), Bad(2), Good(1), Good(1), Good(1), Good(1)].map(Some));

    model.run(&[Command(Undo), Settle, StoreGood, Crash, Settle]);
    assert_eq!((model.status().revision, model.status().undone_revision), (Some(1), Some(2)));
    assert_eq!(model.passwords(), [Some(Good(1)); CLUSTERS.len()]);

    model.run(&[Command(Resume)]);
    model.finish_rollout();
    model.assert_all_hold_the_latest();
    assert_eq!(model.status().revision, Some(3));
}

#[test]
fn a_workload_that_fails_unseen_during_the_pause_holds_the_next_wave() {
    let mut model = Model::new(VERSIONED);
    model.run(&[StoreGood, Settle, Command(APPROVE), Settle, Disrupt(0), Wait(70), Settle]);
    let rollout = model.status().rollout.as_ref().unwrap();
    assert_eq!((rollout.wave, rollout.relapses), (1, Some(1)));
}

#[test]
fn a_held_cluster_gets_the_previous_revision_again_only_if_that_can_be_read() {
    for (has_versions, expected) in [(true, Some(Good(1))), (false, None)] {
        let mut model = Model::new(Setup { has_versions, on_hub: true });
        model.run(&[StoreBad, Settle, LoseCopy(2), RunJob(2), Crash, LoseCopy(3), Settle]);
        assert_eq!(model.passwords()[2..4], [Some(Good(1)), expected]);
    }
}

#[test]
fn a_newer_revision_does_not_skip_the_pause_of_data_that_a_wave_got_a_moment_ago() {
    let mut model = Model::new(VERSIONED);
    model.run(&[StoreGood, Settle, StoreGood, Reconcile, StoreEarlier(1), Settle]);
    assert_eq!((model.status().revision, model.phase()), (Some(4), Some(Pausing)));
}

#[test]
fn data_that_no_copy_can_vouch_for_after_a_crash_is_staged() {
    let mut model = Model::new(Setup { has_versions: false, on_hub: false });
    model.run(&[Crash, StoreBad, LoseCopy(0)]);
    model.run(&[1, 2, 3, 4, 5].map(CutOff));
    model.run(&[Settle, MendAll, Settle]);
    assert_eq!(model.passwords()[2..], [Some(Good(1)); 4]);
}

#[test]
fn a_copy_of_an_abandoned_revision_does_not_vouch_for_its_data() {
    let mut model = Model::new(Setup { has_versions: true, on_hub: false });
    model.run(&[StoreBad, Settle, CutOff(0), StoreGood]);
    model.finish_rollout();
    model.run(&[Crash, StoreEarlier(1), Mend(0)]);
    model.run(&[1, 2, 3, 4, 5].map(CutOff));
    model.run(&[Settle, MendAll, Settle]);
    assert_eq!(model.passwords()[2..], [Some(Good(3)); 4]);
}
