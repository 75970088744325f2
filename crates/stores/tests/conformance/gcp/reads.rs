//! Versions, locations, lists, and polls that ask for versions.

use lanyard_runtime::Reason;
use lanyard_sandbox::google::{self, Fault, Google, Role, State};
use lanyard_sandbox::tokens::subject;
use lanyard_stores::{ErrorScope, Fetched, ItemRef, Metadata, Operation, StoreError, Version};
use serde_json::json;

use super::rig::{DELEGATE, Federation, Rig, assert_says, db};
use crate::cloud_suite::{poll_all, value_of};
use crate::suite::{Opened, class};

const DB: &str = "team-db";

fn at(version: &str) -> ItemRef {
    ItemRef::at("db", Version(version.to_owned()))
}

#[tokio::test]
async fn an_unusable_latest_version_is_reported_and_no_earlier_one_is_taken() {
    let rig = Rig::<Federation>::with_db().await;
    let (secrets, mut opened) = (rig.0.google.secrets(), Opened::new(&rig));
    secrets.set_alias(DB, "stable", 1).unwrap();
    let newest = secrets.put(DB, "2");
    for (state, reason, words) in [
        (State::Disabled, Reason::ItemDisabled, "version 2 is disabled"),
        (State::Destroyed, Reason::ItemNotFound, "version 2 is destroyed"),
    ] {
        secrets.set_state(DB, newest, state).unwrap();
        assert_says(&db(&mut opened).await.unwrap_err(), reason, &[words]);
    }
    // Undoing a change needs the number, since an alias can move.
    let stable = opened.read(&at("stable")).await.unwrap();
    assert_eq!(value_of(&stable), b"1");
    assert_eq!(stable.metadata.version, Some(Version::from(1_u64)));
}

#[tokio::test]
async fn a_lagging_latest_does_not_undo_a_change() {
    let rig = Rig::<Federation>::with_db().await;
    let (secrets, mut opened) = (rig.0.google.secrets(), Opened::new(&rig));
    secrets.put(DB, "2");
    assert_eq!(db(&mut opened).await.unwrap(), b"2");
    secrets.lag(DB, Some(1)).unwrap();
    assert_eq!(db(&mut opened).await.unwrap(), b"2");
    assert_eq!(db(&mut Opened::new(&rig)).await.unwrap(), b"1", "the stand-in does not lag");
}

#[tokio::test]
async fn an_empty_value_is_a_value_and_a_secret_with_no_version_is_not() {
    let rig = Rig::<Federation>::with_db().await;
    let (secrets, mut opened) = (rig.0.google.secrets(), Opened::new(&rig));
    secrets.put(DB, "");
    assert!(db(&mut opened).await.unwrap().is_empty());
    secrets.delete(DB);
    secrets.create(DB);
    assert_says(&db(&mut opened).await.unwrap_err(), Reason::ItemNotFound, &["has no version"]);
}

#[tokio::test]
async fn each_refusal_names_its_own_cause_and_fix() {
    let rig = Rig::<Federation>::with_db().await;
    let (google, mut opened) = (&rig.0.google, Opened::new(&rig));
    db(&mut opened).await.unwrap();
    let grant = format!("{} roles/secretmanager.secretAccessor", subject("team", DELEGATE));
    for (fault, reason, scope, words) in [
        (Fault::Denied, Reason::SourceDenied, ErrorScope::Request, grant.as_str()),
        (Fault::KeyDisabled, Reason::SourceDenied, ErrorScope::Request, "Cloud KMS key"),
        (Fault::Corrupted, Reason::SourceUnavailable, ErrorScope::Request, "checksum"),
        (Fault::ServiceDisabled, Reason::SourceDenied, ErrorScope::Store, "enable secretmanager"),
        (Fault::OutsidePerimeter, Reason::SourceDenied, ErrorScope::Store, "VPC Service Controls"),
        (Fault::Throttled, Reason::RateLimited, ErrorScope::RateLimit, "quota"),
    ] {
        google.fail_all(fault);
        let error = opened.read(&ItemRef::latest("db")).await.unwrap_err();
        assert_says(&error.problem, reason, &[words]);
        assert_eq!(error.scope, scope, "{fault:?}");
        // A source that may not list is healthy, and one that may do nothing is not.
        assert_eq!(
            opened.store.check().await.err(),
            (scope != ErrorScope::Request).then_some(error)
        );
    }
}

