//! The removal plan, in a model of a fleet whose owner and administrator make mistakes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::jiff::Timestamp;
use kube::core::Selector;
use lanyard_access::ClusterIdentity;
use lanyard_api::lanyard::{DeletionPolicy, DeliveryRecordSpec, RecordedOwner};
use lanyard_api::multicluster::Endpoint;
use lanyard_runtime::Key;
use proptest::prelude::*;
use proptest::sample::select;

use super::desired::DesiredCopies;
use super::fleet::{CopyStep, Fleet, ProfileState};
use super::job::{CopyProgress, CopyReport, Destination, Presence};
use super::plan::{self, Timing};
use super::selection::choose;
use crate::data::tests::seeded;
use crate::engine::writer::Snapshot;

const DELAY: Duration = Duration::from_hours(1);

/// Each profile's name, its cluster, the ID that `cluster add` recorded, and its address.
const PROFILES: [(&str, &str, Option<&str>, &str); 6] = [
    ("east", "east", Some("1"), "https://east.example"),
    ("west", "west", Some("2"), "https://west.example"),
    ("north", "north", None, "https://north.example"),
    ("east-moved", "east", Some("1"), "https://10.0.0.1"),
    ("west-renamed", "west", None, "https://west.example"),
    ("north-by-ip", "north", None, "https://10.0.0.3"),
];
const EAST: usize = 0;
const WEST: usize = 1;
const NORTH: usize = 2;

