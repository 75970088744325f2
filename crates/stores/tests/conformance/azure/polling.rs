//! What polls cost, and the changes that a list does not show.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use lanyard_runtime::Reason;
use lanyard_sandbox::azure::{Fault, Operation, Role};
use lanyard_stores::{Cached, ErrorScope, Fetched, ItemRef, Metadata};
use serde_json::json;

use super::rig::{Delegate, Rig, source};
use crate::cloud_suite::{AsBackend, poll_all, value_of};
use crate::suite::{Opened, class, fetched};

/// Writes so many secrets in the folder `web`, and reads each once.
async fn read_new(
    source: &AsBackend<Rig<Delegate>>,
    count: usize,
) -> (Opened, Vec<(ItemRef, Metadata)>) {
    let (mut opened, mut known) = (Opened::new(source), Vec::new());
    for index in 0..count {
        let item = source.put_value(&format!("web/Item-{index}"), b"1").await;
        let metadata = opened.read(&item).await.unwrap().metadata;
        known.push((item, metadata));
    }
    (opened, known)
}

#[tokio::test]
async fn an_idle_poll_of_a_thousand_secrets_is_forty_calls() {
    let source = source(json!({}));
    let ((opened, known), azure) = (read_new(&source, 1000).await, &source.0.azure);
    let before = azure.calls().len();
    let polled = poll_all(&opened, &known).await.unwrap();
    assert!(polled.iter().all(|item| *item == Fetched::Unchanged));
    assert_eq!((azure.calls().len() - before, azure.count(Operation::List)), (40, 40));
    assert_eq!(opened.calls.lock().len(), azure.calls().len());
}

#[tokio::test]
async fn paging_passes_empty_pages_and_takes_only_the_query_of_a_link() {
    let source = source(json!({}));
    let azure = &source.0.azure;
    let secrets = (0..60).map(|index| (format!("team-web-{index}"), "1".to_owned()));
    azure.put_secrets(&Vec::from_iter(secrets)).unwrap();
    azure.add_empty_pages();
    // That server has no list.
    azure.link_to(azure.authority());
    let mut opened = Opened::new(&source);
    assert_eq!(opened.list("web").await.unwrap().members.len(), 60);
    assert_eq!(azure.count(Operation::List), 5);
    opened.read(&ItemRef::latest("web/59")).await.unwrap();
}

#[tokio::test]
async fn a_second_write_in_the_same_second_is_not_missed() {
    let source = source(json!({}));
    // Ahead, so that the writes stay recent however slow the test is.
    source.0.azure.stop_clock_at(Timestamp::now() + SignedDuration::from_hours(1));
    let (opened, known) = read_new(&source, 3).await;
    source.put_value("web/item-1", b"2").await;
    let changed = poll_all(&opened, &known).await.unwrap().swap_remove(1);
    assert_eq!(value_of(&fetched(changed)), b"2");
}

#[tokio::test]
async fn a_refresh_reads_past_a_lagging_list() {
    let source = source(json!({}));
    let (mut opened, known) = read_new(&source, 3).await;
    source.0.azure.freeze_list();
    source.put_value("web/item-0", b"2").await;
    assert_eq!(poll_all(&opened, &known).await.unwrap()[0], Fetched::Unchanged);
    let refreshed = opened.poll(&known[0].0, Cached::Bypass).await.unwrap();
    assert_eq!(value_of(&fetched(refreshed)), b"2");
}

#[tokio::test]
async fn a_secret_that_a_list_no_longer_shows_keeps_its_spelling_in_its_folder() {
    let source = source(json!({}));
    let (mut opened, _) = read_new(&source, 2).await;
    assert_eq!(opened.list("web").await.unwrap().members, ["Item-0", "Item-1"]);
    source.0.azure.delete("team-web-item-1").unwrap();
    assert_eq!(opened.list("web").await.unwrap().members, ["Item-0", "Item-1"]);
}

#[tokio::test]
async fn a_poll_finds_a_secret_expired_or_disabled_though_it_is_still_listed() {
    let source = source(json!({}));
    let ((mut opened, known), azure) = (read_new(&source, 3).await, &source.0.azure);
    azure.set_expiry("team-web-item-0", Timestamp::UNIX_EPOCH).unwrap();
    let expired = fetched(poll_all(&opened, &known).await.unwrap().swap_remove(0));
    assert_eq!(value_of(&expired), b"1");
    assert!(expired.metadata.warning.unwrap().contains("expired at 1970-01-01"));

    azure.disable("team-web-item-1").unwrap();
    assert_eq!(
        class(poll_all(&opened, &known).await),
        Some((Reason::ItemDisabled, ErrorScope::Request))
    );
    assert_eq!(opened.list("web").await.unwrap().members, ["Item-0", "Item-1", "Item-2"]);
}

#[tokio::test]
async fn a_role_on_single_secrets_reads_them_and_is_not_asked_to_list_again() {
    let source = source(json!({}));
    let ((mut opened, known), azure) = (read_new(&source, 3).await, &source.0.azure);
    let names = (0..3).map(|index| format!("team-web-item-{index}"));
    azure.set_role(&source.0.client_id, Role::SecretsUserOf(names.collect()));
    for _ in 0..2 {
        poll_all(&opened, &known).await.unwrap();
    }
    assert_eq!((azure.count(Operation::List), azure.count(Operation::Read)), (1, 9));
    let problem = opened.list("web").await.unwrap_err().problem;
    assert!(problem.to_string().ends_with("Key Vault Secrets User on the key vault"), "{problem}");
}

#[tokio::test]
async fn a_throttled_list_is_not_made_up_for_by_reading_everything() {
    let source = source(json!({}));
    let ((opened, known), azure) = (read_new(&source, 3).await, &source.0.azure);
    azure.fail_vault(Fault::Throttled { seconds: 30 });
    let error = poll_all(&opened, &known).await.unwrap_err();
    assert_eq!(
        (error.scope, error.retry_after),
        (ErrorScope::RateLimit, Some(Duration::from_secs(30)))
    );
    assert_eq!((azure.count(Operation::List), azure.count(Operation::Read)), (1, 3));
}
