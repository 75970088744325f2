//! The ledger and its rules, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use lanyard_api::lanyard::SyncedSecret;
use lanyard_runtime::Reason;
use lanyard_runtime::metrics::Metrics;
use parking_lot::Mutex;
use proptest::prelude::*;
use serde_json::json;
use tokio::time::sleep;

use super::Standing::{New, Refused, Working};
use super::*;
use crate::data::tests::seeded;
use crate::settings::BudgetLimits;

const LIMITS: BudgetLimits =
    BudgetLimits { namespace_mebibytes: 16, total_mebibytes: 64, sources: 2, reads_per_second: 3 };

fn budgets() -> Budgets {
    Budgets::new(LIMITS, &Metrics::default())
}

fn mebibytes(count: usize) -> Cost {
    Cost::memory(count << 20)
}

/// As many charges of `cost` as are admitted.
fn fill(budgets: &Budgets, namespace: &str, cost: Cost, standing: Standing) -> Vec<Charge> {
    std::iter::from_fn(|| budgets.charge(namespace, cost, standing).ok()).collect()
}

#[test]
fn a_refusal_gives_the_need_the_use_the_budget_and_the_flag() {
    let every = |seconds| Cost::read_every(Duration::from_secs(seconds));
    let cases = [
        (mebibytes(5), "5 MiB, and namespace a uses 15 MiB of its budget of 16 MiB", "memory"),
        (
            Cost::SOURCE,
            "1 source, and namespace a uses 2 sources of its budget of 2 sources",
            "source",
        ),
        (
            every(1),
            "1 read a second, and namespace a uses 3 reads a second of its budget of 3 reads a second",
            "read",
        ),
        (
            every(60),
            "a read every 60 s, and namespace a uses 3 reads a second of its budget of 3 reads a second",
            "read",
        ),
    ];
    for (cost, cause, flag) in cases {
        let budgets = budgets();
        let _full = fill(&budgets, "a", cost, New);
        let problem = budgets.charge("a", cost, New).unwrap_err().problem();
        assert_eq!(
            (problem.reason, problem.cause()),
            (Reason::BudgetExceeded, &*format!("it needs {cause}"))
        );
        assert!(problem.to_string().ends_with(&format!("--namespace-{flag}-budget")), "{problem}");
        assert!(budgets.charge("b", cost, New).is_ok(), "another namespace has its own budget");
    }
}

#[test]
fn what_works_can_still_rotate_in_a_full_namespace() {
    let budgets = budgets();
    let mut full = fill(&budgets, "a", mebibytes(1), New);
    assert_eq!(full.len(), 16);
    let replacements = fill(&budgets, "a", mebibytes(1), Working);
    assert_eq!(replacements.len(), 4);

    assert!(full[0].resize(mebibytes(2), Working).is_err());
    assert_eq!(budgets.used("a"), mebibytes(20), "a refusal changes nothing");
    assert!(full[0].resize(Cost::memory(1), Refused).is_ok(), "shrinking is never refused");
    assert!(budgets.charge("a", Cost::read_every(Duration::from_secs(1)), New).is_ok());
    drop((full, replacements));
    assert_eq!(budgets.used("a"), Cost::NOTHING);
}

