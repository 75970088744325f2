//! A small client for Vault and OpenBao. It knows no cluster.
//!
//! A [`Vault`] makes calls and keeps no token. A [`Session`] keeps one valid.

mod auth;
mod client;
mod error;
mod issue;
mod kv;
mod lease;
mod lockout;
mod mount;
mod path;
mod session;
mod token;
mod token_api;
mod transit;

pub use auth::{Auth, Login};
pub use client::{Vault, misplaced_path};
pub use error::Error;
pub use issue::Credential;
pub use kv::{KvEngine, KvMetadata, KvSecret, KvVersion};
pub use mount::Mount;
pub use path::{InvalidPath, Path};
pub use session::{AuthSource, Session, SessionError, SessionEvent};
pub use token::{Grant, Token};
pub use token_api::TokenApi;
pub use transit::{Hmac, TransitKey};
