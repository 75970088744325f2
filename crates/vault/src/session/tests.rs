//! A token's life on a paused clock, against a model of Vault.

use std::sync::Arc;

use futures::future::join_all;
use tokio::time::{sleep, sleep_until, timeout};

use super::model::{Model, RIGHT, refused};
use super::*;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
/// Vault's default for both of a token's lifetimes.
const MONTH: Duration = Duration::from_hours(768);

const GONE: Failure = SessionError::Credential("no credential");
const DENIED: Failure = SessionError::Call(Error::Denied);
const DEAD: Failure = SessionError::Call(Error::BadToken);

type Failure = SessionError<&'static str>;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Token,
    Delegate,
    AppRole,
}

struct Source {
    method: Method,
    secret: parking_lot::Mutex<Option<String>>,
}

impl AuthSource for Source {
    type Error = &'static str;

    async fn read(&self) -> Result<Auth, &'static str> {
        let secret = self.secret.lock().clone().ok_or("no credential")?.into();
        Ok(match self.method {
            Method::Token => Auth::Token(secret),
            Method::Delegate => Auth::Login(mount(), Login::Jwt { role: "r".into(), jwt: secret }),
            Method::AppRole => {
                Auth::Login(mount(), Login::AppRole { role_id: "r".into(), secret_id: secret })
            }
        })
    }

    fn is_stored(&self) -> bool {
        self.method != Method::Delegate
    }
}

/// One server, and one process that has sessions with it.
struct Rig {
    model: Model,
    lockouts: Arc<Lockouts>,
}

impl Rig {
    fn new(ttl: Duration, max_ttl: Duration) -> Self {
        Self { model: Model::new(ttl, max_ttl), lockouts: Arc::default() }
    }

    fn session(&self, method: Method, secret: &str) -> Session<Source, Model> {
        let source = Source { method, secret: Some(secret.to_owned()).into() };
        let gate = LoginGate::new(self.lockouts.clone());
        Session { gate, ..Session::new(self.model.clone(), source) }
    }

    fn logins(&self) -> u32 {
        self.model.counts().logins
    }

    fn tokens(&self) -> Vec<String> {
        self.model.server().tokens.keys().cloned().collect()
    }
}

impl Session<Source, Model> {
    fn set_secret(&self, secret: Option<&str>) {
        *self.source.secret.lock() = secret.map(str::to_owned);
    }

    /// Returns the token that served the read.
    async fn read(&self, path: &str) -> Result<String, Failure> {
        self.call(path, |token| self.api.read(token, path)).await
    }

    async fn poll(&self) -> Result<String, Failure> {
        self.prepare().await?;
        self.read("db").await
    }

    /// Lets time pass with upkeep and no poll.
    async fn idle(&self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(due) = self.upkeep().await.filter(|due| *due <= end) {
            assert!(due > Instant::now(), "upkeep would spin");
            sleep_until(due).await;
        }
        sleep_until(end).await;
    }
}

fn mount() -> Path {
    "method".parse().unwrap()
}

