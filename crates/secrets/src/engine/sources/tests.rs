//! Pollers and subscriptions against the fake store, on a paused clock. A sleep here takes no time:
//! it lets everything run that is due before its end.

mod credentials;
mod extract;
mod folders;
mod load;
mod memory;
mod refreshes;
mod versions;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Action, Blocked, Key, Problem, Queue, Reason, Retry, Task};
use lanyard_stores::fake::{Call, FakeStore};
use lanyard_stores::{ItemRef, StoreError};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::registry::{PollerKey, PollerRegistry};
use super::schedule::UNANSWERED_LIMIT;
use super::{
    Freshness, Item, Keys, PollTarget, Poller, PollerFactory, RefreshToken, Subscriptions, Wanted,
};
use crate::engine::budget::Standing;
use crate::settings::{BudgetLimits, EngineSettings};

const SECOND: Duration = Duration::from_secs(1);
/// Longer than the gap between two polls, and shorter than the first retry.
const MOMENT: Duration = Duration::from_millis(200);
const INTERVAL: Duration = Duration::from_secs(600);
const DEADLINE: Duration = Duration::from_secs(10);
const NO_REFRESH: RefreshToken<'static> = RefreshToken { value: None, is_owed: false };

/// What a subscriber sees of an item.
#[derive(Debug, PartialEq)]
enum Seen {
    Waiting,
    Value(String),
    Failed(Reason),
}

impl Seen {
    fn of(result: Result<Arc<Item>, Blocked>) -> Self {
        match result {
            Ok(item) => {
                Self::Value(str::from_utf8(item.content.data["k"].expose()).unwrap().into())
            }
            Err(Blocked::Waiting) => Self::Waiting,
            Err(Blocked::By(problem)) => Self::Failed(problem.reason),
        }
    }
}

fn value(text: &str) -> Seen {
    Seen::Value(text.to_owned())
}

/// A store with the item `db`, its poller, and a controller that only records its requeues.
struct Fixture {
    store: FakeStore,
    factory: PollerFactory,
    poller: Arc<Poller>,
    health_changes: Arc<AtomicUsize>,
    subscriptions: Subscriptions,
    requeued: Arc<Mutex<Vec<String>>>,
    _tasks: [Task; 2],
}

impl Fixture {
    fn new() -> Self {
        Self::with(BudgetLimits::default(), |store, _| target(store, "team"))
    }

    fn with(
        budgets: BudgetLimits,
        target: impl FnOnce(&FakeStore, &PollerFactory) -> PollTarget,
    ) -> Self {
        let (store, metrics, queue) = (FakeStore::default(), Metrics::default(), Queue::default());
        store.put("db", &[("k", "1")]);
        let health_changes = Arc::new(AtomicUsize::new(0));
        let changes = health_changes.clone();
        let factory =
            PollerFactory::new(&EngineSettings { budgets, ..Default::default() }, &metrics);
        let poller = factory.start(target(&store, &factory), move || {
            changes.fetch_add(1, Ordering::SeqCst);
        });
        let requeued = Arc::new(Mutex::new(Vec::new()));
        let controller =
            queue.serve(metrics.reconciles("test"), requeued.clone(), |requeued, key| async move {
                requeued.lock().push(key.name);
                Action::AwaitChange
            });
        let subscriptions = Subscriptions::new(&queue);
        let _tasks = [controller, factory.budgets.start()];
        Self { store, factory, poller, health_changes, subscriptions, requeued, _tasks }
    }

    /// The same, once `app` has read `db`.
    async fn synced() -> Self {
        let fixture = Self::new();
        assert_eq!(fixture.read("app", "db"), Seen::Waiting);
        sleep(MOMENT).await;
        assert_eq!(fixture.read("app", "db"), value("1"));
        assert_eq!(fixture.take_requeued(), ["app"]);
        fixture
    }

    /// The reads of one reconcile.
    fn reconcile(
        &self,
        object: &str,
        wanted: Vec<Wanted>,
        refresh: RefreshToken<'_>,
    ) -> (Vec<Result<Arc<Item>, Blocked>>, Freshness) {
        let mut reading = self.subscriptions.begin(&key(object), refresh, Standing::New);
        let results = wanted.into_iter().map(|wanted| reading.read(wanted)).collect();
        (results, reading.finish())
    }

