//! The cases, and what a provider supplies to run them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use lanyard_api::lanyard::SecretSourceSpec;
use lanyard_net::Guard;
use lanyard_runtime::permissions::Identity;
use lanyard_runtime::{Problem, Reason};
use lanyard_stores::fake::Loss;
use lanyard_stores::{
    CLAIMS, Cached, CallCounter, CredentialRef, CredentialResolver, ErrorScope, Fetched, Fields,
    Http, Item, ItemRef, Listing, Operation, Poll, PollCause, Store, StoreConfig, StoreError,
    Version,
};
use parking_lot::Mutex;
use secrecy::SecretString;
use serde_json::{Value, json};

pub const INTERVAL: Duration = Duration::from_secs(60);

/// A running store, and the means to change it behind the provider's back.
pub trait Backend {
    /// Whether the store numbers the versions of an item.
    const HAS_VERSIONS: bool = true;
    /// Whether an earlier version can be read.
    const KEEPS_VERSIONS: bool = Self::HAS_VERSIONS;
    const HAS_FOLDERS: bool = true;
    /// A name with the least usual characters that the store allows.
    const ODD_NAME: &'static str = "odd name";

    async fn start() -> Self;
    /// A configuration for this store, with one credential.
    fn config(&self) -> &dyn StoreConfig;
    /// A value of that credential which the store accepts.
    fn credential(&self) -> String;
    /// One that it refuses. It has `hunter2` in it.
    fn wrong_credential(&self) -> String {
        "hunter2".to_owned()
    }
    /// The provider's path for the item called `name`.
    fn path(&self, name: &str) -> String;
    async fn put(&self, name: &str, fields: &[(&str, &str)]);
    async fn remove(&self, name: &str);
    /// Only for a store that keeps versions.
    async fn lose(&self, name: &str, version: u64, loss: Loss) {
        panic!("version {version} of {name} cannot be {loss:?} in this store");
    }
    /// Makes the store fail every request, until [`Backend::recover`].
    async fn break_down(&self);
    async fn recover(&self);
}

/// Defines a test for each case that needs a [`Backend`].
macro_rules! store_conformance {
    ($backend:ty) => {
        store_conformance!(
            $backend:
            names_and_values_arrive_as_stored,
            a_change_is_never_called_unchanged,
            versions_are_in_order_and_a_rewritten_item_is_new,
            an_absent_item_fails_alone,
            an_unknown_version_is_never_answered_with_the_latest,
            an_earlier_version_is_read_until_it_is_lost_or_else_refused,
            a_folder_lists_all_below_it_and_nothing_else_or_else_is_refused,
            an_outage_is_not_an_absence_and_ends_by_itself,
            a_wrong_credential_is_denied_until_it_is_replaced,
            only_declared_credentials_are_read_and_none_by_opening
        );
    };
    ($backend:ty: $($case:ident),+) => {$(
        #[tokio::test]
        async fn $case() {
            crate::suite::$case(<$backend as crate::suite::Backend>::start().await).await;
        }
    )+};
}

/// Defines a test for each case that needs no server. `$specs` takes an address, and returns a valid
/// spec for each way to log in.
macro_rules! config_conformance {
    ($specs:expr) => {
        #[test]
        fn credentials_and_claims_agree() {
            crate::suite::credentials_and_claims_agree($specs);
        }

        #[test]
        fn an_address_passes_the_guard_and_shows_no_password() {
            crate::suite::an_address_passes_the_guard_and_shows_no_password($specs);
        }
    };
}

/// Gives one value for any credential, and remembers what was asked for.
#[derive(Default)]
pub struct Resolver {
    value: Mutex<String>,
    asked: Mutex<Vec<CredentialRef>>,
}

impl CredentialResolver for Resolver {
    fn resolve(&self, reference: &CredentialRef) -> BoxFuture<'_, Result<SecretString, Problem>> {
        self.asked.lock().push(reference.clone());
        async { Ok(self.value.lock().as_str().into()) }.boxed()
    }
}

/// The provider under test, used as a poller uses it.
pub struct Opened {
    pub store: Box<dyn Store>,
    resolver: Arc<Resolver>,
    /// The calls to a cloud.
    pub calls: Arc<Mutex<Vec<Operation>>>,
}

impl Opened {
    pub fn new(backend: &impl Backend) -> Self {
        lanyard_net::install_tls_provider();
        let resolver = Arc::new(Resolver::default());
        *resolver.value.lock() = backend.credential();
        let calls = Arc::new(Mutex::new(Vec::new()));
        let counted = calls.clone();
        let http =
            Http::default().counting(CallCounter::new(move |_, call| counted.lock().push(call)));
        let store = lanyard_stores::open(backend.config(), http, resolver.clone());
        Self { store: store.unwrap(), resolver, calls }
    }

