//! What is composed again, and what is charged. Templates need a child, so they are tried end to end.

use std::collections::BTreeMap;

use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Blocked, Queue, Reason};
use serde_json::{Value, json};

use super::*;
use crate::engine::budget::{Budgets, Cost};
use crate::engine::inputs::{InputReader, ItemTally};
use crate::engine::owner::OwnerQueues;
use crate::engine::per_cluster::ClusterFacts;
use crate::engine::sources::{Item, RefreshToken, Subscriptions};
use crate::engine::writer::{Adoption, DesiredSecret};
use crate::kinds::synced::synced_request;
use crate::settings::BudgetLimits;

const TEAM: &str = "team-a";

type Read = (Variant, Result<Vec<Input>, ComposeError>);

/// A namespace with a budget of 1 MiB.
struct World {
    budgets: Budgets,
    composer: Composer,
    renderer: Renderer,
}

impl World {
    fn new() -> Self {
        let limits = BudgetLimits { namespace_mebibytes: 1, ..Default::default() };
        let budgets = Budgets::new(limits, &Metrics::default());
        let rules =
            KindRules { adoption: Adoption::BY_ANNOTATION_ONLY, annotations_for: |_| [].into() };
        let composer = Composer::new(rules, OwnerCharges::new(&budgets, &Queue::default()));
        Self { budgets, composer, renderer: Renderer::new(&OwnerQueues::default()) }
    }

    fn compose(
        &self,
        request: &SecretRequest,
        item: &Arc<Item>,
    ) -> Result<Arc<DesiredSecret>, Reason> {
        self.composer.admit(request).map_err(|problem| problem.reason)?;
        let composed = self.compose_from(request, vec![input(item)]);
        composed.map(|made| made.desired.clone()).map_err(|error| reason(&error))
    }

    fn compose_from(&self, request: &SecretRequest, inputs: Vec<Input>) -> Composed {
        self.compose_variants(request, vec![(Variant::default(), Ok(inputs))]).remove(0)
    }

    fn compose_variants(&self, request: &SecretRequest, reads: Vec<Read>) -> Vec<Composed> {
        self.composer.compose(request, reads, (None, &Credentials::new()), &self.renderer)
    }
}

fn reason(error: &ComposeError) -> Reason {
    error.problem().expect("there is nothing to wait for").reason
}

fn keys_of(composed: &Composition) -> Vec<&str> {
    composed.desired.data.keys().map(String::as_str).collect()
}

fn request(name: &str, keys: Value, target: Value) -> SecretRequest {
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "db", "keys": keys}]);
    request_from(name, from, target)
}

fn request_from(name: &str, from: Value, target: Value) -> SecretRequest {
    let metadata = json!({"namespace": TEAM, "name": name});
    let object = json!({"metadata": metadata, "spec": {"from": from, "target": target}});
    synced_request(&serde_json::from_value(object).unwrap())
}

fn whole(name: &str) -> SecretRequest {
    request(name, json!({}), json!({}))
}

fn folders(paths: &[&str]) -> SecretRequest {
    let from = paths.iter().map(|path| json!({"sourceRef": {"name": "vault"}, "folder": path}));
    request_from("db", from.collect(), json!({}))
}

fn input(item: &Arc<Item>) -> Input {
    Input { entry: 0, path: "db".into(), member: None, item: item.clone() }
}

/// The item `name` in the folder `apps`.
fn member(name: &str, item: Arc<Item>) -> Input {
    Input { entry: 0, path: format!("apps/{name}"), member: Some(name.into()), item }
}

fn for_cluster(name: &str, item: &Arc<Item>) -> Read {
    let cluster = ClusterFacts { name: Some(name.into()), ..ClusterFacts::default() };
    (Variant { pinned: None, cluster: Some(Arc::new(cluster)) }, Ok(vec![input(item)]))
}

/// An item whose keys are the numbers below `count`.
fn item(count: usize, value: &str) -> Arc<Item> {
    let mut content = crate::data::DataWithWarnings::default();
    (0..count).for_each(|key| content.add(&key.to_string(), value.into()));
    Arc::new(Item { content: Arc::new(content), ..Item::default() })
}

#[tokio::test]
async fn the_same_inputs_are_not_composed_again_and_any_other_are() {
    let (world, first) = (World::new(), item(2, "one"));
    let composed = world.compose(&whole("db"), &first).unwrap();
    assert!(Arc::ptr_eq(&composed, &world.compose(&whole("db"), &first).unwrap()));
    assert_eq!(world.compose(&whole("db"), &item(2, "two")).unwrap().data["0"], "two".into());

    let login = |password| json!([{"server": "a", "usernameKey": "0", "passwordKey": password}]);
    let edits = [
        (json!({"0": "a"}), json!({})),
        (json!({"0": "b"}), json!({})),
        (json!({}), json!({"name": "renamed"})),
        (json!({}), json!({"type": "example.com/own"})),
        (json!({}), json!({"labels": {"a": "b"}})),
        (json!({}), json!({"annotations": {"a": "b"}})),
        (json!({}), json!({"registries": login("0")})),
        (json!({}), json!({"registries": login("1")})),
        (json!({}), json!({"registries": login("1"), "templateOnly": false})),
    ];
    let mut seen = vec![whole("db").recipe()];
    for (keys, target) in edits {
        let before = world.compose(&whole("db"), &first).unwrap();
        let edited = request("db", keys, target);
        assert!(!Arc::ptr_eq(&before, &world.compose(&edited, &first).unwrap()), "{edited:?}");
        assert!(!seen.contains(&edited.recipe()), "{edited:?}");
        seen.push(edited.recipe());
    }
}

