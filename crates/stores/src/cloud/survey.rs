//! Asks, in fewer calls than reading would take, which secrets have not changed.
//!
//! A list comes first, then batches for what it did not show. Whatever is left is read directly, so
//! a survey that fails or ends early costs only calls.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::api::{Batching, CloudApi, Page, Quota, Stamp, Target};
use super::ledger::{HOUR, Ledger, Unconfirmed};
use super::listing::{NameList, PAGE_LIMIT, page, patiently};
use super::login::Login;
use crate::calls::Operation;
use crate::error::{ErrorScope, StoreError};

/// No call starts after this. It leaves time to read the rest before those count as late.
const DEADLINE: Duration = Duration::from_secs(40);

/// So many failed batches in a row are not the fault of single secrets.
const FAILED_BATCH_LIMIT: usize = 3;

/// What earlier surveys have shown.
#[derive(Clone, Copy, Default)]
pub struct Experience {
    /// How many pages the list is thought to need, and until when. One that is denied needs more
    /// than any.
    pages: Option<(usize, Instant)>,
    no_batch_before: Option<Instant>,
}

pub struct Survey<'a, A: CloudApi> {
    login: &'a Login<A>,
    ledger: &'a Mutex<Ledger>,
    unconfirmed: Unconfirmed,
    ends: Instant,
    pub experience: Experience,
    /// For the poll's folders. Afterwards it is a complete list, or `None`.
    pub names: Option<NameList>,
}

impl<'a, A: CloudApi> Survey<'a, A> {
    pub fn new(
        login: &'a Login<A>,
        ledger: &'a Mutex<Ledger>,
        unconfirmed: Unconfirmed,
        experience: Experience,
    ) -> Self {
        Self {
            login,
            ledger,
            unconfirmed,
            ends: Instant::now() + DEADLINE,
            experience,
            names: None,
        }
    }

    /// It fails only if no read may be sent either.
    pub async fn run(&mut self, interval: Duration) -> Result<(), StoreError> {
        let names = self.names.take();
        let (mut outcome, mut quota) = (self.list(names).await, Quota::Own);
        if let (true, Some(batching)) = (outcome.is_ok(), self.login.api.batching(interval)) {
            (outcome, quota) = (self.batches(batching).await, batching.quota);
        }
        match outcome {
            Err(error) if error.retry_after.is_some() => Err(error),
            Err(error) if (error.scope, quota) == (ErrorScope::RateLimit, Quota::OfReads) => {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    async fn list(&mut self, mut names: Option<NameList>) -> Result<(), StoreError> {
        let (login, now) = (self.login, Instant::now());
        let most_pages = self.unconfirmed.len().saturating_sub(1).min(PAGE_LIMIT);
        let known = self.experience.pages.filter(|(_, until)| now < *until);
        if !login.api.lists_stamps() || known.map_or(1, |(pages, _)| pages) > most_pages {
            return Ok(());
        }
        let (start, mut token) = (login.setup.names.prefix.as_str(), None::<String>);
        for count in 1..=most_pages {
            let listed = patiently(|| page(login, start, token.as_deref())).await;
            let Page { secrets, next } = match listed {
                Err(error) if error.scope == ErrorScope::Request => {
                    self.experience.pages = Some((usize::MAX, now + HOUR));
                    return Ok(());
                }
                listed => listed?,
            };
            for secret in secrets {
                for (target, stamp) in secret.stamps {
                    let name = login.setup.names.folded(&target.name);
                    self.hint(&Target { name, version: target.version }, &stamp);
                }
                names.take_if(|names| !names.add(secret.name));
            }
            token = next;
            let has_enough = self.unconfirmed.is_empty() && names.is_none();
            if token.is_none() || has_enough || self.ends <= Instant::now() {
                self.experience.pages = Some((count, now + HOUR));
                self.names = names.filter(|_| token.is_none());
                return Ok(());
            }
        }
        // Twice as many, so that a source which grows by one secret does not try again at once.
        self.experience.pages = Some((2 * most_pages, now + HOUR));
        Ok(())
    }

    async fn batches(&mut self, batching: Batching) -> Result<(), StoreError> {
        if self.experience.no_batch_before.is_some_and(|at| Instant::now() < at) {
            return Ok(());
        }
        let (login, mut failures, mut has_worked) = (self.login, 0, false);
        for targets in self.plan(batching) {
            if self.ends <= Instant::now() || (!has_worked && failures >= FAILED_BATCH_LIMIT) {
                break;
            }
            let answered = patiently(|| batch(login, &targets)).await;
            let stamps = match answered {
                Err(error) if error.scope == ErrorScope::Request => {
                    failures += 1;
                    continue;
                }
                answered => answered?,
            };
            has_worked = true;
            for (target, stamp) in targets.iter().zip(stamps) {
                if let Some(stamp) = stamp {
                    self.hint(target, &stamp);
                }
            }
        }
        self.experience.no_batch_before =
            (failures > 0 && !has_worked).then(|| Instant::now() + HOUR);
        Ok(())
    }

    fn plan(&self, Batching { size, fewest, most_calls, .. }: Batching) -> Vec<Vec<Target>> {
        let (latest, pinned): (Vec<Target>, Vec<Target>) =
            self.unconfirmed.keys().cloned().partition(|target| target.version.is_none());
        let batches = latest.chunks(size.max(1)).chain(pinned.chunks(1));
        batches
            .filter(|batch| batch.len() >= fewest)
            .take(most_calls)
            .map(<[Target]>::to_vec)
            .collect()
    }

    fn hint(&mut self, target: &Target, stamp: &Stamp) {
        if let Some(items) = self.unconfirmed.remove(target) {
            self.ledger.lock().hint(&items, stamp);
        }
    }
}

async fn batch<A: CloudApi>(
    login: &Login<A>,
    targets: &[Target],
) -> Result<Vec<Option<Stamp>>, StoreError> {
    let api = &login.api;
    let ask = |session: Arc<A::Session>| async move { api.batch(&session, targets).await };
    login.call(Operation::Batch, "cannot ask for versions", ask).await
}
