//! The task that follows an account whose password the store changes by itself, such as Vault's static
//! role. There is nothing to record or to renew, and the old password stops working at once.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::{Blocked, Problem};
use lanyard_stores::Rotated;
use tokio::sync::watch;
use tokio::time::timeout;

use super::context::Context;
use super::issuance::Access;
use super::orders::{Held, Orders, View, item_of_fields};
use super::record::Failure;
use super::schedule::{self, after, between};
use crate::engine::budget::Charge;
use crate::engine::owner::SecretOwner;
use crate::engine::request::IssuedItem;
use crate::engine::sources::Item;

/// The time between reads around a rotation.
const CLOSE_POLL: Duration = Duration::from_secs(1);

/// The same once the rotation is this late, as when the database is down.
const LATE_POLL: Duration = Duration::from_secs(10);
const LATE_AFTER: Duration = Duration::from_mins(1);

/// For how long an older password is taken for a replica's lag, and not for a restored store.
const LONGEST_LAG: Duration = Duration::from_mins(1);

/// What has been read of the account.
#[derive(Default)]
struct Account {
    password: Option<Password>,
    failure: Option<Failure>,
    /// `None` for at once.
    read_at: Option<Timestamp>,
    refreshed: Option<String>,
}

struct Password {
    item: Arc<Item>,
    rotated_at: Timestamp,
    replace_at: Timestamp,
    /// When it was last read.
    seen_at: Timestamp,
}

pub async fn follow(
    context: Arc<Context>,
    (owner, item): (SecretOwner, IssuedItem),
    (mut ordered, sender): (watch::Receiver<Orders>, watch::Sender<View>),
    _charge: Charge,
) {
    let (mut account, mut asked) = (Account::default(), None);
    let mut source = None::<Access>;
    loop {
        let refresh = ordered.borrow_and_update().refresh.clone();
        // The owner is reconciled when its grant or its source changes, and that wakes this task.
        let access = context.access(&owner.key, &item);
        match (&access, &source) {
            (Ok(new), Some(old)) if new.is_same(old) => {}
            (Err(Blocked::Waiting), _) => {}
            _ => (account, source) = (Account::default(), access.clone().ok()),
        }
        if refresh.is_some() && refresh != asked {
            (account.read_at, asked) = (None, refresh);
        }
        if let Some(access) =
            access.as_ref().ok().filter(|_| account.read_at <= Some(context.now()))
        {
            let read =
                Box::pin(context.call(&owner, access.issuer.read_rotated(&item.request))).await;
            account.take(read, asked.clone(), access.interval, context.now());
        }
        context.publish(&owner, &sender, account.view());
        let wait = account
            .read_at
            .filter(|_| access.is_ok())
            .map_or(LATE_POLL, |at| between(context.now(), at));
        if matches!(timeout(wait, ordered.changed()).await, Ok(Err(_))) {
            return;
        }
    }
}

impl Account {
    /// Takes what was `read` after `refresh` was asked for.
    fn take(
        &mut self,
        read: Result<Rotated, Problem>,
        refresh: Option<String>,
        interval: Duration,
        now: Timestamp,
    ) {
        let read = match read {
            Ok(read) => read,
            Err(problem) => {
                let rotation = self.password.as_ref().map(|known| known.replace_at);
                let failure =
                    schedule::failure(self.failure.as_ref(), problem.into(), rotation, now);
                self.read_at = Some(failure.retry_at.min(after(now, interval)));
                self.failure = Some(failure);
                return;
            }
        };
        let lags = |known: &Password| {
            read.rotated_at < known.rotated_at && now < after(known.seen_at, LONGEST_LAG)
        };
        if self.password.as_ref().is_some_and(lags) {
            self.read_at = Some(after(now, CLOSE_POLL));
            return;
        }
        let fields = read.fields.iter().map(|(name, value)| (name, value.clone()));
        let item = item_of_fields(fields, Vec::new(), read.rotated_at.to_string());
        let known = self.password.take().filter(|known| *known.item == item);
        // A status shows this time, so it must not follow the clock.
        let replace_at = read.period.map(|period| after(read.rotated_at, period));
        let replace_at = replace_at.or(known.as_ref().map(|known| known.replace_at));
        let replace_at = replace_at.unwrap_or_else(|| after(now, read.time_left));
        self.read_at =
            Some(after(now, next_read(read.time_left, between(replace_at, now), interval)));
        let item = known.map_or_else(|| Arc::new(item), |known| known.item);
        self.password =
            Some(Password { item, rotated_at: read.rotated_at, replace_at, seen_at: now });
        (self.failure, self.refreshed) = (None, refresh);
    }

