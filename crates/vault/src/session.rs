//! Keeping a valid token.

use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::auth::{Auth, Login, TokenApi};
use crate::client::Vault;
use crate::error::Error;
use crate::path::Path;

/// The wait after a refusal, unless the credential changes. Vault locks a role out after a few bad
/// logins.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

/// Where a [`Session`] gets its credential.
pub trait AuthSource: Send + Sync {
    /// Why there is no credential.
    type Error: Clone + PartialEq + Send + Sync;

    /// The credential as it is now.
    fn read(&self) -> impl Future<Output = Result<Auth, Self::Error>> + Send;

    /// Hears what the session does, for a log.
    fn observe(&self, _event: SessionEvent<'_, Self::Error>) {}
}

/// Something that a [`Session`] has done.
pub enum SessionEvent<'a, E> {
    /// A login gave a new token.
    LoggedIn,
    /// The token is valid for this long, or with `None` has no known end.
    Refreshed(Option<Duration>),
    /// A refresh failed, and for another reason than the one before.
    RefreshFailed(&'a SessionError<E>),
}

/// How a [`Session`] outlives one token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenPolicy {
    /// Renew the token after half of its lifetime, and log in only when renewing no longer helps.
    /// This suits a secret ID with few uses. The credential is read before every call, so that a
    /// new one takes effect at once.
    Renew,
    /// Never renew. Log in again after two thirds of the lifetime, and once after a denial, so that
    /// a change to the role takes effect. A token that was given rather than issued is read again
    /// at each [`Session::prepare`].
    Replace,
}

/// Why a call through a [`Session`] failed.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionError<E> {
    /// The [`AuthSource`] has no credential.
    Credential(E),
    /// The login at this mount failed.
    Login(Path, Error),
    /// A call with the token failed.
    Call(Error),
}

/// A token, and the means to get the next one. Concurrent calls share each login.
pub struct Session<S: AuthSource, A = Vault> {
    api: A,
    source: S,
    policy: TokenPolicy,
    state: Mutex<State<S::Error>>,
}

struct State<E> {
    /// The credential as it was last read. Only [`TokenPolicy::Renew`] keeps it.
    auth: Option<Auth>,
    token: Option<SecretString>,
    /// What the login granted. `None` means that the next refresh must log in.
    full_lifetime: Option<Duration>,
    /// When to refresh; `None` if the token does not expire.
    due: Option<Instant>,
    /// Whether a refresh has been tried since the last [`Session::prepare`].
    tried: bool,
    failures: u32,
    /// Why the last refresh failed.
    error: Option<SessionError<E>>,
}

impl<S: AuthSource, A: TokenApi> Session<S, A> {
    /// A session that has no token yet. This does not contact Vault.
    pub fn new(api: A, source: S, policy: TokenPolicy) -> Self {
        let state = State {
            auth: None,
            token: None,
            full_lifetime: None,
            due: None,
            tried: false,
            failures: 0,
            error: None,
        };
        Self { api, source, policy, state: Mutex::new(state) }
    }

    /// Refreshes the token if that is due, and fails if there is none. The owner calls this before
    /// each batch of calls, or on a timer.
    pub async fn prepare(&self) -> Result<(), SessionError<S::Error>> {
        let mut state = self.state.lock().await;
        state.tried = false;
        if self.policy == TokenPolicy::Replace && state.is_due() {
            state.token = None;
        }
        self.follow_source(&mut state).await?;
        if state.is_due() || (state.token.is_none() && self.may_refresh(&state)) {
            self.refresh(&mut state).await;
        }
        state.token().map(drop)
    }