    fn read_all(&self, object: &str, paths: &[&str], refresh: Option<&str>) -> Vec<Seen> {
        let wanted = paths.iter().map(|path| whole(&self.poller, path)).collect();
        let refresh = RefreshToken { value: refresh, is_owed: false };
        let (results, _) = self.reconcile(object, wanted, refresh);
        results.into_iter().map(Seen::of).collect()
    }

    fn ask(&self, object: &str, wanted: Wanted) -> Result<Arc<Item>, Blocked> {
        self.reconcile(object, vec![wanted], NO_REFRESH).0.remove(0)
    }

    fn problem(&self, object: &str, path: &str) -> Problem {
        match self.ask(object, whole(&self.poller, path)) {
            Err(Blocked::By(problem)) => problem,
            other => panic!("{other:?}"),
        }
    }

    /// Stores `count` items, each of which has a subscriber in `namespace`.
    fn fill(&self, namespace: &str, count: usize) -> Vec<String> {
        let paths = Vec::from_iter((0..count).map(|index| format!("{namespace}/{index:04}")));
        for path in &paths {
            self.put(path, "old");
            self.read(path, path);
        }
        paths
    }

    fn total_reads(&self, paths: &[String]) -> usize {
        paths.iter().map(|path| self.reads(path)).sum()
    }

    fn read(&self, object: &str, path: &str) -> Seen {
        self.read_all(object, &[path], None).remove(0)
    }

    fn put(&self, path: &str, text: &str) {
        self.store.put(path, &[("k", text)]);
    }

    fn reads(&self, path: &str) -> usize {
        self.store.calls(&Call::get(path)).len()
    }

    fn take_requeued(&self) -> Vec<String> {
        let mut objects = std::mem::take(&mut *self.requeued.lock());
        objects.sort();
        objects
    }

    fn health(&self) -> Result<(), Reason> {
        self.poller.health().unwrap().map_err(|problem| problem.reason)
    }

    /// Makes a read of `path` end as one does that gets no answer.
    fn hang(&self, path: &str) {
        self.store.delay(Call::get(path), DEADLINE);
        self.store.fail(Call::get(path), outage());
    }

