//! The schedule, and what rollouts make of it, without a store or a clock.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use lanyard_api::lanyard::{DeletionPolicy, Revisions};
use lanyard_runtime::Blocked;
use lanyard_stores::{IssueKind, Issued, IssuerId, Term};
use proptest::prelude::*;
use serde_json::json;

use super::holding::{self, Holding};
use super::orders::{Duty, Held, Orders, View};
use super::record::{Attempts, Credential, Record, Stage};
use super::schedule::{self, Situation, Source, Step, after, between};
use crate::data::tests::seeded;

const LOGIN: IssuerId = IssuerId { holder: 1, role: 1 };
const VAULT: Source = Source { identity: LOGIN, interval: Duration::from_secs(1000) };

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// A lease that is issued `now` for `ttl` seconds, and can be renewed until it is `life` old.
fn lease(now: Timestamp, ttl: u64, life: u64) -> Credential {
    let [ends_at, limit] = [ttl, life].map(|seconds| after(now, Duration::from_secs(seconds)));
    let term = Term { starts_at: now, ends_at, limit: Some(limit), is_renewable: ttl < life };
    let (fields, warnings) = Default::default();
    Credential::new(
        Issued { fields, warnings, term, is_leased: true, receipt: "r".into() },
        LOGIN,
        now,
    )
}

fn record(credentials: Vec<Credential>) -> Record {
    let stored = json!({
        "owner": {"namespace": "team-a", "name": "db"}, "ownerUid": "1", "deletionPolicy": "Delete",
        "secret": "db", "source": {"namespace": "team-a", "name": "vault"},
        "request": {"path": "database/creds/app"},
    });
    Record { credentials, ..serde_json::from_value(stored).unwrap() }
}

fn orders(duty: Duty, everywhere: Option<&Credential>) -> Orders {
    let (everywhere, secret) = (everywhere.map(|it| it.version.clone()), "db".to_owned());
    Orders { duty, everywhere, deletion_policy: DeletionPolicy::Delete, secret, refresh: None }
}

/// The next step, and the second at which it is taken.
fn next(record: &Record, duty: Duty, source: Option<Source>, now: i64) -> Option<(i64, Step)> {
    let situation = Situation { duty, source, may_issue_at: None, now: at(now) };
    schedule::next(record, &situation).map(|(time, step)| (time.as_second().max(now), step))
}

#[test]
fn each_situation_has_its_next_step() {
    use Duty::{Idle, Renew, Supply};
    let but = |change: fn(&mut Credential)| {
        let mut credential = lease(at(0), 60, 300);
        change(&mut credential);
        vec![credential]
    };
    let (usual, vault) = (|| but(|_| ()), Some(VAULT));
    let other = Some(Source { identity: IssuerId { holder: 2, ..LOGIN }, ..VAULT });
    let relogged = Some(Source { identity: IssuerId { role: 2, ..LOGIN }, ..VAULT });
    let often = Some(Source { interval: Duration::from_secs(5), ..VAULT });
    let certificate = || but(|it| (it.is_leased, it.term) = (false, Term::fixed(at(0), at(90))));
    let restarted = |second| {
        let mut credential = lease(at(0), 60, 300);
        credential.upkeep = Default::default();
        schedule::resume(&mut credential, at(second));
        vec![credential]
    };
    let cases = [
        ("none yet", vec![], Supply, vault, 0, Some((0, Step::Issue))),
        ("none, and suspended", vec![], Renew, vault, 0, None),
        ("a new lease", usual(), Supply, vault, 0, Some((20, Step::Renew(0)))),
        ("suspended", usual(), Renew, vault, 0, Some((20, Step::Renew(0)))),
        ("an unknown owner", usual(), Idle, vault, 30, None),
        ("a short interval", usual(), Supply, often, 0, Some((5, Step::Check(0)))),
        ("a check never hides a renewal", usual(), Supply, often, 25, Some((25, Step::Renew(0)))),
        ("no grant", usual(), Supply, None, 30, None),
        ("an edited source", usual(), Supply, other, 1, Some((1, Step::Issue))),
        ("another login", usual(), Supply, relogged, 1, Some((1, Step::Issue))),
        ("another login, suspended", usual(), Renew, relogged, 1, Some((20, Step::Renew(0)))),
        ("an edited source, suspended", usual(), Renew, other, 30, None),
        (
            "a replaced token",
            but(|it| it.upkeep.is_outdated = true),
            Supply,
            vault,
            1,
            Some((1, Step::Issue)),
        ),
        (
            "cut short early",
            but(|it| it.term = Term::fixed(at(20), at(60))),
            Supply,
            vault,
            20,
            Some((40, Step::Issue)),
        ),
        (
            "cut short late",
            but(|it| it.term = Term::fixed(at(50), at(60))),
            Supply,
            vault,
            50,
            Some((50, Step::Issue)),
        ),
        (
            "no known limit",
            but(|it| it.term.limit = None),
            Supply,
            vault,
            0,
            Some((20, Step::Renew(0))),
        ),
        ("ended in an outage", usual(), Supply, vault, 70, Some((70, Step::Issue))),
        (
            "a restart after renewals",
            restarted(150),
            Supply,
            vault,
            150,
            Some((150, Step::Renew(0))),
        ),
        ("a restart after the limit", restarted(400), Supply, vault, 400, Some((400, Step::Issue))),
        ("a certificate", certificate(), Supply, often, 0, Some((60, Step::Issue))),
        ("a certificate, suspended", certificate(), Renew, often, 80, None),
        (
            "replaced everywhere",
            but(|it| it.stage = Stage::Lapsing),
            Renew,
            vault,
            0,
            Some((60, Step::Revoke(0))),
        ),
        (
            "a certificate, replaced everywhere",
            but(|it| (it.stage, it.is_leased) = (Stage::Lapsing, false)),
            Renew,
            vault,
            0,
            Some((60, Step::Drop(0))),
        ),
        (
            "deleted, with no source",
            but(|it| it.stage = Stage::Revoking),
            Duty::Revoke,
            None,
            0,
            Some((0, Step::Revoke(0))),
        ),
    ];
    for (case, credentials, duty, source, now, expected) in cases {
        assert_eq!(next(&record(credentials), duty, source, now), expected, "{case}");
    }
}

