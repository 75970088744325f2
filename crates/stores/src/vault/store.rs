//! Reading from Vault, and what its failures mean.

use std::mem;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_net::Client;
use lanyard_runtime::{Problem, Reason};
use lanyard_vault::{
    Error, InvalidPath, KvEngine, KvSecret, KvVersion, Path, Session, SessionError, TokenPolicy,
    Vault,
};
use secrecy::SecretString;

use super::auth::Authenticator;
use crate::error::{StoreError, problem};
use crate::item::{Fields, Item, ItemRef, Metadata, Version};
use crate::store::{Cached, Fetched, Poll, PollStart, Store};

pub struct VaultStore {
    vault: Vault,
    address: String,
    engine: KvEngine,
    prefix: Option<Path>,
    session: Session<Authenticator>,
}

impl VaultStore {
    pub fn new(
        client: Client,
        namespace: Option<String>,
        engine: KvEngine,
        prefix: Option<Path>,
        auth: Authenticator,
    ) -> Self {
        let address = client.address().to_string();
        let vault = Vault::new(client, namespace);
        let session = Session::new(vault.clone(), auth, TokenPolicy::Replace);
        Self { vault, address, engine, prefix, session }
    }

    async fn read(&self, item: &ItemRef) -> Result<Item, StoreError> {
        let version = item.version.as_ref().map(|version| self.number(version)).transpose()?;
        let path: Path = item.path.parse().map_err(invalid_path)?;
        let path = &self.prefix.as_ref().map_or(path.clone(), |prefix| prefix.join(&path));
        let read = |token: SecretString| async move {
            self.vault.read(&token, &self.engine, path, version).await
        };
        let KvSecret { mut json, pairs } = self.session.call(read).await.map_err(|error| {
            self.explain(&format!("cannot read {}", self.engine.mount.join(path)), error)
        })?;
        // Values are moved, since a copy of the largest would double the memory that a read needs.
        let fields =
            pairs.into_iter().map(|(name, mut value)| (name, mem::take(&mut *value).into()));
        Ok(Item {
            raw: Some(mem::take(&mut *json).into()),
            fields: Fields::Unique(fields.collect()),
            // Version numbers start again at 1 after a purge, so they do not identify the content.
            metadata: Metadata::default(),
        })
    }

    fn number(&self, version: &Version) -> Result<u64, Problem> {
        if self.engine.version == KvVersion::One {
            let cause = "a KV version 1 engine keeps no versions";
            return Err(Problem::new(Reason::InvalidSpec, cause).fix("remove version"));
        }
        version.0.parse().map_err(|_| {
            Problem::new(
                Reason::InvalidSpec,
                format!("{:?} is not a version of Vault's", version.0),
            )
            .fix("use the version's number")
        })
    }

    fn explain(&self, action: &str, error: SessionError<Problem>) -> StoreError {
        match error {
            SessionError::Credential(problem) => problem.into(),
            SessionError::Login(mount, error) => {
                classify(error).during(format!("cannot log in to auth/{mount}"), &self.address)
            }
            SessionError::Call(error) => classify(error).during(action, &self.address),
        }
    }
}

impl Store for VaultStore {
    fn begin_poll(&self, _: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>> {
        async {
            let prepared = self.session.prepare().await;
            prepared.map_err(|error| self.explain("cannot get a token", error))?;
            Ok(PollStart::Unchecked)
        }
        .boxed()
    }

    fn get<'a>(
        &'a self,
        item: &'a ItemRef,
        _: Cached<'a>,
    ) -> BoxFuture<'a, Result<Fetched, StoreError>> {
        async { self.read(item).await.map(Fetched::Item) }.boxed()
    }

    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        async move {
            let look_up = |token: SecretString| async move { self.vault.look_up(&token).await };
            let found = self.session.call(look_up).await;
            found.map_err(|error| self.explain("cannot look up the token", error))
        }
        .boxed()
    }
}

fn classify(error: Error) -> StoreError {
    let with_reason = |reason| problem(reason, error.cause(), error.fix());
    match &error {
        Error::Net(error) => error.clone().into(),
        Error::RateLimited(asked) => {
            StoreError::rate_limited(with_reason(Reason::RateLimited), *asked)
        }
        Error::Sealed | Error::Unavailable(_) | Error::NotVault(_) => {
            StoreError::outage(with_reason(Reason::SourceUnavailable))
        }
        Error::Denied | Error::Refused(_) => with_reason(Reason::SourceDenied).into(),
        Error::NoSecret | Error::Deleted => with_reason(Reason::ItemNotFound).into(),
        Error::TooManyKeys => with_reason(Reason::LimitExceeded).into(),
        Error::NoMount | Error::VersionedMount => with_reason(Reason::InvalidSpec).into(),
    }
}

pub fn invalid_path(error: InvalidPath) -> Problem {
    Problem::new(Reason::InvalidSpec, error.cause()).fix(error.fix())
}