    /// The times between one such call and the next.
    fn gaps(&self, call: &Call) -> Vec<Duration> {
        self.store.calls(call).windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

/// For `NAME` or `NAMESPACE/NAME`.
fn key(object: &str) -> Key {
    let (namespace, name) = object.split_once('/').unwrap_or(("team", object));
    Key::new(namespace, name)
}

fn with_budgets(budgets: BudgetLimits) -> Fixture {
    Fixture::with(budgets, |store, _| target(store, "team"))
}

fn target(store: &FakeStore, namespace: &str) -> PollTarget {
    let namespace = namespace.into();
    PollTarget { store: store.connect(), interval: INTERVAL, namespace, credentials: None }
}

fn whole(poller: &Arc<Poller>, path: &str) -> Wanted {
    Wanted { poller: poller.clone(), item: ItemRef::latest(path), keys: Keys::All }
}

fn outage() -> StoreError {
    StoreError::outage(Problem::new(Reason::SourceUnavailable, "no answer"))
}

fn denial() -> StoreError {
    Problem::new(Reason::SourceDenied, "denied").into()
}

/// Jitter takes up to a tenth off a wait, and the clock rounds up to a millisecond.
fn about(wait: Duration) -> RangeInclusive<Duration> {
    wait.mul_f64(0.9)..=wait + Duration::from_millis(1)
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("item-{index}")).collect()
}

#[tokio::test(start_paused = true)]
async fn subscribers_of_one_item_share_each_read_and_are_requeued_only_by_a_change() {
    let fixture = Fixture::synced().await;
    assert_eq!(fixture.read("second", "db"), value("1"));
    fixture.put("other", "x");
    fixture.read("bystander", "other");
    sleep(INTERVAL).await;
    assert_eq!((fixture.reads("db"), fixture.take_requeued()), (2, vec!["bystander".into()]));

    fixture.put("db", "2");
    sleep(INTERVAL).await;
    assert_eq!(fixture.take_requeued(), ["app", "second"]);
    assert_eq!((fixture.read("second", "db"), fixture.reads("db")), (value("2"), 3));
}

#[tokio::test(start_paused = true)]
async fn a_pinned_version_is_another_item_than_the_latest() {
    let fixture = Fixture::synced().await;
    let read_pinned = || {
        let pinned = ItemRef::at("db", 7.into());
        Seen::of(fixture.ask("pinned", Wanted { item: pinned, ..whole(&fixture.poller, "db") }))
    };
    assert_eq!(read_pinned(), Seen::Waiting);
    sleep(MOMENT).await;
    assert_eq!(read_pinned(), Seen::Failed(Reason::ItemNotFound));
}

#[tokio::test(start_paused = true)]
async fn items_are_read_once_an_interval_and_a_new_one_does_not_hurry_the_others() {
    let fixture = Fixture::synced().await;
    fixture.put("late", "x");
    fixture.read("late", "late");
    sleep(MOMENT).await;
    assert_eq!(fixture.read("late", "late"), value("x"));
    sleep(INTERVAL * 5).await;
    let gaps = fixture.gaps(&Call::get("db"));
    assert_eq!(gaps.len(), 5);
    assert!(gaps.iter().all(|gap| about(INTERVAL).contains(gap)), "{gaps:?}");
    assert!(fixture.store.calls(&Call::Check).is_empty(), "a good read shows the store's health");
}

#[tokio::test(start_paused = true)]
async fn a_stream_of_new_subscriptions_cannot_make_the_poller_spin() {
    let fixture = Fixture::new();
    for path in numbered(100) {
        fixture.put(&path, "x");
        fixture.read(&path, &path);
        sleep(Duration::from_millis(10)).await;
    }
    sleep(MOMENT).await;
    assert!(numbered(100).iter().all(|path| fixture.reads(path) == 1));
    let gaps = fixture.gaps(&Call::BeginPoll);
    assert!(gaps.iter().all(|gap| *gap >= Duration::from_millis(100)), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn a_failing_item_backs_off_alone_until_it_is_read_with_the_others() {
    let fixture = Fixture::synced().await;
    fixture.read("early", "absent");
    sleep(SECOND * 520).await;
    let problem = fixture.problem("early", "absent");
    assert_eq!((problem.reason, problem.retry), (Reason::ItemNotFound, Retry::OnChange));
    let gaps = fixture.gaps(&Call::get("absent"));
    let expected = [0.5, 1., 2., 4., 8., 16., 32., 64., 128., 256.];
    assert_eq!(gaps.len(), expected.len(), "{gaps:?}");
    for (gap, seconds) in gaps.iter().zip(expected) {
        assert!(about(SECOND.mul_f64(seconds)).contains(gap), "{gaps:?}");
    }
    assert_eq!((fixture.reads("db"), fixture.health()), (1, Ok(())));

    sleep(INTERVAL * 3).await;
    let [failing, good] = ["absent", "db"].map(|path| fixture.store.calls(&Call::get(path)));
    assert_eq!(failing[expected.len() + 1..], good[1..]);
    assert_eq!(fixture.take_requeued(), ["early"], "the same failure is no news");
    fixture.put("absent", "x");
    sleep(INTERVAL).await;
    assert_eq!(fixture.read("early", "absent"), value("x"));
}

#[tokio::test(start_paused = true)]
async fn a_new_item_that_fails_is_retried_soon_though_another_has_failed_for_long() {
    let fixture = Fixture::synced().await;
    fixture.read("old", "absent");
    sleep(SECOND * 100).await;
    fixture.read("new", "coming");
    sleep(MOMENT).await;
    fixture.put("coming", "x");
    sleep(SECOND * 2).await;
    assert_eq!(fixture.read("new", "coming"), value("x"));
}

#[tokio::test(start_paused = true)]
async fn a_failed_login_fails_every_item_with_no_read_and_health_is_reported_once() {
    let fixture = Fixture::synced().await;
    fixture.store.fail(Call::BeginPoll, denial());
    sleep(INTERVAL * 2).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::SourceDenied));
    assert_eq!((fixture.reads("db"), fixture.health()), (1, Err(Reason::SourceDenied)));
    assert_eq!(fixture.health_changes.load(Ordering::SeqCst), 2);

    fixture.store.heal();
    sleep(SECOND * 31).await;
    assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
    assert_eq!(fixture.health_changes.load(Ordering::SeqCst), 3);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_nobody_reads_is_checked() {
    let fixture = Fixture::new();
    assert_eq!(fixture.poller.health(), None);
    sleep(MOMENT).await;
    assert_eq!(fixture.health(), Ok(()));
    fixture.store.fail(Call::Check, denial());
    fixture.poller.refresh();
    sleep(MOMENT).await;
    assert_eq!(fixture.health(), Err(Reason::SourceDenied));
}

#[tokio::test(start_paused = true)]
async fn a_credential_that_reads_is_healthy_though_it_may_not_be_checked() {
    for (error, health) in [(denial(), Ok(())), (outage(), Err(Reason::SourceUnavailable))] {
        let fixture = Fixture::synced().await;
        fixture.store.fail(Call::Check, error);
        fixture.read("other", "absent");
        sleep(MOMENT).await;
        assert_eq!((fixture.store.calls(&Call::Check).len(), fixture.health()), (1, health));
    }
}

#[tokio::test(start_paused = true)]
async fn a_hung_item_holds_up_no_other_of_its_poll() {
    let fixture = Fixture::new();
    fixture.hang("hung");
    let read = || fixture.read_all("app", &["hung", "db"], None);
    read();
    sleep(MOMENT).await;
    assert_eq!(read(), [Seen::Waiting, value("1")]);
    sleep(DEADLINE).await;
    assert_eq!(read(), [Seen::Failed(Reason::SourceUnavailable), value("1")]);
    assert_eq!(fixture.health(), Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_tenants_hung_paths_do_not_take_a_shared_store_down() {
    let fixture = Fixture::new();
    for path in numbered(UNANSWERED_LIMIT * 4) {
        fixture.hang(&path);
        fixture.read(&path, &path);
    }
    fixture.read("app", "db");
    sleep(INTERVAL * 2).await;
    assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
    assert_eq!(fixture.take_requeued().iter().filter(|object| *object == "app").count(), 1);
    assert_eq!(fixture.health_changes.load(Ordering::SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn an_outage_costs_a_few_requests_however_many_items_there_are() {
    for delay in [Duration::ZERO, DEADLINE] {
        let fixture = Fixture::new();
        let paths = fixture.fill("team", 100);
        for call in paths.iter().map(|path| Call::get(path)).chain([Call::Check]) {
            fixture.store.fail(call.clone(), outage());
            fixture.store.delay(call, delay);
        }
        sleep(delay + MOMENT).await;
        assert_eq!(fixture.total_reads(&paths), UNANSWERED_LIMIT);
        sleep(SECOND / 2).await;
        assert_eq!(fixture.health(), Err(Reason::SourceUnavailable));
        let failed = Seen::Failed(Reason::SourceUnavailable);
        assert!(paths.iter().all(|path| fixture.read(path, path) == failed));

        sleep(SECOND * 300).await;
        let (reads, checks) =
            (fixture.total_reads(&paths), fixture.store.calls(&Call::Check).len());
        assert!(reads <= UNANSWERED_LIMIT + checks && checks < 30, "{reads} and {checks}");
        assert_eq!(fixture.take_requeued().len(), paths.len());
        fixture.store.heal();
        sleep(SECOND * 41).await;
        assert!(paths.iter().all(|path| fixture.read(path, path) == value("old")));
        assert_eq!(fixture.health_changes.load(Ordering::SeqCst), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_that_the_store_asks_for_holds_against_new_items_and_refreshes() {
    let fixture = Fixture::synced().await;
    let limited = Problem::new(Reason::RateLimited, "too many requests");
    fixture.store.fail(Call::get("db"), StoreError::rate_limited(limited, Some(SECOND * 120)));
    fixture.store.delay(Call::get("db"), SECOND);
    fixture.put("other", "x");
    fixture.poller.refresh();
    sleep(MOMENT).await;
    fixture.store.delay(Call::BeginPoll, SECOND);
    assert_eq!(fixture.read("during the read", "other"), Seen::Waiting);
    sleep(SECOND).await;
    fixture.store.heal();

    let rate_limited = Seen::Failed(Reason::RateLimited);
    assert_eq!(fixture.read("during the read", "other"), rate_limited);
    fixture.read("during the pause", "absent");
    sleep(Duration::from_millis(1)).await;
    assert_eq!(fixture.read("during the pause", "absent"), rate_limited);
    fixture.poller.refresh();
    sleep(SECOND * 119).await;
    assert_eq!(fixture.store.calls(&Call::BeginPoll).len(), 3);
    sleep(SECOND).await;
    assert_eq!((fixture.read("during the read", "other"), fixture.health()), (value("x"), Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_trusts_no_version_and_needs_a_new_annotation() {
    let fixture = Fixture::synced().await;
    let read = |refresh| fixture.read_all("app", &["db"], refresh).remove(0);
    fixture.store.put_quietly("db", &[("k", "2")]);
    sleep(INTERVAL).await;
    assert_eq!(read(Some("now")), value("1"), "the store has called it unchanged");
    sleep(MOMENT).await;
    assert_eq!(read(Some("now")), value("2"));

    fixture.store.put_quietly("db", &[("k", "3")]);
    sleep(SECOND * 2).await;
    read(None);
    sleep(SECOND * 2).await;
    assert_eq!(read(None), value("2"));
    fixture.poller.refresh();
    sleep(MOMENT).await;
    assert_eq!(read(None), value("3"));
}

#[tokio::test(start_paused = true)]
async fn refreshes_are_served_once_a_second() {
    let fixture = Fixture::synced().await;
    for refresh in numbered(25) {
        fixture.read_all("app", &["db"], Some(&refresh));
        sleep(MOMENT).await;
    }
    let gaps = fixture.gaps(&Call::get("db"));
    assert!(gaps.len() >= 5 && gaps[1..].iter().all(|gap| *gap == SECOND), "{gaps:?}");
}

#[tokio::test(start_paused = true)]
async fn a_refresh_during_a_read_is_not_answered_by_that_read() {
    let refreshes: [fn(&Fixture); 2] = [
        |fixture| fixture.poller.refresh(),
        |fixture| drop(fixture.read_all("app", &["db"], Some("now"))),
    ];
    for refresh in refreshes {
        let fixture = Fixture::new();
        fixture.store.delay(Call::get("db"), SECOND);
        fixture.read("app", "db");
        sleep(MOMENT).await;
        fixture.store.put_quietly("db", &[("k", "2")]);
        refresh(&fixture);
        sleep(SECOND * 3).await;
        assert_eq!(fixture.read("app", "db"), value("2"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_subscription_during_a_read_shares_it() {
    let fixture = Fixture::new();
    fixture.store.delay(Call::get("db"), SECOND);
    fixture.put("other", "x");
    fixture.read("app", "db");
    sleep(MOMENT).await;
    fixture.read("same", "db");
    fixture.read("other", "other");
    sleep(SECOND).await;
    assert_eq!(fixture.take_requeued(), ["app", "other", "same"]);
    assert_eq!((fixture.reads("db"), fixture.reads("other")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_ends_after_its_subscription_is_neither_kept_nor_announced() {
    let fixture = Fixture::new();
    fixture.store.delay(Call::get("db"), SECOND);
    fixture.read("app", "db");
    sleep(MOMENT).await;
    fixture.subscriptions.cancel(&key("app"));
    sleep(SECOND).await;
    assert!(fixture.take_requeued().is_empty());
    assert_eq!(fixture.read("app", "db"), Seen::Waiting);
}

#[tokio::test(start_paused = true)]
async fn a_subscription_that_returns_during_a_read_ends_with_the_newest_value() {
    let fixture = Fixture::new();
    fixture.store.delay(Call::get("db"), SECOND);
    fixture.read("app", "db");
    sleep(MOMENT).await;
    fixture.subscriptions.cancel(&key("app"));
    fixture.put("db", "2");
    fixture.read("app", "db");
    sleep(SECOND * 3).await;
    assert_eq!(fixture.read("app", "db"), value("2"));
}

#[tokio::test(start_paused = true)]
async fn an_item_is_kept_until_its_last_subscriber_leaves() {
    let fixture = Fixture::synced().await;
    fixture.put("other", "x");
    let seen = fixture.read_all("twice", &["other", "db", "db"], None);
    assert_eq!(seen, [Seen::Waiting, value("1"), value("1")]);
    fixture.subscriptions.cancel(&key("app"));
    assert_eq!(fixture.read("twice", "db"), value("1"));

    fixture.read("twice", "other");
    sleep(INTERVAL * 2).await;
    assert_eq!(fixture.reads("db"), 1);
    assert_eq!(fixture.read("app", "db"), Seen::Waiting);
}

#[tokio::test(start_paused = true)]
async fn a_reading_sees_one_version_keeps_all_if_abandoned_and_nothing_if_cancelled() {
    let fixture = Fixture::synced().await;
    let begin = || fixture.subscriptions.begin(&key("app"), NO_REFRESH, Standing::New);
    let db = || whole(&fixture.poller, "db");
    let mut reading = begin();
    assert_eq!(Seen::of(reading.read(db())), value("1"));
    fixture.put("db", "2");
    sleep(INTERVAL).await;
    assert_eq!(Seen::of(reading.read(db())), value("1"));
    reading.finish();

    drop(begin());
    let mut reading = begin();
    assert_eq!(Seen::of(reading.read(db())), value("2"));
    fixture.subscriptions.cancel(&key("app"));
    reading.finish();
    assert_eq!(fixture.read("other", "db"), Seen::Waiting);
}

fn poller_key(credential_namespace: &str) -> PollerKey {
    PollerKey {
        kind: "Store".into(),
        store: key("store"),
        credential_namespace: credential_namespace.into(),
    }
}

fn revision(uid: &str, generation: i64) -> ObjectMeta {
    ObjectMeta { uid: Some(uid.into()), generation: Some(generation), ..ObjectMeta::default() }
}

#[tokio::test(start_paused = true)]
async fn a_poller_is_shared_only_for_one_spec_and_one_credential_namespace() {
    let cases = [
        (poller_key("a"), revision("uid", 1), true),
        (poller_key("b"), revision("uid", 1), false),
        (PollerKey { kind: "Other".into(), ..poller_key("a") }, revision("uid", 1), false),
        (poller_key("a"), revision("uid", 2), false),
        (poller_key("a"), revision("recreated", 1), false),
    ];
    for (key, metadata, shared) in cases {
        let registry = PollerRegistry::default();
        let start = || Ok(Poller::fake(&FakeStore::default(), INTERVAL));
        let first = registry.get_or_start(&poller_key("a"), &revision("uid", 1), start).unwrap();
        let second = registry.get_or_start(&key, &metadata, start).unwrap();
        assert_eq!(Arc::ptr_eq(&first, &second), shared, "{key:?} {metadata:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_changed_source_serves_nothing_of_the_old_one_which_stops() {
    let (fixture, registry) = (Fixture::new(), PollerRegistry::default());
    let (old, new) = (FakeStore::default(), FakeStore::default());
    old.put("db", &[("k", "old")]);
    new.put("db", &[("k", "new")]);
    let read = |store: &FakeStore, generation| {
        let start = || Ok(Poller::fake(store, INTERVAL));
        let poller = registry.get_or_start(&poller_key("a"), &revision("uid", generation), start);
        Seen::of(fixture.ask("app", whole(&poller.unwrap(), "db")))
    };
    for (store, generation, text) in [(&old, 1, "old"), (&new, 2, "new")] {
        assert_eq!(read(store, generation), Seen::Waiting);
        sleep(MOMENT).await;
        assert_eq!(read(store, generation), value(text));
    }
    sleep(INTERVAL).await;
    let polls = [&old, &new].map(|store| store.calls(&Call::BeginPoll).len());
    assert_eq!(polls, [1, 2]);
    assert_eq!([&old, &new].map(|store| store.calls(&Call::Close).len()), [1, 0]);

    fixture.subscriptions.cancel(&key("app"));
    assert!(registry.running(&poller_key("a")).is_none());
}