fn login_failure(error: Error) -> Result<String, Failure> {
    Err(SessionError::Login(mount(), error))
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_share_the_check_and_the_login_that_replace_a_revoked_token() {
    let rig = Rig::new(HOUR, MONTH);
    let session = rig.session(Method::AppRole, RIGHT);
    for expected in ["token-1", "token-2", "token-3"] {
        let tokens = join_all((0..8).map(|_| session.read("db"))).await;
        assert_eq!(tokens, vec![Ok(expected.to_owned()); 8]);
        rig.model.server().tokens.clear();
    }
    assert_eq!((rig.logins(), rig.model.counts().checks), (3, 2));
}

#[tokio::test(start_paused = true)]
async fn a_denied_path_costs_no_login_and_one_check_in_five_minutes() {
    for may_renew in [true, false] {
        let rig = Rig::new(HOUR, MONTH);
        rig.model.server().may_renew = may_renew;
        let session = rig.session(Method::AppRole, RIGHT);
        for _ in 0..60 {
            session.prepare().await.unwrap();
            assert_eq!(session.read("forbidden").await, Err(DENIED));
            session.idle(9 * SECOND).await;
        }
        assert_eq!((rig.logins(), rig.model.counts().checks), (1, 2));

        // The known denial does not hide the token's death from another path.
        rig.model.server().tokens.clear();
        assert_eq!(session.poll().await.unwrap(), "token-2");
    }
}

#[tokio::test(start_paused = true)]
async fn a_token_is_renewed_to_its_end_and_then_replaced_and_revoked() {
    let rig = Rig::new(MINUTE, 150 * SECOND);
    let session = rig.session(Method::AppRole, RIGHT);
    session.prepare().await.unwrap();
    session.idle(129 * SECOND).await;
    assert_eq!(
        (session.poll().await.unwrap().as_str(), rig.model.counts().renewals),
        ("token-1", 4)
    );
    session.idle(2 * SECOND).await;
    assert_eq!(rig.tokens(), ["token-2"]);
    session.close().await;
    assert_eq!(rig.tokens(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_stored_token_is_renewed_between_polls_and_never_revoked() {
    let rig = Rig::new(MINUTE, MONTH);
    rig.model.server().issue("first");
    let session = rig.session(Method::Token, "first");
    session.prepare().await.unwrap();
    session.idle(HOUR).await;
    assert_eq!(session.poll().await.unwrap(), "first");

    rig.model.server().issue("second");
    session.set_secret(Some("second"));
    assert_eq!(session.poll().await.unwrap(), "second");
    session.set_secret(None);
    assert_eq!((session.poll().await, session.read("db").await), (Err(GONE), Err(GONE)));
    session.close().await;
    assert_eq!(rig.tokens().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_stored_token_that_may_not_renew_itself_serves_and_is_seldom_asked_to() {
    let rig = Rig::new(MONTH, MONTH);
    rig.model.server().may_renew = false;
    rig.model.server().issue("stored");
    let session = rig.session(Method::Token, "stored");
    for _ in 0..100 {
        assert_eq!(session.poll().await.unwrap(), "stored");
        session.idle(MINUTE).await;
    }
    assert_eq!(rig.model.counts().renewals, 4);
}

#[tokio::test(start_paused = true)]
async fn a_dead_stored_token_is_sent_ever_less_often_and_its_successor_at_once() {
    let rig = Rig::new(MONTH, MONTH);
    let session = rig.session(Method::Token, "dead");
    for _ in 0..3600 {
        assert_eq!(session.poll().await, Err(DEAD));
        sleep(SECOND).await;
    }
    let counts = rig.model.counts();
    assert!(counts.renewals <= 12 && counts.reads == 0, "{counts:?}");
    rig.model.server().issue("live");
    session.set_secret(Some("live"));
    assert_eq!(session.poll().await.unwrap(), "live");
}

#[tokio::test(start_paused = true)]
async fn a_denial_spends_no_further_use_and_a_spent_token_fails_no_read() {
    for uses in [1, 5] {
        let rig = Rig::new(HOUR, MONTH);
        rig.model.server().token_uses = Some(uses);
        let session = rig.session(Method::AppRole, RIGHT);
        let paths = ["db", "forbidden"].repeat(10);
        let results = join_all(paths.iter().map(|path| session.read(path))).await;
        for (path, result) in paths.iter().zip(results) {
            assert_eq!(result.err(), (*path == "forbidden").then_some(DENIED), "{uses}");
        }
        assert_eq!((rig.logins(), rig.model.counts().reads), (20 / uses, 20));
    }
}

#[tokio::test(start_paused = true)]
async fn tokens_that_are_dead_from_the_start_cause_few_logins() {
    let rig = Rig::new(HOUR, MONTH);
    rig.model.server().binds_elsewhere = true;
    let session = rig.session(Method::AppRole, RIGHT);
    for _ in 0..3600 {
        assert_eq!(session.poll().await, Err(DEAD));
        sleep(SECOND).await;
    }
    assert!(rig.logins() <= 12, "{}", rig.logins());
}

#[tokio::test(start_paused = true)]
async fn withdrawing_the_role_or_the_credential_ends_the_token_within_the_hour() {
    for method in [Method::Delegate, Method::AppRole] {
        for (may_renew, keeps_role) in [(true, true), (true, false), (false, true), (false, false)]
        {
            for age in [0, 29, 44, 200].map(|minutes| minutes * MINUTE) {
                let rig = Rig::new(MONTH, MONTH);
                rig.model.server().may_renew = may_renew;
                let session = rig.session(method, RIGHT);
                session.poll().await.unwrap();
                session.idle(age).await;
                rig.model.server().has_role = keeps_role;
                session.set_secret((!keeps_role).then_some(RIGHT));

                session.idle(HOUR).await;
                let case = format!("{method:?} {may_renew} {keeps_role} {age:?}");
                assert_eq!(rig.tokens(), [""; 0], "{case}");
                let expected = if keeps_role { Err(GONE) } else { login_failure(refused()) };
                assert_eq!(session.read("db").await, expected, "{case}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_delegate_logs_in_each_hour_and_leaves_one_token() {
    let rig = Rig::new(MONTH, MONTH);
    let session = rig.session(Method::Delegate, RIGHT);
    session.prepare().await.unwrap();
    session.idle(100 * MINUTE).await;
    assert_eq!(rig.tokens(), ["token-3"]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_id_with_one_use_lasts_through_outages_and_a_recreated_secret() {
    let rig = Rig::new(24 * HOUR, MONTH);
    rig.model.server().logins_left = 1;
    let session = rig.session(Method::AppRole, RIGHT);
    session.poll().await.unwrap();
    for outage in [Error::Sealed, Error::Net(lanyard_net::Error::TimedOut)] {
        rig.model.server().outage = Some(outage);
        session.idle(3 * HOUR).await;
        rig.model.server().outage = None;
        assert_eq!(session.poll().await.unwrap(), "token-1");
        session.idle(48 * HOUR).await;
    }
    session.set_secret(None);
    assert_eq!(session.poll().await, Err(GONE));
    session.idle(5 * MINUTE).await;
    session.set_secret(Some(RIGHT));
    assert_eq!((session.poll().await.unwrap().as_str(), rig.logins()), ("token-1", 1));
}

#[tokio::test(start_paused = true)]
async fn a_changed_secret_id_is_tried_at_once_and_a_wrong_one_costs_no_call_at_first() {
    let rig = Rig::new(MONTH, MONTH);
    let session = rig.session(Method::AppRole, RIGHT);
    session.poll().await.unwrap();
    session.set_secret(Some("right too"));
    session.prepare().await.unwrap();
    assert_eq!(rig.tokens(), ["token-2"]);

    session.set_secret(Some("wrong"));
    assert_eq!(session.poll().await, login_failure(refused()));
    assert_eq!(session.read("db").await.unwrap(), "token-2");
    session.idle(HOUR).await;
    assert_eq!(session.read("db").await, login_failure(refused()));
}

#[tokio::test(start_paused = true)]
async fn asking_for_a_retry_ends_a_delegates_wait_and_picks_up_new_policies() {
    let rig = Rig::new(HOUR, MONTH);
    rig.model.server().has_role = false;
    let session = rig.session(Method::Delegate, RIGHT);
    assert_eq!(session.poll().await, login_failure(refused()));
    rig.model.server().has_role = true;
    assert_eq!((session.poll().await, rig.logins()), (login_failure(refused()), 1));
    for _ in 0..2 {
        session.retry_now().await;
        assert_eq!(session.poll().await.unwrap(), "token-2");
    }
    assert_eq!(session.read("forbidden").await, Err(DENIED));
    session.retry_now().await;
    assert_eq!(session.poll().await.unwrap(), "token-3");
}

#[tokio::test(start_paused = true)]
async fn one_wrong_secret_id_is_sent_once_for_all_sessions_and_its_correction_at_once() {
    let rig = Rig::new(HOUR, MONTH);
    let sessions = Vec::from_iter((0..10).map(|_| rig.session(Method::AppRole, "wrong")));
    for _ in 0..15 {
        let results = join_all(sessions.iter().map(|session| session.poll())).await;
        assert_eq!(results, vec![login_failure(refused()); 10]);
        sleep(MINUTE).await;
    }
    assert_eq!(rig.logins(), 1);
    for _ in 0..10 {
        sessions[0].retry_now().await;
        assert_eq!(sessions[0].poll().await, login_failure(refused()));
    }
    assert_eq!(rig.logins(), 2);
    sessions[0].set_secret(Some(RIGHT));
    assert_eq!(sessions[0].poll().await.unwrap(), "token-3");
}

#[tokio::test(start_paused = true)]
async fn no_mix_of_wrong_secret_ids_retries_and_new_sessions_locks_the_role() {
    let rig = Rig::new(HOUR, MONTH);
    for minute in 0..600 {
        let wrong = |number: u32| rig.session(Method::AppRole, &format!("wrong {number}"));
        let sessions = Vec::from_iter((minute / 45..minute / 45 + 6).map(wrong));
        if minute % 7 == 0 {
            join_all(sessions.iter().map(|session| session.retry_now())).await;
        }
        for result in join_all(sessions.iter().map(|session| session.poll())).await {
            let expected = [login_failure(refused()), login_failure(Error::NearLockout)];
            assert!(expected.contains(&result), "{result:?}");
        }
        sleep(MINUTE).await;
    }
    assert_eq!(rig.model.server().most_failures, 4);
}

#[tokio::test(start_paused = true)]
async fn a_secret_id_that_was_refused_by_mistake_gets_its_turn_beside_wrong_ones() {
    let rig = Rig::new(MONTH, MONTH);
    rig.model.server().has_role = false;
    let sessions = ["wrong", "also wrong", RIGHT].map(|id| rig.session(Method::AppRole, id));
    for _ in 0..120 {
        join_all(sessions.iter().map(|session| session.poll())).await;
        rig.model.server().has_role = true;
        sleep(MINUTE).await;
    }
    assert!(sessions[2].poll().await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn the_logins_of_one_role_share_one_deadline_while_vault_hangs() {
    let (rig, started) = (Rig::new(HOUR, MONTH), Instant::now());
    let hang = Error::Net(lanyard_net::Error::TimedOut);
    rig.model.server().outage = Some(hang.clone());
    let sessions = Vec::from_iter((0..10).map(|_| rig.session(Method::AppRole, RIGHT)));
    let results = join_all(sessions.iter().map(|session| session.poll())).await;
    assert_eq!((results, started.elapsed().as_secs()), (vec![login_failure(hang); 10], 10));
}

#[tokio::test(start_paused = true)]
async fn an_abandoned_login_counts_as_failed_only_if_its_session_has_ended() {
    let rig = Rig::new(HOUR, MONTH);
    let abandon = async |session: &Session<Source, Model>| {
        rig.model.server().outage = Some(Error::Net(lanyard_net::Error::TimedOut));
        timeout(SECOND, session.poll()).await.unwrap_err();
        rig.model.server().outage = None;
    };
    let lasting = rig.session(Method::AppRole, RIGHT);
    for _ in 0..10 {
        abandon(&lasting).await;
    }
    lasting.poll().await.unwrap();

    for _ in 0..4 {
        abandon(&rig.session(Method::AppRole, "wrong")).await;
    }
    let next = rig.session(Method::AppRole, "wrong");
    assert_eq!(next.poll().await, login_failure(Error::NearLockout));
}