    /// A poll that reads one item.
    pub async fn poll(
        &mut self,
        item: &ItemRef,
        cached: Cached<'_>,
    ) -> Result<Fetched, StoreError> {
        self.store.begin_poll(Poll::scheduled(INTERVAL)).await?;
        self.store.get(item, cached).await
    }

    pub async fn read(&mut self, item: &ItemRef) -> Result<Item, StoreError> {
        self.poll(item, Cached::Nothing).await.map(fetched)
    }

    /// A poll that lists one folder.
    pub async fn list(&mut self, folder: &str) -> Result<Listing, StoreError> {
        self.store.begin_poll(Poll::scheduled(INTERVAL)).await?;
        lanyard_stores::list(&*self.store, folder, &|_| Ok(())).await
    }

    /// A poll that reads nothing.
    async fn check(&mut self) -> Result<(), StoreError> {
        self.store.begin_poll(Poll::scheduled(INTERVAL)).await?;
        self.store.check().await
    }
}

pub fn fetched(fetched: Fetched) -> Item {
    match fetched {
        Fetched::Item(item) => item,
        Fetched::Unchanged => panic!("the item is wrongly called unchanged"),
    }
}

/// A cloud's one value is taken for a JSON object of texts.
#[track_caller]
pub fn assert_fields(item: &Item, expected: &[(&str, &str)]) {
    let fields: BTreeMap<_, _> = match item.fields.clone() {
        Fields::Unique(fields) => fields,
        Fields::Single(value) => {
            let members: BTreeMap<String, String> = serde_json::from_slice(value.expose()).unwrap();
            members.into_iter().map(|(name, text)| (name, text.into())).collect()
        }
        Fields::Ranked(fields) => {
            fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
        }
    };
    let text = |value| str::from_utf8(value).unwrap();
    let fields = fields.iter().map(|(name, value)| (name.as_str(), text(value.expose())));
    assert_eq!(BTreeMap::from_iter(fields), BTreeMap::from_iter(expected.iter().copied()));
}

/// Stores the item `db`, and names it.
pub async fn put_db(backend: &impl Backend, password: &str) -> ItemRef {
    backend.put("db", &[("password", password)]).await;
    ItemRef::latest(backend.path("db"))
}

pub fn class<T>(result: Result<T, StoreError>) -> Option<(Reason, ErrorScope)> {
    result.err().map(|error| (error.problem.reason, error.scope))
}

pub async fn names_and_values_arrive_as_stored<B: Backend>(backend: B) {
    let fields =
        [("API Key", " hunter2\n"), ("API-Key", "\"2\""), ("ключ", "é"), ("..", r#"{"a": 1}"#)];
    backend.put(B::ODD_NAME, &fields).await;
    let wanted = ItemRef::latest(backend.path(B::ODD_NAME));
    let item = Opened::new(&backend).read(&wanted).await.unwrap();
    assert_fields(&item, &fields);
    assert!(!format!("{item:?}").contains("hunter2"));
}

pub async fn a_change_is_never_called_unchanged(backend: impl Backend) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let first = opened.read(&db).await.unwrap();
    let again = opened.poll(&db, Cached::Item(&first.metadata)).await.unwrap();
    assert!(again == Fetched::Unchanged || again == Fetched::Item(first.clone()), "{again:?}");
    for cached in [Cached::Nothing, Cached::Bypass] {
        assert_eq!(fetched(opened.poll(&db, cached).await.unwrap()), first);
    }

    put_db(&backend, "2").await;
    let changed = opened.poll(&db, Cached::Item(&first.metadata)).await.unwrap();
    assert_fields(&fetched(changed), &[("password", "2")]);

    // A new item's versions may start again.
    backend.remove("db").await;
    put_db(&backend, "3").await;
    let recreated = opened.poll(&db, Cached::Item(&first.metadata)).await.unwrap();
    assert_fields(&fetched(recreated), &[("password", "3")]);
}

/// The engine relies on this to keep a lagging replica from undoing a change.
pub async fn versions_are_in_order_and_a_rewritten_item_is_new<B: Backend>(backend: B) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let first = opened.read(&db).await.unwrap().metadata;
    put_db(&backend, "2").await;
    let second = opened.read(&db).await.unwrap().metadata;
    assert_eq!(first.is_older_than(&second), B::HAS_VERSIONS, "{first:?} {second:?}");
    assert!(!second.is_older_than(&first) && !second.is_older_than(&second));

    backend.remove("db").await;
    put_db(&backend, "3").await;
    let rewritten = opened.read(&db).await.unwrap().metadata;
    assert!(!rewritten.is_older_than(&second), "{rewritten:?} {second:?}");
}

