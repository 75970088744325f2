//! A source on 1Password Connect.
//!
//! A round lists the vaults, which is all that it does while nothing changes. A vault's items are
//! listed when its content version has moved, and an item is fetched when its own version has.

mod client;
mod keys;
mod lookup;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use lanyard_api::lanyard::SecretKeyRef;
use lanyard_api::onepassword::IGNORE_TAG;
use lanyard_net::Client;
use lanyard_runtime::{Problem, Reason};
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::client::Connect;
pub use self::client::check_token;
use self::lookup::Index;
use self::wire::Vault;
use super::credential::Credentials;
use super::item::{Item, Match, Origin, Read};
use super::provider::Setback;
use crate::TokenSource;
use crate::data::{SIZE_LIMIT, Value};
use lanyard_stores::ITEM_LIMIT;

/// Connect does not promise that every edit raises a vault's content version, so its items are
/// listed anyway after this many intervals.
const RELIST_INTERVALS: u32 = 12;

/// Where the token comes from.
#[expect(clippy::large_enum_variant, reason = "there is one for each source")]
pub enum Token {
    Default(TokenSource),
    Stored(Credentials, SecretKeyRef),
}

pub struct ConnectSource {
    client: Client,
    token: Token,
    /// The vaults that may be read; empty for all that the token can.
    allowed: Vec<String>,
    allow_empty: bool,
    relist_after: Duration,
    /// What the present token has been shown. Another token starts from nothing.
    session: Option<Session>,
}

struct Session {
    connect: Connect,
    round: u64,
    vaults: Vec<Vault>,
    /// By vault ID.
    catalogs: HashMap<String, Mutex<Option<Catalog>>>,
}

/// One listing of a vault's items.
struct Catalog {
    round: u64,
    at: Instant,
    content_version: Option<u64>,
    index: Result<Arc<Index>, Setback>,
}

impl ConnectSource {
    pub fn new(
        client: Client,
        token: Token,
        allowed: Vec<String>,
        allow_empty: bool,
        interval: Duration,
    ) -> Self {
        let relist_after = interval.saturating_mul(RELIST_INTERVALS);
        Self { client, token, allowed, allow_empty, relist_after, session: None }
    }

    pub async fn begin(&mut self) -> Result<(), Setback> {
        let token = match &self.token {
            Token::Default(source) => source.read()?,
            Token::Stored(credentials, reference) => credentials.stored(reference).await?,
        };
        let session = match self.session.take().filter(|session| session.connect.has_token(&token))
        {
            Some(session) => session,
            None => {
                let connect = Connect::new(self.client.clone(), token)?;
                Session { connect, round: 0, vaults: Vec::new(), catalogs: HashMap::new() }
            }
        };
        let session = self.session.insert(session);
        session.round += 1;
        session.vaults = session.connect.vaults().await?;
        let mut known = std::mem::take(&mut session.catalogs);
        let catalog =
            |vault: &Vault| (vault.id.clone(), known.remove(&vault.id).unwrap_or_default());
        session.catalogs = session.vaults.iter().map(catalog).collect();
        Ok(())
    }

