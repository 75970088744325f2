//! What the tests share that run the engine against in-memory API servers, on a paused clock.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::Resource;
use lanyard_fakekube::FakeKube;
use lanyard_runtime::lease::Fence;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Kube, Operator, Scope};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::restart::RestartPolicy;

pub const TEAM: &str = "team-a";
pub const INVENTORY: &str = "fleet";
pub const OPERATOR_NAMESPACE: &str = "system";

pub const RESTART_ALL: RestartPolicy =
    RestartPolicy { by_default: true, declared_secret: |_, _| None };

/// A new term of the one instance on `hub`, and the fence that ends it.
pub fn operator(hub: &FakeKube) -> (Operator, Fence) {
    let fence = Fence::until(Instant::now() + Duration::from_hours(24));
    let scope = Scope {
        name: "lanyard".into(),
        namespace: OPERATOR_NAMESPACE.into(),
        inventory: [INVENTORY.into()].into(),
        ..Scope::default()
    };
    let operator = Operator {
        scope: Arc::new(scope),
        hub_id: "hub".into(),
        hub: Kube::from(hub.client()).fenced(Some(fence.clone())),
        hub_config: Arc::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())),
        fence: Some(fence.clone()),
        metrics: Metrics::default(),
        selection: None,
    };
    (operator, fence)
}

/// Stores the object that `json` describes, as a user would.
pub fn put<K>(server: &FakeKube, mut json: Value) -> K
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    json["apiVersion"] = K::api_version(&()).into();
    json["kind"] = K::kind(&()).into();
    server.put(&serde_json::from_value(json).unwrap())
}

/// Changes a stored object, as a user would.
pub fn edit<K>(server: &FakeKube, namespace: &str, name: &str, change: impl FnOnce(&mut K))
where
    K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    let mut object = server.get(namespace, name).unwrap();
    change(&mut object);
    server.put(&object);
}

/// The value of the key `password` in one of the team's Secrets.
pub fn password(server: &FakeKube, name: &str) -> Option<String> {
    let mut data = server.get::<Secret>(TEAM, name)?.data?;
    String::from_utf8(data.remove("password")?.0).ok()
}

/// Lets every task run until it waits for a timer. The clock is paused, so this takes no time.
pub async fn run_until_idle() {
    sleep(Duration::from_millis(1)).await;
}

/// Lets several retries of everything happen, for a test that expects nothing to come of them.
pub async fn run_for_a_minute() {
    sleep(Duration::from_mins(1)).await;
}

/// Checks more often than the operator retries, so that it also sees the state between two tries.
pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(3);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        sleep(Duration::from_millis(10)).await;
    }
}