#[tokio::test]
async fn a_regional_secret_is_read_only_at_its_own_endpoint() {
    let mut rig = Rig::<Federation>::with_db().await;
    rig.0.google.regional_secrets().put(DB, "regional");
    rig.0.google.regional_secrets().put("team-web-a", "a");
    rig.0.configure(|gcp| gcp["location"] = json!(Google::LOCATION));
    assert_says(&db(&mut Opened::new(&rig)).await.unwrap_err(), Reason::InvalidSpec, &["location"]);

    let address = rig.0.google.regional_address().to_owned();
    rig.0.configure(|gcp| gcp["endpoint"] = address.into());
    let mut opened = Opened::new(&rig);
    assert_eq!(db(&mut opened).await.unwrap(), b"regional");
    assert_eq!(opened.list("web").await.unwrap().members, ["a"]);

    rig.0.configure(|gcp| gcp["project"] = json!("shoq"));
    assert_says(
        &db(&mut Opened::new(&rig)).await.unwrap_err(),
        Reason::SourceDenied,
        &["check project"],
    );
}

#[tokio::test]
async fn a_folder_outlasts_empty_pages_and_takes_only_what_starts_with_its_name() {
    let rig = Rig::<Federation>::with_db().await;
    let (google, mut opened) = (&rig.0.google, Opened::new(&rig));
    // Google's filter lets the first two pass.
    for id in ["TEAM-WEB-upper", "other-team-web-x", "team-web-a", "team-web-b"] {
        google.secrets().put(id, id);
    }
    google.secrets().set_page_size(1);
    assert_eq!(opened.list("web").await.unwrap().members, ["a", "b"]);
    assert_eq!(google.count(google::Operation::ListSecrets), 5);

    google.revoke(&rig.0.identity.principal);
    google.grant(&rig.0.identity.principal, Role::Accessor, "team-");
    let refusal = opened.list("web").await.unwrap_err().problem;
    assert_says(
        &refusal,
        Reason::SourceDenied,
        &["secretmanager.secrets.list", "secretmanager.viewer"],
    );
    assert_eq!(db(&mut opened).await.unwrap(), b"1");
}

/// A source with `pollVersions`, and what its poller holds of `db`.
struct Poller {
    opened: Opened,
    known: [(ItemRef, Metadata); 1],
}

impl Poller {
    /// The value if it was accessed, and the calls that the poll took.
    async fn poll(&mut self) -> Result<(Option<Vec<u8>>, Vec<Operation>), StoreError> {
        self.opened.calls.lock().clear();
        let value = match poll_all(&self.opened, &self.known).await?.swap_remove(0) {
            Fetched::Unchanged => None,
            Fetched::Item(item) => {
                self.known[0].1 = item.metadata.clone();
                Some(value_of(&item).to_vec())
            }
        };
        Ok((value, self.opened.calls.lock().clone()))
    }
}

#[tokio::test]
async fn with_poll_versions_an_idle_poll_is_free_and_misses_no_change() {
    let mut rig = Rig::<Federation>::with_db().await;
    rig.0.configure(|gcp| gcp["pollVersions"] = json!(true));
    let (google, secrets) = (&rig.0.google, rig.0.google.secrets());
    let known = [(ItemRef::latest("db"), Metadata::default())];
    let mut poller = Poller { opened: Opened::new(&rig), known };
    let idle = (None, vec![Operation::Batch]);
    let accessed =
        |value: &str| (Some(value.as_bytes().to_vec()), vec![Operation::Batch, Operation::Read]);
    poller.poll().await.unwrap();
    assert_eq!(poller.poll().await.unwrap(), accessed("1"));
    assert_eq!(poller.poll().await.unwrap(), idle);

    // This one is version 1 too.
    secrets.delete(DB);
    secrets.put(DB, "again");
    assert_eq!(poller.poll().await.unwrap(), accessed("again"));
    assert_eq!(poller.poll().await.unwrap(), idle);
    secrets.put(DB, "2");
    assert_eq!(poller.poll().await.unwrap(), accessed("2"));
    assert_eq!(poller.poll().await.unwrap(), idle);
    assert_eq!(google.count(google::Operation::AccessSecretVersion), 4);

    secrets.set_state(DB, 2, State::Disabled).unwrap();
    assert_eq!(class(poller.poll().await), Some((Reason::ItemDisabled, ErrorScope::Request)));
    secrets.set_state(DB, 2, State::Enabled).unwrap();
    poller.poll().await.unwrap();

    // The accessor's role alone does not allow asking for versions.
    google.revoke(&rig.0.identity.principal);
    google.grant(&rig.0.identity.principal, Role::Accessor, "");
    secrets.put(DB, "3");
    assert_eq!(poller.poll().await.unwrap(), accessed("3"));
    assert_eq!(poller.poll().await.unwrap().1, [Operation::Read]);
}
