//! What is composed again, and what is charged. Templates need a child, so they are tried end to end.

use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Blocked, Queue, Reason};
use serde_json::{Value, json};

use super::*;
use crate::engine::budget::Budgets;
use crate::engine::owner::OwnerQueues;
use crate::kinds::synced::synced_request;
use crate::settings::BudgetLimits;

const TEAM: &str = "team-a";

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
        match self.composer.compose(request, vec![item.clone()], &self.renderer) {
            Ok((desired, _)) => Ok(desired),
            Err(ComposeError { blocked: Blocked::By(problem), .. }) => Err(problem.reason),
            Err(_) => panic!("there is nothing to wait for"),
        }
    }
}

fn request(name: &str, keys: Value, target: Value) -> SecretRequest {
    let from = json!([{"sourceRef": {"name": "vault"}, "path": "db", "keys": keys}]);
    let metadata = json!({"namespace": TEAM, "name": name});
    let object = json!({"metadata": metadata, "spec": {"from": from, "target": target}});
    synced_request(&serde_json::from_value(object).unwrap())
}

fn whole(name: &str) -> SecretRequest {
    request(name, json!({}), json!({}))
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
    let last_good = world.composer.last_good().get(&request.lineage, &request.secret).unwrap();
    assert!(Arc::ptr_eq(&good, &last_good));
    assert_eq!((world.budgets.used(TEAM), Arc::strong_count(&first)), (used, 2));

    world.composer.forget(&request.owner().key);
    assert_eq!((world.budgets.used(TEAM), Arc::strong_count(&first)), (Cost::NOTHING, 1));
}

#[tokio::test]
async fn a_large_spec_is_refused_before_anything_is_read() {
    let large = request("db", json!({}), json!({"template": {"a": "x".repeat(600 << 10)}}));
    assert_eq!(World::new().composer.admit(&large).unwrap_err().reason, Reason::BudgetExceeded);
}
