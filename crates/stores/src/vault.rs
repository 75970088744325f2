//! Vault or OpenBao: reading its KV engine, and having its other engines issue credentials.

mod auth;
mod config;
mod issuer;
mod layout;
mod leases;
mod lifetime;
mod location;
mod login_problems;
mod logins;
mod memo;
mod problems;
mod read_problems;
mod receipt;
mod replies;
mod route;
mod store;

pub use config::CLAIMS;
pub use issuer::revoke_without_source;
