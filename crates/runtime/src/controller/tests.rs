//! Controllers and caches of an instance that has a selector.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use lanyard_api::lanyard::SecretSource;
use lanyard_fakekube::{FakeKube, Injected, Verb};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::sleep;

use super::Controller;
use crate::cache::Edit;
use crate::metrics::Metrics;
use crate::scope::Namespaces;
use crate::status::Reported;
use crate::{Cache, CacheUnavailable, Key, Kube, Operator, Scope, Task};

/// A term of the instance `lanyard`, which selects `shard=a` and has the inventory `fleet`.
fn operator(server: &FakeKube) -> (Operator, Option<Task>) {
    let scope = Scope {
        inventory: ["fleet".into()].into(),
        settings: [("watch-selector", "shard=a".into())].into(),
        ..Scope::default()
    };
    let operator = Operator {
        scope: Arc::new(scope),
        hub_id: "hub".into(),
        hub: Kube::from(server.client()),
        hub_config: Arc::new(kube::Config::new("http://127.0.0.1:1".parse().unwrap())),
        fence: None,
        metrics: Metrics::default(),
        selection: None,
    };
    operator.following_selector()
}

fn label(server: &FakeKube, namespace: &str, shard: &str) {
    let mut metadata = Key::cluster_scoped(namespace).metadata();
    metadata.labels = Some([("shard".into(), shard.into())].into());
    server.put(&Namespace { metadata, ..Default::default() });
}

fn put(server: &FakeKube, namespace: &str, name: &str) -> Key {
    let key = Key::new(namespace, name);
    server.put(&ConfigMap { metadata: key.metadata(), ..Default::default() });
    key
}

/// A source that is `Ready`, and whose status these instances wrote at these seconds.
fn put_ready(server: &FakeKube, namespace: &str, name: &str, writes: &[(&str, u8)]) {
    let managers = Vec::from_iter(writes.iter().map(|(instance, second)| {
        let time = format!("2000-01-01T00:00:0{second}Z");
        json!({"manager": format!("lanyard.dev/{instance}"), "time": time})
    }));
    let source = json!({
        "apiVersion": "lanyard.dev/v1alpha1", "kind": "SecretSource", "spec": {},
        "metadata": {"namespace": namespace, "name": name, "managedFields": managers},
        "status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Available"}]},
    });
    server.put(&serde_json::from_value::<SecretSource>(source).unwrap());
}

fn follow(cache: &Cache<ConfigMap>) -> impl Fn() -> Vec<String> + use<> {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let noted = heard.clone();
    cache.listen_for_edits(move |edit| {
        noted.lock().push(match edit {
            Edit::Known { key, .. } => key.to_string(),
            Edit::Unknown(place) => format!("all of {}", place.unwrap_or("it")),
        });
    });
    move || std::mem::take(&mut *heard.lock())
}

async fn wait(seconds: u64) {
    sleep(Duration::from_secs(seconds)).await;
}

fn is_hidden(cache: &Cache<ConfigMap>, key: &Key) -> bool {
    let hidden = Some(CacheUnavailable::NotWatched(key.namespace.clone()));
    cache.get(key).err() == hidden && cache.list(&key.namespace).err() == hidden
}

