//! When a refresh counts as carried out.

use super::super::entry::GRACE;
use super::Freshness::{Awaited, Fresh};
use super::*;

fn owed(value: &str) -> RefreshToken<'_> {
    RefreshToken { value: Some(value), is_owed: true }
}

/// What `object` sees of `path`, while it owes the refresh `token`.
fn sync(fixture: &Fixture, object: &str, path: &str, token: &str) -> (Seen, Freshness) {
    let wanted = vec![whole(&fixture.poller, path)];
    let (mut results, freshness) = fixture.reconcile(object, wanted, owed(token));
    (Seen::of(results.remove(0)), freshness)
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_refresh_requeues_only_who_asked_though_nothing_changed() {
    let fixture = Fixture::synced().await;
    fixture.read("bystander", "db");
    for (token, reads) in [("first", 2), ("second", 3)] {
        for _ in 0..3 {
            assert_eq!(sync(&fixture, "app", "db", token), (value("1"), Awaited));
        }
        sleep(SECOND * 5).await;
        assert_eq!(fixture.take_requeued(), ["app"]);
        assert_eq!(sync(&fixture, "app", "db", token), (value("1"), Fresh));
        sleep(SECOND * 5).await;
        assert_eq!(fixture.reads("db"), reads);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_item_is_read_again_for_a_new_object_only_if_its_refresh_is_owed() {
    let fixture = Fixture::synced().await;
    fixture.store.put_quietly("db", &[("k", "2")]);
    let done = RefreshToken { value: Some("old"), is_owed: false };
    let (_, freshness) = fixture.reconcile("done", vec![whole(&fixture.poller, "db")], done);
    sleep(SECOND * 5).await;
    assert_eq!((freshness, fixture.reads("db")), (Fresh, 1));

    assert_eq!(sync(&fixture, "guest/new", "db", "now"), (value("1"), Awaited));
    sleep(MOMENT).await;
    assert_eq!(sync(&fixture, "guest/new", "db", "now"), (value("2"), Fresh));
}

#[tokio::test(start_paused = true)]
async fn an_item_that_is_wanted_after_the_refresh_needs_a_later_read_too() {
    let fixture = Fixture::synced().await;
    fixture.put("own", "x");
    sync(&fixture, "late", "own", "now");
    sleep(SECOND * 5).await;
    assert_eq!(sync(&fixture, "late", "own", "now"), (value("x"), Fresh));
    fixture.store.put_quietly("db", &[("k", "2")]);
    assert_eq!(sync(&fixture, "late", "db", "now"), (value("1"), Awaited));
    sleep(MOMENT).await;
    assert_eq!(sync(&fixture, "late", "db", "now"), (value("2"), Fresh));
    assert!(fixture.store.calls(&Call::Refresh).is_empty(), "no refused credential is sent again");
}

#[tokio::test(start_paused = true)]
async fn a_read_or_a_poll_that_is_under_way_does_not_count() {
    for call in [Call::get("db"), Call::BeginPoll] {
        let fixture = Fixture::synced().await;
        fixture.store.delay(call, SECOND * 2);
        sync(&fixture, "app", "db", "first");
        sleep(SECOND).await;
        sync(&fixture, "app", "db", "second");
        sleep(SECOND * 2).await;
        assert_eq!(sync(&fixture, "app", "db", "second").1, Awaited);
        sleep(SECOND * 2).await;
        assert_eq!(sync(&fixture, "app", "db", "second").1, Fresh);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_that_ends_during_a_reconcile_does_not_count_for_it() {
    let fixture = Fixture::synced().await;
    fixture.put("db", "2");
    let mut reading = fixture.subscriptions.begin(&key("app"), owed("now"), Standing::New);
    assert_eq!(Seen::of(reading.read(whole(&fixture.poller, "db"))), value("1"));
    sleep(MOMENT).await;
    assert_eq!(reading.finish(), Awaited);
    assert_eq!(sync(&fixture, "app", "db", "now"), (value("2"), Fresh));
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_fails_is_retried_slowly_and_never_answered_as_unchanged() {
    for call in [Call::get("db"), Call::BeginPoll] {
        let fixture = Fixture::synced().await;
        fixture.store.put_quietly("db", &[("k", "2")]);
        fixture.store.fail(call.clone(), denial());
        for _ in 0..100 {
            assert_eq!(sync(&fixture, "app", "db", "now").1, Awaited);
            sleep(MOMENT).await;
        }
        assert!(fixture.store.calls(&call).len() < 10);
        fixture.store.heal();
        sleep(GRACE).await;
        assert_eq!(sync(&fixture, "app", "db", "now"), (value("2"), Fresh));
    }
}

#[tokio::test(start_paused = true)]
async fn an_older_version_that_is_held_back_does_not_count() {
    let fixture = Fixture::synced().await;
    let old = fixture.store.snapshot();
    fixture.put("db", "2");
    sleep(INTERVAL).await;
    fixture.store.restore(&old);
    sync(&fixture, "app", "db", "now");
    sleep(SECOND * 10).await;
    assert_eq!(sync(&fixture, "app", "db", "now"), (value("2"), Awaited));
    fixture.put("db", "3");
    sleep(SECOND * 10).await;
    assert_eq!(sync(&fixture, "app", "db", "now"), (value("3"), Fresh));
}

#[tokio::test(start_paused = true)]
async fn an_absence_counts_and_what_was_kept_before_it_is_not_served_again() {
    let fixture = Fixture::synced().await;
    fixture.store.fail(Call::get("db"), Problem::new(Reason::ItemNotFound, "gone").into());
    sleep(INTERVAL).await;
    fixture.take_requeued();
    let absent = || Seen::Failed(Reason::ItemNotFound);
    assert_eq!(sync(&fixture, "app", "db", "now"), (absent(), Awaited));
    sleep(SECOND).await;
    assert_eq!(fixture.take_requeued(), ["app"]);
    assert_eq!(sync(&fixture, "app", "db", "now"), (absent(), Fresh));

    fixture.store.put_quietly("db", &[("k", "2")]);
    fixture.store.heal();
    sleep(INTERVAL).await;
    assert_eq!(sync(&fixture, "app", "db", "now"), (value("2"), Fresh));
}
