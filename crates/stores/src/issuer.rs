//! The optional ability of a store to issue credentials, which is apart from reading.
//!
//! Issuing changes the store, so nothing here is polled, shared or repeated. The caller keeps the
//! *receipt* of each credential, with which any later process can renew and revoke it.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::BoxFuture;
use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::Problem;
use serde::{Deserialize, Serialize};

use crate::value::Value;

/// A store that issues credentials. Callers first ask its configuration to
/// [permit](crate::StoreConfig::permit_issue) the request. Every call ends within a deadline.
pub trait Issuer: Send + Sync {
    /// A receipt is given only to an issuer with the `holder` that made it.
    fn identity(&self) -> IssuerId;

    /// Makes a new credential, for a request of the kind [`IssueKind::New`].
    fn issue<'a>(&'a self, request: &'a IssueRequest) -> BoxFuture<'a, Result<Issued, IssueError>>;

    /// Extends a lease, if the source's own credential is still there. `None` means that it is over.
    fn renew<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<Option<Renewed>, Problem>>;

    /// Asks about a lease, and changes nothing.
    fn check<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<LeaseState, Problem>>;

    /// Ends a credential. One that has ended already is no error.
    fn revoke<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<(), RevokeError>>;

    /// Reads the present password, for a request of the kind [`IssueKind::Rotated`].
    fn read_rotated<'a>(
        &'a self,
        request: &'a IssueRequest,
    ) -> BoxFuture<'a, Result<Rotated, Problem>>;
}

/// Tells one issuer from another, and holds no secret. This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct IssuerId {
    /// A digest of the server, and of the account or Secret that proves the right to log in to it.
    pub holder: u64,
    /// A digest of what that logs in as.
    pub role: u64,
}

/// What a tenant asks to have issued.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct IssueRequest {
    /// As the tenant wrote it.
    pub path: String,
    /// What the store is told with it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
}

/// How a store answers a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IssueKind {
    /// With a new credential each time, which works beside the earlier ones.
    New,
    /// With the one password of an account, which the store changes by itself.
    Rotated,
}

/// A new credential.
pub struct Issued {
    /// Its values.
    pub fields: BTreeMap<String, Value>,
    /// What the store changed or ignored in the request.
    pub warnings: Vec<String>,
    /// How long it works.
    pub term: Term,
    /// Whether the store can be asked if it still works. A certificate has no lease.
    pub is_leased: bool,
    /// It is as secret as the credential.
    pub receipt: Value,
}

/// How long a credential works, with all that it depends on taken into account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Term {
    /// When it was issued or last renewed.
    pub starts_at: Timestamp,
    /// When it ends, unless it is renewed.
    pub ends_at: Timestamp,
    /// When it ends however often it is renewed, as far as that is known.
    pub limit: Option<Timestamp>,
    /// Whether a renewal may move `ends_at`.
    pub is_renewable: bool,
}

/// A lease after a renewal.
pub struct Renewed {
    /// Its new term.
    pub term: Term,
    /// The earlier receipt stays good too, so this one need not be stored.
    pub receipt: Value,
}

/// What has become of a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseState {
    /// It works.
    Alive,
    /// It works, but depends on a credential that the source no longer has.
    Outdated,
    /// It has expired or was revoked.
    Ended,
}

/// The present password of an account.
pub struct Rotated {
    /// Its values, which change only with `rotated_at`.
    pub fields: BTreeMap<String, Value>,
    /// When the store last changed it, by the store's clock.
    pub rotated_at: Timestamp,
    /// The time until the next change. At zero that is due, and may not have happened yet.
    pub time_left: Duration,
    /// The time between two changes, if that is fixed.
    pub period: Option<Duration>,
}

/// Why there is no new credential.
#[derive(Clone, Debug, PartialEq)]
pub enum IssueError {
    /// The store has made none, or has taken it back.
    NothingIssued(Problem),
    /// The store may have made one that nobody knows of, so tries have to be few.
    Uncertain(Problem),
}

/// Why a credential may still work.
#[derive(Clone, Debug, PartialEq)]
pub enum RevokeError {
    /// Another try may succeed.
    Failed(Problem),
    /// It cannot be revoked, and works until its end.
    Impossible(Problem),
}

impl Term {
    /// The term of something that cannot be renewed.
    pub fn fixed(starts_at: Timestamp, ends_at: Timestamp) -> Self {
        Self { starts_at, ends_at, limit: Some(ends_at), is_renewable: false }
    }
}
