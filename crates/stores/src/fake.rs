//! A store in memory, for tests that need no server. It passes the same conformance suite as the
//! real providers, and its delays follow tokio's clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use tokio::time::{Instant, sleep};

use crate::context::Context;
use crate::credential::{CredentialHandle, CredentialRef};
use crate::error::StoreError;
use crate::item::{Fields, Item, ItemRef, Metadata, Sequence, Version};
use crate::layout::ItemLayout;
use crate::store::{
    Cached, Child, Fetched, Folders, Poll, PollCause, PollStart, Store, StoreConfig,
    StoreDescription,
};

/// The credential that a fake store accepts, until [`FakeStore::accept_only`].
pub const TOKEN: &str = "fake-token";

/// The contents and faults of a fake store. Clones share them.
#[derive(Clone, Default)]
pub struct FakeStore(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    items: HashMap<String, Item>,
    /// The earlier versions of each item.
    history: HashMap<String, Vec<Item>>,
    /// Versions are numbered across all items.
    lost: HashMap<Version, Loss>,
    last_version: u64,
    faults: HashMap<Call, StoreError>,
    delays: HashMap<Call, Duration>,
    log: Vec<(Call, Instant)>,
    token: Option<String>,
    quota: Option<Quota>,
    upkeep_interval: Option<Duration>,
}

/// How a version ceases to be readable, while its item stays listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// It can be brought back.
    Deleted,
    /// It is gone for good.
    Destroyed,
}

/// Fills again each second, as Vault's does.
struct Quota {
    per_second: usize,
    left: usize,
    filled: Instant,
}

/// A call of a [`Store`] method.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// [`Store::begin_poll`].
    BeginPoll,
    /// [`Store::get`], for this path.
    Get(String),
    /// [`Folders::children`], for this folder.
    List(String),
    /// [`Store::check`].
    Check,
    /// [`Store::begin_poll`] with [`PollCause::Refresh`], which also counts as a `BeginPoll`.
    Refresh,
    /// [`Store::upkeep`], when some was due.
    Upkeep,
    /// [`Store::close`].
    Close,
}

impl Call {
    /// A read of `path`.
    pub fn get(path: &str) -> Self {
        Self::Get(path.to_owned())
    }

    /// A request for what is directly in `folder`.
    pub fn list(folder: &str) -> Self {
        Self::List(folder.to_owned())
    }
}

impl FakeStore {
    /// Creates or replaces an item, which gets a new version.
    pub fn put(&self, path: &str, fields: &[(&str, &str)]) {
        self.write(path, unique(fields));
    }

    /// The same for an item that is one value, as a cloud's is.
    pub fn put_value(&self, path: &str, value: &str) {
        self.write(path, Fields::Single(value.into()));
    }

    fn write(&self, path: &str, fields: Fields) {
        let mut state = self.0.lock();
        state.last_version += 1;
        let number = state.last_version;
        let sequence = Some(Sequence { number, written: None });
        let metadata = Metadata { version: Some(number.into()), sequence, ..Metadata::default() };
        let item = Item { raw: None, fields, metadata };
        if let Some(earlier) = state.items.insert(path.to_owned(), item) {
            state.history.entry(path.to_owned()).or_default().push(earlier);
        }
    }

    /// Makes one version unreadable. No two items have a version in common.
    pub fn lose(&self, version: Version, loss: Loss) {
        self.0.lock().lost.insert(version, loss);
    }

    /// Replaces an item's fields and keeps its version, so that only a refresh shows the change.
    pub fn put_quietly(&self, path: &str, fields: &[(&str, &str)]) {
        if let Some(item) = self.0.lock().items.get_mut(path) {
            item.fields = unique(fields);
        }
    }

    /// Deletes an item, with all its versions.
    pub fn remove(&self, path: &str) {
        let mut state = self.0.lock();
        state.items.remove(path);
        state.history.remove(path);
    }

    /// The items as they are now.
    pub fn snapshot(&self) -> HashMap<String, Item> {
        self.0.lock().items.clone()
    }

    /// Serves the items of a `snapshot`, as a restored store or a lagging replica does.
    pub fn restore(&self, snapshot: &HashMap<String, Item>) {
        self.0.lock().items.clone_from(snapshot);
    }