    /// Runs `work` with the token. Vault answers alike for an expired token and for a path that the
    /// policy denies, so after a denial `work` runs once more if there is another token to be had.
    pub async fn call<T, F>(
        &self,
        work: impl Fn(SecretString) -> F,
    ) -> Result<T, SessionError<S::Error>>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let token = self.token().await?;
        let result = match work(token.clone()).await {
            Err(Error::Denied) => work(self.successor(&token).await?).await,
            other => other,
        };
        result.map_err(SessionError::Call)
    }

    async fn token(&self) -> Result<SecretString, SessionError<S::Error>> {
        let mut state = self.state.lock().await;
        self.follow_source(&mut state).await?;
        if state.token.is_none() && self.may_refresh(&state) {
            self.refresh(&mut state).await;
        }
        state.token()
    }

    /// Another token than the one that was `denied`, if a login can help.
    async fn successor(
        &self,
        denied: &SecretString,
    ) -> Result<SecretString, SessionError<S::Error>> {
        let mut state = self.state.lock().await;
        let can_log_in = !matches!(state.auth, Some(Auth::Token(_)));
        if can_log_in && state.holds(denied) && self.may_refresh(&state) {
            self.refresh(&mut state).await;
        }
        match &state.error {
            _ if !state.holds(denied) => state.token(),
            Some(SessionError::Call(_)) | None => Err(SessionError::Call(Error::Denied)),
            Some(failed_login) => Err(failed_login.clone()),
        }
    }

    /// Limits the refreshes that calls cause, so that many denied calls do not become many logins.
    fn may_refresh(&self, state: &State<S::Error>) -> bool {
        match self.policy {
            TokenPolicy::Renew => state.failures == 0 || state.is_due(),
            TokenPolicy::Replace => !state.tried,
        }
    }

    /// Takes up a changed credential. While it cannot be read, as in the middle of a file's
    /// replacement, the last one stays in use.
    async fn follow_source(
        &self,
        state: &mut State<S::Error>,
    ) -> Result<(), SessionError<S::Error>> {
        if self.policy == TokenPolicy::Replace {
            return Ok(());
        }
        match self.source.read().await {
            Ok(auth) if state.auth.as_ref() != Some(&auth) => {
                if let Auth::Token(token) = &auth {
                    state.token = Some(token.clone());
                }
                (state.auth, state.full_lifetime) = (Some(auth), None);
                (state.due, state.failures) = (Some(Instant::now()), 0);
            }
            Err(error) if state.auth.is_none() => return Err(SessionError::Credential(error)),
            Ok(_) | Err(_) => {}
        }
        Ok(())
    }

    async fn refresh(&self, state: &mut State<S::Error>) {
        state.tried = true;
        let refreshed = match self.policy {
            TokenPolicy::Renew => self.renew(state).await,
            TokenPolicy::Replace => self.replace(state).await,
        };
        let Err(error) = refreshed else {
            (state.failures, state.error) = (0, None);
            return;
        };
        state.failures = state.failures.saturating_add(1);
        if self.policy == TokenPolicy::Renew {
            let is_refusal = matches!(error.vault_error(), Some(Error::Denied | Error::Refused(_)));
            let pause = if is_refusal { AFTER_REFUSAL } else { Backoff::API.after(state.failures) };
            state.due = Some(Instant::now() + pause);
        }
        if state.error.as_ref() != Some(&error) {
            self.source.observe(SessionEvent::RefreshFailed(&error));
        }
        state.error = Some(error);
    }

    async fn renew(&self, state: &mut State<S::Error>) -> Result<(), SessionError<S::Error>> {
        let started = Instant::now();
        let lifetime = match state.auth.clone() {
            Some(Auth::Login(mount, login)) => match self.extend(state).await {
                Some(lifetime) => Some(lifetime),
                None => self.log_in(state, mount, &login).await?,
            },
            _ => self.api.renew(&state.token()?).await.map_err(SessionError::Call)?,
        };
        self.source.observe(SessionEvent::Refreshed(lifetime));
        state.due = lifetime.map(|lifetime| started + lifetime / 2);
        Ok(())
    }

    /// Renews a token from a login. A shrunken lifetime shows that it nears its maximum, and counts
    /// as a failure.
    async fn extend(&self, state: &State<S::Error>) -> Option<Duration> {
        let (token, full) = state.token.as_ref().zip(state.full_lifetime)?;
        self.api.renew(token).await.ok()?.filter(|lifetime| *lifetime > full / 2)
    }

    async fn replace(&self, state: &mut State<S::Error>) -> Result<(), SessionError<S::Error>> {
        let started = Instant::now();
        match self.source.read().await.map_err(SessionError::Credential)? {
            Auth::Token(token) => (state.token, state.due) = (Some(token), Some(started)),
            Auth::Login(mount, login) => {
                let denied = state.token.clone();
                let lifetime = self.log_in(state, mount, &login).await?;
                state.due = lifetime.map(|lifetime| started + lifetime * 2 / 3);
                // A path that stays denied would otherwise leave a live token behind on every retry.
                if let Some(denied) = denied {
                    _ = self.api.revoke(&denied).await;
                }
            }
        }
        Ok(())
    }

    async fn log_in(
        &self,
        state: &mut State<S::Error>,
        mount: Path,
        login: &Login,
    ) -> Result<Option<Duration>, SessionError<S::Error>> {
        let issued = self.api.login(&mount, login).await;
        let token = issued.map_err(|error| SessionError::Login(mount, error))?;
        self.source.observe(SessionEvent::LoggedIn);
        (state.token, state.full_lifetime) = (Some(token.value), token.lifetime);
        Ok(token.lifetime)
    }
}

impl<E: Clone> State<E> {
    fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }

    fn holds(&self, token: &SecretString) -> bool {
        self.token.as_ref().is_some_and(|held| held.expose_secret() == token.expose_secret())
    }

    /// The token, or why there is none.
    fn token(&self) -> Result<SecretString, SessionError<E>> {
        let why = || self.error.clone().unwrap_or(SessionError::Call(Error::Denied));
        self.token.clone().ok_or_else(why)
    }
}

impl<E> SessionError<E> {
    fn vault_error(&self) -> Option<&Error> {
        match self {
            Self::Credential(_) => None,
            Self::Login(_, error) | Self::Call(error) => Some(error),
        }
    }
}

#[cfg(test)]
mod tests;
