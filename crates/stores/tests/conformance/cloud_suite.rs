//! The further cases for a cloud, whose items are single values, and what it supplies to run them.

use std::collections::BTreeMap;
use std::sync::Arc;

use lanyard_runtime::Reason;
use lanyard_stores::{
    Cached, ErrorScope, Fetched, Fields, Item, ItemRef, Metadata, Operation, Poll, StoreConfig,
    StoreError,
};

use crate::suite::{Backend, INTERVAL, Opened, class, fetched};

/// A running cloud, and the means to change it behind the provider's back. A `name` is a secret's
/// whole name in the store.
pub trait Cloud: Sized {
    /// What the configuration's prefix puts before every name, such as `team/` or `team-`.
    const PREFIX: &'static str;
    /// Whether a value can be any bytes.
    const HAS_BINARY: bool;
    /// The faults that the store has and its server can make.
    const FAULTS: &'static [Fault];
    /// How many calls an idle poll of [`IDLE_SECRETS`] takes.
    const IDLE_CALLS: usize;

    async fn start() -> Self;
    /// A configuration with [`Cloud::PREFIX`] and one credential, which may read every secret.
    fn config(&self) -> &dyn StoreConfig;
    fn credential(&self) -> String;
    /// One of the right form that the cloud refuses. It has `hunter2` in it.
    fn wrong_credential(&self) -> String {
        "hunter2".to_owned()
    }
    /// Creates the secret, or adds a version.
    async fn put(&self, name: &str, value: &[u8]);
    /// Deletes it for good, so that the name can be used again.
    async fn remove(&self, name: &str);
    /// Makes reads of the secret fail in that way, until [`Cloud::mend`].
    async fn spoil(&self, name: &str, fault: Fault);
    async fn mend(&self, name: &str, fault: Fault);
    /// Makes the store fail every request, until [`Cloud::recover`].
    async fn break_down(&self);
    async fn recover(&self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Denied,
    /// The latest version is disabled, and an earlier one is not.
    Disabled,
    /// It can still be recovered.
    Deleted,
    /// Other requests may be throttled too.
    Throttled,
}

pub const IDLE_SECRETS: usize = 30;

/// Defines a test for each case that applies to a [`Cloud`].
macro_rules! cloud_conformance {
    ($cloud:ty) => {
        store_conformance!(
            crate::cloud_suite::AsBackend<$cloud>:
            names_and_values_arrive_as_stored,
            a_change_is_never_called_unchanged,
            an_absent_item_fails_alone,
            an_unknown_version_is_never_answered_with_the_latest,
            an_outage_is_not_an_absence_and_ends_by_itself,
            a_wrong_credential_is_denied_until_it_is_replaced,
            only_declared_credentials_are_read_and_none_by_opening
        );
        cloud_conformance!(
            $cloud:
            a_value_keeps_its_bytes_and_its_version_reads_it_again,
            no_path_or_folder_leaves_the_prefix,
            each_fault_says_why_and_ends_when_it_is_mended,
            an_idle_poll_is_cheap_and_misses_no_change
        );
    };
    ($cloud:ty: $($case:ident),+) => {$(
        #[tokio::test]
        async fn $case() {
            let cloud = <$cloud as crate::cloud_suite::Cloud>::start().await;
            crate::cloud_suite::$case(crate::cloud_suite::AsBackend(cloud)).await;
        }
    )+};
}

/// A cloud for the cases of all stores. It keeps an item's fields as a JSON object.
pub struct AsBackend<C>(pub C);

impl<C: Cloud> Backend for AsBackend<C> {
    const ODD_NAME: &'static str = "0dd-Name";

    async fn start() -> Self {
        Self(C::start().await)
    }

    fn config(&self) -> &dyn StoreConfig {
        self.0.config()
    }

    fn credential(&self) -> String {
        self.0.credential()
    }

    fn wrong_credential(&self) -> String {
        self.0.wrong_credential()
    }

    fn path(&self, name: &str) -> String {
        name.to_owned()
    }

    async fn put(&self, name: &str, fields: &[(&str, &str)]) {
        let members: BTreeMap<&str, &str> = fields.iter().copied().collect();
        self.put_value(name, &serde_json::to_vec(&members).unwrap()).await;
    }

    async fn remove(&self, name: &str) {
        self.0.remove(&Self::name(name)).await;
    }

    async fn break_down(&self) {
        self.0.break_down().await;
    }

    async fn recover(&self) {
        self.0.recover().await;
    }
}

impl<C: Cloud> AsBackend<C> {
    /// The secret at `path`. In a store with no subfolders, `/` stands for `-`.
    fn name(path: &str) -> String {
        let path = if C::PREFIX.ends_with('/') { path.to_owned() } else { path.replace('/', "-") };
        format!("{}{path}", C::PREFIX)
    }

