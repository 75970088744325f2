//! Real servers on loopback for tests, the demo and benchmarks.
//!
//! A [`Cluster`] is etcd, kube-apiserver and kube-controller-manager; a [`Vault`] is Vault; a
//! [`GitServer`] is the machine's Git. [`program`] downloads pinned builds on first use. Only
//! [`connect`] is a stand-in. Three rules hold throughout:
//!
//! - **Nothing outlives its owner.** Every [`Process`] and [`Folder`] goes when it is dropped, or
//!   when the process that made it ends, however that happens.
//! - **Nothing is tied to a runtime.** Tests that each have their own can share a server in a
//!   `static`.
//! - **Nothing is inherited.** Children get an empty environment and a private `HOME`, so they
//!   cannot find the caller's kubeconfig or credentials.

mod cluster;
pub mod connect;
mod folder;
pub mod git;
mod guardian;
mod http;
mod instance;
mod listener;
pub mod node;
mod pki;
mod port;
pub mod prerequisite;
mod process;
mod programs;
pub mod relay;
mod server;
mod sshd;
pub mod tuning;
mod vault;
pub mod wait;

pub use cluster::{ApiServer, ControlPlane, ControlPlaneBuilder, Loading};
pub use cluster::{AuditEvent, Cluster, ClusterBuilder, Snapshot};
pub use folder::Folder;
pub use git::{GitRepository, GitServer};
pub use instance::{Cli, Exit, Instance, Operator};
pub use node::Node;
pub use port::Port;
pub use process::Process;
pub use programs::{Program, program};
pub use reqwest::{Method, StatusCode};
pub use sshd::Sshd;
pub use vault::{TlsListener, Vault};
