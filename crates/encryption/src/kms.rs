//! A KMS v2 plugin on Vault's transit engine.
//!
//! The API server encrypts objects itself, with keys derived from a seed, and asks the plugin only
//! to wrap and unwrap that seed. So calls are rare, and each one goes to Vault.

mod credentials;
mod error;
mod plugin;
mod server;
mod socket;
pub mod wire;

pub use lanyard_vault::{Path as VaultPath, TransitKey, Vault, misplaced_path};

pub use self::credentials::Credentials;
pub use self::plugin::Plugin;
pub use self::socket::{Socket, socket_path};