#[derive(Clone, Debug)]
enum Event {
    Label(usize, &'static str),
    Select(&'static str),
    Rename(&'static str),
    Exists(usize, bool),
    Granted(usize, bool),
    Reachable(usize, bool),
    ProfileReadable(usize, bool),
    SpecReadable(bool),
    StoreUp(bool),
    /// The operator starts again, and knows only what is stored.
    Restart,
    Minutes(u64),
}

#[derive(Clone)]
struct ModelProfile {
    env: &'static str,
    exists: bool,
    granted: bool,
    reachable: bool,
    readable: bool,
}

/// A cluster, and the name of a Secret there.
type Copy = (&'static str, String);

struct World {
    now: Timestamp,
    profiles: [ModelProfile; 6],
    env: &'static str,
    secret: &'static str,
    policy: DeletionPolicy,
    spec_readable: bool,
    store_up: bool,
    record: Option<DeliveryRecordSpec>,
    reports: BTreeMap<Destination, CopyReport>,
    /// Each has a UID of its own.
    copies: BTreeMap<Copy, Snapshot>,
    creations: u32,
    /// Until when each copy was wanted, or nobody could tell that it was not.
    protected_at: BTreeMap<Copy, Timestamp>,
}

fn key(profile: usize) -> Key {
    Key::new("fleet", PROFILES[profile].0)
}

impl World {
    /// `db` has been delivered to the three clusters, each of which has one profile.
    fn new() -> Self {
        let entry = |index| ModelProfile {
            env: "prod",
            exists: index < 3,
            granted: true,
            reachable: true,
            readable: true,
        };
        let mut world = Self {
            now: Timestamp::from_millisecond(1_000_400).unwrap(),
            profiles: std::array::from_fn(entry),
            env: "prod",
            secret: "db",
            policy: DeletionPolicy::Delete,
            spec_readable: true,
            store_up: true,
            record: None,
            reports: BTreeMap::new(),
            copies: BTreeMap::new(),
            creations: 0,
            protected_at: BTreeMap::new(),
        };
        world.settle();
        world
    }

    fn after(events: &[Event]) -> Self {
        let mut world = Self::new();
        for event in events {
            world.apply(event);
            world.settle();
        }
        world
    }

    fn apply(&mut self, event: &Event) {
        match *event {
            Event::Label(profile, env) => self.profiles[profile].env = env,
            Event::Select(env) => self.env = env,
            Event::Rename(secret) => self.secret = secret,
            Event::Exists(profile, exists) => self.profiles[profile].exists = exists,
            Event::Granted(profile, granted) => self.profiles[profile].granted = granted,
            Event::Reachable(profile, reachable) => self.profiles[profile].reachable = reachable,
            Event::ProfileReadable(profile, readable) => self.profiles[profile].readable = readable,
            Event::SpecReadable(readable) => self.spec_readable = readable,
            Event::StoreUp(up) => self.store_up = up,
            Event::Restart => self.reports.clear(),
            Event::Minutes(minutes) => self.now += Duration::from_mins(minutes),
        }
        let wanted = self.wanted();
        let in_doubt = wanted.is_empty() || !self.spec_readable;
        let protected = self.copies.keys().filter(|copy| in_doubt || wanted.contains(copy));
        self.protected_at.extend(protected.map(|copy| (copy.clone(), self.now)));
    }

    /// The truth, worked out without the code under test.
    fn wanted(&self) -> BTreeSet<Copy> {
        let profiles = self.profiles.iter().zip(PROFILES);
        let selected =
            profiles.filter(|(entry, _)| entry.exists && entry.granted && entry.env == self.env);
        selected.map(|(_, (_, cluster, ..))| (cluster, self.secret.to_owned())).collect()
    }

    fn settle(&mut self) {
        (0..4).for_each(|_| self.reconcile());
    }

    fn timing(&self) -> Timing {
        Timing { now: self.now, removal_delay: DELAY, profile_delay: DELAY }
    }

    fn fleet(&self) -> Fleet {
        let profile =
            |(entry, (name, cluster, id, server)): (&ModelProfile, (_, &str, _, &str))| {
                let certificate_authority_data = Some(ByteString(cluster.into()));
                let endpoint = Endpoint {
                    server: server.into(),
                    certificate_authority_data,
                    ..Default::default()
                };
                let profile = match entry {
                    ModelProfile { exists: false, .. } => ProfileState::Gone,
                    ModelProfile { readable: false, .. } => ProfileState::Unknown,
                    ModelProfile { granted: false, .. } => ProfileState::NotGranted,
                    _ => ProfileState::Granted(ClusterIdentity::new(id, Some(&endpoint))),
                };
                (Key::new("fleet", name), profile)
            };
        Fleet {
            profiles: self.profiles.iter().zip(PROFILES).map(profile).collect(),
            reports: self.reports.clone(),
        }
    }

    fn reconcile(&mut self) {
        if !self.spec_readable {
            self.record = self.record.take().map(plan::hold);
            return self.reports.clear();
        }
        let granted =
            self.profiles.iter().enumerate().filter(|(_, entry)| entry.exists && entry.granted);
        let granted = Vec::from_iter(
            granted.map(|(index, entry)| (key(index), [("env".into(), entry.env.into())].into())),
        );
        let granted = Vec::from_iter(granted.iter().map(|(key, labels)| (key, labels)));
        let selected = choose(&granted, &Selector::from_iter([("env", self.env)])).ok();
        let desired = DesiredCopies {
            owner: RecordedOwner {
                kind: None,
                namespace: "team-a".into(),
                name: "db".into(),
                uid: "1".into(),
            },
            policy: self.policy,
            secret: self.secret,
            selected: selected.as_ref(),
            choices: &BTreeMap::new(),
            deliverable: self.store_up,
            is_suspended: false,
            unwanted_on_hub: &BTreeSet::new(),
        };
        let fleet = self.fleet();
        let mut record = plan::revise(self.record.as_ref(), &desired, &fleet, self.timing());
        assert_eq!(
            plan::revise(Some(&record), &desired, &fleet, self.timing()),
            record,
            "a second reconcile writes"
        );

        let mut steps = fleet.steps(&record, &desired).into_iter();
        self.reports.clear();
        record.copies.retain(|copy| self.carry_out(Destination::of(copy), steps.next().unwrap()));
        self.record = Some(record);
    }

    /// Does what a cluster's worker would, and says whether the copy stays on record.
    fn carry_out(&mut self, destination: Destination, step: CopyStep) -> bool {
        let profile = (0..PROFILES.len()).find(|&index| key(index) == destination.cluster).unwrap();
        let (entry, copy) =
            (&self.profiles[profile], (PROFILES[profile].1, destination.secret.clone()));
        if step == CopyStep::Leave {
            return true;
        }
        if !entry.reachable || !entry.readable {
            let (progress, presence) = (CopyProgress::Pending, Presence::Unreachable);
            self.reports.insert(destination, CopyReport { progress, presence, namespaces: None });
            return true;
        }
        let delivers = step == CopyStep::Deliver && self.store_up;
        if delivers && !self.copies.contains_key(&copy) {
            self.creations += 1;
            self.copies.insert(copy.clone(), Snapshot::with_uid(&self.creations.to_string()));
            self.protected_at.insert(copy.clone(), self.now);
        }
        if step == CopyStep::Remove && self.copies.remove(&copy).is_some() {
            let wanted = self.wanted();
            assert!(!wanted.contains(&copy), "removed {copy:?}, which is selected");
            let unwanted_for =
                self.now.duration_since(self.protected_at.get(&copy).copied().unwrap_or(self.now));
            assert!(
                unwanted_for.unsigned_abs() >= DELAY,
                "removed {copy:?} after {unwanted_for:#}"
            );
        }
        let presence = self.copies.get(&copy).cloned().map_or(Presence::Absent, Presence::Present);
        let stays = step == CopyStep::Deliver || presence != Presence::Absent;
        let progress = if delivers { CopyProgress::Current } else { CopyProgress::Held };
        self.reports.insert(destination, CopyReport { progress, presence, namespaces: None });
        stays
    }

    /// The Secrets that exist, and after a bar the record. `?` is unwanted and `-` is leaving.
    fn summary(&self) -> String {
        let copies = self.copies.keys().map(|(cluster, secret)| format!("{cluster}/{secret}"));
        let recorded = self.record.iter().flat_map(|record| &record.copies).map(|copy| {
            let state = if copy.leaving {
                "-"
            } else if copy.unwanted_since.is_some() {
                "?"
            } else {
                ""
            };
            format!("{state}{}/{}", copy.cluster, copy.secret)
        });
        Vec::from_iter(copies.chain(["|".to_owned()]).chain(recorded)).join(" ")
    }
}

#[test]
fn what_each_mistake_does() {
    use Event::*;
    let all = "east/db north/db west/db";
    let (deselect, later) = (Label(WEST, "test"), Minutes(61));
    #[rustfmt::skip]
    let cases = [
        ("a label changes", vec![deselect.clone(), Minutes(59)], format!("{all} | east/db north/db ?west/db")),
        ("and its delay passes", vec![deselect.clone(), Restart, later.clone()], "east/db north/db | east/db north/db".into()),
        ("and changes back", vec![deselect.clone(), Minutes(59), Label(WEST, "prod"), later.clone()], format!("{all} | {all}")),
        ("and its cluster is away", vec![deselect.clone(), Reachable(WEST, false), later.clone()], format!("{all} | east/db north/db -west/db")),
        ("and another is away", vec![deselect.clone(), Reachable(NORTH, false), later.clone()], "east/db north/db | east/db north/db".into()),
        ("and the spec is unreadable", vec![deselect.clone(), SpecReadable(false), later.clone()], format!("{all} | {all}")),
        ("a selector typo", vec![Select("production"), Minutes(100_000)], format!("{all} | {all}")),
        ("a grant is withdrawn", vec![Granted(WEST, false), Minutes(100_000)], format!("{all} | {all}")),
        ("a profile is deleted", vec![Exists(WEST, false), Minutes(59)], format!("{all} | {all}")),
        ("for long", vec![Exists(WEST, false), later.clone()], format!("{all} | east/db north/db")),
        ("and added without its label", vec![Exists(WEST, false), deselect.clone(), Exists(WEST, true), later.clone()], format!("{all} | east/db north/db")),
        ("and added with it", vec![Exists(WEST, false), Exists(WEST, true), later.clone()], format!("{all} | {all}")),
        ("a cluster moves", vec![Exists(3, true), Reachable(3, false), Label(EAST, "old"), later.clone()], format!("{all} | east-moved/db north/db west/db")),
        ("is renamed in an outage", vec![StoreUp(false), Exists(4, true), deselect.clone(), later.clone()], format!("{all} | east/db north/db west-renamed/db")),
        ("has a second address", vec![Exists(5, true), Label(NORTH, "old"), later.clone()], format!("{all} | east/db north-by-ip/db west/db")),
        ("that does not answer", vec![Reachable(5, false), Exists(5, true), Label(NORTH, "old"), later.clone()], format!("{all} | east/db -north/db west/db north-by-ip/db")),
        ("a rename", vec![Rename("new"), later.clone()], "east/new north/new west/new | east/new north/new west/new".into()),
        ("in an outage", vec![StoreUp(false), Rename("new"), later], format!("{all} | -east/db -north/db -west/db east/new north/new west/new")),
    ];
    for (case, events, expected) in cases {
        assert_eq!(World::after(&events).summary(), expected, "{case}");
    }
}

#[test]
fn deletion_is_immediate_and_follows_the_policy() {
    let record = World::after(&[Event::Label(WEST, "test")]).record.unwrap();
    assert!(!plan::is_closed(&record));
    let closed = plan::close(record.clone());
    assert!(plan::is_closed(&closed) && closed.copies.len() == 3);
    let retained = DeliveryRecordSpec { deletion_policy: DeletionPolicy::Retain, ..record };
    assert_eq!(plan::close(retained).copies, []);
}

#[test]
fn a_record_whose_copies_are_all_due_is_not_taken_for_a_deletion() {
    let mut record = World::after(&[Event::Rename("new")]).record.unwrap();
    record.copies.retain(|copy| copy.unwanted_since.is_some());
    record.copies.iter_mut().for_each(|copy| copy.leaving = true);
    assert!(!plan::is_closed(&record));
}

#[test]
fn a_retained_copy_is_forgotten_and_never_removed() {
    let mut world = World { policy: DeletionPolicy::Retain, ..World::new() };
    for (event, recorded) in [(Event::Label(WEST, "test"), " ?west/db"), (Event::Minutes(100), "")]
    {
        world.apply(&event);
        world.settle();
        assert_eq!(
            world.summary(),
            format!("east/db north/db west/db | east/db north/db{recorded}")
        );
        assert_eq!(plan::pending(world.record.as_ref().unwrap(), world.timing()), []);
    }
}

#[test]
fn only_asking_again_for_a_leaving_copy_starts_a_new_epoch() {
    use Event::*;
    let epoch = |minutes| {
        let events =
            [Reachable(WEST, false), Label(WEST, "test"), Minutes(minutes), Label(WEST, "prod")];
        World::after(&events).record.unwrap().epoch
    };
    assert_eq!([epoch(59), epoch(61)], [1, 2]);
}

#[test]
fn the_next_reconcile_comes_when_the_delay_ends() {
    let world = World::after(&[Event::Label(WEST, "test"), Event::Minutes(20)]);
    let wait = plan::next_deadline(world.record.as_ref().unwrap(), world.timing());
    assert_eq!(wait, Some(Duration::from_mins(40) + Duration::from_millis(600)));
    assert_eq!(plan::next_deadline(&World::new().record.unwrap(), world.timing()), None);
}

fn any_event() -> impl Strategy<Value = Event> {
    let (profile, env) = (|| 0..PROFILES.len(), || select(vec!["prod", "test"]));
    let switch = || (profile(), prop::bool::weighted(0.6));
    prop_oneof![
        6 => (profile(), env()).prop_map(|(profile, env)| Event::Label(profile, env)),
        2 => select(vec!["prod", "test", "typo"]).prop_map(Event::Select),
        1 => select(vec!["db", "new"]).prop_map(Event::Rename),
        4 => switch().prop_map(|(profile, exists)| Event::Exists(profile, exists)),
        2 => switch().prop_map(|(profile, granted)| Event::Granted(profile, granted)),
        2 => switch().prop_map(|(profile, reachable)| Event::Reachable(profile, reachable)),
        2 => switch().prop_map(|(profile, readable)| Event::ProfileReadable(profile, readable)),
        1 => prop::bool::weighted(0.6).prop_map(Event::SpecReadable),
        1 => prop::bool::weighted(0.6).prop_map(Event::StoreUp),
        2 => Just(Event::Restart),
        5 => select(vec![1, 30, 59, 61]).prop_map(Event::Minutes),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, ..seeded() })]

    /// `World::carry_out` judges each removal. After each event come one to three reconciles, so the
    /// next event often finds the work half done.
    #[test]
    fn no_sequence_of_mistakes_removes_a_selected_copy_or_any_copy_early(
        history in prop::collection::vec((any_event(), 1..4), 1..40),
    ) {
        let mut world = World::new();
        for (event, reconciles) in &history {
            world.apply(event);
            (0..*reconciles).for_each(|_| world.reconcile());
        }

        // Nor is anything held back for ever, once all is well.
        let healthy = ModelProfile { env: "test", exists: true, granted: true, reachable: true, readable: true };
        world.profiles.fill(healthy);
        (world.spec_readable, world.store_up, world.env) = (true, true, "prod");
        for event in [Event::Label(EAST, "prod"), Event::Minutes(61)] {
            world.apply(&event);
            world.settle();
        }
        let recorded = Vec::from_iter(world.record.iter().flat_map(|record| &record.copies).map(Destination::of));
        prop_assert_eq!(recorded, [Destination { cluster: key(EAST), secret: world.secret.into() }]);
        prop_assert!(world.copies.contains_key(&("east", world.secret.into())));
    }
}
