//! Encryption at rest: enable, rotate and disable it with no failed read, and prove it in etcd.
//!
//! A command observes, asks one pure planner for the steps that are left, takes the first, and
//! observes again. Nothing else says where a run is, so resuming after a crash is the usual path.
//!
//! ```text
//! hosts' files (control_plane) --+
//! API servers, etcd -------------+-> cluster -> plan -> run -> hosts' files, objects
//! what was asked (goal) --------------------------^
//! ```

mod cluster;
pub mod commands;
mod console;
mod control_plane;
pub mod etcd;
pub mod file;
#[cfg(test)]
mod fixture;
mod goal;
pub mod hosts;
pub mod key;
pub mod kms;
mod kubeadm;
mod layout;
mod owner;
mod plan;
pub mod resource;
mod rewrite;
mod run;
pub mod shell;
mod stored;

pub use cluster::Cluster;
pub use console::Console;
pub use control_plane::ControlPlaneHosts;
pub use goal::{Request, Verb};
pub use owner::Owner;
pub use run::Options;
