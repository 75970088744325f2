//! The two traits that every provider implements, and the one for those that have folders.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason};
use tokio::time::Instant;

use crate::context::Context;
use crate::credential::{CredentialRef, CredentialResolver};
use crate::error::StoreError;
use crate::http::Http;
use crate::issuer::{IssueKind, IssueRequest, Issuer};
use crate::item::{Item, ItemRef, Metadata};
use crate::layout::ItemLayout;
use crate::trust::{TrustSteps, TrustedToken};

/// A store as a spec configures it. No method does I/O, so the operator and the commands that
/// inspect it work from the same answers.
pub trait StoreConfig: ItemLayout + Send + Sync {
    /// What to tell a person about the store.
    fn describe(&self) -> StoreDescription;

    /// Every credential that the configuration names, even if it is otherwise invalid.
    fn credentials(&self) -> Vec<CredentialRef>;

    /// Refuses the mistakes that can be found without opening the store. Opening may find more.
    fn validate(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// How often the store is polled, unless the source says.
    fn default_interval(&self) -> Duration {
        Duration::from_secs(60)
    }

    /// What makes a cloud accept `token`, if a valid configuration logs in to one as a delegate.
    fn trust(&self, _token: &TrustedToken) -> Option<TrustSteps> {
        None
    }

    /// Refuses a credential that the configuration does not allow to be issued.
    fn permit_issue(&self, _request: &IssueRequest) -> Result<IssueKind, Problem> {
        let cause = format!("{} issues no credentials", self.describe().product);
        Err(Problem::new(Reason::InvalidSpec, cause).fix("use path, or a source for Vault"))
    }

    /// Validates the configuration and builds the store. Callers use [`open`].
    fn open(&self, context: Context) -> Result<Box<dyn Store>, Problem>;
}

/// Which store a configuration leads to. It holds no credential.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreDescription {
    /// The product's short name, such as `Vault`.
    pub product: &'static str,
    /// The server's URL, or a placeholder for one that is not safe to print.
    pub address: String,
    /// The part of the store that the configuration is limited to. It is empty if none is named.
    pub scope: String,
}

/// Opens the store that `config` describes. It can get only the credentials that `config` declares.
pub fn open(
    config: &dyn StoreConfig,
    http: Http,
    resolver: Arc<dyn CredentialResolver>,
) -> Result<Box<dyn Store>, Problem> {
    config.validate()?;
    config.open(Context { http, resolver, declared: config.credentials() })
}

/// A store that can be read.
///
/// It is read in *polls*: one call of [`begin_poll`](Self::begin_poll) and, if that succeeds, any
/// number of concurrent calls of [`get`](Self::get) and [`check`](Self::check). A poll may begin
/// while slow calls of earlier polls still run, and must not wait for them. Reading has no effect on
/// the store, and every call ends within a deadline.
pub trait Store: Send + Sync {
    /// The product's name, for a message about what it cannot do.
    fn product(&self) -> &'static str;

    /// Names the items and folders that the next poll reads because their time has come, so that the
    /// store can ask about many at once. The poll may read others too.
    fn announce(&self, _due: Vec<Arc<ItemRef>>) {}

    /// Does what the reads of one poll share, such as logging in or listing what has changed. It
    /// takes up a changed credential. Two such calls never run at once.
    fn begin_poll(&self, poll: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>>;

    /// Reads one item, which is not a folder. A store that cannot read an earlier version refuses to.
    fn get<'a>(
        &'a self,
        item: &'a ItemRef,
        cached: Cached<'a>,
    ) -> BoxFuture<'a, Result<Fetched, StoreError>>;

    /// The means to list folders during a poll, if the store has them. Callers use `list`.
    fn folders(&self) -> Option<&dyn Folders> {
        None
    }

    /// The means to have credentials issued, if the store does that. It is used outside of polls.
    fn issuer(&self) -> Option<Arc<dyn Issuer>> {
        None
    }

    /// Finds out whether the store answers and accepts the credential, when no read has shown it.
    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>>;

    /// Does what cannot wait for a poll, such as renewing a token, and says when more will be due.
    /// It is called at that time and after other calls, so it sends nothing unless something is due.
    /// A failure is for the next poll to report.
    fn upkeep(&self) -> BoxFuture<'_, Option<Instant>> {
        Box::pin(async { None })
    }

    /// Gives back what the store has been issued, such as a token from a login. It is the last call,
    /// all others have been dropped, and it is itself dropped if it takes long.
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

/// A store whose items are in folders, with `/` between the names in a path.
pub trait Folders: Send + Sync {
    /// What is directly in `folder`, for one request and from no cache. A folder with nothing in it
    /// is not found. The list may have items that a read does not find.
    fn children<'a>(&'a self, folder: &'a str) -> BoxFuture<'a, Result<Vec<Child>, StoreError>>;
}

/// An entry of a folder, by its own name. An item and a folder may share a name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Child {
    /// An item.
    Item(String),
    /// A subfolder.
    Folder(String),
}

/// What a store is told about a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Poll {
    /// The usual time between two reads of an item.
    pub interval: Duration,
    /// Why it happens now.
    pub cause: PollCause,
}

/// Why a poll happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PollCause {
    /// Items are due, new or being retried.
    Schedule,
    /// The credential's owner has asked for a refresh, so a refused credential may be sent again.
    Refresh,
}

impl Poll {
    /// A poll that nobody has asked for.
    pub fn scheduled(interval: Duration) -> Self {
        Self { interval, cause: PollCause::Schedule }
    }
}

/// What the start of a poll has shown about the store's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PollStart {
    /// As much as [`Store::check`] would.
    Checked,
    /// Perhaps nothing.
    Unchecked,
}

/// What the caller of [`Store::get`] already has of an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cached<'a> {
    /// Nothing, so the item must be returned.
    Nothing,
    /// The item that came with this metadata.
    Item(&'a Metadata),
    /// Somebody asked for a refresh. The item must be returned, and the provider's own listings
    /// from earlier polls must not be trusted.
    Bypass,
}

/// The outcome of a successful [`Store::get`].
#[derive(Debug, PartialEq)]
pub enum Fetched {
    /// The [cached item](Cached::Item) is current. A provider that cannot tell returns the item.
    Unchanged,
    /// The item as it is now.
    Item(Item),
}