#[test]
fn large_namespaces_together_leave_room_for_small_ones() {
    let budgets = budgets();
    let take_all = |standing| {
        let namespaces = (0..10).map(|number| format!("large-{number}"));
        Vec::from_iter(namespaces.flat_map(|name| fill(&budgets, &name, mebibytes(2), standing)))
    };
    let (admitted, grown) = (take_all(New), take_all(Working));
    assert_eq!((admitted.len() * 2, grown.len() * 2), (48, 12));
    let problem = budgets.charge("another", mebibytes(2), New).unwrap_err().problem();
    assert!(problem.to_string().ends_with("--total-memory-budget"), "{problem}");
    assert_eq!(fill(&budgets, "small", Cost::memory(1 << 10), New).len(), 1 << 10);
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_what_worked_gets_its_room_whoever_asks_first() {
    let budgets = budgets();
    let awaited = Vec::from_iter((0..16).map(|_| budgets.precedence("a")));
    assert!(budgets.charge("a", Cost::memory(1), Refused).is_err());
    let new = fill(&budgets, "a", mebibytes(1), New);
    assert_eq!(new.len(), 2);
    let returned =
        awaited.into_iter().map(|_precedence| budgets.charge("a", mebibytes(1), Working));
    let mut returned = returned.collect::<Result<Vec<_>, _>>().unwrap();

    returned.truncate(13);
    assert_eq!(fill(&budgets, "a", mebibytes(1), Refused).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn precedence_lapses_if_a_store_stays_away() {
    let budgets = budgets();
    let _awaited = budgets.precedence("a");
    sleep(Duration::from_secs(299)).await;
    assert!(budgets.charge("a", mebibytes(1), Refused).is_err());
    sleep(Duration::from_secs(1)).await;
    assert!(budgets.charge("a", mebibytes(1), Refused).is_ok());
}

#[tokio::test(start_paused = true)]
async fn room_wakes_in_order_only_those_that_fit_together() {
    let (budgets, woken) = (budgets(), Arc::new(Mutex::new(Vec::new())));
    let _waking = budgets.start();
    let mut full = fill(&budgets, "a", mebibytes(1), New);
    let wait = |name: &'static str, size| {
        let woken = woken.clone();
        let refusal = budgets.charge("a", mebibytes(size), New).unwrap_err();
        refusal.when_room(move || woken.lock().push(name))
    };
    let deleted = wait("deleted", 1);
    let _waiters = [wait("huge", 17), wait("first", 2), wait("second", 2), wait("small", 1)];
    sleep(Duration::from_millis(60_500)).await;
    assert_eq!(*woken.lock(), [""; 0]);

    drop(deleted);
    full.truncate(13);
    sleep(Duration::from_secs(1)).await;
    assert_eq!(*woken.lock(), ["first", "small"]);
    // Neither has taken its room, so that passes to the next.
    sleep(Duration::from_mins(1)).await;
    assert_eq!(*woken.lock(), ["first", "small", "second"]);
}

#[test]
fn the_status_tells_the_standing() {
    let cases = [
        (None, New),
        (Some(("True", "Synced")), Working),
        (Some(("False", "ItemNotFound")), New),
        (Some(("False", "BudgetExceeded")), Refused),
    ];
    for (ready, expected) in cases {
        let ready = ready
            .map(|(status, reason)| json!({"type": "Ready", "status": status, "reason": reason}));
        let status = json!({"conditions": Vec::from_iter(ready)});
        let object = json!({"metadata": {}, "spec": {"from": []}, "status": status});
        assert_eq!(
            Standing::of(&serde_json::from_value::<SyncedSecret>(object).unwrap()),
            expected
        );
    }
}

#[test]
fn the_default_limits_are_those_of_the_flags() {
    let settings = crate::flags::settings(&Default::default(), Default::default(), Duration::ZERO);
    assert_eq!(settings.unwrap().engine.budgets, BudgetLimits::default());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_order_of_charges_passes_a_ceiling_or_loses_count(
        steps in prop::collection::vec((0..24_usize, 0..8_usize, any::<bool>()), 0..200)
    ) {
        let budgets = budgets();
        let mut held: [Option<(Charge, usize)>; 24] = Default::default();
        for (slot, size, is_working) in steps {
            let (namespace, standing) = ((slot % 8).to_string(), if is_working { Working } else { New });
            held[slot] = match held[slot].take() {
                _ if size == 0 => None,
                None => budgets.charge(&namespace, mebibytes(size), standing).ok().map(|new| (new, size)),
                Some((mut charge, before)) => {
                    let now = charge.resize(mebibytes(size), standing).map_or(before, |()| size);
                    Some((charge, now))
                }
            };
            let sizes = || held.iter().map(|slot| slot.as_ref().map_or(0, |(_, size)| *size));
            let own: usize = sizes().skip(slot % 8).step_by(8).sum();
            prop_assert_eq!(budgets.used(&namespace), mebibytes(own));
            prop_assert!(own <= 20 && sizes().sum::<usize>() <= 80);
        }
    }
}
