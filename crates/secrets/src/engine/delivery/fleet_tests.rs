//! The whole pipeline, for copies in several namespaces and for values that differ by cluster.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::ResourceExt;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{
    DeliveryRecord, REVISION, ROLLOUT_COMMAND, RecordedNamespaces, SyncedSecret, SyncedSecretStatus,
};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_authority::peers::PEER;
use lanyard_fakekube::{FakeKube, Network};
use lanyard_stores::Metadata;
use lanyard_stores::fake::FakeStore;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::connector::ClusterTerms;
use super::tests::Term;
use crate::engine::fixture::{
    self, INVENTORY, OPERATOR_NAMESPACE, TEAM, edit, put, run_for_a_minute, until,
};
use crate::flags::PLATFORM_NAMESPACES;

const UNWANTED_SINCE: &str = "lanyard.dev/unwanted-since";

/// The namespace of Lanyard's account on each cluster.
const ACCOUNT_NAMESPACE: &str = "account";

/// Every namespace in which [`holders`] looks for a copy.
const NAMESPACES: [&str; 10] = [
    ACCOUNT_NAMESPACE,
    "blog",
    "closing",
    INVENTORY,
    "kube-system",
    "new",
    "peer",
    "shop",
    OPERATOR_NAMESPACE,
    TEAM,
];

/// A hub with the SyncedSecret `db`, and two clusters. Each of the three has the namespace `shop`,
/// which [`selector`] matches, and `blog`, which it does not.
#[derive(Default)]
struct Servers {
    hub: FakeKube,
    staging: FakeKube,
    prod: FakeKube,
    store: FakeStore,
    /// Whether the SyncedSecret's namespace is a platform namespace.
    is_platform: bool,
}

impl Servers {
    /// `fields` replace those of a spec that sends the item `db` to both clusters.
    fn new(fields: Value) -> Self {
        let servers = Self { is_platform: true, ..Self::default() };
        servers.rotate("one");
        for server in servers.all() {
            label(server, "shop", "true");
            label(server, "blog", "false");
        }
        for name in ["staging", "prod"] {
            let metadata = json!({"namespace": INVENTORY, "name": name, "labels": {"env": name}});
            let spec = json!({"clusterManager": {"name": "test"}});
            put::<ClusterProfile>(&servers.hub, json!({"metadata": metadata, "spec": spec}));
        }
        servers.grant_clusters(TEAM);
        let mut spec = json!({
            "from": [{"sourceRef": {"name": "store"}, "path": "db"}],
            "clusters": {"namespace": INVENTORY},
        });
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let metadata = json!({"namespace": TEAM, "name": "db"});
        put::<SyncedSecret>(&servers.hub, json!({"metadata": metadata, "spec": spec}));
        servers
    }

    fn all(&self) -> [&FakeKube; 3] {
        [&self.hub, &self.staging, &self.prod]
    }

    fn clusters(&self) -> [&FakeKube; 2] {
        [&self.staging, &self.prod]
    }

    fn start(&self) -> Term {
        let (mut operator, fence) = fixture::operator(&self.hub);
        if self.is_platform {
            let scope = Arc::make_mut(&mut operator.scope);
            scope.settings.insert(PLATFORM_NAMESPACES.flag.name, TEAM.to_owned());
        }
        let clusters = [("staging".to_owned(), &self.staging), ("prod".to_owned(), &self.prod)];
        Term::start_with((operator, fence), clusters, &self.store, |_| ClusterTerms {
            all_namespaces: true,
            adoption: false,
            account_namespace: Some(ACCOUNT_NAMESPACE),
        })
    }

    /// Starts the operator, lets it finish, and forgets the writes that this took.
    async fn deliver(&self) -> Term {
        let term = self.start();
        self.settle_as("Synced").await;
        self.all().iter().for_each(|server| _ = server.take_writes());
        term
    }

    async fn settle_as(&self, reason: &str) {
        run_for_a_minute().await;
        let ready = self.status().conditions.remove(0);
        assert_eq!(ready.reason.as_deref(), Some(reason), "{ready:?}");
        assert_eq!(ready.observed_generation, self.synced().metadata.generation);
    }

    fn grant(&self, place: &str, from: &str, to: Value) {
        let metadata = json!({"namespace": place, "name": from});
        let from = json!({"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": from});
        let spec = json!({"from": [from], "to": [to]});
        put::<ReferenceGrant>(&self.hub, json!({"metadata": metadata, "spec": spec}));
    }

    fn grant_clusters(&self, team: &str) {
        let profiles = json!({"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"});
        self.grant(INVENTORY, team, profiles);
    }

