//! Both policies on a paused clock, against a model of Vault's tokens.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::auth::Token;

const TTL: Duration = Duration::from_secs(60);
const MAX_TTL: Duration = Duration::from_secs(150);
const SECRET_ID: &str = "right";

#[derive(Clone, Default)]
struct Model(Arc<Mutex<Tokens>>);

#[derive(Default)]
struct Tokens {
    /// When each token was issued, and when it ends.
    live: HashMap<String, (Instant, Instant)>,
    logins: usize,
    renewals: usize,
    /// What the source gives.
    auth: Option<Auth>,
}

impl Model {
    fn with<T>(&self, action: impl FnOnce(&mut Tokens) -> T) -> T {
        action(&mut self.0.lock().unwrap())
    }

    fn session(&self, policy: TokenPolicy) -> Session<Self, Self> {
        Session::new(self.clone(), self.clone(), policy)
    }

    fn set_secret_id(&self, secret_id: &str) {
        let login = Login::AppRole { role_id: "role".into(), secret_id: secret_id.into() };
        self.with(|tokens| tokens.auth = Some(Auth::Login(mount(), login)));
    }

    fn set_token(&self, token: &str) {
        self.with(|tokens| {
            tokens.live.insert(token.into(), (Instant::now(), Instant::now() + TTL));
            tokens.auth = Some(Auth::Token(token.into()));
        });
    }

    /// A call that any live token may make. It returns the token.
    async fn whoami(&self, token: SecretString) -> Result<String, Error> {
        tokio::task::yield_now().await;
        let token = token.expose_secret().to_owned();
        let end = self.with(|tokens| tokens.live.get(&token).map(|(_, end)| *end));
        end.filter(|end| *end > Instant::now()).map(|_| token).ok_or(Error::Denied)
    }

    fn counts(&self) -> (usize, usize) {
        self.with(|tokens| (tokens.logins, tokens.renewals))
    }
}

impl AuthSource for Model {
    type Error = &'static str;

    async fn read(&self) -> Result<Auth, &'static str> {
        self.with(|tokens| tokens.auth.clone()).ok_or("no credential")
    }
}

impl TokenApi for Model {
    async fn login(&self, _: &Path, login: &Login) -> Result<Token, Error> {
        tokio::task::yield_now().await;
        self.with(|tokens| {
            tokens.logins += 1;
            if login.secret().expose_secret() != SECRET_ID {
                return Err(refused());
            }
            let value = format!("token-{}", tokens.logins);
            tokens.live.insert(value.clone(), (Instant::now(), Instant::now() + TTL));
            Ok(Token { value: value.into(), lifetime: Some(TTL) })
        })
    }

    async fn renew(&self, token: &SecretString) -> Result<Option<Duration>, Error> {
        self.with(|tokens| tokens.renewals += 1);
        let token = self.whoami(token.clone()).await?;
        self.with(|tokens| {
            let (issued, end) = tokens.live.get_mut(&token).unwrap();
            *end = (Instant::now() + TTL).min(*issued + MAX_TTL);
            Ok(Some(*end - Instant::now()))
        })
    }

    async fn revoke(&self, token: &SecretString) -> Result<(), Error> {
        self.with(|tokens| tokens.live.remove(token.expose_secret()));
        Ok(())
    }
}

fn mount() -> Path {
    "approle".parse().unwrap()
}

fn refused() -> Error {
    Error::Refused("invalid secret id".into())
}

fn logged_out(policy: TokenPolicy) -> (Model, Session<Model, Model>) {
    let model = Model::default();
    model.set_secret_id(SECRET_ID);
    (model.clone(), model.session(policy))
}

async fn whoami(session: &Session<Model, Model>) -> Result<String, SessionError<&'static str>> {
    session.call(|token| session.api.whoami(token)).await
}

async fn forbidden(session: &Session<Model, Model>) -> Result<(), SessionError<&'static str>> {
    session.call(|_| async { Err(Error::Denied) }).await
}

