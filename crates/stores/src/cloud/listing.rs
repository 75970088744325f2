//! Paging through a cloud's list of secrets, within bounds.

use std::sync::Arc;
use std::time::Duration;

use lanyard_runtime::{Problem, Reason};
use tokio::time::sleep;

use super::api::{CloudApi, Page};
use super::login::Login;
use crate::calls::Operation;
use crate::error::{ErrorScope, StoreError};

/// The most pages of one list.
pub const PAGE_LIMIT: usize = 400;

/// The most text that its names may have together.
const NAME_BYTES_LIMIT: usize = 2 << 20;

/// Most quotas fill again each second.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// A longer pause is left to the poller, which keeps it for all calls.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The names in a list.
#[derive(Default)]
pub struct NameList {
    /// Once the list is complete, it has every name that begins with this.
    pub start: String,
    pub names: Vec<String>,
    bytes: usize,
}

impl NameList {
    /// For the names that begin with `start`. A server that cannot filter gives all.
    pub fn new<A: CloudApi>(start: &str) -> Self {
        Self {
            start: if A::FILTERS_LISTS { start.to_owned() } else { String::new() },
            ..Self::default()
        }
    }

    /// Says whether there was room.
    pub fn add(&mut self, name: String) -> bool {
        self.bytes += name.len() + size_of::<String>();
        let has_room = self.bytes <= NAME_BYTES_LIMIT;
        self.names.extend(has_room.then_some(name));
        has_room
    }
}

/// Every name that begins with `start`.
pub async fn all_names<A: CloudApi>(login: &Login<A>, start: &str) -> Result<NameList, StoreError> {
    let (mut list, mut token) = (NameList::new::<A>(start), None::<String>);
    for _ in 0..PAGE_LIMIT {
        let Page { secrets, next } = patiently(|| page(login, start, token.as_deref())).await?;
        if !secrets.into_iter().all(|secret| list.add(secret.name)) {
            break;
        }
        token = next;
        if token.is_none() {
            return Ok(list);
        }
    }
    let cause = format!("the list of secrets is over the limit of {PAGE_LIMIT} pages, or of 2 MiB");
    Err(Problem::new(Reason::LimitExceeded, cause)
        .fix("give each item an entry with its path")
        .into())
}

pub async fn page<A: CloudApi>(
    login: &Login<A>,
    start: &str,
    token: Option<&str>,
) -> Result<Page, StoreError> {
    let api = &login.api;
    let list = |session: Arc<A::Session>| async move { api.list(&session, start, token).await };
    let page = login.call(Operation::List, "cannot list secrets", list).await?;
    Ok(Page { next: page.next.filter(|next| !next.is_empty()), secrets: page.secrets })
}

/// Waits out one short pause. A series of calls that began again after each would never end under a
/// quota that is smaller than it needs.
pub async fn patiently<T, F>(call: impl Fn() -> F) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    let error = match call().await {
        Err(error) if error.scope == ErrorScope::RateLimit => error,
        outcome => return outcome,
    };
    let pause = error.retry_after.unwrap_or_default().max(SHORTEST_PAUSE);
    if pause > LONGEST_PAUSE {
        return Err(error);
    }
    sleep(pause).await;
    call().await
}
