//! Azure Key Vault.

mod attributes;
mod chain;
mod config;
mod content;
mod login;
mod problems;
mod settings;
mod store;
mod trust;
mod wire;

pub use config::CLAIMS;