    fn view(&self) -> View {
        let problem = self.failure.as_ref().and_then(Failure::problem);
        let item = self.password.as_ref().map(|known| known.item.clone());
        let held = self.password.iter().map(|known| Held {
            version: known.rotated_at.to_string(),
            issued_at: known.rotated_at,
            replace_at: Some(known.replace_at),
            expires_at: Some(known.replace_at),
            is_failing: problem.is_some(),
            ..Held::default()
        });
        View {
            item: item.ok_or_else(|| problem.clone().map_or(Blocked::Waiting, Blocked::By)),
            held: held.collect(),
            problem: problem.clone(),
            refreshed: self.refreshed.clone(),
            is_done: false,
        }
    }
}

/// A rotation by hand is not announced, so the source's `interval` holds in any case.
fn next_read(time_left: Duration, overdue: Duration, interval: Duration) -> Duration {
    let shortest = if overdue > LATE_AFTER { LATE_POLL } else { CLOSE_POLL };
    time_left.saturating_sub(CLOSE_POLL).max(shortest).min(interval)
}

#[cfg(test)]
mod tests {
    use lanyard_runtime::Reason;

    use super::*;

    const INTERVAL: Duration = Duration::from_secs(60);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Of a role that rotates every 100 s.
    fn read(rotated_at: i64, time_left: u64) -> Result<Rotated, Problem> {
        Ok(Rotated {
            fields: [("password".to_owned(), format!("from {rotated_at}").into())].into(),
            rotated_at: at(rotated_at),
            time_left: Duration::from_secs(time_left),
            period: Some(Duration::from_secs(100)),
        })
    }

    #[test]
    fn it_is_read_each_second_around_a_rotation_and_never_goes_back_to_a_lagging_replica() {
        let mut account = Account::default();
        let steps = [
            (0, read(0, 100), 60, 0),
            (60, read(0, 40), 99, 0),
            (99, read(0, 1), 100, 0),
            (100, read(0, 0), 101, 0),
            (170, read(0, 0), 180, 0),
            (180, read(180, 100), 240, 180),
            (200, read(0, 0), 201, 180),
            (240, read(0, 0), 250, 0),
        ];
        for (now, read, next, version) in steps {
            account.take(read, None, INTERVAL, at(now));
            assert_eq!(
                (account.read_at, account.view().held[0].issued_at),
                (Some(at(next)), at(version)),
                "{now}"
            );
        }
    }

    #[test]
    fn only_a_rotation_or_a_failure_changes_the_view() {
        let mut account = Account::default();
        account.take(read(0, 100), None, INTERVAL, at(0));
        let first = account.view();
        account.take(read(0, 40), None, INTERVAL, at(60));
        assert_eq!(account.view(), first);
        assert!(Arc::ptr_eq(&account.view().item.unwrap(), first.item.as_ref().unwrap()));

        let sealed = Problem::new(Reason::SourceUnavailable, "Vault is sealed");
        account.take(Err(sealed.clone()), Some("now".into()), INTERVAL, at(70));
        let view = account.view();
        assert_eq!((view.item, view.problem, view.refreshed), (first.item, Some(sealed), None));
    }
}
