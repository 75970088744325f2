//! A small client for Vault and OpenBao. It knows no cluster.
//!
//! A [`Vault`] makes calls and keeps no token. A [`Session`] keeps one valid.

mod auth;
mod client;
mod error;
mod kv;
mod path;
mod session;
mod transit;

pub use auth::{Auth, Login, Token, TokenApi};
pub use client::Vault;
pub use error::Error;
pub use kv::{KvEngine, KvSecret, KvVersion};
pub use path::{InvalidPath, Path};
pub use session::{AuthSource, Session, SessionError, SessionEvent, TokenPolicy};
pub use transit::{Hmac, TransitKey};
