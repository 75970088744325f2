//! Reading from Vault, and asking it why a read failed.

use std::collections::HashSet;
use std::mem;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason};
use lanyard_vault::{Error, KvSecret, KvVersion, Mount, Path, SessionError, Token, Vault};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::location::{Access, Location};
use super::logins::Logins;
use super::memo::Memo;
use super::problems::invalid_path;
use super::read_problems::{FailedRead, may_blame_the_mount, mismatch};
use crate::error::StoreError;
use crate::issuer::Issuer;
use crate::item::{Fields, Item, ItemRef, Metadata, Sequence, Version};
use crate::store::{Cached, Child, Fetched, Folders, Poll, PollCause, PollStart, Store};

pub struct VaultStore {
    vault: Vault,
    location: Location,
    logins: Arc<Logins>,
    issuer: Arc<dyn Issuer>,
    mounted: Memo<Mount>,
    /// Whether Vault has said that the engine is KV, in the version that the spec names.
    is_engine_confirmed: AtomicBool,
    /// The paths that have answered with a lease. They are never read again.
    issuing: Mutex<HashSet<String>>,
}

/// Why a read or a listing gave nothing.
enum ReadError {
    Session(SessionError<Problem>),
    Mistake(Problem),
}

impl From<SessionError<Problem>> for ReadError {
    fn from(error: SessionError<Problem>) -> Self {
        Self::Session(error)
    }
}

impl VaultStore {
    pub fn new(logins: Arc<Logins>, location: Location, issuer: Arc<dyn Issuer>) -> Self {
        Self {
            vault: logins.vault.clone(),
            logins,
            issuer,
            location,
            mounted: Memo::new(),
            is_engine_confirmed: AtomicBool::new(false),
            issuing: Mutex::default(),
        }
    }

    async fn item(&self, item: &ItemRef) -> Result<Item, StoreError> {
        let version = item.version().map(|version| self.number(version)).transpose()?;
        let path: Path = item.path.parse().map_err(invalid_path)?;
        let (engine, in_engine) = (&self.location.engine, &self.location.in_engine(&path));
        let read =
            |token: Token| async move { self.vault.read(&token, engine, in_engine, version).await };
        self.ask(&path, Access::Read(version), read).await.map(item_of)
    }

    async fn list(&self, folder: &str) -> Result<Vec<Child>, StoreError> {
        let path: Path = folder.parse().map_err(invalid_path)?;
        let (engine, in_engine) = (&self.location.engine, &self.location.in_engine(&path));
        let list = |token: Token| async move { self.vault.list(&token, engine, in_engine).await };
        let names = self.ask(&path, Access::List, list).await?;
        Ok(names.into_iter().map(child_of).collect())
    }

    /// Sends the `request` for that `access` to `path`, and explains a failure.
    async fn ask<T, F>(
        &self,
        path: &Path,
        access: Access,
        request: impl Fn(Token) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let error = match self.send(path, access, request).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let subject = self.location.in_policy(path, access);
        let action = match access {
            Access::Read(None) => format!("cannot read {subject}"),
            Access::Read(Some(number)) => format!("cannot read version {number} of {subject}"),
            Access::List => format!("cannot list {subject}"),
        };
        match error {
            ReadError::Mistake(problem) => Err(problem.about(action).into()),
            // Boxed, so that the many reads that succeed do not each hold room for it.
            ReadError::Session(error) => Err(Box::pin(self.logins.explain(&action, error)).await),
        }
    }

    fn number(&self, version: &Version) -> Result<u64, Problem> {
        if self.location.engine.version == KvVersion::One {
            let cause = "a KV version 1 engine keeps no versions";
            return Err(Problem::new(Reason::InvalidSpec, cause).fix("remove version"));
        }
        // To Vault, version 0 is the latest.
        version.0.parse::<NonZeroU64>().map(NonZeroU64::get).map_err(|_| {
            Problem::new(
                Reason::InvalidSpec,
                format!("{:?} is not a version of Vault's", version.0),
            )
            .fix("use the version's number")
        })
    }

