//! `secretRef` and `generate` against an in-memory API server, on a paused clock.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::jiff::SignedDuration;
use kube::ResourceExt;
use kube::core::ApiResource;
use lanyard_api::gateway::{ALLOW, ALLOW_WRITE, ReferenceGrant};
use lanyard_api::lanyard::SyncedSecret;
use lanyard_authority::Grants;
use lanyard_authority::admission::MINTING_TYPES;
use lanyard_fakekube::{FakeKube, Injected, Verb};
use lanyard_runtime::lease::Fence;
use lanyard_runtime::{Action, Blocked, Key, Problem, Queue, Reason, Task};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::stored::{RECORD, Record};
use super::watches::WATCH_LIMIT;
use super::{LocalReads, LocalSources, Survey};
use crate::engine::budget::{Budgets, Cost, Standing};
use crate::engine::fixture::{
    OPERATOR_NAMESPACE, TEAM, edit, operator, password, put, run_for_a_minute, run_until_idle,
};
use crate::engine::request::SecretRequest;
use crate::engine::sources::{Freshness, Item};
use crate::engine::writer::GENERATED_TYPE;
use crate::kinds::synced::synced_request;
use crate::settings::BudgetLimits;

const STORED: &str = "lanyard-generated-db";

/// One term of an operator.
struct Rig {
    sources: LocalSources,
    budgets: Budgets,
    woken: Arc<Mutex<BTreeSet<String>>>,
    _running: (Task, Fence),
}

impl Rig {
    async fn start(hub: &FakeKube) -> Self {
        Self::with_budgets(hub, Budgets::default()).await
    }

    async fn with_budgets(hub: &FakeKube, budgets: Budgets) -> Self {
        async fn note(woken: Arc<Mutex<BTreeSet<String>>>, owner: Key) -> Action {
            woken.lock().insert(owner.name);
            Action::AwaitChange
        }
        let (operator, fence) = operator(hub);
        let (queue, woken) = (Queue::<Key>::default(), Arc::new(Mutex::new(BTreeSet::new())));
        let task = queue.serve(operator.metrics.reconciles("test"), woken.clone(), note);
        let grants = Arc::new(Grants::start(&operator));
        let resource = ApiResource::erase::<SyncedSecret>(&());
        let sources = LocalSources::new(&operator, &grants, &budgets, &resource, &queue);
        run_until_idle().await;
        Self { sources, budgets, woken, _running: (task, fence) }
    }

    /// Reads once the watches have caught up, and again if that has started one.
    async fn surveyed(&self, request: &SecretRequest, survey: Survey) -> LocalReads {
        run_until_idle().await;
        let reads = self.sources.read(request, Standing::New, || survey.clone()).await;
        if !reads.items.values().any(|item| matches!(item, Err(Blocked::Waiting))) {
            return reads;
        }
        run_until_idle().await;
        self.sources.read(request, Standing::New, || survey).await
    }

    async fn read(&self, request: &SecretRequest) -> LocalReads {
        self.surveyed(request, Survey::NoneFound).await
    }

    /// Reads for an owner whose values have been delivered.
    async fn read_delivered(&self, request: &SecretRequest) -> LocalReads {
        self.surveyed(request, Survey::Found("east".into())).await
    }

    async fn take_woken(&self) -> Vec<String> {
        run_until_idle().await;
        Vec::from_iter(std::mem::take(&mut *self.woken.lock()))
    }
}

fn request(name: &str, spec: Value) -> SecretRequest {
    let metadata = json!({"namespace": TEAM, "name": name, "uid": "first"});
    synced_request(&serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap())
}

fn referring(name: &str, namespace: &str, secret: &str) -> SecretRequest {
    request(name, json!({"from": [{"secretRef": {"namespace": namespace, "name": secret}}]}))
}

fn generating(mut generate: Value) -> SecretRequest {
    generate["key"] = "password".into();
    request("db", json!({"from": [{"generate": generate}]}))
}

fn put_secret(hub: &FakeKube, namespace: &str, name: &str, type_: &str, password: &str) -> Secret {
    let data = json!({"password": ByteString(password.into())});
    put(
        hub,
        json!({"metadata": {"namespace": namespace, "name": name}, "type": type_, "data": data}),
    )
}

