//! Arguments that several commands share.

mod declared;
mod instance;
mod kubeconfig;
mod log;
mod packages;

pub use declared::{Given, GivenScope, InstallSettings, RunSettings, ScopeArgs};
pub use instance::InstanceArgs;
pub use kubeconfig::KubeArgs;
pub use log::LogArgs;
pub use packages::FunctionArgs;
