//! Google Secret Manager.

mod config;
mod key;
mod login;
mod payload;
mod problems;
mod settings;
mod stamps;
mod store;
mod trust;

pub use config::CLAIMS;