/// Lets the team read the Secret `name` of `shared`, or with `None` refer to all of them.
fn grant(hub: &FakeKube, name: Option<&str>) {
    let spec = json!({
        "from": [{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": TEAM}],
        "to": [{"group": "", "kind": "Secret", "name": name}],
    });
    put::<ReferenceGrant>(
        hub,
        json!({"metadata": {"namespace": "shared", "name": TEAM}, "spec": spec}),
    );
}

fn item(reads: &LocalReads) -> Arc<Item> {
    reads.items[&0].clone().unwrap()
}

fn value(reads: &LocalReads) -> String {
    String::from_utf8(item(reads).content.data["password"].expose().to_vec()).unwrap()
}

fn problem(reads: &LocalReads) -> Problem {
    match &reads.items[&0] {
        Err(Blocked::By(problem)) => problem.clone(),
        other => panic!("there is no problem: {other:?}"),
    }
}

/// The verbs of the requests for Secrets since the last call.
fn asked(hub: &FakeKube) -> Vec<Verb> {
    let requests = hub.take_requests().into_iter();
    requests.filter(|asked| asked.resource == "secrets").map(|asked| asked.verb).collect()
}

#[tokio::test(start_paused = true)]
async fn one_watch_serves_every_reader_and_ends_with_the_last() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let (one, two) = (referring("one", TEAM, "tls"), referring("two", TEAM, "tls"));
    let idle = hub.open_watches();
    assert_eq!(problem(&rig.read(&one).await).reason, Reason::ItemNotFound);

    let stored = put_secret(&hub, TEAM, "tls", "Opaque", "first");
    let first = item(&rig.read(&one).await);
    assert_eq!(first.version(), stored.resource_version());
    let charged = rig.budgets.used(TEAM);
    assert!(Arc::ptr_eq(&first, &item(&rig.read(&two).await)));
    assert_eq!(rig.budgets.used(TEAM), charged);

    rig.take_woken().await;
    put_secret(&hub, TEAM, "unrelated", "Opaque", "other");
    run_for_a_minute().await;
    assert!(rig.take_woken().await.is_empty());
    put_secret(&hub, TEAM, "tls", "Opaque", "second");
    assert_eq!(rig.take_woken().await, ["one", "two"]);
    assert_eq!(value(&rig.read(&two).await), "second");
    assert_eq!(asked(&hub), [Verb::List, Verb::Watch]);

    rig.sources.forget(&one.owner().key);
    run_until_idle().await;
    assert_eq!(hub.open_watches(), idle + 1);
    let from_a_store = json!({"from": [{"sourceRef": {"name": "vault"}, "path": "db"}]});
    assert!(rig.read(&request("two", from_a_store)).await.items.is_empty());
    run_until_idle().await;
    assert_eq!((hub.open_watches(), rig.budgets.used(TEAM)), (idle, Cost::NOTHING));
    assert!(asked(&hub).is_empty());
}

#[tokio::test(start_paused = true)]
async fn another_namespace_is_read_only_while_a_grant_names_the_secret() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let (request, idle) = (referring("db", "shared", "tls"), hub.open_watches());
    let refusal = problem(&rig.read(&request).await);
    assert_eq!(refusal.reason, Reason::RefNotPermitted);
    put_secret(&hub, "shared", "tls", "Opaque", "theirs");
    for name in [None, Some("other")] {
        grant(&hub, name);
        assert_eq!(problem(&rig.read(&request).await), refusal);
    }
    assert!(asked(&hub).is_empty());

    grant(&hub, Some("tls"));
    let read = Arc::downgrade(&item(&rig.read(&request).await));
    assert_eq!(rig.budgets.used("shared"), Cost::NOTHING);
    edit(&hub, "shared", TEAM, |grant: &mut ReferenceGrant| {
        grant.annotations_mut().insert(ALLOW.to_owned(), ALLOW_WRITE.to_owned());
    });
    assert_eq!(problem(&rig.read(&request).await), refusal);
    hub.remove::<ReferenceGrant>("shared", TEAM);
    assert_eq!(problem(&rig.read(&request).await), refusal);
    run_until_idle().await;
    assert!(read.upgrade().is_none());
    assert_eq!((hub.open_watches(), rig.budgets.used(TEAM)), (idle, Cost::NOTHING));
}