    /// Denies every other credential from now on.
    pub fn accept_only(&self, token: &str) {
        self.0.lock().token = Some(token.to_owned());
    }

    /// Refuses reads, lists and checks beyond so many `per_second`, and does not say for how long.
    pub fn limit(&self, per_second: usize) {
        self.0.lock().quota = Some(Quota { per_second, left: per_second, filled: Instant::now() });
    }

    /// Asks for upkeep at this interval.
    pub fn need_upkeep(&self, interval: Duration) {
        self.0.lock().upkeep_interval = Some(interval);
    }

    /// Makes `call` fail from now on.
    pub fn fail(&self, call: Call, error: StoreError) {
        self.0.lock().faults.insert(call, error);
    }

    /// Makes `call` take this long from now on. It answers with what was true when it began.
    pub fn delay(&self, call: Call, delay: Duration) {
        self.0.lock().delays.insert(call, delay);
    }

    /// Ends every fault, delay and quota, for calls that have not begun yet.
    pub fn heal(&self) {
        let mut state = self.0.lock();
        state.faults.clear();
        state.delays.clear();
        state.quota = None;
    }

    /// When each such call began, oldest first.
    pub fn calls(&self, call: &Call) -> Vec<Instant> {
        let state = self.0.lock();
        state.log.iter().filter(|(logged, _)| logged == call).map(|(_, at)| *at).collect()
    }

    /// The store, opened with the right credential.
    pub fn connect(&self) -> Box<dyn Store> {
        let token = CredentialHandle::new(|| async { Ok(TOKEN.into()) });
        Box::new(FakeClient::new(self, token))
    }

    async fn answer<T>(
        &self,
        call: Call,
        answer: impl FnOnce(&State) -> Result<T, Problem>,
    ) -> Result<T, StoreError> {
        let (result, delay) = {
            let mut state = self.0.lock();
            state.log.push((call.clone(), Instant::now()));
            let is_request = matches!(call, Call::Get(_) | Call::List(_) | Call::Check);
            let limited = state.quota.as_mut().filter(|_| is_request).and_then(Quota::take);
            let result = match limited.or_else(|| state.faults.get(&call).cloned()) {
                Some(error) => Err(error),
                None => answer(&state).map_err(StoreError::from),
            };
            (result, state.delays.get(&call).copied())
        };
        if let Some(delay) = delay {
            sleep(delay).await;
        }
        result
    }
}

impl ItemLayout for FakeStore {
    fn item(&self, path: &str) -> String {
        path.to_owned()
    }

    fn item_spelled(&self, text: &str) -> Option<String> {
        Some(text.to_owned())
    }

    fn path(&self, item: &str) -> Option<String> {
        Some(item.to_owned())
    }
}

impl StoreConfig for FakeStore {
    fn describe(&self) -> StoreDescription {
        StoreDescription { product: "Fake", address: "(in memory)".into(), scope: String::new() }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        vec![token_ref()]
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        Ok(Box::new(FakeClient::new(self, context.credential(token_ref())?)))
    }
}

