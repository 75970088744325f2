//! What to do next about the credentials of one record, and when. No I/O.
//!
//! ```text
//! issued      renewed at each third of its term       successor    ending    limit
//!   |------+------+------+------+------+------+------+----|----------|---------|
//!   0                                                    2/3        5/6        1
//! ```

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_runtime::Blocked;
use lanyard_runtime::backoff::Backoff;
use lanyard_stores::IssuerId;

use super::orders::{Duty, Orders};
use super::record::{Attempts, Credential, Failure, Record, Stage};

/// With more credentials than this in one record, one of the older ones is revoked.
const KEPT: usize = 5;

/// With this many, as when revoking fails, no further one is issued.
pub const MOST: usize = 8;

/// The least time between two attempts, which doubles with each that did not go as planned.
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_mins(10);

/// For a call that has made nothing.
const RETRY: Backoff = Backoff { first: Duration::from_millis(500), most: Duration::from_secs(30) };

const AT_ONCE: Timestamp = Timestamp::MIN;

/// The numbers are indexes of the record's credentials.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Issue,
    Renew(usize),
    Check(usize),
    Revoke(usize),
    /// Takes one that has ended off the record.
    Drop(usize),
}

pub struct Situation {
    pub duty: Duty,
    /// `None` while the source may not be used.
    pub source: Option<Source>,
    /// The earliest time for another try at issuing.
    pub may_issue_at: Option<Timestamp>,
    pub now: Timestamp,
}

#[derive(Clone, Copy)]
pub struct Source {
    pub identity: IssuerId,
    /// How often a lease is checked.
    pub interval: Duration,
}

/// The step that is due first, and when. So a call that keeps failing holds up no other.
pub fn next(record: &Record, situation: &Situation) -> Option<(Timestamp, Step)> {
    let upkeep = record.credentials.iter().enumerate().filter_map(|(index, credential)| {
        let (at, step) = match credential.stage {
            Stage::Revoking => (AT_ONCE, Step::Revoke(index)),
            // The token of its login may outlast it by weeks.
            Stage::Lapsing if credential.is_leased => {
                return Some((credential.term.ends_at, Step::Revoke(index)));
            }
            Stage::Lapsing => return Some((credential.term.ends_at, Step::Drop(index))),
            Stage::Held => keep(credential, index, record.current() == Some(index), situation)?,
        };
        let retry_at = credential.upkeep.failure.as_ref().map(|failure| failure.retry_at);
        Some((at.max(retry_at.unwrap_or(AT_ONCE)), step))
    });
    let may_issue = situation.duty == Duty::Supply && record.credentials.len() < MOST;
    let issue = situation.source.filter(|_| may_issue).map(|source| {
        let due = successor_at(record, source.identity);
        (due.max(situation.may_issue_at.unwrap_or(AT_ONCE)), Step::Issue)
    });
    upkeep.chain(issue).min_by_key(|(at, _)| *at)
}

fn keep(
    credential: &Credential,
    index: usize,
    is_current: bool,
    Situation { duty, source, now, .. }: &Situation,
) -> Option<(Timestamp, Step)> {
    // Its token must reach no other server, and must not outlast the account that logged in. A new
    // role may be a typo, and give no successor.
    let source = source.filter(|source| source.identity.holder == credential.identity.holder)?;
    let Credential { term, upkeep, is_leased, .. } = credential;
    if !is_leased || credential.has_ended(*now) || !matches!(duty, Duty::Supply | Duty::Renew) {
        return None;
    }
    let third = (between(term.starts_at, term.ends_at) / 3).max(RETRY.first);
    let renew_at = if upkeep.is_confirmed { after(term.starts_at, third) } else { AT_ONCE };
    let renewal = term.is_renewable.then_some((renew_at, Step::Renew(index)));
    let check_at = upkeep.checked_at.map_or(AT_ONCE, |last| after(last, source.interval));
    let check = (is_current || !upkeep.is_confirmed).then_some((check_at, Step::Check(index)));
    // A check that succeeds must not hide that the renewal fails.
    let check = check.filter(|_| renewal.is_none_or(|(at, _)| at > *now));
    renewal.into_iter().chain(check).min_by_key(|(at, _)| *at)
}

/// When a new credential is wanted from the issuer with `identity`.
pub fn successor_at(record: &Record, identity: IssuerId) -> Timestamp {
    match record.current().map(|index| &record.credentials[index]) {
        Some(current) if current.identity == identity && !current.upkeep.is_outdated => {
            replace_at(current).unwrap_or(Timestamp::MAX).min(current.term.ends_at)
        }
        Some(_) | None => AT_ONCE,
    }
}