#[tokio::test(start_paused = true)]
async fn only_new_data_gives_a_new_version() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    put_secret(&hub, TEAM, "tls", "Opaque", "first");
    for (request, name) in [(referring("db", TEAM, "tls"), "tls"), (generating(json!({})), STORED)]
    {
        let first = item(&rig.read(&request).await);
        edit(&hub, TEAM, name, |secret: &mut Secret| {
            secret.labels_mut().insert("backup".to_owned(), "daily".to_owned());
        });
        assert!(Arc::ptr_eq(&first, &item(&rig.read(&request).await)), "{name}");
        edit(&hub, TEAM, name, |secret: &mut Secret| {
            secret.data = Some([("password".to_owned(), ByteString("second".into()))].into());
        });
        assert_ne!(item(&rig.read(&request).await).version(), first.version(), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn credentials_for_clusters_are_refused() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let refusal = problem(&rig.read(&referring("db", OPERATOR_NAMESPACE, "east")).await);
    assert!(refusal.cause().contains("never reads namespace"), "{refusal}");
    assert!(asked(&hub).is_empty());
    for type_ in MINTING_TYPES {
        put_secret(&hub, TEAM, "token", type_, "token");
        let refusal = problem(&rig.read(&referring("db", TEAM, "token")).await);
        assert!(refusal.reason == Reason::RefNotPermitted && refusal.cause().contains(type_));
    }
}

#[tokio::test(start_paused = true)]
async fn both_members_of_a_cycle_report_it_and_recover() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    put_secret(&hub, TEAM, "two", "Opaque", "value");
    let direct = problem(&rig.read(&referring("two", TEAM, "two")).await);
    assert!(direct.to_string().contains("target.local: false"), "{direct}");

    let one = referring("one", TEAM, "two");
    assert_eq!(value(&rig.read(&one).await), "value");
    rig.take_woken().await;
    assert!(problem(&rig.read(&referring("two", TEAM, "one")).await).cause().contains("cycle"));
    assert!(rig.take_woken().await.contains(&"one".to_owned()));
    assert!(problem(&rig.read(&one).await).cause().contains("cycle"));

    let mut only_copies = referring("two", TEAM, "one");
    only_copies.on_hub = false;
    assert_eq!(problem(&rig.read(&only_copies).await).reason, Reason::ItemNotFound);
    assert_eq!(rig.take_woken().await, ["one"]);
    assert_eq!(value(&rig.read(&one).await), "value");
}

#[tokio::test(start_paused = true)]
async fn a_refresh_waits_for_a_watch_that_is_behind_and_asks_once() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    put_secret(&hub, TEAM, "tls", "Opaque", "first");
    let mut request = referring("db", TEAM, "tls");
    assert_eq!(value(&rig.read(&request).await), "first");

    hub.pause_watches();
    put_secret(&hub, TEAM, "tls", "Opaque", "second");
    (request.refresh, request.past.owes_refresh) = (Some("now".into()), true);
    assert_eq!(rig.read(&request).await.freshness, Freshness::Awaited);
    hub.resume_watches();
    let reads = rig.read(&request).await;
    assert_eq!((value(&reads), reads.freshness), ("second".to_owned(), Freshness::Fresh));
    hub.take_requests();
    assert_eq!(rig.read(&request).await.freshness, Freshness::Fresh);
    assert!(asked(&hub).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_namespace_is_bounded_in_watches_and_in_memory() {
    let hub = FakeKube::default();
    let limits = BudgetLimits { namespace_mebibytes: 1, ..BudgetLimits::default() };
    let rig = Rig::with_budgets(&hub, Budgets::new(limits, &Default::default())).await;
    put_secret(&hub, TEAM, "large", "Opaque", &"x".repeat(1 << 20));
    let reads = rig.read(&referring("db", TEAM, "large")).await;
    assert_eq!(problem(&reads).reason, Reason::BudgetExceeded);
    assert!(matches!(reads.action, Action::RequeueAfter(_)));
    assert_eq!(rig.budgets.used(TEAM), Cost::NOTHING);

    let rig = Rig::start(&FakeKube::default()).await;
    for index in 0..WATCH_LIMIT {
        let request = referring(&format!("owner-{index}"), TEAM, &format!("secret-{index}"));
        rig.sources.read(&request, Standing::New, || Survey::Pending).await;
    }
    let one_more = rig.read(&referring("db", TEAM, "one-more")).await;
    assert_eq!(problem(&one_more).reason, Reason::LimitExceeded);
    let shared = rig.read(&referring("db", TEAM, "secret-0")).await;
    assert_eq!(problem(&shared).reason, Reason::ItemNotFound);
}

#[tokio::test(start_paused = true)]
async fn a_value_is_stored_first_and_survives_a_lost_reply_edits_a_restart_and_a_restore() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let request = generating(json!({"length": 12}));
    let waiting = rig.surveyed(&request, Survey::Pending).await;
    assert!(matches!(waiting.items[&0], Err(Blocked::Waiting)) && hub.take_writes().is_empty());
    hub.fail_next(Verb::Create, "secrets", Injected::LostReply);
    assert_eq!(problem(&rig.read(&request).await).reason, Reason::ApiError);
    let made = password(&hub, STORED).unwrap();
    let first = rig.read(&request).await;
    assert_eq!((value(&first), made.len()), (made.clone(), 12));
    let mut backup = hub.get::<Secret>(TEAM, STORED).unwrap();
    assert!(backup.owner_references().is_empty() && backup.labels().is_empty());

    hub.take_requests();
    assert!(Arc::ptr_eq(&item(&first), &item(&rig.read_delivered(&request).await)));
    assert!(asked(&hub).is_empty());
    let other = self::request("db", json!({"from": [{"generate": {"key": "other"}}]}));
    assert_eq!(item(&rig.read_delivered(&other).await).content.data["other"].size(), 32);
    assert_eq!(value(&rig.read_delivered(&generating(json!({"length": 64}))).await), made);

    drop(rig);
    hub.take_writes();
    assert_eq!(value(&Rig::start(&hub).await.read_delivered(&request).await), made);
    assert!(hub.take_writes().is_empty());

    hub.remove::<Secret>(TEAM, STORED);
    backup.metadata.uid = None;
    hub.put(&backup);
    let mut restored = request;
    (restored.object.uid, restored.regenerate) = (Some("second".into()), Some("stale".into()));
    let reads = Rig::start(&hub).await.read_delivered(&restored).await;
    assert_eq!((value(&reads), reads.generated), (made, first.generated));
}