    async fn send<T, F>(
        &self,
        path: &Path,
        access: Access,
        request: impl Fn(Token) -> F,
    ) -> Result<T, ReadError>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let subject = self.location.in_policy(path, access);
        self.refuse_to_issue(&subject).await?;
        let error = match self.logins.session.call(&subject, request).await {
            Err(SessionError::Call(error)) => error,
            settled => return Ok(settled?),
        };
        if error == Error::Leased {
            self.issuing.lock().insert(subject);
        }
        if may_blame_the_mount(&error) {
            let namespace = self.vault.namespace();
            let failed =
                FailedRead { location: &self.location, namespace, path, access, error: &error };
            if let Some(problem) = failed.mistake(&self.mounted().await?) {
                return Err(ReadError::Mistake(problem));
            }
        }
        Err(SessionError::Call(error).into())
    }

    /// A read in the form of KV version 1 also suits engines that make a credential for each read.
    async fn refuse_to_issue(&self, subject: &str) -> Result<(), ReadError> {
        if self.issuing.lock().contains(subject) {
            return Err(SessionError::Call(Error::Leased).into());
        }
        let engine = &self.location.engine;
        if engine.version == KvVersion::Two || self.is_engine_confirmed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mounted = self.mounted().await?;
        if let Some(problem) = mismatch(engine, &mounted) {
            return Err(ReadError::Mistake(problem));
        }
        self.is_engine_confirmed.store(matches!(mounted, Mount::Kv { .. }), Ordering::Relaxed);
        Ok(())
    }

    async fn mounted(&self) -> Result<Mount, SessionError<Problem>> {
        let mount = &self.location.engine.mount;
        let ask = |token: Token| async move { self.vault.mount(&token, mount).await };
        self.mounted.get(Box::pin(self.logins.session.inquire(ask))).await
    }
}

impl Folders for VaultStore {
    fn children<'a>(&'a self, folder: &'a str) -> BoxFuture<'a, Result<Vec<Child>, StoreError>> {
        self.list(folder).boxed()
    }
}

impl Store for VaultStore {
    fn product(&self) -> &'static str {
        "Vault"
    }

    fn begin_poll(&self, poll: Poll) -> BoxFuture<'_, Result<PollStart, StoreError>> {
        async move {
            if poll.cause == PollCause::Refresh {
                self.mounted.forget();
                self.logins.retry_now().await;
            }
            match self.logins.session.prepare().await {
                Ok(()) => Ok(PollStart::Unchecked),
                Err(error) => Err(self.logins.explain("cannot get a token", error).await),
            }
        }
        .boxed()
    }

    fn get<'a>(
        &'a self,
        item: &'a ItemRef,
        _: Cached<'a>,
    ) -> BoxFuture<'a, Result<Fetched, StoreError>> {
        async { self.item(item).await.map(Fetched::Item) }.boxed()
    }

    fn folders(&self) -> Option<&dyn Folders> {
        Some(self)
    }

    fn issuer(&self) -> Option<Arc<dyn Issuer>> {
        Some(self.issuer.clone())
    }

    fn check(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        async {
            let Err(error) = self.logins.session.check().await else { return Ok(()) };
            Err(self.logins.explain("cannot look up the token", error).await)
        }
        .boxed()
    }

    fn upkeep(&self) -> BoxFuture<'_, Option<Instant>> {
        self.logins.session.upkeep().boxed()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.logins.session.close().boxed()
    }
}

fn child_of(name: String) -> Child {
    match name.strip_suffix('/') {
        Some(folder) => Child::Folder(folder.to_owned()),
        None => Child::Item(name),
    }
}

fn item_of(KvSecret { mut json, pairs, metadata }: KvSecret) -> Item {
    // Values are moved, since a copy of the largest would double the memory that a read needs.
    let fields = pairs.into_iter().map(|(name, mut value)| (name, mem::take(&mut *value).into()));
    // Version numbers start again at 1 after a purge, so they order versions and identify none.
    let sequence = metadata.map(|metadata| Sequence {
        number: metadata.version,
        written: metadata.created_time.parse().ok(),
    });
    Item {
        raw: Some(mem::take(&mut *json).into()),
        fields: Fields::Unique(fields.collect()),
        metadata: Metadata { sequence, ..Metadata::default() },
    }
}