impl State {
    fn find(&self, wanted: &ItemRef) -> Result<&Item, Problem> {
        let absent =
            |cause: String| Problem::new(Reason::ItemNotFound, cause).fix("check the path");
        let (path, latest) = (&wanted.path, self.items.get(&wanted.path));
        let found = match wanted.version() {
            None => latest.ok_or_else(|| absent(format!("there is no item {path}")))?,
            Some(version) => {
                let mut all = self.history.get(path).into_iter().flatten().chain(latest);
                all.find(|item| item.metadata.version.as_ref() == Some(version)).ok_or_else(
                    || absent(format!("the store keeps no version {version} of {path}")),
                )?
            }
        };
        match found.metadata.version.as_ref().and_then(|version| self.lost.get(version)) {
            Some(Loss::Deleted) => Err(absent(format!("this version of {path} is deleted"))),
            Some(Loss::Destroyed) => Err(absent(format!("this version of {path} is destroyed"))),
            None => Ok(found),
        }
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>, Problem> {
        let below =
            self.items.keys().filter_map(|path| path.strip_prefix(folder)?.strip_prefix('/'));
        let children = Vec::from_iter(below.map(|path| match path.split_once('/') {
            Some((name, _)) => Child::Folder(name.to_owned()),
            None => Child::Item(path.to_owned()),
        }));
        if children.is_empty() {
            let cause = format!("there is no folder {folder}");
            return Err(Problem::new(Reason::ItemNotFound, cause).fix("check the path"));
        }
        Ok(children)
    }
}

impl Quota {
    /// The refusal, if this second's requests are used up.
    fn take(&mut self) -> Option<StoreError> {
        let seconds = self.filled.elapsed().as_secs();
        if seconds > 0 {
            (self.left, self.filled) =
                (self.per_second, self.filled + Duration::from_secs(seconds));
        }
        let is_used_up = self.left == 0;
        self.left = self.left.saturating_sub(1);
        let problem = || Problem::new(Reason::RateLimited, "the store limits the rate of requests");
        is_used_up.then(|| StoreError::rate_limited(problem(), None))
    }
}

struct FakeClient {
    store: FakeStore,
    credential: CredentialHandle,
    /// What the latest poll began with.
    token: Mutex<SecretString>,
    last_upkeep: Mutex<Instant>,
}

impl FakeClient {
    fn new(store: &FakeStore, credential: CredentialHandle) -> Self {
        let last_upkeep = Mutex::new(Instant::now());
        Self { store: store.clone(), credential, token: Mutex::default(), last_upkeep }
    }

    fn authorize(&self, state: &State) -> Result<(), Problem> {
        if self.token.lock().expose_secret() == state.token.as_deref().unwrap_or(TOKEN) {
            return Ok(());
        }
        let cause = "the store does not accept the token";
        Err(Problem::new(Reason::SourceDenied, cause).fix("replace it"))
    }
}

impl Folders for FakeClient {
    fn children<'a>(&'a self, folder: &'a str) -> BoxFuture<'a, Result<Vec<Child>, StoreError>> {
        let list = move |state: &State| self.authorize(state).and_then(|()| state.children(folder));
        self.store.answer(Call::list(folder), list).boxed()
    }
}

impl Store for FakeClient {
    fn product(&self) -> &'static str {
        "the fake store"
    }

    fn begin_poll(&self, poll: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>> {
        async move {
            let token = self.credential.read().await?;
            *self.token.lock() = token;
            if poll.cause == PollCause::Refresh {
                self.store.answer(Call::Refresh, |_| Ok(())).await?;
            }
            self.store.answer(Call::BeginPoll, |_| Ok(PollStart::Unchecked)).await
        }
        .boxed()
    }

    fn get<'a>(
        &'a self,
        item: &'a ItemRef,
        cached: Cached<'a>,
    ) -> BoxFuture<'a, Result<Fetched, StoreError>> {
        let read = move |state: &State| {
            self.authorize(state)?;
            let found = state.find(item)?;
            let is_known = cached == Cached::Item(&found.metadata);
            Ok(if is_known { Fetched::Unchanged } else { Fetched::Item(found.clone()) })
        };
        self.store.answer(Call::get(&item.path), read).boxed()
    }

    fn folders(&self) -> Option<&dyn Folders> {
        Some(self)
    }

    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        self.store.answer(Call::Check, |state| self.authorize(state)).boxed()
    }

    fn upkeep(&self) -> BoxFuture<'_, Option<Instant>> {
        let (mut state, mut last) = (self.store.0.lock(), self.last_upkeep.lock());
        if state.upkeep_interval.is_some_and(|interval| last.elapsed() >= interval) {
            *last = Instant::now();
            state.log.push((Call::Upkeep, *last));
        }
        std::future::ready(state.upkeep_interval.map(|interval| *last + interval)).boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.store.answer(Call::Close, |_| Ok(())).map(drop).boxed()
    }
}

fn token_ref() -> CredentialRef {
    CredentialRef::Secret { name: "fake".into(), key: "token".into() }
}

fn unique(fields: &[(&str, &str)]) -> Fields {
    let fields = fields.iter().map(|&(name, value)| (name.to_owned(), value.into()));
    Fields::Unique(BTreeMap::from_iter(fields))
}
