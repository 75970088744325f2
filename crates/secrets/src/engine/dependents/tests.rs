//! The index against the plain rule: work out what each owner sees, before a change and after it.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_api::gateway::{ReferenceGrant, SecretAccess};
use lanyard_api::lanyard::{
    ClusterGrant, ClusterSelection, RecordedCopy, SecretSource, SyncedSecret,
};
use lanyard_api::multicluster::{AccessProvider, ClusterProfile};
use lanyard_authority::peers::PROFILE_MANAGER;
use lanyard_authority::{ClusterAccess, ClusterGrantChange, Coverage, GrantChange, Grants, Party};
use lanyard_fakekube::{FakeKube, Injected, Network, Verb};
use lanyard_runtime::cache::Edit;
use lanyard_runtime::{Blocked, Change, Key, Problem, Reason};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, from_value, json};

use super::index::{ClusterNeeds, DataNeeds, Index, Selection};
use crate::engine::delivery::selection::{Candidate, select_clusters};
use crate::engine::fixture;

const TENANTS: &[&str] = &["team-a", "team-b"];
const PLACES: &[&str] = &["fleet", "team-a"];
const NAMES: &[&str] = &["east", "west"];

#[derive(Clone, Debug)]
struct Owner {
    sources: Vec<Key>,
    secrets: Vec<Key>,
    selection: Option<ClusterSelection>,
    other_namespaces: Vec<String>,
    depends_on_labels: bool,
    copies: Vec<RecordedCopy>,
}

#[derive(Clone, Debug, Default)]
struct World {
    grants: BTreeMap<Key, ReferenceGrant>,
    cluster_grants: BTreeMap<Key, ClusterGrant>,
    profiles: BTreeMap<Key, ClusterProfile>,
}

/// All that a reconcile reads from grants and profiles.
#[derive(Debug, PartialEq)]
struct View {
    sources: Vec<bool>,
    /// Whether each may be read, and whether it may be written.
    secrets: Vec<[bool; 2]>,
    selected: Result<BTreeSet<Key>, Problem>,
    /// The labels of the selected clusters, if they matter.
    labels: Vec<BTreeMap<String, String>>,
    /// Whether each other namespace is granted each selected cluster.
    shared: Vec<bool>,
    /// Whether each profile is granted and where it is, if some copy is unwanted.
    fleet: Vec<Option<(bool, Vec<AccessProvider>)>>,
}

impl World {
    fn covers(&self, tenant: &str, to: &Party, name: &str) -> bool {
        let grants = Key::within(&self.grants, Some(to.namespace)).map(|(_, grant)| grant);
        tenant == to.namespace
            || Coverage::of(grants, &Party::of::<SyncedSecret>(tenant), to).covers(name)
    }

    fn access(&self, tenant: &str, inventory: &str) -> ClusterAccess {
        let grant = |(key, grant): (&Key, &ReferenceGrant)| ReferenceGrant {
            metadata: key.metadata(),
            spec: grant.spec.clone(),
        };
        let grants = Vec::from_iter(self.grants.iter().map(grant));
        let from = Party::of::<SyncedSecret>(tenant);
        ClusterAccess::of(&grants, self.cluster_grants.values(), &from, inventory)
    }

    fn may_select(&self, tenant: &str, cluster: &Key) -> bool {
        let access = self.access(tenant, &cluster.namespace);
        Candidate::of(&self.profiles[cluster]).is_selectable(&access)
    }

    fn view(&self, tenant: &str, owner: &Owner) -> View {
        let selected = owner.selection.as_ref().map_or(Ok(BTreeSet::new()), |selection| {
            let access = self.access(tenant, &selection.namespace);
            access.permit(&Party::of::<SyncedSecret>(tenant), &selection.namespace)?;
            select_clusters(selection, &access, self.profiles.values().map(Candidate::of))
        });
        let wanted = selected.clone().unwrap_or_default();
        let cluster_of = |copy: &RecordedCopy| Key::new(&copy.inventory, &copy.cluster);
        let is_settled = owner
            .copies
            .iter()
            .all(|copy| copy.secret == "db" && wanted.contains(&cluster_of(copy)));
        let clusters = owner.copies.iter().map(cluster_of).chain(wanted.iter().cloned());
        let state = |cluster: Key| {
            let providers = self.profiles.get(&cluster)?.status.clone().unwrap().access_providers;
            Some((self.may_select(tenant, &cluster), providers))
        };
        let permits = |source: &Key| {
            self.covers(tenant, &Party::of::<SecretSource>(&source.namespace), &source.name)
        };
        let covers = |secret: &Key| {
            [SecretAccess::Read, SecretAccess::Write].map(|access| {
                self.covers(tenant, &Party::secrets(&secret.namespace, access), &secret.name)
            })
        };
        let labelled = wanted.iter().filter(|_| owner.depends_on_labels);
        let mut shared = Vec::new();
        for namespace in &owner.other_namespaces {
            shared.extend(wanted.iter().map(|cluster| self.may_select(namespace, cluster)));
        }
        View {
            sources: owner.sources.iter().map(permits).collect(),
            secrets: owner.secrets.iter().map(covers).collect(),
            labels: labelled.map(|cluster| self.profiles[cluster].labels().clone()).collect(),
            shared,
            fleet: clusters.filter(|_| !is_settled).map(state).collect(),
            selected,
        }
    }