pub async fn an_absent_item_fails_alone(backend: impl Backend) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let [removed, never] = ["removed", "never"].map(|name| ItemRef::latest(backend.path(name)));
    backend.put("removed", &[("password", "2")]).await;
    let known = opened.read(&removed).await.unwrap().metadata;
    backend.remove("removed").await;

    opened.store.begin_poll(Poll::scheduled(INTERVAL)).await.unwrap();
    let reads =
        [(&removed, Cached::Item(&known)), (&never, Cached::Nothing), (&db, Cached::Nothing)];
    let results = join_all(reads.map(|(item, cached)| opened.store.get(item, cached))).await;
    let absent = Some((Reason::ItemNotFound, ErrorScope::Request));
    assert_eq!(Vec::from_iter(results.into_iter().map(class)), [absent, absent, None]);
    assert_eq!(opened.store.check().await, Ok(()));
}

pub async fn an_unknown_version_is_never_answered_with_the_latest(backend: impl Backend) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    for version in ["999", "0", "NO-SUCH-ALIAS"] {
        let pinned = ItemRef::at(&db.path, Version(version.into()));
        let (reason, scope) = class(opened.read(&pinned).await).unwrap();
        assert!(
            matches!(reason, Reason::ItemNotFound | Reason::InvalidSpec),
            "{version}: {reason}"
        );
        assert_eq!(scope, ErrorScope::Request);
    }
}

/// Undoing a change relies on this.
pub async fn an_earlier_version_is_read_until_it_is_lost_or_else_refused<B: Backend>(backend: B) {
    let (mut opened, mut numbers) = (Opened::new(&backend), Vec::new());
    for password in ["1", "2", "3"] {
        let metadata = opened.read(&put_db(&backend, password).await).await.unwrap().metadata;
        numbers.push(metadata.sequence.map_or(1, |sequence| sequence.number));
    }
    let at = |number: u64| ItemRef::at(backend.path("db"), number.into());
    if !B::KEEPS_VERSIONS {
        let refusal = Some((Reason::InvalidSpec, ErrorScope::Request));
        return assert_eq!(class(opened.read(&at(numbers[0])).await), refusal);
    }
    let first = opened.read(&at(numbers[0])).await.unwrap();
    assert_fields(&first, &[("password", "1")]);
    assert_eq!(first.metadata.sequence.unwrap().number, numbers[0]);

    backend.lose("db", numbers[0], Loss::Destroyed).await;
    backend.lose("db", numbers[1], Loss::Deleted).await;
    let cases = [(numbers[0], "is destroyed"), (numbers[1], "is deleted"), (99, "no version 99")];
    for (number, words) in cases {
        let problem = opened.read(&at(number)).await.unwrap_err().problem;
        assert_eq!(problem.reason, Reason::ItemNotFound);
        assert!(problem.cause().contains(words), "{problem}");
    }
    assert_fields(&opened.read(&at(numbers[2])).await.unwrap(), &[("password", "3")]);
}

pub async fn a_folder_lists_all_below_it_and_nothing_else_or_else_is_refused<B: Backend>(
    backend: B,
) {
    let (web, mut opened) = (backend.path("web"), Opened::new(&backend));
    if !B::HAS_FOLDERS {
        let problem = opened.list(&web).await.unwrap_err().problem;
        assert_eq!(problem.reason, Reason::InvalidSpec);
        return assert!(problem.cause().contains(backend.config().describe().product), "{problem}");
    }
    for name in ["web", "web2/db", "web/z", "web/db", "web/db/odd name", "web/a/b/c"] {
        backend.put(name, &[("name", name)]).await;
    }
    let listing = opened.list(&web).await.unwrap();
    assert_eq!(listing.members, ["a/b/c", "db", "db/odd name", "z"]);
    assert_eq!(listing.requests, 4);
    for member in &listing.members {
        let item = opened.read(&ItemRef::latest(format!("{web}/{member}"))).await.unwrap();
        assert_fields(&item, &[("name", &format!("web/{member}"))]);
    }

    backend.remove("web/a/b/c").await;
    assert_eq!(opened.list(&web).await.unwrap().members, ["db", "db/odd name", "z"]);
    for name in ["never", "web/z"] {
        let absent = Some((Reason::ItemNotFound, ErrorScope::Request));
        assert_eq!(class(opened.list(&backend.path(name)).await), absent, "{name}");
    }
}

