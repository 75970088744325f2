use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use lanyard_fakekube::{FakeKube, Network};
use serde_json::json;
use tokio::time::sleep;

use super::*;
use crate::Kube;
use crate::metrics::Metrics;

/// A cache of all namespaces, in which `a/one` and `b/one` exist.
struct Rig {
    server: FakeKube,
    cache: Cache<ConfigMap>,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Rig {
    async fn start(cluster: &str) -> Self {
        let (server, metrics) = (FakeKube::default(), Metrics::default());
        let kube = Kube::from(server.client());
        let namespaces = Namespaces::All;
        let watch = Watch {
            kube: &kube,
            cluster,
            metrics: &metrics,
            namespaces,
            labels: "",
            fields: "",
            versions: &[],
            gate: None,
        };
        let rig = Self { server, cache: Cache::start(watch), heard: Arc::default() };
        rig.put("a", "one");
        rig.put("b", "one");
        let heard = rig.heard.clone();
        rig.cache.listen_for_edits(move |edit| {
            heard.lock().push(match edit {
                Edit::Known { key, .. } => key.to_string(),
                Edit::Unknown(place) => format!("all of {}", place.unwrap_or("it")),
            });
        });
        rig.heard_in(20).await;
        rig
    }

    fn put(&self, namespace: &str, name: &str) {
        let metadata = Key::new(namespace, name).metadata();
        self.server.put(&ConfigMap { metadata, ..Default::default() });
    }

    async fn heard_in(&self, seconds: u64) -> Vec<String> {
        sleep(Duration::from_secs(seconds)).await;
        std::mem::take(&mut self.heard.lock())
    }

    async fn heard_with(&self, network: Network, seconds: u64) -> Vec<String> {
        self.server.set_network(network);
        self.heard_in(seconds).await
    }
}

const NOTHING: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn a_relist_that_finds_no_change_wakes_nobody() {
    let rig = Rig::start("").await;
    assert_eq!(rig.heard_in(900).await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_short_fault_wakes_only_what_changed_or_was_refused_meanwhile() {
    let rig = Rig::start("").await;
    assert_eq!(rig.heard_with(Network::Down, 2).await, NOTHING);
    assert_eq!(rig.heard_with(Network::Up, 20).await, NOTHING);

    assert_eq!(rig.heard_with(Network::Down, 2).await, NOTHING);
    assert!(rig.cache.get(&Key::new("a", "one")).is_err(), "old data is never given out");
    assert!(rig.cache.list("c").is_err());
    rig.put("d", "new");
    rig.server.remove::<ConfigMap>("b", "one");
    assert_eq!(rig.heard_with(Network::Up, 20).await, ["all of a", "all of c", "d/new", "b/one"]);
}

#[tokio::test(start_paused = true)]
async fn a_short_fault_wakes_everyone_if_many_were_refused() {
    let rig = Rig::start("").await;
    rig.heard_with(Network::Down, 2).await;
    assert!((0..100).all(|namespace| rig.cache.check(&namespace.to_string()).is_err()));
    assert_eq!(rig.heard_with(Network::Up, 20).await, ["all of it"]);
}

#[tokio::test(start_paused = true)]
async fn a_fault_that_lasts_or_is_another_clusters_is_told_at_both_ends() {
    for (cluster, seconds) in [("", 20), ("east", 2)] {
        let rig = Rig::start(cluster).await;
        assert_eq!(rig.heard_with(Network::Down, seconds).await, ["all of it"], "{cluster}");
        assert_eq!(rig.heard_with(Network::Up, 20).await, ["all of it"], "{cluster}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_to_or_from_an_unreadable_object_may_be_anything() {
    #[derive(Clone, serde::Deserialize, serde::Serialize)]
    struct Broken {
        metadata: kube::api::ObjectMeta,
        data: serde_json::Value,
    }
    impl k8s_openapi::Resource for Broken {
        const API_VERSION: &str = "v1";
        const GROUP: &str = "";
        const KIND: &str = "ConfigMap";
        const VERSION: &str = "v1";
        const URL_PATH_SEGMENT: &str = "configmaps";
        type Scope = k8s_openapi::NamespaceResourceScope;
    }
    impl k8s_openapi::Metadata for Broken {
        type Ty = kube::api::ObjectMeta;
        fn metadata(&self) -> &Self::Ty {
            &self.metadata
        }
        fn metadata_mut(&mut self) -> &mut Self::Ty {
            &mut self.metadata
        }
    }

    let rig = Rig::start("").await;
    rig.server.put(&Broken { metadata: Key::new("a", "one").metadata(), data: json!(1) });
    rig.put("a", "one");
    rig.server.remove::<ConfigMap>("a", "one");
    assert_eq!(rig.heard_in(1).await, ["all of a", "all of a", "a/one"]);
}

#[tokio::test(start_paused = true)]
async fn an_object_past_the_allowance_is_unreadable_until_there_is_room() {
    let (server, metrics) = (FakeKube::default(), Metrics::default());
    let kube = Kube::from(server.client());
    let namespaces = Namespaces::All;
    let watch = Watch {
        kube: &kube,
        cluster: "",
        metrics: &metrics,
        namespaces,
        labels: "",
        fields: "",
        versions: &[],
        gate: None,
    };
    let cache = Cache::<ConfigMap>::bounded(watch, Some);
    let deleted = Arc::new(Mutex::new(Vec::new()));
    let heard = deleted.clone();
    cache.listen(move |change| {
        if let Change::Object { key, old: Some(_), new: None } = change {
            heard.lock().push(key.name.clone());
        }
    });
    for name in ["one", "two", "unread"] {
        // This weighs 32 MiB.
        let data = Some([("a".to_owned(), "{".repeat(256 << 10))].into());
        let metadata = Key::new("a", name).metadata();
        server.put(&ConfigMap { metadata, data, ..Default::default() });
    }
    sleep(Duration::from_secs(20)).await;
    assert!(matches!(cache.get(&Key::new("a", "one")), Ok(Some(_))));
    assert!(matches!(cache.get(&Key::new("a", "two")), Err(CacheUnavailable::Unreadable(_))));

    server.remove::<ConfigMap>("a", "unread");
    server.remove::<ConfigMap>("a", "one");
    sleep(Duration::from_secs(600)).await;
    assert_eq!(*deleted.lock(), ["unread", "one"], "each is told with its last version");
    assert!(matches!(cache.get(&Key::new("a", "two")), Ok(Some(_))));
}
