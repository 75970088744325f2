//! Keeping a valid token, from the login to the revocation.
//!
//! - A token is renewed for as long as Vault allows, whoever obtained it.
//! - A login happens when there is no live token, when the token nears its end, when the credential
//!   changes, and to confirm the role within the hour. A denied path is no reason for one.
//! - A token from a login is revoked when it is no longer needed. A stored token never is.

mod held;
mod source;
mod state;

use std::time::Duration;

use lanyard_runtime::digest::Digest;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tokio::time::Instant;

use self::held::Held;
pub use self::source::{AuthSource, SessionError, SessionEvent};
use self::state::State;
use crate::auth::{Auth, Login};
use crate::client::Vault;
use crate::error::Error;
use crate::lockout::{Lockouts, LoginGate, Urgency};
use crate::path::Path;
use crate::token::{Grant, Token};
use crate::token_api::TokenApi;

/// How many tokens one call may try. Others can replace the token while the call is under way.
const TRIES: usize = 3;

/// A token, and the means to get the next one. Concurrent calls share each login.
pub struct Session<S: AuthSource, A = Vault> {
    api: A,
    source: S,
    gate: LoginGate,
    state: Mutex<State<S::Error>>,
}

/// What a call is about.
#[derive(Clone, Copy)]
enum Subject {
    /// Something that a policy may deny.
    Guarded(Digest),
    /// Something that any live token may ask, at no cost to its uses.
    Open,
}

impl<S: AuthSource, A: TokenApi> Session<S, A> {
    /// A session that has no token yet. This does not contact Vault.
    pub fn new(api: A, source: S) -> Self {
        let gate = LoginGate::new(Lockouts::of_this_process());
        Self { api, source, gate, state: Mutex::new(State::new()) }
    }

    /// Takes up a changed credential, and does what is due. The owner calls this before each batch
    /// of calls. It fails if the credential gives no token, even while the token of an earlier
    /// credential still serves calls.
    pub async fn prepare(&self) -> Result<(), SessionError<S::Error>> {
        let mut state = self.state.lock().await;
        self.follow_source(&mut state).await;
        self.do_what_is_due(&mut state).await;
        state.readiness()
    }

    /// For a person who has mended something in Vault: the next [`prepare`](Self::prepare) does not
    /// wait out a refusal, as far as the lockout of an AppRole allows.
    pub async fn retry_now(&self) {
        self.state.lock().await.retry_now();
    }

    /// How long until a credential that failed is tried again, unless it changes.
    pub async fn retry_in(&self) -> Duration {
        self.state.lock().await.retry_in()
    }

    /// Renews, replaces or gives up the token if that is due, and says when to call again.
    pub async fn upkeep(&self) -> Option<Instant> {
        let mut state = self.state.lock().await;
        if is_due(state.upkeep_at()) {
            self.follow_source(&mut state).await;
            self.do_what_is_due(&mut state).await;
        }
        state.upkeep_at()
    }

    /// Revokes the token, if it came from a login.
    pub async fn close(&self) {
        let held = self.state.lock().await.held.take();
        self.release(held).await;
    }

