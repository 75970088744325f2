//! Hung items, busy neighbours and quotas.

use lanyard_net::{ReplyMeter, ReplySize};

use super::super::call::PATIENCE;
use super::super::entry::GRACE;
use super::super::traffic::{NamespaceMeter, OPEN_CALL_LIMIT, Traffic};
use super::*;

const LATENCY: Duration = Duration::from_millis(100);

fn slow_down(fixture: &Fixture, paths: &[String], delay: Duration) {
    paths.iter().for_each(|path| fixture.store.delay(Call::get(path), delay));
}

fn all_are(fixture: &Fixture, paths: &[String], seen: &Seen) -> bool {
    paths.iter().all(|path| fixture.read(path, path) == *seen)
}

#[tokio::test(start_paused = true)]
async fn a_hung_item_does_not_stretch_the_interval_of_another() {
    let fixture = Fixture::with(BudgetLimits::default(), |store, _| PollTarget {
        interval: SECOND * 2,
        ..target(store, "team")
    });
    fixture.fill("team", 3 * UNANSWERED_LIMIT).iter().for_each(|path| fixture.hang(path));
    fixture.put("zebra", "x");
    fixture.read("app", "zebra");
    sleep(SECOND * 120).await;
    let gaps = fixture.gaps(&Call::get("zebra"));
    assert!(gaps.len() >= 58 && gaps.iter().all(|gap| *gap <= SECOND * 2 + PATIENCE), "{gaps:?}");
    assert_eq!((fixture.read("app", "zebra"), fixture.health()), (value("x"), Ok(())));
}

#[tokio::test(start_paused = true)]
async fn another_namespace_is_served_at_once_beside_hundreds_of_slow_or_hung_items() {
    for delay in [LATENCY, DEADLINE] {
        let fixture = Fixture::new();
        let noisy = fixture.fill("noisy", 1500);
        slow_down(&fixture, &noisy, delay);
        sleep(SECOND * 3).await;
        let quiet = fixture.fill("quiet", 3);
        sleep(PATIENCE + MOMENT).await;
        assert!(all_are(&fixture, &quiet, &value("old")), "beside reads of {delay:?}");
        assert!(fixture.total_reads(&noisy) < 500);
    }
}

#[tokio::test(start_paused = true)]
async fn new_and_refreshed_items_go_ahead_of_routine_reads() {
    let fixture = Fixture::new();
    let routine = fixture.fill("team", 1000);
    sleep(SECOND).await;
    slow_down(&fixture, &routine, LATENCY);
    while fixture.total_reads(&routine[..1]) < 2 {
        sleep(SECOND).await;
    }
    let last = routine.last().unwrap();
    fixture.put(last, "new");
    fixture.read_all(last, &[last], Some("now"));
    fixture.put("zebra", "x");
    fixture.read("app", "zebra");
    sleep(LATENCY * 4).await;
    assert_eq!(
        (fixture.read(last, last), fixture.read("app", "zebra")),
        (value("new"), value("x"))
    );
    assert!(fixture.total_reads(&routine) < 1200);
}

#[tokio::test(start_paused = true)]
async fn one_namespaces_hung_sources_are_bounded_and_starve_nobody() {
    let fixture = Fixture::new();
    let (hung, paths) = (FakeStore::default(), numbered(20));
    paths.iter().for_each(|path| hung.delay(Call::get(path), INTERVAL));
    for source in numbered(100) {
        let poller = fixture.factory.start(target(&hung, "noisy"), || {});
        let wanted = paths.iter().map(|path| whole(&poller, path)).collect();
        fixture.reconcile(&format!("noisy/{source}"), wanted, NO_REFRESH);
    }
    for path in numbered(40) {
        fixture.put(&path, "x");
        fixture.read("app", &path);
        sleep(MOMENT).await;
        assert_eq!(fixture.read("app", &path), value("x"));
    }
    let sent: usize = paths.iter().map(|path| hung.calls(&Call::get(path)).len()).sum();
    assert_eq!(sent, OPEN_CALL_LIMIT);
}

