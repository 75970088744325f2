//! What issuing needs beyond one term as leader.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::SecretSource;
use lanyard_runtime::metrics::Metrics;
use lanyard_runtime::{Blocked, Problem, Reason};
use lanyard_stores::{Http, IssueKind, Issuer, RevokeError, Value};

use super::metrics::Gauges;
use crate::engine::request::IssuedItem;
use crate::engine::sources::{Poller, PollerFactory, Sources};

/// It outlives the operator's terms as leader, since it holds metrics.
#[derive(Clone)]
pub struct Issuance {
    pub issuers: Arc<dyn Issuers>,
    pub(super) pollers: Arc<PollerFactory>,
    pub(super) gauges: Gauges,
}

/// The stores that issue. Tests put a model in their place.
pub trait Issuers: Send + Sync {
    /// The issuer for `item`, if its source allows that. The caller has checked the grant.
    fn open(&self, sources: &Sources, item: &IssuedItem) -> Result<Access, Blocked>;

    /// For a credential whose issuer cannot be opened any longer.
    fn revoke<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<(), RevokeError>>;

    /// The clock by which credentials end.
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }
}

/// Leave to have one request issued, as its source is now.
#[derive(Clone)]
pub struct Access {
    pub issuer: Arc<dyn Issuer>,
    pub kind: IssueKind,
    /// How often the source is read.
    pub interval: Duration,
    /// It keeps the source's own token valid.
    pub _poller: Option<Arc<Poller>>,
}

struct SourceIssuers(Http);

impl Issuance {
    pub fn new(pollers: &Arc<PollerFactory>, metrics: &Metrics) -> Self {
        Self {
            issuers: Arc::new(SourceIssuers(pollers.http.clone())),
            pollers: pollers.clone(),
            gauges: Gauges::register(metrics),
        }
    }
}

impl Access {
    /// Whether both are from the same version of the source.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.issuer, &other.issuer)
    }
}

impl Issuers for SourceIssuers {
    fn open(&self, sources: &Sources, item: &IssuedItem) -> Result<Access, Blocked> {
        let of_source = |problem: Problem| problem.about(format!("SecretSource {}", item.source));
        let permit = |source: Arc<SecretSource>| {
            lanyard_stores::config(&source.spec)?.permit_issue(&item.request)
        };
        let kind = sources.get(&item.source)?.map(permit).transpose().map_err(of_source)?;
        // This also refuses a source that does not exist.
        let poller = sources.poller(&item.source)?;
        let kind = kind.ok_or(Blocked::Waiting)?;
        let none = || of_source(Problem::new(Reason::InvalidSpec, "it issues no credentials"));
        let issuer = poller.issuer.clone().ok_or_else(none)?;
        Ok(Access { issuer, kind, interval: poller.interval, _poller: Some(poller) })
    }

    fn revoke<'a>(&'a self, receipt: &'a Value) -> BoxFuture<'a, Result<(), RevokeError>> {
        lanyard_stores::revoke_without_source(&self.0, receipt).boxed()
    }
}