    pub async fn read(&self, read: &Read) -> Result<Arc<Item>, Setback> {
        if read.item.version.is_some() {
            return Err(Problem::new(
                Reason::InvalidSpec,
                "Connect serves only an item's latest version",
            )
            .fix("remove version")
            .into());
        }
        let (vault_name, item_name) = lookup::split(&read.item.path)?;
        let found = self
            .session
            .as_ref()
            .and_then(|session| Some((session, self.vault(session, vault_name)?)));
        // One message, so that the list of vaults does not reveal what lies outside it.
        let (session, vault) = found.ok_or_else(|| {
            let message = format!("there is no vault {vault_name:?} that this source may read; check its name and the token's scope");
            Problem::new(Reason::ItemNotFound, message)
        })?;
        let index = self.index(session, vault, read.forced).await?;
        let items = index.find(item_name);
        let summary = items.first().ok_or_else(|| {
            Problem::new(
                Reason::ItemNotFound,
                format!("vault {vault_name:?} has no item {item_name:?}"),
            )
            .fix("check its title or ID")
        })?;

        let vaults = lookup::vault_namesakes(&session.vaults, vault_name);
        let vaults = vaults.filter(|vault| self.allows(session, vault));
        let vaults = Vec::from_iter(vaults.map(|vault| vault.id.as_str()));
        let matched = if vaults.len() > 1 {
            Match::Ambiguous(format!(
                "the vaults {} are all called {vault_name:?}",
                vaults.join(", ")
            ))
        } else if items.len() > 1 {
            let ids = Vec::from_iter(items.iter().map(|item| item.id.as_str())).join(", ");
            Match::Ambiguous(format!("the items {ids} are all called {item_name:?}"))
        } else if summary.id == item_name || summary.title == item_name {
            Match::Exact
        } else {
            Match::OtherCase
        };

        let path = format!("vaults/{}/items/{}", vault.id, summary.id);
        let unchanged = read.previous.as_ref().filter(|previous| {
            let origin = previous.origin.as_ref();
            !read.forced
                && origin.is_some_and(|it| {
                    (&it.path, Some(it.version), &it.matched) == (&path, summary.version, &matched)
                })
        });
        if let Some(previous) = unchanged {
            return Ok(previous.clone());
        }
        let item = session.connect.item(&vault.id, &summary.id).await?;
        // Any JSON object decodes as an item with no fields.
        if item.id != summary.id || (item.version.is_none() && summary.version.is_some()) {
            let message = format!(
                "Connect's reply for {item_name:?} lacks the item's ID or version; check the server"
            );
            return Err(Problem::new(Reason::SourceUnavailable, message).into());
        }
        let (mut files, mut room) = (Vec::new(), ITEM_LIMIT);
        for file in &item.files {
            if room == 0 || file.size.is_some_and(|size| size > room.min(SIZE_LIMIT)) {
                files.push(Value::OVERSIZE);
                continue;
            }
            let content = session.connect.file(&vault.id, &summary.id, &file.id).await?;
            room = room.saturating_sub(content.size());
            files.push(content);
        }
        let origin = Origin {
            path,
            version: item.version.unwrap_or_default(),
            matched,
            frozen: item.tags.iter().any(|tag| tag == IGNORE_TAG),
        };
        Ok(Arc::new(Item {
            content: keys::content(&item, files, self.allow_empty),
            origin: Some(origin),
        }))
    }

    pub async fn check(&self) -> Result<(), Setback> {
        let Some(session) = &self.session else { return Ok(()) };
        session.connect.vaults().await.map(drop)
    }

    fn vault<'a>(&self, session: &'a Session, wanted: &str) -> Option<&'a Vault> {
        lookup::vault(&session.vaults, wanted).filter(|vault| self.allows(session, vault))
    }

    /// The list is resolved like a path, so an ID cannot reach a second vault of an allowed name.
    fn allows(&self, session: &Session, vault: &Vault) -> bool {
        let mut allowed =
            self.allowed.iter().filter_map(|name| lookup::vault(&session.vaults, name));
        self.allowed.is_empty() || allowed.any(|it| it.id == vault.id)
    }

    /// Lists a vault's items at most once a round, and only if they may have changed.
    async fn index(
        &self,
        session: &Session,
        vault: &Vault,
        forced: bool,
    ) -> Result<Arc<Index>, Setback> {
        let unshared = Mutex::default();
        let mut slot = session.catalogs.get(&vault.id).unwrap_or(&unshared).lock().await;
        slot.take_if(|catalog| {
            let moved =
                vault.content_version.is_none() || vault.content_version != catalog.content_version;
            let doubtful = forced
                || moved
                || catalog.index.is_err()
                || catalog.at.elapsed() >= self.relist_after;
            doubtful && catalog.round != session.round
        });
        if let Some(catalog) = &*slot {
            return catalog.index.clone();
        }
        let index = session.connect.items(&vault.id).await.map(|items| Arc::new(Index::new(items)));
        let catalog = Catalog {
            round: session.round,
            at: Instant::now(),
            content_version: vault.content_version,
            index,
        };
        slot.insert(catalog).index.clone()
    }
}
