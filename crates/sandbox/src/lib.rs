//! Real servers on loopback for tests, the demo and benchmarks.
//!
//! A [`Cluster`] is etcd, kube-apiserver and kube-controller-manager; a [`Vault`] is Vault; a
//! [`Postgres`] is PostgreSQL; an [`Aws`] is moto; a [`GitServer`] is the machine's Git. Pinned
//! builds are downloaded on first use. A module says so if it is a stand-in of ours, as [`connect`]
//! is. Three rules hold throughout:
//!
//! - **Nothing outlives its owner.** Every [`Process`] and [`Folder`] goes when it is dropped, or
//!   when the process that made it ends, however that happens.
//! - **Nothing is tied to a runtime.** Tests that each have their own can share a server in a
//!   `static`.
//! - **Nothing is inherited.** Children get an empty environment and a private `HOME`, so they
//!   cannot find the caller's kubeconfig or credentials.

pub mod aws;
pub mod azure;
mod cluster;
pub mod connect;
mod folder;
pub mod git;
pub mod google;
mod guardian;
mod http;
mod https;
mod instance;
mod listener;
pub mod node;
mod pki;
mod port;
mod postgres;
pub mod prerequisite;
mod process;
mod programs;
pub mod python;
pub mod relay;
mod rsa;
mod server;
mod sshd;
pub mod tokens;
pub mod tuning;
mod vault;
pub mod wait;

pub use aws::Aws;
pub use azure::Azure;
pub use cluster::{ApiServer, ControlPlane, ControlPlaneBuilder, Loading};
pub use cluster::{AuditEvent, Cluster, ClusterBuilder, Snapshot};
pub use folder::Folder;
pub use git::{GitRepository, GitServer};
pub use google::Google;
pub use instance::{Cli, Exit, Instance, Operator};
pub use node::Node;
pub use port::Port;
pub use postgres::Postgres;
pub use process::Process;
pub use programs::{Program, program};
pub use reqwest::{Method, StatusCode};
pub use sshd::Sshd;
pub use vault::{TlsListener, Vault};