#[test]
fn orders_move_credentials_on_and_never_back() {
    use Stage::{Held, Lapsing, Revoking};
    let three = Vec::from_iter((0..3).map(|second| lease(at(second), 60, 300)));
    let stages = |credentials: &[Credential], all: &[Orders]| {
        let mut record = record(credentials.to_vec());
        all.iter().for_each(|orders| _ = schedule::follow(&mut record, orders, at(10)));
        Vec::from_iter(record.credentials.iter().map(|it| it.stage))
    };
    let supply = orders(Duty::Supply, None);
    assert_eq!(stages(&three, &[orders(Duty::Renew, None)]), [Held; 3]);
    assert_eq!(
        stages(&three, &[orders(Duty::Supply, Some(&three[1])), supply.clone()]),
        [Lapsing, Held, Held]
    );
    assert_eq!(stages(&three, &[orders(Duty::Lapse, None), supply.clone()]), [Lapsing; 3]);
    assert_eq!(
        stages(&three, &[orders(Duty::Lapse, None), orders(Duty::Revoke, None)]),
        [Revoking; 3]
    );
    assert!(stages(&three, &[orders(Duty::Forget, None)]).is_empty());

    // An absent cluster holds the oldest, and workloads the newest.
    let six = Vec::from_iter((0..6).map(|second| lease(at(second), 60, 300)));
    assert_eq!(stages(&six, &[supply.clone(), supply]), [Held, Revoking, Held, Held, Held, Held]);
}

#[test]
fn attempts_that_may_have_issued_grow_rare_and_retries_grow_frequent_near_an_end() {
    let pause = |count| {
        schedule::next_attempt_at(Attempts { count, last: Some(at(0)) }).unwrap().as_second()
    };
    assert_eq!([0, 1, 2, 3, 9, 10, u32::MAX].map(pause), [2, 2, 4, 8, 512, 600, 600]);

    let mut failure = schedule::failure(None, Blocked::Waiting, None, at(0));
    failure.count = 20;
    let retry =
        |deadline| schedule::failure(Some(&failure), Blocked::Waiting, deadline, at(0)).retry_at;
    assert_eq!((retry(Some(at(40))), retry(Some(at(4)))), (at(10), at(1)));
    assert!(retry(None) >= at(27) && retry(Some(at(-1))) >= at(27));
}

