//! The whole pipeline with a model of a store that issues database users, under crashes and failures.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, pending, ready};
use k8s_openapi::api::core::v1::{Event, Namespace, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use lanyard_api::gateway::ReferenceGrant;
use lanyard_api::lanyard::{REFRESH, ROLLOUT_COMMAND, SyncedSecret, SyncedSecretStatus};
use lanyard_api::multicluster::ClusterProfile;
use lanyard_fakekube::{FakeKube, Injected, Network, Verb};
use lanyard_runtime::{Blocked, Kube, Problem, Reason};
use lanyard_stores::fake::FakeStore;
use lanyard_stores::{
    IssueError, IssueKind, IssueRequest, Issued, Issuer, IssuerId, LeaseState, Renewed,
    RevokeError, Rotated, Term as LeaseTerm, Value,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::connector::ClusterTerms;
use super::tests::Term;
use crate::engine::fixture::{
    self, INVENTORY, OPERATOR_NAMESPACE, TEAM, edit, password, put, run_for_a_minute, until,
};
use crate::engine::issued::{Access, Issuers};
use crate::engine::request::IssuedItem;
use crate::engine::sources::Sources;

/// So a successor is due after 200 s, and a rollout may hold a user for 250 s.
const TTL: Duration = Duration::from_secs(60);
const MAX_TTL: Duration = Duration::from_secs(300);

const LOGIN: IssuerId = IssuerId { holder: 1, role: 1 };
const MISTYPED: IssuerId = IssuerId { role: 2, ..LOGIN };

/// The store. A user's password and its receipt are both its number.
struct Database {
    /// The same moment by the wall clock and by the paused one.
    start: (Timestamp, Instant),
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    users: Vec<User>,
    is_down: bool,
    /// It makes a user, and never answers.
    hangs: bool,
    refuses_to_revoke: bool,
    is_path_unlisted: bool,
}

struct User {
    identity: IssuerId,
    ends_at: Timestamp,
    limit: Timestamp,
}

/// One way of logging in to it.
struct Login(Arc<Database>, IssuerId);

/// The source, which can be edited.
struct Source(Mutex<Arc<Login>>);

impl Database {
    fn now(&self) -> Timestamp {
        self.start.0 + self.start.1.elapsed()
    }

    fn works(&self, number: usize) -> bool {
        self.state.lock().users[number].ends_at > self.now()
    }

    fn issued(&self) -> usize {
        self.state.lock().users.len()
    }

    fn working(&self) -> Vec<usize> {
        (0..self.issued()).filter(|number| self.works(*number)).collect()
    }

    fn answers(&self) -> Result<(), Problem> {
        let down = Problem::new(Reason::SourceUnavailable, "the store is sealed");
        if self.state.lock().is_down { Err(down) } else { Ok(()) }
    }

    fn extend(&self, number: usize) -> LeaseTerm {
        let (mut state, now) = (self.state.lock(), self.now());
        let user = &mut state.users[number];
        user.ends_at = user.limit.min(now + TTL);
        let User { ends_at, limit, .. } = *user;
        LeaseTerm { starts_at: now, ends_at, limit: Some(limit), is_renewable: ends_at < limit }
    }

    fn revoke(&self, number: usize) -> Result<(), RevokeError> {
        let mut state = self.state.lock();
        if state.refuses_to_revoke {
            return Err(RevokeError::Failed(Problem::new(Reason::SourceDenied, "it owns a table")));
        }
        state.users[number].ends_at = Timestamp::MIN;
        Ok(())
    }
}

fn number_in(receipt: &Value) -> usize {
    str::from_utf8(receipt.expose()).unwrap().parse().unwrap()
}

impl Login {
    fn own(&self, receipt: &Value) -> usize {
        let number = number_in(receipt);
        assert_eq!(
            self.0.state.lock().users[number].identity.holder,
            self.1.holder,
            "a receipt went astray"
        );
        number
    }
}

impl Issuer for Login {
    fn identity(&self) -> IssuerId {
        self.1
    }

    fn issue<'a>(&'a self, _: &'a IssueRequest) -> BoxFuture<'a, Result<Issued, IssueError>> {
        let Self(database, identity) = self;
        let unknown = Problem::new(Reason::SourceDenied, "there is no such role");
        let login = if *identity == MISTYPED { Err(unknown) } else { database.answers() };
        if let Err(problem) = login {
            return ready(Err(IssueError::NothingIssued(problem))).boxed();
        }
        let (number, now) = (database.issued(), database.now());
        database.state.lock().users.push(User {
            identity: *identity,
            ends_at: now,
            limit: now + MAX_TTL,
        });
        let (term, receipt) = (database.extend(number), Value::from(number.to_string()));
        if database.state.lock().hangs {
            return pending().boxed();
        }
        let fields = [("password".to_owned(), receipt.clone())].into();
        ready(Ok(Issued { fields, warnings: Vec::new(), term, is_leased: true, receipt })).boxed()
    }

    fn renew<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<Option<Renewed>, Problem>> {
        let number = self.own(receipt);
        let renewed = || Renewed { term: self.0.extend(number), receipt: receipt.clone() };
        ready(self.0.answers().map(|()| self.0.works(number).then(renewed))).boxed()
    }

    fn check<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<LeaseState, Problem>> {
        let state =
            if self.0.works(self.own(receipt)) { LeaseState::Alive } else { LeaseState::Ended };
        ready(self.0.answers().map(|()| state)).boxed()
    }

    fn revoke<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<(), RevokeError>> {
        ready(self.0.revoke(self.own(receipt))).boxed()
    }

    fn read_rotated<'a>(&'a self, _: &'a IssueRequest) -> BoxFuture<'a, Result<Rotated, Problem>> {
        ready(Err(Problem::new(Reason::InvalidSpec, "the model has no static role"))).boxed()
    }
}

impl Issuers for Source {
    fn open(&self, _: &Sources, _: &IssuedItem) -> Result<Access, Blocked> {
        let login = self.0.lock().clone();
        if login.0.state.lock().is_path_unlisted {
            return Err(Problem::new(Reason::RefNotPermitted, "it is not in issuePaths").into());
        }
        Ok(Access {
            issuer: login,
            kind: IssueKind::New,
            interval: Duration::from_secs(30),
            _poller: None,
        })
    }

    fn revoke<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<(), RevokeError>> {
        let outcome = self.0.lock().0.revoke(number_in(receipt));
        ready(outcome).boxed()
    }

    fn now(&self) -> Timestamp {
        self.0.lock().0.now()
    }
}

/// A hub with the SyncedSecret `db`, two clusters and the store. All outlive the operator.
struct World {
    hub: FakeKube,
    east: FakeKube,
    west: FakeKube,
    database: Arc<Database>,
    source: Arc<Source>,
    store: FakeStore,
}

impl World {
    /// `spec` has more fields for the SyncedSecret.
    fn new(mut spec: serde_json::Value) -> Self {
        let start = (Timestamp::now(), Instant::now());
        let database = Arc::new(Database { start, state: Mutex::default() });
        let source = Arc::new(Source(Mutex::new(Arc::new(Login(database.clone(), LOGIN)))));
        let (hub, east, west, store) = Default::default();
        let world = Self { hub, east, west, database, source, store };
        // A fake server counts its UIDs from 1, and two copies with one UID mean one cluster.
        for number in 0..100 {
            put::<Namespace>(&world.west, json!({"metadata": {"name": format!("n{number}")}}));
        }
        for name in ["east", "west"] {
            let metadata = json!({"namespace": INVENTORY, "name": name, "labels": {"env": "prod"}});
            let profile =
                json!({"metadata": metadata, "spec": {"clusterManager": {"name": "test"}}});
            put::<ClusterProfile>(&world.hub, profile);
        }
        let from = json!([{"group": "lanyard.dev", "kind": "SyncedSecret", "namespace": TEAM}]);
        let to = json!([{"group": "multicluster.x-k8s.io", "kind": "ClusterProfile"}]);
        let metadata = json!({"namespace": INVENTORY, "name": TEAM});
        put::<ReferenceGrant>(
            &world.hub,
            json!({"metadata": metadata, "spec": {"from": from, "to": to}}),
        );

        let issue =
            json!({"sourceRef": {"name": "vault"}, "issue": {"path": "database/creds/app"}});
        let others = spec["from"].as_array().cloned().unwrap_or_default();
        spec["from"] = [vec![issue], others].concat().into();
        world.store.put("api", &[("key", "one")]);
        spec["clusters"] =
            json!({"namespace": INVENTORY, "selector": {"matchLabels": {"env": "prod"}}});
        put::<SyncedSecret>(
            &world.hub,
            json!({"metadata": {"namespace": TEAM, "name": "db"}, "spec": spec}),
        );
        world
    }

    async fn delivered(spec: serde_json::Value) -> (Self, Term) {
        let world = Self::new(spec);
        let term = world.start();
        world.until_ready("Synced").await;
        assert_eq!(world.held(), [Some(0); 3]);
        (world, term)
    }

    fn start(&self) -> Term {
        let clusters = [("east".to_owned(), &self.east), ("west".to_owned(), &self.west)];
        let issuers = self.source.clone() as Arc<dyn Issuers>;
        let operator = fixture::operator(&self.hub);
        Term::start_issuing(operator, clusters, (&self.store, Some(issuers)), |_| {
            ClusterTerms::default()
        })
    }

    fn set(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.database.state.lock());
    }

    fn edit(&self, change: impl FnOnce(&mut SyncedSecret)) {
        edit(&self.hub, TEAM, "db", change);
    }

    /// Also has the owner reconciled, as an edit of a real source does.
    fn refresh(&self, value: &str) {
        self.edit(|synced| _ = synced.annotations_mut().insert(REFRESH.into(), value.into()));
    }

    /// The users on the hub, on east and on west.
    fn held(&self) -> [Option<usize>; 3] {
        [&self.hub, &self.east, &self.west].map(|server| password(server, "db")?.parse().ok())
    }

    fn status(&self) -> SyncedSecretStatus {
        self.hub.get::<SyncedSecret>(TEAM, "db").unwrap().status.unwrap_or_default()
    }

    async fn until_ready(&self, reason: &str) {
        let has_reason =
            || self.status().conditions.iter().any(|it| it.reason.as_deref() == Some(reason));
        until(reason, has_reason).await;
    }

    /// Waits until so many `seconds` after the start.
    async fn run_until(&self, seconds: u64) {
        tokio::time::sleep_until(self.database.start.1 + Duration::from_secs(seconds)).await;
    }

    /// The same, and each Secret has to work in every second.
    async fn work_until(&self, seconds: u64) {
        while self.database.start.1.elapsed().as_secs() < seconds {
            let held = self.held();
            let all_work =
                held.iter().all(|user| user.is_some_and(|user| self.database.works(user)));
            assert!(all_work, "{held:?} after {:?}", self.database.start.1.elapsed());
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn records(&self) -> usize {
        let hub = Kube::from(self.hub.client());
        hub.list::<Secret>(Some(OPERATOR_NAMESPACE), "").await.unwrap().len()
    }

    async fn events(&self, reason: &str) -> usize {
        let events = Kube::from(self.hub.client()).list::<Event>(Some(TEAM), "").await.unwrap();
        events.iter().filter(|event| event.reason.as_deref() == Some(reason)).count()
    }
}

#[tokio::test(start_paused = true)]
async fn every_secret_works_through_rotations_and_crashes_and_a_renewal_writes_nothing() {
    let (world, mut term) = World::delivered(json!({})).await;
    let first = world.status().issued;
    let life = first[0].expires_at.as_ref().unwrap().0.duration_since(first[0].issued_at.0);
    assert_eq!((first.len(), life.as_secs()), (1, 300));
    world.work_until(10).await;
    world.hub.take_writes();
    for second in [90, 130, 190] {
        world.work_until(second).await;
        drop(term);
        term = world.start();
    }
    world.work_until(195).await;
    assert_eq!((world.hub.take_writes(), world.database.issued()), (vec![], 1));

    world.work_until(280).await;
    assert_eq!(
        (world.held(), world.database.working()),
        ([Some(1); 3], vec![1]),
        "the first has lapsed"
    );
    world.refresh("now");
    until("the refresh", || world.status().observed_refresh.is_some()).await;
    world.work_until(1050).await;
    assert_eq!(
        (world.held(), world.database.issued(), world.records().await),
        ([Some(5); 3], 6, 1)
    );
    drop(term);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_delivered_that_is_not_recorded() {
    // The attempt cannot be recorded, then the user cannot, and then the answer to its record is lost.
    let world = World::new(json!({}));
    world.hub.fail_next(Verb::Create, "secrets", Injected::Status(422));
    (0..4).for_each(|_| world.hub.fail_next(Verb::Update, "secrets", Injected::Status(422)));
    let _term = world.start();
    until("a user", || world.database.issued() == 1).await;
    until("its revocation", || world.database.working().is_empty()).await;
    assert_eq!(world.held(), [None; 3]);
    world.until_ready("Synced").await;
    assert_eq!((world.held(), world.database.working()), ([Some(1); 3], vec![1]));

    let world = World::new(json!({}));
    world.hub.fail_next(Verb::Update, "secrets", Injected::LostReply);
    let _term = world.start();
    world.until_ready("Synced").await;
    assert_eq!((world.held(), world.database.issued()), ([Some(0); 3], 1));
}

#[tokio::test(start_paused = true)]
async fn a_crash_loop_between_issuing_and_recording_makes_few_users() {
    let world = World::new(json!({}));
    world.set(|state| state.hangs = true);
    for second in 1..=120 {
        let _term = world.start();
        world.run_until(second).await;
    }
    assert!((3..=6).contains(&world.database.issued()), "{}", world.database.issued());
    world.set(|state| state.hangs = false);
    let _term = world.start();
    world.until_ready("Synced").await;
}

#[tokio::test(start_paused = true)]
async fn the_user_of_an_absent_cluster_is_renewed_to_its_limit() {
    let (world, term) = World::delivered(json!({})).await;
    world.west.set_network(Network::Down);
    world.work_until(220).await;
    drop(term);
    let _term = world.start();
    world.work_until(295).await;
    assert_eq!(world.held(), [Some(1), Some(1), Some(0)]);
}

#[tokio::test(start_paused = true)]
async fn a_stored_item_that_fails_holds_up_no_successor_or_else_the_end_is_reported() {
    let stored = json!({"sourceRef": {"name": "vault"}, "path": "api", "keys": {"key": "key"}});
    let (world, term) = World::delivered(json!({"from": [stored]})).await;
    world.store.remove("api");
    world.work_until(450).await;
    world.until_ready("ItemNotFound").await;
    world.store.put("api", &[("renamed", "two")]);
    world.work_until(650).await;
    world.until_ready("KeyNotFound").await;
    let key = || world.east.get::<Secret>(TEAM, "db").unwrap().data.unwrap()["key"].0.clone();
    assert_eq!((world.held(), key()), ([Some(3); 3], b"one".into()));
    assert_eq!(world.events("CredentialEnding").await, 0);

    // The next leader has never read the item.
    drop(term);
    let _term = world.start();
    world.work_until(895).await;
    assert_eq!(world.events("CredentialEnding").await, 1);
    world.until_ready("CredentialExpired").await;
    world.store.put("api", &[("key", "three")]);
    world.until_ready("Synced").await;
    world.work_until(1200).await;
    assert_eq!(key(), b"three");
}

#[tokio::test(start_paused = true)]
async fn a_new_cluster_gets_no_withdrawn_item_with_a_successor() {
    let stored = json!({"sourceRef": {"name": "vault"}, "path": "api"});
    let world = World::new(json!({"from": [stored]}));
    let label = |env: &str| {
        edit::<ClusterProfile>(&world.hub, INVENTORY, "west", |west| {
            west.labels_mut().insert("env".into(), env.into());
        });
    };
    label("test");
    let _term = world.start();
    world.until_ready("Synced").await;
    world.store.remove("api");
    world.until_ready("ItemNotFound").await;
    label("prod");
    world.run_until(290).await;
    assert_eq!(world.held(), [Some(1), Some(1), None]);
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_login_leaves_the_user_renewed_until_it_is_corrected() {
    let (world, _term) = World::delivered(json!({})).await;
    for (login, until, reason) in [(MISTYPED, 150, "SourceDenied"), (LOGIN, 400, "Synced")] {
        *world.source.0.lock() = Arc::new(Login(world.database.clone(), login));
        world.refresh(reason);
        world.until_ready(reason).await;
        world.work_until(until).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_that_awaits_removal_gets_no_successor_and_its_deadline_is_told() {
    let (world, _term) = World::delivered(json!({})).await;
    edit::<ClusterProfile>(&world.hub, INVENTORY, "west", |west| west.labels_mut().clear());
    world.work_until(295).await;
    assert_eq!((world.held(), world.status().issued.len()), ([Some(1), Some(1), Some(0)], 2));
    assert_eq!(world.events("CredentialEnding").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_user_that_ends_under_suspend_is_reported_with_the_way_out() {
    let (world, _term) = World::delivered(json!({})).await;
    world.edit(|synced| synced.spec.suspend = Some(true));
    world.work_until(295).await;
    world.until_ready("CredentialExpired").await;
    let conditions = format!("{:?}", world.status().conditions);
    assert!(conditions.contains("set it to false"), "{conditions}");
    assert_eq!((world.events("CredentialEnding").await, world.database.issued()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn suspending_renews_and_issues_nothing() {
    let (world, term) = World::delivered(json!({})).await;
    world.edit(|synced| synced.spec.suspend = Some(true));
    world.work_until(100).await;
    drop(term);
    let _term = world.start();
    world.work_until(295).await;
    assert_eq!((world.database.issued(), world.status().issued.len()), (1, 1));
    world.edit(|synced| synced.spec.suspend = None);
    world.work_until(400).await;
}

#[tokio::test(start_paused = true)]
async fn a_wave_waits_for_approval_only_while_its_user_lasts_and_no_undo_goes_back_to_it() {
    let wave = json!({"selector": {"matchLabels": {"env": "prod"}}, "approval": true});
    let (world, _term) = World::delivered(json!({"rollout": {"waves": [wave]}})).await;
    world.work_until(210).await;
    world.until_ready("AwaitingApproval").await;
    world.edit(|synced| {
        _ = synced.annotations_mut().insert(ROLLOUT_COMMAND.into(), "undo/2/x".into())
    });
    world.work_until(245).await;
    let status = world.status();
    assert_eq!((world.held(), status.issued.len()), ([Some(0); 3], 2));
    assert!(status.revisions.last_command.unwrap().refusal.unwrap().contains("has changed"));

    world.work_until(320).await;
    assert_eq!((world.held(), world.events("RolloutPromoted").await), ([Some(1); 3], 1));
}

#[tokio::test(start_paused = true)]
async fn an_outage_shows_the_real_deadline_and_an_ended_user_is_replaced() {
    let (world, _term) = World::delivered(json!({})).await;
    world.set(|state| state.is_down = true);
    world.until_ready("SourceUnavailable").await;
    let end = world.database.state.lock().users[0].ends_at;
    assert_eq!(
        world.status().issued[0].expires_at.as_ref().unwrap().0.as_second(),
        end.as_second()
    );
    world.set(|state| state.is_down = false);
    world.until_ready("Synced").await;
    assert_eq!(world.database.issued(), 1);

    world.set(|state| state.is_down = true);
    world.until_ready("CredentialExpired").await;
    world.set(|state| state.is_down = false);
    world.until_ready("Synced").await;
    assert_eq!(world.held(), [Some(1); 3]);

    // Somebody revokes it by hand.
    world.database.revoke(1).unwrap();
    until("a third user", || world.held() == [Some(2); 3]).await;
}

#[tokio::test(start_paused = true)]
async fn an_edited_source_gets_no_old_receipt_and_an_unlisted_path_is_not_renewed() {
    let (world, _term) = World::delivered(json!({})).await;
    *world.source.0.lock() =
        Arc::new(Login(world.database.clone(), IssuerId { holder: 2, ..LOGIN }));
    world.refresh("edited");
    world.work_until(90).await;
    assert_eq!((world.held(), world.database.working()), ([Some(1); 3], vec![1]));

    world.set(|state| state.is_path_unlisted = true);
    world.until_ready("RefNotPermitted").await;
    world.run_until(400).await;
    assert_eq!((world.database.working(), world.database.issued()), (vec![], 2));
}

#[tokio::test(start_paused = true)]
async fn a_changed_request_is_issued_anew_and_the_old_record_goes_with_its_user() {
    let (world, _term) = World::delivered(json!({})).await;
    world.edit(|synced| {
        synced.spec.from[0].issue.as_mut().unwrap().path = "database/creds/other".into()
    });
    world.work_until(30).await;
    assert_eq!(
        (world.held(), world.database.working(), world.records().await),
        ([Some(1); 3], vec![0, 1], 2)
    );
    world.work_until(90).await;
    assert_eq!((world.database.working(), world.records().await), (vec![1], 1));
}

#[tokio::test(start_paused = true)]
async fn deleting_revokes_unless_the_secrets_are_to_stay() {
    let cases = [
        ("Delete", false, false),
        ("Delete", true, false),
        ("Retain", true, false),
        ("Delete", false, true),
    ];
    for (policy, is_operator_down, orphans) in cases {
        let (world, term) = World::delivered(json!({"target": {"deletionPolicy": policy}})).await;
        // Two users work: the second, and the first, which lapses.
        world.work_until(205).await;
        let term = (!is_operator_down).then_some(term);
        world.edit(|synced| synced.finalizers_mut().extend(orphans.then(|| "orphan".to_owned())));
        world.hub.remove::<SyncedSecret>(TEAM, "db");
        let _term = term.unwrap_or_else(|| world.start());
        world.run_until(215).await;
        let expected = if policy == "Retain" || orphans { vec![0, 1] } else { vec![] };
        let case = (policy, is_operator_down, orphans);
        assert_eq!((world.database.working(), world.records().await), (expected, 0), "{case:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_revocation_that_fails_is_reported_and_retried_and_needs_no_source() {
    let (world, term) = World::delivered(json!({})).await;
    world.set(|state| (state.refuses_to_revoke, state.is_path_unlisted) = (true, true));
    world.hub.remove::<SyncedSecret>(TEAM, "db");
    world.run_until(20).await;
    assert_eq!((world.events("RevocationFailed").await, world.records().await), (1, 1));
    drop(term);
    world.set(|state| state.refuses_to_revoke = false);
    let _term = world.start();
    world.run_until(25).await;
    assert!(world.database.working().is_empty());
    run_for_a_minute().await;
    assert_eq!(world.records().await, 0);
}
