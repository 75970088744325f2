//! The writer, and the restarts that follow its writes, under races and failures.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::{ByteString, DeepMerge};
use kube::ResourceExt;
use lanyard_fakekube::{FakeKube, Injected, Network, Verb};
use lanyard_runtime::lease::Fence;
use lanyard_runtime::names::LAST_APPLIED;
use lanyard_runtime::{Blocked, Key, Operator, Problem, Reason, Retry, Task};
use serde_json::json;

use super::{
    DesiredSecret, History, InstanceId, OWNER, ObservedSecret, Placement, RESTART_PENDING,
    Replaces, Restarts, SecretWriter, Snapshot, Takeover, WriteOptions, meta,
};
use crate::data::tests::data;
use crate::engine::fixture::{
    self, RESTART_ALL, TEAM, edit, password, put, run_for_a_minute, run_until_idle, until,
};
use crate::engine::restart;

/// One process's writer. It keeps the Secret `db`.
struct Term {
    operator: Operator,
    fence: Fence,
    writer: SecretWriter,
}

impl Term {
    async fn start(server: &FakeKube) -> Self {
        let (operator, fence) = fixture::operator(server);
        let watch = operator.watch(operator.scope.watch.clone());
        let writer = SecretWriter::start(InstanceId::of(&operator), watch, Restarts::Enabled);
        run_until_idle().await;
        Self { operator, fence, writer }
    }

    /// A server on which the Secret holds the password `one`.
    async fn with_secret() -> (FakeKube, Self) {
        let server = FakeKube::default();
        let term = Self::start(&server).await;
        term.apply_with("one", History::New).await.unwrap();
        run_until_idle().await;
        assert_eq!(writes(&server), ["Create secrets"]);
        (server, term)
    }

    async fn apply(&self, password: &str) -> Result<(), Blocked> {
        self.apply_with(password, History::Written).await
    }

    async fn apply_with(&self, password: &str, history: History) -> Result<(), Blocked> {
        let desired = DesiredSecret::new(meta(), data(&[("password", password)])).unwrap();
        Ok(self
            .writer
            .apply(&meta().key(), &desired, Placement::Hub(&[]), options(history))
            .await?)
    }

    fn start_restarts(&self) -> Task {
        restart::start(&self.operator, RESTART_ALL, &self.writer, None).unwrap()
    }
}

impl Snapshot {
    /// For tests that have no server.
    pub fn with_uid(uid: &str) -> Self {
        let (owner, instance) = (meta().owner, InstanceId::new("hub", "lanyard"));
        let metadata = json!({"uid": uid, "annotations": {OWNER: instance.mark(&owner)}});
        let secret: Secret = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        ObservedSecret::of(&secret).unwrap().snapshot_for(&owner)
    }
}

fn options(history: History) -> WriteOptions<'static> {
    WriteOptions {
        history,
        rival: None,
        is_released: &|_| false,
        revision: None,
        replaces: Replaces::Any,
        takeover: Takeover::NotAsked,
    }
}

fn writes(server: &FakeKube) -> Vec<String> {
    let writes = server.take_writes().into_iter().filter(|write| write.resource != "events");
    writes.map(|write| format!("{:?} {}", write.verb, write.resource)).collect()
}

fn problem(result: Result<(), Blocked>) -> Problem {
    match result {
        Err(Blocked::By(problem)) => problem,
        other => panic!("expected a problem, and got {other:?}"),
    }
}

fn restart_mark(server: &FakeKube) -> Option<String> {
    server.get::<Secret>(TEAM, "db").unwrap().annotations().get(RESTART_PENDING).cloned()
}

fn tamper(server: &FakeKube) {
    let data = [("password".to_owned(), ByteString("edited".into()))].into();
    edit(server, TEAM, "db", |secret: &mut Secret| secret.data = Some(data));
}

