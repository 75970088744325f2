//! What delivery costs in requests, watches and reconciles, as the fleet grows and when parts fail.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{DeliveryRecord, SyncedSecret};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_fakekube::{Bound, FakeKube, Injected, Network, Verb};
use lanyard_runtime::Key;
use lanyard_runtime::status::Reported;
use lanyard_stores::fake::FakeStore;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::connection::REVIEW_INTERVAL;
use super::damping::{GRACE, STEADY};
use super::tests::Term;
use crate::engine::fixture::{
    INVENTORY, OPERATOR_NAMESPACE, edit, put, run_for_a_minute, run_until_idle, until,
};
use crate::engine::writer::RESTART_PENDING;

const REVIEWS: &str = "selfsubjectaccessreviews";

/// Teams that each have a SyncedSecret `db`, of an item of their own, for every cluster.
struct Servers {
    hub: FakeKube,
    clusters: Vec<FakeKube>,
    teams: Vec<String>,
    store: FakeStore,
}

impl Servers {
    fn new(clusters: usize, teams: usize) -> Self {
        let servers = Self {
            hub: FakeKube::default(),
            clusters: (0..clusters).map(|_| FakeKube::default()).collect(),
            teams: (0..teams).map(|number| format!("t{number}")).collect(),
            store: FakeStore::default(),
        };
        for number in 0..clusters {
            let name = format!("c{number}");
            let metadata = json!({"namespace": INVENTORY, "name": name, "labels": {"env": "prod"}});
            let spec = json!({"clusterManager": {"name": "test"}});
            put::<ClusterProfile>(&servers.hub, json!({"metadata": metadata, "spec": spec}));
        }
        for team in &servers.teams {
            let spec = json!({
                "from": [{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": team}],
                "to": [{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"}],
            });
            let metadata = json!({"namespace": INVENTORY, "name": team});
            put::<ReferenceGrant>(&servers.hub, json!({"metadata": metadata, "spec": spec}));
            servers.rotate(team, "one");
            servers.ask(team, "db");
        }
        servers
    }

    fn ask(&self, team: &str, name: &str) {
        let spec = json!({
            "from": [{"sourceRef": {"name": "store"}, "path": team}],
            "target": {"local": false},
            "clusters": {"namespace": INVENTORY, "selector": {"matchLabels": {"env": "prod"}}},
        });
        let metadata = json!({"namespace": team, "name": name});
        put::<SyncedSecret>(&self.hub, json!({"metadata": metadata, "spec": spec}));
    }

    fn with_role_bindings(self) -> Self {
        let bound = Bound::In(self.teams.iter().cloned().collect());
        self.clusters.iter().for_each(|cluster| cluster.bind(bound.clone()));
        self
    }

    fn start(&self) -> Term {
        let named = self.clusters.iter().enumerate();
        Term::start(
            &self.hub,
            named.map(|(number, server)| (format!("c{number}"), server)),
            &self.store,
        )
    }

    /// Starts the operator, lets it finish, and forgets the requests that this took.
    async fn deliver(&self) -> Term {
        let term = self.start();
        self.until_all_say("Synced").await;
        sleep(Duration::from_secs(10)).await;
        self.forget_requests();
        term
    }

    fn forget_requests(&self) {
        for server in self.clusters.iter().chain([&self.hub]) {
            server.take_requests();
            server.take_writes();
        }
    }

    fn rotate(&self, team: &str, password: &str) {
        self.store.put(team, &[("password", password)]);
    }

    fn reason(&self, team: &str) -> Option<String> {
        self.hub.get::<SyncedSecret>(team, "db")?.conditions().first()?.reason.clone()
    }

    fn all_say(&self, reason: &str) -> bool {
        self.teams.iter().all(|team| self.reason(team).as_deref() == Some(reason))
    }

    async fn until_all_say(&self, reason: &str) {
        until(reason, || self.all_say(reason)).await;
    }

    fn all_hold(&self, team: &str, password: &str) -> bool {
        self.clusters.iter().all(|cluster| holds(cluster, team, password))
    }

    fn status_writes(&self) -> usize {
        let writes = self.hub.take_writes().into_iter();
        writes.filter(|write| write.resource == "syncedsecrets/status").count()
    }

    /// Checks that the hub's only writes are an event and a status for each of `revisions`.
    #[track_caller]
    fn assert_hub_was_told_of(&self, revisions: usize) {
        let mut written =
            Vec::from_iter(self.hub.take_writes().into_iter().map(|write| write.resource));
        written.sort();
        let expected = ["events", "syncedsecrets/status"].map(|resource| vec![resource; revisions]);
        assert_eq!(written, expected.concat());
    }
}

fn holds(cluster: &FakeKube, team: &str, password: &str) -> bool {
    let data = cluster.get::<Secret>(team, "db").and_then(|secret| secret.data);
    data.is_some_and(|data| data["password"].0 == password.as_bytes())
}

/// The requests since the last call, such as `List secrets t0`.
fn requests(server: &FakeKube) -> Vec<String> {
    let asked = server.take_requests().into_iter();
    let words =
        asked.map(|asked| format!("{:?} {} {}", asked.verb, asked.resource, asked.namespace));
    words.map(|words| words.trim_end().to_owned()).collect()
}

fn reconciles(term: &Term) -> u64 {
    term.metrics.reconciles("first").count()
}

#[tokio::test(start_paused = true)]
async fn a_start_costs_a_cluster_that_is_bound_cluster_wide_one_list_and_no_write() {
    let servers = Servers::new(3, 5);
    drop(servers.deliver().await);
    let _term = servers.start();
    run_for_a_minute().await;
    let review = format!("Create {REVIEWS}");
    for cluster in &servers.clusters {
        assert_eq!(requests(cluster), [&review, &review, "List secrets", "Watch secrets"]);
        assert_eq!(cluster.open_watches(), 1);
    }
    assert_eq!(servers.hub.take_writes(), []);

    sleep(3 * REVIEW_INTERVAL).await;
    let later = requests(&servers.clusters[0]);
    assert!(
        later.iter().all(|asked| ["List secrets", "Watch secrets"].contains(&&**asked)),
        "{later:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn the_watches_follow_the_binding_and_no_status_shows_it() {
    let servers = Servers::new(1, 3).with_role_bindings();
    let (cluster, _term) = (&servers.clusters[0], servers.start());
    servers.until_all_say("Synced").await;
    assert_eq!(cluster.open_watches(), 3);
    let mut everywhere = cluster.take_requests();
    everywhere.retain(|asked| asked.namespace.is_empty());
    assert!(matches!(&everywhere[..], [only] if only.resource == REVIEWS), "{everywhere:?}");
    servers.forget_requests();

    cluster.bind(Bound::Everywhere);
    sleep(REVIEW_INTERVAL).await;
    assert_eq!(cluster.open_watches(), 1);

    cluster.bind(Bound::In(["t0".into(), "t1".into()].into()));
    cluster.end_watches();
    run_for_a_minute().await;
    assert_eq!(cluster.open_watches(), 2);
    assert_eq!(servers.reason("t2").as_deref(), Some("ClustersNotCurrent"));
    assert_eq!(servers.status_writes(), 1, "only the namespace that has lost its access");
    servers.rotate("t0", "two");
    until("the change", || servers.all_hold("t0", "two")).await;
}

#[tokio::test(start_paused = true)]
async fn a_watch_of_the_whole_cluster_leads_to_nothing_in_a_namespace_with_no_job() {
    let servers = Servers::new(1, 2);
    let (cluster, _term) = (&servers.clusters[0], servers.deliver().await);
    let grant = servers.hub.get::<ReferenceGrant>(INVENTORY, "t1").unwrap();
    servers.hub.remove::<ReferenceGrant>(INVENTORY, "t1");
    until("the refusal", || servers.reason("t1").as_deref() == Some("RefNotPermitted")).await;
    edit(cluster, "t1", "db", |copy: &mut Secret| {
        copy.annotations_mut().insert(RESTART_PENDING.into(), "1-a".into());
    });
    run_for_a_minute().await;
    assert_eq!(requests(cluster), [""; 0]);

    servers.hub.put(&grant);
    servers.until_all_say("Synced").await;
    assert!(requests(cluster).contains(&"List deployments t1".to_owned()), "the restart is owed");
}

#[tokio::test(start_paused = true)]
async fn a_change_costs_its_owner_two_reconciles_however_many_clusters_it_has() {
    for clusters in [2, 60] {
        let servers = Servers::new(clusters, 2);
        let term = servers.deliver().await;
        let before = reconciles(&term);
        servers.rotate("t0", "two");
        run_for_a_minute().await;
        assert!(servers.all_hold("t0", "two"));
        assert_eq!(reconciles(&term) - before, 2, "{clusters} clusters");
        servers.assert_hub_was_told_of(1);
        for asked in servers.clusters.iter().map(requests) {
            assert_eq!(asked[0], "Update secrets t0");
            assert!(asked.iter().all(|asked| asked.ends_with("t0")), "{asked:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn clusters_that_fail_one_after_another_share_a_few_reconciles() {
    let servers = Servers::new(60, 1);
    let term = servers.deliver().await;
    let before = reconciles(&term);
    for cluster in &servers.clusters {
        cluster.set_network(Network::Down);
        sleep(Duration::from_millis(5)).await;
    }
    run_for_a_minute().await;
    let status = servers.hub.get::<SyncedSecret>("t0", "db").unwrap().status.unwrap();
    assert_eq!(status.clusters.unwrap().current, 0);
    assert!(reconciles(&term) - before <= 6, "{}", reconciles(&term) - before);
}

#[tokio::test(start_paused = true)]
async fn a_namespace_that_hangs_delays_no_other() {
    for servers in [Servers::new(1, 2), Servers::new(1, 2).with_role_bindings()] {
        (0..40).for_each(|number| servers.ask("t0", &format!("more-{number}")));
        let (cluster, _term) = (&servers.clusters[0], servers.deliver().await);
        cluster.hang("t0");
        servers.rotate("t0", "two");
        sleep(Duration::from_secs(2)).await;
        let rotated = Instant::now();
        servers.rotate("t1", "two");
        until("the other team's change", || servers.all_hold("t1", "two")).await;
        assert!(rotated.elapsed() < Duration::from_secs(2), "{:?}", rotated.elapsed());

        sleep(Duration::from_mins(4)).await;
        assert_eq!(servers.reason("t0").as_deref(), Some("ClustersNotCurrent"));
        assert_eq!(servers.reason("t1").as_deref(), Some("Synced"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_deletion_lists_nothing_and_ends_only_its_own_watches() {
    let servers = Servers::new(3, 4).with_role_bindings();
    let _term = servers.deliver().await;
    servers.hub.remove::<SyncedSecret>("t0", "db");
    run_for_a_minute().await;
    for cluster in &servers.clusters {
        let mut asked = requests(cluster);
        asked.retain(|asked| asked != "Get secrets t0");
        assert_eq!((asked, cluster.open_watches()), (vec!["Delete secrets t0".to_owned()], 3));
    }

    servers.teams[1..].iter().for_each(|team| servers.hub.remove::<SyncedSecret>(team, "db"));
    run_for_a_minute().await;
    assert!(servers.clusters.iter().all(|cluster| cluster.open_watches() == 0));
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_loses_its_record_is_found_with_no_request() {
    for servers in [Servers::new(2, 3), Servers::new(2, 3).with_role_bindings()] {
        let term = servers.deliver().await;
        let is_stray = |team| term.strays.has(&Key::new(INVENTORY, "c1"), &Key::new(team, "db"));
        // As a hub does that is restored from an older backup.
        servers.hub.remove::<DeliveryRecord>(OPERATOR_NAMESPACE, "t0.db");
        servers.hub.remove::<SyncedSecret>("t0", "db");
        run_for_a_minute().await;
        assert_eq!(["t0", "t1"].map(is_stray), [true, false]);
        assert_eq!(requests(&servers.clusters[1]), [""; 0]);

        servers.ask("t0", "db");
        sleep(Duration::from_mins(11)).await;
        assert_eq!(["t0", "t1"].map(is_stray), [false, false]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fault_of_the_hub_costs_the_clusters_nothing_and_a_repair_follows_it() {
    let servers = Servers::new(2, 3).with_role_bindings();
    let _term = servers.deliver().await;
    servers.hub.set_network(Network::Down);
    sleep(Duration::from_secs(45)).await;
    servers.clusters[1].remove::<Secret>("t0", "db");
    sleep(Duration::from_secs(1)).await;
    assert!(servers.clusters.iter().all(|cluster| cluster.open_watches() == 3));

    servers.hub.set_network(Network::Up);
    sleep(Duration::from_secs(30)).await;
    assert_eq!(requests(&servers.clusters[0]), [""; 0]);
    assert_eq!(requests(&servers.clusters[1]), ["Get secrets t0", "Create secrets t0"]);
    assert_eq!(servers.hub.take_writes(), []);
}

#[tokio::test(start_paused = true)]
async fn no_removal_goes_ahead_while_the_hub_is_away() {
    let servers = Servers::new(2, 1);
    // A fake server counts its UIDs from 1, and two copies with one UID mean one cluster.
    put::<Secret>(&servers.clusters[1], json!({"metadata": {"namespace": "t0", "name": "other"}}));
    let (cluster, _term) = (&servers.clusters[1], servers.deliver().await);
    let label = |env: &str| {
        edit(&servers.hub, INVENTORY, "c1", |profile: &mut ClusterProfile| {
            profile.labels_mut().insert("env".into(), env.into());
        });
    };
    // With backoff, these last for about half a minute.
    (0..10).for_each(|_| cluster.fail_next(Verb::Delete, "secrets", Injected::Status(403)));
    label("test");
    run_until_idle().await;
    edit(&servers.hub, OPERATOR_NAMESPACE, "t0.db", |record: &mut DeliveryRecord| {
        record.spec.copies[1].unwanted_since = Some(Time(Timestamp::UNIX_EPOCH));
    });
    until("a try", || requests(cluster).contains(&"Delete secrets t0".to_owned())).await;

    servers.hub.set_network(Network::Down);
    label("prod");
    sleep(Duration::from_mins(2)).await;
    servers.hub.set_network(Network::Up);
    run_for_a_minute().await;
    assert!(cluster.take_writes().iter().all(|write| write.verb != Verb::Delete));
    assert!(servers.all_hold("t0", "one") && servers.all_say("Synced"));
}

#[tokio::test(start_paused = true)]
async fn a_dead_cluster_is_reported_within_a_minute_and_costs_no_more_for_more_namespaces() {
    let servers = Servers::new(1, 20).with_role_bindings();
    let (cluster, _term) = (&servers.clusters[0], servers.deliver().await);
    cluster.set_network(Network::Down);
    sleep(2 * GRACE).await;
    assert!(servers.all_say("ClustersNotCurrent"));
    assert_eq!(servers.status_writes(), 20);

    servers.forget_requests();
    servers.teams.iter().for_each(|team| servers.rotate(team, "two"));
    run_for_a_minute().await;
    let asked = cluster.take_requests();
    assert!(asked.len() <= 14 && asked.iter().all(|asked| asked.resource == REVIEWS), "{asked:?}");
    servers.assert_hub_was_told_of(20);

    cluster.set_network(Network::Up);
    servers.until_all_say("Synced").await;
    assert!(servers.teams.iter().all(|team| servers.all_hold(team, "two")));
}

#[tokio::test(start_paused = true)]
async fn short_outages_write_nothing_and_long_ones_stop_writing() {
    // For how many seconds the cluster is down each time, and the status writes for each owner.
    for (outage, expected) in [(6, 0), (30, 6)] {
        let servers = Servers::new(1, 4).with_role_bindings();
        let (cluster, _term) = (&servers.clusters[0], servers.deliver().await);
        for _ in 0..10 {
            cluster.set_network(Network::Down);
            sleep(Duration::from_secs(outage)).await;
            cluster.set_network(Network::Up);
            sleep(Duration::from_secs(20)).await;
        }
        // A change does not wait for the cluster to be steady.
        servers.rotate("t0", "two");
        sleep(Duration::from_secs(2)).await;
        assert!(servers.all_hold("t0", "two"));

        sleep(STEADY).await;
        assert!(servers.all_say("Synced"));
        // One more is for the change's revision.
        assert_eq!(servers.status_writes(), 4 * expected + 1, "down for {outage} s");
    }
}
