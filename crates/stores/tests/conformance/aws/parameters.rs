//! What is particular to Parameter Store.

use lanyard_runtime::Reason;
use lanyard_sandbox::aws::Fault;
use lanyard_stores::{Cached, Fetched, ItemRef, Version};

use super::rig::{Parameters, read_all, watch_poll};
use crate::cloud_suite::{AsBackend, Cloud, poll_all, value_of};
use crate::suite::{Opened, fetched};

#[tokio::test]
async fn only_what_has_moved_is_decrypted_and_no_ciphertext_is_delivered() {
    let cloud = AsBackend(Parameters::start().await);
    let (aws, mut opened) = (&cloud.0.aws, Opened::new(&cloud));
    let (db, web) = (cloud.put_value("db", b"1").await, cloud.put_value("web", b"1").await);
    aws.put_plain_parameter("/team/plain", "1").await.unwrap();
    aws.label_parameter("/team/db", 1, "stable").await.unwrap();
    let labelled = ItemRef::at("db", Version("stable".to_owned()));
    let known = read_all(&mut opened, [db.clone(), labelled, web, ItemRef::latest("plain")]).await;
    assert_eq!(
        known[1].1.version,
        Some(Version::from(1)),
        "a label is recorded as its version's number"
    );
    let poll = async || {
        let (all, calls) = watch_poll(aws, &opened, &known).await;
        let decrypted = calls.into_iter().filter(|call| call.decrypted).flat_map(|call| call.names);
        (all, Vec::from_iter(decrypted))
    };

    let (all, decrypted) = poll().await;
    assert!(
        all.iter().all(|it| *it == Fetched::Unchanged) && decrypted.is_empty(),
        "{decrypted:?}"
    );
    // A reply need not say which selector it answers, so a pinned name is asked for alone.
    let calls = aws.calls();
    assert!(calls.iter().all(|call| call.names.len() == 1 || !call.names.concat().contains(':')));

    // The second is made again, with the same version number.
    cloud.put_value("db", b"2").await;
    aws.delete_parameter("/team/web").await.unwrap();
    cloud.put_value("web", b"2").await;
    let (mut all, decrypted) = poll().await;
    assert_eq!(decrypted, ["/team/db", "/team/web"]);
    for index in [2, 0] {
        assert_eq!(value_of(&fetched(all.remove(index))), b"2");
    }

    aws.label_parameter("/team/db", 2, "stable").await.unwrap();
    assert_eq!(value_of(&fetched(poll().await.0.remove(1))), b"2");

    // A batch has status 200 although it lacks a parameter.
    aws.delete_parameter("/team/plain").await.unwrap();
    assert_eq!(poll_all(&opened, &known).await.unwrap_err().problem.reason, Reason::ItemNotFound);

    aws.fail_item("/team/db", Fault::DecryptionFailure);
    let problem = opened.poll(&db, Cached::Bypass).await.unwrap_err().problem;
    assert_eq!(problem.reason, Reason::SourceDenied);
    assert!(problem.to_string().contains("kms:Decrypt"), "{problem}");
}

#[tokio::test]
async fn a_throttled_poll_is_not_made_up_for_by_reading_each_parameter() {
    let cloud = AsBackend(Parameters::start().await);
    let (aws, mut opened) = (&cloud.0.aws, Opened::new(&cloud));
    let items = [cloud.put_value("db", b"1").await, cloud.put_value("web", b"1").await];
    let known = read_all(&mut opened, items).await;
    let before = aws.calls().len();
    aws.fail_all(Fault::Throttled);
    assert_eq!(poll_all(&opened, &known).await.unwrap_err().problem.reason, Reason::RateLimited);
    assert!(aws.calls()[before..].iter().all(|call| !call.decrypted));
}

#[tokio::test]
async fn a_folder_is_paged_through_without_decrypting() {
    let cloud = AsBackend(Parameters::start().await);
    let (aws, mut opened) = (&cloud.0.aws, Opened::new(&cloud));
    // moto follows two full pages with an empty one.
    let names = Vec::from_iter((10..30).map(|number| number.to_string()));
    for name in &names {
        cloud.put_value(&format!("web/{name}"), b"1").await;
    }
    assert_eq!(opened.list("web").await.unwrap().members, names);
    assert_eq!(aws.count("GetParametersByPath"), 3);
    assert!(aws.calls().iter().all(|call| !call.decrypted));
}
