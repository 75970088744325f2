//! Keeps what a source's credential Secrets hold, so that the hub is not asked for every poll.
//! Watching them instead would mean watching every Secret.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use lanyard_runtime::{Problem, Reason, Slots};
use lanyard_stores::{CredentialRef, CredentialResolver};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::entry::GRACE;

/// How long a deleted or changed Secret can go unnoticed, while the store accepts its old value.
pub const KEPT_FOR: Duration = Duration::from_secs(30);

/// The least time between reads of a Secret that seems wrong. It doubles while the Secret stays.
const FIRST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(10);

/// Far more than any token or certificate needs. No budget is charged for a credential.
const SIZE_LIMIT: usize = 64 << 10;

pub struct KeptCredentials {
    hub: Box<dyn CredentialResolver>,
    namespace: String,
    /// Bounds the requests of all sources to the hub.
    slots: Arc<Slots>,
    /// Held during a read of the hub, so that concurrent callers share it.
    kept: Mutex<Vec<Kept>>,
    changes: AtomicU64,
}

struct Kept {
    reference: CredentialRef,
    value: Result<SecretString, Problem>,
    /// When the hub last gave `value`.
    confirmed: Instant,
    /// When the hub was last asked.
    tried: Instant,
    gap: Duration,
}

/// Why Secrets are read again before their time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Denial,
    Refresh,
}

impl KeptCredentials {
    pub fn new(hub: impl CredentialResolver + 'static, namespace: &str, slots: Arc<Slots>) -> Self {
        let (hub, namespace) = (Box::new(hub), namespace.to_owned());
        Self { hub, namespace, slots, kept: Mutex::default(), changes: AtomicU64::new(0) }
    }

    /// How often a Secret has turned out to be changed.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    pub async fn reread(&self, occasion: Occasion) {
        for kept in self.kept.lock().await.iter_mut() {
            if occasion == Occasion::Refresh || kept.tried.elapsed() >= kept.gap {
                self.update(kept).await;
            }
        }
    }

    async fn get(&self, reference: &CredentialRef) -> Result<SecretString, Problem> {
        let mut all = self.kept.lock().await;
        let Some(kept) = all.iter_mut().find(|kept| kept.reference == *reference) else {
            let (value, now) = (self.fetch(reference).await, Instant::now());
            let (reference, gap) = (reference.clone(), FIRST_GAP);
            all.push(Kept { reference, value: value.clone(), confirmed: now, tried: now, gap });
            return value;
        };
        let is_expired = kept.value.is_err() || kept.confirmed.elapsed() >= KEPT_FOR;
        if is_expired && kept.tried.elapsed() >= kept.gap {
            self.update(kept).await;
        }
        kept.value.clone()
    }

    async fn update(&self, kept: &mut Kept) {
        let was_long_ago = kept.tried.elapsed() >= KEPT_FOR;
        let value = self.fetch(&kept.reference).await;
        kept.tried = Instant::now();
        kept.gap = if was_long_ago { FIRST_GAP } else { LONGEST_GAP.min(kept.gap * 2) };
        let is_hub_failing = value.as_ref().is_err_and(|error| error.reason == Reason::ApiError);
        if is_hub_failing && kept.value.is_ok() && kept.confirmed.elapsed() < KEPT_FOR + GRACE {
            return;
        }
        if exposed(&value) != exposed(&kept.value) {
            self.changes.fetch_add(1, Ordering::Relaxed);
            kept.gap = FIRST_GAP;
        }
        (kept.value, kept.confirmed) = (value, kept.tried);
    }

    async fn fetch(&self, reference: &CredentialRef) -> Result<SecretString, Problem> {
        let _slot = self.slots.take(&self.namespace).await;
        let value = self.hub.resolve(reference).await?;
        if value.expose_secret().len() > SIZE_LIMIT {
            let cause = "the credential is over the limit of 64 KiB";
            return Err(Problem::new(Reason::LimitExceeded, cause).fix("check its Secret and key"));
        }
        Ok(value)
    }
}

impl CredentialResolver for KeptCredentials {
    fn resolve<'a>(
        &'a self,
        reference: &'a CredentialRef,
    ) -> BoxFuture<'a, Result<SecretString, Problem>> {
        match reference {
            CredentialRef::Secret { .. }
            | CredentialRef::Certificate { .. }
            | CredentialRef::Entries { .. } => self.get(reference).boxed(),
            // Each login gets a new token, which shows that the delegate still exists.
            CredentialRef::Delegate { .. } | CredentialRef::CloudDelegate { .. } => {
                self.fetch(reference).boxed()
            }
        }
    }
}

fn exposed(value: &Result<SecretString, Problem>) -> Result<&str, &Problem> {
    value.as_ref().map(ExposeSecret::expose_secret)
}
