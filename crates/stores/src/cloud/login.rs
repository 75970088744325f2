//! One source's login to a cloud, and the calls that are made with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::{Problem, Reason};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::api::{CallError, CloudApi, Granted};
use super::claims::Claims;
use super::setup::Setup;
use crate::calls::Operation;
use crate::error::{ErrorScope, StoreError};
use crate::store::PollCause;

/// A cloud refuses logins for some minutes after trust is added, and whenever it cannot fetch the
/// hub's keys. So a refusal is never final.
const REFUSALS: Backoff = Backoff { first: Duration::from_secs(5), most: Duration::from_mins(5) };

/// The wait after a failed renewal, while the old session lasts.
const RENEWAL_GAP: Duration = Duration::from_secs(30);

/// A longer session is cut to this, so that a deleted delegate is noticed within the hour.
const LONGEST_SESSION: Duration = Duration::from_mins(90);

pub struct Login<A: CloudApi> {
    pub api: A,
    pub setup: Setup,
    /// Held during a login, so that concurrent callers share it.
    state: Mutex<State<A::Session>>,
    /// Since a call last succeeded.
    refusals: AtomicU32,
}

struct State<S> {
    current: Option<Current<S>>,
    /// What the source's Secret held when the latest poll began.
    stored: Option<SecretString>,
    /// Why there is no session, and when a poll may try again. Until one does, it is every answer.
    failure: Option<(StoreError, Instant)>,
}

struct Current<S> {
    session: Arc<S>,
    renews: Instant,
    ends: Instant,
}

/// Whether the credential is that of the poll before.
#[derive(PartialEq, Eq)]
pub enum Credential {
    Same,
    Replaced,
}

impl<A: CloudApi> Login<A> {
    pub fn new(setup: Setup, api: A) -> Self {
        let state = Mutex::new(State { current: None, stored: None, failure: None });
        Self { api, setup, state, refusals: AtomicU32::new(0) }
    }

    /// Takes up a changed credential, and allows another login if its time has come.
    pub async fn begin_poll(&self, cause: PollCause) -> Result<Credential, StoreError> {
        let stored =
            if self.setup.is_delegate { None } else { Some(self.setup.credential.read().await?) };
        let mut state = self.state.lock().await;
        if exposed(&stored) != exposed(&state.stored) {
            *state = State { current: None, stored, failure: None };
            self.refusals.store(0, Ordering::Relaxed);
            return Ok(Credential::Replaced);
        }
        state
            .failure
            .take_if(|(_, retry_at)| cause == PollCause::Refresh || *retry_at <= Instant::now());
        Ok(Credential::Same)
    }

    /// Makes the `request`, and once more with a new login if the session is rejected. `action` says
    /// what a failure has stopped.
    pub async fn call<T, F>(
        &self,
        operation: Operation,
        action: &str,
        request: impl Fn(Arc<A::Session>) -> F,
    ) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        let mut is_second_try = false;
        loop {
            let session = self.session().await?;
            self.setup.calls.count(self.setup.label, operation);
            let problem = match request(session.clone()).await {
                Ok(answer) => {
                    self.refusals.store(0, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(CallError::Failed(error)) => {
                    return Err(error.during(action, &self.setup.server));
                }
                Err(CallError::Rejected(problem)) => problem,
            };
            let mut state = self.state.lock().await;
            let was_current =
                state.current.take_if(|it| Arc::ptr_eq(&it.session, &session)).is_some();
            if is_second_try {
                let problem = problem.about(&self.setup.server);
                if was_current {
                    state.fail(self.refusal(problem.clone()));
                }
                return Err(state
                    .error()
                    .unwrap_or_else(|| StoreError::refused(problem, REFUSALS.first)));
            }
            is_second_try = true;
        }
    }

    /// The session, after a login if there is none or two thirds of its life are over.
    pub async fn session(&self) -> Result<Arc<A::Session>, StoreError> {
        let mut state = self.state.lock().await;
        let now = Instant::now();
        state.current.take_if(|current| current.ends <= now);
        match (&state.current, state.error()) {
            (Some(current), _) if now < current.renews => return Ok(current.session.clone()),
            (None, Some(error)) => return Err(error),
            _ => {}
        }
        // Boxed, so that the many reads that need no login do not each hold room for one.
        let error = match Box::pin(self.log_in(state.stored.clone())).await {
            Ok(Granted { session, lifetime }) => {
                let lifetime =
                    lifetime.map_or(LONGEST_SESSION, |granted| granted.min(LONGEST_SESSION));
                let (session, renews, ends) =
                    (Arc::new(session), now + lifetime * 2 / 3, now + lifetime);
                state.current = Some(Current { session: session.clone(), renews, ends });
                return Ok(session);
            }
            Err(error) => error,
        };
        let is_withdrawn =
            matches!(error.problem.reason, Reason::CredentialUnavailable | Reason::RefNotPermitted);
        if let Some(current) = state.current.as_mut().filter(|_| !is_withdrawn) {
            current.renews = Instant::now() + RENEWAL_GAP;
            return Ok(current.session.clone());
        }
        state.fail(error.clone());
        Err(error)
    }

    async fn log_in(
        &self,
        stored: Option<SecretString>,
    ) -> Result<Granted<A::Session>, StoreError> {
        let credential = match stored {
            Some(stored) => stored,
            None => self.setup.credential.read().await?,
        };
        let outcome = self.api.log_in(&credential).await;
        if !matches!(outcome, Ok(Granted { lifetime: None, .. })) {
            self.setup.calls.count(self.setup.label, Operation::Login);
        }
        outcome.map_err(|error| match error {
            CallError::Failed(error) => error.during("cannot log in", &self.setup.login_server),
            CallError::Rejected(problem) if self.setup.is_delegate => {
                self.refusal(naming_claims(&problem, &credential).about("cannot log in"))
            }
            CallError::Rejected(problem) => self.refusal(problem.about("cannot log in")),
        })
    }

    fn refusal(&self, problem: Problem) -> StoreError {
        let refusals = self.refusals.fetch_add(1, Ordering::Relaxed).saturating_add(1);
        StoreError::refused(problem, REFUSALS.after(refusals))
    }
}

impl<S> State<S> {
    fn fail(&mut self, error: StoreError) {
        let wait = error.retry_after.filter(|_| error.scope == ErrorScope::Credential);
        self.current = None;
        self.failure = Some((error, Instant::now() + wait.unwrap_or_default()));
    }

    /// The failure, with what is left of the wait after a refusal.
    fn error(&self) -> Option<StoreError> {
        let (mut error, retry_at) = self.failure.clone()?;
        if error.scope == ErrorScope::Credential {
            error.retry_after = Some(retry_at.saturating_duration_since(Instant::now()));
        }
        Some(error)
    }
}

/// A cloud compares these claims, and seldom says which of them it does not trust.
fn naming_claims(refusal: &Problem, token: &SecretString) -> Problem {
    let claims = Claims::of(token).map(|claims| format!(", for a token with {claims}"));
    let own_fix = refusal.suggested_fix().map(|fix| format!("{fix}; ")).unwrap_or_default();
    Problem::new(refusal.reason, format!("{}{}", refusal.without_fix(), claims.unwrap_or_default()))
        .fix(format!("{own_fix}lanyard source trust prints the settings that the cloud needs"))
}

fn exposed(credential: &Option<SecretString>) -> Option<&str> {
    credential.as_ref().map(ExposeSecret::expose_secret)
}
