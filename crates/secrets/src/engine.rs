//! From a request for a Secret to that Secret, on the hub and on other clusters.
//!
//! A kind implements [`SecretKind`], and a [`SecretPipeline`] carries out its requests. Start with
//! `pipeline.rs`, which calls everything else in order.

pub mod auto_restart;
pub mod budget;
mod claims;
pub mod compose;
mod composer;
pub mod composition;
mod controller;
pub mod delivery;
mod dependents;
mod finalizer;
#[cfg(test)]
mod fixture;
mod gatherer;
pub mod granted_clusters;
mod hub;
mod inputs;
mod interner;
pub mod issued;
mod kind;
pub mod local;
mod merged;
pub mod outcome;
pub mod owner;
pub mod per_cluster;
mod pipeline;
pub mod problem;
pub mod request;
mod requeue;
pub mod restart;
pub mod revision;
mod rivals;
pub mod rollout;
mod shared;
mod sightings;
pub mod sources;
mod supplier;
mod supply;
mod targets;
pub mod template;
pub mod writer;

pub use controller::{KindController, StatusUpdate};
pub use finalizer::ForeignFinalizer;
pub use kind::SecretKind;
pub use pipeline::SecretPipeline;
pub use shared::{Engine, EngineOptions};
