//! The whole pipeline, from an object on the hub to its copies on two clusters, under races and
//! failures.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use lanyard_access::Inventory;
use lanyard_access::consumer::{Consumer, HubIdentity, ProviderFile};
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{ClusterSelection, DeliveryRecord, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_api::onepassword::{OnePasswordItem, OnePasswordItemStatus};
use lanyard_authority::Delegates;
use lanyard_fakekube::{FakeKube, Injected, Network, Verb};
use lanyard_runtime::lease::Fence;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::status::{self, Reported, Success};
use lanyard_runtime::{Blocked, Key, Kube, Operator, Task};
use lanyard_stores::fake::FakeStore;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::connector::{ClusterClient, ClusterTerms, Connector, RemoteClusters};
use super::strays::Strays;
use crate::engine::fixture::{
    self, INVENTORY, OPERATOR_NAMESPACE, RESTART_ALL, TEAM, edit, password, put, run_for_a_minute,
    run_until_idle, until,
};
use crate::engine::issued::{Issuance, Issuers};
use crate::engine::outcome::SyncOutcome;
use crate::engine::owner::{OwnerKind, SecretOwner};
use crate::engine::per_cluster::ItemPath;
use crate::engine::request::{IfAmbiguous, IfEmpty, IfMissing, ItemRequest, Origin, SecretRequest};
use crate::engine::sources::{Poller, PollerFactory, Sources, ValueForm};
use crate::engine::writer::{History, OWNER, RecordEpoch, Restarts, SecretMeta, meta};
use crate::engine::{Engine, EngineOptions, KindController, SecretKind, StatusUpdate};
use crate::kinds::synced::SyncedSecrets;
use crate::settings::EngineSettings;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The record of the SyncedSecret `db`.
const RECORD: &str = "team-a.db";

/// A kind that is new to delivery. It borrows OnePasswordItem's type, and asks for a Secret of its
/// own name on every granted cluster.
struct SecondKind;

impl SecretKind for SecondKind {
    type Resource = OnePasswordItem;
    type Object = OnePasswordItem;
    type Status = StatusUpdate<OnePasswordItem>;

    const KIND: OwnerKind = OwnerKind::OnePasswordItem;

    fn request(&self, object: &OnePasswordItem) -> SecretRequest {
        let owner = SecretOwner::new(Self::KIND, Key::of(object));
        let secret = SecretMeta { owner, name: object.name_any(), ..meta() };
        let path = ItemPath::literal(object.spec.item_path.as_deref().unwrap());
        let item = ItemRequest {
            origin: Origin::Item {
                source: Key::new(TEAM, "store"),
                path,
                version: None,
                form: ValueForm::AsStored,
            },
            keys: BTreeMap::new(),
            if_ambiguous: IfAmbiguous::Refuse,
            if_empty: IfEmpty::Accept,
            if_missing: IfMissing::Refuse,
        };
        SecretRequest {
            clusters: Some(ClusterSelection { namespace: INVENTORY.into(), selector: None }),
            ..SecretRequest::new(secret, object.object_ref(&()), vec![item], History::of(object))
        }
    }

    fn status(&self, object: &OnePasswordItem, sync: &SyncOutcome) -> Option<Self::Status> {
        let outcome = match sync.result() {
            Ok(_) => Ok(Success { reason: "Synced", message: String::new() }),
            Err(Blocked::By(problem)) => Err(problem),
            Err(Blocked::Waiting) => return None,
        };
        let conditions = vec![status::ready(object.conditions(), None, &outcome)];
        Some(StatusUpdate { outcome, status: OnePasswordItemStatus { conditions } })
    }
}

/// The kind `K`, reading from the fake store whatever source it names.
struct WithFakeStore<K>(K, Arc<Poller>);

impl<K: SecretKind> SecretKind for WithFakeStore<K> {
    type Resource = K::Resource;
    type Object = K::Object;
    type Status = K::Status;

    const KIND: OwnerKind = K::KIND;

    fn request(&self, object: &K::Object) -> SecretRequest {
        self.0.request(object)
    }

    fn status(&self, object: &K::Object, sync: &SyncOutcome) -> Option<K::Status> {
        self.0.status(object, sync)
    }

    async fn poller(&self, _: &Sources, _: &Key) -> Result<Arc<Poller>, Blocked> {
        Ok(self.1.clone())
    }
}

/// By the profile's name.
struct FakeConnector(BTreeMap<String, Arc<dyn ClusterClient>>);

impl Connector for FakeConnector {
    fn open<'a>(
        &'a self,
        cluster: &'a Key,
    ) -> BoxFuture<'a, Result<Arc<dyn ClusterClient>, Blocked>> {
        Box::pin(async { Ok(self.0[cluster.name.as_str()].clone()) })
    }
}

