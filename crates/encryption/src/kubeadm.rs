//! Editing the two places where kubeadm keeps an API server's settings.
//!
//! The kubelet runs the static pod [`Manifest`]. An upgrade rebuilds that manifest from the
//! [`cluster_configuration`], so a change lasts only if both have it. Nothing here does I/O.

mod cluster;
mod flags;
mod manifest;
mod mounts;
mod needs;
#[cfg(test)]
mod tests;
mod yaml;

pub use cluster::cluster_configuration;
pub use manifest::Manifest;
pub use needs::Needs;

/// Where the encryption file goes on a host that has none.
pub const DEFAULT_CONFIG_FILE: &str = "/etc/kubernetes/encryption/config.yaml";
