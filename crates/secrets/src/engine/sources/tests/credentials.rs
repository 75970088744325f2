//! The life of a credential: kept, replaced, refused, kept up and given back.

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_stores::fake::TOKEN;
use lanyard_stores::{CredentialRef, CredentialResolver, Http};
use secrecy::SecretString;
use tokio::time::Instant;

use super::super::entry::GRACE;
use super::super::kept::KEPT_FOR;
use super::*;

/// One Secret, and how often it has been read.
#[derive(Clone)]
struct Hub {
    secret: Arc<Mutex<Result<String, Reason>>>,
    reads: Arc<AtomicUsize>,
}

impl Hub {
    fn set(&self, secret: Result<&str, Reason>) {
        *self.secret.lock() = secret.map(str::to_owned);
    }

    fn reads(&self) -> usize {
        self.reads.load(Ordering::SeqCst)
    }
}

impl CredentialResolver for Hub {
    fn resolve(&self, _: &CredentialRef) -> BoxFuture<'_, Result<SecretString, Problem>> {
        self.reads.fetch_add(1, Ordering::SeqCst);
        let secret = self.secret.lock().clone().map(SecretString::from);
        std::future::ready(secret.map_err(|reason| Problem::new(reason, "no Secret"))).boxed()
    }
}

/// A source whose token is on the hub, once `app` has read `db`.
async fn with_secret(interval: Duration) -> (Fixture, Hub) {
    let hub = Hub { secret: Arc::new(Mutex::new(Ok(TOKEN.into()))), reads: Arc::default() };
    let fixture = Fixture::with(BudgetLimits::default(), |store, factory| {
        let kept = factory.keep(hub.clone(), "team");
        let store = lanyard_stores::open(store, Http::default(), kept.clone()).unwrap();
        PollTarget { store, interval, namespace: "team".into(), credentials: Some(kept) }
    });
    fixture.read("app", "db");
    sleep(MOMENT).await;
    assert_eq!(fixture.take_requeued(), ["app"]);
    (fixture, hub)
}

fn polls(fixture: &Fixture) -> usize {
    fixture.store.calls(&Call::BeginPoll).len()
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_kept_for_a_time_and_its_deletion_still_takes_effect() {
    let (fixture, hub) = with_secret(SECOND).await;
    sleep(KEPT_FOR * 10 - SECOND).await;
    assert_eq!(hub.reads(), 10);
    hub.set(Err(Reason::CredentialUnavailable));
    sleep(KEPT_FOR + SECOND).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::CredentialUnavailable));

    let before = hub.reads();
    sleep(SECOND * 100).await;
    assert!(hub.reads() - before <= 14, "a missing Secret is not asked for in every poll");
    hub.set(Ok(TOKEN));
    sleep(SECOND * 12).await;
    assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_reads_the_secret_at_once() {
    let (fixture, hub) = with_secret(INTERVAL).await;
    hub.set(Ok(&"x".repeat(100_000)));
    fixture.poller.refresh();
    sleep(MOMENT).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::LimitExceeded));
}

#[tokio::test(start_paused = true)]
async fn a_rotated_token_causes_no_failure() {
    let (fixture, hub) = with_secret(SECOND * 5).await;
    fixture.fill("team", 30);
    sleep(SECOND * 2).await;
    fixture.take_requeued();
    hub.set(Ok("next"));
    fixture.store.accept_only("next");
    fixture.put("db", "2");
    sleep(SECOND * 4).await;
    assert_eq!(
        (fixture.read("app", "db"), fixture.take_requeued()),
        (value("2"), vec!["app".into()])
    );
    assert_eq!((hub.reads(), fixture.health_changes.load(Ordering::SeqCst)), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_fault_of_the_hub_is_outlasted_for_a_minute() {
    let (fixture, hub) = with_secret(SECOND).await;
    hub.set(Err(Reason::ApiError));
    sleep(KEPT_FOR + GRACE - SECOND).await;
    assert!(fixture.take_requeued().is_empty());
    sleep(SECOND * 13).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::ApiError));
}

#[tokio::test(start_paused = true)]
async fn a_refused_credential_rests_until_its_time_its_owners_refresh_or_a_new_secret() {
    let (fixture, hub) = with_secret(SECOND).await;
    let rest = Duration::from_mins(15);
    fixture.store.fail(Call::BeginPoll, StoreError::refused(denial().problem, rest));
    sleep(SECOND * 2).await;
    assert_eq!(polls(&fixture), 2);

    fixture.read("guest/app", "other");
    for refresh in numbered(10) {
        fixture.read_all("guest/app", &["other"], Some(&refresh));
        sleep(GRACE).await;
    }
    assert_eq!(fixture.read("guest/app", "other"), Seen::Failed(Reason::SourceDenied));
    assert_eq!(polls(&fixture), 2);
    sleep(rest - GRACE * 10).await;
    assert_eq!((polls(&fixture), fixture.store.calls(&Call::Refresh).len()), (3, 0));

    fixture.read_all("app", &["db"], Some("now"));
    sleep(GRACE).await;
    assert_eq!((polls(&fixture), fixture.store.calls(&Call::Refresh).len()), (4, 1));

    fixture.store.heal();
    fixture.store.accept_only("mended");
    hub.set(Ok("mended"));
    sleep(SECOND * 12).await;
    assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_ends_the_rest_of_a_credential_that_now_works() {
    let fixture = Fixture::new();
    fixture.store.fail(Call::get("db"), StoreError::refused(denial().problem, INTERVAL));
    fixture.read("app", "db");
    sleep(GRACE).await;
    assert_eq!((fixture.reads("db"), fixture.health()), (1, Err(Reason::SourceDenied)));
    fixture.store.heal();
    fixture.poller.refresh();
    sleep(MOMENT).await;
    assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
}

#[tokio::test(start_paused = true)]
async fn upkeep_goes_on_between_polls() {
    let fixture = Fixture::new();
    fixture.store.need_upkeep(SECOND * 10);
    sleep(SECOND * 55).await;
    assert_eq!((fixture.gaps(&Call::Upkeep), polls(&fixture)), (vec![SECOND * 10; 4], 1));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_closes_every_store_and_waits_only_a_moment_for_one_that_hangs() {
    for (delay, waited) in [(SECOND, SECOND), (INTERVAL, SECOND * 3)] {
        let fixture = Fixture::synced().await;
        fixture.store.delay(Call::Close, delay);
        let start = Instant::now();
        fixture.factory.shut_down().await;
        assert_eq!((start.elapsed(), fixture.store.calls(&Call::Close).len()), (waited, 1));
        sleep(INTERVAL).await;
        assert_eq!(polls(&fixture), 1);
    }
}
