//! What every module needs to run against Kubernetes, written once.
//!
//! A [`Mirror`] follows one kind and says what changed. A [`Queue`] turns those changes into
//! passes, one at a time for each object. A pass reads mirrors, writes through [`Kube`], which
//! gives every call a deadline and stops writing when the [`lease`] lapses, and hands its
//! [`Problem`], if any, to the [`Reporter`].
//!
//! ```text
//! API server -> Mirror -> Queue -> a module's pass -> Kube, Reporter -> API server
//! ```

pub mod admin;
pub mod backoff;
pub mod child;
mod client;
mod controller;
pub mod digest;
mod error;
pub mod hub_id;
mod key;
pub mod lease;
pub mod logging;
pub mod metrics;
pub mod mirror;
pub mod names;
mod operator;
pub mod permissions;
mod problem;
mod queue;
pub mod scope;
pub mod status;
mod task;

pub use client::{AnyMetadata, Kind, Kube};
pub use controller::Controller;
pub use error::{ApiError, Fault};
pub use hub_id::{cluster_uid, hub_id};
pub use key::Key;
pub use mirror::{Change, Gap, Mirror};
pub use operator::{Operator, termination};
pub use problem::{Blocked, Problem, Reason};
pub use queue::{Next, Queue};
pub use scope::Scope;
pub use status::Reporter;
pub use task::{Task, spawn, task_panic};