#[test]
fn a_rollout_is_promoted_only_if_that_takes_an_ending_credential_from_a_later_wave() {
    let sources =
        |version: &str| json!([{"source": "vault", "path": "app", "version": version, "keys": 2}]);
    // Each credential is its version, with `!` if it is ending.
    let cases = [
        ("there is time", IssueKind::New, "a b", "a", "b", false),
        ("the held one is ending", IssueKind::New, "a! b", "a", "b", true),
        ("it has no successor", IssueKind::New, "a!", "a", "a", false),
        ("its successor is in no revision", IssueKind::New, "a! b", "a", "a", false),
        ("only an absent cluster has it", IssueKind::New, "a! b c", "b", "c", false),
        ("the entry came with this rollout", IssueKind::New, "a! b", "stored", "b", true),
        ("a static role has rotated", IssueKind::Rotated, "b", "a", "b", true),
        ("a static role is as it was", IssueKind::Rotated, "a", "a", "a", false),
    ];
    for (case, kind, held, before, now, expected) in cases {
        let held = held.split(' ').map(|word| Held {
            version: word.trim_end_matches('!').to_owned(),
            is_ending: word.ends_with('!'),
            ..Held::default()
        });
        let view = View { held: held.collect(), ..View::default() };
        let holdings =
            [Holding { entry: Some(0), kind, source: "vault".into(), path: "app".into(), view }];
        let revisions = json!({"revision": 2, "sources": sources(now), "previous": {"revision": 1, "sources": sources(before)}});
        let revisions = Revisions {
            rollout: Some(Default::default()),
            ..serde_json::from_value(revisions).unwrap()
        };
        assert_eq!(holding::ending_in_waves(&holdings, &revisions).is_some(), expected, "{case}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    /// After each step the operator may restart, from the record as it was last written, and may
    /// learn that the newest credential is everywhere.
    #[test]
    fn a_held_credential_works_until_its_limit_and_restarts_issue_nothing(
        ttl in 6_u64..600,
        factor in 1_u64..6,
        events in prop::collection::vec((prop::bool::weighted(0.2), prop::bool::weighted(0.3)), 1..200),
    ) {
        let (life, mut now, mut live) = (ttl * factor, at(0), record(Vec::new()));
        let mut stored = live.clone();
        // The real end of each credential, by the time of its issue.
        let mut ends = std::collections::BTreeMap::<Timestamp, Timestamp>::new();
        for (restarts, is_everywhere) in events {
            let situation = Situation { duty: Duty::Supply, source: Some(VAULT), may_issue_at: None, now };
            let (due, step) = schedule::next(&live, &situation).unwrap();
            now = now.max(due);
            for held in live.credentials.iter().filter(|it| it.stage == Stage::Held) {
                let end = ends[&held.issued_at];
                prop_assert!(now < end || Some(end) == held.term.limit, "one has lapsed at {}", now);
            }
            if let Some(current) = live.current().map(|index| &live.credentials[index]) {
                prop_assert!(now < schedule::ending_at(current), "the current one is ending at {}", now);
            }
            match step {
                Step::Issue => {
                    let age = ends.keys().next_back().map(|last| between(*last, now));
                    prop_assert!(age.is_none_or(|age| age == Duration::from_secs(life) * 4 / 6));
                    let new = lease(now, ttl, life);
                    ends.insert(now, new.term.ends_at);
                    live.credentials.push(new);
                }
                Step::Renew(index) => {
                    let Credential { issued_at, term, upkeep, .. } = &mut live.credentials[index];
                    let (wanted, limit) = (after(now, Duration::from_secs(ttl)), term.limit.unwrap());
                    *term = Term { starts_at: now, ends_at: wanted.min(limit), is_renewable: wanted < limit, ..*term };
                    upkeep.is_confirmed = true;
                    ends.insert(*issued_at, term.ends_at);
                }
                Step::Check(index) => {
                    let upkeep = &mut live.credentials[index].upkeep;
                    (upkeep.is_confirmed, upkeep.checked_at) = (true, Some(now));
                }
                Step::Revoke(index) | Step::Drop(index) => _ = live.credentials.remove(index),
            }
            let orders = orders(Duty::Supply, live.credentials.last().filter(|_| is_everywhere));
            let is_changed = schedule::follow(&mut live, &orders, now);
            if is_changed || !matches!(step, Step::Renew(_) | Step::Check(_)) {
                stored = serde_json::from_value(json!(live)).unwrap();
            }
            if restarts {
                live = serde_json::from_value(json!(stored)).unwrap();
                live.credentials.iter_mut().for_each(|credential| schedule::resume(credential, now));
            }
            prop_assert!(live.credentials.len() <= schedule::MOST);
        }
    }
}
