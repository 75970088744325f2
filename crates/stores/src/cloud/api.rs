//! The calls that a cloud's provider makes. Each is one request, with no retry and no cache.

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::Problem;
use secrecy::SecretString;

use crate::error::StoreError;
use crate::item::{Fields, Version};

pub trait CloudApi: Send + Sync + 'static {
    /// What a login gives, such as a bearer token.
    type Session: Send + Sync + 'static;

    /// Whether [`CloudApi::list`] has the server leave out the names with another start.
    const FILTERS_LISTS: bool;

    /// `credential` is a new token of the delegate, or else the value of the source's Secret.
    fn log_in<'a>(
        &'a self,
        credential: &'a SecretString,
    ) -> BoxFuture<'a, Result<Granted<Self::Session>, CallError>>;

    /// Reads one value.
    fn read<'a>(
        &'a self,
        session: &'a Self::Session,
        target: &'a Target,
    ) -> BoxFuture<'a, Result<Found, CallError>>;

    /// One page of the secrets whose names begin with `start`, at any depth. It may hold others too.
    fn list<'a>(
        &'a self,
        session: &'a Self::Session,
        start: &'a str,
        page: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Page, CallError>>;

    /// Whether a list has stamps, and so is worth asking for in place of reads.
    fn lists_stamps(&self) -> bool;

    /// The limits of [`CloudApi::batch`] in a poll that comes each `interval`, if there is such a call.
    fn batching(&self, _interval: Duration) -> Option<Batching> {
        None
    }

    /// The stamp of each of the `targets` in their order, or `None` for one that has to be read.
    /// A target with a version comes alone.
    fn batch<'a>(
        &'a self,
        _session: &'a Self::Session,
        _targets: &'a [Target],
    ) -> BoxFuture<'a, Result<Vec<Option<Stamp>>, CallError>> {
        async { Ok(Vec::new()) }.boxed()
    }
}

/// Why a call failed.
#[derive(Debug)]
pub enum CallError {
    /// The cloud does not accept the credential or the session. A denied permission is not this.
    Rejected(Problem),
    Failed(StoreError),
}

impl From<StoreError> for CallError {
    fn from(error: StoreError) -> Self {
        Self::Failed(error)
    }
}

impl From<Problem> for CallError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem.into())
    }
}

impl From<lanyard_net::Error> for CallError {
    fn from(error: lanyard_net::Error) -> Self {
        Self::Failed(error.into())
    }
}

/// The outcome of a login.
pub struct Granted<S> {
    pub session: S,
    /// `None` for a credential that is used as it is, with no call.
    pub lifetime: Option<Duration>,
}

/// A secret by the store's own name, and one of its versions or the latest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub name: String,
    pub version: Option<Version>,
}

/// A text that a read, a list and a batch spell alike, and that differs whenever a read would give
/// anything else. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp(pub String);

/// What a read gives.
pub struct Found {
    pub fields: Fields,
    /// The ID or the number that reads this very version again, and never a stage or an alias.
    pub version: Version,
    /// `None` if the next poll has to read the value again.
    pub stamp: Option<Stamp>,
    /// See [`Metadata::warning`](crate::Metadata::warning).
    pub warning: Option<String>,
}

/// One page of a list.
pub struct Page {
    pub secrets: Vec<Listed>,
    /// What asks for the next page. An empty page may have one.
    pub next: Option<String>,
}

/// A secret in a list.
pub struct Listed {
    pub name: String,
    /// Each target by which the secret can be read, with what a read of it would now be stamped.
    pub stamps: Vec<(Target, Stamp)>,
}

/// The limits of batches.
#[derive(Clone, Copy)]
pub struct Batching {
    /// The most targets in one call.
    pub size: usize,
    /// A batch of fewer saves nothing, so those are read directly.
    pub fewest: usize,
    /// The most calls in one poll.
    pub most_calls: usize,
    pub quota: Quota,
}

/// Which of the cloud's quotas a batch uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quota {
    /// Reads may still work while batches are throttled.
    Own,
    /// Reading in place of a throttled batch would only make it worse.
    OfReads,
}
