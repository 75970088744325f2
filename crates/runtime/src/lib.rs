//! What every module needs to run against Kubernetes, written once.
//!
//! A [`Cache`] follows one kind and says what changed. A [`Queue`] turns those changes into
//! reconciles, one at a time for each object. A reconcile reads caches, and writes through [`Kube`],
//! which gives every call a deadline and stops writing when the [`lease`] lapses. It hands its
//! [`Problem`], if any, to the [`Controller`], which turns that into status and a requeue.
//!
//! ```text
//! API server -> Cache -> Queue -> a module's reconcile -> Kube, Controller -> API server
//! ```

mod action;
pub mod admin;
pub mod backoff;
mod blocked;
pub mod cache;
pub mod child;
mod client;
pub mod command;
pub mod conflict;
mod controller;
pub mod digest;
pub mod duration;
mod error;
mod fence;
pub mod hub_id;
pub mod inspect;
pub mod installed;
mod key;
pub mod lease;
pub mod logging;
pub mod metrics;
pub mod module;
pub mod names;
mod operator;
pub mod permissions;
mod problem;
mod queue;
pub mod scope;
pub mod settings;
mod slots;
pub mod status;
mod task;
pub mod text;
mod turns;

pub use action::Action;
pub use blocked::Blocked;
pub use cache::{Cache, CacheUnavailable, Change};
pub use client::{AnyMetadata, Kind, Kube, Login, Session};
pub use controller::Controller;
pub use error::{ApiError, Fault, UsageError, unless_unserved};
pub use hub_id::{cluster_uid, hub_id};
pub use key::Key;
pub use lanyard_api::Reason;
pub use operator::{Operator, termination};
pub use problem::{Problem, Retry};
pub use queue::{Queue, QueueKey};
pub use scope::Scope;
pub use slots::{Slot, Slots};
pub use status::Reporter;
pub use task::{Task, spawn, task_panic};
pub use turns::{Turns, Width};
