//! The index against the plain rule: work out what each owner sees, before a change and after it.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::ApiResource;
use lanyard_api::gateway::{ReferenceGrant, ReferenceGrantSpec};
use lanyard_api::lanyard::{ClusterSelection, RecordedCopy, SecretSource, SyncedSecret};
use lanyard_api::multicluster::{AccessProvider, ClusterProfile};
use lanyard_authority::peers::{PROFILE_MANAGER, is_peer_profile};
use lanyard_authority::{Coverage, GrantChange, Grants, Party};
use lanyard_fakekube::{FakeKube, Network};
use lanyard_runtime::cache::Edit;
use lanyard_runtime::{Blocked, Change, Key, Problem};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, from_value, json};

use super::index::{ClusterNeeds, DataNeeds, Index};
use crate::engine::delivery::Destination;
use crate::engine::delivery::selection::{Candidate, select_clusters};
use crate::engine::fixture;

const TENANTS: &[&str] = &["team-a", "team-b"];
const PLACES: &[&str] = &["fleet", "team-a"];
const NAMES: &[&str] = &["east", "west"];

#[derive(Clone, Debug)]
struct Owner {
    sources: Vec<Key>,
    selection: Option<ClusterSelection>,
    copies: Vec<RecordedCopy>,
}

#[derive(Clone, Debug, Default)]
struct World {
    grants: BTreeMap<Key, ReferenceGrantSpec>,
    profiles: BTreeMap<Key, ClusterProfile>,
}

/// All that a reconcile reads from grants and profiles.
#[derive(Debug, PartialEq)]
struct View {
    sources: Vec<bool>,
    selected: Result<BTreeSet<Key>, Problem>,
    /// Whether each profile is granted and where it is, if some copy is unwanted.
    fleet: Vec<Option<(bool, Vec<AccessProvider>)>>,
}

impl World {
    fn coverage<K: kube::Resource<DynamicType = ()>>(&self, tenant: &str, place: &str) -> Coverage {
        let grants = Key::within(&self.grants, Some(place)).map(|(_, grant)| grant);
        let granted =
            Coverage::of(grants, &Party::of::<SyncedSecret>(tenant), &Party::of::<K>(place));
        if tenant == place { Coverage::All } else { granted }
    }

    fn may_select(&self, tenant: &str, cluster: &Key) -> bool {
        self.coverage::<ClusterProfile>(tenant, &cluster.namespace).covers(&cluster.name)
    }

    fn view(&self, tenant: &str, owner: &Owner) -> View {
        let selected = owner.selection.as_ref().map_or(Ok(BTreeSet::new()), |selection| {
            let coverage = self.coverage::<ClusterProfile>(tenant, &selection.namespace);
            select_clusters(selection, &coverage, self.profiles.values().map(Candidate::of))
        });
        let wanted = selected.clone().unwrap_or_default();
        let copies = Vec::from_iter(owner.copies.iter().map(Destination::of));
        let is_settled =
            copies.iter().all(|copy| copy.secret == "db" && wanted.contains(&copy.cluster));
        let clusters = copies.iter().map(|copy| &copy.cluster).chain(&wanted);
        let state = |cluster| {
            let profile = self.profiles.get(cluster)?;
            let is_granted = self.may_select(tenant, cluster) && !is_peer_profile(profile);
            Some((is_granted, profile.status.clone().unwrap().access_providers))
        };
        let permits = |source: &Key| {
            self.coverage::<SecretSource>(tenant, &source.namespace).covers(&source.name)
        };
        View {
            sources: owner.sources.iter().map(permits).collect(),
            fleet: clusters.filter(|_| !is_settled).map(state).collect(),
            selected,
        }
    }

    fn note(&self, index: &mut Index, key: &Key, owner: &Owner) {
        let selected = self.view(&key.namespace, owner).selected.ok();
        index.set_data(key, DataNeeds { sources: owner.sources.clone(), may_need_record: false });
        let needs =
            ClusterNeeds::of(owner.selection.as_ref(), selected.as_ref(), "db", &owner.copies);
        index.set_clusters(key, needs);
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
        .prop_map(|(cluster, secret)| Destination { cluster, secret: secret.into() }.recorded());
    let sources = prop::collection::vec(key(PLACES), 0..3);
    (sources, prop::option::weighted(0.8, selection), prop::collection::vec(copy, 0..3))
        .prop_map(|(sources, selection, copies)| Owner { sources, selection, copies })
}

fn grant_json(tenants: &[&str], kind: &str, name: Option<&str>) -> Value {
    let from =
        |tenant| json!({"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": tenant});
    let group = if kind == "SecretSource" { "lanyard.dev" } else { "multicluster.x-k8s.io" };
    let to = json!([{"group": group, "kind": kind, "name": name}]);
    json!({"from": Vec::from_iter(tenants.iter().map(from)), "to": to})
}

fn grant() -> impl Strategy<Value = ReferenceGrantSpec> {
    let tenants = prop::sample::subsequence(TENANTS, 1..=2);
    let kinds = select(&["SecretSource", "ClusterProfile", "ClusterProfile"][..]);
    (tenants, kinds, prop::option::of(select(NAMES)))
        .prop_map(|(tenants, kind, name)| from_value(grant_json(&tenants, kind, name)).unwrap())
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
    Grant(Key, Option<ReferenceGrantSpec>),
    Profile(Key, Option<(&'static str, &'static str, &'static str)>),
}

fn step() -> impl Strategy<Value = Step> {
    let profile = (
        select(&["prod", "test", "dev"][..]),
        select(&["lanyard", "lanyard", "lanyard", PROFILE_MANAGER][..]),
        select(&["one", "one", "other"][..]),
    );
    prop_oneof![
        (key(TENANTS), prop::option::weighted(0.9, owner()))
            .prop_map(|(at, new)| Step::Owner(at, new)),
        (key(PLACES), prop::option::weighted(0.8, grant()))
            .prop_map(|(at, new)| Step::Grant(at, new)),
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
                    set(&mut world.grants, key, new);
                    let edit = Edit::Known { key, old: before.grants.get(key), new: world.grants.get(key) };
                    index.of_grant(&GrantChange(&edit), &referrer())
                }
                Step::Profile(ref key, new) => {
                    let new = new.map(|(env, manager, provider)| profile_of(key, env, manager, provider));
                    set(&mut world.profiles, key, new);
                    let edit = Edit::Known { key, old: before.profiles.get(key), new: world.profiles.get(key) };
                    index.of_profile(&edit, |tenant, cluster| world.may_select(tenant, cluster))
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

/// Each team has an owner for each of `prod` and `test`, which selects one cluster.
fn settled_index() -> Index {
    let (mut index, selected) = (Index::default(), BTreeSet::from([Key::new("fleet", "north")]));
    for (tenant, env) in TENANTS.iter().flat_map(|tenant| [(tenant, "prod"), (tenant, "test")]) {
        let selection = json!({"namespace": "fleet", "selector": {"matchLabels": {"env": env}}});
        let needs =
            ClusterNeeds::of(Some(&from_value(selection).unwrap()), Some(&selected), "db", &[]);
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
        assert_eq!(names(index.of_profile(&edit, |tenant, _| tenant == "team-a")), expected);
    }
    let unknown = |place| index.of_profile(&Edit::Unknown(place), |_, _| false).len();
    assert_eq!([None, Some("fleet"), Some("other")].map(unknown), [4, 4, 0]);
}

#[test]
fn a_grant_wakes_only_owners_to_which_it_gives_another_answer() {
    let index = settled_index();
    let grant = |tenants: &[_], kind| from_value(grant_json(tenants, kind, None)).ok();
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