#[tokio::test]
async fn keys_are_charged_to_each_owner_and_shared_values_to_none() {
    let (world, large) = (World::new(), item(1, &"x".repeat(900 << 10)));
    for number in 0..20 {
        world.compose(&whole(&format!("large-{number}")), &large).unwrap();
    }
    let many = item(3000, "x");
    let results = ["a", "b", "c"].map(|name| world.compose(&whole(name), &many).map(drop));
    assert_eq!(results, [Ok(()), Ok(()), Err(Reason::BudgetExceeded)]);

    world.composer.forget(&Key::new(TEAM, "a"));
    assert!(world.compose(&whole("c"), &many).is_ok());
    assert!(world.compose(&whole("b"), &item(4500, "y")).is_ok(), "what works may pass the budget");
}

#[tokio::test]
async fn a_refusal_keeps_the_last_good_data_and_its_item_until_the_owner_goes() {
    let (world, request, first) = (World::new(), whole("db"), item(2, "one"));
    let good = world.compose(&request, &first).unwrap();
    let used = world.budgets.used(TEAM);
    assert_eq!(world.compose(&request, &item(20_000, "x")).unwrap_err(), Reason::BudgetExceeded);
    assert!(Arc::ptr_eq(&good, &world.composer.last_good(&request).unwrap().desired));
    assert_eq!((world.budgets.used(TEAM), Arc::strong_count(&first)), (used, 2));

    world.composer.forget(&request.owner().key);
    assert_eq!((world.budgets.used(TEAM), Arc::strong_count(&first)), (Cost::NOTHING, 1));
}

#[tokio::test]
async fn a_large_spec_is_refused_before_anything_is_read() {
    let large = request("db", json!({}), json!({"template": {"a": "x".repeat(600 << 10)}}));
    assert_eq!(World::new().composer.admit(&large).unwrap_err().reason, Reason::BudgetExceeded);
}

#[tokio::test]
async fn only_a_good_secret_is_remembered_and_only_for_its_own_lineage() {
    let (world, db, empty) = (World::new(), whole("db"), item(0, ""));
    world.compose(&db, &empty).unwrap();
    assert!(world.composer.last_good(&db).is_none(), "it may have lost keys");

    let full = world.compose(&db, &item(1, "one")).unwrap();
    let renamed = request("db", json!({}), json!({"name": "renamed"}));
    for asked in [&db, &renamed] {
        assert_eq!(world.compose(asked, &empty).unwrap_err(), Reason::InvalidData);
    }
    assert_eq!(world.composer.last_good(&db).unwrap().desired.data, full.data);

    let successor = SecretRequest { lineage: "another uid".into(), ..whole("db") };
    assert!(world.composer.last_good(&successor).is_none());
    assert!(world.composer.last_good(&renamed).is_none());
    world.composer.forget(&db.owner().key);
    assert!(world.composer.last_good(&db).is_none());

    world.compose(&db, &item(1, "one")).unwrap();
    assert!(world.compose(&successor, &empty).is_ok(), "it has had no keys to lose");
    assert!(world.composer.last_good(&successor).is_none());
}

#[tokio::test]
async fn each_variant_is_composed_by_itself_and_fails_alone() {
    let (world, db) = (World::new(), whole("db"));
    let (one, two, old) = (item(1, "one"), item(1, "two"), item(1, "old"));
    let compose = |west: Read| {
        let pinned =
            (Variant { pinned: Some(1), ..for_cluster("east", &old).0 }, Ok(vec![input(&old)]));
        world.compose_variants(&db, vec![for_cluster("east", &one), pinned, west])
    };
    let first = compose(for_cluster("west", &two));
    for (composed, expected) in first.iter().zip(["one", "old", "two"]) {
        assert_eq!(composed.as_ref().unwrap().desired.data["0"], expected.into());
    }

    let missing = ComposeError::of_item(0, Problem::new(Reason::ItemNotFound, "missing"));
    let changes = [
        (for_cluster("west", &item(1, "three")), None),
        ((for_cluster("west", &two).0, Err(missing)), Some(Reason::ItemNotFound)),
        (for_cluster("west", &item(0, "")), Some(Reason::InvalidData)),
    ];
    for (west, expected) in changes {
        let now = compose(west);
        assert_eq!(now[2].as_ref().err().map(reason), expected);
        for (before, now) in first.iter().zip(&now).take(2) {
            assert!(Arc::ptr_eq(before.as_ref().unwrap(), now.as_ref().unwrap()));
        }
    }
    assert!(world.composer.last_good(&db).is_none(), "no cluster's value is the hub's");
}