    /// Runs `work` with the token, and again with a new one if that turns out to be dead. `subject`
    /// names what `work` asks for, so that a repeated denial costs no further request.
    pub async fn call<T, F>(
        &self,
        subject: &str,
        work: impl Fn(Token) -> F,
    ) -> Result<T, SessionError<S::Error>>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.run(Subject::Guarded(Digest::of(subject.as_bytes())), work).await
    }

    /// [`call`](Self::call) for `work` that needs no policy and spends no use of the token.
    pub async fn inquire<T, F>(
        &self,
        work: impl Fn(Token) -> F,
    ) -> Result<T, SessionError<S::Error>>
    where
        F: Future<Output = Result<T, Error>>,
    {
        self.run(Subject::Open, work).await
    }

    /// Finds out whether Vault answers and accepts the credential.
    pub async fn check(&self) -> Result<(), SessionError<S::Error>> {
        self.inquire(|token| async move { self.api.check(&token).await }).await
    }

    /// The source's credential as it is now.
    pub async fn credential(&self) -> Result<Auth, S::Error> {
        self.source.read().await
    }

    /// Logs in for a token that the session neither keeps, renews nor revokes.
    pub async fn log_in_apart(
        &self,
        mount: &Path,
        login: &Login,
    ) -> Result<(Token, Grant), SessionError<S::Error>> {
        self.gated((mount, login), Urgency::Routine, self.api.login(mount, login)).await
    }

    async fn run<T, F>(
        &self,
        subject: Subject,
        work: impl Fn(Token) -> F,
    ) -> Result<T, SessionError<S::Error>>
    where
        F: Future<Output = Result<T, Error>>,
    {
        for _ in 0..TRIES {
            let token = self.lend(subject).await?;
            let sent = Instant::now();
            let outcome = work(token.clone()).await;
            match self.settle(subject, &token, sent, outcome.as_ref().err().cloned()).await {
                Ok(()) => return outcome.map_err(SessionError::Call),
                Err(Error::BadToken) => {}
                Err(error) => return Err(SessionError::Call(error)),
            }
        }
        Err(SessionError::Call(Error::BadToken))
    }

    async fn lend(&self, subject: Subject) -> Result<Token, SessionError<S::Error>> {
        let mut state = self.state.lock().await;
        if state.held.is_none() {
            self.follow_source(&mut state).await;
        }
        self.do_what_is_due(&mut state).await;
        let held = state.usable()?;
        if let Subject::Guarded(_) = subject {
            held.spend_use();
        }
        Ok(held.token.clone())
    }

    /// Learns from a call that was `sent` with `token` and ended with `error`. It succeeds if that
    /// outcome stands, and fails with [`Error::BadToken`] if another token may fare better.
    async fn settle(
        &self,
        subject: Subject,
        token: &Token,
        sent: Instant,
        error: Option<Error>,
    ) -> Result<(), Error> {
        let mut state = self.state.lock().await;
        let Some(held) = state.holding(token) else {
            return match error {
                // Its uses ran out, as counted, so it was alive for this call.
                Some(Error::Denied) if token.has_limited_uses => Ok(()),
                Some(Error::Denied | Error::BadToken) => Err(Error::BadToken),
                _ => Ok(()),
            };
        };
        match (error, subject) {
            (Some(Error::BadToken), _) => {
                state.token_died();
                return Err(Error::BadToken);
            }
            (Some(Error::Denied), Subject::Guarded(subject)) => {
                // After its last use the token is dead, whatever the reason for the denial.
                let was_last_use = token.has_limited_uses && held.is_spent();
                if !was_last_use && state.doubts_token(subject, sent) {
                    self.check_held(&mut state).await?;
                }
                state.note_denied(subject);
            }
            (Some(Error::RateLimited(_) | Error::Sealed), Subject::Guarded(_)) => held.refund_use(),
            (Some(error), _) if error.is_outage() => {}
            (_, Subject::Guarded(subject)) => {
                held.was_accepted = true;
                state.note_allowed(subject);
            }
            (_, Subject::Open) => {}
        }
        Ok(())
    }

    /// Many servers answer alike for a dead token and for a path that the policy denies.
    async fn check_held(&self, state: &mut State<S::Error>) -> Result<(), Error> {
        let Some(held) = &mut state.held else { return Err(Error::BadToken) };
        let outcome = self.api.check(&held.token).await;
        match outcome {
            Ok(()) => (held.was_accepted, held.checked_at) = (true, Some(Instant::now())),
            Err(Error::BadToken) => state.token_died(),
            Err(_) => {}
        }
        outcome
    }

    async fn follow_source(&self, state: &mut State<S::Error>) {
        if self.source.is_stored() {
            state.follow(self.source.read().await);
        }
    }

    async fn do_what_is_due(&self, state: &mut State<S::Error>) {
        state.held.take_if(|held| held.is_spent());
        if is_due(state.renew_at()) {
            self.renew(state).await;
            // The renewal may have been its last use.
            state.held.take_if(|held| held.is_spent());
        }
        if is_due(state.acquire_at()) {
            self.acquire(state).await;
        }
        state.urgency = Urgency::Routine;
        if is_due(state.give_up_at()) {
            self.release(state.held.take()).await;
        }
    }

    async fn renew(&self, state: &mut State<S::Error>) {
        let Some(held) = &mut state.held else { return };
        let sent = Instant::now();
        let error = match self.api.renew(&held.token).await {
            Ok(grant) => {
                held.renewed(grant, sent);
                return self.source.observe(SessionEvent::Refreshed(grant.lifetime));
            }
            Err(error) => error,
        };
        if held.renewal_failed(&error) {
            self.source.observe(SessionEvent::RefreshFailed(&SessionError::Call(error.clone())));
        }
        match error {
            Error::BadToken => state.token_died(),
            Error::Denied => _ = self.check_held(state).await,
            Error::NoRole if held.is_own() => self.release(state.held.take()).await,
            _ => {}
        }
    }

    /// Gets a new token. The old one stays if that fails.
    async fn acquire(&self, state: &mut State<S::Error>) {
        let auth = match state.stored_credential() {
            Some(auth) => Ok(auth),
            None => self.source.read().await.map_err(SessionError::Credential),
        };
        let acquired = match auth {
            Ok(auth) => self.exchange(auth, state.urgency).await,
            Err(error) => Err(error),
        };
        match acquired {
            Ok(held) => {
                self.release(state.acquired(held)).await;
                if is_due(state.renew_at()) {
                    self.renew(state).await;
                }
            }
            Err(error) => {
                if state.acquiring_failed(error.clone()) {
                    self.source.observe(SessionEvent::RefreshFailed(&error));
                }
            }
        }
    }

    /// The token that `auth` is, or is good for.
    async fn exchange(&self, auth: Auth, urgency: Urgency) -> Result<Held, SessionError<S::Error>> {
        let credential = auth.fingerprint();
        let (mount, login) = match auth {
            Auth::Token(value) => return Ok(Held::stored(Token::new(value), credential)),
            Auth::Login(mount, login) => (mount, login),
        };
        self.gated((&mount, &login), urgency, self.log_in(&mount, &login, credential)).await
    }

    /// Runs `log_in`, unless that could lock an AppRole out.
    async fn gated<T>(
        &self,
        (mount, login): (&Path, &Login),
        urgency: Urgency,
        log_in: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, SessionError<S::Error>> {
        let outcome = match login {
            Login::AppRole { role_id, .. } => {
                let (realm, role_id) = (self.api.realm(), role_id.expose_secret().trim());
                let role = Digest::of_parts([realm.as_str(), mount.as_str(), role_id]);
                let credential = Auth::Login(mount.clone(), login.clone()).fingerprint();
                self.gate.attempt(role, credential, urgency, log_in).await
            }
            Login::Jwt { .. } | Login::Certificate { .. } => log_in.await,
        };
        outcome.map_err(|error| SessionError::Login(mount.clone(), error))
    }

    async fn log_in(&self, mount: &Path, login: &Login, credential: Digest) -> Result<Held, Error> {
        let sent = Instant::now();
        let (token, grant) = self.api.login(mount, login).await?;
        self.source.observe(SessionEvent::LoggedIn);
        self.source.observe(SessionEvent::Refreshed(grant.lifetime));
        Ok(Held::issued((token, grant), login, credential, sent))
    }

    /// A token that cannot be revoked ends by itself, since nobody renews it.
    async fn release(&self, held: Option<Held>) {
        if let Some(held) = held.filter(Held::is_own) {
            _ = self.api.revoke(&held.token).await;
        }
    }
}

fn is_due(at: Option<Instant>) -> bool {
    at.is_some_and(|at| at <= Instant::now())
}

#[cfg(test)]
mod model;
#[cfg(test)]
mod tests;