    fn grant_secrets_of(&self, namespace: &str) {
        self.grant(namespace, TEAM, json!({"group": "", "kind": "Secret"}));
    }

    /// Changes the item `db`, and each cluster's own.
    fn rotate(&self, password: &str) {
        for path in ["db", "staging", "prod"] {
            self.store.put(path, &[("password", password)]);
        }
    }

    fn drop_versions(&self) {
        let mut items = self.store.snapshot();
        items.values_mut().for_each(|item| item.metadata = Metadata::default());
        self.store.restore(&items);
    }

    fn choose(&self, namespaces: Value) {
        edit(&self.hub, TEAM, "db", |synced: &mut SyncedSecret| {
            synced.spec.namespaces = serde_json::from_value(namespaces).unwrap();
        });
    }

    fn command(&self, command: &str) {
        edit(&self.hub, TEAM, "db", |synced: &mut SyncedSecret| {
            synced.annotations_mut().insert(ROLLOUT_COMMAND.into(), command.into());
        });
    }

    fn synced(&self) -> SyncedSecret {
        self.hub.get(TEAM, "db").unwrap()
    }

    fn status(&self) -> SyncedSecretStatus {
        self.synced().status.unwrap()
    }

    fn record(&self) -> Option<DeliveryRecord> {
        self.hub.get(OPERATOR_NAMESPACE, "team-a.db")
    }

    fn recorded_namespaces(&self) -> Vec<Option<RecordedNamespaces>> {
        let copies = self.record().unwrap().spec.copies.into_iter();
        copies.map(|copy| copy.namespaces.map(|namespaces| *namespaces)).collect()
    }

    /// Each as `namespace on cluster`.
    fn pending_removals(&self) -> Vec<String> {
        let pending = self.status().pending_removal.into_iter();
        pending
            .map(|one| format!("{} on {}", one.namespace.unwrap(), one.cluster.unwrap()))
            .collect()
    }
}

fn selector() -> Value {
    json!({"matchLabels": {"registry": "true"}})
}

fn mistyped_selector() -> Value {
    json!({"matchLabels": {"regisrty": "true"}})
}

fn path_by_cluster() -> Value {
    json!([{"sourceRef": {"name": "store"}, "path": "{{ cluster.labels.env }}"}])
}

fn wave(env: &str, approval: bool) -> Value {
    json!({"selector": {"matchLabels": {"env": env}}, "approval": approval})
}

/// Creates or replaces a namespace, with this value for the label of [`selector`].
fn label(server: &FakeKube, name: &str, value: &str) {
    put::<Namespace>(server, json!({"metadata": {"name": name, "labels": {"registry": value}}}));
}

fn password(server: &FakeKube, namespace: &str) -> Option<String> {
    let mut data = server.get::<Secret>(namespace, "db")?.data?;
    String::from_utf8(data.remove("password")?.0).ok()
}

/// Each copy as `namespace=password`.
fn holders(server: &FakeKube) -> Vec<String> {
    let held = |name: &str| Some(format!("{name}={}", password(server, name)?));
    NAMESPACES.into_iter().filter_map(held).collect()
}

fn annotation(server: &FakeKube, namespace: &str, key: &str) -> Option<String> {
    server.get::<Secret>(namespace, "db").unwrap().annotations().get(key).cloned()
}

/// Delays follow the wall clock, which is not paused, so the copy's mark is backdated.
fn let_delay_pass(server: &FakeKube, namespace: &str) {
    edit(server, namespace, "db", |copy: &mut Secret| {
        *copy.annotations_mut().get_mut(UNWANTED_SINCE).unwrap() = "2000-01-01T00:00:00Z".into();
    });
}

/// The writes of Secrets since the last call, sorted, such as `Create shop/db`.
fn secret_writes(server: &FakeKube) -> Vec<String> {
    let writes = server.take_writes().into_iter().filter(|write| write.resource == "secrets");
    let mut writes =
        Vec::from_iter(writes.map(|write| format!("{:?} {}", write.verb, write.object)));
    writes.sort();
    writes
}