    fn note(&self, index: &mut Index, key: &Key, owner: &Owner) {
        let selected = self.view(&key.namespace, owner).selected.ok();
        let (sources, secrets) = (owner.sources.clone(), owner.secrets.clone());
        index.set_data(key, DataNeeds { sources, secrets, may_need_record: false });
        let selection = owner.selection.as_ref().map(|clusters| Selection {
            clusters,
            selected: selected.as_ref(),
            other_namespaces: owner.other_namespaces.clone(),
            depends_on_labels: owner.depends_on_labels,
        });
        index.set_clusters(key, ClusterNeeds::of(selection, "db", &owner.copies));
    }
}

fn key(namespaces: &'static [&str]) -> impl Strategy<Value = Key> {
    (select(namespaces), select(NAMES)).prop_map(|(namespace, name)| Key::new(namespace, name))
}

fn owner() -> impl Strategy<Value = Owner> {
    let selectors = vec![
        Value::Null,
        json!({"matchLabels": {"env": "prod"}}),
        json!({"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]}),
        json!({"matchExpressions": [{"key": "env", "operator": "Typo"}]}),
    ];
    let selection = (select(PLACES), select(selectors)).prop_map(|(namespace, selector)| {
        from_value(json!({"namespace": namespace, "selector": selector})).unwrap()
    });
    let copy = (key(PLACES), select(&["db", "db", "old"][..]))
        .prop_map(|(cluster, secret)| copy_on(&cluster, secret));
    let references = || prop::collection::vec(key(PLACES), 0..3);
    let clusters = (
        prop::option::weighted(0.8, selection),
        prop::option::weighted(0.3, select(TENANTS)),
        prop::bool::weighted(0.2),
    );
    (references(), references(), clusters, prop::collection::vec(copy, 0..3)).prop_map(
        |(sources, secrets, (selection, other, depends_on_labels), copies)| Owner {
            sources,
            secrets,
            selection,
            other_namespaces: other.into_iter().map(str::to_owned).collect(),
            depends_on_labels,
            copies,
        },
    )
}

fn copy_on(cluster: &Key, secret: &str) -> RecordedCopy {
    let copy = json!({"inventory": cluster.namespace, "cluster": cluster.name, "secret": secret});
    from_value(copy).unwrap()
}

/// Grants `tenants` the clusters whose label `env` is `env`, or with `None` all.
fn cluster_grant(key: &Key, tenants: &[&str], env: Option<&str>) -> ClusterGrant {
    let selector = env.map_or(json!({}), |env| json!({"matchLabels": {"env": env}}));
    let spec = json!({"namespaces": tenants, "clusterSelector": selector});
    ClusterGrant { metadata: key.metadata(), spec: from_value(spec).unwrap() }
}

fn grant_json(tenants: &[&str], kind: &str, name: Option<&str>) -> Value {
    let from =
        |tenant| json!({"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": tenant});
    let group = match kind {
        "Secret" => "",
        "SecretSource" => "lanyard.dev",
        _ => "multicluster.x-k8s.io",
    };
    let to = json!([{"group": group, "kind": kind, "name": name}]);
    json!({"from": Vec::from_iter(tenants.iter().map(from)), "to": to})
}

fn grant_of(tenants: &[&str], kind: &str, name: Option<&str>) -> ReferenceGrant {
    ReferenceGrant::new("grant", from_value(grant_json(tenants, kind, name)).unwrap())
}

fn grant() -> impl Strategy<Value = ReferenceGrant> {
    let tenants = prop::sample::subsequence(TENANTS, 1..=2);
    let kinds = select(&["Secret", "SecretSource", "ClusterProfile", "ClusterProfile"][..]);
    let access = prop::option::of(Just(SecretAccess::Write));
    (tenants, kinds, prop::option::of(select(NAMES)), access)
        .prop_map(|(tenants, kind, name, access)| grant_of(&tenants, kind, name).allowing(access))
}

fn profile_of(key: &Key, env: &str, manager: &str, provider: &str) -> ClusterProfile {
    let metadata = json!({"namespace": key.namespace, "name": key.name, "labels": {"env": env}});
    let (spec, status) = (json!({"name": manager}), json!([{"name": provider}]));
    let (spec, status) = (json!({"clusterManager": spec}), json!({"accessProviders": status}));
    from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

#[derive(Clone, Debug)]
enum Step {
    Owner(Key, Option<Owner>),
    Grant(Key, Option<Box<ReferenceGrant>>),
    ClusterGrant(Key, Option<(Vec<&'static str>, Option<&'static str>)>),
    Profile(Key, Option<(&'static str, &'static str, &'static str)>),
}

fn step() -> impl Strategy<Value = Step> {
    let profile = (
        select(&["prod", "test", "dev"][..]),
        select(&["lanyard", "lanyard", "lanyard", PROFILE_MANAGER][..]),
        select(&["one", "one", "other"][..]),
    );
    let cluster_grant = (
        prop::sample::subsequence(TENANTS, 0..=2),
        prop::option::weighted(0.8, select(&["prod", "test", "not valid"][..])),
    );
    prop_oneof![
        (key(PLACES), prop::option::weighted(0.8, cluster_grant))
            .prop_map(|(at, new)| Step::ClusterGrant(at, new)),
        (key(TENANTS), prop::option::weighted(0.9, owner()))
            .prop_map(|(at, new)| Step::Owner(at, new)),
        (key(PLACES), prop::option::weighted(0.8, grant()))
            .prop_map(|(at, new)| Step::Grant(at, new.map(Box::new))),
        (key(PLACES), prop::option::weighted(0.8, profile))
            .prop_map(|(at, new)| Step::Profile(at, new)),
    ]
}

fn set<T>(map: &mut BTreeMap<Key, T>, key: &Key, new: Option<T>) {
    map.remove(key);
    map.extend(new.map(|new| (key.clone(), new)));
}

fn referrer() -> ApiResource {
    ApiResource::erase::<SyncedSecret>(&())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    /// Only the owners that are woken note their needs again, as in the operator.
    #[test]
    fn every_owner_that_would_see_a_change_is_woken(steps in prop::collection::vec(step(), 0..60)) {
        let (mut world, mut owners, mut index) = (World::default(), BTreeMap::new(), Index::default());
        for step in steps {
            let before = world.clone();
            let woken = match step {
                Step::Owner(key, new) => {
                    if new.is_none() {
                        index.remove(&key);
                    }
                    set(&mut owners, &key, new);
                    Vec::from_iter(owners.contains_key(&key).then_some(key))
                }
                Step::Grant(ref key, new) => {
                    set(&mut world.grants, key, new.map(|grant| *grant));
                    let edit = Edit::Known { key, old: before.grants.get(key), new: world.grants.get(key) };
                    index.of_grant(&GrantChange(&edit), &referrer())
                }
                Step::ClusterGrant(ref key, new) => {
                    let new = new.map(|(tenants, env)| cluster_grant(key, &tenants, env));
                    set(&mut world.cluster_grants, key, new);
                    let (old, new) = (before.cluster_grants.get(key), world.cluster_grants.get(key));
                    index.of_cluster_grant(&ClusterGrantChange(&Edit::Known { key, old, new }))
                }
                Step::Profile(ref key, new) => {
                    let new = new.map(|(env, manager, provider)| profile_of(key, env, manager, provider));
                    set(&mut world.profiles, key, new);
                    let edit = Edit::Known { key, old: before.profiles.get(key), new: world.profiles.get(key) };
                    index.of_profile(&edit, |tenant, inventory| Some(world.access(tenant, inventory)))
                }
            };
            for (key, owner) in &owners {
                if woken.contains(key) {
                    world.note(&mut index, key, owner);
                } else {
                    prop_assert_eq!(before.view(&key.namespace, owner), world.view(&key.namespace, owner));
                }
            }
            let source = Key::new("fleet", "east");
            let edited = Change::Unreadable { key: &source, old: None::<&()> };
            for change in [edited, Change::Availability(Some("fleet"))] {
                let users = owners.iter().filter(|(_, owner)| owner.sources.iter().any(|used| change.concerns(used)));
                let found = index.of_source(&change);
                prop_assert_eq!(BTreeSet::from_iter(&found), BTreeSet::from_iter(users.map(|(key, _)| key)));
            }
        }
        owners.keys().for_each(|key| index.remove(key));
        prop_assert!(index.is_empty());
    }
}

/// Each team has an owner for each of `prod` and `test`, which selects one cluster and has a copy on
/// the hub too.
fn settled_index() -> Index {
    let (mut index, selected) = (Index::default(), BTreeSet::from([Key::new("fleet", "north")]));
    for (tenant, env) in TENANTS.iter().flat_map(|tenant| [(tenant, "prod"), (tenant, "test")]) {
        let selection = json!({"namespace": "fleet", "selector": {"matchLabels": {"env": env}}});
        let clusters: ClusterSelection = from_value(selection).unwrap();
        let selection = Selection {
            clusters: &clusters,
            selected: Some(&selected),
            other_namespaces: Vec::new(),
            depends_on_labels: false,
        };
        let needs =
            ClusterNeeds::of(Some(selection), "db", &[copy_on(&Key::new("", "(hub)"), "db")]);
        index.set_clusters(&Key::new(*tenant, env), needs);
    }
    index
}

fn names(owners: Vec<Key>) -> String {
    Vec::from_iter(owners.iter().map(Key::to_string)).join(" ")
}

#[test]
fn a_profile_wakes_only_granted_owners_whose_selection_it_changes() {
    let (index, key) = (settled_index(), &Key::new("fleet", "east"));
    let profile = |env, provider| profile_of(key, env, "lanyard", provider);
    let (old, mut annotated) = (profile("prod", "one"), profile("prod", "one"));
    annotated.metadata.annotations = Some([("note".into(), "hello".into())].into());
    annotated.status.as_mut().unwrap().version = Some(from_value(json!({})).unwrap());
    for (new, expected) in [
        (Some(annotated), ""),
        (Some(profile("prod", "other")), ""),
        (Some(profile("dev", "one")), "team-a/prod"),
        (Some(profile("test", "one")), "team-a/prod team-a/test"),
        (None, "team-a/prod"),
    ] {
        let edit = Edit::Known { key, old: Some(&old), new: new.as_ref() };
        let woken = index.of_profile(&edit, |tenant, _| {
            let none = Coverage::Named(BTreeSet::new());
            Some(ClusterAccess::from(if tenant == "team-a" { Coverage::All } else { none }))
        });
        assert_eq!(names(woken), expected);
    }
    let unknown = |place| index.of_profile(&Edit::Unknown(place), |_, _| None).len();
    assert_eq!([None, Some("fleet"), Some("other")].map(unknown), [4, 4, 0]);
}

#[test]
fn a_grant_wakes_only_owners_to_which_it_gives_another_answer() {
    let index = settled_index();
    let grant = |tenants: &[_], kind| Some(grant_of(tenants, kind, None));
    let for_a = || grant(&["team-a"], "ClusterProfile");
    for (namespace, old, new, expected) in [
        ("fleet", for_a(), None, "team-a/prod team-a/test"),
        ("fleet", for_a(), grant(TENANTS, "ClusterProfile"), "team-b/prod team-b/test"),
        ("fleet", for_a(), for_a(), ""),
        ("fleet", None, grant(TENANTS, "SecretSource"), ""),
        ("team-b", None, for_a(), ""),
    ] {
        let key = &Key::new(namespace, "grant");
        let edit = Edit::Known { key, old: old.as_ref(), new: new.as_ref() };
        assert_eq!(names(index.of_grant(&GrantChange(&edit), &referrer())), expected);
    }
    let unknown = |place| index.of_grant(&GrantChange(&Edit::Unknown(place)), &referrer()).len();
    assert_eq!([None, Some("fleet"), Some("team-b")].map(unknown), [4, 4, 0]);
}

#[test]
fn a_cluster_grant_wakes_only_the_teams_whose_clusters_it_changes() {
    let index = settled_index();
    let (team_a, team_b) = ("team-a/prod team-a/test", "team-b/prod team-b/test");
    let only_a = &TENANTS[..1];
    for (place, tenants, env, expected) in [
        ("fleet", only_a, "prod", ""),
        ("fleet", TENANTS, "prod", team_b),
        ("fleet", only_a, "test", team_a),
        ("fleet", &TENANTS[..0], "prod", team_a),
        ("other", TENANTS, "test", ""),
    ] {
        let key = &Key::new(place, "grant");
        let old = cluster_grant(key, only_a, Some("prod"));
        let new = cluster_grant(key, tenants, Some(env));
        let edit = Edit::Known { key, old: Some(&old), new: Some(&new) };
        assert_eq!(names(index.of_cluster_grant(&ClusterGrantChange(&edit))), expected);
    }
}

#[test]
fn a_label_that_moves_a_cluster_out_of_a_grant_wakes_its_owners_though_their_selector_matches() {
    let (index, key) = (settled_index(), &Key::new("fleet", "east"));
    let spec = json!({"namespaces": ["team-a"], "clusterSelector": {"matchLabels": {"pci": "no"}}});
    let grant = ClusterGrant { metadata: key.metadata(), spec: from_value(spec).unwrap() };
    let new = profile_of(key, "prod", "lanyard", "one");
    let mut old = new.clone();
    old.labels_mut().insert("pci".into(), "no".into());
    let edit = Edit::Known { key, old: Some(&old), new: Some(&new) };
    let woken = index.of_profile(&edit, |tenant, inventory| {
        Some(ClusterAccess::of([], [&grant], &Party::of::<SyncedSecret>(tenant), inventory))
    });
    assert_eq!(names(woken), "team-a/prod");
}

/// As after an upgrade of the binary alone, which leaves the kind unserved and the roles as they were.
#[tokio::test(start_paused = true)]
async fn reference_grants_work_while_cluster_grants_cannot_be_listed() {
    for (status, reason) in [(404, Reason::RefNotPermitted), (403, Reason::Forbidden)] {
        let hub = FakeKube::default();
        let metadata = json!({"namespace": "fleet", "name": "grant"});
        let spec = grant_json(&["team-a"], "ClusterProfile", Some("east"));
        fixture::put::<ReferenceGrant>(&hub, json!({"metadata": metadata, "spec": spec}));
        hub.put(&cluster_grant(&Key::new("fleet", "grant"), TENANTS, None));
        hub.fail_next(Verb::List, "clustergrants", Injected::Status(status));
        let grants = Grants::start_for_delivery(&fixture::operator(&hub).0);
        let access =
            |tenant: &str| grants.cluster_access(&Party::of::<SyncedSecret>(tenant), "fleet");
        let covers =
            |name: &str| access("team-a").is_ok_and(|access| access.covers(name, &BTreeMap::new()));
        assert_eq!(access("team-a"), Err(Blocked::Waiting));
        fixture::run_until_idle().await;
        assert!(covers("east") && !covers("west"));
        let refusal =
            access("team-b").unwrap().permit(&Party::of::<SyncedSecret>("team-b"), "fleet");
        assert_eq!(refusal.unwrap_err().reason, reason);
        fixture::until("the ClusterGrant", || covers("west")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_remembered_permission_outlasts_neither_its_grant_nor_the_cache() {
    let hub = FakeKube::default();
    let grants = Grants::start(&fixture::operator(&hub).0);
    let put = |name| {
        let metadata = json!({"namespace": "fleet", "name": "grant"});
        let spec = grant_json(&["team-a"], "ClusterProfile", Some(name));
        fixture::put::<ReferenceGrant>(&hub, json!({"metadata": metadata, "spec": spec}));
    };
    let ask = |tenant| {
        grants.permit(
            &Party::of::<SyncedSecret>(tenant),
            &Party::of::<ClusterProfile>("fleet"),
            "east",
        )
    };
    let is_refused = |tenant| matches!(ask(tenant), Err(Blocked::By(_)));
    put("east");
    fixture::until("the grant", || ask("team-a").is_ok()).await;
    assert!(is_refused("team-b"));
    put("west");
    fixture::run_until_idle().await;
    assert!(is_refused("team-a"));
    put("east");
    fixture::run_until_idle().await;
    assert_eq!(ask("team-a"), Ok(()));

    hub.set_network(Network::Down);
    hub.remove::<ReferenceGrant>("fleet", "grant");
    fixture::until("the cache to fail", || ask("team-a") == Err(Blocked::Waiting)).await;
    hub.set_network(Network::Up);
    fixture::until("the cache to recover", || ask("team-a") != Err(Blocked::Waiting)).await;
    assert!(is_refused("team-a"));
}
