//! Keeping a valid Vault token.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lanyard_runtime::backoff::Backoff;
use lanyard_vault::Error::{Denied, Refused};
use lanyard_vault::{Login, Vault};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Error, VaultPath};

/// How often the files are read when no call comes.
const TICK: Duration = Duration::from_millis(500);
/// The wait after a refusal, unless a file changes. Vault locks a role out after a few bad logins.
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

/// Where the token comes from. Files are read again whenever they change.
pub enum Credentials {
    /// A token.
    Token(SecretString),
    /// A file that holds a token.
    TokenFile(PathBuf),
    /// A login by AppRole.
    AppRole {
        /// Where the auth method is mounted.
        mount: VaultPath,
        /// A file that holds the role id.
        role_id: PathBuf,
        /// A file that holds the secret id.
        secret_id: PathBuf,
    },
}

pub struct Session {
    vault: Vault,
    credentials: Credentials,
    state: Mutex<State>,
}

struct State {
    token: Option<SecretString>,
    /// The role id and secret id, as last read.
    ids: Option<[SecretString; 2]>,
    /// What the login granted. `None` calls for a login at the next refresh.
    full_lifetime: Option<Duration>,
    /// When to refresh; `None` if the token does not expire.
    due: Option<Instant>,
    failures: u32,
    /// Why the last refresh failed.
    problem: Option<Error>,
}

impl Session {
    pub fn new(vault: Vault, credentials: Credentials) -> Self {
        let state = State {
            token: None,
            ids: None,
            full_lifetime: None,
            due: None,
            failures: 0,
            problem: None,
        };
        Self { vault, credentials, state: Mutex::new(state) }
    }

    /// The token to use.
    pub async fn token(&self) -> Result<SecretString, Error> {
        let mut state = self.state.lock().await;
        self.read_files(&mut state)?;
        if state.token.is_none() && state.is_due() {
            self.refresh(&mut state).await;
        }
        state.token.clone().ok_or_else(|| state.problem.clone().unwrap_or(Denied.into()))
    }

    /// Another token than the one that was `denied`, if a login can help.
    pub async fn replace(&self, denied: &SecretString) -> Result<Option<SecretString>, Error> {
        let mut state = self.state.lock().await;
        // A renewal that succeeds shows that the policy is at fault, and then no token is made.
        if state.ids.is_some() && state.holds(denied) && (state.failures == 0 || state.is_due()) {
            self.refresh(&mut state).await;
        }
        match &state.problem {
            _ if !state.holds(denied) => Ok(state.token.clone()),
            Some(problem @ Error::Login(_)) => Err(problem.clone()),
            _ => Ok(None),
        }
    }

    /// Renews the token, or logs in again, until the future is dropped.
    pub async fn keep(&self) {
        loop {
            let mut state = self.state.lock().await;
            if self.read_files(&mut state).is_ok() && state.is_due() {
                self.refresh(&mut state).await;
            }
            drop(state);
            tokio::time::sleep(TICK).await;
        }
    }

    /// A file that is gone or half written counts only if it has never been read.
    fn read_files(&self, state: &mut State) -> Result<(), Error> {
        match self.take_up_changes(state) {
            Ok(true) => (state.due, state.failures) = (Some(Instant::now()), 0),
            Err(error) if state.token.is_none() && state.ids.is_none() => return Err(error),
            Ok(false) | Err(_) => {}
        }
        Ok(())
    }

    fn take_up_changes(&self, state: &mut State) -> Result<bool, Error> {
        let token = match &self.credentials {
            Credentials::Token(token) => token.clone(),
            Credentials::TokenFile(path) => read(path)?,
            Credentials::AppRole { role_id, secret_id, .. } => {
                let ids = [read(role_id)?, read(secret_id)?];
                let known =
                    state.ids.as_ref().map(|ids| ids.each_ref().map(|id| id.expose_secret()));
                let changed = known != Some(ids.each_ref().map(|id| id.expose_secret()));
                if changed {
                    (state.ids, state.full_lifetime) = (Some(ids), None);
                }
                return Ok(changed);
            }
        };
        let changed = !state.holds(&token);
        state.token = Some(token);
        Ok(changed)
    }

    async fn refresh(&self, state: &mut State) {
        let started = Instant::now();
        match self.extend(state).await {
            Ok(lifetime) => {
                tracing::debug!(seconds = lifetime.map(|it| it.as_secs()), "the token is valid");
                state.due = lifetime.map(|lifetime| started + lifetime / 2);
                (state.failures, state.problem) = (0, None);
            }
            Err(error) => {
                state.failures = state.failures.saturating_add(1);
                let pause = match error {
                    Error::Vault(Denied | Refused(_)) | Error::Login(Denied | Refused(_)) => {
                        AFTER_REFUSAL
                    }
                    _ => Backoff::API.after(state.failures),
                };
                state.due = Some(Instant::now() + pause);
                if state.problem.as_ref() != Some(&error) {
                    tracing::warn!(%error, "cannot refresh the token");
                }
                state.problem = Some(error);
            }
        }
    }

    /// Leaves `state` with the longest-lived token to be had, and returns its lifetime.
    async fn extend(&self, state: &mut State) -> Result<Option<Duration>, Error> {
        let (Credentials::AppRole { mount, .. }, Some([role_id, secret_id])) =
            (&self.credentials, &state.ids)
        else {
            return Ok(self.vault.renew(state.token.as_ref().ok_or(Denied)?).await?);
        };
        // Renewal comes first since a secret id may have few uses. A shrunken lifetime shows that
        // the token nears its maximum.
        if let (Some(token), Some(full)) = (&state.token, state.full_lifetime)
            && let Ok(Some(lifetime)) = self.vault.renew(token).await
            && lifetime > full / 2
        {
            return Ok(Some(lifetime));
        }
        let login = Login::AppRole { role_id: role_id.expose_secret(), secret_id };
        let token = self.vault.login(mount, login).await.map_err(Error::Login)?;
        tracing::info!("logged in");
        (state.token, state.full_lifetime) = (Some(token.value), token.lifetime);
        Ok(token.lifetime)
    }
}

impl State {
    fn is_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Instant::now())
    }

    fn holds(&self, token: &SecretString) -> bool {
        self.token.as_ref().is_some_and(|held| held.expose_secret() == token.expose_secret())
    }
}

fn read(path: &Path) -> Result<SecretString, Error> {
    let text = lanyard_document::read_text(path);
    match text.as_ref().map(|text| text.trim()) {
        Ok("") => Err(Error::File(format!("{} is empty", path.display()))),
        Ok(text) => Ok(text.into()),
        Err(error) => Err(Error::File(format!("cannot read {}: {error}", path.display()))),
    }
}
