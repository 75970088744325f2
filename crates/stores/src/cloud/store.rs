//! A cloud's store, made of its provider's calls.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason};
use parking_lot::Mutex;

use super::api::{CloudApi, Found, Target};
use super::ledger::Ledger;
use super::listing::{self, NameList};
use super::login::{Credential, Login};
use super::setup::Setup;
use super::survey::{Experience, Survey};
use crate::calls::Operation;
use crate::error::{ErrorScope, StoreError};
use crate::item::{Fields, Item, ItemRef, Metadata, Version};
use crate::store::{Cached, Child, Fetched, Folders, Poll, PollStart, Store};

/// Twice what any cloud keeps in one secret. It bounds the work of `extract`.
const VALUE_LIMIT: usize = 128 << 10;

pub struct CloudStore<A: CloudApi> {
    login: Login<A>,
    ledger: Mutex<Ledger>,
    experience: Mutex<Experience>,
    /// For the next poll.
    due: Mutex<Vec<Arc<ItemRef>>>,
    /// The latest list of the present poll, which its folders share.
    listed: Mutex<Arc<tokio::sync::Mutex<Option<NameList>>>>,
}

impl<A: CloudApi> CloudStore<A> {
    pub fn new(setup: Setup, api: A) -> Self {
        Self {
            login: Login::new(setup, api),
            ledger: Mutex::default(),
            experience: Mutex::default(),
            due: Mutex::default(),
            listed: Mutex::default(),
        }
    }

    async fn begin(&self, poll: Poll) -> Result<PollStart, StoreError> {
        let due = mem::take(&mut *self.due.lock());
        if self.login.begin_poll(poll.cause).await? == Credential::Replaced {
            // Another credential may be allowed other things.
            *self.ledger.lock() = Ledger::default();
            *self.experience.lock() = Experience::default();
        }
        self.login.session().await?;
        let unconfirmed = self.ledger.lock().begin_poll(&due, poll.interval);
        let experience = *self.experience.lock();
        let mut survey = Survey::new(&self.login, &self.ledger, unconfirmed, experience);
        if due.iter().any(|item| item.is_folder()) {
            survey.names = Some(NameList::new::<A>(&self.login.setup.names.prefix));
        }
        let outcome = survey.run(poll.interval).await;
        *self.experience.lock() = survey.experience;
        *self.listed.lock() = Arc::new(tokio::sync::Mutex::new(survey.names));
        outcome.map(|()| PollStart::Unchecked)
    }

    async fn item(&self, item: &ItemRef, cached: Cached<'_>) -> Result<Fetched, StoreError> {
        let target = self.login.setup.names.target(item)?;
        if matches!(cached, Cached::Item(known) if self.ledger.lock().spares_read(item, known)) {
            return Ok(Fetched::Unchanged);
        }
        let (operation, newest) = self.ledger.lock().begin_read(item);
        let operation = if cached == Cached::Bypass { Operation::Read } else { operation };
        let read = self.read_newest(&target, operation, newest).await;
        if read.as_ref().is_err_and(is_absence) {
            self.ledger.lock().not_found(item);
        }
        let Found { fields, version, stamp, warning } = read?;
        if matches!(&fields, Fields::Single(value) if value.size() > VALUE_LIMIT) {
            let cause = format!("{} is over the limit of {} KiB", target.name, VALUE_LIMIT >> 10);
            return Err(Problem::new(Reason::LimitExceeded, cause)
                .fix("check the endpoint")
                .into());
        }
        let metadata = Metadata { version: Some(version), warning, ..Metadata::default() };
        self.ledger.lock().found(item, target, metadata.clone(), stamp);
        Ok(Fetched::Item(Item { raw: None, fields, metadata }))
    }