    pub async fn put_value(&self, path: &str, value: &[u8]) -> ItemRef {
        self.0.put(&Self::name(path), value).await;
        ItemRef::latest(path)
    }
}

pub fn value_of(item: &Item) -> &[u8] {
    let Fields::Single(value) = &item.fields else { panic!("the item is not one value") };
    value.expose()
}

/// A routine poll of the `known` items, as the poller makes it.
pub async fn poll_all(
    opened: &Opened,
    known: &[(ItemRef, Metadata)],
) -> Result<Vec<Fetched>, StoreError> {
    opened.store.announce(known.iter().map(|(item, _)| Arc::new(item.clone())).collect());
    opened.store.begin_poll(Poll::scheduled(INTERVAL)).await?;
    let mut all = Vec::new();
    for (item, metadata) in known {
        all.push(opened.store.get(item, Cached::Item(metadata)).await?);
    }
    Ok(all)
}

/// Undoing a change relies on the versions.
pub async fn a_value_keeps_its_bytes_and_its_version_reads_it_again<C: Cloud>(cloud: AsBackend<C>) {
    let mut values: Vec<&[u8]> = vec![&b" text\r\n"[..], "é \"\\".as_bytes()];
    values.extend(C::HAS_BINARY.then_some(&b"\x00\xff\xfe\n"[..]));
    let (mut opened, mut versions) = (Opened::new(&cloud), Vec::new());
    for value in &values {
        let item = opened.read(&cloud.put_value("db", value).await).await.unwrap();
        assert_eq!(value_of(&item), *value);
        versions.push(item.metadata.version.unwrap());
    }
    for (version, value) in versions.into_iter().zip(values) {
        let item = opened.read(&ItemRef::at("db", version.clone())).await.unwrap();
        assert_eq!(value_of(&item), value);
        assert_eq!(item.metadata.version, Some(version));
    }
}

pub async fn no_path_or_folder_leaves_the_prefix<C: Cloud>(cloud: AsBackend<C>) {
    let (stem, separator) = C::PREFIX.split_at(C::PREFIX.len() - 1);
    for outside in [format!("{stem}2{separator}web{separator}x"), format!("{stem}2{separator}db")] {
        cloud.0.put(&outside, b"outside").await;
    }
    for path in ["web", "web2/db", "web/db", "web/a/b"] {
        cloud.put_value(path, path.as_bytes()).await;
    }
    let mut opened = Opened::new(&cloud);
    let members = opened.list("web").await.unwrap().members;
    assert_eq!(members, [format!("a{separator}b"), "db".to_owned()]);
    for (member, expected) in members.iter().zip(["web/a/b", "web/db"]) {
        let item = opened.read(&ItemRef::latest(format!("web/{member}"))).await.unwrap();
        assert_eq!(value_of(&item), expected.as_bytes());
    }
    assert_eq!(
        class(opened.list("never").await),
        Some((Reason::ItemNotFound, ErrorScope::Request))
    );

    let refused = Some((Reason::InvalidSpec, ErrorScope::Request));
    opened.calls.lock().clear();
    let parent = format!("../{}2/db", stem.trim_start_matches('/'));
    let arn = "arn:aws:secretsmanager:eu-west-1:123456789012:secret:db-AbCdEf";
    for path in [parent.as_str(), "/db", "web/..", "db:1", "db?a=b", "%2e%2e", arn] {
        assert_eq!(class(opened.read(&ItemRef::latest(path)).await), refused, "{path}");
        assert_eq!(class(opened.list(path).await), refused, "{path}");
    }
    assert!(opened.calls.lock().is_empty());
}

pub async fn each_fault_says_why_and_ends_when_it_is_mended<C: Cloud>(cloud: AsBackend<C>) {
    let (mut opened, name) = (Opened::new(&cloud), AsBackend::<C>::name("db"));
    cloud.put_value("db", b"old").await;
    let db = cloud.put_value("db", b"hunter2").await;
    for &fault in C::FAULTS {
        opened.read(&db).await.unwrap();
        cloud.0.spoil(&name, fault).await;
        let error = opened.poll(&db, Cached::Bypass).await.unwrap_err();
        let (reason, scope, word) = match fault {
            Fault::Denied => (Reason::SourceDenied, ErrorScope::Request, "cannot read"),
            Fault::Disabled => (Reason::ItemDisabled, ErrorScope::Request, "disabled"),
            Fault::Deleted => (Reason::ItemNotFound, ErrorScope::Request, "delet"),
            Fault::Throttled => (Reason::RateLimited, ErrorScope::RateLimit, ""),
        };
        assert_eq!((error.problem.reason, error.scope), (reason, scope), "{fault:?}: {error:?}");
        let message = error.problem.to_string();
        assert!(message.contains(word) && !message.contains("hunter2"), "{message}");
        assert!(fault == Fault::Throttled || error.problem.suggested_fix().is_some(), "{message}");
        // A message that differed would be a write of status on every retry.
        assert_eq!(opened.read(&db).await.unwrap_err().problem, error.problem);

        cloud.0.mend(&name, fault).await;
        assert_eq!(value_of(&opened.read(&db).await.unwrap()), b"hunter2", "{fault:?}");
    }
}

pub async fn an_idle_poll_is_cheap_and_misses_no_change<C: Cloud>(cloud: AsBackend<C>) {
    let (mut opened, mut known) = (Opened::new(&cloud), Vec::new());
    for index in 0..IDLE_SECRETS {
        let item = cloud.put_value(&format!("item-{index}"), b"1").await;
        let metadata = opened.read(&item).await.unwrap().metadata;
        known.push((item, metadata));
    }
    opened.calls.lock().clear();
    poll_all(&opened, &known).await.unwrap();
    let calls = std::mem::take(&mut *opened.calls.lock());
    assert_eq!(calls.len(), C::IDLE_CALLS, "{calls:?}");
    assert_eq!(calls.contains(&Operation::Read), C::IDLE_CALLS >= IDLE_SECRETS, "{calls:?}");

    cloud.put_value("item-7", b"2").await;
    let changed = poll_all(&opened, &known).await.unwrap().swap_remove(7);
    assert_eq!(value_of(&fetched(changed)), b"2");
}
