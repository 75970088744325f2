//! One poll of a store, and what it says about the store's health.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use lanyard_runtime::{Problem, Reason};
use lanyard_stores::{Cached, Fetched, ItemRef, Poll, PollStart, Store, StoreError};
use tokio::sync::Mutex;

use super::item::{BlankFields, Item};

/// The most requests that one poller has in flight.
pub const CONCURRENCY: usize = 8;

/// An item, or why it cannot be read.
pub type ReadResult = Result<Arc<Item>, Problem>;

/// A store, and how it is read.
pub struct PollTarget {
    pub store: Box<dyn Store>,
    pub interval: Duration,
    pub blanks: BlankFields,
}

/// One item's turn in a poll.
pub struct DueRead {
    pub item: Arc<ItemRef>,
    /// What the last read gave.
    pub previous: Option<Arc<Item>>,
    /// Somebody asked for a refresh, so no version is to be trusted.
    pub forced: bool,
}

/// What a poll says about the store as a whole.
pub enum PollOutcome {
    Healthy,
    /// The store cannot be used.
    Down(StoreError),
    /// The store is up, no read succeeded, and the credential failed its check.
    CheckRefused(StoreError),
}

/// What the reads so far say.
#[derive(Default)]
struct Evidence {
    succeeded: bool,
    /// Failures that look like an outage, since the store last answered.
    suspicious: usize,
    /// A confirmed outage, or a request for a pause. The remaining reads are not sent.
    down: Option<StoreError>,
}

impl PollTarget {
    /// Does `reads`, and hands each result to `publish` as it comes.
    pub async fn poll(
        &mut self,
        reads: &[DueRead],
        publish: impl Fn(&ItemRef, ReadResult),
    ) -> PollOutcome {
        let start = self.store.begin_poll(Poll::scheduled(self.interval)).await;
        let evidence = Mutex::new(Evidence { down: start.clone().err(), ..Default::default() });
        let target = &*self;
        let all = stream::iter(reads).for_each_concurrent(CONCURRENCY, |read| async {
            let down = evidence.lock().await.outage(&*target.store).await;
            let result = match down {
                Some(error) => Err(error),
                None => target.read(read).await,
            };
            publish(&read.item, result.clone().map_err(|error| error.problem));
            evidence.lock().await.record(result.err());
        });
        all.await;

        match evidence.into_inner() {
            Evidence { down: Some(error), .. } => PollOutcome::Down(error),
            Evidence { succeeded: true, .. } => PollOutcome::Healthy,
            Evidence { suspicious: 0, .. } if start == Ok(PollStart::Checked) => {
                PollOutcome::Healthy
            }
            _ => match self.store.check().await {
                Ok(()) => PollOutcome::Healthy,
                Err(error) if error.is_outage() => PollOutcome::Down(error),
                Err(error) => PollOutcome::CheckRefused(error),
            },
        }
    }

    async fn read(&self, read: &DueRead) -> Result<Arc<Item>, StoreError> {
        let cached = match &read.previous {
            _ if read.forced => Cached::Bypass,
            Some(previous) => Cached::Item(&previous.metadata),
            None => Cached::Nothing,
        };
        match self.store.get(&read.item, cached).await? {
            Fetched::Item(item) => Ok(Arc::new(Item::shape(item, self.blanks))),
            Fetched::Unchanged => read.previous.clone().ok_or_else(|| {
                let cause = "the store calls an item unchanged that has not been read";
                Problem::new(Reason::SourceUnavailable, cause).fix("please report this").into()
            }),
        }
    }
}

impl Evidence {
    /// The outage, if there is one. Failed reads alone do not prove it: a tenant chose their paths,
    /// and could otherwise take a shared store down for everyone.
    async fn outage(&mut self, store: &dyn Store) -> Option<StoreError> {
        if self.down.is_none() && self.suspicious >= CONCURRENCY {
            self.down = store.check().await.err().filter(StoreError::is_outage);
            self.suspicious = 0;
        }
        self.down.clone()
    }

    fn record(&mut self, error: Option<StoreError>) {
        match error {
            None => (self.succeeded, self.suspicious) = (true, 0),
            Some(error) if error.retry_after.is_some() => self.down = Some(error),
            Some(error) => self.suspicious += usize::from(error.is_outage()),
        }
    }
}