#[test]
fn one_namespace_cannot_take_all_the_room_for_replies() {
    use futures::FutureExt;
    let traffic = Arc::new(Traffic::default());
    for (size, most) in [(ReplySize::Medium, 24), (ReplySize::Large, 1)] {
        let admit = |namespace: &str| {
            let meter = NamespaceMeter { traffic: traffic.clone(), namespace: namespace.into() };
            meter.admit(size).now_or_never()
        };
        let noisy = Vec::from_iter(std::iter::from_fn(|| admit("noisy")));
        assert_eq!(noisy.len(), most);
        assert!(admit("quiet").is_some());
    }
}

#[tokio::test(start_paused = true)]
async fn a_quota_slows_a_poll_down_and_fails_no_item() {
    let fixture = Fixture::new();
    let paths = fixture.fill("team", 150);
    sleep(SECOND).await;
    slow_down(&fixture, &paths, Duration::from_millis(5));
    fixture.take_requeued();
    fixture.store.limit(20);
    sleep(INTERVAL + SECOND * 15).await;
    assert!(fixture.take_requeued().is_empty(), "an unread item has no news");
    assert!(paths.iter().all(|path| fixture.reads(path) >= 2));

    paths.iter().for_each(|path| fixture.put(path, "new"));
    let before = fixture.total_reads(&paths);
    fixture.poller.refresh();
    sleep(SECOND * 15).await;
    assert!(all_are(&fixture, &paths, &value("new")));
    assert_eq!(fixture.take_requeued().len(), paths.len());
    assert!(fixture.total_reads(&paths) - before <= 150 + 8 * UNANSWERED_LIMIT);
    assert_eq!((fixture.health(), fixture.health_changes.load(Ordering::SeqCst)), (Ok(()), 1));
}

#[tokio::test(start_paused = true)]
async fn pauses_double_while_nothing_succeeds_and_a_minute_of_that_is_reported() {
    let fixture = Fixture::synced().await;
    fixture.store.limit(0);
    fixture.poller.refresh();
    sleep(GRACE - SECOND).await;
    // The last pause may be known to outlast the minute.
    let gaps = fixture.gaps(&Call::get("db"));
    for (gap, seconds) in gaps[1..].iter().zip([1, 2, 4, 8, 16]) {
        let least = SECOND * seconds;
        assert!((least..=least.mul_f64(1.11)).contains(gap), "{gaps:?}");
    }
    assert_eq!(gaps.len(), 6);
    sleep(SECOND * 2).await;
    let problem = fixture.problem("app", "db");
    assert_eq!(problem.reason, Reason::RateLimited);
    assert!(problem.to_string().contains("over a minute; raise its quota"), "{problem}");
    sleep(INTERVAL * 2).await;
    assert_eq!(fixture.health(), Err(Reason::RateLimited));
    assert_eq!(fixture.take_requeued(), ["app"]);

    fixture.store.heal();
    sleep(SECOND * 34).await;
    assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
}

#[tokio::test(start_paused = true)]
async fn a_short_pause_that_the_store_asks_for_is_kept_and_told_to_nobody() {
    for call in [Call::BeginPoll, Call::get("db")] {
        let fixture = Fixture::synced().await;
        let limited = Problem::new(Reason::RateLimited, "too many requests");
        fixture.store.fail(call.clone(), StoreError::rate_limited(limited, Some(SECOND * 7)));
        fixture.store.put_quietly("db", &[("k", "2")]);
        fixture.poller.refresh();
        sleep(SECOND * 20).await;
        assert_eq!(fixture.gaps(&call)[1..], [SECOND * 7; 2]);
        assert_eq!((fixture.read("app", "db"), fixture.health()), (value("1"), Ok(())));
        assert!(fixture.take_requeued().is_empty());
        fixture.store.heal();
        sleep(SECOND * 2).await;
        assert_eq!(fixture.read("app", "db"), value("2"), "the refresh is not forgotten");
    }
}

#[tokio::test(start_paused = true)]
async fn an_item_that_a_slow_store_leaves_unread_for_a_minute_says_so() {
    let fixture = Fixture::synced().await;
    fixture.store.delay(Call::get("db"), GRACE * 2);
    fixture.poller.refresh();
    sleep(GRACE - SECOND).await;
    assert_eq!(fixture.read("app", "db"), value("1"));
    sleep(SECOND * 2).await;
    assert!(fixture.problem("app", "db").cause().contains("over a minute late"));
    sleep(GRACE).await;
    assert_eq!(fixture.read("app", "db"), value("1"));
}
