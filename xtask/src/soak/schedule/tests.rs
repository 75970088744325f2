use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;

use tokio::sync::Notify;

use super::*;

fn schedules() -> impl Iterator<Item = (Duration, Vec<Phase>)> {
    let durations = [60, 61, 119, 120, 600].map(Duration::from_secs);
    (0..40).flat_map(move |seed| durations.map(|duration| (duration, of(seed, duration))))
}

#[test]
fn the_seed_alone_decides() {
    assert_eq!(of(7, SHORTEST), of(7, SHORTEST));
    for (one, other) in of(7, SHORTEST).iter().zip(&of(8, SHORTEST)) {
        assert_ne!(one.changes, other.changes);
        assert!(one.faults.is_empty() || one.faults != other.faults);
    }
}

#[test]
fn a_calm_comes_first_and_every_storm_has_every_fault() {
    for (_, phases) in schedules() {
        let (calm, storms) = phases.split_first().unwrap();
        assert!(calm.faults.is_empty() && calm.network.is_empty() && !storms.is_empty());
        for storm in storms {
            let kinds = BTreeSet::from_iter(
                storm.faults.iter().map(|fault| (fault.what.target, fault.what.signal)),
            );
            assert_eq!((kinds.len(), storm.faults.len()), (14, 14));
            let troubles = storm.network.iter().map(|fault| (fault.what.route, fault.what.trouble));
            assert_eq!((BTreeSet::from_iter(troubles).len(), storm.network.len()), (12, 12));
        }
    }
}

#[test]
fn everything_is_in_order_and_within_the_duration() {
    for (duration, phases) in schedules() {
        let total: Duration = phases.iter().map(|phase| phase.lasts).sum();
        assert!(duration - total < Duration::from_millis(1));
        for Phase { lasts, changes, faults, network } in phases {
            assert!(
                changes.is_sorted_by_key(|change| change.at)
                    && faults.is_sorted_by_key(|fault| fault.at)
            );
            assert!(network.iter().all(|fault| fault.at + fault.what.lasts <= lasts));
            assert!(changes.iter().all(|change| change.at < lasts));
            assert!(faults.iter().all(|fault| fault.at + fault.what.lasts < lasts));
        }
    }
}

#[test]
fn a_paused_leader_loses_its_lease() {
    let faults = schedules().flat_map(|(_, phases)| phases).flat_map(|phase| phase.faults);
    for Timed { what, .. } in faults {
        assert!(
            (what.target, what.signal) != (Target::Leader, Signal::Pause) || what.lasts > LEASE
        );
    }
}

#[test]
fn grants_are_withdrawn_for_a_whole_storm_and_then_given_back() {
    let grants = |phase: &Phase| {
        let given = |change: &Timed<_>| match change.what {
            Change::Grant(given) => Some(given),
            _ => None,
        };
        Vec::from_iter(phase.changes.iter().filter_map(given))
    };
    let found = Vec::from_iter(of(1, Duration::from_secs(240)).iter().map(grants));
    assert_eq!(found, [vec![false], vec![], vec![true], vec![false], vec![]]);
}

#[test]
fn the_short_run_makes_every_kind_of_change_in_its_storm() {
    let changes = of(1, SHORTEST).remove(1).changes;
    let kinds = HashSet::<_>::from_iter(changes.iter().map(|change| discriminant(&change.what)));
    assert_eq!(kinds.len(), 8, "all but Grant");
    assert!(changes.iter().any(|change| change.what == Change::Rotate(PINNED)));
}

#[test]
fn each_phase_makes_every_mistake_and_ends_with_none() {
    for phase in schedules().flat_map(|(_, phases)| phases) {
        let made = phase.changes.iter().map(|change| change.what);
        let made = Vec::from_iter(made.filter(|change| matches!(change, Change::Mistake(_))));
        assert!(Mistake::ALL.iter().all(|mistake| made.contains(&Change::Mistake(Some(*mistake)))));
        assert_eq!(made.last(), Some(&Change::Mistake(None)));
    }
}

#[tokio::test]
async fn a_step_that_is_held_up_delays_only_its_own_lane() {
    let steps = ["a1", "a2", "b1"].map(|what| Timed { at: Duration::ZERO, what });
    let (done, release) = (RefCell::new(Vec::new()), Notify::new());
    let act = async |step| {
        match step {
            "a1" => release.notified().await,
            _ => release.notify_one(),
        }
        done.borrow_mut().push(step);
        Ok(())
    };
    follow(&steps, |step| step.chars().next(), act).await.unwrap();
    assert_eq!(done.into_inner(), ["b1", "a1", "a2"]);
}
