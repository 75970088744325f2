//! Which of an owner's clusters its namespace has room for.

use std::collections::BTreeSet;

use lanyard_runtime::{Blocked, Key, Problem};

use super::cost::Cost;
use super::owners::OwnerCharges;
use super::rules::Standing;

/// The clusters that get a copy, or why none can be selected.
pub type Selection = Result<BTreeSet<Key>, Blocked>;

/// Charges `owner` for a copy on each of the `selected` clusters. If those do not fit, it keeps its
/// `recorded` clusters, so that they still follow a rotation. The problem is then returned beside them.
pub fn charge_copies(
    charges: &OwnerCharges,
    owner: &Key,
    standing: Standing,
    selected: BTreeSet<Key>,
    recorded: impl FnOnce() -> BTreeSet<Key>,
) -> (Selection, Option<Problem>) {
    if selected.is_empty() {
        charges.release(owner);
        return (Ok(selected), None);
    }
    let charge_all = || {
        let standing = if charges.has(owner) { Standing::Working } else { standing };
        charges
            .set(owner, Cost::copies(selected.len()), standing)
            .map_err(|why| why.about("clusters"))
    };
    if charge_all().is_ok() {
        return (Ok(selected), None);
    }
    let kept = &selected & &recorded();
    // After a restart, only the record tells that these were admitted.
    if !kept.is_empty() && !charges.has(owner) {
        _ = charges.set(owner, Cost::copies(kept.len()), Standing::Working);
    }
    match charge_all() {
        Ok(()) => (Ok(selected), None),
        Err(problem) if kept.is_empty() || !charges.has(owner) => (Err(problem.into()), None),
        Err(problem) => (Ok(kept), Some(problem)),
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use lanyard_runtime::metrics::Metrics;
    use lanyard_runtime::{Queue, Reason};

    use super::*;
    use crate::engine::budget::Budgets;
    use crate::settings::BudgetLimits;

    fn clusters(numbers: Range<u32>) -> BTreeSet<Key> {
        numbers.map(|number| Key::new("fleet", number.to_string())).collect()
    }

    /// 1 MiB holds 682 copies, and 853 of owners that work.
    #[test]
    fn clusters_that_do_not_fit_deselect_none_that_did() {
        let limits = BudgetLimits { namespace_mebibytes: 1, ..Default::default() };
        let budgets = Budgets::new(limits, &Metrics::default());
        let charges = OwnerCharges::new(&budgets, &Queue::default());
        let charge = |name, selected, recorded| {
            let (owner, selected) = (Key::new("team-a", name), clusters(selected));
            charge_copies(&charges, &owner, Standing::New, selected, || clusters(recorded))
        };
        assert_eq!(charge("old", 0..600, 0..0), (Ok(clusters(0..600)), None));
        assert!(matches!(charge("new", 0..100, 0..0), (Err(Blocked::By(_)), None)));
        assert_eq!(charge("old", 0..850, 0..600), (Ok(clusters(0..850)), None));

        let (kept, problem) = charge("old", 10..1000, 0..850);
        assert_eq!(kept, Ok(clusters(10..850)));
        assert_eq!(problem.unwrap().reason, Reason::BudgetExceeded);
        assert!(
            charge("old", 1000..2000, 0..850).0.is_err(),
            "an empty selection would remove all"
        );

        assert_eq!(charge("old", 0..0, 0..850), (Ok(clusters(0..0)), None));
        assert_eq!(budgets.used("team-a"), Cost::NOTHING);
    }

    #[test]
    fn recorded_clusters_are_kept_after_a_restart_if_they_fit() {
        let limits = BudgetLimits { namespace_mebibytes: 1, ..Default::default() };
        let budgets = Budgets::new(limits, &Metrics::default());
        let charges = OwnerCharges::new(&budgets, &Queue::default());
        let charge = |name| {
            let (owner, recorded) = (Key::new("team-a", name), || clusters(0..800));
            charge_copies(&charges, &owner, Standing::Refused, clusters(0..1000), recorded)
        };
        let (kept, problem) = charge("first");
        assert_eq!((kept, problem.unwrap().reason), (Ok(clusters(0..800)), Reason::BudgetExceeded));
        assert_eq!(budgets.used("team-a"), Cost::copies(800));
        assert!(matches!(charge("second"), (Err(Blocked::By(_)), None)));
    }
}