/// Two thirds into its whole life, if that is known.
pub fn replace_at(credential: &Credential) -> Option<Timestamp> {
    Some(sixths(4, credential.issued_at, credential.term.limit?))
}

/// From when it has to leave every Secret. Renewals that succeed put that off, up to its limit.
pub fn ending_at(Credential { issued_at, term, .. }: &Credential) -> Timestamp {
    let of_life = term.limit.map_or(Timestamp::MAX, |limit| sixths(5, *issued_at, limit));
    of_life.min(sixths(5, term.starts_at, term.ends_at))
}

/// Whether a Secret that still holds it is about to stop working.
pub fn is_running_out(credential: &Credential, now: Timestamp) -> bool {
    credential.stage == Stage::Held && now >= ending_at(credential)
}

/// The earliest time for one more attempt.
pub fn next_attempt_at(Attempts { count, last }: Attempts) -> Option<Timestamp> {
    let pause = FIRST_PAUSE.saturating_mul(1 << count.saturating_sub(1).min(16));
    Some(after(last?, pause.min(LONGEST_PAUSE)))
}

/// The failure that follows `before`. Tries become more frequent as a `deadline` nears.
pub fn failure(
    before: Option<&Failure>,
    blocked: Blocked,
    deadline: Option<Timestamp>,
    now: Timestamp,
) -> Failure {
    let count = before.map_or(1, |before| before.count.saturating_add(1));
    let left = deadline.filter(|deadline| *deadline > now).map(|deadline| between(now, deadline));
    let wait = RETRY.after(count).min(left.map_or(Duration::MAX, |left| left / 4));
    Failure { blocked, count, retry_at: after(now, wait.max(RETRY.first)) }
}

/// Makes the most of a credential that another process recorded, and may have renewed until just now.
pub fn resume(credential: &mut Credential, now: Timestamp) {
    credential.upkeep.is_confirmed = !credential.is_leased;
    let term = &mut credential.term;
    if term.is_renewable && credential.stage != Stage::Lapsing {
        let end = after(now, between(term.starts_at, term.ends_at));
        (term.starts_at, term.ends_at) = (now, term.limit.map_or(end, |limit| end.min(limit)));
    }
}

/// Moves credentials on to the stages that `orders` call for. Returns whether the record has changed.
pub fn follow(record: &mut Record, orders: &Orders, now: Timestamp) -> bool {
    let stages = |record: &Record| Vec::from_iter(record.credentials.iter().map(|it| it.stage));
    let before = stages(record);
    let is_everywhere = |it: &Credential| orders.everywhere.as_ref() == Some(&it.version);
    let replaced = record.credentials.iter().position(is_everywhere).unwrap_or(0);
    for (index, credential) in record.credentials.iter_mut().enumerate() {
        let stage = match (orders.duty, credential.stage) {
            (Duty::Revoke, _) => Stage::Revoking,
            (duty, Stage::Held) if duty == Duty::Lapse || index < replaced => Stage::Lapsing,
            (_, stage) => stage,
        };
        move_to(credential, stage);
    }
    if orders.duty == Duty::Forget {
        record.credentials.clear();
    }
    if let Some(index) = surplus(record, now) {
        move_to(&mut record.credentials[index], Stage::Revoking);
    }
    let is_same_owner =
        (record.deletion_policy, &record.secret) == (orders.deletion_policy, &orders.secret);
    (record.deletion_policy, record.secret) = (orders.deletion_policy, orders.secret.clone());
    !is_same_owner || before != stages(record)
}

fn move_to(credential: &mut Credential, stage: Stage) {
    if credential.stage != stage {
        (credential.stage, credential.upkeep.failure) = (stage, None);
        credential.fields.clear();
    }
}

/// The credential that is least likely to be in use, if there are too many. The oldest is what an
/// absent cluster or a held wave has, and the newest are what workloads have.
fn surplus(record: &Record, now: Timestamp) -> Option<usize> {
    let all = record.credentials.iter().enumerate();
    let kept = Vec::from_iter(all.filter(|(_, it)| it.stage != Stage::Revoking));
    let (_, older) = kept.split_last().filter(|_| kept.len() > KEPT)?;
    let unused = older.iter().find(|(_, it)| it.has_ended(now) || it.stage == Stage::Lapsing);
    unused.or(older.get(1)).map(|(index, _)| *index)
}

/// Zero if `to` is the earlier one.
pub fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

pub fn after(time: Timestamp, length: Duration) -> Timestamp {
    time.checked_add(length).unwrap_or(Timestamp::MAX)
}

fn sixths(count: u32, from: Timestamp, to: Timestamp) -> Timestamp {
    after(from, between(from, to) * count / 6)
}
