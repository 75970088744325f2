//! Polling Connect with few requests.
//!
//! A poll lists the vaults, which is all that it does while nothing changes. A vault's items are
//! listed when its content version has moved, and an item is fetched when its own version has.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_api::onepassword::IGNORE_TAG;
use lanyard_net::Client;
use lanyard_runtime::{Problem, Reason};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::client::ConnectClient;
use super::fields;
use super::lookup::{self, Index};
use super::wire::{FullItem, Summary, Vault};
use crate::credential::CredentialHandle;
use crate::error::{ErrorScope, StoreError};
use crate::item::{Item, ItemRef, Metadata, PathMatch, Sequence, Version};
use crate::store::{Cached, Fetched, Poll, PollStart, Store};
use crate::value::{ITEM_LIMIT, VALUE_LIMIT, Value};

/// Connect does not promise that every edit raises a vault's content version, so its items are
/// listed anyway after this many intervals.
const RELIST_INTERVALS: u32 = 12;

/// Each of Connect's replicas has its own database, so a list of items can be older than the content
/// version that led to it. If it shows no change, this many more polls list the items again.
const LAG_POLLS: u8 = 3;

/// A Connect server, read with one token.
pub struct ConnectStore {
    client: Client,
    token: CredentialHandle,
    allowed_vaults: Vec<String>,
    /// Dropped when the token changes, so that no token sees what another was shown.
    view: parking_lot::Mutex<Option<Arc<TokenView>>>,
}

/// What one token has been shown, as of one poll. A slow read keeps the view that it began with.
struct TokenView {
    connect: Arc<ConnectClient>,
    /// Counts the polls made with this token.
    poll: u64,
    relist_after: Duration,
    vaults: Vec<Vault>,
    /// By vault ID.
    listings: HashMap<String, Arc<Mutex<Option<ItemListing>>>>,
}

/// One listing of a vault's items.
struct ItemListing {
    poll: u64,
    at: Instant,
    content_version: Option<u64>,
    index: Result<Arc<Index>, StoreError>,
    /// How many more polls list the items again, although the content version stays.
    doubts: u8,
}

impl ConnectStore {
    /// A store that reads `allowed_vaults`, or if there are none every vault that the token can.
    pub fn new(client: Client, token: CredentialHandle, allowed_vaults: Vec<String>) -> Self {
        Self { client, token, allowed_vaults, view: parking_lot::Mutex::default() }
    }

    async fn list_vaults(&self, interval: Duration) -> Result<(), StoreError> {
        let token = self.token.read().await?;
        let last = self.view.lock().clone().filter(|view| view.connect.has_token(&token));
        let connect = match &last {
            Some(last) => last.connect.clone(),
            None => Arc::new(ConnectClient::new(self.client.clone(), token)?),
        };
        let vaults = connect.vaults().await.inspect_err(|_| self.view.lock().clone_from(&last))?;
        let listing = |vault: &Vault| {
            let known = last.as_ref().and_then(|last| last.listings.get(&vault.id));
            (vault.id.clone(), known.cloned().unwrap_or_default())
        };
        *self.view.lock() = Some(Arc::new(TokenView {
            connect,
            poll: last.as_ref().map_or(0, |last| last.poll + 1),
            relist_after: interval.saturating_mul(RELIST_INTERVALS),
            listings: vaults.iter().map(listing).collect(),
            vaults,
        }));
        Ok(())
    }

    /// There is none until a poll has begun with the present token.
    fn view(&self) -> Result<Arc<TokenView>, Problem> {
        let view = self.view.lock().clone();
        view.ok_or_else(|| {
            Problem::new(Reason::SourceUnavailable, "Connect has not yet answered to this token")
        })
    }

    async fn read(&self, wanted: &ItemRef, cached: Cached<'_>) -> Result<Fetched, StoreError> {
        if wanted.version().is_some() {
            let cause = "Connect serves only an item's latest version";
            return Err(Problem::new(Reason::InvalidSpec, cause).fix("remove version").into());
        }
        let (vault_name, item_name) = lookup::split(&wanted.path)?;
        let view = self.view()?;
        let vault = self.vault(&view, vault_name)?;
        let index = view.index(vault, cached).await?;
        let namesakes = index.find(item_name);
        let summary = namesakes.first().ok_or_else(|| {
            let cause = format!("vault {vault_name:?} has no item {item_name:?}");
            Problem::new(Reason::ItemNotFound, cause).fix("check its title or ID")
        })?;
        let matched = self.vault_ambiguity(&view, vault_name);
        let matched = matched.unwrap_or_else(|| item_match(&namesakes, item_name));
        let canonical_path = Some(format!("vaults/{}/items/{}", vault.id, summary.id));
        if let Cached::Item(known) = cached
            && known.version == summary.version.map(Version::from)
            && (&known.canonical_path, &known.matched) == (&canonical_path, &matched)
        {
            return Ok(Fetched::Unchanged);
        }

        let item = view.connect.item(&vault.id, &summary.id).await?;
        // Any JSON object decodes as an item with no fields.
        if item.id != summary.id || (item.version.is_none() && summary.version.is_some()) {
            let cause = format!("Connect's reply for {item_name:?} lacks the item's ID or version");
            let problem = Problem::new(Reason::SourceUnavailable, cause).fix("check the server");
            return Err(problem.into());
        }
        let files = view.download_files(vault, &item).await?;
        let metadata = Metadata {
            canonical_path,
            version: Some(item.version.unwrap_or_default().into()),
            sequence: item.version.map(|number| Sequence { number, written: None }),
            frozen: item.tags.iter().any(|tag| tag == IGNORE_TAG),
            matched,
            warning: None,
        };
        Ok(Fetched::Item(Item { raw: None, fields: fields::ranked(&item, files), metadata }))
    }

