//! Listings: how they are shared, and who pays for their requests.

use super::*;
use crate::engine::budget::Cost;

/// What `object` sees of the folder `web`. `None` while it waits.
fn members(fixture: &Fixture, object: &str) -> Option<Result<Vec<String>, Reason>> {
    let wanted = Wanted { item: ItemRef::folder("web"), ..whole(&fixture.poller, "web") };
    match fixture.ask(object, wanted) {
        Ok(folder) => Some(Ok(folder.members().to_vec())),
        Err(Blocked::By(problem)) => Some(Err(problem.reason)),
        Err(Blocked::Waiting) => None,
    }
}

fn lists(fixture: &Fixture, folder: &str) -> usize {
    fixture.store.calls(&Call::list(folder)).len()
}

#[tokio::test(start_paused = true)]
async fn a_listing_is_shared_and_polled_and_only_a_change_of_members_is_news() {
    let fixture = Fixture::new();
    ["web", "web/b", "web/a/db"].iter().for_each(|path| fixture.put(path, "x"));
    assert_eq!(members(&fixture, "app"), None);
    fixture.read("item", "web");
    sleep(MOMENT).await;
    assert_eq!(members(&fixture, "guest/far").unwrap().unwrap(), ["a/db", "b"]);
    assert_eq!((fixture.read("item", "web"), lists(&fixture, "web")), (value("x"), 1));
    fixture.take_requeued();

    fixture.put("web/b", "y");
    sleep(INTERVAL).await;
    assert_eq!((fixture.take_requeued().len(), lists(&fixture, "web")), (0, 2));
    fixture.store.remove("web/a/db");
    sleep(INTERVAL).await;
    assert_eq!(fixture.take_requeued(), ["app", "far"]);
    assert_eq!(members(&fixture, "app").unwrap().unwrap(), ["b"]);
    fixture.store.remove("web/b");
    sleep(INTERVAL).await;
    assert_eq!(members(&fixture, "app"), Some(Err(Reason::ItemNotFound)));
}

#[tokio::test(start_paused = true)]
async fn subfolders_are_listed_only_if_paid_for_and_a_namespace_without_room_fails_alone() {
    let fixture = with_budgets(BudgetLimits { reads_per_second: 1, ..Default::default() });
    numbered(20).iter().for_each(|name| fixture.put(&format!("web/{name}/db"), "x"));
    let others = fixture.fill("guest", INTERVAL.as_secs() as usize - 10);
    members(&fixture, "guest/app");
    sleep(SECOND * 10).await;
    assert_eq!(members(&fixture, "guest/app"), Some(Err(Reason::BudgetExceeded)));
    assert_eq!(lists(&fixture, "web/item-9"), 0);

    members(&fixture, "app");
    sleep(SECOND * 2).await;
    assert_eq!(members(&fixture, "app").unwrap().unwrap().len(), 20);
    assert_eq!(members(&fixture, "guest/app"), Some(Err(Reason::BudgetExceeded)));

    others.iter().for_each(|path| fixture.subscriptions.cancel(&key(path)));
    sleep(SECOND * 2).await;
    assert_eq!(members(&fixture, "guest/app").unwrap().unwrap().len(), 20);
    fixture.subscriptions.cancel(&key("guest/app"));
    assert_eq!(fixture.factory.budgets.used("guest"), Cost::NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_listing_that_fails_is_charged_for_its_requests() {
    let fixture = Fixture::new();
    numbered(20).iter().for_each(|name| fixture.put(&format!("web/{name}/db"), "x"));
    fixture.store.fail(Call::list("web/item-0"), denial());
    members(&fixture, "app");
    let before = fixture.factory.budgets.used("team");
    sleep(MOMENT).await;
    assert_eq!(members(&fixture, "app"), Some(Err(Reason::SourceDenied)));
    let expected = (0..20).fold(before, |sum, _| sum + Cost::read_every(INTERVAL));
    assert_eq!(fixture.factory.budgets.used("team"), expected);
}
