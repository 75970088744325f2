//! 1Password Connect.

mod client;
mod config;
mod fields;
mod layout;
mod lookup;
mod store;
mod wire;

pub use client::check_token;
pub(crate) use config::CLAIMS;
pub use layout::AllVaults;
pub use store::ConnectStore;
