//! Replicas that lag, and stores that are restored.

use super::super::entry::GRACE;
use super::*;

/// `app` has read version 2 of `db`, and the store serves version 1 again.
async fn rolled_back() -> Fixture {
    let fixture = Fixture::synced().await;
    let old = fixture.store.snapshot();
    fixture.put("db", "2");
    fixture.poller.refresh();
    sleep(SECOND * 2).await;
    assert_eq!(fixture.take_requeued(), ["app"]);
    fixture.store.restore(&old);
    fixture.poller.refresh();
    sleep(MOMENT).await;
    fixture
}

#[tokio::test(start_paused = true)]
async fn an_older_version_is_ignored_and_asked_for_again_even_under_a_refresh() {
    let fixture = rolled_back().await;
    for _ in 0..5 {
        sleep(SECOND * 2).await;
        fixture.poller.refresh();
    }
    assert_eq!((fixture.read("app", "db"), fixture.take_requeued()), (value("2"), vec![]));

    let fixture = rolled_back().await;
    fixture.put("db", "3");
    sleep(SECOND).await;
    assert_eq!(fixture.read("app", "db"), value("3"));
}

#[tokio::test(start_paused = true)]
async fn an_absence_does_not_let_an_older_version_in() {
    let fixture = rolled_back().await;
    let old = fixture.store.snapshot();
    fixture.store.remove("db");
    sleep(SECOND).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::ItemNotFound));
    fixture.store.restore(&old);
    sleep(SECOND * 10).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::ItemNotFound));
    sleep(GRACE).await;
    assert!(fixture.problem("app", "db").cause().contains("older version than 2"));
}

#[tokio::test(start_paused = true)]
async fn a_restored_store_is_reported_until_a_write_or_a_refresh_settles_it() {
    let remedies: [(fn(&Fixture), _); 2] =
        [(|fixture| fixture.put("db", "3"), "3"), (|fixture| fixture.poller.refresh(), "1")];
    for (remedy, expected) in remedies {
        let fixture = rolled_back().await;
        sleep(GRACE).await;
        let problem = fixture.problem("app", "db");
        assert_eq!(problem.reason, Reason::SourceUnavailable);
        assert!(problem.to_string().contains("lanyard.dev/refresh"), "{problem}");
        sleep(INTERVAL * 3).await;
        assert_eq!(fixture.problem("app", "db"), problem);
        assert_eq!(fixture.take_requeued(), ["app"]);

        remedy(&fixture);
        sleep(INTERVAL).await;
        assert_eq!(fixture.read("app", "db"), value(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_refresh_in_the_sources_own_namespace_accepts_an_older_version() {
    for (object, expected) in
        [("guest/app", Seen::Failed(Reason::SourceUnavailable)), ("team/other", value("1"))]
    {
        let fixture = rolled_back().await;
        fixture.read(object, "db");
        sleep(GRACE + SECOND).await;
        fixture.read_all(object, &["db"], Some("now"));
        sleep(SECOND * 2).await;
        assert_eq!(fixture.read("app", "db"), expected, "{object}");
    }
}
