//! The KV engine of Vault or OpenBao.

mod auth;
mod config;
mod location;
mod login_problems;
mod memo;
mod problems;
mod read_problems;
mod store;

pub use config::CLAIMS;
