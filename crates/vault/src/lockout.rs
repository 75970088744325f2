//! Keeping an AppRole clear of Vault's user lockout.
//!
//! Vault locks a role, for all of its clients, at the fifth failed login. It starts counting again
//! after a successful login, or once 15 minutes have passed since the *latest* failure.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use lanyard_runtime::digest::Digest;
use tokio::time::Instant;

use crate::error::Error;

/// Vault's 15 minutes, and one for its clock.
const COUNTER_RESET: Duration = Duration::from_mins(16);

/// The longest wait before a refused secret ID is sent again. Waits double up to this, so that the
/// refused IDs of one role take turns.
const LONGEST_WAIT: Duration = Duration::from_hours(4);

/// A secret ID that has not been refused is sent while there are fewer failures than this.
const NEW_LIMIT: u32 = 4;

/// Why a secret ID would be sent although it has been refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Time has passed.
    Routine,
    /// Its owner asks, and may have mended something in Vault.
    Asked,
}

/// The failed logins of each role.
#[derive(Default)]
pub struct Lockouts(parking_lot::Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Role>>>>);

/// One session's part in the count.
pub struct LoginGate {
    lockouts: Arc<Lockouts>,
    id: u64,
}

#[derive(Default)]
struct Role {
    /// At least as many as Vault has counted from this process.
    failures: u32,
    last_failure: Option<Instant>,
    last_timeout: Option<Instant>,
    /// The gate whose login has been sent, and when, until the answer comes.
    unanswered: Option<(u64, Instant)>,
    /// By the fingerprint of the credential.
    refusals: HashMap<Digest, Refusal>,
}

struct Refusal {
    error: Error,
    at: Instant,
    wait: Duration,
}

impl Lockouts {
    /// Vault counts by role, so the count has to span sources, their edits and terms as leader.
    pub fn of_this_process() -> Arc<Self> {
        static LOCKOUTS: LazyLock<Arc<Lockouts>> = LazyLock::new(Arc::default);
        LOCKOUTS.clone()
    }

    fn role(&self, key: Digest) -> Arc<tokio::sync::Mutex<Role>> {
        let mut roles = self.0.lock();
        if !roles.contains_key(&key) {
            roles.retain(|_, role| {
                Arc::strong_count(role) > 1 || role.try_lock().is_ok_and(|role| role.is_recent())
            });
        }
        roles.entry(key).or_default().clone()
    }
}

impl LoginGate {
    pub fn new(lockouts: Arc<Lockouts>) -> Self {
        static GATES: AtomicU64 = AtomicU64::new(0);
        Self { lockouts, id: GATES.fetch_add(1, Ordering::Relaxed) }
    }

    /// Runs `login`, which shows `credential` for `role`, unless its failure could help to lock the
    /// role. The logins of one role run one at a time, so that each knows how the last one ended.
    pub async fn attempt<T>(
        &self,
        role: Digest,
        credential: Digest,
        urgency: Urgency,
        login: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let (role, queued) = (self.lockouts.role(role), Instant::now());
        let mut role = role.lock().await;
        // Otherwise each login in the queue would wait out a deadline of its own.
        if role.last_timeout.is_some_and(|at| at > queued) {
            return Err(lanyard_net::Error::TimedOut.into());
        }
        // A session that ended during its login, as an edit makes it, may have been refused. This
        // session's own are not counted: its callers give up when Vault hangs.
        if let Some((_, sent)) = role.unanswered.take().filter(|(gate, _)| *gate != self.id) {
            role.count_failure(sent);
        }
        role.admit(credential, urgency)?;
        role.unanswered = Some((self.id, Instant::now()));
        let outcome = login.await;
        role.unanswered = None;
        role.record(credential, outcome.as_ref().err());
        outcome
    }
}

impl Role {
    fn is_recent(&self) -> bool {
        let latest = self.unanswered.map(|(_, sent)| sent).or(self.last_failure);
        latest.is_some_and(|at| at.elapsed() < LONGEST_WAIT)
    }

    fn count_failure(&mut self, at: Instant) {
        (self.failures, self.last_failure) = (self.failures + 1, Some(at));
    }

    /// Repeats stop well short of the limit, which leaves room for a corrected secret ID.
    fn admit(&mut self, credential: Digest, urgency: Urgency) -> Result<(), Error> {
        if self.last_failure.is_some_and(|at| at.elapsed() >= COUNTER_RESET) {
            self.failures = 0;
        }
        self.refusals.retain(|_, refusal| refusal.at.elapsed() < 2 * LONGEST_WAIT);
        let Some(refusal) = self.refusals.get(&credential) else {
            return if self.failures < NEW_LIMIT { Ok(()) } else { Err(Error::NearLockout) };
        };
        let may_repeat = match urgency {
            Urgency::Routine => self.failures == 0 && refusal.at.elapsed() >= refusal.wait,
            Urgency::Asked => self.failures < 2,
        };
        if may_repeat { Ok(()) } else { Err(refusal.error.clone()) }
    }

    /// Vault does not count the denials of a role that is locked already.
    fn record(&mut self, credential: Digest, error: Option<&Error>) {
        let at = Instant::now();
        match error {
            None => {
                self.failures = 0;
                self.refusals.remove(&credential);
            }
            Some(error @ Error::Refused(_)) => {
                self.count_failure(at);
                let earlier = self.refusals.get(&credential).map(|refusal| refusal.wait);
                let wait = earlier.map_or(COUNTER_RESET, |wait| (2 * wait).min(LONGEST_WAIT));
                self.refusals.insert(credential, Refusal { error: error.clone(), at, wait });
            }
            Some(Error::Net(lanyard_net::Error::TimedOut | lanyard_net::Error::TooSlow)) => {
                self.last_timeout = Some(at);
            }
            Some(_) => {}
        }
    }
}