pub async fn an_outage_is_not_an_absence_and_ends_by_itself(backend: impl Backend) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    let known = opened.read(&db).await.unwrap().metadata;
    backend.break_down().await;
    let first = opened.poll(&db, Cached::Item(&known)).await.unwrap_err();
    assert_eq!((first.problem.reason, first.scope), (Reason::SourceUnavailable, ErrorScope::Store));
    // A message that differed would be a write of status on every retry.
    assert_eq!(opened.read(&db).await, Err(first.clone()));
    assert_eq!(opened.check().await, Err(first));

    backend.recover().await;
    assert_fields(&opened.read(&db).await.unwrap(), &[("password", "1")]);
}

pub async fn a_wrong_credential_is_denied_until_it_is_replaced(backend: impl Backend) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    *opened.resolver.value.lock() = backend.wrong_credential();
    for error in [opened.read(&db).await.unwrap_err(), opened.check().await.unwrap_err()] {
        assert_eq!(error.problem.reason, Reason::SourceDenied, "{error:?}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
    }
    *opened.resolver.value.lock() = backend.credential();
    // Each token of a delegate is new, so only time or a refresh ends the wait after a refusal.
    if matches!(backend.config().credentials()[..], [CredentialRef::CloudDelegate { .. }]) {
        opened
            .store
            .begin_poll(Poll { interval: INTERVAL, cause: PollCause::Refresh })
            .await
            .unwrap();
    }
    assert_fields(&opened.read(&db).await.unwrap(), &[("password", "1")]);
}

pub async fn only_declared_credentials_are_read_and_none_by_opening(backend: impl Backend) {
    let (db, mut opened) = (put_db(&backend, "1").await, Opened::new(&backend));
    assert_eq!(*opened.resolver.asked.lock(), []);
    opened.read(&db).await.unwrap();
    let mut asked = opened.resolver.asked.lock().clone();
    asked.dedup();
    assert_eq!(asked, backend.config().credentials());
}

pub fn spec(spec: Value) -> SecretSourceSpec {
    serde_json::from_value(spec).unwrap()
}

/// Admission checks the claims, and the store is given the credentials, so they must be the same.
pub fn credentials_and_claims_agree(specs: fn(&str) -> Vec<Value>) {
    let specs = specs("http://127.0.0.1:1");
    let provider = specs[0].as_object().unwrap().keys().next().unwrap().clone();
    let mut covered = Vec::new();
    for json in specs {
        let (spec, object) = (spec(json.clone()), json!({"spec": json}));
        let claimed = CLAIMS.iter().filter_map(|claim| {
            let name = object.pointer(&format!("/{}", claim.field.replace('.', "/")))?.as_str()?;
            covered.push(claim.field);
            Some((claim.identity, name.to_owned()))
        });
        let credentials = lanyard_stores::config(&spec).unwrap().credentials().into_iter();
        let declared = credentials.map(|credential| match credential {
            CredentialRef::Secret { name, .. }
            | CredentialRef::Certificate { name }
            | CredentialRef::Entries { name, .. } => (Identity::Credential, name),
            CredentialRef::Delegate { name, .. } | CredentialRef::CloudDelegate { name, .. } => {
                (Identity::Delegate, name)
            }
        });
        assert_eq!(Vec::from_iter(declared), Vec::from_iter(claimed));
    }
    for claim in CLAIMS.iter().filter(|claim| claim.field.starts_with(&format!("spec.{provider}.")))
    {
        assert!(covered.contains(&claim.field), "add a spec that sets {}", claim.field);
    }
}

/// Opening makes no connection, so nothing is sent to these addresses.
pub fn an_address_passes_the_guard_and_shows_no_password(specs: fn(&str) -> Vec<Value>) {
    lanyard_net::install_tls_provider();
    let http = Http::default().with_guard(Guard::new(vec!["127.0.0.1".parse().unwrap()]));
    let cases = [
        ("http://127.0.0.1:1", None),
        ("http://127.0.0.2:1", Some(Reason::AddressNotAllowed)),
        ("http://user:hunter2@127.0.0.1:1", Some(Reason::AddressNotAllowed)),
    ];
    for (address, expected) in cases {
        for spec in specs(address).into_iter().map(spec) {
            let config = lanyard_stores::config(&spec).unwrap();
            let opened = lanyard_stores::open(config, http.clone(), Arc::new(Resolver::default()));
            let problem = opened.err();
            assert_eq!(problem.as_ref().map(|problem| problem.reason), expected, "{address}");
            assert!(!format!("{problem:?} {:?}", config.describe()).contains("hunter2"));
        }
    }
}
