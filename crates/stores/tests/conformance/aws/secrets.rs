//! What is particular to Secrets Manager.

use lanyard_runtime::Reason;
use lanyard_sandbox::aws::{Fault, Service};
use lanyard_stores::{Cached, Fetched, ItemRef, Version};
use serde_json::json;

use super::rig::{BATCH, READ, Secrets, TEAM, operations, read_all, watch_poll};
use crate::cloud_suite::{AsBackend, Cloud, poll_all, value_of};
use crate::suite::{Opened, fetched};

fn at(path: &str, version: &str) -> ItemRef {
    ItemRef::at(path, Version(version.to_owned()))
}

#[tokio::test]
async fn one_list_follows_names_arns_labels_and_ids() {
    let mut rig = Secrets::start().await;
    rig.spec.aws.as_mut().unwrap().path_prefix = None;
    let cloud = AsBackend(rig);
    let (aws, mut opened) = (&cloud.0.aws, Opened::new(&cloud));
    // This name ends as a whole ARN does, so an ARN that was built from it would miss. Names
    // with `!` are made by RDS.
    let name = "rds!db-backup";
    let first = aws.put_secret(name, "1").await.unwrap();
    aws.put_secret(name, "2").await.unwrap();
    aws.stage_secret(name, "AWSPENDING", "pending").await.unwrap();
    let arn = aws.secret_arn(name).await.unwrap();
    let cases = [
        (ItemRef::latest(name), "2"),
        (ItemRef::latest(arn), "2"),
        (at(name, "AWSPREVIOUS"), "1"),
        (at(name, "AWSPENDING"), "pending"),
        (at(name, &first), "1"),
    ];
    for (item, value) in &cases {
        assert_eq!(value_of(&opened.read(item).await.unwrap()), value.as_bytes(), "{item:?}");
    }
    let known = read_all(&mut opened, cases.map(|(item, _)| item)).await;
    assert_eq!(known[2].1.version, Some(Version(first)), "a label is recorded as its version's ID");
    assert_eq!(operations(&watch_poll(aws, &opened, &known).await.1), ["ListSecrets"]);

    aws.put_secret(name, "3").await.unwrap();
    let changed = poll_all(&opened, &known[..3]).await.unwrap();
    for (changed, value) in changed.into_iter().zip(["3", "3", "2"]) {
        assert_eq!(value_of(&fetched(changed)), value.as_bytes());
    }
}

#[tokio::test]
async fn a_list_is_only_a_hint() {
    let cloud = AsBackend(Secrets::start().await);
    let (aws, mut opened) = (&cloud.0.aws, Opened::new(&cloud));
    let create = async |value: &str| {
        let body =
            json!({"Name": "team/db", "SecretString": value, "ClientRequestToken": "0".repeat(32)});
        aws.request(Service::SecretsManager, "CreateSecret", body).await.unwrap();
    };
    create("1").await;
    let items = [
        ItemRef::latest("db"),
        cloud.put_value("web", b"1").await,
        cloud.put_value("api", b"1").await,
    ];
    let known = read_all(&mut opened, items).await;
    let (db, web) = (&known[0].0, &known[1].0);

    // A secret that is made again can have the version ID of the old one.
    aws.purge_secret("team/db").await.unwrap();
    create("2").await;
    let again = fetched(poll_all(&opened, &known).await.unwrap().swap_remove(0));
    assert_eq!((value_of(&again), &again.metadata), (&b"2"[..], &known[0].1));

    aws.freeze_list().await.unwrap();
    cloud.put_value("web", b"2").await;
    assert_eq!(poll_all(&opened, &known).await.unwrap()[1], Fetched::Unchanged);
    assert_eq!(value_of(&fetched(opened.poll(web, Cached::Bypass).await.unwrap())), b"2");

    // The list still shows it as it was, which does not end the failure.
    aws.fail_item("team/db", Fault::DecryptionFailure);
    let error = opened.poll(db, Cached::Bypass).await.unwrap_err();
    assert!(error.problem.to_string().contains("kms:Decrypt"), "{error:?}");
    assert_eq!(poll_all(&opened, &known).await.unwrap_err(), error);

    // The list leaves out a secret that awaits deletion, and only a read says why.
    aws.heal();
    aws.delete_secret("team/api").await.unwrap();
    let problem = poll_all(&opened, &known).await.unwrap_err().problem;
    assert_eq!(problem.reason, Reason::ItemNotFound);
    assert!(
        problem.to_string().starts_with("cannot read team/api: it is scheduled for deletion"),
        "{problem}"
    );
}

#[tokio::test]
async fn a_poll_pages_through_the_list_and_without_that_permission_batches_and_then_reads() {
    const COUNT: usize = 110;
    let cloud = AsBackend(Secrets::start().await);
    let (aws, mut opened, mut items) = (&cloud.0.aws, Opened::new(&cloud), Vec::new());
    for index in 0..COUNT {
        items.push(cloud.put_value(&format!("item-{index}"), b"1").await);
    }
    let known = read_all(&mut opened, items).await;
    assert_eq!(operations(&watch_poll(aws, &opened, &known).await.1), ["ListSecrets"; 2]);

    aws.role(TEAM, &[READ, BATCH]).await.unwrap();
    assert_eq!(opened.store.check().await, Ok(()));
    let (_, calls) = watch_poll(aws, &opened, &known).await;
    assert_eq!(operations(&calls)[0], "ListSecrets");
    assert_eq!(operations(&calls)[1..], ["BatchGetSecretValue"; COUNT.div_ceil(20)]);

    // A batch has status 200 although it lacks a secret.
    let few = &known[..3];
    aws.fail_item("team/item-2", Fault::Denied);
    let problem = poll_all(&opened, few).await.unwrap_err().problem;
    assert!(
        problem.to_string().starts_with(&format!("cannot read team/item-2: IAM denies {READ}")),
        "{problem}"
    );
    aws.heal();

    aws.role(TEAM, &[READ]).await.unwrap();
    poll_all(&opened, few).await.unwrap();
    assert_eq!(operations(&watch_poll(aws, &opened, few).await.1), ["GetSecretValue"; 3]);
    let problem = opened.list("web").await.unwrap_err().problem;
    assert!(problem.to_string().contains("IAM denies secretsmanager:ListSecrets"), "{problem}");
}
