//! Arguments that several commands share.

mod access;
mod given;
mod kubeconfig;
mod log;
mod names;
mod packages;
mod peering;
mod scope;
mod secrets;

pub use access::AccessArgs;
pub use given::GivenScope;
pub use kubeconfig::{KubeArgs, configure, load_config, read_merged};
pub use lanyard_runtime::UsageError;
pub use log::LogArgs;
pub use names::{dns_label, dns_subdomain};
pub use packages::{FunctionArgs, PackagesArgs};
pub use peering::PeeringArgs;
pub use scope::{InstanceArgs, ScopeArgs, watch_variable};
pub use secrets::SecretsArgs;
