//! `lanyard manifests`, `install` and `uninstall`, and the chart. They know a module only by its
//! [description](lanyard_runtime::module::Module).
//!
//! ```text
//! given and recorded flags, modules -> wanted objects -> plan -> API server
//!                                    observed objects ---^
//! ```

pub mod chart;
pub mod crds;
mod deployment;
mod error;
pub mod flags;
mod hub_id;
mod install;
mod memory;
pub mod needs;
pub mod neighbours;
mod object;
pub mod owner;
mod plan;
mod pruning;
mod rbac;
mod recorded;
mod server;
#[cfg(test)]
mod testing;
mod uninstall;
mod unserved;
pub mod wanted;

pub use self::crds::ForeignCrds;
pub use self::install::{InstallOptions, install, manifests};
pub use self::object::Object;
pub use self::pruning::missing_fields;
pub use self::uninstall::{release_unserved, uninstall};
