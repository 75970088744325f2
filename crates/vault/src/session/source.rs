//! What a session needs of its owner, and what it tells it.

use std::time::Duration;

use crate::auth::Auth;
use crate::error::Error;
use crate::path::Path;

/// Where a [`Session`](crate::Session) gets its credential.
pub trait AuthSource: Send + Sync {
    /// Why there is no credential.
    type Error: Clone + PartialEq + Send + Sync;

    /// The credential as it is now.
    fn read(&self) -> impl Future<Output = Result<Auth, Self::Error>> + Send;

    /// Whether the credential is kept somewhere, where it may change or go. If not, each read makes
    /// a new one, so it is read only for a login.
    fn is_stored(&self) -> bool {
        true
    }

    /// Hears what the session does, for a log.
    fn observe(&self, _event: SessionEvent<'_, Self::Error>) {}
}

/// Something that a [`Session`](crate::Session) has done.
pub enum SessionEvent<'a, E> {
    /// A login gave a new token.
    LoggedIn,
    /// The token is valid for this long, or with `None` has no known end.
    Refreshed(Option<Duration>),
    /// A login or a renewal failed, and not merely as the one before did.
    RefreshFailed(&'a SessionError<E>),
}

/// Why a call through a [`Session`](crate::Session) failed.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionError<E> {
    /// The [`AuthSource`] has no credential.
    Credential(E),
    /// The login at this mount failed.
    Login(Path, Error),
    /// A call with the token failed.
    Call(Error),
}

impl<E> SessionError<E> {
    /// Whether Vault could not answer, which says nothing about the credential.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self, Self::Login(_, error) | Self::Call(error) if error.is_outage())
    }
}