#[tokio::test(start_paused = true)]
async fn a_label_shows_and_hides_a_namespace_and_nothing_seems_deleted() {
    let server = FakeKube::default();
    label(&server, "team", "b");
    let key = put(&server, "team", "one");
    let (operator, _namespaces) = operator(&server);
    let cache = Cache::<ConfigMap>::start(operator.watch(Namespaces::All));
    wait(1).await;
    let heard = follow(&cache);
    assert_eq!(heard(), ["all of it"]);
    assert!(is_hidden(&cache, &key) && !operator.serves("team"));

    label(&server, "team", "a");
    wait(1).await;
    put(&server, "team", "two");
    wait(1).await;
    assert_eq!(heard(), ["all of team", "team/two"]);
    assert!(cache.get(&key).unwrap().is_some() && operator.serves("team"));

    label(&server, "team", "b");
    wait(1).await;
    server.remove::<ConfigMap>("team", "one");
    put(&server, "team", "three");
    label(&server, "team", "c");
    wait(900).await;
    assert_eq!(heard(), ["all of team"]);
    assert!(is_hidden(&cache, &key));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_shown_before_the_namespaces_are_listed() {
    let server = FakeKube::default();
    label(&server, "team", "a");
    let key = put(&server, "team", "one");
    (0..30).for_each(|_| server.fail_next(Verb::List, "namespaces", Injected::Status(403)));
    let (operator, _namespaces) = operator(&server);
    let cache = Cache::<ConfigMap>::start(operator.watch(Namespaces::All));
    let heard = follow(&cache);
    wait(1).await;
    assert!(matches!(cache.get(&key), Err(CacheUnavailable::Failed(_))));
    assert!(!operator.serves("team"));
    heard();

    wait(3600).await;
    assert_eq!(heard(), ["all of it"]);
    assert!(cache.get(&key).unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn the_inventory_the_own_namespace_and_other_clusters_need_no_label() {
    let server = FakeKube::default();
    let [shared, own, other] = ["fleet", "lanyard-system", "other"].map(|namespace| {
        label(&server, namespace, "b");
        put(&server, namespace, "one")
    });
    let (operator, _namespaces) = operator(&server);
    let listed = Namespaces::or_all(["fleet", "lanyard-system", "other"]);
    let mut remote = operator.watch(Namespaces::All);
    remote.cluster = "east";
    let cases = [
        (operator.watch(Namespaces::All), [false, false, false]),
        (operator.watch_readable(), [true, false, false]),
        (operator.watch(listed), [true, true, false]),
        (remote, [true, true, true]),
    ];
    for (watch, expected) in cases {
        let cache = Cache::<ConfigMap>::start(watch);
        wait(1).await;
        assert_eq!([&shared, &own, &other].map(|key| cache.get(key).is_ok()), expected);
    }
    assert!(operator.reads("fleet") && !operator.serves("fleet") && !operator.reads("other"));
}

#[tokio::test(start_paused = true)]
async fn the_objects_of_a_deleted_namespace_are_deleted_and_those_of_an_unseen_one_hidden() {
    let server = FakeKube::default();
    label(&server, "team", "a");
    let (key, early) = (put(&server, "team", "one"), put(&server, "unseen", "one"));
    let (operator, _namespaces) = operator(&server);
    let watch = operator.watch(Namespaces::All).seeing_deleted_namespaces();
    let cache = Cache::<ConfigMap>::start(watch);
    let strict = Cache::<ConfigMap>::start(operator.watch(Namespaces::All));
    wait(1).await;
    assert!(is_hidden(&cache, &early));

    let heard = follow(&cache);
    server.remove::<Namespace>("", "team");
    wait(1).await;
    server.remove::<ConfigMap>("team", "one");
    wait(1).await;
    assert_eq!(heard(), ["all of it", "all of team", "team/one"]);
    assert_eq!(cache.get(&key), Ok(None));
    assert!(is_hidden(&strict, &key));
}

#[tokio::test(start_paused = true)]
async fn only_a_status_of_this_instance_is_withdrawn_and_only_once() {
    let server = FakeKube::default();
    label(&server, "before", "b");
    label(&server, "during", "a");
    for namespace in ["before", "during"] {
        put_ready(&server, namespace, "ours", &[("other", 1), ("lanyard", 2)]);
        put_ready(&server, namespace, "theirs", &[("lanyard", 1), ("other", 2)]);
        put_ready(&server, namespace, "unknown", &[]);
    }
    let (operator, _namespaces) = operator(&server);
    let _controller = Controller::<SecretSource>::start(&operator, operator.watch_readable());
    let written = || {
        let writes = server.take_writes().into_iter();
        let of_status = writes.filter(|write| write.resource == "secretsources/status");
        Vec::from_iter(of_status.map(|write| write.object))
    };
    wait(10).await;
    assert_eq!(written(), ["before/ours"]);

    label(&server, "during", "b");
    wait(10).await;
    assert_eq!(written(), ["during/ours", "during/unknown"]);
    let source = server.get::<SecretSource>("during", "ours").unwrap();
    assert_eq!(source.conditions()[0].reason.as_deref(), Some("NamespaceNotWatched"));

    label(&server, "during", "a");
    label(&server, "during", "b");
    wait(900).await;
    assert!(written().is_empty());
}
