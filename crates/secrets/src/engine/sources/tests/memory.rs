//! What is kept of items, and who pays for it.

use super::*;
use crate::engine::budget::Cost;

fn only(poller: &Arc<Poller>, path: &str, name: &str) -> Wanted {
    Wanted { keys: Keys::named([&name.to_owned()]), ..whole(poller, path) }
}

#[tokio::test(start_paused = true)]
async fn one_small_key_of_large_items_costs_kilobytes() {
    let (fixture, paths, large) = (Fixture::new(), numbered(64), "x".repeat(1_000_000));
    paths.iter().for_each(|path| fixture.store.put(path, &[("k", "small"), ("large", &large)]));
    let pollers = Vec::from_iter(
        (0..20).map(|_| fixture.factory.start(target(&fixture.store, "team"), || {})),
    );
    let read = || {
        let of_source = |(index, poller): (usize, &Arc<Poller>)| {
            let wanted = paths.iter().map(|path| only(poller, path, "k")).collect();
            fixture.reconcile(&index.to_string(), wanted, NO_REFRESH).0
        };
        Vec::from_iter(pollers.iter().enumerate().flat_map(of_source))
    };
    read();
    sleep(SECOND).await;
    let items = Vec::from_iter(read().into_iter().map(Result::unwrap));
    assert_eq!(items.len(), 20 * 64);
    assert!(items.iter().all(|item| item.content.footprint() < 512));
    assert!(items.iter().all(|item| item.content.data.keys().eq(["k"])));
}

#[tokio::test(start_paused = true)]
async fn a_new_version_is_news_to_all_and_values_that_stay_are_still_shared() {
    let fixture = Fixture::new();
    fixture.store.put("db", &[("k", "1"), ("other", "1")]);
    let ask = |object, name| fixture.ask(object, only(&fixture.poller, "db", name));
    for (object, name) in [("k", "k"), ("twin", "k"), ("guest/far", "k"), ("other", "other")] {
        assert_eq!(ask(object, name), Err(Blocked::Waiting));
    }
    fixture.read("all", "db");
    sleep(MOMENT).await;
    fixture.take_requeued();
    let [first, twin, far] = ["k", "twin", "guest/far"].map(|object| ask(object, "k").unwrap());
    assert!(Arc::ptr_eq(&first, &twin) && Arc::ptr_eq(&first.content, &far.content));

    fixture.store.put("db", &[("k", "1"), ("other", "2")]);
    sleep(INTERVAL).await;
    assert_eq!(fixture.take_requeued(), ["all", "far", "k", "other", "twin"]);
    let second = ask("k", "k").unwrap();
    assert!(Arc::ptr_eq(&first.content, &second.content));
    assert_eq!([&first, &second].map(|item| item.version().unwrap()), ["2", "3"]);
    assert_eq!(fixture.reads("db"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_was_not_kept_is_read_for_its_first_subscriber() {
    let fixture = Fixture::new();
    fixture.store.put("db", &[("k", "1"), ("other", "2"), ("third", "3")]);
    let ask = |name| fixture.ask(name, only(&fixture.poller, "db", name));
    for (reads, name) in [(1, "k"), (2, "other")] {
        assert_eq!(ask(name), Err(Blocked::Waiting));
        sleep(MOMENT).await;
        assert!(ask(name).unwrap().content.select(name).is_ok());
        assert_eq!((fixture.reads("db"), fixture.take_requeued()), (reads, vec![name.into()]));
    }
    fixture.read("all", "db");
    sleep(MOMENT).await;
    assert!(ask("third").is_ok(), "the whole item is held");
}

#[tokio::test(start_paused = true)]
async fn past_its_memory_a_namespace_is_refused_alone_and_recovers_when_there_is_room() {
    let fixture = with_budgets(BudgetLimits { namespace_mebibytes: 1, ..Default::default() });
    let large = "x".repeat(600_000);
    for path in ["one", "two"] {
        fixture.put(path, &large);
        fixture.read(&format!("guest/{path}"), path);
        sleep(MOMENT).await;
    }
    assert_eq!(fixture.read("guest/two", "two"), Seen::Failed(Reason::BudgetExceeded));
    assert_eq!(fixture.factory.budgets.used("team"), Cost::NOTHING, "the subscriber pays");
    fixture.read("app", "two");
    sleep(INTERVAL).await;
    assert!(fixture.read("app", "two") == value(&large));
    assert_eq!(fixture.take_requeued(), ["app", "one", "two"]);

    let still_shared = fixture.ask("guest/one", whole(&fixture.poller, "one"));
    fixture.subscriptions.cancel(&key("guest/one"));
    sleep(SECOND * 2).await;
    assert_eq!(fixture.read("guest/two", "two"), Seen::Failed(Reason::BudgetExceeded));
    drop(still_shared);
    sleep(SECOND * 2).await;
    assert!(fixture.read("guest/two", "two") == value(&large));
    fixture.subscriptions.cancel(&key("guest/two"));
    assert_eq!(fixture.factory.budgets.used("guest"), Cost::NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_value_rotates_where_two_do_not_fit_but_old_ones_cannot_pile_up() {
    let fixture = with_budgets(BudgetLimits { namespace_mebibytes: 1, ..Default::default() });
    let [first, second, third] = ["1", "2", "3"].map(|digit| digit.repeat(900_000));
    let hold = || fixture.ask("app", whole(&fixture.poller, "db"));
    fixture.put("db", &first);
    fixture.read("app", "db");
    sleep(MOMENT).await;
    let in_a_secret = hold().unwrap();

    fixture.put("db", &second);
    sleep(INTERVAL).await;
    assert!(fixture.read("app", "db") == value(&second));
    let _in_another_secret = hold().unwrap();

    fixture.put("db", &third);
    sleep(INTERVAL).await;
    assert_eq!(fixture.read("app", "db"), Seen::Failed(Reason::BudgetExceeded));
    drop(in_a_secret);
    sleep(SECOND * 2).await;
    assert!(fixture.read("app", "db") == value(&third));
}

#[tokio::test(start_paused = true)]
async fn past_its_reads_an_object_is_refused_at_once_and_requeued_when_there_is_room() {
    let fixture = with_budgets(BudgetLimits { reads_per_second: 1, ..Default::default() });
    let paths = fixture.fill("team", INTERVAL.as_secs() as usize);
    assert_eq!(fixture.read("late", "db"), Seen::Failed(Reason::BudgetExceeded));
    assert_eq!(fixture.read("sharing", &paths[1]), Seen::Waiting);
    sleep(SECOND * 2).await;
    assert_eq!(fixture.reads("db"), 0);
    fixture.take_requeued();

    fixture.subscriptions.cancel(&key(&paths[0]));
    sleep(SECOND * 2).await;
    assert_eq!(fixture.take_requeued(), ["late"]);
    assert_eq!(fixture.read("late", "db"), Seen::Waiting);
}
