//! What a session knows, and what that makes due. No I/O.

use std::collections::HashSet;
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_runtime::digest::Digest;
use tokio::time::Instant;

use super::held::Held;
use super::source::SessionError;
use crate::auth::Auth;
use crate::error::Error;
use crate::lockout::Urgency;
use crate::token::Token;

/// After a refused login. A refused secret ID waits far longer: see [`crate::lockout`].
const AFTER_REFUSAL: Backoff =
    Backoff { first: Duration::from_secs(5), most: Duration::from_mins(2) };

/// After a dead token for which a login is no cure.
const AFTER_DEAD_TOKEN: Backoff =
    Backoff { first: Duration::from_secs(5), most: Duration::from_mins(15) };

/// How long a subject's repeated denials raise no doubt about the token.
const CHECK_GAP: Duration = Duration::from_mins(5);

/// How many denied subjects are remembered. Tenants choose them.
const DENIED_LIMIT: usize = 1024;

pub struct State<E> {
    /// A stored credential as it was last read, with its fingerprint.
    credential: Option<(Auth, Digest)>,
    /// Why it could not be read the last time.
    missing: Option<E>,
    pub held: Option<Held>,
    /// Why the last try gave no new token.
    failure: Option<Failure<E>>,
    /// Dead tokens since one was last accepted, that one included.
    deaths: u32,
    /// The subjects that a live token was denied.
    denied: HashSet<Digest>,
    /// For the next login.
    pub urgency: Urgency,
}

struct Failure<E> {
    error: SessionError<E>,
    count: u32,
    retry_at: Instant,
}

impl<E: Clone + PartialEq> State<E> {
    pub fn new() -> Self {
        Self {
            credential: None,
            missing: None,
            held: None,
            failure: None,
            deaths: 0,
            denied: HashSet::new(),
            urgency: Urgency::Routine,
        }
    }

    /// Takes up a reading of a stored credential. One that has changed is tried at once.
    pub fn follow(&mut self, reading: Result<Auth, E>) {
        self.missing = reading.as_ref().err().cloned();
        let Ok(auth) = reading else { return };
        let fingerprint = auth.fingerprint();
        if self.credential.as_ref().is_none_or(|(_, known)| *known != fingerprint) {
            (self.credential, self.failure, self.deaths) = (Some((auth, fingerprint)), None, 0);
        }
    }

    pub fn stored_credential(&self) -> Option<Auth> {
        self.credential.as_ref().map(|(auth, _)| auth.clone())
    }

    /// Ends the wait after a failure, and has a token that is denied something replaced.
    pub fn retry_now(&mut self) {
        self.urgency = Urgency::Asked;
        if let Some(failure) = &mut self.failure {
            failure.retry_at = Instant::now();
        }
        if let Some(held) = self.held.as_mut().filter(|_| !self.denied.is_empty()) {
            held.outdate();
        }
    }

    /// The token, unless it came from an earlier credential.
    fn current(&self) -> Option<&Held> {
        let stored = self.credential.as_ref().map(|(_, fingerprint)| *fingerprint);
        self.held.as_ref().filter(|held| stored.is_none_or(|stored| stored == held.credential))
    }

    pub fn renew_at(&self) -> Option<Instant> {
        self.current().filter(|_| self.missing.is_none())?.renew_at()
    }

    /// When to get a new token.
    pub fn acquire_at(&self) -> Option<Instant> {
        if self.missing.is_some() {
            return None;
        }
        let wanted = self.current().map_or(Some(Instant::now()), Held::replace_at)?;
        Some(self.failure.as_ref().map_or(wanted, |failure| failure.retry_at.max(wanted)))
    }

    /// When to do without the token. An outage never ends one, since no other may be had after it.
    pub fn give_up_at(&self) -> Option<Instant> {
        let is_refused = self.failure.as_ref().is_some_and(|failure| !failure.error.is_outage());
        self.held.as_ref().filter(|_| is_refused || self.missing.is_some())?.give_up_at()
    }