struct FakeClient {
    kube: Kube,
    terms: ClusterTerms<'static>,
}

impl ClusterClient for FakeClient {
    fn kube(&self) -> &Kube {
        &self.kube
    }

    fn restarts(&self) -> Restarts {
        Restarts::Enabled
    }

    fn bound_namespaces(&self) -> BTreeSet<String> {
        BTreeSet::new()
    }

    fn terms(&self) -> ClusterTerms<'_> {
        self.terms
    }
}

/// A hub, the clusters east and west, which are granted to both kinds, and a store with the item
/// `db`. All of them outlive the operator.
#[derive(Default)]
struct Servers {
    hub: FakeKube,
    east: FakeKube,
    west: FakeKube,
    store: FakeStore,
}

/// A running operator. Dropping it is a crash.
pub struct Term {
    fence: Fence,
    pub metrics: Metrics,
    pub strays: Strays,
    _tasks: Vec<Task>,
}

impl Term {
    /// `clusters` are named as their profiles are.
    pub fn start<'a>(
        hub: &FakeKube,
        clusters: impl IntoIterator<Item = (String, &'a FakeKube)>,
        store: &FakeStore,
    ) -> Self {
        Self::start_with(fixture::operator(hub), clusters, store, |_| ClusterTerms::default())
    }

    /// For an operator with settings of its own. `terms` gives those of a cluster, by its name.
    pub fn start_with<'a>(
        operator: (Operator, Fence),
        clusters: impl IntoIterator<Item = (String, &'a FakeKube)>,
        store: &FakeStore,
        terms: impl Fn(&str) -> ClusterTerms<'static>,
    ) -> Self {
        Self::start_issuing(operator, clusters, (store, None), terms)
    }

    /// The same, with other `issuers` than the sources' own.
    pub fn start_issuing<'a>(
        (operator, fence): (Operator, Fence),
        clusters: impl IntoIterator<Item = (String, &'a FakeKube)>,
        (store, issuers): (&FakeStore, Option<Arc<dyn Issuers>>),
        terms: impl Fn(&str) -> ClusterTerms<'static>,
    ) -> Self {
        let client = |(name, server): (String, &FakeKube)| {
            let kube = Kube::from(server.client()).fenced(Some(fence.clone()));
            let client: Arc<dyn ClusterClient> = Arc::new(FakeClient { kube, terms: terms(&name) });
            (name, client)
        };
        let connector = FakeConnector(clusters.into_iter().map(client).collect());
        let consumer =
            Consumer::new(ProviderFile::default(), HubIdentity::in_cluster(OPERATOR_NAMESPACE));
        let inventory = Inventory::start(&operator, Arc::new(consumer));
        let pollers = Arc::new(PollerFactory::new(&EngineSettings::default(), &operator.metrics));
        let mut issuance = Issuance::new(&pollers, &operator.metrics);
        issuance.issuers = issuers.unwrap_or(issuance.issuers);
        let (sources, polling) =
            Sources::start(&operator, pollers, Arc::new(Delegates::new(&operator)));
        let strays = Strays::new(&operator.metrics);
        let options = EngineOptions {
            sources,
            issuance,
            clusters: Some(RemoteClusters { inventory, connector: Arc::new(connector) }),
            strays: &strays,
            restart_policy: RESTART_ALL,
            removal_delay: Duration::from_hours(1),
        };
        let (engine, mut tasks) = Engine::start(&operator, options);
        let poller = Poller::fake(store, POLL_INTERVAL);
        tasks.extend([
            polling,
            KindController::start(
                &engine,
                WithFakeStore(SyncedSecrets, poller.clone()),
                "first",
                None,
            ),
            KindController::start(&engine, WithFakeStore(SecondKind, poller), "second", None),
        ]);
        Self { fence, metrics: operator.metrics, strays, _tasks: tasks }
    }
}