fn add_deployment(server: &FakeKube) {
    let pod = json!({"containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "db"}}]}]});
    let spec = json!({"selector": {}, "template": {"spec": pod}});
    put::<Deployment>(
        server,
        json!({"metadata": {"namespace": TEAM, "name": "app"}, "spec": spec}),
    );
}

#[tokio::test(start_paused = true)]
async fn a_current_secret_costs_no_request_even_before_the_watch_shows_the_write() {
    let (server, term) = Term::with_secret().await;
    server.pause_watches();
    term.apply("two").await.unwrap();
    server.set_network(Network::Silent);
    assert_eq!(term.apply("two").await, Ok(()));
    assert_eq!(writes(&server), ["Update secrets"]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_somebody_else_created_first_is_left_alone() {
    let server = FakeKube::default();
    let term = Term::start(&server).await;
    let theirs: Secret = put(&server, json!({"metadata": {"namespace": TEAM, "name": "db"}}));
    let problem = problem(term.apply_with("one", History::New).await);
    assert_eq!((problem.reason, problem.retry), (Reason::SecretConflict, Retry::Backoff));
    assert_eq!(server.get(TEAM, "db"), Some(theirs));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_meets_a_conflict_is_tried_three_times() {
    let (server, term) = Term::with_secret().await;
    let conflicts = |count| {
        (0..count).for_each(|_| server.fail_next(Verb::Update, "secrets", Injected::Status(409)))
    };
    conflicts(2);
    assert_eq!(term.apply("two").await, Ok(()));
    conflicts(3);
    assert_eq!(problem(term.apply("three").await).retry, Retry::Backoff);
    assert_eq!(password(&server, "db").as_deref(), Some("two"));
}

#[tokio::test(start_paused = true)]
async fn new_data_needs_no_read_unless_somebody_has_added_to_the_secret() {
    let additions = [
        json!({}),
        json!({"labels": {"theirs": "1"}}),
        json!({"annotations": {"theirs": "1"}}),
        json!({"annotations": {LAST_APPLIED: "{}"}}),
        json!({"finalizers": ["example.com/theirs"]}),
        json!({"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}]}),
    ];
    for addition in additions {
        let (server, term) = Term::with_secret().await;
        edit(&server, TEAM, "db", |secret: &mut Secret| {
            secret.metadata.merge_from(serde_json::from_value(addition.clone()).unwrap());
        });
        run_until_idle().await;
        let before = server.get::<Secret>(TEAM, "db").unwrap().metadata;
        server.take_requests();
        term.apply("two").await.unwrap();
        let verbs = Vec::from_iter(server.take_requests().into_iter().map(|asked| asked.verb));
        let reads = if addition == json!({}) { vec![] } else { vec![Verb::Get] };
        assert_eq!(verbs, [reads, vec![Verb::Update]].concat(), "{addition}");

        let mut after = server.get::<Secret>(TEAM, "db").unwrap();
        assert!(after.annotations_mut().remove(RESTART_PENDING).is_some(), "{addition}");
        after.metadata.resource_version = before.resource_version.clone();
        assert_eq!(after.metadata, before);
        assert_eq!(password(&server, "db").as_deref(), Some("two"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_secret_that_the_cache_still_shows_is_made_again() {
    let (server, term) = Term::with_secret().await;
    server.pause_watches();
    server.remove::<Secret>(TEAM, "db");
    term.apply("two").await.unwrap();
    assert_eq!(writes(&server), ["Create secrets"]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_cache_costs_nobody_else_their_edit() {
    let (server, term) = Term::with_secret().await;
    server.pause_watches();
    edit(&server, TEAM, "db", |secret: &mut Secret| {
        secret.labels_mut().insert("theirs".into(), "1".into());
    });
    term.apply("two").await.unwrap();
    assert_eq!(password(&server, "db").as_deref(), Some("two"));
    assert_eq!(server.get::<Secret>(TEAM, "db").unwrap().labels()["theirs"], "1");
}

#[tokio::test(start_paused = true)]
async fn a_stale_cache_does_not_let_a_former_owner_write_or_delete() {
    let (server, term) = Term::with_secret().await;
    server.pause_watches();
    edit(&server, TEAM, "db", |secret: &mut Secret| {
        secret.annotations_mut().insert(OWNER.into(), "hub/lanyard/SyncedSecret/team-a/new".into());
    });
    let (key, owner) = (meta().key(), meta().owner);
    assert!(term.writer.get(&key).unwrap().is_some_and(|cached| cached.owner == owner));

    assert_eq!(problem(term.apply("two").await).reason, Reason::SecretConflict);
    assert_eq!(term.writer.remove(&key, &owner, |_| true).await, Ok(false));
    assert_eq!(server.take_writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_is_lost_is_not_repeated_and_restarts_once() {
    let (server, term) = Term::with_secret().await;
    add_deployment(&server);
    let _restarts = term.start_restarts();
    server.fail_next(Verb::Update, "secrets", Injected::LostReply);
    assert_eq!(problem(term.apply("two").await).retry, Retry::Backoff);
    run_until_idle().await;
    assert_eq!(term.apply("two").await, Ok(()));
    run_for_a_minute().await;
    assert_eq!(writes(&server), ["Update secrets", "Patch deployments", "Update secrets"]);
    assert_eq!((password(&server, "db").as_deref(), restart_mark(&server)), (Some("two"), None));
}

#[tokio::test(start_paused = true)]
async fn undoing_an_edit_or_a_deletion_restarts_nothing() {
    let (server, term) = Term::with_secret().await;
    for damage in [tamper, |server: &FakeKube| server.remove::<Secret>(TEAM, "db")] {
        damage(&server);
        run_until_idle().await;
        term.apply("one").await.unwrap();
        assert_eq!(
            (password(&server, "db").as_deref(), restart_mark(&server)),
            (Some("one"), None)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_equals_the_next_value_does_not_hide_the_change() {
    let (server, term) = Term::with_secret().await;
    tamper(&server);
    run_until_idle().await;
    term.apply("edited").await.unwrap();
    assert!(restart_mark(&server).is_some());
}

#[tokio::test(start_paused = true)]
async fn deleting_a_secret_does_not_lose_its_pending_restart() {
    let (server, term) = Term::with_secret().await;
    term.apply("two").await.unwrap();
    let mark = restart_mark(&server).unwrap();
    server.remove::<Secret>(TEAM, "db");
    run_until_idle().await;
    term.apply("two").await.unwrap();
    assert_eq!(restart_mark(&server), Some(mark));
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_the_write_does_not_lose_the_restart() {
    let (server, term) = Term::with_secret().await;
    add_deployment(&server);
    term.apply("two").await.unwrap();
    drop(term);

    let term = Term::start(&server).await;
    let key = Key::new(TEAM, "db");
    assert_eq!(term.writer.check_restarted(&key), Err(Blocked::Waiting));
    let _restarts = term.start_restarts();
    until("the restart", || term.writer.check_restarted(&key).is_ok()).await;
    assert_eq!(writes(&server), ["Update secrets", "Patch deployments", "Update secrets"]);
}

#[tokio::test(start_paused = true)]
async fn a_crash_after_the_restart_does_not_repeat_it() {
    let (server, term) = Term::with_secret().await;
    add_deployment(&server);
    term.apply("two").await.unwrap();
    server.fail_next(Verb::Update, "secrets", Injected::Status(500));
    let restarts = term.start_restarts();
    let key = Key::new(TEAM, "db");
    until("the failure", || term.writer.check_restarted(&key) != Err(Blocked::Waiting)).await;
    assert_eq!(problem(term.writer.check_restarted(&key)).reason, Reason::RestartFailed);
    drop((restarts, term));
    assert_eq!(writes(&server), ["Update secrets", "Patch deployments"]);

    let term = Term::start(&server).await;
    let _restarts = term.start_restarts();
    until("the mark to go", || restart_mark(&server).is_none()).await;
    assert_eq!(writes(&server), ["Update secrets"]);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_cannot_be_listed_is_waited_for_and_not_taken_for_empty() {
    let (server, term) = Term::with_secret().await;
    drop(term);
    server.set_network(Network::Down);
    let term = Term::start(&server).await;
    assert_eq!(term.apply("one").await, Err(Blocked::Waiting));
    server.set_network(Network::Up);
    until("the cache to fill", || term.writer.get(&meta().key()).is_ok()).await;
    assert_eq!(term.apply("one").await, Ok(()));
    assert_eq!(server.take_writes(), []);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_or_deleted_once_the_lease_is_lost() {
    let (server, term) = Term::with_secret().await;
    term.fence.shut();
    assert_eq!(problem(term.apply("two").await).reason, Reason::ApiError);
    assert!(term.writer.remove(&meta().key(), &meta().owner, |_| true).await.is_err());
    assert_eq!(server.take_writes(), []);
}

#[tokio::test(start_paused = true)]
async fn a_large_write_waits_only_for_a_large_one_of_its_own_namespace() {
    let server = FakeKube::default();
    let (term, large) = (Term::start(&server).await, "x".repeat(100_000));
    server.hang(TEAM);
    let write = async |namespace: &str, name: &str, password: &str| {
        let mut meta = meta();
        (meta.owner.key, meta.name) = (Key::new(namespace, name), name.to_owned());
        let desired = DesiredSecret::new(meta, data(&[("password", password)])).unwrap();
        let (key, options) = (desired.meta.key(), options(History::New));
        let started = tokio::time::Instant::now();
        let result = term.writer.apply(&key, &desired, Placement::Hub(&[]), options).await;
        (result.is_ok(), started.elapsed())
    };
    let (first, second, small, other) = tokio::join!(
        biased;
        write(TEAM, "first", &large),
        write(TEAM, "second", &large),
        write(TEAM, "small", "one"),
        write("team-b", "other", &large),
    );
    let (is_written, deadline) = first;
    assert!(!is_written && !deadline.is_zero());
    assert_eq!([second, small], [(false, deadline * 2), (false, deadline)]);
    assert_eq!(other, (true, std::time::Duration::ZERO));
}