#[tokio::test(start_paused = true)]
async fn a_selector_follows_each_clusters_namespaces_and_removes_a_copy_only_after_its_delay() {
    let servers = Servers::new(json!({"namespaces": {"selector": selector()}}));
    let (hub, prod) = (&servers.hub, &servers.prod);
    for server in servers.all() {
        for name in ["kube-system", INVENTORY, OPERATOR_NAMESPACE] {
            label(server, name, "true");
        }
        let peer = json!({"name": "peer", "labels": {"registry": "true", PEER: "other"}});
        let closing = json!({
            "name": "closing",
            "labels": {"registry": "true"},
            "deletionTimestamp": "2000-01-01T00:00:00Z",
            "finalizers": ["example.com/wait"],
        });
        for metadata in [peer, closing] {
            put::<Namespace>(server, json!({"metadata": metadata}));
        }
    }
    label(prod, ACCOUNT_NAMESPACE, "true");
    let _term = servers.deliver().await;
    assert_eq!(holders(hub), ["shop=one", "team-a=one"]);
    assert_eq!(servers.clusters().map(holders), [["shop=one"], ["shop=one"]]);
    let clusters = servers.status().clusters.unwrap();
    assert_eq!((clusters.selected, clusters.current, clusters.copies), (2, 2, Some(3)));

    let (created, record) = (Instant::now(), servers.record().unwrap());
    label(prod, "new", "true");
    until("the new namespace's copy", || password(prod, "new").is_some()).await;
    assert!(created.elapsed() < Duration::from_secs(2), "{:?}", created.elapsed());
    servers.settle_as("Synced").await;
    assert_eq!(servers.all().map(secret_writes), [vec![], vec![], vec!["Create new/db"]]);

    label(prod, "new", "false");
    servers.settle_as("Synced").await;
    servers.rotate("two");
    servers.settle_as("Synced").await;
    assert_eq!(holders(prod), ["new=one", "shop=two"]);
    assert_eq!(servers.pending_removals(), ["new on prod"]);

    label(prod, "new", "true");
    servers.settle_as("Synced").await;
    assert_eq!(holders(prod), ["new=two", "shop=two"]);
    assert_eq!(annotation(prod, "new", UNWANTED_SINCE), None);
    assert_eq!(servers.pending_removals(), [""; 0]);
    assert!(secret_writes(prod).iter().all(|write| write.starts_with("Update")));

    label(prod, "new", "false");
    servers.settle_as("Synced").await;
    let_delay_pass(prod, "new");
    servers.settle_as("Synced").await;
    assert_eq!(holders(prod), ["shop=two"]);
    assert_eq!(servers.pending_removals(), [""; 0]);
    assert_eq!(
        servers.record().unwrap().metadata,
        record.metadata,
        "it names no matched namespace"
    );
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_selector_removes_nothing_and_correcting_it_writes_nothing() {
    let target = json!({"removalDelay": "0s"});
    let servers = Servers::new(json!({"namespaces": {"selector": selector()}, "target": target}));
    let term = servers.deliver().await;
    servers.choose(json!({"selector": mistyped_selector()}));
    servers.settle_as("NoNamespaceSelected").await;
    drop(term);
    let _term = servers.start();
    servers.settle_as("NoNamespaceSelected").await;
    assert_eq!(servers.status().clusters.unwrap().stranded, Some(3));

    servers.choose(json!({"selector": selector()}));
    servers.settle_as("Synced").await;
    assert_eq!(servers.status().clusters.unwrap().stranded, None);
    assert_eq!(servers.all().map(secret_writes), [[""; 0]; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_change_passes_no_wave_while_no_namespace_gets_it() {
    let rollout = json!({"waves": [wave("staging", false), wave("prod", true)]});
    let servers = Servers::new(json!({"namespaces": {"selector": selector()}, "rollout": rollout}));
    let _term = servers.deliver().await;
    servers.choose(json!({"selector": mistyped_selector()}));
    servers.settle_as("NoNamespaceSelected").await;
    servers.rotate("two");
    run_for_a_minute().await;

    servers.choose(json!({"selector": selector()}));
    servers.settle_as("AwaitingApproval").await;
    label(&servers.prod, "new", "true");
    run_for_a_minute().await;
    assert_eq!(holders(&servers.staging), ["shop=two"]);
    assert_eq!(holders(&servers.prod), ["new=one", "shop=one"]);
    assert_eq!(holders(&servers.hub), ["shop=one", "team-a=one"]);

    servers.command("approve-2/2/a");
    servers.settle_as("Synced").await;
    assert_eq!(holders(&servers.prod), ["new=two", "shop=two"]);
    assert_eq!(holders(&servers.hub), ["shop=two", "team-a=two"]);
}

#[tokio::test(start_paused = true)]
async fn a_withdrawn_grant_strands_its_namespace_and_the_others_go_on() {
    let servers = Servers::new(json!({"namespaces": {"names": ["blog", "shop"]}}));
    let servers = Servers { is_platform: false, ..servers };
    for namespace in ["blog", "shop"] {
        servers.grant_secrets_of(namespace);
        servers.grant_clusters(namespace);
    }
    let _term = servers.deliver().await;
    servers.hub.remove::<ReferenceGrant>("shop", TEAM);
    servers.settle_as("RefNotPermitted").await;
    servers.rotate("two");
    servers.settle_as("RefNotPermitted").await;
    assert_eq!(holders(&servers.hub), ["blog=two", "shop=one", "team-a=two"]);
    assert_eq!(servers.clusters().map(holders), [["blog=two", "shop=one"]; 2]);
    assert_eq!(servers.status().clusters.unwrap().stranded, Some(3));
    assert!(servers.all().map(secret_writes).concat().iter().all(|write| !write.contains("shop")));

    servers.grant_secrets_of("shop");
    servers.settle_as("Synced").await;
    assert_eq!(servers.clusters().map(holders), [["blog=two", "shop=two"]; 2]);

    // A selector would reach namespaces that have granted nothing.
    servers.all().iter().for_each(|server| _ = server.take_writes());
    servers.choose(json!({"selector": {}}));
    servers.rotate("three");
    servers.settle_as("RefNotPermitted").await;
    assert_eq!(servers.all().map(secret_writes), [[""; 0]; 3]);
}

#[tokio::test(start_paused = true)]
async fn the_own_namespace_is_not_touched_as_others_come_and_go_and_the_record_shrinks_again() {
    let servers = Servers::new(json!({"target": {"local": false}}));
    let _term = servers.deliver().await;
    servers.choose(json!({"names": [TEAM, "blog"], "selector": selector()}));
    servers.settle_as("Synced").await;
    assert_eq!(servers.clusters().map(secret_writes), [["Create blog/db", "Create shop/db"]; 2]);
    let wide = Some(RecordedNamespaces { names: [TEAM.into(), "blog".into()].into(), any: true });
    assert_eq!(servers.recorded_namespaces(), [wide.clone(), wide.clone()]);

    servers.choose(Value::Null);
    servers.settle_as("Synced").await;
    assert_eq!(servers.pending_removals().len(), 4);
    assert_eq!(servers.recorded_namespaces(), [wide.clone(), wide]);
    for cluster in servers.clusters() {
        let_delay_pass(cluster, "blog");
        let_delay_pass(cluster, "shop");
    }
    servers.settle_as("Synced").await;
    assert_eq!(servers.recorded_namespaces(), [None, None]);
    let expected = ["Delete blog/db", "Delete shop/db", "Update blog/db", "Update shop/db"];
    assert_eq!(servers.clusters().map(secret_writes), [expected; 2]);

    servers.rotate("two");
    servers.settle_as("Synced").await;
    assert_eq!(servers.clusters().map(holders), [["team-a=two"]; 2]);
    servers.prod.remove::<Secret>(TEAM, "db");
    until("the repair", || holders(&servers.prod) == ["team-a=two"]).await;
}

#[tokio::test(start_paused = true)]
async fn deleting_the_owner_removes_every_copy_whether_or_not_an_operator_sees_it() {
    for is_seen in [true, false] {
        let servers =
            Servers::new(json!({"namespaces": {"names": ["blog"], "selector": selector()}}));
        label(&servers.prod, "new", "true");
        let term = servers.deliver().await;
        label(&servers.prod, "new", "false");
        servers.settle_as("Synced").await;
        assert_eq!(holders(&servers.prod), ["blog=one", "new=one", "shop=one"]);

        let running = is_seen.then_some(term);
        servers.hub.remove::<SyncedSecret>(TEAM, "db");
        let _term = running.unwrap_or_else(|| servers.start());
        until("the record to go", || servers.record().is_none()).await;
        label(&servers.staging, "new", "true");
        run_for_a_minute().await;
        assert_eq!(servers.clusters().map(holders), [[""; 0]; 2]);
        // That one is the garbage collector's.
        assert_eq!(holders(&servers.hub), ["team-a=one"]);
        assert_eq!(servers.clusters().map(FakeKube::open_watches), [0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_namespace_is_served_or_cleared_while_the_hub_cannot_be_read() {
    let servers = Servers::new(json!({"namespaces": {"selector": selector()}}));
    label(&servers.prod, "blog", "true");
    let (prod, _term) = (&servers.prod, servers.deliver().await);
    label(prod, "blog", "false");
    servers.settle_as("Synced").await;
    assert_eq!(secret_writes(prod), ["Update blog/db"]);

    servers.hub.set_network(Network::Down);
    sleep(Duration::from_secs(45)).await;
    label(prod, "new", "true");
    prod.remove::<Secret>("shop", "db");
    let_delay_pass(prod, "blog");
    sleep(Duration::from_secs(5)).await;
    assert_eq!(prod.take_writes(), []);

    servers.hub.set_network(Network::Up);
    until("the held work", || holders(prod) == ["new=one", "shop=one"]).await;
    servers.settle_as("Synced").await;
    assert_eq!(servers.staging.take_writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_restart_writes_nothing_and_counts_a_revision_only_if_the_data_has_changed() {
    let (elsewhere, waves) = (json!({"local": false}), json!({"waves": [wave("staging", false)]}));
    let specs = [
        json!({}),
        json!({"target": elsewhere}),
        json!({"target": elsewhere, "rollout": waves}),
        json!({"target": elsewhere, "namespaces": {"names": [TEAM], "selector": selector()}}),
        json!({"from": path_by_cluster()}),
        json!({"from": path_by_cluster(), "rollout": waves}),
    ];
    for (spec, has_versions) in specs.iter().flat_map(|spec| [(spec, true), (spec, false)]) {
        let servers = Servers::new(spec.clone());
        let rotate = |password: &str| {
            servers.rotate(password);
            if !has_versions {
                servers.drop_versions();
            }
        };
        for (revision, value) in [(1, "one"), (2, "two")] {
            let case = format!("{spec}, versions: {has_versions}, revision {revision}");
            rotate(value);
            drop(servers.deliver().await);
            let _term = servers.start();
            run_for_a_minute().await;
            assert_eq!(servers.all().map(FakeKube::take_writes).concat(), [], "{case}");
            assert_eq!(servers.status().revisions.revision, Some(revision), "{case}");
            assert_eq!(password(&servers.prod, TEAM).as_deref(), Some(value), "{case}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_clusters_own_value_is_written_there_alone_and_a_missing_label_fails_alone() {
    let servers = Servers::new(json!({"from": path_by_cluster()}));
    let _term = servers.deliver().await;
    servers.store.put("staging", &[("password", "two")]);
    servers.settle_as("Synced").await;
    assert_eq!(servers.all().map(holders), [vec![], vec!["team-a=two"], vec!["team-a=one"]]);
    let revisions = servers.clusters().map(|cluster| annotation(cluster, TEAM, REVISION).unwrap());
    assert_eq!(revisions, ["2", "1"]);

    edit(&servers.hub, INVENTORY, "prod", |profile: &mut ClusterProfile| {
        profile.labels_mut().clear()
    });
    servers.store.put("staging", &[("password", "three")]);
    servers.settle_as("ClustersNotCurrent").await;
    let failing = servers.status().clusters.unwrap().failing;
    let failing = Vec::from_iter(failing.iter().map(|one| (&*one.name, &*one.reason)));
    assert_eq!(failing, [("prod", "ClusterLabelMissing")]);
    assert_eq!(holders(&servers.staging), ["team-a=three"]);
    assert_eq!(servers.prod.take_writes(), []);
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_cannot_read_a_folders_old_item_is_refused_and_drops_no_key() {
    let from = json!([{"sourceRef": {"name": "store"}, "folder": "app"}]);
    let servers = Servers::new(json!({"from": from, "target": {"allowEmpty": true}}));
    servers.store.put("app/api", &[("token", "a")]);
    servers.store.put("app/old", &[("token", "b")]);
    let _term = servers.deliver().await;
    servers.store.remove("app/old");
    servers.settle_as("Synced").await;

    servers.command("undo/2/a");
    servers.settle_as("Synced").await;
    let refusal = servers.status().revisions.last_command.unwrap().refusal.unwrap();
    assert!(refusal.starts_with("revision 1 cannot be read again"), "{refusal}");
    let data = servers.prod.get::<Secret>(TEAM, "db").unwrap().data.unwrap();
    assert_eq!(Vec::from_iter(data.into_keys()), ["api_token"]);
}

#[tokio::test(start_paused = true)]
async fn a_change_costs_its_owner_no_more_reconciles_for_more_namespaces() {
    for count in [3, 40] {
        let servers = Servers::new(json!({"namespaces": {"selector": selector()}}));
        let names = Vec::from_iter((0..count).map(|number| format!("n{number}")));
        for server in servers.all() {
            names.iter().for_each(|name| label(server, name, "true"));
        }
        let term = servers.deliver().await;
        let reconciles = || term.metrics.reconciles("first").count();
        let before = reconciles();
        servers.rotate("two");
        servers.settle_as("Synced").await;
        for server in servers.all() {
            assert!(names.iter().all(|name| password(server, name).as_deref() == Some("two")));
        }
        let taken = reconciles() - before;
        assert!(taken <= 4, "{taken} reconciles for {count} namespaces");
    }
}