impl Servers {
    fn new() -> Self {
        let servers = Self::default();
        servers.rotate("one");
        // A fake server counts its UIDs from 1, and two copies with one UID mean one cluster.
        for number in 0..100 {
            put::<Namespace>(&servers.west, json!({"metadata": {"name": format!("n{number}")}}));
        }
        for name in ["east", "west"] {
            let metadata = json!({"namespace": INVENTORY, "name": name, "labels": {"env": "prod"}});
            let spec = json!({"clusterManager": {"name": "test"}});
            put::<ClusterProfile>(&servers.hub, json!({"metadata": metadata, "spec": spec}));
        }
        servers.grant(&[("lanyard.dev", "SyncedSecret"), ("onepassword.com", "OnePasswordItem")]);
        servers
    }

    /// With the SyncedSecret `db` current everywhere.
    async fn delivered() -> (Self, Term) {
        let servers = Self::new();
        servers.ask(json!({}));
        let term = servers.start();
        servers.until_ready::<SyncedSecret>("Synced").await;
        assert!(servers.all_hold("db", "one"));
        (servers, term)
    }

    fn start(&self) -> Term {
        let clusters = [("east".to_owned(), &self.east), ("west".to_owned(), &self.west)];
        Term::start(&self.hub, clusters, &self.store)
    }

    fn grant(&self, kinds: &[(&str, &str)]) {
        let from = kinds
            .iter()
            .map(|(group, kind)| json!({"group": group, "kind": kind, "namespace": TEAM}));
        let to = json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"}]);
        let metadata = json!({"namespace": INVENTORY, "name": TEAM});
        let spec = json!({"from": Vec::from_iter(from), "to": to});
        put::<ReferenceGrant>(&self.hub, json!({"metadata": metadata, "spec": spec}));
    }

    /// Creates the SyncedSecret `db`, for the clusters labelled `env=prod`.
    fn ask(&self, target: Value) {
        let spec = json!({
            "from": [{"sourceRef": {"name": "store"}, "path": "db"}],
            "target": target,
            "clusters": {"namespace": INVENTORY, "selector": {"matchLabels": {"env": "prod"}}},
        });
        put::<SyncedSecret>(
            &self.hub,
            json!({"metadata": {"namespace": TEAM, "name": "db"}, "spec": spec}),
        );
    }

    /// Creates an object of the second kind, also called `db`.
    fn ask_as_second_kind(&self, path: &str) {
        let metadata = json!({"namespace": TEAM, "name": "db"});
        put::<OnePasswordItem>(
            &self.hub,
            json!({"metadata": metadata, "spec": {"itemPath": path}}),
        );
    }

    fn rotate(&self, password: &str) {
        self.store.put("db", &[("password", password)]);
    }

    fn label_west(&self, env: &str) {
        edit(&self.hub, INVENTORY, "west", |profile: &mut ClusterProfile| {
            profile.labels_mut().insert("env".into(), env.into());
        });
    }

    /// Deselects west, and lets its delay pass. Delays follow the wall clock, which is not paused, so
    /// the record is backdated.
    async fn deselect_west_long_ago(&self) {
        self.label_west("test");
        let is_unwanted = || self.record().unwrap().spec.copies[1].unwanted_since.is_some();
        until("west to be unwanted", is_unwanted).await;
        edit(&self.hub, OPERATOR_NAMESPACE, RECORD, |record: &mut DeliveryRecord| {
            record.spec.copies[1].unwanted_since = Some(Time(Timestamp::UNIX_EPOCH));
        });
    }

    fn record(&self) -> Option<DeliveryRecord> {
        self.hub.get(OPERATOR_NAMESPACE, RECORD)
    }

    fn all_hold(&self, secret: &str, expected: &str) -> bool {
        let servers = [&self.hub, &self.east, &self.west];
        servers.iter().all(|server| password(server, secret).as_deref() == Some(expected))
    }

    fn has_no_copy(&self, secret: &str) -> bool {
        [&self.east, &self.west].iter().all(|server| server.get::<Secret>(TEAM, secret).is_none())
    }

    /// Waits until `Ready` of the object `db` of kind `K` has `reason`.
    async fn until_ready<K: Reported>(&self, reason: &str) -> K {
        let object = || self.hub.get::<K>(TEAM, "db").unwrap();
        let has_reason =
            || object().conditions().iter().any(|ready| ready.reason.as_deref() == Some(reason));
        until(reason, has_reason).await;
        object()
    }

    async fn until_record_is_gone(&self) {
        until("the record to go", || self.record().is_none()).await;
    }