#[tokio::test(start_paused = true)]
async fn lost_values_are_replaced_only_with_the_annotation_that_the_report_names() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let mut request = generating(json!({}));
    let first = rig.read(&request).await;
    for _ in 0..2 {
        hub.remove::<Secret>(TEAM, STORED);
        let lost = problem(&rig.read_delivered(&request).await);
        assert_eq!(lost.reason, Reason::GeneratedValueLost);
        request.regenerate = Some("from Git".into());
        assert_eq!(problem(&rig.read_delivered(&request).await), lost);
        assert_eq!(password(&hub, STORED), None);

        let message = lost.to_string();
        let (_, named) = message.trim_end_matches('`').rsplit_once("regenerate=").unwrap();
        request.regenerate = Some(named.to_owned());
        let reads = rig.read_delivered(&request).await;
        assert_ne!(value(&reads), value(&first));
        assert_eq!(value(&rig.read_delivered(&request).await), value(&reads));
        assert!(reads.generated.unwrap().replaces_others);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_behind_does_not_make_a_value_lost() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let request = generating(json!({}));
    rig.surveyed(&request, Survey::Pending).await;
    hub.pause_watches();
    put_secret(&hub, TEAM, STORED, GENERATED_TYPE, "by hand");
    let reads = rig.read_delivered(&request).await;
    assert_eq!(value(&reads), "by hand");
    assert!(reads.generated.unwrap().replaces_others);
}

#[tokio::test(start_paused = true)]
async fn a_secret_of_another_type_is_neither_read_nor_written() {
    let hub = FakeKube::default();
    put_secret(&hub, TEAM, STORED, "Opaque", "theirs");
    let reads = Rig::start(&hub).await.read(&generating(json!({}))).await;
    assert_eq!(problem(&reads).reason, Reason::SecretConflict);
    assert!(hub.take_writes().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_edit_by_hand_and_a_rotation_each_give_a_new_version() {
    let hub = FakeKube::default();
    let rig = Rig::start(&hub).await;
    let request = generating(json!({"rotateEvery": "30m"}));
    let first = rig.read(&request).await;
    let minutes = |count| Action::RequeueAfter(Duration::from_mins(count));
    assert!((minutes(29)..=minutes(30)).contains(&first.action), "{:?}", first.action);

    rig.take_woken().await;
    edit(&hub, TEAM, STORED, |secret: &mut Secret| {
        secret.data = Some([("password".to_owned(), ByteString("mine".into()))].into());
    });
    assert_eq!(rig.take_woken().await, ["db"]);
    let edited = rig.read_delivered(&request).await;
    assert_eq!(value(&edited), "mine");
    assert_ne!(item(&edited).version(), item(&first).version());

    edit(&hub, TEAM, STORED, |secret: &mut Secret| {
        let mut record: Record = serde_json::from_str(&secret.annotations()[RECORD]).unwrap();
        record.keys.get_mut("password").unwrap().time.0 -= SignedDuration::from_mins(30);
        secret.annotations_mut().insert(RECORD.to_owned(), json!(record).to_string());
    });
    hub.fail_next(Verb::Update, "secrets", Injected::Status(409));
    let rotated = rig.read_delivered(&request).await;
    assert_eq!((value(&rotated).len(), password(&hub, STORED)), (32, Some(value(&rotated))));
    assert!(item(&rotated).version().unwrap().starts_with("2-"));
    assert_eq!(rotated.generated, first.generated);
}