    /// When the token next needs attention. Without one, nothing is due until somebody calls.
    pub fn upkeep_at(&self) -> Option<Instant> {
        self.held.as_ref()?;
        [self.renew_at(), self.acquire_at(), self.give_up_at()].into_iter().flatten().min()
    }

    /// How long until a failed try is repeated.
    pub fn retry_in(&self) -> Duration {
        let retry_at = self.failure.as_ref().map(|failure| failure.retry_at);
        retry_at.map_or(Duration::ZERO, |at| at.saturating_duration_since(Instant::now()))
    }

    /// The token for a call, or why there is none.
    pub fn usable(&mut self) -> Result<&mut Held, SessionError<E>> {
        if let Some(error) = &self.missing {
            return Err(SessionError::Credential(error.clone()));
        }
        let failure = &self.failure;
        self.held.as_mut().ok_or_else(|| why(failure))
    }

    /// Fails unless the credential, as it is now, has given a token.
    pub fn readiness(&mut self) -> Result<(), SessionError<E>> {
        self.usable()?;
        self.current().map(drop).ok_or_else(|| why(&self.failure))
    }

    /// The held token, if that is still `token`.
    pub fn holding(&mut self, token: &Token) -> Option<&mut Held> {
        self.held.as_mut().filter(|held| held.token == *token)
    }

    /// Holds a new token, and returns the old one.
    pub fn acquired(&mut self, held: Held) -> Option<Held> {
        self.failure = None;
        self.held.replace(held)
    }

    /// Notes that no token was to be had. Returns whether `error` is news.
    pub fn acquiring_failed(&mut self, error: SessionError<E>) -> bool {
        let repeated = self.failure.take().filter(|failure| failure.error == error);
        let count = repeated.map_or(1, |failure| failure.count.saturating_add(1));
        let wait = match &error {
            SessionError::Login(_, error) if !error.is_outage() => AFTER_REFUSAL.after(count),
            SessionError::Login(_, error) => Backoff::API.after(count).max(error.asked_pause()),
            SessionError::Credential(_) | SessionError::Call(_) => Backoff::API.after(count),
        };
        self.failure = Some(Failure { error, count, retry_at: Instant::now() + wait });
        count == 1
    }

    /// Forgets a token that Vault no longer accepts. A login replaces it at once, unless the last
    /// login's token was dead from the start too, as one is that is bound to other addresses.
    pub fn token_died(&mut self) {
        let Some(dead) = self.held.take() else { return };
        self.deaths = if dead.was_accepted { 1 } else { self.deaths.saturating_add(1) };
        if !dead.is_own() || self.deaths > 1 {
            let retry_at = Instant::now() + AFTER_DEAD_TOKEN.after(self.deaths);
            let error = SessionError::Call(Error::BadToken);
            self.failure = Some(Failure { error, count: 1, retry_at });
        }
    }

    /// Whether a denial of `subject` is a reason to ask if the token is alive. The call was `sent`
    /// at that time.
    pub fn doubts_token(&self, subject: Digest, sent: Instant) -> bool {
        let checked_at = self.held.as_ref().and_then(|held| held.checked_at);
        let is_known = self.denied.contains(&subject);
        checked_at.is_none_or(|at| if is_known { at.elapsed() >= CHECK_GAP } else { at <= sent })
    }

    pub fn note_denied(&mut self, subject: Digest) {
        if self.denied.len() >= DENIED_LIMIT && !self.denied.contains(&subject) {
            self.denied.clear();
        }
        self.denied.insert(subject);
    }

    pub fn note_allowed(&mut self, subject: Digest) {
        self.denied.remove(&subject);
    }
}

fn why<E: Clone>(failure: &Option<Failure<E>>) -> SessionError<E> {
    failure.as_ref().map_or(SessionError::Call(Error::BadToken), |failure| failure.error.clone())
}
