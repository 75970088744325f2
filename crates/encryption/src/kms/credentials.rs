//! Where the plugin's Vault token comes from.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use lanyard_vault::{Auth, AuthSource, Login, Path as VaultPath, SessionEvent};
use secrecy::SecretString;

use super::error::Error;

/// Where the token comes from. Files are read again whenever they change.
pub enum Credentials {
    /// A token that cannot change while the process runs.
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

/// Keeps to the last credential while the files cannot be read, as in the middle of a replacement.
/// An API server must not lose its keys to that.
pub struct LastGood {
    credentials: Credentials,
    last: Mutex<Option<Auth>>,
}

impl Credentials {
    fn read(&self) -> Result<Auth, String> {
        Ok(match self {
            Self::Token(token) => Auth::Token(token.clone()),
            Self::TokenFile(path) => Auth::Token(read_file(path)?),
            Self::AppRole { mount, role_id, secret_id } => {
                let (role_id, secret_id) = (read_file(role_id)?, read_file(secret_id)?);
                Auth::Login(mount.clone(), Login::AppRole { role_id, secret_id })
            }
        })
    }
}

impl LastGood {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials, last: Mutex::default() }
    }
}

impl AuthSource for LastGood {
    type Error = String;

    async fn read(&self) -> Result<Auth, String> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        match self.credentials.read() {
            Ok(auth) => Ok(last.insert(auth).clone()),
            Err(error) => last.clone().ok_or(error),
        }
    }

    fn observe(&self, event: SessionEvent<'_, String>) {
        match event {
            SessionEvent::LoggedIn => tracing::info!("logged in"),
            SessionEvent::Refreshed(lifetime) => {
                let seconds = lifetime.map(|lifetime| lifetime.as_secs());
                tracing::debug!(seconds, "the token is valid");
            }
            SessionEvent::RefreshFailed(error) => {
                tracing::warn!(error = %Error::from(error.clone()), "cannot refresh the token");
            }
        }
    }
}

fn read_file(path: &Path) -> Result<SecretString, String> {
    let text = lanyard_document::read_text(path);
    match text.as_ref().map(|text| text.trim()) {
        Ok("") => Err(format!("{} is empty", path.display())),
        Ok(text) => Ok(text.into()),
        Err(error) => Err(format!("cannot read {}: {error}", path.display())),
    }
}
