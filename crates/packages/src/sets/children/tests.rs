use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::porch::{Downstream, PackageVariantSpec};

use super::*;
use crate::sets::removal::announcement;

const HOUR: Duration = Duration::from_hours(1);

fn at(time: &str) -> Timestamp {
    format!("2026-03-02T{time}Z").parse().unwrap()
}

fn set() -> PackageVariantSet {
    let mut set = PackageVariantSet::new("set", Default::default());
    (set.metadata.namespace, set.metadata.uid) = (Some("ns".into()), Some("uid".into()));
    set
}

fn target(repository: &str, package: &str) -> (Destination, DesiredVariant) {
    let downstream =
        Downstream { repo: repository.into(), package: package.into(), ..Default::default() };
    let destination =
        Destination { repository: Key::new("ns", repository), package: package.into() };
    (
        destination,
        DesiredVariant {
            spec: PackageVariantSpec { downstream, ..Default::default() },
            origin: None,
        },
    )
}

fn wanting(targets: &[(&str, &str)]) -> DesiredVariants {
    let mut wanted = DesiredVariants::default();
    let targets = targets.iter().map(|(repository, package)| target(repository, package));
    wanted.variants.extend(targets.map(|(destination, child)| (destination, Some(child))));
    wanted
}

/// The set's variant of `package` in the Repository `a`.
fn variant(package: &str, unwanted_since: Option<&str>) -> (Key, Arc<PackageVariant>) {
    let mut variant =
        with_spec_of(new(&set(), &format!("set-a-{package}")), &target("a", package).1);
    let mark = unwanted_since.map(|since| (UNWANTED_SINCE.into(), since.into()));
    variant.annotations_mut().extend(mark);
    (Key::of(&variant), Arc::new(variant))
}

/// The writes, and then the pending removals.
fn describe(plan: &SetPlan) -> String {
    let writes = plan.writes.iter().map(|write| {
        let (verb, variant) = match write {
            VariantWrite::Create(variant) => ("create", variant),
            VariantWrite::Replace(variant) => ("replace", variant),
            VariantWrite::Schedule(variant) => ("schedule", variant),
            VariantWrite::Delete(variant) => return format!("delete {}", variant.name_any()),
        };
        let mark = variant.annotations().get(UNWANTED_SINCE);
        let mark = mark.map(|since| format!(" since {}", &since[11..19])).unwrap_or_default();
        format!("{verb} {}{mark}", variant.name_any())
    });
    let pending = plan.pending.iter().map(|pending| {
        format!("{} goes at {}", pending.variant, pending.remove_at.0.strftime("%T"))
    });
    Vec::from_iter(writes.chain(pending)).join(", ")
}

#[test]
fn a_variant_is_deleted_only_once_it_has_been_unwanted_for_the_delay() {
    let selected = || wanting(&[("a", "web")]);
    let deselected = || wanting(&[]);
    let renamed = || wanting(&[("a", "shop")]);
    let failing = || {
        let mut wanted = DesiredVariants::default();
        wanted.variants.insert(target("a", "web").0, None);
        wanted
    };
    let unknown = || {
        let mut wanted = DesiredVariants::default();
        wanted.unplaced.insert(None);
        wanted
    };
    let (recent, old) = (Some("2026-03-02T11:00:01Z"), Some("2026-03-02T11:00:00Z"));
    let scheduled = "schedule set-a-web since 12:00:01, set-a-web goes at 13:00:01";
    let succeeded =
        "schedule set-a-web since 12:00:01, create set-a-shop, set-a-web goes at 13:00:01";
    let cases = [
        (selected(), None, HOUR, "", 1),
        (deselected(), None, HOUR, scheduled, 1),
        (deselected(), Some("yesterday"), HOUR, scheduled, 1),
        (deselected(), recent, HOUR, "set-a-web goes at 12:00:01", 1),
        (deselected(), old, HOUR, "delete set-a-web", 0),
        (deselected(), old, 2 * HOUR, "set-a-web goes at 13:00:00", 1),
        (deselected(), None, Duration::ZERO, "delete set-a-web", 0),
        (renamed(), None, HOUR, succeeded, 2),
        (renamed(), None, Duration::ZERO, "delete set-a-web, create set-a-shop", 1),
        (selected(), recent, HOUR, "replace set-a-web", 1),
        (selected(), old, HOUR, "replace set-a-web", 1),
        (failing(), old, HOUR, "replace set-a-web", 1),
        (unknown(), old, HOUR, "replace set-a-web", 1),
        (unknown(), None, Duration::ZERO, "", 1),
    ];
    for (index, (mut wanted, since, delay, expected, count)) in cases.into_iter().enumerate() {
        let clock = RemovalClock { now: at("12:00:00.5"), delay };
        let plan = plan(&set(), &mut wanted, &[variant("web", since)], clock);
        assert_eq!((describe(&plan).as_str(), plan.count), (expected, count), "case {index}");
        assert_eq!(wanted.problems, [], "case {index}");
    }
}

#[test]
fn a_new_target_waits_for_the_name_of_a_variant_that_is_going() {
    let existing = [variant("b-c", Some("2026-03-02T11:30:00Z"))];
    for (now, expected, conflicts) in
        [("12:00:00", "set-a-b-c goes at 12:30:00", 1), ("12:30:00", "delete set-a-b-c", 0)]
    {
        let (mut wanted, clock) =
            (wanting(&[("a-b", "c")]), RemovalClock { now: at(now), delay: HOUR });
        assert_eq!(describe(&plan(&set(), &mut wanted, &existing, clock)), expected);
        let reasons = Vec::from_iter(wanted.problems.iter().map(|problem| problem.reason));
        assert_eq!(reasons, vec![Reason::NameConflict; conflicts]);
    }
}

#[test]
fn one_event_names_the_first_variants_and_the_time() {
    let existing = Vec::from_iter((1..=7).map(|n| variant(&n.to_string(), None)));
    let clock = RemovalClock { now: at("12:00:00"), delay: HOUR };
    let pending = plan(&set(), &mut wanting(&[]), &existing, clock).pending;
    let text = announcement(&Vec::from_iter(&pending)).unwrap();
    assert!(text.contains("at 2026-03-02T13:00:00Z: set-a-1, "), "{text}");
    assert!(text.contains("set-a-5 and 2 more;"), "{text}");
    assert_eq!(announcement(&[]), None);
}
