//! AWS Secrets Manager and Parameter Store.
//!
//! ```text
//! store -- secrets_manager, parameter_store -- wire: signs and sends -- problems
//!                                                `-- login: STS, or a Secret's access key
//! ```

mod access_key;
mod config;
mod login;
mod parameter_store;
mod problems;
mod secrets_manager;
mod settings;
mod store;
mod trust;
mod wire;

pub use config::CLAIMS;
