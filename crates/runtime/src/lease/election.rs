//! Leader election on a Lease.
//!
//! No clock of another machine is trusted. A candidate takes the lease once it has seen it
//! unchanged for its whole duration; the leader stops writing two thirds of that duration after it
//! sent its last successful renewal.
//!
//! The replica that acts also publishes its settings there, as annotations.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::{Instant, sleep, timeout};

use crate::backoff::jitter;
use crate::fence::Fence;
use crate::{ApiError, Fault, Key, Kube};

const RELEASE_DEADLINE: Duration = Duration::from_secs(2);

/// The longest that one attempt to take or renew the lease may last.
const CLAIM_DEADLINE: Duration = Duration::from_secs(10);

/// What the replica that acts says of itself on the Lease.
pub type Annotations = BTreeMap<String, String>;

/// One replica's part in the election.
pub struct Election {
    kube: Kube,
    key: Key,
    identity: String,
    duration: Duration,
    published: Annotations,
    fence: Fence,
    /// The version of the lease last seen in another's hands, and since when.
    observed: Option<(Option<String>, Instant)>,
}

impl Election {
    /// Joins the election for the Lease at `key`, on a connection that nothing else uses.
    pub fn new(kube: Kube, key: Key, duration: Duration, published: Annotations) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let fence = Fence::until(Instant::now());
        Self { kube: kube.for_lease(), key, identity, duration, published, fence, observed: None }
    }

    /// Waits until this replica leads, and returns the fence for this term's writes.
    pub async fn acquire(&mut self) -> Fence {
        let mut last_error = None;
        loop {
            match self.claim_within(CLAIM_DEADLINE).await {
                Ok(Some(until)) => {
                    // Tasks of an earlier term keep that term's fence, which stays shut.
                    self.fence = Fence::until(until);
                    return self.fence.clone();
                }
                Ok(None) | Err(ApiError { fault: Fault::Conflict(_), .. }) => {}
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot stand for leader; trying again");
                    last_error = Some(error);
                }
            }
            sleep(jitter(self.duration / 7)).await;
        }
    }

    /// Renews the lease, and returns once it is lost or could not be renewed in time.
    pub async fn hold(&mut self) {
        let (fence, interval) = (self.fence.clone(), self.duration / 7);
        // Half of the fence's time, so that a dead connection leaves enough to try a new one.
        let deadline = (self.duration / 3).min(CLAIM_DEADLINE);
        let renew = async {
            let mut pause = interval;
            loop {
                sleep(pause).await;
                let started = Instant::now();
                match self.claim_within(deadline).await {
                    Ok(Some(until)) => fence.extend(until),
                    Ok(None) => return,
                    Err(error) => tracing::warn!(%error, "cannot renew the lease"),
                }
                pause = interval.saturating_sub(started.elapsed());
            }
        };
        tokio::select! { biased; () = fence.closed() => {}, () = renew => {} }
        fence.shut();
    }

    /// Gives the lease up, so that another replica need not wait for it to lapse.
    pub async fn release(&self) {
        self.fence.shut();
        let release = async {
            let mut lease = self.kube.get::<Lease>(&self.key).await.ok()??;
            let spec = lease.spec.as_mut()?;
            spec.holder_identity.take().filter(|holder| *holder == self.identity)?;
            self.kube.replace(&lease).await.ok()
        };
        // If this fails the lease lapses by itself.
        _ = timeout(RELEASE_DEADLINE, release).await;
    }

    async fn claim_within(&mut self, deadline: Duration) -> Result<Option<Instant>, ApiError> {
        let claimed = timeout(deadline, self.claim()).await;
        claimed.unwrap_or_else(|_| {
            self.kube.disconnect();
            let why = format!("the API server did not answer within {deadline:.1?}");
            let action = format!("claim the Lease {}", self.key);
            Err(ApiError { action, fault: Fault::Unreachable(why) })
        })
    }

    /// Takes or renews the lease unless another replica holds it, and says until when it may write.
    async fn claim(&mut self) -> Result<Option<Instant>, ApiError> {
        let sent = Instant::now();
        match self.kube.get::<Lease>(&self.key).await? {
            Some(lease) if self.is_held_by_another(&lease) => return Ok(None),
            Some(mut lease) => {
                annotate(&mut lease, &self.published);
                let spec = Some(self.claimed(lease.spec.unwrap_or_default()));
                self.kube.replace(&Lease { metadata: lease.metadata, spec }).await?
            }
            None => {
                let spec = Some(self.claimed(LeaseSpec::default()));
                let mut lease = Lease { metadata: self.key.metadata(), spec };
                annotate(&mut lease, &self.published);
                self.kube.create(&lease).await?
            }
        };
        Ok(Some(sent + self.duration * 2 / 3))
    }

    fn is_held_by_another(&mut self, lease: &Lease) -> bool {
        let Some(spec) = &lease.spec else { return false };
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        if holder.is_empty() || holder == self.identity {
            return false;
        }
        let version = &lease.metadata.resource_version;
        self.observed.take_if(|(seen, _)| seen != version);
        let (_, since) = self.observed.get_or_insert_with(|| (version.clone(), Instant::now()));
        let seconds = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        since.elapsed() < seconds.map_or(self.duration, Duration::from_secs)
    }

    fn claimed(&self, mut spec: LeaseSpec) -> LeaseSpec {
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time = now.clone();
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        let seconds = self.duration.as_millis().div_ceil(1000);
        spec.lease_duration_seconds = Some(i32::try_from(seconds).unwrap_or(i32::MAX));
        spec.renew_time = now;
        spec
    }
}

/// Publishes on the Lease at `key` without holding it, for an operator that elects no leader.
pub async fn publish(kube: &Kube, key: &Key, published: &Annotations) -> Result<(), ApiError> {
    match kube.get::<Lease>(key).await? {
        Some(mut lease) => {
            annotate(&mut lease, published);
            // What is left of a finished election would read as a leader that has stopped.
            lease.spec.take_if(|spec| spec.holder_identity.as_deref().is_none_or(str::is_empty));
            kube.replace(&lease).await.map(drop)
        }
        None => {
            let mut lease = Lease { metadata: key.metadata(), spec: None };
            annotate(&mut lease, published);
            kube.create(&lease).await.map(drop)
        }
    }
}

/// Takes back what [`publish`] wrote, as far as the hub allows before the process ends.
pub async fn withdraw(kube: &Kube, key: &Key) {
    _ = timeout(RELEASE_DEADLINE, publish(kube, key, &Annotations::new())).await;
}

fn annotate(lease: &mut Lease, published: &Annotations) {
    let annotations = lease.annotations_mut();
    annotations.retain(|key, _| !lanyard_api::is_own_key(key));
    annotations.extend(published.clone());
}

#[cfg(test)]
mod tests;