    /// An absent vault and a forbidden one get the same message, so that it does not reveal which
    /// vaults exist.
    fn vault<'a>(&self, view: &'a TokenView, name: &str) -> Result<&'a Vault, Problem> {
        lookup::vault(&view.vaults, name).filter(|vault| self.allows(view, vault)).ok_or_else(
            || {
                let cause = format!("there is no vault {name:?} that this source may read");
                Problem::new(Reason::ItemNotFound, cause)
                    .fix("check its name and the token's scope")
            },
        )
    }

    fn vault_ambiguity(&self, view: &TokenView, name: &str) -> Option<PathMatch> {
        let vaults = lookup::vault_namesakes(&view.vaults, name);
        let vaults = vaults.filter(|vault| self.allows(view, vault));
        let ids = Vec::from_iter(vaults.map(|vault| vault.id.as_str()));
        (ids.len() > 1).then(|| {
            PathMatch::Ambiguous(format!("the vaults {} are all called {name:?}", ids.join(", ")))
        })
    }

    /// The list is resolved like a path, so an ID cannot reach a second vault of an allowed name.
    fn allows(&self, view: &TokenView, vault: &Vault) -> bool {
        let mut allowed =
            self.allowed_vaults.iter().filter_map(|name| lookup::vault(&view.vaults, name));
        self.allowed_vaults.is_empty() || allowed.any(|allowed| allowed.id == vault.id)
    }
}

impl Store for ConnectStore {
    fn product(&self) -> &'static str {
        "1Password Connect"
    }

    fn begin_poll(&self, poll: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>> {
        async move { self.list_vaults(poll.interval).await.map(|()| PollStart::Checked) }.boxed()
    }

    fn get<'a>(
        &'a self,
        item: &'a ItemRef,
        cached: Cached<'a>,
    ) -> BoxFuture<'a, Result<Fetched, StoreError>> {
        self.read(item, cached).boxed()
    }

    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        async { self.view()?.connect.vaults().await.map(drop) }.boxed()
    }
}

impl TokenView {
    /// Lists a vault's items at most once in a poll, and only if they may have changed.
    async fn index(&self, vault: &Vault, cached: Cached<'_>) -> Result<Arc<Index>, StoreError> {
        let shared = self.listings.get(&vault.id).cloned().unwrap_or_default();
        let mut slot = shared.lock().await;
        if let Some(listing) = &*slot {
            let moved =
                vault.content_version.is_none() || vault.content_version != listing.content_version;
            let doubtful = cached == Cached::Bypass
                || moved
                || listing.doubts > 0
                || listing.index.is_err()
                || listing.at.elapsed() >= self.relist_after;
            if !doubtful || listing.poll >= self.poll {
                return listing.index.clone();
            }
        }
        let index = match self.connect.items(&vault.id).await {
            // The poll goes on after a pause, and has to ask again then.
            Err(error) if error.scope == ErrorScope::RateLimit => return Err(error),
            listed => listed.map(|items| Arc::new(Index::new(items))),
        };
        let content_version = vault.content_version;
        let doubts = slot.as_ref().map_or(0, |last| last.doubts_about(&index, content_version));
        let at = Instant::now();
        slot.insert(ItemListing { poll: self.poll, at, content_version, index, doubts })
            .index
            .clone()
    }

    /// The contents of `item.files`, in order. A file that could not be kept is not downloaded.
    async fn download_files(
        &self,
        vault: &Vault,
        item: &FullItem,
    ) -> Result<Vec<Value>, StoreError> {
        let (mut files, mut budget) = (Vec::new(), ITEM_LIMIT);
        for file in &item.files {
            if budget == 0 || file.size.is_some_and(|size| size > budget.min(VALUE_LIMIT)) {
                files.push(Value::OVERSIZE);
                continue;
            }
            let content = self.connect.file(&vault.id, &item.id, &file.id).await?;
            budget = budget.saturating_sub(content.size());
            files.push(content);
        }
        Ok(files)
    }
}

impl ItemListing {
    /// [`ItemListing::doubts`] for the `next` listing, which is made under `content_version`.
    fn doubts_about(
        &self,
        next: &Result<Arc<Index>, StoreError>,
        content_version: Option<u64>,
    ) -> u8 {
        match (&self.index, next) {
            (Ok(last), Ok(next)) if !next.lists_the_same_as(last) => 0,
            _ if content_version != self.content_version => LAG_POLLS,
            _ => self.doubts.saturating_sub(1),
        }
    }
}

/// How well `name` identifies the first of the items that were `found` under it.
fn item_match(found: &[&Summary], name: &str) -> PathMatch {
    match found {
        [only] if only.id == name || only.title == name => PathMatch::Exact,
        [_] => PathMatch::OtherCase,
        several => {
            let ids = Vec::from_iter(several.iter().map(|item| item.id.as_str())).join(", ");
            PathMatch::Ambiguous(format!("the items {ids} are all called {name:?}"))
        }
    }
}