    /// Where versions are numbers, the latest can lag behind the `newest` that was read before, and a
    /// read by number cannot. So a lower number is taken only if the higher is gone, as it is when
    /// the secret has been made again.
    async fn read_newest(
        &self,
        target: &Target,
        operation: Operation,
        newest: Option<Version>,
    ) -> Result<Found, StoreError> {
        let found = self.read(target, operation).await?;
        let numbers = number(&found.version).zip(newest.as_ref().and_then(number));
        if target.version.is_some() || numbers.is_none_or(|(now, before)| now >= before) {
            return Ok(found);
        }
        let by_number = Target { name: target.name.clone(), version: newest };
        match self.read(&by_number, Operation::Read).await {
            Err(error) if is_absence(&error) => Ok(found),
            read => read,
        }
    }

    async fn read(&self, target: &Target, operation: Operation) -> Result<Found, StoreError> {
        let action = match &target.version {
            Some(version) => format!("cannot read version {version} of {}", target.name),
            None => format!("cannot read {}", target.name),
        };
        let api = &self.login.api;
        let read = |session: Arc<A::Session>| async move { api.read(&session, target).await };
        self.login.call(operation, &action, read).await
    }

    async fn entries(&self, folder: &str) -> Result<Vec<Child>, StoreError> {
        let start = self.login.setup.names.start_of(folder)?;
        let shared = self.listed.lock().clone();
        let mut listed = shared.lock().await;
        if !listed.as_ref().is_some_and(|list| start.starts_with(&list.start)) {
            *listed = Some(listing::all_names(&self.login, &start).await?);
        }
        let children = self.children_in(&start, listed.as_ref());
        if children.is_empty() {
            let cause = format!("there is no secret whose name starts with {start}");
            return Err(Problem::new(Reason::ItemNotFound, cause).fix("check the folder").into());
        }
        Ok(children)
    }

    /// A secret that a lagging list lacks stays in its folder, until a read does not find it.
    fn children_in(&self, start: &str, listed: Option<&NameList>) -> Vec<Child> {
        let (names, mut ledger) = (&self.login.setup.names, self.ledger.lock());
        let listed = listed.map(|list| list.names.as_slice()).unwrap_or_default();
        let mut known = HashSet::new();
        for spelled in listed {
            let name = names.folded(spelled);
            ledger.listed(&name, spelled);
            known.insert(name);
        }
        let unlisted = ledger.existing().filter(|name| !known.contains(&names.folded(name)));
        names.children(start, listed.iter().chain(unlisted))
    }
}

impl<A: CloudApi> Folders for CloudStore<A> {
    fn children<'a>(&'a self, folder: &'a str) -> BoxFuture<'a, Result<Vec<Child>, StoreError>> {
        self.entries(folder).boxed()
    }
}

impl<A: CloudApi> Store for CloudStore<A> {
    fn product(&self) -> &'static str {
        self.login.setup.product
    }

    fn announce(&self, due: Vec<Arc<ItemRef>>) {
        *self.due.lock() = due;
    }

    fn begin_poll(&self, poll: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>> {
        self.begin(poll).boxed()
    }

    fn get<'a>(
        &'a self,
        item: &'a ItemRef,
        cached: Cached<'a>,
    ) -> BoxFuture<'a, Result<Fetched, StoreError>> {
        self.item(item, cached).boxed()
    }

    fn folders(&self) -> Option<&dyn Folders> {
        Some(self)
    }

    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        async {
            let listed = listing::page(&self.login, &self.login.setup.names.prefix, None).await;
            match listed {
                // Listing needs a permission of its own. To deny it, the store has accepted the login.
                Err(error) if is_denied_permission(&error) => Ok(()),
                listed => listed.map(drop),
            }
        }
        .boxed()
    }
}

fn number(version: &Version) -> Option<u64> {
    // An ID of 32 hexadecimal digits may be all decimal ones.
    version.0.parse().ok().filter(|_| version.0.len() < 20)
}

fn is_absence(error: &StoreError) -> bool {
    error.problem.reason == Reason::ItemNotFound
}

fn is_denied_permission(error: &StoreError) -> bool {
    (error.scope, error.problem.reason) == (ErrorScope::Request, Reason::SourceDenied)
}