#[tokio::test]
async fn each_variant_is_charged_until_it_is_no_longer_asked_for() {
    let (world, db) = (World::new(), whole("db"));
    let (own, shared) = (item(1, "own"), item(1, "shared"));
    world.compose_variants(&db, vec![for_cluster("east", &own)]);
    let for_one = world.budgets.used(TEAM);

    let others = (0..1000).map(|number| for_cluster(&number.to_string(), &shared));
    let all = [for_cluster("east", &own)].into_iter().chain(others).collect();
    let refusals = Vec::from_iter(
        world.compose_variants(&db, all).iter().map(|made| made.as_ref().err().map(reason)),
    );
    assert_eq!(
        [refusals[0], refusals[1], refusals[1000]],
        [None, None, Some(Reason::BudgetExceeded)]
    );

    world.compose_variants(&db, vec![for_cluster("east", &own)]);
    world.composer.admit(&db).unwrap();
    assert_eq!((world.budgets.used(TEAM), Arc::strong_count(&shared)), (for_one, 1));
}

#[tokio::test]
async fn a_folders_keys_are_named_after_its_items_and_go_with_them() {
    let (world, apps) = (World::new(), folders(&["apps"]));
    let members = [("My App", 1), ("db/main", 2), ("web", 1)];
    let members = members.map(|(name, keys)| member(name, item(keys, name)));
    let all = world.compose_from(&apps, members.to_vec()).unwrap();
    assert_eq!(keys_of(&all), ["My-App_0", "db_main_0", "db_main_1", "web_0"]);
    assert_eq!(all.desired.data["db_main_1"], "db/main".into());
    let listed = all.sources.iter().map(|source| (source.entry, source.path.as_str(), source.keys));
    assert_eq!(
        Vec::from_iter(listed),
        [(0, "apps/My App", 1), (0, "apps/db/main", 2), (0, "apps/web", 1)]
    );

    let emptied = [&members[..2], &[member("web", item(0, ""))]].concat();
    assert_eq!(reason(&world.compose_from(&apps, emptied).err().unwrap()), Reason::InvalidData);
    assert_eq!(keys_of(&world.compose_from(&apps, members[2..].to_vec()).unwrap()), ["web_0"]);
}

#[tokio::test]
async fn items_of_a_folder_that_give_one_key_or_no_valid_key_are_refused() {
    let (world, apps) = (World::new(), folders(&["apps"]));
    let (first, long) = (member("a/b", item(1, "one")), "x".repeat(253));
    let good = world.compose_from(&apps, vec![first.clone()]).unwrap();
    let cases = [
        ("a_b", "apps/a_b: it gives the key a_b_0, and so does apps/a/b"),
        ("пароль", "make no valid key"),
        (long.as_str(), "make no valid key"),
    ];
    for (name, expected) in cases {
        let inputs = vec![first.clone(), member(name, item(1, "two"))];
        let error = world.compose_from(&apps, inputs).err().unwrap();
        assert_eq!((reason(&error), error.item), (Reason::InvalidData, Some(0)));
        assert!(error.problem().unwrap().to_string().contains(expected), "{error:?}");
        assert!(Arc::ptr_eq(&good, &world.composer.last_good(&apps).unwrap()));
    }
}

#[tokio::test]
async fn between_two_folders_the_later_wins_a_key() {
    let later = Input { entry: 1, path: "overrides/web".into(), ..member("web", item(1, "two")) };
    let inputs = vec![member("web", item(1, "one")), later];
    let composed = World::new().compose_from(&folders(&["apps", "overrides"]), inputs).unwrap();
    assert_eq!(composed.desired.data["web_0"], "two".into());
    assert_eq!(composed.outcome.warnings, ["several entries give the key web_0"]);
}

#[tokio::test]
async fn the_entry_that_fails_is_named_and_one_that_is_awaited_is_not() {
    let from = ["a", "b", "c"].map(|name| json!({"secretRef": {"name": name}}));
    let db = request_from("db", json!(from), json!({}));
    let subscriptions = Subscriptions::new(&Queue::default());
    let error = |reads: [Result<Arc<Item>, Blocked>; 3]| {
        let refresh = RefreshToken { value: None, is_owed: false };
        let mut reading = subscriptions.begin(&db.owner().key, refresh, Standing::New);
        let (pollers, local) =
            (BTreeMap::new(), BTreeMap::from_iter(reads.into_iter().enumerate()));
        let mut reader = InputReader {
            entries: &db.items,
            pollers: &pollers,
            local: &local,
            delivered: &[],
            reading: &mut reading,
            tally: ItemTally::default(),
        };
        reader.read(None, None).unwrap_err()
    };
    let missing = Blocked::By(Problem::new(Reason::ItemNotFound, "missing"));
    assert_eq!(
        error([Ok(item(0, "")), Err(Blocked::Waiting), Err(missing.clone())]),
        ComposeError { blocked: missing, item: Some(2) }
    );
    assert_eq!(
        error([Ok(item(0, "")), Err(Blocked::Waiting), Ok(item(0, ""))]),
        ComposeError { blocked: Blocked::Waiting, item: None }
    );
}