    async fn assert_nothing_is_written(&self) {
        let servers = [&self.hub, &self.east, &self.west];
        servers.iter().for_each(|server| _ = server.take_writes());
        run_for_a_minute().await;
        servers.iter().for_each(|server| assert_eq!(server.take_writes(), []));
    }
}

fn epoch_on(server: &FakeKube) -> Option<RecordEpoch> {
    RecordEpoch::read(server.get::<Secret>(TEAM, "db")?.annotations())
}

fn owner_on(server: &FakeKube, secret: &str) -> String {
    server.get::<Secret>(TEAM, secret).unwrap().annotations()[OWNER].clone()
}

#[tokio::test(start_paused = true)]
async fn a_second_kind_is_delivered_beside_a_synced_secret_of_the_same_name() {
    let servers = Servers::new();
    servers.store.put("other", &[("password", "other")]);
    servers.ask(json!({"name": "first"}));
    servers.ask_as_second_kind("other");
    let _term = servers.start();
    servers.until_ready::<SyncedSecret>("Synced").await;
    servers.until_ready::<OnePasswordItem>("Synced").await;
    assert!(servers.all_hold("first", "one") && servers.all_hold("db", "other"));
    assert_eq!(owner_on(&servers.east, "first"), "hub/lanyard/SyncedSecret/team-a/db");
    assert_eq!(owner_on(&servers.east, "db"), "hub/lanyard/OnePasswordItem/team-a/db");
    let record = servers.record().unwrap();
    assert_eq!(record.spec.synced_secret.kind, None);
    assert!(record.spec.copies.iter().all(|copy| copy.secret == "first"));

    // The second kind's workloads restart on other clusters too.
    let pod = json!({"containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "db"}}]}]});
    let spec = json!({"selector": {}, "template": {"spec": pod}});
    let deployment = json!({"metadata": {"namespace": TEAM, "name": "app"}, "spec": spec});
    put::<Deployment>(&servers.east, deployment);
    servers.store.put("other", &[("password", "rotated")]);
    run_for_a_minute().await;
    assert!(servers.all_hold("first", "one") && servers.all_hold("db", "rotated"));
    let writes = servers.east.take_writes();
    assert_eq!(writes.iter().filter(|write| write.resource == "deployments").count(), 1);

    servers.hub.remove::<OnePasswordItem>(TEAM, "db");
    until("the second kind's copies to go", || servers.has_no_copy("db")).await;
    run_for_a_minute().await;
    assert!(servers.all_hold("first", "one"));
    assert_eq!(servers.record().unwrap().metadata, record.metadata);
}

#[tokio::test(start_paused = true)]
async fn a_second_kind_neither_takes_nor_removes_a_synced_secrets_copy() {
    let (servers, _term) = Servers::delivered().await;
    servers.store.put("other", &[("password", "other")]);
    servers.ask_as_second_kind("other");
    servers.until_ready::<OnePasswordItem>("SecretConflict").await;
    run_for_a_minute().await;
    servers.hub.remove::<OnePasswordItem>(TEAM, "db");
    run_for_a_minute().await;
    assert!(servers.all_hold("db", "one"));
    let writes = Vec::from_iter(servers.east.take_writes().into_iter().map(|write| write.verb));
    assert_eq!(writes, [Verb::Create]);
}

#[tokio::test(start_paused = true)]
async fn a_grant_to_one_kind_opens_no_cluster_to_another() {
    let servers = Servers::new();
    servers.grant(&[("lanyard.dev", "SyncedSecret")]);
    servers.ask_as_second_kind("db");
    let _term = servers.start();
    servers.until_ready::<OnePasswordItem>("RefNotPermitted").await;
    run_for_a_minute().await;
    assert!(servers.has_no_copy("db"));

    servers.grant(&[("onepassword.com", "OnePasswordItem")]);
    servers.until_ready::<OnePasswordItem>("Synced").await;
    assert!(servers.all_hold("db", "one"));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_at_rest_or_after_a_restart() {
    let (servers, term) = Servers::delivered().await;
    servers.assert_nothing_is_written().await;
    drop(term);
    let _term = servers.start();
    servers.assert_nothing_is_written().await;
}

#[tokio::test(start_paused = true)]
async fn no_copy_is_delivered_before_its_record_is_stored() {
    let servers = Servers::new();
    // With backoff, these last for over a minute.
    (0..24).for_each(|_| {
        servers.hub.fail_next(Verb::Create, "deliveryrecords", Injected::Status(403))
    });
    servers.ask(json!({}));
    let _term = servers.start();
    servers.until_ready::<SyncedSecret>("Forbidden").await;
    run_for_a_minute().await;
    assert!(servers.record().is_none() && servers.has_no_copy("db"));

    run_for_a_minute().await;
    servers.until_ready::<SyncedSecret>("Synced").await;
    assert_eq!(epoch_on(&servers.east), servers.record().as_ref().map(RecordEpoch::of));
}

#[tokio::test(start_paused = true)]
async fn a_record_whose_reply_is_lost_is_found_again() {
    let servers = Servers::new();
    servers.hub.fail_next(Verb::Create, "deliveryrecords", Injected::LostReply);
    servers.ask(json!({}));
    let _term = servers.start();
    servers.until_ready::<SyncedSecret>("Synced").await;
    assert_eq!(epoch_on(&servers.east), servers.record().as_ref().map(RecordEpoch::of));
    let writes = servers.hub.take_writes();
    assert_eq!(writes.iter().filter(|write| write.resource == "deliveryrecords").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_crash_between_recording_and_delivering_loses_no_copy() {
    let servers = Servers::new();
    [&servers.east, &servers.west].iter().for_each(|server| server.set_network(Network::Silent));
    servers.ask(json!({}));
    let term = servers.start();
    until("the record", || servers.record().is_some()).await;
    drop(term);
    let record = servers.record().unwrap();
    assert!(servers.has_no_copy("db"));

    [&servers.east, &servers.west].iter().for_each(|server| server.set_network(Network::Up));
    let _term = servers.start();
    servers.until_ready::<SyncedSecret>("Synced").await;
    assert!(servers.all_hold("db", "one"));
    assert_eq!(servers.record().unwrap().metadata, record.metadata);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_no_operator_saw_removes_the_copies() {
    let (servers, term) = Servers::delivered().await;
    drop(term);
    servers.hub.remove::<SyncedSecret>(TEAM, "db");
    let _term = servers.start();
    servers.until_record_is_gone().await;
    assert!(servers.has_no_copy("db"));
}

#[tokio::test(start_paused = true)]
async fn no_copy_is_removed_before_its_record_says_so() {
    let (servers, _term) = Servers::delivered().await;
    (0..24).for_each(|_| {
        servers.hub.fail_next(Verb::Update, "deliveryrecords", Injected::Status(409))
    });
    servers.hub.remove::<SyncedSecret>(TEAM, "db");
    run_for_a_minute().await;
    assert!(servers.all_hold("db", "one"));

    run_for_a_minute().await;
    servers.until_record_is_gone().await;
    assert!(servers.has_no_copy("db"));
}

#[tokio::test(start_paused = true)]
async fn a_removal_waits_for_its_cluster_through_a_crash() {
    let (servers, term) = Servers::delivered().await;
    servers.west.set_network(Network::Down);
    servers.east.fail_next(Verb::Delete, "secrets", Injected::LostReply);
    servers.hub.remove::<SyncedSecret>(TEAM, "db");
    run_for_a_minute().await;
    let copies = servers.record().unwrap().spec.copies;
    assert!(matches!(&copies[..], [copy] if copy.cluster == "west" && copy.leaving), "{copies:?}");
    drop(term);

    servers.west.set_network(Network::Up);
    let _term = servers.start();
    servers.until_record_is_gone().await;
    assert!(servers.has_no_copy("db"));
}

#[tokio::test(start_paused = true)]
async fn a_deselected_copy_is_removed_only_after_its_delay() {
    let (servers, _term) = Servers::delivered().await;
    servers.label_west("test");
    run_for_a_minute().await;
    assert!(servers.all_hold("db", "one"));
    servers.deselect_west_long_ago().await;
    until("west to leave the record", || servers.record().unwrap().spec.copies.len() == 1).await;
    assert_eq!(password(&servers.west, "db"), None);
    assert_eq!(password(&servers.east, "db").as_deref(), Some("one"));
}

#[tokio::test(start_paused = true)]
async fn a_record_from_a_backup_does_not_remove_a_later_delivery() {
    let (servers, term) = Servers::delivered().await;
    servers.west.set_network(Network::Down);
    servers.deselect_west_long_ago().await;
    until("west to be leaving", || servers.record().unwrap().spec.copies[1].leaving).await;
    let backup = servers.record().unwrap();

    servers.label_west("prod");
    run_until_idle().await;
    servers.west.set_network(Network::Up);
    until("the new epoch", || epoch_on(&servers.west).unwrap().epoch == backup.spec.epoch + 1)
        .await;
    drop(term);

    servers.label_west("test");
    servers.hub.put(&backup);
    let _term = servers.start();
    until("west to leave the record", || servers.record().unwrap().spec.copies.len() == 1).await;
    assert!(servers.all_hold("db", "one"));
}

#[tokio::test(start_paused = true)]
async fn a_stale_cache_does_not_remove_a_copy_that_has_changed_hands() {
    let (servers, _term) = Servers::delivered().await;
    servers.west.pause_watches();
    edit(&servers.west, TEAM, "db", |copy: &mut Secret| {
        copy.annotations_mut().insert(OWNER.into(), "other/lanyard/SyncedSecret/team-a/db".into());
    });
    servers.hub.remove::<SyncedSecret>(TEAM, "db");
    servers.until_record_is_gone().await;
    assert_eq!(password(&servers.east, "db"), None);
    assert_eq!(password(&servers.west, "db").as_deref(), Some("one"));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_hangs_is_reported_and_delays_no_other() {
    let (servers, _term) = Servers::delivered().await;
    servers.west.set_network(Network::Silent);
    let rotated = Instant::now();
    servers.rotate("two");
    until("east to follow", || password(&servers.east, "db").as_deref() == Some("two")).await;
    assert!(rotated.elapsed() < 2 * POLL_INTERVAL, "{:?}", rotated.elapsed());

    let synced = servers.until_ready::<SyncedSecret>("ClustersNotCurrent").await;
    let clusters = synced.status.unwrap().clusters.unwrap();
    assert_eq!((clusters.current, clusters.failing[0].name.as_str()), (1, "west"));

    servers.west.set_network(Network::Up);
    servers.until_ready::<SyncedSecret>("Synced").await;
    assert!(servers.all_hold("db", "two"));
}

#[tokio::test(start_paused = true)]
async fn a_copy_is_repaired_with_the_last_good_data_and_status_names_the_failing_item() {
    let (servers, _term) = Servers::delivered().await;
    edit(&servers.hub, TEAM, "db", |synced: &mut SyncedSecret| {
        let mut missing = synced.spec.from[0].clone();
        missing.path = Some("missing".into());
        synced.spec.from.push(missing);
    });
    let synced = servers.until_ready::<SyncedSecret>("ItemNotFound").await;
    assert_eq!(synced.status.unwrap().failing_item, Some(1));
    servers.east.remove::<Secret>(TEAM, "db");
    until("the repair", || servers.all_hold("db", "one")).await;

    servers.store.put("missing", &[("user", "app")]);
    let synced = servers.until_ready::<SyncedSecret>("Synced").await;
    assert_eq!(synced.status.unwrap().failing_item, None);
}

#[tokio::test(start_paused = true)]
async fn an_empty_item_that_was_refused_is_still_refused_after_the_store_has_failed() {
    let (servers, term) = Servers::delivered().await;
    // The next operator has no earlier data, and its status says nothing of this item.
    drop(term);
    servers.store.put("empty", &[]);
    edit(&servers.hub, TEAM, "db", |synced: &mut SyncedSecret| {
        synced.spec.from[0].path = Some("empty".into());
    });
    let _term = servers.start();
    servers.until_ready::<SyncedSecret>("InvalidData").await;
    servers.store.remove("empty");
    servers.until_ready::<SyncedSecret>("ItemNotFound").await;

    servers.store.put("empty", &[]);
    run_for_a_minute().await;
    assert!(servers.all_hold("db", "one"));
    servers.until_ready::<SyncedSecret>("InvalidData").await;
}

#[tokio::test(start_paused = true)]
async fn an_operator_that_has_lost_the_lease_changes_nothing_anywhere() {
    let (servers, old) = Servers::delivered().await;
    old.fence.shut();
    servers.rotate("two");
    servers.assert_nothing_is_written().await;
    servers.hub.remove::<SyncedSecret>(TEAM, "db");
    servers.assert_nothing_is_written().await;

    let _new = servers.start();
    servers.until_record_is_gone().await;
    assert!(servers.has_no_copy("db"));
}