/// Calls `prepare` once a second.
async fn idle(session: &Session<Model, Model>, seconds: u32) {
    for _ in 0..seconds {
        sleep(Duration::from_secs(1)).await;
        _ = session.prepare().await;
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_calls_share_the_login_that_replaces_a_revoked_token() {
    for policy in [TokenPolicy::Renew, TokenPolicy::Replace] {
        let (model, session) = logged_out(policy);
        for expected in ["token-1", "token-2"] {
            session.prepare().await.unwrap();
            let tokens = join_all((0..8).map(|_| whoami(&session))).await;
            assert_eq!(tokens, vec![Ok(expected.to_owned()); 8], "{policy:?}");
            model.with(|tokens| tokens.live.clear());
        }
        assert_eq!(model.counts().0, 2, "{policy:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn replacing_logs_in_after_two_thirds_of_the_lifetime_and_never_renews() {
    let (model, session) = logged_out(TokenPolicy::Replace);
    session.prepare().await.unwrap();
    idle(&session, 39).await;
    assert_eq!(model.counts(), (1, 0));
    idle(&session, 1).await;
    assert_eq!(model.counts(), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn replacing_answers_denials_with_one_login_a_batch_and_leaves_one_token() {
    let (model, session) = logged_out(TokenPolicy::Replace);
    for batch in 1..=3 {
        session.prepare().await.unwrap();
        for _ in 0..4 {
            assert_eq!(forbidden(&session).await, Err(SessionError::Call(Error::Denied)));
        }
        assert_eq!(model.with(|tokens| (tokens.logins, tokens.live.len())), (batch, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn replacing_keeps_a_good_token_when_the_login_after_a_denial_fails() {
    let (model, session) = logged_out(TokenPolicy::Replace);
    session.prepare().await.unwrap();
    model.set_secret_id("wrong");
    session.prepare().await.unwrap();
    assert_eq!(forbidden(&session).await, Err(SessionError::Login(mount(), refused())));
    session.prepare().await.unwrap();
    assert_eq!(whoami(&session).await.unwrap(), "token-1");
}

#[tokio::test(start_paused = true)]
async fn replacing_reads_a_given_token_for_each_batch_and_never_revokes_it() {
    let model = Model::default();
    let session = model.session(TokenPolicy::Replace);
    for token in ["first", "second"] {
        model.set_token(token);
        session.prepare().await.unwrap();
        assert_eq!(forbidden(&session).await, Err(SessionError::Call(Error::Denied)));
        assert_eq!(whoami(&session).await.unwrap(), token);
    }
    assert_eq!((model.counts(), model.with(|tokens| tokens.live.len())), ((0, 0), 2));

    model.with(|tokens| tokens.auth = None);
    assert_eq!(session.prepare().await, Err(SessionError::Credential("no credential")));
    assert_eq!(whoami(&session).await, Err(SessionError::Credential("no credential")));
}

#[tokio::test(start_paused = true)]
async fn renewing_logs_in_again_only_near_the_maximum_lifetime() {
    let (model, session) = logged_out(TokenPolicy::Renew);
    session.prepare().await.unwrap();
    idle(&session, 119).await;
    assert_eq!(model.counts(), (1, 3));
    assert_eq!(whoami(&session).await.unwrap(), "token-1");
    idle(&session, 1).await;
    assert_eq!(whoami(&session).await.unwrap(), "token-2");
}

#[tokio::test(start_paused = true)]
async fn renewing_makes_no_new_token_for_a_call_that_the_policy_denies() {
    let (model, session) = logged_out(TokenPolicy::Renew);
    assert_eq!(forbidden(&session).await, Err(SessionError::Call(Error::Denied)));
    assert_eq!(model.counts(), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn renewing_repeats_a_refused_login_once_a_minute_or_when_the_credential_changes() {
    let (model, session) = logged_out(TokenPolicy::Renew);
    model.set_secret_id("wrong");
    for _ in 0..10 {
        assert_eq!(whoami(&session).await, Err(SessionError::Login(mount(), refused())));
    }
    idle(&session, 59).await;
    assert_eq!(model.counts().0, 1);
    idle(&session, 1).await;
    assert_eq!(model.counts().0, 2);
    model.set_secret_id(SECRET_ID);
    assert_eq!(whoami(&session).await.unwrap(), "token-3");
}

#[tokio::test(start_paused = true)]
async fn renewing_follows_a_given_token_at_once_and_keeps_it_when_the_source_fails() {
    let model = Model::default();
    let session = model.session(TokenPolicy::Renew);
    assert_eq!(whoami(&session).await, Err(SessionError::Credential("no credential")));
    for token in ["first", "second"] {
        model.set_token(token);
        assert_eq!(whoami(&session).await.unwrap(), token);
    }
    model.with(|tokens| tokens.auth = None);
    idle(&session, 100).await;
    assert_eq!(whoami(&session).await.unwrap(), "second", "it has outlived its first lifetime");
}
