//! The KV engine of Vault or OpenBao.

mod auth;
mod config;
mod store;

pub use config::CLAIMS;
