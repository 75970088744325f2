//! A store in memory, for tests that need no server. It passes the same conformance suite as the
//! real providers, and its delays follow tokio's clock.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason};
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep};

use crate::context::Context;
use crate::credential::{CredentialHandle, CredentialRef};
use crate::error::StoreError;
use crate::item::{Fields, Item, ItemRef, Metadata};
use crate::store::{Cached, Fetched, Poll, PollStart, Store, StoreConfig, StoreDescription};

/// The only credential that a fake store accepts.
pub const TOKEN: &str = "fake-token";

/// The contents and faults of a fake store. Clones share them.
#[derive(Clone, Default)]
pub struct FakeStore(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    items: HashMap<String, Item>,
    last_version: u64,
    faults: HashMap<Call, StoreError>,
    delays: HashMap<Call, Duration>,
    log: Vec<(Call, Instant)>,
}

/// A call of a [`Store`] method.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    /// [`Store::begin_poll`].
    BeginPoll,
    /// [`Store::get`], for this path.
    Get(String),
    /// [`Store::check`].
    Check,
}

impl Call {
    /// A read of `path`.
    pub fn get(path: &str) -> Self {
        Self::Get(path.to_owned())
    }
}

impl FakeStore {
    /// Creates or replaces an item, which gets a new version.
    pub fn put(&self, path: &str, fields: &[(&str, &str)]) {
        let mut state = self.0.lock();
        state.last_version += 1;
        let metadata = Metadata { version: Some(state.last_version.into()), ..Metadata::default() };
        let item = Item { raw: None, fields: unique(fields), metadata };
        state.items.insert(path.to_owned(), item);
    }

    /// Replaces an item's fields and keeps its version, so that only a refresh shows the change.
    pub fn put_quietly(&self, path: &str, fields: &[(&str, &str)]) {
        if let Some(item) = self.0.lock().items.get_mut(path) {
            item.fields = unique(fields);
        }
    }

    /// Deletes an item.
    pub fn remove(&self, path: &str) {
        self.0.lock().items.remove(path);
    }

    /// Makes `call` fail from now on.
    pub fn fail(&self, call: Call, error: StoreError) {
        self.0.lock().faults.insert(call, error);
    }

    /// Makes `call` take this long from now on. It answers with what was true when it began.
    pub fn delay(&self, call: Call, delay: Duration) {
        self.0.lock().delays.insert(call, delay);
    }

    /// Ends every fault and delay, for calls that have not begun yet.
    pub fn heal(&self) {
        let mut state = self.0.lock();
        state.faults.clear();
        state.delays.clear();
    }

    /// When each such call began, oldest first.
    pub fn calls(&self, call: &Call) -> Vec<Instant> {
        let state = self.0.lock();
        state.log.iter().filter(|(logged, _)| logged == call).map(|(_, at)| *at).collect()
    }

    /// The store, opened with the right credential.
    pub fn connect(&self) -> Box<dyn Store> {
        let token = CredentialHandle::new(|| async { Ok(TOKEN.into()) });
        Box::new(FakeClient { store: self.clone(), token })
    }

    async fn answer<T>(
        &self,
        call: Call,
        answer: impl FnOnce(&State) -> Result<T, Problem>,
    ) -> Result<T, StoreError> {
        let (result, delay) = {
            let mut state = self.0.lock();
            state.log.push((call.clone(), Instant::now()));
            let result = match state.faults.get(&call) {
                Some(error) => Err(error.clone()),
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

impl StoreConfig for FakeStore {
    fn describe(&self) -> StoreDescription {
        StoreDescription { product: "Fake", address: "(in memory)".into(), scope: String::new() }
    }

    fn credentials(&self) -> Vec<CredentialRef> {
        vec![token_ref()]
    }

    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem> {
        Ok(Box::new(FakeClient { store: self.clone(), token: context.credential(token_ref())? }))
    }
}

struct FakeClient {
    store: FakeStore,
    token: CredentialHandle,
}

impl Store for FakeClient {
    fn begin_poll(&self, _: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>> {
        async {
            if self.token.read().await?.expose_secret() != TOKEN {
                let cause = "the store does not accept the token";
                return Err(Problem::new(Reason::SourceDenied, cause).fix("replace it").into());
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
            let is_wanted =
                |found: &&Item| item.version.is_none() || item.version == found.metadata.version;
            match state.items.get(&item.path).filter(is_wanted) {
                Some(found) if cached == Cached::Item(&found.metadata) => Ok(Fetched::Unchanged),
                Some(found) => Ok(Fetched::Item(found.clone())),
                None => {
                    let cause = format!("there is no item {}", item.path);
                    Err(Problem::new(Reason::ItemNotFound, cause).fix("check the path"))
                }
            }
        };
        self.store.answer(Call::get(&item.path), read).boxed()
    }

    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        self.store.answer(Call::Check, |_| Ok(())).boxed()
    }
}

fn token_ref() -> CredentialRef {
    CredentialRef::Secret { name: "fake".into(), key: "token".into() }
}

fn unique(fields: &[(&str, &str)]) -> Fields {
    let fields = fields.iter().map(|&(name, value)| (name.to_owned(), value.into()));
    Fields::Unique(BTreeMap::from_iter(fields))
}
